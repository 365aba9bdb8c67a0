"""Reads the commands from the ring, a burst each. It holds one, so the next is fetched while an engine works."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from baikal.arch import registers
from baikal.arch.commands import COMMAND_BYTES
from baikal.hdl import axi
from baikal.hdl.frontend.layouts import Entry

_BEATS = COMMAND_BYTES // axi.DATA_BYTES


class Fetcher(wiring.Component):
    submitted: In(registers.DOORBELL.bits)
    ring_base: In(registers.QUEUE_BASE.bits)
    ring_entries: In(registers.QUEUE_ENTRIES.bits)
    o: Out(stream.Signature(Entry))
    pending: Out(1)
    """Level: a command has been submitted, and has not left through `o`."""
    halt: In(1)
    """Level: begin no read."""
    quiet: Out(1)
    """Level: the bus is not in use."""
    bus: Out(axi.signature(writes=False))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ar, r = self.bus.ar, self.bus.r
        number = Signal.like(self.submitted)
        address = Signal(32, reset_less=True)
        entry = Signal(Entry, reset_less=True)
        m.d.comb += [
            self.pending.eq(number != self.submitted),
            self.o.payload.eq(entry),
            ar.p.addr.eq(address),
            ar.p.len.eq(_BEATS - 1),
            r.ready.eq(1),
        ]

        with m.If(r.valid):
            m.d.sync += entry.bits.eq(entry.bits.shift_right(len(r.p.data)))
            m.d.sync += entry.bits[-len(r.p.data) :].eq(r.p.data)
            m.d.sync += entry.unreadable.eq(entry.unreadable | (r.p.resp != axi.Response.OKAY))

        with m.FSM() as fsm:
            with m.State("IDLE"):
                place = (number & self.ring_entries - 1)[: len(self.ring_entries) - 1]
                m.d.sync += address.eq(self.ring_base + place.shift_left(exact_log2(COMMAND_BYTES)))
                m.d.sync += entry.unreadable.eq(0)
                with m.If(self.pending & ~self.halt):
                    m.next = "REQUEST"
            with m.State("REQUEST"):
                m.d.comb += ar.valid.eq(1)
                with m.If(ar.ready):
                    m.next = "RECEIVE"
            with m.State("RECEIVE"), m.If(r.valid & r.p.last):
                m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.o.valid.eq(1)
                with m.If(self.o.ready):
                    m.d.sync += number.eq(number + 1)
                    m.next = "IDLE"
        m.d.comb += self.quiet.eq(fsm.ongoing("IDLE") | fsm.ongoing("OFFER"))
        return m
