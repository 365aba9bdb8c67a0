"""Hands batches to the accelerator slots' engine, and labels their ends and faults with their tickets."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch import commands
from baikal.arch.registers import NO_SM
from baikal.hdl.frontend import parser
from baikal.hdl.frontend.layouts import End, Incident
from baikal.hdl.frontend.tickets import Ticket
from baikal.hdl.lib.streams import flow
from baikal.hdl.slot import slot_control

Offer = data.StructLayout({"ticket": Ticket, "command": 8 * commands.COMMAND_BYTES})


class Batches(wiring.Component):
    """Holds the ticket of the one batch that runs. `i` may come only while there is `room`."""

    i: In(flow(Offer))
    room: Out(1)
    end: Out(stream.Signature(End))
    incident: Out(flow(Incident))
    halt: In(1)
    replay: In(1)
    engine: Out(slot_control())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        engine, command = self.engine, parser.view(commands.Batch, self.i.p.command)
        ticket = Signal(Ticket)
        with m.If(self.i.valid):
            m.d.sync += ticket.eq(self.i.p.ticket)
        batch, incident = engine.batch.p, self.incident.p
        m.d.comb += [
            batch.priority.eq(command.priority),
            batch.first_slot.eq(command.first_slot),
            batch.last_slot.eq(command.last_slot),
            batch.events.eq(command.events),
            batch.timeout_cycles.eq(command.timeout_cycles),
            batch.results.eq(command.results),
        ]
        m.d.comb += [address.eq(command[f"input_{number}"]) for number, address in enumerate(batch.inputs)]
        m.d.comb += [engine.batch.valid.eq(self.i.valid), self.room.eq(engine.idle)]
        m.d.comb += [engine.halt.eq(self.halt), engine.replay.eq(self.replay)]
        m.d.comb += [self.end.valid.eq(engine.end.valid), engine.end.ready.eq(self.end.ready)]
        m.d.comb += [self.incident.valid.eq(engine.fault.valid), incident.report.fault.eq(engine.fault.payload)]
        m.d.comb += [self.end.p.ticket.eq(ticket), incident.ticket.eq(ticket), incident.sm.eq(NO_SM)]
        return m
