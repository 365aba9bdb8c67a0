"""Counting leading zeros."""

from typing import Any

from amaranth import Cat, Const, Mux, Value

from baikal.hdl.arithmetic.timing import Stages


def leading_zeros(s: Stages, name: str, value: Any, most: int) -> Value:
    """The zeros above the highest one of `value`, whose width is `most + 1` and a power of 4, or twice one."""
    value = s.wire(name, value)

    def count(bits: Any) -> Value:
        if len(bits) == 2:
            return ~bits[1]
        half = len(bits) // 2
        empty = bits[half:] == 0
        return Cat(Mux(empty, count(bits[:half]), count(bits[half:])), empty)

    return count(value)
