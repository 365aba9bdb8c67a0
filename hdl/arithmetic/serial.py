"""Between the beats of the side port and a unit that serves only a few threads in a cycle.

Both directions are chains of flip-flops with enables, which cost no LUTs. With 16 lanes and 4 threads a cycle:

    cycle       0      1      2   3   4   5      6   7   8   9
    i           beat 0 beat 1
    o, step                   0   1   2   3      0   1   2   3      (of beat 0, then of beat 1)

In step `s`, place `p` of the unit serves lane `p * steps + s`.
"""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.config import WARP_SIZE, Config
from baikal.hdl.lib.masks import select
from baikal.hdl.lib.streams import flow, register, wire


class Spread(wiring.Component):
    """Takes a warp's beats in consecutive cycles, and hands out `places` threads in each of `32 / places` cycles.

    The first are on `o`, through a multiplexer, `config.beats` cycles after the first beat. The next warp may follow
    the first by `32 / places` cycles.
    """

    def __init__(self, config: Config, width: int, places: int) -> None:
        self._beats, self._steps = config.beats, config.lanes // places
        super().__init__(
            {"i": In(flow(data.ArrayLayout(width, config.lanes))), "o": Out(flow(data.ArrayLayout(width, places)))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        beats = range(self._beats)
        stages = [[register(len(word), f"held{n}_{lane}") for lane, word in enumerate(self.i.p)] for n in beats]
        full = [Signal(name=f"full{n}") for n in beats]
        step = Signal(range(self._steps))
        m.d.sync += step.eq(Mux(full[0], step + 1, 0))
        moves = step == self._steps - 1
        for n, before, filled in zip(beats, [*stages[1:], self.i.p], [*full[1:], self.i.valid], strict=True):
            moves = wire(m, moves | ~full[n], f"moves{n}")
            with m.If(moves):
                m.d.sync += full[n].eq(filled)
            with m.If(moves & filled):
                m.d.sync += [ours.eq(theirs) for ours, theirs in zip(stages[n], before, strict=True)]
        m.d.comb += self.o.valid.eq(full[0])
        for place, word in enumerate(self.o.p):
            m.d.comb += word.eq(select(step, stages[0][place * self._steps :][: self._steps]))
        return m


class Gather(wiring.Component):
    """The reverse of `Spread`: takes `places` threads in each of `32 / places` consecutive cycles.

    The beats are on `o`, from registers, one after another from `latency` cycles after the first threads.
    """

    def __init__(self, config: Config, width: int, places: int) -> None:
        self._beats, self._steps = config.beats, config.lanes // places
        super().__init__(
            {"i": In(flow(data.ArrayLayout(width, places))), "o": Out(data.ArrayLayout(width, config.lanes))}
        )

    @staticmethod
    def latency(config: Config, places: int) -> int:
        return WARP_SIZE // places + 1

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        steps, beats = self._steps, self._beats
        count = Signal(range(steps * beats))
        filling = [register(len(word), f"filling{lane}") for lane, word in enumerate(self.o)]
        with m.If(self.i.valid):
            m.d.sync += count.eq(count + 1)
            for place, word in enumerate(self.i.p):
                chain = filling[place * steps :][:steps]
                m.d.sync += [earlier.eq(later) for earlier, later in zip(chain, [*chain[1:], word], strict=True)]

        # Each whole beat pushes the earlier ones along. After the last, they are pushed out, and the next warp's first
        # beat may have to go in meanwhile: so a stage stops moving once the last beat has left it.
        whole = Signal()
        ends = Signal(beats)
        m.d.sync += whole.eq(self.i.valid & (count % steps == steps - 1))
        m.d.sync += ends.eq(ends << 1 | (whole & (count == 0)))
        leaving = ends[: beats - 1]
        before = filling
        for n in range(beats):
            stage = [register(len(word), f"held{n}_{lane}") for lane, word in enumerate(self.o)]
            with m.If(whole | leaving[:n].any()):
                m.d.sync += [ours.eq(theirs) for ours, theirs in zip(stage, before, strict=True)]
            before = stage
        m.d.comb += [word.eq(held) for word, held in zip(self.o, before, strict=True)]
        return m
