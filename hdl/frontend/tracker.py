"""The dependency tracker: it releases a command when all those that it waits for have ended.

Each queue has `depth` entries of its own, so no queue can crowd out another, and its command `n` lives in entry
`n % depth`. The commands of one entry end in order, and the entry counts them. So command `n` has ended exactly when
its entry's count is above `n // depth`, its generation, however old that command is or however far ahead.

A command watches one unmet edge at a time, by joining a linked list at the entry that the edge names. When a command
ends, each member of its entry's list goes on checking its edges, and is released or joins a list again.

A jump sets the counts of its queue's entries, backwards or forwards, to what they would be had the queue come to the
target in order. Those that watch the entries are woken as by an end.

Everything is in RAM, and one machine walks it: 2 cycles for an end, 3 for each command that it wakes or that enters,
and 2 for each edge checked.
"""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.commands import MAX_WAITS
from baikal.hdl.frontend.tickets import Geometry, entry_of, number_of
from baikal.hdl.lib.masks import lowest
from baikal.hdl.lib.ram import Ram
from baikal.hdl.lib.streams import flow, wire


class Tracker(wiring.Component):
    """`tag` is the shape of what a command carries from `enter` to `release`."""

    def __init__(self, geometry: Geometry, tag: Any) -> None:
        ticket = geometry.ticket
        self._geometry = geometry
        command = data.StructLayout({"ticket": ticket, "waits": data.ArrayLayout(ticket, MAX_WAITS), "tag": tag})
        # In the order in which they are checked. Along a chain each command thus watches its neighbour, and wakes once.
        edges = data.StructLayout({"waits": MAX_WAITS, "after": geometry.depth - 1})
        # The command under examination, and the next of those that an end has woken.
        self._command = Signal(command, name="command", reset_less=True)
        self._unmet = Signal(edges, name="unmet", reset_less=True)
        self._woken = Signal(data.StructLayout({"entry": range(geometry.entries), "valid": 1}), name="woken")
        # The ticket whose entry is read and written: that of an edge, or of an end.
        self._target = Signal(ticket, name="target")
        arrival = {"command": command, "waits": range(MAX_WAITS + 1), "after": geometry.depth - 1}
        super().__init__(
            {
                # Only a command for which `vacant` has been high, once.
                "enter": In(stream.Signature(data.StructLayout(arrival))),
                "probe": In(ticket),
                "vacant": Out(1),  # level, once `cleared`: the command before `probe` in its entry has ended
                "cleared": Out(1),
                "release": Out(flow(data.StructLayout({"ticket": ticket, "tag": tag}))),
                # Only for a released command, once. With `hold`, it does not end until it comes through `unhold`.
                "end": In(stream.Signature(data.StructLayout({"ticket": ticket, "hold": 1}))),
                "unhold": In(stream.Signature(ticket)),  # any ticket at all
                # Makes this the next command of its entry. Whatever is in the entry has been released, and never ends.
                "vacate": In(stream.Signature(ticket)),
                "vacated": Out(flow(range(geometry.queues))),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        command, unmet, woken, target = self._command, self._unmet, self._woken, self._target
        entries, link = self._geometry.entries, woken.shape()
        state = data.StructLayout({"generation": len(target.generation), "held": 1})
        watch = data.StructLayout({"unmet": unmet.shape(), "next": link})
        states = Ram(m, "states", state, entries)
        heads = Ram(m, "heads", link, entries)
        commands = Ram(m, "commands", command.shape(), entries)
        watches = Ram(m, "watches", watch, entries)

        # What END is to do. `holds`: only mark the entry as held. `asked`: end its command only if that is held, since
        # the host may name any ticket. `counts`: step past the target's generation, where `vacate` stops at it.
        holds = Signal(reset_less=True)
        asked = Signal(reset_less=True)
        counts = Signal(reset_less=True)
        found, head = states.peek(entry_of(target)), heads.peek(entry_of(target))
        new_state = Signal(state)
        new_head = Signal(link)
        sets_state = Signal()
        sets_head = Signal()
        watching = Signal()
        states.write(sets_state, entry_of(target), new_state)
        heads.write(sets_head, entry_of(target), new_head)
        watches.write(watching, entry_of(command.ticket), Cat(unmet, head))
        commands.write(self.enter.valid & self.enter.ready, entry_of(self.enter.p.command.ticket), self.enter.p.command)
        stored_command, stored_watch = commands.read(woken.entry), watches.peek(woken.entry)
        m.d.comb += self.vacant.eq(states.peek(entry_of(self.probe)).generation == self.probe.generation)
        m.d.comb += [self.release.p.ticket.eq(command.ticket), self.release.p.tag.eq(command.tag)]

        with m.FSM() as self._fsm:
            with m.State("CLEAR"):
                m.d.comb += [sets_state.eq(1), sets_head.eq(1)]
                m.d.sync += entry_of(target).eq(entry_of(target) + 1)
                with m.If(entry_of(target).all()):
                    m.next = "IDLE"
            with m.State("IDLE"):
                with m.If(woken.valid):
                    m.next = "WAKE"
                with m.Elif(self.end.valid):
                    m.d.comb += self.end.ready.eq(1)
                    m.d.sync += [target.eq(self.end.p.ticket), holds.eq(self.end.p.hold), asked.eq(0)]
                    m.d.sync += counts.eq(~self.end.p.hold)
                    m.next = "END"
                with m.Elif(self.unhold.valid):
                    m.d.comb += self.unhold.ready.eq(1)
                    m.d.sync += [target.eq(self.unhold.payload), holds.eq(0), asked.eq(1), counts.eq(1)]
                    m.next = "END"
                with m.Elif(self.vacate.valid):
                    m.d.comb += self.vacate.ready.eq(1)
                    m.d.sync += [target.eq(self.vacate.payload), holds.eq(0), asked.eq(0), counts.eq(0)]
                    m.next = "END"
                with m.Elif(self.enter.valid):
                    m.d.comb += self.enter.ready.eq(1)
                    m.d.sync += [command.eq(self.enter.p.command), unmet.after.eq(self.enter.p.after)]
                    m.d.sync += unmet.waits.eq((1 << self.enter.p.waits) - 1)
                    m.next = "PICK"
            with m.State("END"):
                m.d.comb += [new_state.generation.eq(target.generation + counts), new_state.held.eq(holds)]
                m.d.comb += self.vacated.payload.eq(target.queue)
                with m.If(holds):
                    m.d.comb += sets_state.eq(1)
                with m.Elif(~asked | found.held & (found.generation == target.generation)):
                    m.d.comb += [sets_state.eq(1), sets_head.eq(1), self.vacated.valid.eq(1)]
                    m.d.sync += woken.eq(head)
                m.next = "IDLE"
            with m.State("WAKE"):
                m.d.sync += [command.eq(stored_command), unmet.eq(stored_watch.unmet), woken.eq(stored_watch.next)]
                m.next = "PICK"
            with m.State("PICK"):
                self._aim(m)
                m.next = "CHECK"
                with m.If(unmet.as_value() == 0):
                    m.d.comb += self.release.valid.eq(1)
                    m.next = "IDLE"
            with m.State("CHECK"):
                m.d.comb += new_head.eq(Cat(entry_of(command.ticket), 1))
                # Negative if the entry's count is past the target, which has then ended. Generations wrap.
                lead = (target.generation - found.generation)[: len(found.generation)]
                with m.If(lead[-1]):
                    m.d.sync += unmet.eq(unmet.as_value() & unmet.as_value() - 1)
                    m.next = "PICK"
                with m.Else():
                    m.d.comb += [sets_head.eq(1), watching.eq(1)]
                    m.next = "IDLE"
        m.d.comb += self.cleared.eq(~self._fsm.ongoing("CLEAR"))
        m.d.comb += self.busy.eq(self.cleared & ~self._fsm.ongoing("IDLE") | woken.valid)
        return m

    def _aim(self, m: Module) -> None:
        """Sets `target` to the ticket that the first unmet edge names."""
        target, command = self._target, self._command
        edge = self._unmet.shape()(wire(m, lowest(self._unmet.as_value()), "edge"))
        distance = Signal(range(self._geometry.depth))
        for number, chosen in enumerate(edge.after, start=1):
            with m.If(chosen):
                m.d.comb += distance.eq(number)
        m.d.sync += [number_of(target).eq(number_of(command.ticket) - distance), target.queue.eq(command.ticket.queue)]
        for chosen, ticket in zip(edge.waits, command.waits, strict=True):
            with m.If(chosen):
                m.d.sync += target.eq(ticket)
