"""Cuts a job into pieces."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.hdl.dma.jobs import PIECE_BITS, PIECE_BYTES, Job, Piece


class Splitter(wiring.Component):
    """A piece every three cycles, in ascending order. It takes a job when it has nothing left of the last."""

    jobs: In(stream.Signature(Job))
    pieces: Out(stream.Signature(Piece))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        job = self.jobs.p
        piece = Signal(Piece, reset_less=True)
        remaining = Signal(32, reset_less=True)
        size = Signal(range(PIECE_BYTES + 1), reset_less=True)
        m.d.comb += self.pieces.payload.eq(piece)

        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += self.jobs.ready.eq(1)
                with m.If(self.jobs.valid):
                    m.d.sync += [piece.destination.eq(job.destination), remaining.eq(job.size_bytes)]
                    # With both sides alike, a fill is cut only where its destination asks for it, and faults there.
                    m.d.sync += piece.source.eq(Mux(job.fill, job.destination, job.source))
                    m.next = "MEASURE"
            with m.State("MEASURE"):
                source, destination = piece.source.address[:PIECE_BITS], piece.destination.address[:PIECE_BITS]
                m.d.sync += size.eq(PIECE_BYTES - Mux(source > destination, source, destination))
                m.next = "TRIM"
                with m.If(remaining == 0):
                    m.next = "IDLE"
            with m.State("TRIM"):
                with m.If((remaining[len(size) :] == 0) & (remaining[: len(size)] < size)):
                    m.d.sync += [size.eq(remaining), piece.last.eq(remaining - 1)]
                with m.Else():
                    m.d.sync += piece.last.eq(size - 1)
                m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.pieces.valid.eq(1)
                with m.If(self.pieces.ready):
                    m.d.sync += [side.address.eq(side.address + size) for side in (piece.source, piece.destination)]
                    m.d.sync += remaining.eq(remaining - size)
                    m.next = "MEASURE"
        return m
