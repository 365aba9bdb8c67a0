"""The small INT8 matrix unit, which lies in pipe A: the 16 products of `mma` for every lane, in every cycle.

    cycle
    0, 1    extend the bytes; gather the four columns, which lie in all the beats of `b`
    2       multiply
    3       add in fours
    4       add those
    5       the lane takes the sum as one more term, and adds `c`

A lane needs its column two cycles after its own beat. With more than two beats that is too soon, so the SM sends the
instruction twice and keeps the second results, which come from the columns that the first pass left behind. With four
lanes it sends four passes, and one dot product serves a lane in each.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.config import Config
from baikal.arch.modifiers import Product
from baikal.hdl.arithmetic.gates import add, extended, only_if
from baikal.hdl.arithmetic.timing import Stages
from baikal.hdl.interfaces import vector
from baikal.hdl.lib.replicas import replicated
from baikal.hdl.lib.streams import delayed

QUAD = 4
TERMS = 16
FACTOR = signed(9)
PRODUCT = signed(17)
"""From -128 * 255 to 255 * 255."""
SUM = signed(21)
DUE = 5
"""The cycle in which the lanes take the sums."""
_GATHERED_BEATS = 2


def passes(config: Config) -> int:
    """How often the SM sends an `mma`."""
    return max(1, config.beats // _GATHERED_BEATS)


class DotProduct(wiring.Component):
    """A row times a column in three cycles, or 0 if it was not `enabled` in the first."""

    LATENCY = 3

    enabled: In(1).array(LATENCY)
    """For what is in each cycle. Clearing every idle register spares a simulator the arithmetic before it."""
    row: In(FACTOR).array(TERMS)
    column: In(FACTOR).array(TERMS)
    total: Out(SUM)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        s = Stages(m, "tree")

        def pairs(name: str, terms: list[Any]) -> list[Any]:
            """By `add`, since synthesis would merge two levels of plain sums into full adders of twice the size."""
            wide = [Cat(term, term[-1]) for term in terms]
            return [
                s.wire(f"{name}{index}", add(x, y, 0), signed(len(x)))
                for index, (x, y) in enumerate(zip(wide[::2], wide[1::2]))
            ]

        terms = [
            s.register(1, f"product{index}", only_if(self.enabled[0], x * y), PRODUCT)[1]
            for index, (x, y) in enumerate(zip(self.row, self.column))
        ]
        for cycle in 1, 2:
            sums = pairs(f"four{cycle}_", pairs(f"two{cycle}_", terms))
            terms = [
                s.register(cycle + 1, f"sum{index}", only_if(self.enabled[cycle], each))[cycle + 1]
                for index, each in enumerate(sums)
            ]
        m.d.comb += self.total.eq(terms[0])
        return m


class MatrixUnit(wiring.Component):
    """`valid` is high in all the beats of an `mma`. `sums` follow in cycle `DUE`, and are 0 for anything else.

    Only the last pass has the right ones. Other beats may lie between the passes, but no other `mma`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "valid": In(1),
                "modifiers": In(Product),
                "part": In(range(QUAD)),  # the number of the pass
                "a": In(vector(config)),
                "b": In(vector(config)),
                "sums": Out(SUM).array(config.lanes),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, s = self._config, Stages(m, "operands")
        start, in_turn = min(config.beats, _GATHERED_BEATS), passes(config) == QUAD
        valid = s.register(1, "valid", self.valid)
        beat = Signal(range(config.beats))
        s.m.d.sync += beat.eq(only_if(self.valid, beat + 1))
        columns = [self._column_of_pass(s, beat)] if in_turn else self._columns(s, beat)
        sums = []
        for quad in range(config.lanes // QUAD):
            row = [
                s.register(1, f"row{quad}_{index}", only_if(self.valid, extended(byte, self.modifiers.signed_a)))[start]
                for index, byte in enumerate(_bytes(self.a, quad))
            ]
            for place, column in enumerate(columns):
                lane = QUAD * quad + place
                m.submodules[f"dot{lane}"] = dot = replicated(DotProduct)
                m.d.comb += [port.eq(valid[start + cycle]) for cycle, port in enumerate(dot.enabled)]
                m.d.comb += [port.eq(factor) for port, factor in zip([*dot.row, *dot.column], row + column)]
                sums.append(delayed(m, dot.total, f"sum{lane}", DUE - start - DotProduct.LATENCY))
        if in_turn:
            sums = [*self._earlier_sums(m, valid[DUE], *sums), *sums]
        m.d.comb += [port.eq(each) for port, each in zip(self.sums, sums, strict=True)]
        return m

    def _column_of_pass(self, s: Stages, beat: Signal) -> list[Any]:
        """It changes after the pass's second beat. The first lies in those two beats; the others come a pass ahead."""
        quad_pair = beat[1:]
        needed = (quad_pair == self.part + 1) | (quad_pair == 0) & (self.part == 0)
        arrives = s.wire("arrives", self.valid & needed & (beat[0] == self.modifiers.odd))
        changes = s.wire("changes", beat == _GATHERED_BEATS - 1)
        column = [Signal(FACTOR, name=f"column_{index}", reset_less=True) for index in range(TERMS)]
        for held, byte in zip(column, _bytes(self.b, 0)):
            waiting = Signal(FACTOR, name=f"{held.name}_waiting", reset_less=True)
            newest = s.wire(
                f"{held.name}_newest", Mux(arrives, extended(byte, self.modifiers.signed_b), waiting), FACTOR
            )
            s.m.d.sync += [waiting.eq(newest), held.eq(Mux(changes, newest, held))]
        return column

    def _earlier_sums(self, m: Module, valid: Any, latest: Any) -> list[Any]:
        """The same beat's sums in the three passes before. They wait here, since `d` may also be an operand."""
        beats = self._config.beats
        line = [Signal(SUM, name=f"earlier{age}", reset_less=True) for age in range((QUAD - 1) * beats)]
        with m.If(valid):
            m.d.sync += [older.eq(newer) for older, newer in zip(line, [latest, *line])]
        return [only_if(valid, each) for each in line[::-beats]]

    def _columns(self, s: Stages, beat: Signal) -> list[list[Any]]:
        """The column for each place in a quad. All four change after an instruction's last beat."""
        m, config, odd = s.m, self._config, self.modifiers.odd
        quads = config.lanes // QUAD
        last = s.wire("last", self.valid & (beat == config.beats - 1))

        columns = []
        for place in range(QUAD):
            (even_beat, even_quad), (odd_beat, odd_quad) = (divmod(2 * place + n, quads) for n in (0, 1))
            arrives = s.wire(f"arrives{place}", self.valid & (beat == Mux(odd, odd_beat, even_beat)))
            column = [Signal(FACTOR, name=f"column{place}_{index}", reset_less=True) for index in range(TERMS)]
            for held, x, y in zip(column, _bytes(self.b, even_quad), _bytes(self.b, odd_quad)):
                factor = extended(Mux(odd, y, x), self.modifiers.signed_b)
                if even_beat < config.beats - 1:
                    waiting = Signal(FACTOR, name=f"{held.name}_waiting", reset_less=True)
                    m.d.sync += waiting.eq(Mux(arrives, factor, waiting))
                    factor = Mux(arrives, factor, waiting) if odd_beat == config.beats - 1 else waiting
                m.d.sync += held.eq(Mux(last, factor, held))
            columns.append(column)
        return columns


def _bytes(words: Any, quad: int) -> list[Any]:
    return [words[QUAD * quad + index // 4][8 * (index % 4) :][:8] for index in range(TERMS)]
