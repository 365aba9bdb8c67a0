"""The `.approx` forms. The bounds are those of the PTX manual, except for the three f64 forms."""

from dataclasses import replace

from tests.instructions import tables as T
from tests.instructions.forms import Approximation, Form, Forms, op
from tests.instructions.tables import F16, F32, F64, Table


def approx() -> Forms:
    def bounded(
        name: str, table: Table, value: str, bound: str, upper_word: bool = False, unspecified: str = ""
    ) -> Form:
        return replace(op(name, table, unspecified=unspecified), approximation=Approximation(value, bound, upper_word))

    periodic = "fabsl(a) <= 2 * M_PIl ? absolute(-20.5) : fabsl(a) <= 100 * M_PIl ? absolute(-14.7) : unbounded()"
    for ftz in ("", ".ftz"):
        kind = f"approx{ftz}.f32"
        yield bounded(f"sin.{kind}", T.ANGLES, "sinl(a)", periodic)
        yield bounded(f"cos.{kind}", T.ANGLES, "cosl(a)", periodic)
        yield bounded(f"ex2.{kind}", T.powers(F32), "exp2l(a)", "ulps(2)")
        yield bounded(f"lg2.{kind}", T.LOGARITHMS, "log2l(a)", "a > 0.5 && a < 2 ? absolute(-22) : relative(-22)")
        yield bounded(f"rcp.{kind}", T.unary(F32), "1 / a", "ulps(1)")
        yield bounded(f"sqrt.{kind}", T.roots(F32), "sqrtl(a)", "relative(-23)")
        yield bounded(f"rsqrt.{kind}", T.roots(F32), "1 / sqrtl(a)", "relative(-22.9)")
        yield bounded(f"div.full{ftz}.f32", T.quotients(F32), "a / b", "ulps(2)")
        bound = "fabsl(b) > 0x1p126 ? recorded() : ulps(2)"
        yield bounded(
            f"div.{kind}", T.quotients(F32), "a / b", bound, unspecified="" if ftz else "F32.is_subnormal(i[1])"
        )
    yield bounded("tanh.approx.f32", T.saturating(F32), "tanhl(a)", "fabsl(a) < 0x1p-126 ? recorded() : relative(-11)")
    for name, table, value, bound in (
        ("tanh", T.saturating(F16), "tanhl(a)", "absolute(-10.987)"),
        ("ex2", T.powers(F16), "exp2l(a)", "relative(-9.9)"),
    ):
        yield bounded(f"{name}.approx.f16", table, value, bound)
        yield bounded(f"{name}.approx.f16x2", T.paired(table), value, bound)
    yield bounded("rcp.approx.ftz.f64", T.unary(F64), "1 / a", "ulps(1)", upper_word=True)
    yield bounded("rsqrt.approx.ftz.f64", T.roots(F64), "1 / sqrtl(a)", "ulps(1)", upper_word=True)
    yield bounded("rsqrt.approx.f64", T.roots(F64), "1 / sqrtl(a)", "ulps(1)")
