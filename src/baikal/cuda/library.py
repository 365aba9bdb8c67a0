"""Builds the CUDA libraries into the cache, and tells compilers and programs where they are."""

import functools
import os
import platform
from collections.abc import Mapping
from pathlib import Path

from baikal.cuda import generate
from baikal.errors import BaikalError
from baikal.tools import cache, nvcc, process

RUNTIME = "libcudart.so.13"
PRELOAD = "libbaikal_runtime.so"

_SOURCES = Path(__file__).with_name("c")
_GUARD = "libcuda.so.1"
_FLAGS = ("-std=gnu11", "-O1", "-fPIC", "-pthread", "-fvisibility=hidden", "-D_GNU_SOURCE", "-Wall")


@functools.cache
def folder() -> Path:
    """Holds the runtime under each name by which a linker or the loader may look for it."""
    include, header = nvcc.toolkit().include, generate.protocol_header()
    key = (_SOURCES, Path(__file__), Path(generate.__file__), header, nvcc.RELEASE, platform.machine())
    made = cache.cached("runtime", key, lambda into: _build(into, include, header), doing="building the CUDA runtime")
    if set(str(made)) & set(':;"$`'):
        raise BaikalError(f'search paths cannot name {made}; set BAIKAL_CACHE to a folder without any of :;"$`')
    return made


def prepend(environment: Mapping[str, str], name: str, value: object, separator: str = os.pathsep) -> dict[str, str]:
    """The setting that puts `value` before what the variable holds."""
    return {name: separator.join(filter(None, (str(value), environment.get(name))))}


def link_flags() -> list[str]:
    """Makes nvcc find our runtime before NVIDIA's, whether it links the static or the shared one."""
    return [f"-L{folder()}", f"-L{nvcc.toolkit().lib}"]


def _build(into: Path, include: Path, header: str) -> None:
    generated = into / "generated"
    generated.mkdir()
    (generated / "protocol.h").write_text(header)
    (generated / "error_names.inc").write_text(generate.error_list(include))
    (generated / "functions.inc").write_text(generate.function_list(include))
    (generated / "versions.map").write_text(f"{RUNTIME} {{ global: cuda*; __cuda*; local: *; }};\n")

    sources = sorted(_SOURCES.glob("*.c"))
    as_c = [word for source in sources for word in ("-xc", source)]  # g++ forgets the language after each file
    process.run([process.gxx(), "-c", *_FLAGS, "-I.", "-I", _SOURCES, "-isystem", include, *as_c], cwd=generated)
    runtime = [f"{source.stem}.o" for source in sources if source.stem != "libcuda"]
    _link(generated, RUNTIME, "-Wl,--version-script=versions.map", *runtime)
    _link(generated, _GUARD, "libcuda.o", "connection.o")

    # A program that asks for the static runtime gets the shared one, since ld looks for NAME.so before NAME.a. A linker
    # script called NAME.a would do for ld, but nvlink, which CMake also gives that name, stops at it.
    for name in ("libcudart.so", "libcudart_static.so", PRELOAD):
        (into / name).symlink_to(RUNTIME)


def _link(objects: Path, name: str, *inputs: str) -> None:
    options = f"-Wl,-soname,{name},--as-needed,--no-undefined,-z,nodelete"
    process.run([process.gxx(), "-shared", "-pthread", options, "-o", f"../{name}", *inputs], cwd=objects)
