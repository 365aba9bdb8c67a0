"""Turns the window offsets of a piece into addresses of device memory. The slots' engine has one too."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from baikal.arch.faults import Cause
from baikal.arch.pages import PAGE_BITS
from baikal.hdl import axi
from baikal.hdl.dma.jobs import Piece
from baikal.hdl.interfaces import Fault
from baikal.hdl.lib.streams import flow, taken
from baikal.hdl.mmu import Tlb, mmu_port


class Translator(wiring.Component):
    """A piece every four cycles. One that is denied waits here, having done nothing, until `replay` or `cancel`.

    Its `fault` gives its first offset, that of the source if both sides are denied.
    """

    i: In(stream.Signature(Piece))
    fill: In(1)
    """Level: the source means nothing."""
    o: Out(stream.Signature(Piece))
    fault: Out(flow(Fault))
    replay: In(1)
    cancel: In(1)
    idle: Out(1)
    drained: In(1)
    """Level: the pieces that were taken from `o` have landed."""
    mmu: In(mmu_port())
    walker: Out(axi.signature(writes=False))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.tlb = tlb = Tlb(0)
        connect(m, flipped(self.mmu), tlb.mmu)
        connect(m, tlb.walker, flipped(self.walker))
        m.d.comb += [tlb.o.ready.eq(1), tlb.drained.eq(self.drained & ~self.o.valid)]
        piece = Signal(Piece, reset_less=True)
        cause = self._collect(m, tlb.o, piece)

        def ask(place: Any, **fields: Any) -> None:
            lookup = tlb.i.p.lookup
            m.d.comb += [tlb.i.valid.eq(1), lookup.page.eq(place.address[PAGE_BITS:])]
            m.d.comb += [lookup[name].eq(value) for name, value in fields.items()]

        def accept() -> None:
            m.next = "IDLE"
            with m.If(self.i.valid & ~self.cancel):
                ask(self.i.p.source, reads=~self.i.p.source.direct & ~self.fill)
                m.d.comb += self.i.ready.eq(tlb.i.ready)
                m.d.sync += piece.eq(self.i.p)
                with m.If(tlb.i.ready):
                    m.next = "DESTINATION"

        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += self.idle.eq(1)
                accept()
            with m.State("SOURCE"):
                ask(piece.source, reads=~piece.source.direct & ~self.fill)
                with m.If(tlb.i.ready):
                    m.next = "DESTINATION"
            with m.State("DESTINATION"):
                ask(piece.destination, writes=~piece.destination.direct, last=1)
                with m.If(tlb.i.ready):
                    m.next = "WAIT"
            with m.State("WAIT"), m.If(taken(tlb.o) & tlb.o.p.last):
                m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.o.valid.eq((cause == Cause.NONE) & ~self.cancel)
                m.d.comb += self.fault.valid.eq((cause != Cause.NONE) & ~self.cancel)
                with m.If(self.fault.valid):
                    m.next = "PARKED"
                with m.Elif(self.o.ready | self.cancel):
                    accept()
            with m.State("PARKED"):
                with m.If(self.cancel):
                    m.next = "IDLE"
                with m.Elif(self.replay):
                    m.next = "SOURCE"
        return m

    def _collect(self, m: Module, answers: Any, piece: Any) -> Any:
        """Drives the payloads of `o` and `fault` from the piece's two answers. Returns the cause."""
        translation = answers.p.translation
        outcome = Mux(translation.bus_error, Cause.BUS_ERROR, Mux(translation.denied, Cause.UNMAPPED, Cause.NONE))
        m.d.comb += self.o.p.eq(piece)
        # The source comes last, and wins.
        for last, name in ((1, "destination"), (0, "source")):
            frame = Signal.like(translation.frame, name=f"{name}_frame", reset_less=True)
            cause = Signal(Cause, name=f"{name}_cause", reset_less=True)
            with m.If(answers.valid & (answers.p.last == last)):
                m.d.sync += [frame.eq(translation.frame), cause.eq(outcome)]
            with m.If(~piece[name].direct):
                m.d.comb += self.o.p[name].address[PAGE_BITS:].eq(frame)
            m.d.comb += self.o.p[name].direct.eq(1)
            with m.If(cause != Cause.NONE):
                m.d.comb += [self.fault.p.cause.eq(cause), self.fault.p.address.eq(piece[name].address)]
        return self.fault.p.cause
