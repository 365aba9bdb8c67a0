"""Inputs for the parsers that take a path."""

import contextlib
import os
from pathlib import Path


@contextlib.contextmanager
def file_with(data):
    """It lies in memory, since a fuzzer makes thousands in a second."""
    with open(os.memfd_create("input"), "wb", buffering=0) as file:
        file.write(data)
        yield Path(f"/proc/self/fd/{file.fileno()}")
