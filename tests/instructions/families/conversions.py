"""`cvt`."""

from dataclasses import replace
from itertools import product

from tests.instructions import tables as T
from tests.instructions.forms import ROUNDINGS, TO_INTEGER, Forms, op, ops
from tests.instructions.tables import B32, BF16, BITS, F16, F32, F64, TF32, Table

INTEGERS = {f"{sign}{w}": w for w in (8, 16, 32, 64) for sign in "us"}


def integer_source(name: str) -> Table:
    return T.int1(32 if INTEGERS[name] == 8 else INTEGERS[name])  # an 8-bit source ignores the bits above it


def integer_range(name: str) -> range:
    w = INTEGERS[name]
    return range(-(1 << w - 1), 1 << w - 1) if name[0] == "s" else range(1 << w)


def between_integers() -> Forms:
    for (to, to_width), (source, width) in product(INTEGERS.items(), repeat=2):
        wanted, held = integer_range(to), integer_range(source)
        if to_width != width and (to[0] == source[0] or width == 32 or to_width == 32):
            yield op(f"cvt.{to}.{source}", integer_source(source), BITS[to_width])
        if (held.start < wanted.start or held.stop > wanted.stop) and (width >= 32 or to_width <= width):
            yield op(f"cvt.sat.{to}.{source}", integer_source(source), BITS[to_width])


def between_integers_and_floats() -> Forms:
    for t, (name, width) in product((F16, F32, F64), INTEGERS.items()):
        usual = width == 16 if t is F16 else width >= 32  # these get every rounding mode
        for rounding in TO_INTEGER if usual else ("rzi",) if name[0] == "u" else ("rni",):
            yield op(f"cvt.{rounding}.{name}.{t.name}", T.integral(t), BITS[width])
        inexact = width > t.fraction and (usual or name == "s32")
        for rounding in ROUNDINGS if inexact else ("rn",):
            yield op(f"cvt.{rounding}.{t.name}.{name}", integer_source(name), t)
    yield from ops("cvt.rmi.ftz.s32.f32 cvt.rpi.ftz.u32.f32 cvt.rzi.sat.s32.f32", T.integral(F32), B32)
    yield op("cvt.rn.sat.f32.s32", T.int1(32), F32)


def between_floats() -> Forms:
    for t in (F16, F32, F64):
        yield from (op(f"cvt.{rounding}.{t.name}.{t.name}", T.integral(t)) for rounding in TO_INTEGER)
        yield op(f"cvt.sat.{t.name}.{t.name}", T.unary(t))
    yield from ops("cvt.rmi.ftz.f32.f32 cvt.ftz.f32.f32", T.integral(F32))
    for (t, to), rounding in product(((F32, F16), (F64, F16), (F64, F32)), ROUNDINGS):
        yield op(f"cvt.{rounding}.{to.name}.{t.name}", T.narrowing(t, to), to)
    yield from ops("cvt.rn.ftz.f32.f64 cvt.rp.ftz.f32.f64 cvt.rn.sat.f32.f64", T.narrowing(F64, F32), F32)
    yield from ops("cvt.rp.ftz.f16.f32 cvt.rn.sat.f16.f32", T.narrowing(F32, F16), F16)
    for t, to in ((F16, F32), (F16, F64), (BF16, F32), (F32, F64)):
        yield op(f"cvt.{to.name}.{t.name}", T.unary(t), to)
    yield op("cvt.ftz.f64.f32", T.unary(F32), F64)

    for to in (F16, BF16):
        one = T.narrowing(F32, to)
        two = T.with_column(one, "2", F32, one.draws[0], [row[0] for row in reversed(one.edges)])
        for modifiers in ("rn", "rz", "rn.relu", "rz.relu", "rn.satfinite"):
            if to is BF16 or "." in modifiers:
                yield op(f"cvt.{modifiers}.{to.name}.f32", one, to)
            yield op(f"cvt.{modifiers}.{to.name}x2.f32", two, T.PACKED[to])
    yield op("cvt.rna.tf32.f32", T.narrowing(F32, replace(TF32, fraction=10)), TF32)


def packs() -> Forms:
    one = T.int1(32)
    two = T.with_column(one, "pack", B32, "r.between(-300, 300) >> r.below(8)", [row[0] for row in reversed(one.edges)])
    yield from ops("cvt.pack.sat.u16.s32 cvt.pack.sat.s16.s32", two)
    for to in ("u8", "s8", "u4", "s4", "u2", "s2"):
        yield op(f"cvt.pack.sat.{to}.s32.b32", T.with_column(two, "rest", B32, "r.bits(32)", (T.PATTERN,)))


def convert() -> Forms:
    for part in (between_integers, between_integers_and_floats, between_floats, packs):
        yield from part()
