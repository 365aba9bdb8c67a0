"""The second half of the f32 FMA: normalising, rounding, and the special results, such as NaN and infinity.

The sum stays in two's complement throughout. The magnitude of a negative one is its inverse plus one, and that one
goes in with the rounding's own increment, which saves a carry chain and a cycle.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data

from baikal.arch.modifiers import Rounding
from baikal.hdl.arithmetic.floats import BIAS, FRACTION_BITS, HALF_BIAS, rounds_away, rounds_up
from baikal.hdl.arithmetic.gates import add, invert_if, leading_zeros, only_if, shift_in_steps
from baikal.hdl.arithmetic.lane.control import Format, is_f16, is_half
from baikal.hdl.arithmetic.lane.fma import WINDOW_BITS, Sum
from baikal.hdl.arithmetic.lane.shifter import STEP, power_of_two, shift_left
from baikal.hdl.arithmetic.timing import Staged, Stages, Timeline

_KEPT_BITS = FRACTION_BITS + 2
"""The significand and the bit after it."""


class _Fields(NamedTuple):
    """Where a format has its fields in a word."""

    start: int
    fraction_bits: int
    exponent_bits: int

    @property
    def dropped(self) -> int:
        """The bits of an f32's fraction that it lacks."""
        return FRACTION_BITS - self.fraction_bits

    @property
    def size(self) -> int:
        """Without the sign."""
        return self.fraction_bits + self.exponent_bits


_FIELDS = {
    Format.F32: _Fields(0, FRACTION_BITS, 8),
    Format.F16_LOW: _Fields(0, 10, 5),
    Format.F16_HIGH: _Fields(16, 10, 5),
    Format.BF16_LOW: _Fields(0, 7, 8),
    Format.BF16_HIGH: _Fields(16, 7, 8),
}


def normalise(m: Module, control: Timeline, total: Sum, halves: bool) -> Value:
    """In cycle 9, the FMA's result at its place in the word, and otherwise 0."""
    s = Stages(m, "normalise")
    # How far the window may move left before its top has the least exponent. `ftz` judges a result as rounded with an
    # unbounded exponent, for which one binade more is enough: nothing smaller can round up to a normal number.
    room = s.register(4, "room", total.exponent[3] + control[3].ftz, 9)
    inverted = s.register(6, "inverted", total.window[5][-1])

    coarse, lost, steps, zero = _coarse_shift(s, total.window[5], room[5])
    room_left = s.register(7, "room_left", Cat(room[6][:4], room[6][4:] - steps[6]), len(room[6]))

    zeros = s.wire("zeros", leading_zeros(s.wire("leading", invert_if(inverted[6], coarse[6][-STEP:]))))
    count = s.wire("count", Mux((room[6][4:] == steps[6]) & (room[6][:4] < zeros), room[6][:4], zeros))
    power = s.register(7, "power", power_of_two(count))

    shifted = shift_left(s, 8, "shifted", coarse[7], power[7])
    # One less than the result's exponent, to which the significand's leading one is added.
    spent = s.register(7, "count", count, 10)
    base = s.register(8, "base", add(Cat(room_left[7], 0), ~spent[7], ~control[7].ftz), 10)
    cancelled = Mux(total.outline[7].subtract, control[7].rounding == Rounding.RM, total.outline[7].negative)
    sign = Mux(zero[7], cancelled, total.outline[7].negative ^ inverted[7])
    negative = s.register(8, "negative", Mux(total.outline[7].infinite, total.outline[7].negative, sign))

    # A lane without halves has a constant for the format, and synthesis drops all that belongs to the others.
    formats = {cycle: control[cycle].result if halves else Const(Format.F32, 3) for cycle in (8, 9)}
    rounded = _round(s, control[8].rounding, formats[8], Cat(lost[8], shifted), base[8], inverted[8], negative[8])
    exponent = s.register(9, "exponent", rounded[FRACTION_BITS:].as_signed())
    outcome = _outcome(s, control[9], is_f16(formats[9]), total.outline[9], exponent[9], negative[9], zero[9])
    return _finish(s, formats, rounded, outcome, _FIELDS if halves else [Format.F32])


def _coarse_shift(s: Stages, window: Any, room: Any) -> tuple[Staged, Staged, Staged, Staged]:
    """Drops leading groups of sign bits. Gives the rest, its sticky bit, how many went, and whether the sum is 0."""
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
        s.register(6, "steps", steps),
        s.register(6, "zero", empty.all()),
    )


def _round(s: Stages, rounding: Any, to: Any, bits: Any, base: Any, inverted: Any, negative: Any) -> Value:
    """In cycle 8, the fraction, and above it a signed exponent of 10 bits."""

    def by_format(choose: Callable[[int], Any]) -> Value:
        f32, f16, bf16 = (choose(_FIELDS[each].dropped) for each in (Format.F32, Format.F16_LOW, Format.BF16_LOW))
        return Mux(is_f16(to), f16, Mux(is_half(to), bf16, f32))

    significand = s.wire("significand", invert_if(inverted, bits[-_KEPT_BITS + 1 :]))
    half = s.wire("half", by_format(lambda dropped: bits[dropped - _KEPT_BITS]))
    sticky = s.wire("sticky", by_format(lambda dropped: bits[: dropped - _KEPT_BITS].any()))
    odd = by_format(lambda dropped: significand[dropped])
    up = rounds_up(rounding, negative, odd=odd, half=half ^ inverted & sticky, sticky=sticky)
    # The one that completes a negation reaches the significand only if nothing lies below it.
    increment = s.wire("up", up | inverted & ~half & ~sticky)
    # Ones in the bits that a half lacks carry the increment up to its last place.
    filled = significand[:FRACTION_BITS] | by_format(lambda dropped: (1 << dropped) - 1)
    fraction = s.wire("fraction", filled + increment)
    exponent = s.wire("exponent", add(base, Cat(significand[-1], Const(0, len(base) - 1)), fraction[-1]), len(base))
    return s.wire("rounded", Cat(fraction[:-1], exponent))


class _Outcome(data.Struct):
    """The magnitude is the rounded one, one of four constants, or else 0."""

    computed: 1
    nan: 1
    one: 1
    infinite: 1
    largest: 1
    negative: 1


def _outcome(s: Stages, now: Any, f16: Any, outline: Any, exponent: Any, negative: Any, zero: Any) -> Any:
    vanishes = s.wire("vanishes", ~outline.infinite & (zero | now.ftz & (exponent <= 0)))
    outcome = Signal(_Outcome)
    with s.m.If(~now.fused | Mux(outline.nan, now.sat, (now.sat | now.relu) & negative)):
        pass
    with s.m.Elif(outline.nan):
        s.m.d.comb += outcome.nan.eq(1)
    with s.m.Elif(vanishes):
        pass
    with s.m.Elif(now.sat & (outline.infinite | Mux(f16, exponent >= HALF_BIAS, exponent >= BIAS))):
        s.m.d.comb += outcome.one.eq(1)
    with s.m.Elif(outline.infinite | Mux(f16, exponent > 2 * HALF_BIAS, exponent > 2 * BIAS)):
        endless = outline.infinite | (now.rounding == Rounding.RN) | rounds_away(now.rounding, negative)
        s.m.d.comb += [outcome.infinite.eq(endless), outcome.largest.eq(~endless)]
    with s.m.Else():
        s.m.d.comb += outcome.computed.eq(1)
    s.m.d.comb += outcome.negative.eq(now.fused & negative & ~now.sat & ~now.relu & ~outline.nan)
    return outcome


def _finish(s: Stages, chosen: dict[int, Any], rounded: Any, outcome: Any, formats: Iterable[Format]) -> Value:
    """Each format has a register of its own, which is cleared unless it is `chosen`: that needs no multiplexer."""
    computed: Value = Const(0, 32)
    constant: Value = Const(0, 32)
    for each in formats:
        fields = _FIELDS[each]
        magnitude = s.register(
            9, each.name.lower(), only_if(chosen[8] == each, rounded[fields.dropped :][: fields.size])
        )
        infinity = (1 << fields.size) - (1 << fields.fraction_bits)
        patterns = {
            "nan": (1 << fields.size) - 1,
            "one": infinity >> 1 & infinity,
            "infinite": infinity,
            "largest": infinity - 1,
            "negative": 1 << fields.size,
        }
        computed |= magnitude[9].shift_left(fields.start)
        for name, pattern in patterns.items():
            constant |= only_if(outcome[name] & (chosen[9] == each), pattern << fields.start)
    return s.wire("result", only_if(outcome.computed, computed) | s.wire("constant", constant))
