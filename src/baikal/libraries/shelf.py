"""The folder in which programs find the libraries, and libraries their kernels.

It starts with the loader's module, a script, and an empty file in `offered` for each name of the catalog. The C code
looks here for a library or a kernel. If that is missing it runs the script, which builds it and leaves a link for the
next time.
"""

import contextlib
import functools
import os
import platform
import shlex
import sys
from pathlib import Path

from baikal import kernels
from baikal.arch import units
from baikal.libraries import build, catalog
from baikal.support import cache, process

SCRIPT = "baikal-libraries"
KERNELS = "baikal-kernels"
LOADER = "libbaikal_loader.so"
"""For LD_AUDIT. It gives a program our library whichever file of that name it asks for."""
_SERVER = "baikal.host.libraries"


@functools.cache
def folder() -> Path:
    key = (Path(__file__).parent, kernels.FOLDER, Path(units.__file__), __file__, script(), platform.machine())
    return cache.cached("shelf", key, _make, doing="")


def script() -> bytes:
    command = f"BAIKAL_CACHE={shlex.quote(str(cache.root()))} exec {shlex.quote(sys.executable)} -P -m {_SERVER}"
    return os.fsencode(f'#!/bin/sh\nunset LD_AUDIT LD_PRELOAD PYTHONHOME\n{command} "$@"\n')


def library_file(name: str) -> Path:
    """The library for a name of the catalog's. It lies on the shelf, since it looks beside itself for the script."""
    library, soname = catalog.FILES[name]
    for other in library.loaded_with(soname):
        library_file(other)
    path = _link(folder() / soname, build.library_file(library, soname))
    return path if name == soname else _link(folder() / name, path)


def kernel_file(label: str, file: str, instance: str) -> Path:
    """The PTX of a kernel, which is left under `label`."""
    path = kernels.ptx(file, instance)
    with contextlib.suppress(OSError):  # a read-only cache still serves
        _link(folder() / KERNELS / label, path)
    return path


def _link(path: Path, target: Path) -> Path:
    if path.is_symlink() and not path.exists():  # the cache has dropped what it led to
        path.unlink(missing_ok=True)
    with contextlib.suppress(FileExistsError):
        path.symlink_to(target)
    return path


def _make(into: Path) -> None:
    for name in ("offered", KERNELS):
        (into / name).mkdir()
    for name in catalog.FILES:
        (into / "offered" / name).touch()
    (into / SCRIPT).write_bytes(script())
    (into / SCRIPT).chmod(0o755)
    sources = ("-xc", build.SOURCES / "loader" / "loader.c", "-xc", build.SOURCES / "support" / "shelf.c")
    options = ("-shared", "-fvisibility=hidden", "-Wl,--as-needed", "-I", build.SOURCES / "support")
    process.run([process.gxx(), *build.FLAGS, *options, *sources, "-ldl", "-o", into / LOADER])
