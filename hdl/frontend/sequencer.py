"""Decides when a command may start, hands it to its engine, and times it.

Commands run one at a time. None ends while a fault is recorded, and none starts until the record of the last has
landed, so a fault always belongs to command number COMPLETED.
"""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.config import Config
from baikal.arch.faults import Cause
from baikal.hdl.dma import Job
from baikal.hdl.frontend.layouts import Completion, Launch, Work
from baikal.hdl.streams import flow, taken


class Sequencer(wiring.Component):
    """An engine, and the sink of `completion`, is ready exactly when it has nothing left to do."""

    def __init__(self, config: Config) -> None:
        super().__init__(
            {
                "work": In(stream.Signature(Work)),
                "pending": In(1),  # level: a submitted command is on its way to `work`, or there
                "launch": Out(stream.Signature(Launch)),
                "job": Out(stream.Signature(Job)),
                "completion": Out(stream.Signature(Completion)),
                "fault": Out(flow(Cause)),
                "faulted": In(1),
                "clock": In(64),
                "retired": In(range(config.sms + 1)),  # warp instructions in this cycle
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        work = self.work.p
        completion = Signal(Completion, reset_less=True)
        record = completion.record
        ready_since = Signal(64, reset_less=True)
        m.d.comb += [
            self.launch.payload.eq(work.launch),
            self.job.payload.eq(work.job),
            self.fault.payload.eq(work.refusal),
            self.completion.payload.eq(completion),
        ]

        with m.FSM() as fsm:
            with m.State("WAIT"), m.If(self.work.valid & self.completion.ready & ~self.faulted):
                m.next = "START"
            with m.State("START"):
                self._start(m)
                m.d.sync += [completion.report.eq(work.report), record.warp_instructions.eq(0)]
                m.d.sync += [record.ready.eq(ready_since), record.start.eq(self.clock)]
                with m.If(taken(self.work)):
                    m.next = "RUN"
            with m.State("RUN"):
                m.d.sync += [
                    record.end.eq(self.clock),
                    record.warp_instructions.eq(record.warp_instructions + self.retired),
                ]
                with m.If(self.launch.ready & self.job.ready & ~self.faulted):
                    m.next = "REPORT"
            with m.State("REPORT"):
                m.d.comb += self.completion.valid.eq(1)
                with m.If(self.completion.ready):
                    m.next = "WAIT"

        with m.If(~self.pending | fsm.ongoing("RUN")):
            m.d.sync += ready_since.eq(self.clock)
        return m

    def _start(self, m: Module) -> None:
        work = self.work.p
        with m.If(work.refusal != Cause.NONE):
            m.d.comb += self.fault.valid.eq(1)
        with m.Elif(work.launches):
            m.d.comb += [self.launch.valid.eq(1), self.work.ready.eq(self.launch.ready)]
        with m.Elif(work.moves):
            m.d.comb += [self.job.valid.eq(1), self.work.ready.eq(self.job.ready)]
        with m.Else():
            m.d.comb += self.work.ready.eq(1)
