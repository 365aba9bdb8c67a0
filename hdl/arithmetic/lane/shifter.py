"""Shifts by multiplication. A DSP block and a one-hot factor replace four ranks of multiplexers."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Value

from baikal.hdl.arithmetic.gates import only_if
from baikal.hdl.arithmetic.lane.operands import Operands
from baikal.hdl.arithmetic.timing import Staged, Stages, Timeline

STEP = 16
"""A DSP block's narrow port holds the powers of two up to this one."""
_SLICE_BITS = 24


def power_of_two(exponent: Any, bits: int = STEP) -> Value:
    return (Const(1) << exponent)[:bits]


def shift_left(s: Stages, cycle: int, name: str, value: Any, power: Any) -> Value:
    """In `cycle`, the `value` of the cycle before times its one-hot `power`, cut to the width of `value`.

    The slices' products have no one in the same place, so an OR joins them.
    """
    width = len(value)
    low = s.register(cycle, f"{name}_low", value[:_SLICE_BITS] * power, min(width, _SLICE_BITS + STEP))
    high = s.register(cycle, f"{name}_high", value[_SLICE_BITS:] * power, width - _SLICE_BITS)
    return s.wire(name, low[cycle] | high[cycle].shift_left(_SLICE_BITS))


def funnel(m: Module, control: Timeline, operands: Operands) -> Staged:
    """In cycle 5, the result of `shl`, `shr` or `shf`, and otherwise 0.

    All are the high half of `b:a` shifted left, by `n` or `32 - n`: 16 by a multiplexer, and 0 to 16 by multiplying.
    """
    s = Stages(m, "funnel")
    now, count = control[2], operands.c.flushed[2]
    whole = s.wire("whole", count[5:].any() & ~now.wrap)
    steps = s.wire("steps", Mux(whole, STEP, count[:4]))
    fine = s.register(3, "fine", Mux(now.left, steps, STEP - steps), range(STEP + 1))
    coarse = s.register(3, "coarse", (whole | count[4]) == now.left)
    extend = now.shift & now.signed & operands.a.flushed[2][31]
    upper = s.register(3, "upper", Mux(extend, 0xFFFFFFFF, operands.b.flushed[2]))

    both = s.wire("both", Cat(operands.a.flushed[3], upper[3]))
    window = s.register(4, "window", Mux(coarse[3], both[:-STEP], both[STEP:]))
    power = s.register(4, "power", only_if(control[3].shift, power_of_two(fine[3], STEP + 1)))
    return Staged(s.m, shift_left(s, 5, "shifted", window[4], power[4])[STEP:], 5, "shifted")
