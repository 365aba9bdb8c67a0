"""What the matrix units must give, in NumPy's integers, and operands that are hard on them.

A fragment is an array of words, by instruction, register and thread.
"""

import numpy as np

FORMATS = {"f16": (5, 10), "bf16": (8, 7), "tf32": (8, 10), "f32": (8, 23)}
"""Bits of exponent and of fraction."""
NAN, INFINITY = 0x7FFFFFFF, 0x7F800000


def lines(fragment, tiles):
    """The words of each row of A, which has two `tiles`, or of each column of B, which has one."""
    count = len(fragment)
    by_line = fragment.astype("<u4").reshape(count, -1, tiles, 8, 4).transpose(0, 2, 3, 1, 4)
    return np.ascontiguousarray(by_line).reshape(count, 8 * tiles, -1)


def as_matrix(sums):
    return sums.reshape(-1, 2, 2, 8, 4).transpose(0, 1, 3, 4, 2).reshape(-1, 16, 8)


def as_fragment(matrix):
    return matrix.reshape(-1, 2, 8, 4, 2).transpose(0, 1, 4, 2, 3).reshape(-1, 4, 32)


def multiply_bytes(a, b, c, signed_a, signed_b):
    rows, columns = lines(a, 2).view("i1" if signed_a else "u1"), lines(b, 1).view("i1" if signed_b else "u1")
    return (c + as_fragment(rows.astype(np.int64) @ columns.transpose(0, 2, 1))) % (1 << 32)


def _fields(bits, kind):
    """Sign, exponent, the significand in units of 2^-23, whether it is infinite or a NaN, and whether a NaN."""
    exponent_bits, fraction_bits = FORMATS[kind]
    bits, top = bits.astype(np.int64), (1 << exponent_bits) - 1
    fraction, field = bits % (1 << fraction_bits), bits >> fraction_bits & top
    significand = (fraction + (field > 0) * (1 << fraction_bits)) << 23 - fraction_bits
    sign = 1 - 2 * (bits >> exponent_bits + fraction_bits)
    return sign, np.maximum(field, 1) - top // 2, significand, field == top, (field == top) & (fraction > 0)


def multiply_floats(a, b, c, kind, for_f16=False):
    x, y = (
        _fields(words >> 13 if kind == "tf32" else words.view("<u2"), kind)
        for words in (lines(a, 2)[:, :, None], lines(b, 1)[:, None])
    )
    is_nan = x[4] | y[4] | x[3] & (y[2] == 0) | y[3] & (x[2] == 0)
    products = x[0] * y[0], x[1] + y[1], x[2] * y[2] >> 23, x[3] | y[3], is_nan
    addend = _fields(as_matrix(c)[..., None], "f32")
    sign, exponent, significand, special, is_nan = (np.concatenate(pair, -1) for pair in zip(products, addend))

    greatest = np.where(significand > 0, exponent, -133).max(-1, initial=-133)
    greatest = np.where(for_f16 & (significand[..., -1] > 0), np.maximum(greatest, -14), greatest)
    total = (sign * (significand << 2 >> np.clip(greatest[..., None] - exponent, 0, 40))).sum(-1)
    size = np.abs(total)
    power = np.maximum(greatest - 26 + np.frexp(size)[1], -126)
    scaled = np.ldexp(size.astype(float), (greatest - 25 + 23 - power).astype(np.int32))
    bits = np.where(size > 0, (power + 126 << 23) + scaled.astype(np.int64), 0) | (for_f16 & (scaled % 1 > 0))
    bits = np.minimum(bits, INFINITY) | ((total < 0) & (scaled >= 1)).astype(np.int64) << 31

    plus, minus = ((is_nan | special & (sign == side)).any(-1) for side in (1, -1))
    return as_fragment(np.select([plus & minus, plus, minus], [NAN, INFINITY, INFINITY | 1 << 31], bits))


def draw_bytes(rng, count, registers):
    """In each instruction a few or all are extreme, so that the packed sums come close to their limits."""
    shape = (count, registers, 128)
    extremes = rng.choice([0x00, 0x7F, 0x80, 0xFF], (2, count, 1, 1))
    mixed = np.where(rng.random(shape) < rng.choice([0, 0, 0.1, 0.5], (count, 1, 1)), *extremes)
    chosen = np.where(
        rng.random(shape) < rng.choice([0, 0.5, 0.9, 1], (count, 1, 1)), mixed, rng.integers(0, 256, shape)
    )
    return chosen.astype("u1").view("<u4").astype(np.int64)


def draw_floats(rng, count, chunks, kind):
    """A, B and C. Each instruction has a style: its terms cancel, or are far apart, sparse, subnormal or huge."""

    def style(*choices):
        return rng.choice(choices, (count, 1, 1))

    def spread(low, high):
        return rng.integers(low, high, (count, 1, 1))

    least, most = (-48, 30) if kind == "f16" else (-165, 130)
    product = np.choose(spread(0, 4), [0, spread(least, most), spread(least, least + 45), spread(most - 12, most)])
    width, cancels, positive = style(1, 1, 2, 5, 15, 30), style(0, 0, 1), style(0, 0, 0, 1)
    specials = style(*[0] * 7, 0.01)

    def numbers(kind, registers, power):
        exponent_bits, fraction_bits = FORMATS[kind]
        per_word = 2 if exponent_bits + fraction_bits < 16 else 1
        shape, top, ones = (count, registers, 32 * per_word), (1 << exponent_bits) - 1, (1 << fraction_bits) - 1
        is_large = rng.random(shape) < 0.5
        field = power + top // 2 - np.where(cancels, 13 * ~is_large, rng.integers(0, width, shape))
        fraction = np.where(rng.random(shape) < style(0, 0, 0.3, 1), ones, rng.integers(0, ones + 1, shape))
        significand = (np.where(cancels & is_large, 0, fraction) + ones + 1) >> np.clip(1 - field, 0, 30)
        bits = (np.clip(field - 1, 0, top - 2) << fraction_bits) + significand
        bits *= rng.random(shape) < style(1, 1, 1, 0.5, 0.1)
        bits = np.where(rng.random(shape) < specials, top << fraction_bits | fraction * (fraction % 3 == 1), bits)
        bits |= np.where(positive, spread(0, 2), rng.integers(0, 2, shape)) << exponent_bits + fraction_bits
        if per_word == 2:
            return bits.astype("<u2").view("<u4").astype(np.int64)
        return bits << 13 | rng.integers(0, 1 << 13, shape) if kind == "tf32" else bits

    first = product // 2 + spread(-8, 9)
    addend = product + style(0, 1) * spread(-30, 30)
    return numbers(kind, 2 * chunks, first), numbers(kind, chunks, product - first), numbers("f32", 4, addend)
