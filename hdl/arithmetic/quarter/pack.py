"""From a 32-bit magnitude and a power of two to an f32. `bfind` borrows the count of leading zeros."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value, signed

from baikal.arch import sfu
from baikal.hdl.arithmetic.floats import FRACTION_BITS, INFINITY, NAN, rounds_up
from baikal.hdl.arithmetic.gates import invert_if, leading_zeros, only_if, shift_in_steps
from baikal.hdl.arithmetic.quarter.control import Outcome, Scale
from baikal.hdl.arithmetic.quarter.curves import Point
from baikal.hdl.arithmetic.quarter.fixed import Fixed
from baikal.hdl.arithmetic.timing import Staged, Stages, Timeline


def pack(m: Module, control: Timeline, fixed: Fixed, point: Point) -> Value:
    """In cycle 9, an f32 result or that of `bfind`, and otherwise 0."""
    s = Stages(m, "pack")
    outcome, exponent = _outcome(s, control[3], fixed), _exponent(s, control[3], fixed)
    negative = s.register(5, "negative", point.negative[4] ^ control[4].keeps_sign & fixed.negative[4])

    magnitude = point.magnitude[7]
    octets = [magnitude[start : start + 8] for start in range(0, 32, 8)]
    occupied = s.wire("occupied", Cat(octet.any() for octet in octets))
    steps = s.wire("steps", leading_zeros(occupied))
    coarse = s.register(8, "coarse", shift_in_steps(magnitude, steps, 8))
    zeros = s.register(8, "zeros", Cat(leading_zeros(s.wire("leading", Array(octets[::-1])[steps])), steps))
    zero = s.register(8, "zero", occupied == 0)

    normal = s.wire("normal", coarse[8] << zeros[8][:3], 32)
    fraction, half, sticky = normal[-1 - FRACTION_BITS : -1], normal[7], normal[:7].any()
    up = s.wire("up", rounds_up(control[8].rounding, negative[8], odd=fraction[0], half=half, sticky=sticky))
    rounded = s.register(9, "rounded", Cat(fraction, s.wire("lowered", exponent[8] - zeros[8], 10)) + up, 33)[9]

    now = control[9]
    vanishes = zero[9] | (rounded[FRACTION_BITS:].as_signed() <= 0)
    keep = s.wire("keep", now.to_float & (outcome[9] == Outcome.COMPUTED) & ~vanishes)
    constant = only_if(outcome[9] == Outcome.INFINITE, INFINITY) | only_if(outcome[9] == Outcome.NAN, NAN)
    number = Cat(only_if(keep, rounded[:31]) | constant, negative[9] & (outcome[9] != Outcome.NAN))
    return s.wire("result", number | only_if(now.find, Mux(zero[9], 0xFFFFFFFF, ~zeros[9])))


def _outcome(s: Stages, now: Any, fixed: Fixed) -> Staged:
    """Whether the operand alone decides the result."""
    kind, negative = fixed.kind[3], fixed.negative[3]
    outcome = Signal(Outcome)
    with s.m.If(now.to_float):
        with s.m.If(kind.nan() | now.needs_positive & negative & ~kind.tiny):
            s.m.d.comb += outcome.eq(Outcome.NAN)
        with s.m.Elif((now.scale == Scale.WHOLE_PART) & (fixed.excess[3] != 0)):
            s.m.d.comb += outcome.eq(Mux(negative, Outcome.ZERO, Outcome.INFINITE))
        with s.m.Elif(kind.special):
            s.m.d.comb += outcome.eq(now.at_infinity)
        with s.m.Elif(kind.tiny):
            s.m.d.comb += outcome.eq(now.at_zero)
    return s.register(4, "outcome", outcome)


def _exponent(s: Stages, now: Any, fixed: Fixed) -> Staged:
    """The biased exponent of the magnitude's bit 31."""
    scale = Signal(signed(10))
    with s.m.Switch(now.scale):
        with s.m.Case(Scale.EXCESS):
            s.m.d.comb += scale.eq(fixed.excess[3])
        with s.m.Case(Scale.HALF_EXCESS):
            s.m.d.comb += scale.eq(fixed.excess[3][1:])
        with s.m.Case(Scale.WHOLE_PART):
            s.m.d.comb += scale.eq(fixed.number[3][sfu.ARGUMENT_BITS :].as_signed())
    return s.register(4, "exponent", now.exponent + invert_if(now.reciprocal, scale), signed(10))
