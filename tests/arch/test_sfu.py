"""The special functions against the PTX manual's bounds and NVIDIA's recordings."""

import math

import numpy as np
import pytest

from baikal.arch import sfu
from baikal.arch.modifiers import Function
from tests.instructions import recordings

TABLE = np.array(sfu.coefficients())
SMALLEST_NORMAL = 2.0**-126
TRUTH = {
    Function.RCP: np.reciprocal,
    Function.RSQRT: lambda x: 1 / np.sqrt(x),
    Function.SQRT: np.sqrt,
    Function.EX2: np.exp2,
    Function.LG2: np.log2,
    Function.SIN: np.sin,
    Function.COS: np.cos,
}
SPANS = {
    Function.RCP: (1, 2),
    Function.RSQRT: (1, 4),
    Function.SQRT: (1, 4),
    Function.EX2: (2**-3, 2),
    Function.LG2: (2**-2, 4),
    Function.SIN: (2**-1, math.tau),
    Function.COS: (2**-1, math.tau),
}
"""Operands that between them visit the whole of a function's curves, where its bound is hardest to meet."""

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def bits_of(value):
    return np.asarray(value, np.float32).view(np.uint32).astype(np.int64)


def value_of(bits):
    return np.asarray(bits, np.uint32).view(np.float32).astype(np.float64)


def approximate(function, bits):
    """PTX's `.approx.ftz` form, which for an angle begins with a `mul.rz`."""
    if function in (Function.SIN, Function.COS):
        turns = value_of(bits) * float(np.float32(1 / math.tau))
        bits = bits_of(turns) - (abs(value_of(bits_of(turns))) > abs(turns))
    return sfu.evaluate(function, bits, TABLE)


def within_bound(function, bits):
    x, got = value_of(bits), approximate(function, bits)
    truth = TRUTH[function](x)
    error, ulps = abs(value_of(got) - truth), abs(got - bits_of(truth))
    match function:
        case Function.RCP:
            return ulps <= 1
        case Function.EX2:
            return ulps <= 2
        case Function.SQRT:
            return error <= 2**-23 * truth
        case Function.RSQRT:
            return error <= 2**-22.9 * truth
        case Function.LG2:
            return error <= 2**-22 * np.maximum(abs(truth), 1)
    return error <= np.select([abs(x) <= math.tau, abs(x) <= 50 * math.tau], [2**-20.5, 2**-14.7], np.inf)


def is_ordinary(function, bits):
    """Whether a bound applies: the operand and the result are finite, and neither is flushed."""
    x = value_of(bits)
    sizes = abs(np.stack([x, value_of(bits_of(TRUTH[function](x)))]))
    return ((sizes >= SMALLEST_NORMAL) & np.isfinite(sizes)).all(axis=0)


def check(function, bits):
    bits = bits[is_ordinary(function, bits)]
    assert not [f"{word:08x}" for word in bits[~within_bound(function, bits)][:8]]


@pytest.mark.parametrize("stride", [211, pytest.param(1, marks=pytest.mark.full)])
@pytest.mark.parametrize("function", Function)
def test_bound_along_the_curve(function, stride):
    start, stop = bits_of(SPANS[function])
    chunk = stride << 13
    for first in range(start, stop, chunk):
        bits = np.arange(first, min(first + chunk, stop), stride)
        check(function, np.concatenate([bits, bits | 1 << 31]) if function == Function.EX2 else bits)


@pytest.mark.parametrize("function", Function)
def test_bound_in_every_binade(function):
    check(function, np.arange(0, 1 << 32, 32771))


@pytest.mark.parametrize("function", Function)
def test_recorded_cases(function):
    (bits,), (want,) = recordings.recorded("approx", f"{function.name.lower()}.approx.ftz.f32")
    check(function, bits)
    others = ~is_ordinary(function, bits)
    assert others.any()
    np.testing.assert_array_equal(approximate(function, bits[others]), want[others])


def test_powers_of_two_are_exact():
    powers = np.arange(-126, 127, dtype=np.float64)
    for function, operands in [
        (Function.RCP, 2**powers),
        (Function.LG2, 2**powers),
        (Function.SQRT, 2 ** powers[::2]),
        (Function.RSQRT, 2 ** powers[::2]),
        (Function.EX2, powers),
    ]:
        np.testing.assert_array_equal(value_of(approximate(function, bits_of(operands))), TRUTH[function](operands))


def test_quarter_turns_are_exact():
    turns = bits_of([0, 0.25, 0.5, 0.75, 1, -0.25, 2**40])
    assert list(value_of(sfu.evaluate(Function.SIN, turns, TABLE))) == [0, 1, 0, -1, 0, -1, 0]
    assert list(value_of(sfu.evaluate(Function.COS, turns, TABLE))) == [1, 0, -1, 0, 1, 0, 1]


@pytest.mark.parametrize("function", Function)
def test_integers_and_arrays_agree(function):
    bits = np.arange(0, 1 << 32, 4_194_301)
    singly = [sfu.evaluate(function, word, sfu.coefficients()) for word in bits.tolist()]
    assert singly == sfu.evaluate(function, bits, TABLE).tolist()
