"""Halves and f64 have the same bits with the units `half2` and `f64` as without them, in far fewer instructions."""

import functools
import itertools
import re

import numpy as np
import pytest

import baikal
from baikal.arch import encoding
from baikal.arch.config import Config
from tests.instructions.families import FAMILIES
from tests.instructions.forms import ROUNDINGS
from tests.instructions.recordings import recorded
from tests.instructions.tables import BF16, F64, PRED
from tests.ptx.library.kernels import PREDICATE, assert_same, evaluate
from tests.ptx.library.reference import floats, near, rounded, square_root, value, words
from tests.ptx.running import assemble, text

WITH, WITHOUT = Config.parse("kv260,half2=1,f64=1"), Config.parse("kv260,half2=0,f64=0")
QUICK_STRIDE = 8


@functools.cache
def device(config):
    return baikal.Device("model", config, cached=False)


def results(config, body, inputs, kinds):
    return evaluate(body, inputs, kinds, device=device(config)).results


def result(config, name, inputs, kind):
    return results(config, f"{name} $o0, {', '.join(f'$i{k}' for k in range(len(inputs)))};", inputs, [kind])[0]


@pytest.mark.parametrize("start", [0, *(pytest.param(k, marks=pytest.mark.full) for k in range(1, QUICK_STRIDE))])
@pytest.mark.parametrize("family", ["half", "f64", "convert", "rare", "approx"])
def test_recordings_and_mixed_operands(family, start):
    """The recorded rows give NVIDIA's bits both ways. Further rows pair the recorded operands at random."""
    forms = [form for form in FAMILIES[family]() if re.search(r"f16|f64", form.name) and not (form.setup or form.guard)]
    random = np.random.default_rng(start)
    for form in forms[start % len(forms) :: QUICK_STRIDE]:
        inputs, expected = recorded(family, form.name)
        inputs = [
            np.concatenate([column, random.choice(column, 4096)]).astype(bool if t is PRED else f"u{t.size}")
            for column, t in zip(inputs, form.table.columns)
        ]
        kinds = [PREDICATE if t is PRED else f"u{t.size}" for t in form.results]
        for fast, slow, want in zip(
            *(results(config, form.ptx, inputs, kinds) for config in (WITH, WITHOUT)), expected
        ):
            assert_same(form.name, inputs, fast, slow)
            assert_same(form.name, inputs, fast[: len(want)].astype(np.uint64), want.astype(np.uint64))


@pytest.mark.parametrize("config", [WITH, WITHOUT], ids=["with", "without"])
def test_bf16_arithmetic_of_capability_9(config):
    """Each is an `fma` in disguise, and that has been recorded. A comparison is that of the f32s."""
    random = np.random.default_rng(1)
    a = floats(random, BF16, 1 << 13)
    a[::16] = words(random, len(a) // 16, 7) | 0x7F80
    pairs = [
        each.view(np.uint32) for each in (a, np.where(random.random(len(a)) < 0.1, a[::-1], near(random, BF16, a)))
    ]
    fused = {"add": "$i0, one, $i1", "sub": "$i1, less, $i0", "mul": "$i0, $i1, zero"}
    constants = (
        ".reg .b32 one, less, zero; mov.b32 one, 0x3f803f80; mov.b32 less, 0xbf80bf80; mov.b32 zero, 0x80008000;"
    )
    for opcode, operands in fused.items():
        [expected] = results(WITHOUT, f"{constants} fma.rn.bf16x2 $o0, {operands};", pairs, ["u4"])
        assert_same(opcode, pairs, result(config, f"{opcode}.bf16x2", pairs, "u4"), expected)
        lows = [each.astype("u2") for each in pairs]
        assert_same(opcode, lows, result(config, f"{opcode}.rn.bf16", lows, "u2"), expected.astype("u2"))
    low, high = results(config, "setp.ltu.bf16x2 $o0|$o1, $i0, $i1;", pairs, [PREDICATE] * 2)
    for found, (x, y) in (low, [each << 16 for each in pairs]), (high, [each & 0xFFFF0000 for each in pairs]):
        assert_same("setp", pairs, found, ~(x.view("f4") >= y.view("f4")))
    assert_same("set", pairs, result(config, "set.ltu.bf16x2.bf16x2", pairs, "u4"), low * 0x3F80 + high * 0x3F800000)


def roots_near_ties():
    """All f64s in [1, 4) that are within 512 units of 2^-106 of the square of a tie, by Hensel lifting."""
    for distance in range(-511, 512, 8):
        root = 1
        for bit in range(3, 56):
            root += (root * root - distance >> bit & 1) << bit - 1
        for tie in {(sign * root) % (1 << 53) + (1 << 53) for sign in (1, -1)}:
            square = tie * tie - distance
            if square % (1 << square.bit_length() - 53) == 0:
                yield square / 2.0**106


def test_square_roots_that_are_nearly_ties():
    squares = np.array([*roots_near_ties()])
    assert len(squares) > 64
    inputs = [np.resize(np.concatenate([squares * 4.0**power for power in (0, -449, 449)]), 1024).view(np.uint64)]
    exact = [square_root(value(F64, int(x))) for x in inputs[0]]
    for rounding in ROUNDINGS:
        expected = np.array([rounded(F64, x, rounding) for x in exact], np.uint64)
        assert_same(rounding, inputs, result(WITH, f"sqrt.{rounding}.f64", inputs, "u8"), expected)


@pytest.mark.parametrize("count", [1 << 11, pytest.param(1 << 19, marks=pytest.mark.full)])
@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_quotients_and_roots_at_the_ends_of_the_fast_range(rounding, count):
    """Among them are zeros, exact results, and significands of all ones."""
    random = np.random.default_rng(2)

    def draw():
        exponents = random.choice([-900, -500, 0, 0, 0, 500, 900], count) + random.integers(-3, 4, count)
        return floats(random, F64, count, F64.bias + exponents)

    a, b = draw(), draw()
    with np.errstate(all="ignore"):
        a[::2] = near(random, F64, (a.view("f8") * b.view("f8")).view("u8"))[::2]
    a[::32] &= np.uint64(F64.sign)
    b[::5] |= np.uint64(F64.normal - 1)
    for opcode, inputs in ("div", [a, b]), ("rcp", [b]), ("sqrt", [a]):
        name = f"{opcode}.{rounding}.f64"
        assert_same(name, inputs, *(result(config, name, inputs, "u8") for config in (WITH, WITHOUT)))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("fma.rn.f16x2 result, r1, r2, r3;", "hfma hfma"),
        ("mul.f16x2 r4, r1, r2; sub.f16x2 result, r3, r4;", "hfma hfma"),
        ("cvt.rn.relu.bf16x2.f32 result, r1, r2;", "hpack hpack"),
        ("mov.b32 {h0, h1}, r1; cvt.f32.f16 result, h1;", "h2f"),
        ("neg.f64 d3, d1; abs.f64 d4, d2; fma.rn.f64 d3, d2, d3, d4; cvt.rn.f32.f64 result, d3;", "dfma d2f"),
        ("fma.rn.f64 d3, d1, 0.1, 2.0; mov.b64 {result, _}, d3;", "dfma"),
        ("abs.f64 d3, d1; setp.lt.f64 p0, d3, 0.0; selp.b32 result, 1, 2, p0;", "dsetp selp"),
    ],
)
def test_the_code_has_no_copies_or_changes_of_sign(body, expected):
    loads = "ld.shared.v4.b32 {r0, r1, r2, r3}, [tid]; ld.shared.v2.f64 {d1, d2}, [tid+16];"
    found = [each.op.name.lower() for each in encoding.decode(assemble(text(loads + body), config=WITH).code)]
    assert [op for op in found if op not in ("ld", "st", "exit")] == expected.split()


def test_pairs_are_spilled():
    count, names = 40, [f"x{k}" for k in range(40)]
    body = f".reg .f64 x<{count}>; mov.f64 x0, $i0;"
    body += "".join(f"fma.rn.f64 {x}, {before}, $i0, {k}.1;" for k, (before, x) in enumerate(itertools.pairwise(names)))
    body += "".join(f"fma.rn.f64 $o0, {x}, {y}, $o0;" for x, y in zip(names, names[::-1]))
    inputs = [np.random.default_rng(3).random(1024).view(np.uint64)]
    fast, slow = (
        evaluate(body, inputs, ["u8"], device=device(each), block=1024).results[0] for each in (WITH, WITHOUT)
    )
    assert_same("spilled", inputs, fast, slow)
