"""The special functions' parabolas, as `arch.sfu` defines them."""

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Module, Mux, Shape
from amaranth.lib import data, memory

from baikal.arch import sfu
from baikal.hdl.arithmetic.floats import BIAS
from baikal.hdl.arithmetic.gates import invert_if, only_if
from baikal.hdl.arithmetic.quarter.control import Scale
from baikal.hdl.arithmetic.quarter.fixed import Fixed
from baikal.hdl.arithmetic.timing import Staged, Stages, Timeline

_TERMS = ("constant", "linear", "quadratic")
_ROM_BITS = 36
"""The width of a block RAM of 1,024 rows."""


@dataclass(frozen=True)
class Point:
    magnitude: Staged
    """From cycle 7: the curve's value, or without a curve the fixed-point number itself."""
    negative: Staged
    """From cycle 4: whether the curve makes the result negative."""


def follow(m: Module, control: Timeline, fixed: Fixed) -> Point:
    s = Stages(m, "curves")
    now, number = control[3], fixed.number[3]
    quadrant = s.wire("quadrant", only_if(now.periodic, number[sfu.ARGUMENT_BITS :][:2] + now.cosine), 2)
    argument = s.wire("argument", invert_if(quadrant[0], number[: sfu.ARGUMENT_BITS]))
    curve = now.curve | (now.scale == Scale.HALF_EXCESS) & fixed.excess[3][0]
    row = _look_up(s, Cat(argument[sfu.PLACE_BITS :], curve))
    constant, linear, quadratic = (s.register(5, term, row[term]) for term in _TERMS)

    place = s.register(4, "place", argument[: sfu.PLACE_BITS])
    square = s.register(5, "square", (place[4] * place[4])[sfu.PLACE_BITS :])
    slope = s.register(6, "slope", (linear[5] * place[5]).shift_right(sfu.PLACE_BITS))
    bend = s.register(6, "bend", (quadratic[5] * square[5]).shift_right(sfu.PLACE_BITS))
    value = s.wire("value", s.wire("rise", slope[6] + bend[6]) + constant[6], sfu.VALUE_BITS + 2)

    power = s.register(4, "power", fixed.excess[3] - (BIAS - 1))
    logarithm = invert_if(power[6][-1], Cat(value[: sfu.LOGARITHM_BITS], power[6])[:32])
    magnitude = Mux(control[6].curved, Mux(control[6].logarithm, logarithm, value), fixed.number[6])
    negative = quadrant[1] | now.logarithm & (fixed.excess[3] < BIAS - 1)
    return Point(s.register(7, "magnitude", magnitude), s.register(4, "negative", negative))


def _look_up(s: Stages, address: Any) -> Any:
    """The coefficients of a segment, a cycle later."""
    table = sfu.coefficients()
    columns = {term: table[index :: len(_TERMS)] for index, term in enumerate(_TERMS)}
    layout = data.StructLayout({term: Shape.cast(range(min(c), max(c) + 1)) for term, c in columns.items()})
    rows = [layout.const(dict(zip(columns, row))).as_bits() for row in zip(*columns.values())]
    parts: list[Any] = []
    for start in range(0, layout.size, _ROM_BITS):
        contents = [row >> start & (1 << _ROM_BITS) - 1 for row in rows]
        rom = memory.Memory(shape=_ROM_BITS, depth=len(rows), init=contents, attrs={"rom_style": "block"})
        s.m.submodules[f"rom{len(parts)}"] = rom
        port = rom.read_port()
        s.m.d.comb += port.addr.eq(address)
        parts.append(port.data)
    return layout(Cat(parts)[: layout.size])
