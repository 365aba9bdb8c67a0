"""The floating-point formats and IEEE rounding, as all the arithmetic units need them."""

from typing import Any

from amaranth import Cat, Mux, Value
from amaranth.lib import data

from baikal.arch.modifiers import Rounding

FRACTION_BITS = 23
BIAS = 127
HALF_BIAS = 15
DOUBLE_FRACTION_BITS = 52
DOUBLE_BIAS = 1023

INFINITY = 0x7F800000
NAN = 0x7FFFFFFF
"""What NVIDIA's GPUs give for any f32 result that is a NaN."""


class Float32(data.Struct):
    fraction: FRACTION_BITS
    exponent: 8
    sign: 1


class Float16(data.Struct):
    fraction: 10
    exponent: 5
    sign: 1


class Bfloat16(data.Struct):
    fraction: 7
    exponent: 8
    sign: 1


class Float64(data.Struct):
    fraction: DOUBLE_FRACTION_BITS
    exponent: 11
    sign: 1


def fraction_bits(number_format: Any) -> int:
    return data.Layout.cast(number_format)["fraction"].width


class Kind(data.Struct):
    """The tests that tell the kinds of float apart."""

    tiny: 1
    """Zero or subnormal."""
    special: 1
    """Infinite or NaN."""
    has_fraction: 1

    def nan(self) -> Value:
        return self.special & self.has_fraction

    def zero(self, ftz: Any) -> Value:
        return self.tiny & (ftz | ~self.has_fraction)


def classify(word: Any) -> Any:
    value: Any = Float32(word)
    return Kind(Cat(value.exponent == 0, value.exponent.all(), value.fraction.any()))


def rounds_away(rounding: Any, negative: Any) -> Value:
    """Whether a directed rounding points away from zero."""
    return Mux(negative, rounding == Rounding.RM, rounding == Rounding.RP)


def rounds_up(rounding: Any, negative: Any, *, odd: Any, half: Any, sticky: Any) -> Value:
    """Whether a magnitude grows by one. `half` is the first bit that it lost, `sticky` any of the others."""
    return Mux(rounding == Rounding.RN, half & (odd | sticky), rounds_away(rounding, negative) & (half | sticky))
