"""Times every command, and makes its end known: to the tracker at once, and to the host by a record.

Records are written with one ID, so they land in order; several may be on their way.
"""

from typing import Any

from amaranth import Array, Cat, Const, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from baikal.arch import commands, registers
from baikal.hdl import axi
from baikal.hdl.frontend.layouts import BUS_PRIORITY, CompletionFlags, End, Start
from baikal.hdl.frontend.tickets import ENTRIES, Ticket, entry_of
from baikal.hdl.lib.fifo import Fifo
from baikal.hdl.lib.ram import Ram
from baikal.hdl.lib.streams import delayed, flow, taken

OPEN_RECORDS = 8
_Record = data.StructLayout(dict.fromkeys(commands.Record._fields, 64))
_TRANSFER_BITS = 8 * axi.DATA_BYTES
_TRANSFERS = -(-_Record.size // _TRANSFER_BITS)


class CompletionWriter(wiring.Component):
    """Turns the engines' `ends` into notices for the tracker and completion records, one at a time.

    Of several in one cycle, the highest numbered goes first. A command may start and end in the same cycle.
    """

    def __init__(self, engines: int) -> None:
        super().__init__(
            {
                "clock": In(64),
                "released": In(flow(Ticket)),
                "start": In(flow(Start)),
                "ends": In(stream.Signature(End)).array(engines),
                "pause": In(1),
                "notice": Out(stream.Signature(data.StructLayout({"ticket": Ticket, "hold": 1}))),
                "base": In(registers.RECORD_BASE.bits),
                "entries": In(registers.RECORD_ENTRIES.bits),
                "limit": In(registers.RECORD_LIMIT.bits),
                "completed": Out(registers.COMPLETED.bits),
                "interrupt": Out(1),  # strobe, in the cycle before `completed` grows
                "failed": Out(1),  # level: a write was not answered with OKAY; no record counts from that one on
                "busy": Out(1),
                "bus": Out(axi.signature(reads=False)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        aw, w, b = self.bus.aw, self.bus.w, self.bus.b
        # For each record that awaits its response, whether it is to raise the interrupt.
        m.submodules.open_records = open_records = Fifo(1, OPEN_RECORDS, pushes_back=False)
        end = Signal(End, reset_less=True)
        now = Signal(64, reset_less=True)
        capture = Signal()
        record, completion_flags = self._look_up(m, end, now, capture)

        transfer = Signal(range(_TRANSFERS))
        sent = Signal(len(self.entries) - 1)
        address = Signal(32, reset_less=True)
        # `sent` grows in BEGIN, so this shows it by the time that SEND has passed.
        at_limit = delayed(m, self.limit.any() & (sent == self.limit), "at_limit", reset=True)
        bits = Cat(record, Const(0, _TRANSFERS * _TRANSFER_BITS - _Record.size))
        m.d.comb += [
            self.notice.p.ticket.eq(end.ticket),
            self.notice.p.hold.eq(completion_flags.host_call),
            aw.p.addr.eq(address),
            aw.p.len.eq(_TRANSFERS - 1),
            aw.p.priority.eq(BUS_PRIORITY),
            w.p.data.eq(Array(bits[n * _TRANSFER_BITS :][:_TRANSFER_BITS] for n in range(_TRANSFERS))[transfer]),
            w.p.strb.eq(-1),
            w.p.last.eq(transfer == _TRANSFERS - 1),
            open_records.i.p.eq(completion_flags.interrupt),
        ]
        for channel in (aw, self.notice):
            with m.If(taken(channel)):
                m.d.sync += channel.valid.eq(0)
        with m.If(taken(w)):
            m.d.sync += [transfer.eq(transfer + 1), w.valid.eq(~w.p.last)]

        with m.FSM() as fsm:
            with m.State("IDLE"), m.If(open_records.room & ~self.pause & ~at_limit):
                m.d.sync += now.eq(self.clock)
                for number, source in enumerate(self.ends):
                    m.d.comb += source.ready.eq(~Cat(other.valid for other in self.ends[number + 1 :]).any())
                    with m.If(source.valid):
                        m.d.sync += end.eq(source.payload)
                        m.next = "LOOK_UP"
            with m.State("LOOK_UP"):
                place = sent & self.entries - 1
                m.d.sync += address.eq(self.base + place[: len(sent)].shift_left(exact_log2(commands.RECORD_BYTES)))
                m.next = "BEGIN"
            with m.State("BEGIN"):
                m.d.comb += capture.eq(1)
                m.d.sync += self.notice.valid.eq(1)
                with m.If(~completion_flags.quiet):
                    m.d.comb += open_records.i.valid.eq(1)
                    m.d.sync += [aw.valid.eq(1), w.valid.eq(1), transfer.eq(0), sent.eq(sent + 1)]
                m.next = "SEND"
            with m.State("SEND"), m.If(~aw.valid & ~w.valid & ~self.notice.valid):
                m.next = "IDLE"

        m.d.comb += [
            b.ready.eq(1),
            open_records.o.ready.eq(b.valid),
            self.busy.eq(open_records.o.valid | ~fsm.ongoing("IDLE")),
        ]
        with m.If(b.valid & (b.p.resp == axi.Response.OKAY) & ~self.failed):
            m.d.sync += self.completed.eq(self.completed + 1)
            m.d.comb += self.interrupt.eq(open_records.o.p | at_limit)
        with m.Elif(b.valid):
            m.d.sync += self.failed.eq(1)
        return m

    def _look_up(self, m: Module, end: Any, now: Signal, capture: Signal) -> tuple[Any, Any]:
        """The completion flags of `end` from the cycle after LOOK_UP, and its record from the cycle after `capture`.

        The times are copied, since the entry may go to another command before the bus has taken the record.
        """
        readies = Ram(m, "readies", 64, ENTRIES)
        starts = Ram(m, "starts", data.StructLayout({"time": 64, "completion_flags": CompletionFlags}), ENTRIES)
        readies.write(self.released.valid, entry_of(self.released.p), self.clock)
        starts.write(self.start.valid, entry_of(self.start.p.ticket), Cat(self.clock, self.start.p.completion_flags))
        ready, start = readies.read(entry_of(end.ticket)), starts.read(entry_of(end.ticket))

        record = Signal(_Record)
        times = Signal(128, reset_less=True)
        with m.If(capture):
            m.d.sync += times.eq(Cat(ready, start.time))
        m.d.comb += [record.ticket.eq(end.ticket), Cat(record.ready, record.start).eq(times), record.end.eq(now)]
        m.d.comb += record.warp_instructions.eq(end.warp_instructions)
        return record, start.completion_flags
