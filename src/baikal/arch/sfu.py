"""The exact function of the `sfu` instruction: quadratic interpolation in a table.

An operand is reduced to a curve and a 24-bit argument in [0, 1). The argument's top bits pick a segment of the curve,
and the others are a place in it. The segment's parabola meets the curve at both ends and in the middle, so that powers
of two, and the sine of 0, come out exactly.

The functions work alike on Python's integers and on NumPy arrays of int64, and Numba can compile them.
"""

import enum
import functools
import math
from collections.abc import Callable
from typing import Any

from baikal.arch.modifiers import Function

SEGMENT_BITS = 7
PLACE_BITS = 17
ARGUMENT_BITS = SEGMENT_BITS + PLACE_BITS
VALUE_BITS = 28
"""A curve's value has this many bits after the point."""
LOGARITHM_BITS = 25
"""But a logarithm has fewer, to leave room for its integer part in 32 bits."""

_SIGN, _INFINITY, _NAN = 0x80000000, 0x7F800000, 0x7FFFFFFF


class Curve(enum.IntEnum):
    RCP = 0
    EX2 = 1
    RSQRT = 2
    RSQRT_ODD = 3
    """For odd powers of two."""
    SQRT = 4
    SQRT_ODD = 5
    LG2 = 6
    SIN = 7


_CURVES: dict[Curve, Callable[[float], float]] = {
    Curve.RCP: lambda x: 1 / (1 + x),
    Curve.EX2: lambda x: 2**x,
    Curve.RSQRT: lambda x: 1 / math.sqrt(1 + x),
    Curve.RSQRT_ODD: lambda x: 1 / math.sqrt(2 + 2 * x),
    Curve.SQRT: lambda x: math.sqrt(1 + x),
    Curve.SQRT_ODD: lambda x: math.sqrt(2 + 2 * x),
    Curve.LG2: lambda x: math.log2(1 + x),
    Curve.SIN: lambda x: math.sin(x * math.pi / 2),
}


@functools.cache
def coefficients() -> tuple[int, ...]:
    """The constant, linear and quadratic coefficient of each segment of each curve, in a row."""
    segments = 1 << SEGMENT_BITS
    table = []
    for curve in Curve:
        scale = 1 << (LOGARITHM_BITS if curve == Curve.LG2 else VALUE_BITS)
        for segment in range(segments):
            start, middle, end = (scale * _CURVES[curve]((segment + place) / segments) for place in (0, 0.5, 1))
            quadratic = round(2 * (start - 2 * middle + end))
            table += [round(start), round(end) - round(start) - quadratic, quadratic]
    return tuple(table)


def evaluate(function: int, operand: Any, table: Any) -> Any:
    """The bits of `function` of the f32 with the bits `operand`. `table` holds the `coefficients`."""
    sign, exponent, fraction = operand & _SIGN, operand >> 23 & 0xFF, operand & 0x7FFFFF
    negative, zero, special = sign != 0, exponent == 0, exponent == 0xFF
    power = exponent - 127
    invalid = special & (fraction != 0)

    if function == Function.RCP:
        result = pack(interpolate(table, Curve.RCP.value, fraction << 1), -power - VALUE_BITS)
        result = sign | pick(zero, _INFINITY, pick(special, 0, result))
    elif function == Function.EX2:
        fixed = to_fixed(exponent, fraction, ARGUMENT_BITS)
        fixed = pick(negative, -fixed, fixed)
        result = pack(interpolate(table, Curve.EX2.value, fixed), (fixed >> ARGUMENT_BITS) - VALUE_BITS)
        result = pick(power >= 7, pick(negative, 0, _INFINITY), result)
    elif function == Function.SIN or function == Function.COS:
        fixed = to_fixed(exponent, fraction, ARGUMENT_BITS + 2)
        quadrant = (fixed >> ARGUMENT_BITS) + (function == Function.COS)
        result = pack(interpolate(table, Curve.SIN.value, fixed ^ -(quadrant & 1)), -VALUE_BITS)
        result |= (quadrant & 2) << 30 ^ sign * (function == Function.SIN)
        invalid = special
    else:
        if function == Function.LG2:
            fixed = power << LOGARITHM_BITS | interpolate(table, Curve.LG2.value, fraction << 1)
            result = _SIGN * (fixed < 0) | pack(pick(fixed < 0, ~fixed, fixed), -LOGARITHM_BITS)
            result = pick(zero, _SIGN | _INFINITY, pick(special, _INFINITY, result))
        elif function == Function.SQRT:
            result = pack(interpolate(table, Curve.SQRT.value + (power & 1), fraction << 1), (power >> 1) - VALUE_BITS)
            result = pick(zero, sign, pick(special, _INFINITY, result))
        else:
            value = interpolate(table, Curve.RSQRT.value + (power & 1), fraction << 1)
            result = pick(zero, sign | _INFINITY, pick(special, 0, pack(value, -(power >> 1) - VALUE_BITS)))
        invalid = invalid | negative & (exponent != 0)
    return pick(invalid, _NAN, result)


def interpolate(table: Any, curve: Any, argument: Any) -> Any:
    """The curve's value at the low `ARGUMENT_BITS` of `argument`."""
    row = 3 * (curve << SEGMENT_BITS | argument >> PLACE_BITS & (1 << SEGMENT_BITS) - 1)
    place = argument & (1 << PLACE_BITS) - 1
    square = place * place >> PLACE_BITS
    return table[row] + (table[row + 1] * place >> PLACE_BITS) + (table[row + 2] * square >> PLACE_BITS)


def to_fixed(exponent: Any, fraction: Any, bits: int) -> Any:
    """The low 32 bits of a float's magnitude, rounded to `bits` places after the point."""
    shift = 31 + 150 - bits - exponent
    shift = pick(shift < 0, 0, pick(shift > 56, 56, shift))
    return shift_to_nearest((fraction | 1 << 23) << 31, shift) & 0xFFFFFFFF


def pack(magnitude: Any, power: Any) -> Any:
    """The bits of the f32 nearest to a 32-bit `magnitude` times `2 ** power`, or 0 if that is below the normal ones."""
    exponent = power + 127 + 31
    for step in (16, 8, 4, 2, 1):
        shift = step * (magnitude >> 32 - step == 0)
        magnitude, exponent = magnitude << shift, exponent - shift
    bits = (exponent - 1 << 23) + shift_to_nearest(magnitude, 8)
    return bits * ((magnitude != 0) & (bits >= 1 << 23))


def shift_to_nearest(value: Any, shift: Any) -> Any:
    """`value >> shift`, with ties to even."""
    return 2 * value + (1 << shift) - 1 + (value >> shift & 1) >> shift + 1


def pick(condition: Any, yes: Any, no: Any) -> Any:
    return no + (yes - no) * condition
