"""The library's arithmetic against exact references, on more operands than the recordings hold."""

import operator
from fractions import Fraction

import numpy as np
import pytest

from tests.instructions.forms import ROUNDINGS
from tests.instructions.tables import F16, F32, F64
from tests.ptx.library.kernels import assert_same, evaluate, instruction
from tests.ptx.library.reference import floats, near, rounded, square_root, to_integer, value, words

counts = pytest.mark.parametrize("count", [1 << 9, pytest.param(1 << 15, marks=pytest.mark.full)])
EXACT = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "fma": lambda a, b, c: a * b + c,
    "sqrt": square_root,
}
HOST = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "sqrt": np.sqrt}


@pytest.fixture
def random():
    return np.random.default_rng(1)


def operands(random, opcode, t, count):
    a, b = floats(random, t, count), floats(random, t, count)
    real = f"f{t.size}"
    with np.errstate(all="ignore"):
        product = (a.view(real) * (a if opcode == "sqrt" else b).view(real)).view(a.dtype)
    if opcode == "sqrt":
        return [near(random, t, product) & a.dtype.type(t.sign - 1)]
    if opcode == "fma":
        return [a, b, near(random, t, product)]
    return {"mul": [a, b], "div": [near(random, t, product), b]}.get(opcode) or [a, near(random, t, a)]


@counts
@pytest.mark.parametrize(
    ("opcode", "t"), [*((opcode, F64) for opcode in EXACT), ("div", F32), ("sqrt", F32), ("fma", F16)], ids=str
)
def test_results_are_correctly_rounded(opcode, t, count, random):
    inputs = operands(random, opcode, t, count)
    exact = [EXACT[opcode](*(value(t, int(x)) for x in row)) for row in zip(*inputs)]
    for rounding in ROUNDINGS if t is not F16 else ["rn"]:
        expected = [rounded(t, x, rounding) if x else t.sign * (rounding == "rm") for x in exact]
        name = f"{opcode}.{rounding}.{t.name}"
        assert_same(name, inputs, instruction(name, inputs, inputs[0].dtype), np.array(expected, inputs[0].dtype))


@pytest.mark.parametrize("count", [1 << 14, pytest.param(1 << 20, marks=pytest.mark.full)])
@pytest.mark.parametrize(("opcode", "t"), [*((opcode, F64) for opcode in HOST), ("div", F32), ("sqrt", F32)], ids=str)
def test_rounding_to_nearest_agrees_with_the_host(opcode, t, count, random):
    inputs, name = operands(random, opcode, t, count), f"{opcode}.rn.{t.name}"
    with np.errstate(all="ignore"):
        expected = HOST[opcode](*(x.view(f"f{t.size}") for x in inputs)).view(inputs[0].dtype)
    assert_same(name, inputs, instruction(name, inputs, expected.dtype), expected)


@pytest.mark.full
@pytest.mark.parametrize(("name", "binades"), [("rcp.rn.f32", 1), ("sqrt.rn.f32", 2)])
def test_every_significand(name, binades):
    for start in range(0x3F800000, 0x3F800000 + (binades << 23), 1 << 22):
        x = np.arange(start, start + (1 << 22), dtype=np.uint32)
        expected = (np.sqrt if "sqrt" in name else np.reciprocal)(x.view(np.float32)).view(np.uint32)
        assert_same(name, [x], instruction(name, [x], np.uint32), expected)


@counts
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_conversions(rounding, count, random):
    def check(name, source, dtype, expected):
        assert_same(name, [source], instruction(name, [source], dtype), np.array(expected, dtype))

    for to in F32, F16:
        exponents = F64.bias + random.integers(-to.bias - to.fraction - 3, to.bias + 3, count)
        source = floats(random, F64, count, exponents)
        expected = [rounded(to, value(F64, int(x)), rounding) for x in source]
        check(f"cvt.{rounding}.{to.name}.f64", source, f"u{to.size}", expected)
    for t in F32, F64:
        source = np.maximum(words(random, count, 64), 1)
        for kind, numbers in ("u64", source), ("s64", source.view(np.int64)):
            expected = [rounded(t, Fraction(int(x)), rounding) for x in numbers]
            check(f"cvt.{rounding}.{t.name}.{kind}", source, f"u{t.size}", expected)
        source = floats(random, t, count, t.bias + random.integers(-3, 67, count))
        whole = [to_integer(value(t, int(x)), rounding) for x in source]
        for kind in "u32", "s32", "u64", "s64":
            limits = np.iinfo(f"{'uint' if kind[0] == 'u' else 'int'}{kind[1:]}")
            expected = [min(max(x, limits.min), limits.max) for x in whole]
            check(f"cvt.{rounding}i.{kind}.{t.name}", source, limits.dtype, expected)


def truncated(a, b):
    with np.errstate(all="ignore"):
        remainder = np.fmod(a, b)
        return (a - remainder) // b, remainder


INTEGERS = {"u16": "u2", "s16": "i2", "u32": "u4", "s32": "i4", "u64": "u8", "s64": "i8"}


@pytest.mark.parametrize("count", [1 << 14, pytest.param(1 << 20, marks=pytest.mark.full)])
@pytest.mark.parametrize("kind", INTEGERS)
def test_integer_division(kind, count, random):
    a, b, c = (words(random, count, int(kind[1:])).astype(INTEGERS[kind]) for _ in range(3))
    b[b == 0] = 1
    a[::2] = (truncated(c, b)[0] * b + random.integers(-1, 2, count).astype(a.dtype))[::2]
    found = evaluate(f"div.{kind} $o0, $i0, $i1; rem.{kind} $o1, $i0, $i1;", [a, b], [a.dtype] * 2).results
    for got, want in zip(found, truncated(a, b)):
        assert_same(kind, [a, b], got, want)


@pytest.mark.parametrize("kind", INTEGERS)
def test_division_by_constants(kind, random):
    limits, a = np.iinfo(INTEGERS[kind]), words(random, 1 << 10, int(kind[1:])).astype(INTEGERS[kind])
    for divisor in {1, 3, 7, 64, 641, limits.max // 2 + 2, limits.max, *((-1, -6, limits.min) if limits.min else ())}:
        body = f"div.{kind} $o0, $i0, {divisor}; rem.{kind} $o1, $i0, {divisor};"
        for got, want in zip(evaluate(body, [a], [a.dtype] * 2).results, truncated(a, a.dtype.type(divisor))):
            assert_same(f"{kind} by {divisor}", [a], got, want)


def test_every_truth_table(random):
    inputs = [words(random, 32, 32).astype(np.uint32) for _ in range(3)]
    for first in range(0, 256, 8):
        body = "".join(f"lop3.b32 $o{k}, $i0, $i1, $i2, {first + k};" for k in range(8))
        for table, found in enumerate(evaluate(body, inputs, [np.uint32] * 8).results, first):
            expected = np.zeros(32, np.uint32)
            for row in (row for row in range(8) if table >> row & 1):
                expected |= np.bitwise_and.reduce([x if row << k & 4 else ~x for k, x in enumerate(inputs)])
            assert_same(f"lop3 {table:#x}", inputs, found, expected)
