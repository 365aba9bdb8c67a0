"""The PTX assembler: `link` texts into a module, then `assemble` the kernels that are launched."""

from baikal.ptx.errors import LimitError, LinkError, MalformedError, PtxError, UnsupportedError
from baikal.ptx.module import Entry, Module, Source, Variable, link

__all__ = [
    "Entry",
    "LimitError",
    "LinkError",
    "MalformedError",
    "Module",
    "PtxError",
    "Source",
    "UnsupportedError",
    "Variable",
    "assemble",
    "link",
    "listing",
]
