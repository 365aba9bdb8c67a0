"""Hands released commands to their engines.

It takes a command from a ready list only when that command's engine has room for it, so one that must wait holds up
no other. Stages: choose a list; take its first command; read the body, a transfer a cycle; offer it.
"""

from typing import Any

from amaranth import Array, Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.config import PRIORITIES
from baikal.hdl.frontend import parser
from baikal.hdl.frontend.batches import Offer
from baikal.hdl.frontend.layouts import (
    COMMAND_TRANSFERS,
    CommandPart,
    DmaCommand,
    End,
    Engine,
    Launch,
    Route,
    SequencerCommand,
    Start,
)
from baikal.hdl.frontend.priority_arbiter import PriorityArbiter
from baikal.hdl.frontend.ready_lists import ReadyLists
from baikal.hdl.frontend.tickets import ENTRIES, Ticket, entry_of
from baikal.hdl.lib.ram import Ram
from baikal.hdl.lib.streams import delayed, flow


class Issuer(wiring.Component):
    """Keeps the body of every command in the tracker, and starts one released command at a time."""

    def __init__(self, *, batches: bool = False) -> None:
        self._batches = batches
        self._lists = ReadyLists()
        super().__init__(
            {
                "body": In(flow(CommandPart)),
                "released": In(self._lists.push.signature.flip()),
                # The rooms are levels, by priority. They fall only after their engine has been given something.
                "launch": Out(flow(Launch)),
                "launch_room": In(PRIORITIES),
                "dma_command": Out(flow(DmaCommand)),
                "dma_room": In(PRIORITIES),
                "sequencer_command": Out(flow(SequencerCommand)),
                "sequencer_room": In(1),
                "poll_room": In(1),
                "retry": In(stream.Signature(Ticket)),  # a WAIT that has failed
                "crowded": Out(1),  # level: a launch waits for room
                "end": Out(stream.Signature(End)),  # of a command that needs no engine
                "start": Out(flow(Start)),
                "pause": In(1),
                "busy": Out(1),
                **({"batch": Out(flow(Offer)), "batch_room": In(1)} if batches else {}),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.lists = lists = self._lists
        m.submodules.priority_arbiter = priority_arbiter = PriorityArbiter()
        wiring.connect(m, wiring.flipped(self.released), lists.push)
        wiring.connect(m, wiring.flipped(self.retry), lists.retry)
        route = Signal(Route, reset_less=True)
        ticket = Signal(Ticket, reset_less=True)
        transfer = Signal(range(COMMAND_TRANSFERS))
        bodies = Ram(m, "bodies", self.body.p.data.shape(), ENTRIES * COMMAND_TRANSFERS)
        bodies.write(self.body.valid, Cat(self.body.p.number, self.body.p.entry), self.body.p.data)
        bits = parser.command_register()
        m.d.comb += [
            lists.pop.payload.eq(route),
            self.launch.payload.eq(parser.launch(m, bits, ticket)),
            self.dma_command.payload.eq(parser.dma_command(m, bits, ticket)),
            self.sequencer_command.payload.eq(parser.sequencer_command(m, bits, ticket)),
            self.end.p.ticket.eq(ticket),
            self.start.p.ticket.eq(ticket),
            self.start.p.completion_flags.eq(parser.completion_flags(m, bits)),
        ]
        engines = self._choices(m, lists.filled, priority_arbiter.requests)

        with m.FSM() as fsm:
            with m.State("CHOOSE"), m.If(priority_arbiter.requests.any() & ~self.pause):
                m.d.comb += priority_arbiter.granted.eq(1)
                m.d.sync += route.eq(Cat(priority_arbiter.choice, engines[priority_arbiter.choice]))
                m.next = "TAKE"
            with m.State("TAKE"):
                m.d.comb += lists.pop.valid.eq(1)
                m.d.sync += ticket.eq(lists.first)
                with m.If(lists.pop.ready):
                    m.next = "READ"
            with m.State("READ"):
                m.d.sync += transfer.eq(transfer + 1)
                with m.If(transfer == COMMAND_TRANSFERS - 1):
                    m.next = "LAST_TRANSFER"
            with m.State("LAST_TRANSFER"):
                m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += [
                    self.launch.valid.eq(route.engine == Engine.KERNELS),
                    self.dma_command.valid.eq(route.engine == Engine.DMA),
                    self.sequencer_command.valid.eq(route.engine.as_value().matches(Engine.SEQUENCER, Engine.POLLS)),
                    self.end.valid.eq(route.engine == Engine.NONE),
                    self.start.valid.eq(~self.end.valid | self.end.ready),
                ]
                with m.If(self.start.valid):
                    m.next = "CHOOSE"
        if self._batches:
            m.d.comb += self.batch.valid.eq(fsm.ongoing("OFFER") & (route.engine == Engine.BATCHES))
            m.d.comb += [self.batch.p.ticket.eq(ticket), self.batch.p.command.eq(bits)]
        word = bodies.read(Cat(transfer, entry_of(ticket)))
        with m.If(delayed(m, fsm.ongoing("READ"), "has_read")):
            m.d.sync += bits.eq(parser.shifted_in(bits, word))
        m.d.comb += self.busy.eq(lists.filled.any() | ~fsm.ongoing("CHOOSE"))
        launches = Cat(lists.filled[_list(priority, Engine.KERNELS)] for priority in range(PRIORITIES))
        m.d.sync += self.crowded.eq((launches & ~self.launch_room).any())
        return m

    def _choices(self, m: Module, filled: Signal, requests: Signal) -> Array:
        """For each priority, an engine that has both room and work."""
        rooms = {Engine.NONE: [1] * PRIORITIES, Engine.DMA: self.dma_room, Engine.KERNELS: self.launch_room}
        rooms |= {Engine.SEQUENCER: [self.sequencer_room] * PRIORITIES, Engine.POLLS: [self.poll_room]}
        if self._batches:
            rooms[Engine.BATCHES] = [self.batch_room] * PRIORITIES
        engines = [Signal(Engine, name=f"engine_{priority}") for priority in range(PRIORITIES)]
        for engine, by_priority in rooms.items():
            for priority, room in enumerate(by_priority):
                with m.If(filled[_list(priority, engine)] & room):
                    m.d.comb += [requests[priority].eq(1), engines[priority].eq(engine)]
        return Array(engine.as_value() for engine in engines)


def _list(priority: int, engine: Engine) -> int:
    return Route.const({"priority": priority, "engine": engine}).as_bits()
