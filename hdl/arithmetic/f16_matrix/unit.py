"""The f16 unit: buffers for an instruction's registers, and the order in which four dot products work through them.

An instruction has 32 steps. Each dot product holds one row of A for eight steps, while the columns of B pass by: first
the even ones, then the odd. So four steps give half a register of `d`, a quad of threads from each dot product.

    step      0 - 3      4 - 7      8 - 11     12 - 15    16 - 31
    rows      0 to 3                4 to 7                8 to 15
    d         d0 low     d1 low     d0 high    d1 high    d2 and d3 likewise

A row or a column is two quads' words. One quad of A and one of B are unpacked in a cycle, which is just enough for A.
B is done after 16 cycles, and is kept unpacked. Here `x[n]` is the copy of `x` that shows step 0 in cycle `n`.

Nothing here has a reset or a valid bit. Between instructions the step stays 0, which writes nothing.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.utils import exact_log2

from baikal.arch.config import WARP_SIZE, Config
from baikal.arch.isa import Op
from baikal.arch.modifiers import HalfProduct
from baikal.hdl.arithmetic.f16_matrix import dot
from baikal.hdl.arithmetic.f16_matrix.buffer import Buffer
from baikal.hdl.arithmetic.f16_matrix.factors import Unpacker
from baikal.hdl.arithmetic.side import Timing, side_port
from baikal.hdl.arithmetic.timing import Staged, Stages
from baikal.hdl.lib.checks import check, checking
from baikal.hdl.lib.idle import skipped_when_idle
from baikal.hdl.lib.ram import Ram
from baikal.hdl.lib.replicas import replicated
from baikal.hdl.lib.streams import delayed, register

STEPS = 32
DOTS = 4
HALF = WARP_SIZE // 2
_READS = {
    Op.HMMA8: ("a0 b0 c0", "a0 b0 c1", "a1 b0 c2", "a1 b0 c3"),
    Op.HMMA16: ("a0 b0 c0", "a2 b1 c1", "a1 b0 c2", "a3 b1 c3"),
}


class _Job(data.Struct):
    modifiers: HalfProduct
    is_shallow: 1
    """The second half of each row and column is 0."""
    turn: 1
    """Which of two places holds `c`, which is still being read when the next instruction's arrives."""


class _Schedule:
    """The cycles in which things happen for step 0."""

    def __init__(self, config: Config) -> None:
        self.reads = 2 * config.beats
        self.unpacked = self.reads + 2
        self.multiplies = self.unpacked + 10
        """The last column is unpacked in step 15, and wanted in step 7, and its RAM takes two cycles."""
        self.sums = self.multiplies + dot.LATENCY
        self.leaves = self.sums + STEPS + 1 - 3 * config.beats - config.beats // 2
        """The registers of `d` follow each other, and the last half of the last leaves as soon as it can."""
        self.leaves = max(self.leaves, self.sums + 13)


def timings(config: Config) -> dict[Op, Timing]:
    results = tuple(_Schedule(config).leaves + n * config.beats for n in range(4))
    return {op: Timing(STEPS, results, reads) for op, reads in _READS.items()}


class F16Matrix(wiring.Component):
    def __init__(self, config: Config) -> None:
        self._config, self._at = config, _Schedule(config)
        super().__init__(side_port(config).flip())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        starts = Signal()
        m.d.comb += starts.eq(self.valid & (self.slot == 0) & (self.beat == 0))
        m.submodules.datapath = skipped_when_idle(self._datapath(starts), starts, self._at.leaves + STEPS)
        if checking():
            wait = Signal(range(STEPS))
            m.d.sync += wait.eq(Mux(starts, STEPS - 1, wait - (wait != 0)))
            check(m, ~starts | (wait == 0), "a product of floats began before the last one had left room")
        return m

    def _datapath(self, starts: Any) -> Module:
        m, at = Module(), self._at
        s = Stages(m, "operands")
        step, job, turn = self._sequence(s, starts)
        a, b, c = (Buffer(s.m, name, size, max(HALF, self._config.lanes)) for name, size in zip("abc", (4, 4, 8)))
        a.write(self.valid, self.slot[:2], self.beat, self.a.as_value())
        b.write(self.valid, self.slot[:2], self.beat, self.b.as_value())
        c.write(self.valid, Cat(self.slot[:2], turn), self.beat, self.c.as_value())

        now = step[at.reads]
        row_stream = self._unpack(s, "row", a.read(Cat(now[0], now[4]), now[1:4]), step, job)
        column_stream = self._unpack(s, "column", b.read(Cat(now[0], 0), Cat(now[3], now[1:3])), step, job)
        rows, column = self._rows(s, row_stream, step), self._column(s, column_stream, step)
        now = step[at.multiplies - 1]
        addends = s.wire("addends", c.read(Cat(now[2], now[4], job[at.multiplies - 1].turn), now[3:4]))

        sums = []
        for n, row in enumerate(rows):
            m.submodules[f"dot{n}"] = unit = replicated(dot.Dot)
            for ports, factors in (
                (unit.row + unit.row_significands, row),
                (unit.column + unit.column_significands, column),
            ):
                m.d.comb += [port.eq(factor) for port, factor in zip(ports, factors, strict=True)]
            addend = delayed(s.m, addends.word_select(n, 128).word_select(now[:2], 32), f"addend{n}")
            m.d.comb += [unit.addend.eq(addend), unit.for_f16.eq(job[at.multiplies].modifiers.for_f16)]
            sums.append(unit.result)
        self._leave(Stages(m, "results"), sums, step)
        return m

    def _sequence(self, s: Stages, starts: Any) -> tuple[Staged, Staged, Any]:
        """Returns the step and its instruction, and the turn of the instruction that is at the port."""
        first = self._at.reads
        started, count = s.register(1, "started", starts), register(range(STEPS), "step")
        s.m.d.sync += count.eq(Mux(started[first - 1], 0, count + ((count != 0) | started[first])))

        arrived, job = register(_Job, "arrived"), register(_Job, "job")
        with s.m.If(starts):
            s.m.d.sync += [
                arrived.modifiers.eq(self.modifiers),
                arrived.is_shallow.eq(self.op == Op.HMMA8),
                arrived.turn.eq(~arrived.turn),
            ]
        with s.m.If(started[first - 1]):
            s.m.d.sync += job.eq(arrived)
        return Staged(s.m, count, first, "step"), Staged(s.m, job, first, "job"), arrived.turn ^ starts

    def _unpack(self, s: Stages, name: str, quad: Any, step: Staged, job: Staged) -> list[Staged]:
        """The heads of a quad's eight factors, and then their significands."""
        now = self._at.unpacked - 1
        words, heads, significands = delayed(s.m, quad, f"{name}_quad"), [], []
        for place in range(4):
            s.m.submodules[f"{name}_unpacker{place}"] = unpacker = replicated(Unpacker)
            s.m.d.comb += [
                unpacker.word.eq(words.word_select(place, 32)),
                unpacker.modifiers.eq(job[now].modifiers),
                unpacker.blank.eq(job[now].is_shallow & step[now][0]),
            ]
            heads += [head.as_value() for head in unpacker.heads]
            significands += unpacker.significands
        return [Staged(s.m, each, now + 1, f"{name}_part{n}") for n, each in enumerate(heads + significands)]

    def _rows(self, s: Stages, stream: list[Staged], step: Staged) -> list[list[Any]]:
        """For each dot product, its row's 16 heads and 16 significands. Eight steps pass by, and are then held."""
        rows: list[list[Any]] = [[] for _ in range(DOTS)]
        for n, (part, chunk, lag) in enumerate(_PARTS):
            before = self._at.multiplies + lag - 1
            for number, row in enumerate(rows):
                newest = stream[part][before - 2 * number - chunk]
                row.append(held := register(len(newest), f"row{number}_{n}"))
                s.m.d.sync += held.eq(Mux(step[before][:3] == 0, newest, held))
        return rows

    def _column(self, s: Stages, stream: list[Staged], step: Staged) -> list[Any]:
        """The heads and significands of the column that is passing by."""
        at = self._at
        whole = Cat(stream[part][at.unpacked + 1 - chunk] for part, chunk, _ in _PARTS)
        columns, now = Ram(s.m, "columns", len(whole), 8), step[at.unpacked]
        columns.write(now[0] & ~now[4], now[1:4], whole)
        rest, factors = s.wire("column", columns.peek(step[at.multiplies - 1][:3])), []
        for n, (part, _, lag) in enumerate(_PARTS):
            width = len(stream[part][at.unpacked])
            factors.append(s.register(at.multiplies, f"column{n}", rest[:width])[at.multiplies + lag])
            rest = rest[width:]
        return factors

    def _leave(self, s: Stages, sums: list[Any], step: Staged) -> None:
        at, beat_bits = self._at, exact_log2(self._config.beats)
        staged = [Staged(s.m, each, at.sums, f"sum{n}") for n, each in enumerate(sums)]
        d, now = Buffer(s.m, "d", 4, max(HALF, self._config.lanes)), step[at.sums]
        half = Cat(each[at.sums + 3 - place] for each in staged for place in range(4))
        d.write(now[:2] == 3, Cat(now[2], now[4]), now[3:4], half)
        now = step[at.leaves - 1]
        s.m.d.comb += self.d.eq(delayed(s.m, d.read(now[beat_bits:][:2], now[:beat_bits]), "beat"))


_PARTS = [
    (term % dot.STAGES + dot.STAGES * is_significand, term // dot.STAGES, dot.entry(term) * is_significand)
    for is_significand in (0, 1)
    for term in range(dot.TERMS)
]
"""For each of a dot product's inputs: its place in a quad's stream, its half of the row, and the cycle of its entry."""
