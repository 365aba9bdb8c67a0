"""f32, f64, f16 and bf16."""

from collections.abc import Callable
from itertools import product

from tests.instructions import tables as T
from tests.instructions.forms import FLOAT_TESTS, ROUNDINGS, Form, Forms, combined_setp, op, ops
from tests.instructions.tables import B16, B32, BF16, BITS, F16, F32, F64, PRED, Table, Type


def arithmetic(t: Type) -> dict[str, Table]:
    return {"add": T.sums(t), "sub": T.sums(t, subtract=True), "mul": T.products(t), "fma": T.fused(t)}


def floats(t: Type, flushes: tuple[str, ...]) -> Forms:
    """What f32 and f64 have in common."""
    n, pairs = t.name, T.comparisons(t)
    rounded = arithmetic(t) | {"div": T.quotients(t), "rcp": T.unary(t), "sqrt": T.roots(t)}
    for (name, table), rounding, ftz in product(rounded.items(), ROUNDINGS, flushes):
        yield op(f"{name}.{rounding}{ftz}.{n}", table)
    yield from (op(f"{name}.{n}", rounded[name]) for name in ("add", "mul"))
    yield op(f"mad.rn.{n}", T.fused(t))
    for ftz in flushes:
        yield from ops(f"min{ftz}.{n} max{ftz}.{n}", pairs)
        yield from ops(f"abs{ftz}.{n} neg{ftz}.{n}", T.unary(t))
    yield op(f"copysign.{n}", pairs, BITS[8 * t.size])
    for test in ("finite", "infinite", "number", "notanumber", "normal", "subnormal"):
        yield op(f"testp.{test}.{n}", T.unary(t), PRED)
    yield from (op(f"setp.{test}.{n}", pairs, PRED) for test in FLOAT_TESTS)
    yield combined_setp("ltu", "and", n, pairs)
    yield from ops(f"set.le.u32.{n} set.neu.f32.{n}", pairs, B32)
    yield op(f"selp.{n}", T.with_predicate(pairs), BITS[8 * t.size])


def f32() -> Forms:
    pairs = T.comparisons(F32)
    yield from floats(F32, ("", ".ftz"))
    for (name, table), directed in zip(arithmetic(F32).items(), ("rz", "rm", "rp", "rm")):
        yield from ops(f"{name}.rn.sat.f32 {name}.{directed}.ftz.sat.f32", table)
    for modifiers in (".NaN", ".ftz.NaN", ".xorsign.abs", ".NaN.xorsign.abs"):
        yield from ops(f"min{modifiers}.f32 max{modifiers}.f32", pairs)
    yield from (op(f"setp.{test}.ftz.f32", pairs, PRED) for test in ("eq", "lt", "geu", "neu"))
    yield from ops("slct.b32.f32 slct.ftz.b32.f32", T.selections(B32, F32))


def f64() -> Forms:
    return floats(F64, ("",))


def half() -> Forms:
    for base, packed in product((F16, BF16), (False, True)):
        n = (T.PACKED[base] if packed else base).name
        shaped: Callable[[Table], Table] = T.paired if packed else lambda table: table
        pairs, ieee = shaped(T.comparisons(base)), base is F16
        if ieee:  # for bf16 these need sm_90
            for (name, table), modifiers in product(arithmetic(base).items(), ("", ".ftz", ".sat")):
                yield op(f"{name}{'.rn' * (name == 'fma')}{modifiers}.{n}", shaped(table))
        for modifiers in (".relu", ".ftz.relu") if ieee else ("", ".relu"):
            yield op(f"fma.rn{modifiers}.{n}", shaped(T.fused(base)))
        for ftz in ("", ".ftz") if ieee and packed else ("",):
            yield from ops(f"abs{ftz}.{n} neg{ftz}.{n}", shaped(T.unary(base)))
        for modifiers in ("", ".NaN") + (".xorsign.abs",) * packed + (".ftz",) * ieee:
            yield from ops(f"min{modifiers}.{n} max{modifiers}.{n}", pairs)
    pairs = T.comparisons(F16)
    yield from (op(f"setp.{test}.f16", pairs, PRED) for test in FLOAT_TESTS)
    yield op("setp.lt.ftz.f16", pairs, PRED)
    yield op("setp.ge.or.f16", T.with_predicate(pairs), PRED)
    for test in ("eq", "lt", "geu", "nan"):
        yield Form(f"setp.{test}.f16x2", T.paired(pairs), (PRED, PRED), f"setp.{test}.f16x2 $o0|$o1, $i0, $i1;")
    yield from ops("set.gt.f16.f16 set.leu.u16.f16", pairs, B16)
    yield from ops("set.ne.f16x2.f16x2 set.equ.ftz.f16x2.f16x2 set.le.u32.f16x2", T.paired(pairs), B32)
