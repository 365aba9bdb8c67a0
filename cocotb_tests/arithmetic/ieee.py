"""IEEE rounding on arrays, by way of float64 and with nothing of the hardware's method."""

from typing import NamedTuple

import numpy as np

from baikal.arch.modifiers import Rounding

SIGN, NAN = 0x80000000, 0x7FFFFFFF
SMALLEST_NORMAL = 2.0**-126


class Format(NamedTuple):
    precision: int
    least_power: int
    """That of the smallest normal number."""
    greatest_power: int


F32, F16, BF16 = Format(24, -126, 127), Format(11, -14, 15), Format(8, -126, 127)


def value_of(bits, ftz=False):
    with np.errstate(invalid="ignore"):
        value = bits.astype(np.uint32).view(np.float32).astype(np.float64)
    return np.where(ftz & (abs(value) < SMALLEST_NORMAL), np.copysign(0, value), value)


def bits_of(value):
    with np.errstate(over="ignore"):
        return np.where(np.isnan(value), NAN, value.astype(np.float32).view(np.uint32)).astype(np.int64)


def to_whole(value, rounding):
    ways = {Rounding.RN: np.rint, Rounding.RZ: np.trunc, Rounding.RM: np.floor, Rounding.RP: np.ceil}
    return np.choose(rounding, [ways[way](value) for way in Rounding])


def rounded(value, rounding, to=F32, ftz=False):
    """With `ftz`, the exponent is unbounded below, and what is then less than the normal numbers becomes 0."""
    power = np.frexp(value)[1] - 1
    last_place = np.ldexp(1.0, np.where(ftz, power, np.maximum(power, to.least_power)) + 1 - to.precision)
    size = abs(to_whole(value / last_place, rounding)) * last_place
    size = np.where(ftz & (size < 2.0**to.least_power), 0, size)

    largest = (2 - 2.0 ** (1 - to.precision)) * 2.0**to.greatest_power
    inward = (rounding == Rounding.RZ) | (rounding == np.where(value < 0, Rounding.RP, Rounding.RM))
    return np.copysign(np.where(size > largest, np.where(inward & np.isfinite(value), largest, np.inf), size), value)


def fused(a, b, c, rounding):
    """`a * b + c` rounded to odd, so that rounding it again to fewer bits is as good as rounding it once."""
    product = a * b  # exact: it has 48 bits
    total = product + c
    from_c = total - product
    error = (product - (total - from_c)) + (c - from_c)  # exact too, by Knuth's TwoSum
    even_and_inexact = (total.view(np.int64) & 1 == 0) & (abs(error) > 0)
    total = np.where(even_and_inexact, np.nextafter(total, error * np.inf), total)
    cancelled = (total == 0) & (np.signbit(product) != np.signbit(c))
    return np.where(cancelled & (rounding == Rounding.RM), -0.0, total)
