"""One bank of shared memory and the L1, with the ALU through which every store and atomic passes.

    cycle 0   `i`: the row. A row of the store buffer is exchanged for the L1's copy, if there is one
          1   the RAM is read
          2   the word comes out, and gives way to any of the last three writes
          3   `old`; `operand` and `operation` come, and the ALU works
          4   the RAM is written, and `staged` goes to the store buffer

So each pass sees all that earlier passes wrote, and atomics on one word may follow each other in every cycle.
"""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from baikal.hdl.memory import layouts
from baikal.hdl.memory.layouts import STORE_LINES, Geometry
from baikal.hdl.memory.parts import register, select
from baikal.hdl.memory.steps import Logic, Operation
from baikal.hdl.ram import Ram
from baikal.hdl.streams import delayed, flow, wire

ALU_CYCLE = 3
ULTRA_RAM_ROWS = 1536
"""Shallower banks are left to block RAM."""


class Flags(data.Struct):
    carry: 1
    condition: 1


class Bank(wiring.Component):
    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        copy = layouts.store(geometry)["copy"].shape
        fill_row = layouts.fill(geometry)["row"].shape
        super().__init__(
            {
                "i": In(data.StructLayout({"byte": 2, "row": geometry.row_bits, "buffered": 1, "writes": 1})),
                "copy": In(flow(data.StructLayout({"slot": range(STORE_LINES), "copy": copy}))),
                "old": Out(32),
                "operand": In(32),
                "operation": In(Operation),
                "flags": Out(Flags),
                "partner": In(Flags),  # of the bank that holds the other half of a 64-bit value
                "claimed": Out(1),  # no fill may come in the next cycle
                "fill": In(flow(data.StructLayout({"word": 32, "row": fill_row}))),
                "staged": Out(flow(layouts.staged(geometry))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        geometry, access = self._geometry, self.i
        cache_start = geometry.region_lines * geometry.line_rows
        depth = cache_start + geometry.cache_lines * geometry.line_rows
        attrs = {"ram_style": "ultra"} if depth >= ULTRA_RAM_ROWS else {}
        m.submodules.words = words = memory.Memory(shape=32, depth=depth, init=[], attrs=attrs)
        read, write = words.read_port(), words.write_port()

        copies = Ram(m, "copies", self.copy.p.copy.shape(), STORE_LINES)
        copies.write(self.copy.valid, self.copy.p.slot, self.copy.p.copy)
        line_bits = exact_log2(geometry.line_rows)
        copy = copies.peek(access.row[line_bits:])
        buffered = wire(m, access.buffered & access.row[-1], "buffered")
        rows = [delayed(m, Mux(buffered, Cat(access.row[:line_bits], copy.slot) | cache_start, access.row), "row1")]
        for cycle in range(2, 6):
            rows.append(delayed(m, rows[-1], f"row{cycle}"))
        row1, row2, row3, row4, row5 = rows

        acts = delayed(m, access.writes, "acts", ALU_CYCLE, reset=True)
        stages = delayed(m, buffered, "stages", ALU_CYCLE)
        m.d.comb += self.claimed.eq(acts & delayed(m, ~buffered | copy.cached, "holds", ALU_CYCLE))
        old = register(32, "old_word")
        new3, strobes, writes, changed = self._compute(m, old, acts, delayed(m, access.byte, "byte", ALU_CYCLE))

        writes3 = wire(m, self.claimed & writes, "writes3")
        writes4 = delayed(m, writes3, "writes4", reset=True)
        writes5 = delayed(m, writes4, "writes5", reset=True)
        new4 = delayed(m, new3, "new4")
        new5 = delayed(m, new4, "new5")
        source = Signal(2)
        for number, (wrote, row) in enumerate(((writes5, row5), (writes4, row4), (writes3, row3)), start=1):
            with m.If(wrote & (row == row2)):
                m.d.comb += source.eq(number)
        m.d.sync += old.eq(select(source, [read.data, new5, new4, new3]))

        m.d.comb += [
            self.old.eq(old),
            read.addr.eq(row1),
            write.en.eq(writes4 | self.fill.valid),
            write.addr.eq(Mux(writes4, row4, self.fill.p.row | cache_start)),
            write.data.eq(Mux(writes4, new4, self.fill.p.word)),
            self.staged.p.word.eq(new4),
            self.staged.p.strobes.eq(delayed(m, strobes, "staged_strobes")),
            self.staged.p.row.eq(delayed(m, access.row[: len(self.staged.p.row)], "staged_row", ALU_CYCLE + 1)),
        ]
        # An atomic that changes nothing writes nothing, so polling cannot undo a store by the host or the DMA engine.
        m.d.sync += self.staged.valid.eq(acts & stages & writes & (changed | ~self.operation.atomic))
        return m

    def _compute(self, m: Module, old: Any, acts: Any, byte: Any) -> tuple[Any, Any, Any, Any]:
        """The new word, the bytes of it that are meant, whether it is to be written, and whether it differs."""
        operand, operation, step = self.operand, self.operation, self.operation.step
        strobes = Signal(4)
        m.d.comb += strobes.eq(select(operation.size, [1 << byte, 3 << byte, Const(15), Const(15)]))
        logic = {
            Logic.OPERAND: operand,
            Logic.OLD: old,
            Logic.NOT_OLD: ~old,
            Logic.ZERO: Const(0, 32),
            Logic.AND: old & operand,
            Logic.OR: old | operand,
            Logic.XOR: old ^ operand,
        }
        value = wire(m, select(step.logic, [*logic.values(), logic[Logic.XOR]]), "value")
        merged = Cat(Mux(strobes[n], value.word_select(n, 8), old.word_select(n, 8)) for n in range(4))
        flags = wire(m, Flags(Mux(operation.paired, self.partner, self.flags)), "earlier_flags")
        carry = Mux(operation.high, flags.carry, step.increments)
        total = wire(m, (Cat(1, merged) + Cat(carry, Mux(step.adds, operand, 0)))[1:], "total")
        changed = wire(m, total[:32] != old, "changed")

        with m.If(acts):
            m.d.sync += [self.flags.carry.eq(total[32]), self.flags.condition.eq(flags.condition)]
            with m.If(step.tests_less):
                m.d.sync += self.flags.condition.eq(total[32] ^ operation.signed & (old[31] ^ operand[31]))
            with m.Elif(step.tests_equal):
                m.d.sync += self.flags.condition.eq(~changed & (flags.condition | ~operation.high))
        return total[:32], strobes, Mux(flags.condition, step.writes_if, step.writes_unless), changed
