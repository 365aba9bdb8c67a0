"""Keeps each queue's place, in RAM, and chooses the command to fetch next.

A queue is awake from a doorbell, or the end of one of its commands, until it is found to have nothing that can enter
the tracker. The awake ones take turns, a command each.

A command that steers, such as a branch, suspends its queue: nothing behind it is fetched until the sequencer resumes
the queue. Address and number then move by the same step, and the queue's entries in the tracker are vacated for the
commands from there on. That also ends the branch. The first of those commands is fetched meanwhile.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from baikal.arch import registers
from baikal.arch.commands import COMMAND_BYTES, NUMBER_BITS, QUEUES, RING_ENTRIES, TRACKER_DEPTH
from baikal.hdl.frontend.layouts import COMMAND_ADDRESS_BITS, Resumption
from baikal.hdl.frontend.tickets import Ticket, number_of
from baikal.hdl.lib.masks import index_of, lowest, only
from baikal.hdl.lib.ram import Ram
from baikal.hdl.lib.streams import flow, taken, wire

_BYTE_OF_ENTRY = exact_log2(COMMAND_BYTES)


class Span(data.Struct):
    """The commands of a list that are still to be fetched."""

    entry: COMMAND_ADDRESS_BITS
    """The address of the next, counted in commands. It is not an entry of the tracker."""
    count: 24


class Fetch(data.Struct):
    ticket: Ticket
    address: 32
    listed: 1
    """It lies in a list, not in the queue's ring."""


class _Cursor(data.Struct):
    """A queue's next command: its number, and its place in the ring unless `span` has commands left."""

    number: NUMBER_BITS
    place: range(RING_ENTRIES)
    span: Span
    suspended: 1


class Queues(wiring.Component):
    """Offers the fetcher one command at a time. `vacate`, `probe`, `vacant` and `vacated` are the tracker's ports."""

    doorbell: In(stream.Signature(Ticket))
    base: In(registers.QUEUE_BASE.bits)
    o: Out(stream.Signature(Fetch))
    """Taken when the command has entered the tracker."""
    found_list: In(flow(Span))
    """In the cycle in which `o` is taken: it was no command, but this list."""
    steers: In(1)
    """In that cycle too: the command suspends its queue."""
    resume: In(stream.Signature(Resumption))
    vacate: Out(stream.Signature(Ticket))
    probe: Out(Ticket)
    vacant: In(1)
    vacated: In(flow(range(QUEUES)))
    pause: In(1)
    busy: Out(1)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        queue = Signal(range(QUEUES))
        awake = Signal(QUEUES)
        # Strobes. A queue falls asleep as its cursor is loaded, and wakes again if the cursor is saved.
        rested = Signal()
        stirred = Signal()
        cursor = Signal(_Cursor)
        contenders = Signal(QUEUES, reset_less=True)
        may_enter = Signal(reset_less=True)
        address = Signal(32, reset_less=True)
        resuming = Signal(reset_less=True)
        step = Signal(signed(len(cursor.span["count"]) + 1), reset_less=True)
        listed = wire(m, cursor.span.count != 0, "listed")
        cursors = Ram(m, "cursors", _Cursor, QUEUES)
        submitted = Ram(m, "submitted", NUMBER_BITS, QUEUES)
        stored, limit = cursors.peek(queue), submitted.peek(queue)
        m.d.comb += [number_of(self.probe).eq(cursor.number), self.probe.queue.eq(queue)]
        m.d.comb += [self.o.p.ticket.eq(self.probe), self.o.p.address.eq(address), self.o.p.listed.eq(listed)]
        number, span = wire(m, cursor.number + step, "next_number"), Signal(Span, name="next_span")
        m.d.comb += [span.entry.eq(cursor.span.entry + step), span["count"].eq(cursor.span["count"] - step)]

        with m.FSM() as fsm:
            with m.State("CLEAR"):
                m.d.sync += queue.eq(queue + 1)
                with m.If(queue.all()):
                    m.next = "PICK"
            with m.State("PICK"), m.If(~self.pause):
                # Round robin: the awake queues above the last one go first.
                later = wire(m, (awake & -2 << queue)[:QUEUES], "later")
                resumes = wire(m, self.resume.valid & ~self.vacate.valid, "resumes")
                m.d.sync += contenders.eq(Mux(resumes, self.resume.p.queues, Mux(later.any(), later, awake)))
                m.d.sync += resuming.eq(resumes)
                with m.If(resumes | awake.any()):
                    m.next = "NAME"
            with m.State("NAME"):
                m.d.sync += queue.eq(index_of(wire(m, lowest(contenders), "chosen")))
                m.next = "LOAD"
            with m.State("LOAD"):
                m.d.comb += rested.eq(1)
                m.d.sync += cursor.eq(stored)
                m.next = "CHECK"
            with m.State("CHECK"):
                entry = Mux(listed, cursor.span.entry, self.base[_BYTE_OF_ENTRY:] + Cat(cursor.place, queue))
                m.d.sync += address.eq(entry.shift_left(_BYTE_OF_ENTRY))
                m.d.sync += may_enter.eq((cursor.number != limit) & self.vacant & ~cursor.suspended)
                m.d.sync += step.eq(Mux(resuming, self.resume.p.target - cursor.span.entry, 1))
                m.next = "DECIDE"
            with m.State("DECIDE"):
                m.next = "PICK"
                with m.If(resuming):
                    # A damaged team in memory may call any queue idle. One that is not suspended stays as it is.
                    m.d.comb += self.resume.ready.eq(1)
                    with m.If(self.resume.p.jumps & cursor.suspended):
                        m.d.sync += [cursor.number.eq(number), cursor.span.eq(span)]
                    m.d.sync += [cursor.suspended.eq(0), resuming.eq(cursor.suspended)]
                    m.next = "SAVE"
                with m.Elif(may_enter):
                    m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.o.valid.eq(1)
                with m.If(self.o.ready):
                    self._advance(m, cursor, listed, number, span)
                    m.next = "SAVE"
            with m.State("SAVE"):
                m.d.comb += stirred.eq(1)
                m.next = "PICK"

        self._vacate(m, stirred & resuming)
        clearing, rung = fsm.ongoing("CLEAR"), self.doorbell.p
        cursors.write(clearing | stirred, queue, cursor)
        submitted.write(
            clearing | self.doorbell.valid, Mux(clearing, queue, rung.queue), Mux(clearing, 0, number_of(rung))
        )
        m.d.comb += self.doorbell.ready.eq(~clearing)
        m.d.comb += self.busy.eq(awake.any() | ~clearing & ~fsm.ongoing("PICK") | self.vacate.valid)
        m.d.sync += awake.eq(
            awake & ~only(queue, QUEUES, rested)
            | only(queue, QUEUES, stirred)
            | only(rung.queue, QUEUES, taken(self.doorbell))
            | only(self.vacated.payload, QUEUES, self.vacated.valid)
        )
        return m

    def _advance(self, m: Module, cursor: Any, listed: Signal, number: Signal, span: Any) -> None:
        with m.If(listed):
            m.d.sync += cursor.span.eq(span)
        with m.Else():
            m.d.sync += cursor.place.eq(cursor.place + 1)
        with m.If(self.found_list.valid):
            m.d.sync += cursor.span.eq(self.found_list.payload)
        with m.Else():
            m.d.sync += [cursor.number.eq(number), cursor.suspended.eq(self.steers)]

    def _vacate(self, m: Module, begins: Any) -> None:
        """Offers the queue's next `TRACKER_DEPTH` tickets without a gap, so no command enters before the last."""
        ticket = Signal(Ticket, name="vacating", reset_less=True)
        done = Signal(range(TRACKER_DEPTH))
        m.d.comb += self.vacate.payload.eq(ticket)
        with m.If(taken(self.vacate)):
            m.d.sync += [number_of(ticket).eq(number_of(ticket) + 1), done.eq(done + 1)]
            m.d.sync += self.vacate.valid.eq(done != TRACKER_DEPTH - 1)
        with m.If(begins):
            m.d.sync += [ticket.eq(self.probe), self.vacate.valid.eq(1)]
