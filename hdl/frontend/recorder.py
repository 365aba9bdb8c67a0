"""Writes the record of a command that has ended, and counts it as completed once the record has landed."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch import registers
from baikal.arch.commands import RECORD_BYTES
from baikal.hdl import axi
from baikal.hdl.frontend.layouts import Completion
from baikal.hdl.streams import taken

_BEATS = RECORD_BYTES // axi.DATA_BYTES


class Recorder(wiring.Component):
    """`i` is ready exactly when the bus is not in use."""

    i: In(stream.Signature(Completion))
    completed: Out(registers.COMPLETED.bits)
    interrupt: Out(1)
    """Strobe, in the cycle before `completed` grows."""
    failed: Out(1)
    """Strobe: the response was not OKAY, and the command does not count."""
    bus: Out(axi.signature(reads=False))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        aw, w, b = self.bus.aw, self.bus.w, self.bus.b
        completion = Signal(Completion, reset_less=True)
        beat = Signal(range(_BEATS))
        writing = Signal()
        m.d.comb += [
            self.i.ready.eq(~writing),
            aw.p.addr.eq(completion.report.address),
            aw.p.len.eq(_BEATS - 1),
            w.p.data.eq(completion.record.as_value().word_select(beat, len(w.p.data))),
            w.p.strb.eq(-1),
            w.p.last.eq(beat == _BEATS - 1),
            b.ready.eq(1),
        ]

        with m.If(taken(self.i)):
            m.d.sync += [completion.eq(self.i.payload), writing.eq(1), aw.valid.eq(1), w.valid.eq(1)]
        with m.If(taken(aw)):
            m.d.sync += aw.valid.eq(0)
        with m.If(taken(w)):
            m.d.sync += [beat.eq(beat + 1), w.valid.eq(~w.p.last)]
        with m.If(b.valid):
            m.d.sync += writing.eq(0)
            with m.If(b.p.resp == axi.Response.OKAY):
                m.d.sync += self.completed.eq(self.completed + 1)
                m.d.comb += self.interrupt.eq(completion.report.interrupt)
            with m.Else():
                m.d.comb += self.failed.eq(1)
        return m
