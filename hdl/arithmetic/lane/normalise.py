"""The second half of the f32 FMA: normalising, rounding, and the results that are not numbers of the sum.

The sum stays in two's complement throughout. The magnitude of a negative one is its inverse plus one, and that one
goes in with the rounding's own increment, which saves a carry chain and a cycle.
"""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from baikal.arch.modifiers import Rounding
from baikal.hdl.arithmetic.floats import BIAS, FRACTION_BITS, INFINITY, LARGEST, NAN, ONE, rounds_away, rounds_up
from baikal.hdl.arithmetic.gates import add, invert_if, leading_zeros, only_if, shift_in_steps
from baikal.hdl.arithmetic.lane.fma import WINDOW_BITS, Sum
from baikal.hdl.arithmetic.lane.shifter import STEP, power_of_two, shift_left
from baikal.hdl.arithmetic.timing import Staged, Stages, Timeline

_KEPT_BITS = FRACTION_BITS + 2
"""The significand and the bit after it."""


def normalise(m: Module, control: Timeline, total: Sum) -> Value:
    """In cycle 9, the result of `fadd`, `fmul` or `fma`, and otherwise 0."""
    s = Stages(m, "normalise")
    # How far the window may move left before its top has the least exponent. `ftz` judges a result as rounded with an
    # unbounded exponent, for which one binade more is enough: nothing smaller can round up to a normal number.
    room = s.register(4, "room", total.exponent[3] + control[3].ftz, 9)
    inverted = s.register(6, "inverted", total.window[5][-1])

    coarse, lost, room, zero = _coarse_shift(s, total.window[5], room[5])

    zeros = s.wire("zeros", leading_zeros(s.wire("leading", invert_if(inverted[6], coarse[6][-STEP:]))))
    count = s.wire("count", Mux((room[6][4:] == 0) & (room[6][:4] < zeros), room[6][:4], zeros))
    power = s.register(7, "power", power_of_two(count))

    shifted = shift_left(s, 8, "shifted", coarse[7], power[7])
    # One less than the result's exponent, to which the significand's leading one is added.
    spent = s.register(7, "count", count, 10)
    base = s.register(8, "base", add(Cat(room[7], 0), ~spent[7], ~control[7].ftz), 10)
    cancelled = Mux(total.outline[7].subtract, control[7].rounding == Rounding.RM, total.outline[7].negative)
    sign = Mux(zero[7], cancelled, total.outline[7].negative ^ inverted[7])
    negative = s.register(8, "negative", Mux(total.outline[7].infinite, total.outline[7].negative, sign))

    rounded = _round(s, control[8].rounding, Cat(lost[8], shifted), base[8], inverted[8], negative[8])
    return _finish(s, control[9], total.outline[9], rounded[9], negative[9], zero[9])


def _coarse_shift(s: Stages, window: Any, room: Any) -> tuple[Staged, Staged, Staged, Staged]:
    """Drops leading groups of sign bits. Gives the rest, its sticky bit, the room left, and whether the sum is 0."""
    padded = s.wire("padded", window[:WINDOW_BITS].shift_left(4 * STEP - WINDOW_BITS))
    groups = [padded.word_select(Const(index), STEP) for index in (3, 2, 1, 0)]
    empty = s.wire("empty", Cat(Mux(window[-1], group.all(), group == 0) for group in groups))
    steps = Signal(2)
    for step in (1, 2, 3):
        with s.m.If(empty[:step].all() & (room[4:] >= step)):
            s.m.d.comb += steps.eq(step)

    width = _KEPT_BITS + STEP - 1
    moved = s.wire("moved", shift_in_steps(padded, steps, STEP))
    return (
        s.register(6, "coarse", moved[-width:]),
        s.register(6, "lost", moved[:-width].any()),
        s.register(6, "room_left", Cat(room[:4], room[4:] - steps), len(room)),
        s.register(6, "zero", empty.all()),
    )


def _round(s: Stages, rounding: Any, bits: Any, base: Any, inverted: Any, negative: Any) -> Staged:
    """In cycle 9, the fraction, and above it a signed exponent of 10 bits."""
    significand = s.wire("significand", invert_if(inverted, bits[-_KEPT_BITS + 1 :]))
    half, sticky = bits[-_KEPT_BITS], s.wire("sticky", bits[:-_KEPT_BITS].any())
    up = rounds_up(rounding, negative, odd=significand[0], half=half ^ inverted & sticky, sticky=sticky)
    # The one that completes a negation reaches the significand only if nothing lies below it.
    fraction = s.wire("fraction", significand[:FRACTION_BITS] + s.wire("up", up | inverted & ~half & ~sticky))
    exponent = s.wire("exponent", add(base, Cat(significand[-1], Const(0, len(base) - 1)), fraction[-1]), len(base))
    return s.register(9, "rounded", Cat(fraction[:-1], exponent))


def _finish(s: Stages, now: Any, outline: Any, rounded: Any, negative: Any, zero: Any) -> Value:
    """Keeps the rounded magnitude, or puts a constant in its place."""
    exponent = rounded[FRACTION_BITS:].as_signed()
    vanishes = s.wire("vanishes", ~outline.infinite & (zero | now.ftz & (exponent <= 0)))
    keep, constant = Signal(), Signal(31)
    with s.m.If(~now.fused | now.sat & (outline.nan | negative)):
        pass
    with s.m.Elif(outline.nan):
        s.m.d.comb += constant.eq(NAN)
    with s.m.Elif(vanishes):
        pass
    with s.m.Elif(now.sat & (outline.infinite | (exponent >= BIAS))):
        s.m.d.comb += constant.eq(ONE)
    with s.m.Elif(outline.infinite | (exponent >= INFINITY >> FRACTION_BITS)):
        endless = outline.infinite | (now.rounding == Rounding.RN) | rounds_away(now.rounding, negative)
        s.m.d.comb += constant.eq(Mux(endless, INFINITY, LARGEST))
    with s.m.Else():
        s.m.d.comb += keep.eq(1)
    sign = now.fused & negative & ~now.sat & ~outline.nan
    return s.wire("result", Cat(only_if(keep, rounded[:31]) | constant, sign))
