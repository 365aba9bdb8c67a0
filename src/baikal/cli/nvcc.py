"""Runs nvcc with the arguments given, so that what it links uses Baikal's runtime."""

import os
from collections.abc import Sequence

from baikal.cuda import toolkit


def main_raw(argv: Sequence[str]) -> int:
    compiler = str(toolkit.folder() / "bin" / "nvcc")
    os.execv(compiler, [compiler, *argv])
