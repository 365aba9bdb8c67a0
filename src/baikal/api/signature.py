"""What is known of a kernel's parameters: their types in PTX and, from a mangled name, in C++."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from baikal.driver.names import demangle
from baikal.ptx.syntax import Declaration

_INTEGERS = {"char": 1, "short": 2, "int": 4, "long": 8, "longlong": 8}
_NUMBERS = {
    "bool": "?",
    "__half": "f2",
    "float": "f4",
    "double": "f8",
    "signedchar": "i1",
    **{name: f"i{size}" for name, size in _INTEGERS.items()},
    **{f"{prefix}{name}": f"u{size}" for name, size in _INTEGERS.items() for prefix in ("u", "unsigned")},
}
"""By their names without spaces. Those of CUDA's vectors, such as `uint4`, end in a digit."""
_QUALIFIERS = re.compile(r"\b(?:const|volatile|restrict|__restrict)\b|\s")


class Parameter(NamedTuple):
    offset: int
    size_bytes: int
    type: str
    """As C++ spells it, or else PTX."""
    is_pointer: bool | None
    """None if that is not known."""
    kind: str
    """A number's kind, as in NumPy: `f`, `i` or `u`; `n` for an integer of either sign, and `b` for mere bits."""
    element: np.dtype[Any] | None = None
    """What a pointer points to, if that is a number or a vector of them."""


class Names(NamedTuple):
    """The names by which a user may ask for a kernel or a variable, the most exact first."""

    symbol: str
    whole: str
    """As in `ns::k<2>(int)`."""
    qualified: str
    """`ns::k<2>`."""
    bare: str
    """`ns::k`."""
    unqualified: str
    """`k`."""


def names(symbol: str) -> Names:
    whole = demangle(symbol).removeprefix("void ")
    qualified = _split(whole)[0]
    bare = qualified.partition("<")[0]
    return Names(symbol, whole, qualified, bare, bare.rpartition("::")[2])


def parameters(symbol: str, declared: Sequence[Declaration], offsets: Sequence[int]) -> list[Parameter]:
    types = _split(demangle(symbol))[1]
    spelt = types if len(types) == len(declared) else [""] * len(declared)
    return [_parameter(*each) for each in zip(declared, offsets, spelt, strict=True)]


def _parameter(declared: Declaration, offset: int, spelt: str) -> Parameter:
    size, name = declared.size_bytes, _QUALIFIERS.sub("", spelt)
    if name.endswith("*"):
        element = _NUMBERS.get(re.sub(r"[1-4]?\*$", "", name))
        return Parameter(offset, size, spelt, True, "u", np.dtype(element) if element else None)
    if name in _NUMBERS and name != "char":  # whose sign depends on the host
        return Parameter(offset, size, spelt, False, np.dtype(_NUMBERS[name]).kind.replace("b", "u"))
    if declared.elements * declared.vector > 1:
        return Parameter(offset, size, spelt or f"{size} bytes", False, "")
    kind = {"u": "n", "s": "n", "f": "f"}.get(declared.type.rstrip("0123456789"), "b")
    return Parameter(offset, size, spelt or f".{declared.type}", None if size == 8 and kind != "f" else False, kind)


def _split(signature: str) -> tuple[str, list[str]]:
    """A function's name, and the types between its last parentheses."""
    if not signature.endswith(")"):
        return signature, []
    depth, end, types = 0, len(signature) - 1, list[str]()
    for n, character in reversed(list(enumerate(signature))):
        depth += (character in ")>]") - (character in "(<[")
        if depth == 0 or (depth == 1 and character == ","):
            types.insert(0, signature[n + 1 : end].strip())
            end = n
        if depth == 0:
            break
    return signature[:end], [each for each in types if each]
