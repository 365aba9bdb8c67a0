"""Shifts by multiplication. A DSP block and a one-hot factor replace four ranks of multiplexers."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Value

from baikal.hdl.arithmetic.gates import any_of, only_if
from baikal.hdl.arithmetic.lane.operands import Operands
from baikal.hdl.arithmetic.timing import Staged, Stages, Timeline
from baikal.hdl.lib.dsp import A_BITS, Z, dsp

STEP = 16
"""The most places that one multiplication shifts by: a DSP block's narrow port holds no power of two above 2^16."""
_SLICE_BITS = 24


def power_of_two(exponent: Any, bits: int = STEP) -> Value:
    return (Const(1) << exponent)[:bits]


def shift_left(s: Stages, cycle: int, name: str, value: Any, power: Any, width: int = 0) -> Value:
    """In `cycle`, the `value` of the cycle before times its one-hot `power`, cut to `width` or to that of `value`.

    The slices' products have no one in the same place, so an OR joins them.
    """
    width, size = width or len(value), A_BITS - 1

    def product(start: int) -> Value:
        bits = min(width - start, size + STEP)
        return s.register(cycle, f"{name}{start}", value[start:][:size] * power, bits)[cycle].shift_left(start)

    return s.wire(name, any_of(map(product, range(0, len(value), size))), width)


def funnel(m: Module, control: Timeline, operands: Operands, other: Any) -> Staged:
    """In cycle 7, the result of `shl`, `shr` or `shf`; and otherwise `other`, a word of cycle 5 that is 0 for those.

    All are the high half of `b:a` shifted left, by `n` or `32 - n`: 0 to 16 places by multiplying, and 16 by a choice
    of two windows. The one that is not chosen is cleared, and the DSP blocks' pre-adders join them.
    """
    s = Stages(m, "funnel")
    now, count = control[2], operands.c.word[2]
    whole = s.wire("whole", count[5:].any() & ~now.wrap)
    steps = s.wire("steps", Mux(whole, STEP, count[:4]))
    fine = s.register(3, "fine", Mux(now.left, steps, STEP - steps), range(STEP + 1))
    coarse = s.register(3, "coarse", (whole | count[4]) == now.left)
    extend = now.shift & now.signed & operands.a.word[2][31]
    upper = s.register(3, "upper", Mux(extend, 0xFFFFFFFF, operands.b.word[2]))

    both = s.wire("both", Cat(operands.a.word[3], upper[3]))
    far = s.register(4, "far", only_if(coarse[3], both[:-STEP]))
    near = s.register(4, "near", only_if(~coarse[3], both[STEP:]))
    power = s.register(4, "power", only_if(control[3].shift, power_of_two(fine[3], STEP + 1)))

    s.m.submodules.low = low = dsp(pre_adds=True, z=Z.C, operand_registers=0, addend_registers=0)
    s.m.submodules.high = high = dsp(pre_adds=True, z=Z.C, operand_registers=1, addend_registers=0)
    for block, start in (low, 0), (high, _SLICE_BITS):
        window = slice(start, start + _SLICE_BITS)
        s.m.d.comb += [block.a.eq(far[4][window]), block.d.eq(near[4][window]), block.b.eq(power[4])]
    s.m.d.comb += [low.c.eq(other << STEP), high.c.eq(low.p[_SLICE_BITS:])]
    lowest = s.register(7, "lowest", low.p[STEP:_SLICE_BITS])
    return s.stage(7, "shifted", Cat(lowest[7], high.p[:_SLICE_BITS]))
