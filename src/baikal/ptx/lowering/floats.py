"""The f32 instructions that the hardware has."""

from __future__ import annotations

from baikal.arch.modifiers import Rounding
from baikal.ptx import ir
from baikal.ptx.library.forms import FLOAT_OUTCOMES, ROUNDING, TO_INTEGER
from baikal.ptx.lowering.integers import BOOLEAN, put_test
from baikal.ptx.lowering.site import Site, native

_TESTS = "|".join(FLOAT_OUTCOMES)
_ROUNDINGS = {each.name.lower(): int(each) for each in Rounding}


def _rounding(site: Site) -> int:
    return _ROUNDINGS[site.choice(f"{ROUNDING}|{TO_INTEGER}", "rn")[:2]]


@native(f"add|sub|mul.{ROUNDING}?.ftz?.sat?.f32 d, a, b", f"fma|mad.{ROUNDING}?.ftz?.sat?.f32 d, a, b, c")
def arithmetic(site: Site) -> None:
    opcode, fused = site.statement.opcode, len(site.operands) == 4
    how = ir.modifiers(rounding=_rounding(site), ftz="ftz" in site, sat="sat" in site, neg_c=opcode == "sub")
    if fused:
        site.put(site.emit("fma", site.source(1), site.source(2), site.source(3), how=how))
    else:
        site.put(site.emit("fmul" if opcode == "mul" else "fadd", site.source(1), site.source(2), how=how))


@native("abs|neg.ftz?.f32 d, a")
def change_sign(site: Site) -> None:
    """Adding -0 changes nothing but a NaN, which becomes the canonical one as on NVIDIA's hardware."""
    negates = site.statement.opcode == "neg"
    how = ir.modifiers(neg_a=negates, abs_a=not negates, ftz="ftz" in site)
    site.put(site.emit("fadd", site.source(1), ir.SIGN, how=how))


@native("min|max.ftz?.NaN?.f32 d, a, b")
def extreme(site: Site) -> None:
    how = ir.modifiers(ftz="ftz" in site, nan="NaN" in site)
    site.put(site.emit("f" + site.statement.opcode, site.source(1), site.source(2), how=how))


@native(f"setp.{_TESTS}.ftz?.f32 p, a, b", f"setp.{_TESTS}.{BOOLEAN}.ftz?.f32 p, a, b, c")
def compare(site: Site) -> None:
    outcomes = dict.fromkeys(FLOAT_OUTCOMES[site.choice(_TESTS)], 1)
    how = ir.modifiers(**outcomes, ftz="ftz" in site, table=ir.SECOND)
    put_test(site, site.emit("fsetp", site.source(1), site.source(2), 1, how=how, kind=ir.PREDICATE))


@native(f"cvt.{ROUNDING}.ftz?.f32.u32|s32 d, a")
def from_integer(site: Site) -> None:
    site.put(site.emit("i2f", site.source(1), how=ir.modifiers(rounding=_rounding(site), signed=site.signed)), "f32")


@native(f"cvt.{TO_INTEGER}.ftz?.u32|s32|f32.f32 d, a")
def to_integer(site: Site) -> None:
    to = site.types[0]
    how = ir.modifiers(rounding=_rounding(site), ftz="ftz" in site, signed=to == "s32")
    site.put(site.emit("frnd" if to == "f32" else "f2i", site.source(1), how=how), to)
