"""IEEE 754 in Python's exact arithmetic, and operands that are often near a tie, a cancellation or a limit."""

import math
from fractions import Fraction

import numpy as np

from tests.instructions.tables import Type


def value(t: Type, bits):
    """Of a finite number."""
    exponent, fraction = (bits & t.sign - 1) >> t.fraction, bits & t.normal - 1
    size = (fraction | t.normal * bool(exponent)) * Fraction(2) ** (max(exponent, 1) - t.bias - t.fraction)
    return -size if bits & t.sign else size


def to_integer(exact, rounding):
    return {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}[rounding](exact)


def rounded(t: Type, exact, rounding):
    """The bits of a value other than zero."""
    size, sign = abs(exact), t.sign * (exact < 0)
    power = size.numerator.bit_length() - size.denominator.bit_length()
    power = max(power - (size < Fraction(2) ** power), 1 - t.bias)
    bits = (power + t.bias - 1 << t.fraction) + abs(to_integer(exact / Fraction(2) ** (power - t.fraction), rounding))
    overflows = rounding in ("rn", "rm" if sign else "rp")
    return sign | min(bits, t.inf if overflows else t.inf - 1)


def square_root(exact):
    """The root to 600 binary places, with a sticky bit below them, so that it rounds as the true root does."""
    scale = 1 << 600
    root = math.isqrt(radicand := int(exact * scale * scale))
    return Fraction(2 * root + (root * root != radicand), 2 * scale)


def words(random, count, bits):
    """Runs of ones and zeros, sparse and dense patterns, and noise."""

    def noise():
        return random.integers(0, 1 << bits, count, np.uint64)

    def run():
        return np.uint64((1 << bits) - 1) >> random.integers(0, bits + 1, count, np.uint64)

    kinds = [noise(), noise(), noise() & run(), noise() & ~run(), noise() | run(), run() ^ run(), ~(run() ^ run())]
    return np.choose(random.integers(0, len(kinds), count), kinds) & np.uint64((1 << bits) - 1)


def floats(random, t: Type, count, exponents=None):
    """Finite and not zero."""
    top = 2 * t.bias
    if exponents is None:
        ranges = (0, top), (t.bias - 3, t.bias + 3), (t.bias // 2, 3 * t.bias // 2), (-3, 3), (top - 3, top)
        exponents = np.choose(random.integers(0, 5, count), [random.integers(a, b + 1, count) for a, b in ranges])
    size = np.clip(exponents, 0, top).astype(np.uint64) << np.uint64(t.fraction) | words(random, count, t.fraction)
    return (np.maximum(size, 1) | random.integers(0, 2, count, np.uint64) * np.uint64(t.sign)).astype(f"u{t.size}")


def near(random, t: Type, others):
    """Finite numbers, not zero, that lie a few units or a few binades from `others`, or anywhere."""
    count, size = len(others), (others & others.dtype.type(t.sign - 1)).astype(np.int64)
    distances = random.integers(-2 * t.fraction - 16, 2 * t.fraction + 16, count) >> random.integers(0, 7, count)
    units = words(random, count, t.fraction).astype(np.int64) >> random.integers(0, 2 * t.fraction, count).clip(0, 62)
    close = np.clip(size - units, 1, t.inf - 1).astype(others.dtype) | floats(random, t, count) & others.dtype.type(
        t.sign
    )
    choices = [close, floats(random, t, count, (size >> t.fraction) + distances), floats(random, t, count)]
    return np.choose(random.choice(3, count, p=(0.3, 0.55, 0.15)), choices)
