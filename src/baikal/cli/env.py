"""Prints the `export` lines that make an unchanged Make or CMake project link against Baikal's runtime.

Use it as `eval "$(baikal env)"`, before CMake first configures the project.
"""

import argparse
import os
import shlex

from baikal.cuda import library
from baikal.tools import nvcc


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def main(args: argparse.Namespace) -> int:
    compiler = nvcc.toolkit().nvcc
    # Both nvcc and a shell take double quotes.
    flags = " ".join(f'-L"{flag[2:]}"' if " " in flag else flag for flag in library.link_flags())
    settings = {
        **library.prepend(os.environ, "PATH", compiler.parent),
        "CUDACXX": str(compiler),
        **library.prepend(os.environ, "NVCC_PREPEND_FLAGS", flags, " "),
        **library.prepend(os.environ, "CPATH", library.INCLUDE),
        **library.prepend(os.environ, "LDFLAGS", flags, " "),
        **library.prepend(os.environ, "LD_LIBRARY_PATH", library.folder()),
    }
    for name, value in settings.items():
        print(f"export {name}={shlex.quote(value)}")
    return 0
