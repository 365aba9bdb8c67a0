"""Turns the window offsets of a piece into addresses of device memory, by the linear map of `arch.window`."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.window import HEAP_BASE
from baikal.hdl.dma.jobs import Piece
from baikal.hdl.streams import flow, wire

_PAGE_BITS = 12


class Translator(wiring.Component):
    """A piece every three cycles. One that leaves the heap waits here, having done nothing, until `replay`.

    `unmapped` then gives its first offset, that of the source if both sides are at fault.
    """

    i: In(stream.Signature(Piece))
    o: Out(stream.Signature(Piece))
    heap_bytes: In(32)
    unmapped: Out(flow(32))
    replay: In(1)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        piece = Signal(Piece, reset_less=True)
        m.d.comb += self.o.payload.eq(piece)

        outside = Signal(2, reset_less=True)
        for n, name in enumerate(("source", "destination")):
            place = piece[name]
            page = wire(m, place.address[_PAGE_BITS:] - (HEAP_BASE >> _PAGE_BITS), f"{name}_page")
            mapped = (page >= 0) & (page < self.heap_bytes[_PAGE_BITS:])
            m.d.sync += outside[n].eq(~place.direct & ~mapped)
            with m.If(~place.direct):
                m.d.comb += self.o.p[name].address.eq(Cat(place.address[:_PAGE_BITS], page))
            m.d.comb += self.o.p[name].direct.eq(1)
        m.d.comb += self.unmapped.payload.eq(Mux(outside[0], piece.source.address, piece.destination.address))

        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += self.i.ready.eq(1)
                with m.If(self.i.valid):
                    m.d.sync += piece.eq(self.i.payload)
                    m.next = "CHECK"
            with m.State("CHECK"):
                m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += [self.o.valid.eq(outside == 0), self.unmapped.valid.eq(outside != 0)]
                with m.If(outside != 0):
                    m.next = "PARKED"
                with m.Elif(self.o.ready):
                    m.next = "IDLE"
            with m.State("PARKED"), m.If(self.replay):
                m.next = "CHECK"
        return m
