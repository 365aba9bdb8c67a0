"""Combinations of modifiers and types that the other families leave out, and `mbarrier`."""

from dataclasses import replace
from itertools import cycle, product

from tests.instructions import tables as T
from tests.instructions.families.accesses import atomic
from tests.instructions.families.conversions import INTEGERS, integer_source
from tests.instructions.forms import BOOLEAN, Form, Forms, combined_setp, op, ops
from tests.instructions.tables import B16, B32, B64, BF16, BITS, F16, F32, F64, PRED, TF32


def conversions() -> Forms:
    for (name, width), rounding in zip(INTEGERS.items(), cycle(("rm", "rp", "rz"))):
        for t in (F16, F32, F64):
            yield op(f"cvt.{rounding}.sat.{t.name}.{name}", integer_source(name), t)
            yield op(f"cvt.{rounding}i.sat.{name}.{t.name}", T.integral(t), BITS[width])
        yield op(f"cvt.{rounding}.f16.{name}", integer_source(name), F16)
        yield op(f"cvt.{rounding}i.ftz.{name}.f32", T.integral(F32), BITS[width])
    for name, t in product(("s8", "u8", "s16", "s32"), (F32, F64)):
        yield op(f"cvt.rzi.{name}.{t.name}/into.b64", T.integral(t), B64)
    for t in (F16, F32, F64):
        yield from ops(f"cvt.rpi.sat.{t.name}.{t.name} cvt.{t.name}.{t.name}", T.integral(t))
    yield from ops("cvt.rpi.ftz.sat.f32.f32 cvt.ftz.sat.f32.f32", T.integral(F32))
    yield from ops("cvt.sat.f32.f16 cvt.ftz.f32.f16", T.unary(F16), F32)
    yield op("cvt.sat.f64.f16", T.unary(F16), F64)
    yield from ops("cvt.sat.f64.f32 cvt.ftz.sat.f64.f32", T.unary(F32), F64)
    yield from ops("cvt.rm.ftz.f32.f64 cvt.rz.ftz.f32.f64 cvt.rp.ftz.sat.f32.f64", T.narrowing(F64, F32), F32)
    yield op("cvt.rp.sat.f16.f64", T.narrowing(F64, F16), F16)
    yield from ops("cvt.rm.ftz.f16.f32 cvt.rp.ftz.sat.f16.f32", T.narrowing(F32, F16), F16)
    for to in (F16, BF16):
        yield from ops(f"cvt.rz.satfinite.{to.name}.f32 cvt.rn.relu.satfinite.{to.name}.f32", T.narrowing(F32, to), to)
    yield op("cvt.rna.satfinite.tf32.f32", T.narrowing(F32, replace(TF32, fraction=10)), TF32)


def comparisons() -> Forms:
    for test, (boolean, negate) in zip(("ne", "geu", "num", "nan", "gt", "equ"), product(BOOLEAN, ("", "!"))):
        yield combined_setp(test, boolean, "f64", T.comparisons(F64), negate)
        yield combined_setp(test, boolean, "f16x2", T.paired(T.comparisons(F16)), negate)
    yield op("set.lt.f16.s64", T.int2(64), B16)
    yield op("set.eq.f16.b16", T.int2(16), B16)
    yield op("set.gtu.ftz.f16.f32", T.comparisons(F32), B16)
    yield op("set.ge.xor.s32.f64", T.with_predicate(T.comparisons(F64)), B32)
    yield op("set.ne.or.ftz.s32.f16", T.with_predicate(T.comparisons(F16)), B32)
    yield op("set.le.and.f16x2.f16x2", T.with_predicate(T.paired(T.comparisons(F16))), B32)
    yield op("slct.ftz.f64.f32", T.selections(B64, F32))
    for t in (F16, BF16):
        yield from ops(f"min.xorsign.abs.{t.name} max.NaN.xorsign.abs.{t.name}", T.comparisons(t))
    yield op("max.ftz.xorsign.abs.f32", T.comparisons(F32))
    yield op("min.ftz.NaN.xorsign.abs.f16x2", T.paired(T.comparisons(F16)))


def arithmetic() -> Forms:
    yield from ops("abs.ftz.f16 neg.ftz.f16", T.unary(F16))
    yield op("add.rn.ftz.sat.f16", T.sums(F16))
    yield op("mul.rn.ftz.sat.f16x2", T.paired(T.products(F16)))
    yield op("fma.rn.ftz.sat.f16", T.fused(F16))
    for boolean in ("and", "or"):
        name = f"lop3.{boolean}.b32"
        yield Form(name, T.with_predicate(T.WORDS3), (B32, PRED), f"{name} $o0|$o1, $i0, $i1, $i2, 0x40, $i3;")
    for w, (name, constant) in product((16, 64), (("div.s", -10), ("rem.s", 7), ("div.u", 7), ("rem.u", 1000))):
        yield op(f"{name}{w}/by{constant}", T.int1(w), operands=f"$i0, {constant}")
    for x, table in (("add.f32", T.sums(F32)), ("add.f64", T.sums(F64)), ("add.noftz.f16", T.sums(F16))):
        yield atomic("atom", "generic", x, table)
    yield atomic("atom", "generic", "cas.b16", T.swaps(16))


def mbarrier() -> Forms:
    """Each thread takes a barrier of its own through three phases, and drops out of it on the way."""
    counts = T.table("counts", [(B32, "r.between(1, 1000)")] * 2, [(1, 1)])
    ptx = """
        .reg .b32 all; .reg .b64 first, second;
        add.u32 all, $i0, $i1; add.u32 all, all, 2; mbarrier.init.b64 [$p], all;
        mbarrier.arrive.noComplete.b64 first, [$p], $i0; mbarrier.pending_count.b64 $o0, first;
        mbarrier.arrive_drop.noComplete.b64 second, [$p], $i1; mbarrier.pending_count.b64 $o1, second;
        mbarrier.arrive.b64 _, [$p]; mbarrier.test_wait.b64 $o2, [$p], first;
        mbarrier.test_wait.parity.b64 $o3, [$p], 1;
        mbarrier.arrive_drop.b64 _, [$p]; mbarrier.test_wait.b64 $o4, [$p], second;
        mbarrier.arrive.noComplete.b64 first, [$p], $i0; mbarrier.pending_count.b64 $o5, first;
        mbarrier.test_wait.parity.b64 $o6, [$p], 1;
        mbarrier.arrive.b64 second, [$p]; mbarrier.test_wait.b64 $o7, [$p], second;
        mbarrier.inval.b64 [$p];
    """
    setup = "__shared__ uint64_t barriers[BLOCK];\nconst uint64_t *p = barriers + threadIdx.x;"
    yield Form("mbarrier/phases", counts, (B32, B32, PRED, PRED, PRED, B32, PRED, PRED), " ".join(ptx.split()), setup)


def rare() -> Forms:
    for part in (conversions, comparisons, arithmetic, mbarrier):
        yield from part()
