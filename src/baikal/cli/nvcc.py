"""Runs nvcc with the arguments given, so that what it links uses Baikal's runtime."""

import os
from collections.abc import Sequence

from baikal.cuda import library
from baikal.tools import nvcc


def main_raw(argv: Sequence[str]) -> int:
    compiler = str(nvcc.toolkit().nvcc)
    # With our folder as its run path, a program that is started without `baikal run` says so itself.
    variables = {**os.environ, **library.prepend(os.environ, "LD_RUN_PATH", library.folder())}
    os.execve(compiler, [compiler, *library.link_flags(), f"-I{library.INCLUDE}", *argv], variables)
