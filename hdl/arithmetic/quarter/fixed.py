"""From an operand to a rounded 32-bit fixed-point number, with which every conversion and special function begins.

A float's significand is shifted left by `reach` bits, of which `POINT` are then rounded away. If it `slides`, it is
shifted one bit less for each binade that it lies below the exponent `limit`, and so not at all at `floor`. The
binades above `limit` are its excess.
"""

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal

from baikal.hdl.arithmetic.floats import FRACTION_BITS, Float16, Float32, classify, rounds_up
from baikal.hdl.arithmetic.gates import invert_if, only_if
from baikal.hdl.arithmetic.quarter.control import POINT
from baikal.hdl.arithmetic.timing import Staged, Stages, Timeline

_COARSE = 16


@dataclass(frozen=True)
class Fixed:
    number: Staged
    """From cycle 3: the magnitude, or with `twos_complement` the signed value of a float."""
    negative: Staged
    """From cycle 2, like the rest."""
    excess: Staged
    kind: Staged


def to_fixed(m: Module, control: Timeline, word: Staged) -> Fixed:
    s = Stages(m, "fixed")
    now = control[1]
    half = Float16(s.wire("half", Mux(now.high, word[1][16:], word[1][:16])))
    operand = s.wire("operand", Mux(now.from_half, _widened(half), word[1]), Float32)
    kind = s.wire("kind", classify(operand))
    significand = only_if(~(kind.tiny & now.ftz), Cat(operand.fraction, ~kind.tiny))

    excess = s.wire("excess", operand.exponent - now.limit)
    slid = s.wire("slid", Float32(word[1]).exponent - now.floor)
    slides = s.wire("slides", now.slides & (Float32(word[1]).exponent < now.limit))
    distance = s.wire("distance", Mux(slides, only_if(slid >= 0, slid), now.reach), 6)
    fine = s.register(2, "fine", only_if(~now.from_integer, s.wire("significand", significand) << distance[:4]))
    steps = s.register(2, "steps", distance[4:])
    integer = s.register(2, "integer", only_if(now.from_integer, word[1]))
    negative = s.register(2, "negative", operand.sign & (now.signed | ~now.from_integer))

    whole, rest, sticky = _shift_coarsely(s, fine[2], steps[2])
    up = rounds_up(control[2].rounding, negative[2], odd=whole[0], half=rest, sticky=sticky)
    negate = s.wire("negate", control[2].twos_complement & negative[2])
    number = invert_if(negate, s.wire("magnitude", whole | integer[2])) + s.wire("increment", up ^ negate)
    return Fixed(
        s.register(3, "number", number, 32),
        negative,
        s.register(2, "excess", only_if(excess >= 0, excess), 8),
        s.register(2, "kind", Mux(now.from_integer, 0, kind), kind.shape()),
    )


def _widened(half: Any) -> Any:
    """An f32 of the same kind, with the same sign, significand and biased exponent, unless that is all ones."""
    padding = Const(0, FRACTION_BITS - len(half.fraction))
    return Cat(padding, half.fraction, half.exponent, half.exponent.all().replicate(3), half.sign)


def _shift_coarsely(s: Stages, fine: Any, steps: Any) -> tuple[Any, Any, Any]:
    """The 32 bits above the point, the one below it, and whether any of the others is set."""
    kept, sticky = Signal(33), Signal()
    with s.m.Switch(steps):
        for step in range(4):
            with s.m.Case(step):
                lost = POINT - 1 - step * _COARSE
                s.m.d.comb += [kept.eq(fine.shift_right(lost)), sticky.eq(fine[: max(lost, 0)].any())]
    return kept[1:], kept[0], sticky
