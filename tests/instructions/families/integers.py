"""Integers at 16, 32 and 64 bits."""

from itertools import cycle, product

from tests.instructions import tables as T
from tests.instructions.forms import BOOLEAN, ORDERED, Form, Forms, combined_setp, op, ops
from tests.instructions.tables import B16, B32, BITS, PRED


def integers(w: int) -> Forms:
    """What exists at 16, 32 and 64 bits."""
    one, two, three = T.int1(w), T.int2(w), T.int3(w)
    s, u, b = f"s{w}", f"u{w}", f"b{w}"
    yield from ops(f"add.{s} sub.{s} mul.lo.{s} and.{b} or.{b} xor.{b}", two)
    yield from ops(f"abs.{s} neg.{s} not.{b} cnot.{b}", one)
    yield op(f"mad.lo.{s}", three)
    for t in (s, u):
        yield from ops(f"mul.hi.{t} min.{t} max.{t}", two)
        yield from ops(f"mad.hi.{t} sad.{t}", three)
        yield from (op(f"{name}.{t}", T.division(w), unspecified="i[1] == 0") for name in ("div", "rem"))
        if w < 64:
            yield op(f"mul.wide.{t}", two, BITS[2 * w])
            yield op(f"mad.wide.{t}", T.int3(w, wide=True), BITS[2 * w])
    yield from ops(f"shl.{b} shr.{u} shr.{s}", T.shifts(w))
    yield from (op(f"setp.{test}.{s}", two, PRED) for test in ORDERED)
    yield from (op(f"setp.{test}.{u}", two, PRED) for test in ORDERED[2:])
    yield op(f"selp.{b}", T.with_predicate(two))
    yield op(f"slct.{b}.s32", T.selections(BITS[w], B32))
    if w != 32:
        yield combined_setp("lt", "xor", s, two)
        yield op(f"set.gt.u32.{u}", two, B32)


def wide_integers(w: int) -> Forms:
    """What exists at 32 and 64 bits only."""
    one, s, u, b = T.int1(w), f"s{w}", f"u{w}", f"b{w}"
    yield op(f"brev.{b}", one)
    yield from ops(f"popc.{b} clz.{b} bfind.{u} bfind.{s} bfind.shiftamt.{u} bfind.shiftamt.{s}", one, B32)
    yield from ops(f"bfe.{u} bfe.{s}", T.fields(w, 1))
    yield op(f"bfi.{b}", T.fields(w, 2))

    def chain(name: str, *steps: str) -> Form:
        ptx = " ".join(step.replace(" ", f".{u} $o{k}, ", 1) + ";" for k, step in enumerate(steps))
        return Form(name, T.carries(w), (BITS[w],) * len(steps), ptx)

    for x in ("add", "sub"):
        yield chain(f"{x}.cc.{u}/chain", f"{x}.cc $i0, $i3", f"{x}c.cc $i1, $i4", f"{x}c.cc $i2, $i5", f"{x}c 0, 0")
    for x, y in (("lo", "hi"), ("hi", "lo")):
        yield chain(
            f"mad.{x}.cc.{u}/chain", f"mad.{x}.cc $i0, $i3, $i1", f"madc.{y}.cc $i0, $i3, $i2", f"madc.{x} $i4, $i5, 0"
        )


def int32() -> Forms:
    one, two, three = T.int1(32), T.int2(32), T.int3(32)
    yield from integers(32)
    yield from wide_integers(32)
    yield from ops("add.sat.s32 sub.sat.s32", two)
    yield op("mad.hi.sat.s32", three)
    for half, t in product(("lo", "hi"), ("s32", "u32")):
        yield op(f"mul24.{half}.{t}", T.INT24, operands="$i0, $i1")
        yield op(f"mad24.{half}.{t}", T.INT24)
    yield op("mad24.hi.sat.s32", T.INT24)
    for lut in (0x1B, 0x80, 0x96, 0xCA, 0xE8):
        yield op(f"lop3.b32/{lut:#x}", T.WORDS3, operands=f"$i0, $i1, $i2, {lut:#x}")
    for mode in ("clamp", "wrap"):
        yield from ops(f"shf.l.{mode}.b32 shf.r.{mode}.b32", T.shifts(32, values=2))
        yield from ops(f"szext.{mode}.s32 szext.{mode}.u32", T.shifts(32))
        yield op(f"bmsk.{mode}.b32", T.MASKS)
    yield from (op(f"prmt.b32{mode}", T.PERMUTES) for mode in ("", ".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"))
    yield op("fns.b32", T.NTH_BITS)
    for name, a, b in product(("dp4a", "dp2a.lo", "dp2a.hi"), ("u32", "s32"), ("u32", "s32")):
        yield op(f"{name}.{a}.{b}", T.WORDS3)
    yield from (op(f"setp.{test}.u32", two, PRED) for test in ("lo", "ls", "hi", "hs"))
    for test, (boolean, negate) in zip(ORDERED, product(BOOLEAN, ("", "!"))):
        yield combined_setp(test, boolean, "s32", two, negate)
    for test, to, t in zip(ORDERED, cycle(("u32", "s32", "f32")), cycle(("s32", "u32"))):
        yield op(f"set.{test}.{to}.{t}", two, B32)
    yield from (op(f"set.lt.{boolean}.u32.s32", T.with_predicate(two)) for boolean in BOOLEAN)
    yield from ops("and.pred or.pred xor.pred", T.PREDICATES)
    yield op("not.pred", T.PREDICATES, operands="$i0")
    for name, constant in (
        ("div.s32", -7),
        ("div.s32", 8),
        ("div.u32", 7),
        ("rem.s32", 8),
        ("shl.b32", 32),
        ("shr.s32", 33),
    ):
        yield op(f"{name}/by{constant}", one, operands=f"$i0, {constant}")


def int16_64() -> Forms:
    yield from integers(16)
    yield from integers(64)
    yield from wide_integers(64)
    yield Form("mov.b64/unpack", T.int1(64), (B16,) * 4, "mov.b64 {$o0, $o1, $o2, $o3}, $i0;")
    yield op("mov.b32/pack", T.int2(16), B32, "{$i0, $i1}")
