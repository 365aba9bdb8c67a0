"""Brings a command onto the chip, with the first constants of a launch, checks it, and enters it in the tracker.

Whatever the command needs in order to start is thus at hand when its last predecessor ends.
"""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from baikal.arch import commands
from baikal.arch.commands import Opcode
from baikal.arch.faults import Cause
from baikal.hdl import axi
from baikal.hdl.frontend import parser
from baikal.hdl.frontend.layouts import BUS_PRIORITY, COMMAND_TRANSFERS, CommandPart
from baikal.hdl.frontend.queues import Fetch, Span
from baikal.hdl.frontend.tickets import entry_of
from baikal.hdl.lib.streams import delayed, flow


class Fetcher(wiring.Component):
    """Fetches one command at a time, and nothing more once it has refused one.

    `arrival` is the layout that the tracker takes.
    """

    def __init__(self, arrival: Any, *, batches: bool = False) -> None:
        self._batches = batches
        super().__init__(
            {
                "i": In(stream.Signature(Fetch)),
                "found_list": Out(flow(Span)),
                "steers": Out(1),  # level, with `i` taken: the command suspends its queue
                "body": Out(flow(CommandPart)),
                "constants": Out(flow(CommandPart)),
                "enter": Out(stream.Signature(arrival)),
                "refusal": Out(flow(Cause)),  # of the command on `i`
                "halt": In(1),  # level: begin no read
                "quiet": Out(1),  # level: the bus is not in use
                "bus": Out(axi.signature(writes=False)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ar, r = self.bus.ar, self.bus.r
        bits = parser.command_register()
        launch = parser.view(commands.Launch, bits)
        # The read is a launch's second, which brings its constants.
        second = Signal()
        unreadable = Signal()
        transfer = Signal(range(COMMAND_TRANSFERS))
        m.d.comb += [ar.p.addr.eq(Mux(second, launch.constants, self.i.p.address)), ar.p.len.eq(COMMAND_TRANSFERS - 1)]
        m.d.comb += [ar.p.priority.eq(BUS_PRIORITY), r.ready.eq(1)]
        for store, wanted in ((self.body, ~second), (self.constants, second)):
            m.d.comb += [store.valid.eq(r.valid & wanted), store.p.data.eq(r.p.data)]
            m.d.comb += [store.p.entry.eq(entry_of(self.i.p.ticket)), store.p.number.eq(transfer)]
        with m.If(r.valid):
            m.d.sync += [transfer.eq(transfer + 1), unreadable.eq(unreadable | (r.p.resp != axi.Response.OKAY))]
        with m.If(self.body.valid):
            m.d.sync += bits.eq(parser.shifted_in(bits, r.p.data))

        self._describe(m, bits)
        is_list = launch.opcode == Opcode.LIST
        m.d.comb += self.steers.eq(delayed(m, parser.steers(bits), "steering"))
        # Lists do not nest, and a command that steers needs a list to jump in.
        misplaced = Mux(self.i.p.listed, is_list, parser.steers(bits))
        valid = delayed(m, parser.is_valid(bits, batches=self._batches) & ~misplaced, "valid")
        with m.FSM() as fsm:
            with m.State("IDLE"), m.If(self.i.valid & ~self.halt):
                m.d.sync += second.eq(0)
                m.next = "REQUEST"
            with m.State("REQUEST"):
                m.d.comb += ar.valid.eq(1)
                with m.If(ar.ready):
                    m.next = "RECEIVE"
            with m.State("RECEIVE"), m.If(r.valid & r.p.last):
                m.next = "CHECK"
            with m.State("CHECK"):
                m.next = "SORT"
            with m.State("SORT"), m.If(~self.halt):
                with m.If(unreadable | ~valid):
                    m.d.comb += self.refusal.valid.eq(1)
                with m.Elif(is_list):
                    m.d.comb += [self.i.ready.eq(1), self.found_list.valid.eq(1)]
                    m.next = "IDLE"
                with m.Elif((launch.opcode == Opcode.LAUNCH) & (launch.constant_words != 0) & ~second):
                    m.d.sync += second.eq(1)
                    m.next = "REQUEST"
                with m.Else():
                    m.next = "ENTER"
            with m.State("ENTER"):
                m.d.comb += [self.enter.valid.eq(1), self.i.ready.eq(self.enter.ready)]
                with m.If(self.enter.ready):
                    m.next = "IDLE"
        m.d.comb += self.refusal.payload.eq(Mux(unreadable, Cause.BUS_ERROR, Cause.BAD_COMMAND))
        m.d.comb += self.quiet.eq(~fsm.ongoing("REQUEST") & ~fsm.ongoing("RECEIVE"))
        return m

    def _describe(self, m: Module, bits: Signal) -> None:
        command, arrival, span = parser.view(commands.List, bits), self.enter.p, self.found_list.p
        m.d.comb += [
            arrival.command.ticket.eq(self.i.p.ticket),
            arrival.command.tag.eq(parser.route(m, bits, batches=self._batches)),
            arrival.command.waits[0].eq(command.first_wait),
            arrival.command.waits[1].eq(command.second_wait),
            arrival.waits.eq(command.waits),
            arrival.after.eq(Mux(self.steers, commands.AFTER_ALL, command.after)),
            span.entry.eq(command.address[exact_log2(commands.COMMAND_BYTES) :]),
            span.count.eq(command["count"]),
        ]
