"""Runs one batch at a time: from memory through a slot, or a chain of them, and back to memory.

Each input and the results take turns at the bus. Here each is called a lane, which has nothing to do with an SM's. A
burst is translated only when its buffer has the room or the words for it, so neither R nor W ever waits for a core.
"""

from collections.abc import Sequence
from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from baikal.arch.config import MAX_SLOTS, PRIORITIES
from baikal.arch.faults import Cause
from baikal.arch.slots import EVENT_BITS, MAX_INPUTS, is_chain
from baikal.hdl import axi
from baikal.hdl.dma.jobs import PIECE_BITS, TRANSFER_BITS
from baikal.hdl.dma.translator import Translator
from baikal.hdl.interfaces import Fault
from baikal.hdl.lib.checks import check
from baikal.hdl.lib.fifo import DualClockFifo
from baikal.hdl.lib.streams import delayed, flow, taken, wire
from baikal.hdl.mmu import mmu_port
from baikal.hdl.slot.shell import BUFFER_WORDS, TIMEOUT_BITS, Slot
from baikal.hdl.slot.socket import SlotCore, verilog_sources

OPEN_WRITES = 15
_BURST = axi.MAX_BURST_TRANSFERS
_ARRIVAL_LATENCY = 1
"""Cycles from a word on R to its entering a buffer."""
_UNCOUNTED_WORDS = -(-(_ARRIVAL_LATENCY + DualClockFifo.WRITER_LEVEL_LATENCY) // _BURST) * _BURST
"""The most words that are no longer `awaited` and not yet `held`, rounded up to whole bursts."""


class Batch(data.Struct):
    priority: range(PRIORITIES)
    first_slot: range(MAX_SLOTS)
    last_slot: range(MAX_SLOTS)
    events: EVENT_BITS
    timeout_cycles: TIMEOUT_BITS
    results: 32
    inputs: data.ArrayLayout(32, MAX_INPUTS)


def slot_control() -> wiring.Signature:
    """The engine as the front end drives it. `halt`, `fault` and `replay` are as for the DMA engine."""
    return wiring.Signature(
        {
            "batch": Out(flow(Batch)),  # only while `idle`
            "idle": In(1),  # level: low from the cycle after `batch`
            "end": In(stream.Signature(0)),  # every result has landed
            "halt": Out(1),  # hold it until a cycle with `idle`
            "fault": In(flow(Fault)),
            "replay": Out(1),
        }
    )


class _Lane:
    """What is left of an input, or of the results. `burst` follows the others a cycle late."""

    def __init__(self, m: Module, name: str) -> None:
        self.address = Signal(32, name=f"{name}_address", reset_less=True)
        self.words = Signal(32, name=f"{name}_words", reset_less=True)
        self.burst = Signal(range(_BURST + 1), name=f"{name}_burst", reset_less=True)
        self.may_go = Signal(name=f"{name}_may_go")
        to_boundary = wire(m, (_BURST - self.address[TRANSFER_BITS:PIECE_BITS]).as_unsigned(), f"{name}_to_boundary")
        m.d.sync += self.burst.eq(Mux(self.words < to_boundary, self.words, to_boundary))


class SlotEngine(wiring.Component):
    """After any fault but UNMAPPED it begins no more bursts, and must be halted. A halt resets the cores."""

    def __init__(self, cores: Sequence[SlotCore]) -> None:
        self._slots = [Slot(core) for core in cores]
        self.verilog_sources = verilog_sources(cores)
        self._batch = Signal(Batch, name="batch", reset_less=True)
        super().__init__(
            {
                "core_clks": In(1).array(len(cores)),
                "control": In(slot_control()),
                "bus": Out(axi.signature()),
                "mmu": In(mmu_port()),
                "walker": Out(axi.signature(writes=False)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        control, bus, batch = self.control, self.bus, self._batch
        m.submodules.translator = translator = Translator()
        connect(m, flipped(self.mmu), translator.mmu)
        connect(m, translator.walker, flipped(self.walker))
        inputs = [_Lane(m, f"input_{n}") for n in range(max(len(slot.inputs) for slot in self._slots))]
        results = _Lane(m, "results")
        lanes = [*inputs, results]
        turn = Signal(range(len(lanes)))
        transfers = Signal(range(_BURST), reset_less=True)
        writing = wire(m, turn == len(inputs), "writing")
        burst = Signal.like(results.burst, reset_less=True)
        address = Signal(32, reset_less=True)

        awaited = [Signal(range(BUFFER_WORDS + 1), name=f"awaited_{n}") for n in range(len(inputs))]
        writes = Signal(range(OPEN_WRITES + 1))
        failed = Signal()
        for number, words in enumerate(awaited):
            asked = Mux(taken(translator.o) & (turn == number), burst, 0)
            m.d.sync += words.eq(words + asked - (bus.r.valid & (bus.r.p.id == number)))
        m.d.sync += writes.eq(writes + (taken(translator.o) & writing) - bus.b.valid)
        drained = wire(m, Cat(*awaited, writes) == 0, "drained")
        self._connect_slots(m, inputs, results, awaited, writes)

        piece = translator.i.p
        m.d.comb += [translator.cancel.eq(control.halt), translator.replay.eq(control.replay)]
        m.d.comb += [translator.drained.eq(drained), translator.fill.eq(writing), piece.destination.direct.eq(~writing)]
        m.d.comb += [piece.source.address.eq(address), piece.destination.address.eq(address)]
        m.d.comb += [bus.r.ready.eq(1), bus.b.ready.eq(1), bus.w.p.strb.eq(-1), bus.w.p.last.eq(transfers == 0)]
        m.d.comb += bus.ar.p.id.eq(turn)
        for channel in (bus.ar, bus.aw):
            m.d.comb += [channel.p.addr.eq(address), channel.p.len.eq(burst - 1), channel.p.priority.eq(batch.priority)]
            with m.If(channel.ready):
                m.d.sync += channel.valid.eq(0)
        with m.If(taken(bus.w)):
            m.d.sync += [transfers.eq(transfers - 1), bus.w.valid.eq(~bus.w.p.last)]

        with m.FSM() as fsm:
            with m.State("IDLE"), m.If(control.batch.valid):
                m.d.sync += batch.eq(control.batch.payload)
                m.next = "MEASURE"
            with m.State("MEASURE"):
                self._measure(m, inputs, results)
                m.next = "SETTLE"
            with m.State("SETTLE"):
                m.next = "CHOOSE"
            with m.State("CHOOSE"):
                with m.If(control.halt | failed | (Cat(lane.words for lane in lanes) == 0)):
                    m.next = "FINISH"
                with m.Elif(Array(lane.may_go & (lane.burst != 0) for lane in lanes)[turn]):
                    for number, lane in enumerate(lanes):
                        with m.If(turn == number):
                            m.d.sync += [address.eq(lane.address), burst.eq(lane.burst)]
                            m.d.sync += lane.address.eq(lane.address + (lane.burst << TRANSFER_BITS))
                            m.d.sync += lane.words.eq(lane.words - lane.burst)
                    m.next = "ASK"
                with m.Else():
                    m.d.sync += turn.eq(Mux(writing, 0, turn + 1))
            with m.State("ASK"):
                m.d.comb += translator.i.valid.eq(1)
                with m.If(control.halt):
                    m.next = "FINISH"
                with m.Elif(translator.i.ready):
                    m.next = "TRANSLATE"
            with m.State("TRANSLATE"):
                m.d.comb += translator.o.ready.eq(1)
                with m.If(translator.o.valid):
                    place = translator.o.p
                    m.d.sync += address.eq(Mux(writing, place.destination.address, place.source.address))
                    m.d.sync += [bus.ar.valid.eq(~writing), bus.aw.valid.eq(writing), bus.w.valid.eq(writing)]
                    m.d.sync += transfers.eq(burst - 1)
                    m.next = "SEND"
                with m.Elif(control.halt):
                    m.next = "FINISH"
            with m.State("SEND"), m.If(~bus.ar.valid & ~bus.aw.valid & ~bus.w.valid):
                m.d.sync += turn.eq(Mux(writing, 0, turn + 1))
                m.next = "CHOOSE"
            with m.State("FINISH"), m.If(drained & translator.idle):
                m.d.comb += control.end.valid.eq(~failed & ~control.halt)
                with m.If(taken(control.end) | control.halt):
                    m.next = "IDLE"
        m.d.comb += control.idle.eq(fsm.ongoing("IDLE"))
        check(m, ~control.batch.valid | control.idle, "a batch came while another was running")
        self._report(m, translator.fault, fsm.ongoing("MEASURE"), failed)
        return m

    def _measure(self, m: Module, inputs: Sequence[_Lane], results: _Lane) -> None:
        batch = self._batch
        m.d.sync += [results.address.eq(batch.results), *(lane.words.eq(0) for lane in inputs)]
        m.d.sync += [lane.address.eq(address) for lane, address in zip(inputs, batch.inputs)]
        for number, slot in enumerate(self._slots):
            with m.If(batch.first_slot == number):
                m.d.sync += [lane.words.eq(batch.events * words) for lane, words in zip(inputs, slot.footprint.inputs)]
            with m.If(batch.last_slot == number):
                m.d.sync += results.words.eq(batch.events * slot.footprint.results)

    def _connect_slots(
        self, m: Module, inputs: Sequence[_Lane], results: _Lane, awaited: Sequence[Signal], writes: Signal
    ) -> None:
        batch, control, r, w = self._batch, self.control, self.bus.r, self.bus.w
        arrives = delayed(m, r.valid, "arrives", _ARRIVAL_LATENCY, reset=True)
        lane_number = delayed(m, r.p.id, "lane_number", _ARRIVAL_LATENCY)
        word = delayed(m, r.p.data, "word", _ARRIVAL_LATENCY)
        for number, slot in enumerate(self._slots):
            m.submodules[f"slot_{number}"] = slot
            m.d.comb += [slot.core_clk.eq(self.core_clks[number]), slot.flush.eq(control.halt & control.idle)]
            with m.If(~control.idle & (batch.first_slot <= number) & (number <= batch.last_slot)):
                m.d.sync += slot.timeout_cycles.eq(batch.timeout_cycles)
            with m.Else():
                m.d.sync += slot.timeout_cycles.eq(0)

            with m.If(batch.first_slot == number):
                for lane, port in enumerate(slot.inputs):
                    m.d.comb += [port.valid.eq(arrives & (lane_number == lane)), port.payload.eq(word)]
                    check(m, ~port.valid | port.ready, "a word came for an input buffer that has no room")
                    has_room = slot.held[lane] + awaited[lane] <= BUFFER_WORDS - _BURST - _UNCOUNTED_WORDS
                    m.d.comb += inputs[lane].may_go.eq(slot.awake & has_room)
            if number:
                with m.If((batch.first_slot < number) & (number <= batch.last_slot)):
                    connect(m, self._slots[number - 1].results, slot.inputs[0])
            with m.If(batch.last_slot == number):
                m.d.comb += [w.p.data.eq(slot.results.payload), slot.results.ready.eq(taken(w))]
                check(m, ~w.valid | slot.results.valid, "a burst of results ran out of words")
                m.d.comb += results.may_go.eq(slot.awake & (slot.waiting >= results.burst) & (writes != OPEN_WRITES))

    def _report(self, m: Module, denial: Any, measuring: Any, failed: Signal) -> None:
        batch, fault, footprints = self._batch, self.control.fault, [slot.footprint for slot in self._slots]
        possible = Cat(
            (batch.first_slot == first) & (batch.last_slot == last)
            for last in range(len(footprints))
            for first in range(last + 1)
            if is_chain(footprints[first : last + 1])
        ).any()
        errors = Cat(channel.valid & (channel.p.resp != axi.Response.OKAY) for channel in (self.bus.r, self.bus.b))
        reasons = [(slot.silent, Cause.SLOT_TIMEOUT, number) for number, slot in enumerate(self._slots)]
        reasons += [(measuring & ~possible, Cause.BAD_COMMAND, 0), (errors.any(), Cause.BUS_ERROR, 0)]
        m.d.comb += [fault.valid.eq(denial.valid), fault.p.eq(denial.p)]
        for raised, cause, address in reasons:
            with m.If(raised & ~failed & ~self.control.halt):
                m.d.comb += [fault.valid.eq(1), fault.p.cause.eq(cause), fault.p.address.eq(address)]
                m.d.sync += failed.eq(1)
        with m.If(self.control.halt):
            m.d.sync += failed.eq(0)
