"""Keeps the first fault for the host, and passes on the order to replay."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from baikal.arch import registers
from baikal.arch.faults import Cause
from baikal.hdl.interfaces import Fault
from baikal.hdl.streams import delayed, flow, wire

REPLAY_DELAY = 8
"""Cycles from forgetting a fault to the replay. An access whose fault came just too early to be recorded has parked by
then, so none is left waiting unreported."""


class FaultLog(wiring.Component):
    """Latency 1. UNMAPPED gives way to any other cause; of equals in one cycle, the first source is kept.

    `names` gives what FAULT_SM says for each source.
    """

    def __init__(self, names: Sequence[int]) -> None:
        self._names = names
        super().__init__(
            {
                "sources": In(flow(Fault)).array(len(names)),
                "fault": Out(Fault),
                "source": Out(registers.FAULT_SM.bits),
                "interrupt": Out(1),  # strobe, in the cycle before `fault` changes to a new one
                "retry": In(1),  # strobe: the host has asked for a replay
                "replay": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        cause = self.fault.cause
        forgets = wire(m, self.retry & (cause == Cause.UNMAPPED), "forgets")
        m.d.comb += self.replay.eq(delayed(m, forgets, "replay", REPLAY_DELAY, reset=True))
        with m.If(forgets):
            m.d.sync += cause.eq(Cause.NONE)

        reported = wire(m, Cat(source.valid for source in self.sources), "reported")
        fatal = wire(m, reported & Cat(source.p.cause != Cause.UNMAPPED for source in self.sources), "fatal")
        vacant = (cause == Cause.NONE) | forgets
        m.d.comb += self.interrupt.eq(reported.any() & vacant | fatal.any() & (cause == Cause.UNMAPPED))

        contenders = wire(m, Mux(fatal.any(), fatal, reported), "contenders")
        chosen, name = Signal(Fault), Signal.like(self.source)
        for number, source in reversed(list(enumerate(self.sources))):
            with m.If(contenders[number]):
                m.d.comb += [chosen.eq(source.payload), name.eq(self._names[number])]
        with m.If(self.interrupt):
            m.d.sync += [self.fault.eq(chosen), self.source.eq(name)]
        return m
