"""Code as the driver API takes it: PTX, a fat binary, an object file, an archive, or the result of `cuLinkComplete`.

That result is text too: each input's PTX after a line that gives its limit on registers and its name.
"""

import contextlib
import enum
import functools
import re
from collections.abc import Iterator
from pathlib import PurePath

from baikal import ptx
from baikal.driver.errors import CudaError, Error, RefusalError
from baikal.driver.loader import fatbin
from baikal.driver.names import printable
from baikal.ptx import checking

_MARK = b"\x7fPTX "
_HEADING = re.compile(re.escape(_MARK) + rb"(?P<registers>\d{1,10}) (?P<name>.*)\n")
_ELF, _ARCHIVE = b"\x7fELF", b"!<arch>\n"
_UNNAMED = "module"
_CUBIN = (
    "is a cubin, machine code for NVIDIA's GPUs, and Baikal runs only PTX; load what `nvcc -ptx` or nvrtcGetPTX gives, "
    "or a fat binary compiled with -gencode arch=compute_87,code=compute_87"
)


class InputKind(enum.IntEnum):
    """The linker's inputs that cannot be told by their contents, numbered as `CUjitInputType`."""

    OBJECT = 3
    LIBRARY = 4


class Images:
    """The loader and linker of the driver API, which keeps its latest error message for the program's log.

    The program is told why a load or a link failed, and may try something else. So that failure, unlike a refused
    launch, does not fail the whole run.
    """

    def __init__(self) -> None:
        self._complaint = ""

    def prepare_input(self, data: bytes, name: bytes, kind: int, max_registers: int) -> bytes:
        with self._complaining():
            label = file_label(name, "input")
            sources = _embedded(data, label, kind) if kind in list(InputKind) else _sources(data, label)
            for source in sources:
                ptx.check_syntax(source)
        return b"".join(
            b"%s%d %s\n%s" % (_MARK, max_registers, name.encode(), text if isinstance(text, bytes) else text.encode())
            for name, text in sources
        )

    def check_link(self, text: bytes) -> None:
        with self._complaining(link_error=Error.UNKNOWN):  # as NVIDIA's linker has it
            if not text:
                raise CudaError(Error.NO_KERNEL_IMAGE_FOR_DEVICE, "the linker was given no PTX")
            _link(text, _UNNAMED, 0)

    def take_complaint(self) -> bytes:
        complaint, self._complaint = self._complaint, ""
        return complaint.encode()

    def linked(self, image: bytes, name: bytes, max_registers: int) -> ptx.Module:
        with self._complaining():
            return _link(image, file_label(name, _UNNAMED), max_registers)

    @contextlib.contextmanager
    def _complaining(self, link_error: Error = Error.INVALID_PTX) -> Iterator[None]:
        try:
            yield
        except ptx.PtxError as error:
            self._complaint = str(error)
            codes: dict[type, Error] = {ptx.UnsupportedError: Error.NOT_SUPPORTED, ptx.LinkError: link_error}
            raise CudaError(codes.get(type(error), Error.INVALID_PTX), self._complaint) from None
        except CudaError as error:
            self._complaint = str(error)
            raise CudaError(error.error, self._complaint) from None


@functools.lru_cache(maxsize=1)  # what has been linked is usually loaded next
def _link(image: bytes, label: str, max_registers: int) -> ptx.Module:
    limits = [int(each["registers"]) for each in _HEADING.finditer(image)] if image.startswith(_MARK) else []
    module = ptx.link(_sources(image, label), min(filter(None, (max_registers, *limits)), default=None))
    if not image.startswith(fatbin.SIGNATURE):  # nvcc has checked those, and they may hold thousands of kernels
        if not limits:
            checking.check_bodies(*module.units)
        ptx.check_names(module)
    return module


def file_label(name: bytes, default: str) -> str:
    return printable(PurePath(name.decode(errors="replace")).name) or default


def _sources(image: bytes, label: str) -> list[ptx.Source]:
    if image.startswith(fatbin.SIGNATURE):
        return fatbin.sources(image, label)
    if image.startswith(_ELF):
        raise RefusalError(Error.NO_KERNEL_IMAGE_FOR_DEVICE, f"{label} {_CUBIN}")
    text = image.partition(b"\0")[0]
    if text.startswith(_MARK):
        if not (headings := list(_HEADING.finditer(text))):
            raise CudaError(Error.INVALID_KERNEL_IMAGE, f"{label} is a linked image that has been cut off")
        ends = [*(heading.start() for heading in headings[1:]), len(text)]
        return _distinct(
            [
                ptx.Source(each["name"].decode(errors="replace"), text[each.end() : end])
                for each, end in zip(headings, ends)
            ]
        )
    if b".version" not in text:
        raise CudaError(Error.INVALID_KERNEL_IMAGE, f"{label} is neither PTX nor a fat binary")
    return [ptx.Source(label if "." in label else f"{label}.ptx", text)]


def _embedded(data: bytes, label: str, kind: int) -> list[ptx.Source]:
    """The PTX in an object or an archive. Members with none for our target, like NVIDIA's runtime's, are skipped."""
    if not data.startswith(_ELF if kind == InputKind.OBJECT else _ARCHIVE):
        raise CudaError(Error.UNKNOWN, f"{label} is not {'an object' if kind == InputKind.OBJECT else 'an archive'}")
    containers = list(fatbin.embedded(data))
    if kind == InputKind.LIBRARY:
        containers = [entries for entries in containers if any(entry.suits_us for entry in entries)]
    return fatbin.sources_of(containers, label) if containers or kind == InputKind.OBJECT else []


def _distinct(sources: list[ptx.Source]) -> list[ptx.Source]:
    names = [source.name for source in sources]
    return [
        source._replace(name=f"{source.name}#{n + 1}") if names.count(source.name) > 1 else source
        for n, source in enumerate(sources)
    ]
