"""Fills a kernel's constant bank for one launch."""

from collections.abc import Mapping

from baikal.arch.kernel import Constant, Kernel, Launch, Literal, ParameterPointer, ParameterWord, SymbolAddress
from baikal.arch.window import WINDOW_BYTES


def constant_words(
    kernel: Kernel, facts: Mapping[Launch, int], symbols: Mapping[str, int], parameters: bytes
) -> list[int]:
    return [_value(constant, facts, symbols, parameters) % (1 << 32) for constant in kernel.constants]


def strays(kernel: Kernel, parameters: bytes, allowed: range) -> list[int]:
    """The offsets of the parameters that the kernel takes for anchors, and that do not point where one may."""
    return [offset for offset in kernel.anchors if _pointer(parameters, offset) not in allowed]


def _pointer(parameters: bytes, offset: int) -> int:
    return int.from_bytes(parameters[offset : offset + 8], "little")


def _value(constant: Constant, facts: Mapping[Launch, int], symbols: Mapping[str, int], parameters: bytes) -> int:
    match constant:
        case Literal(value):
            return value
        case ParameterWord(offset):
            return int.from_bytes(parameters[offset : offset + 4], "little")
        case ParameterPointer(offset):
            pointer = _pointer(parameters, offset)
            return pointer if pointer // WINDOW_BYTES == facts[Launch.WINDOW_HIGH] else 0
        case SymbolAddress(name, addend):
            return symbols[name] + addend
    return facts[constant]
