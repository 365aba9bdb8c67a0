"""Runs copies and fills on the DMA engine: one of each priority at a time, in turns.

A command goes to the engine in jobs of at most `JOB_BYTES`, one after another without a gap. Its turn ends after
`TURN_CYCLES` if another priority has work; the engine then drains, and the command's progress is put aside.
"""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.config import PRIORITIES
from baikal.hdl.dma import Job
from baikal.hdl.frontend.layouts import DmaCommand, End
from baikal.hdl.frontend.priority_arbiter import PriorityArbiter
from baikal.hdl.lib.checks import check
from baikal.hdl.lib.masks import only
from baikal.hdl.lib.ram import Ram
from baikal.hdl.lib.streams import flow, taken, wire

JOB_BYTES = 4096
TURN_CYCLES = 511
_SIDES = ("source", "destination")


class _Progress(data.Struct):
    source: 32
    destination: 32
    """Where the present row starts."""
    column: 32
    rows_left: 32


class CopyScheduler(wiring.Component):
    """Holds a command of each priority. `i` may come only with a priority that has `room`."""

    i: In(flow(DmaCommand))
    room: Out(PRIORITIES)
    job: Out(stream.Signature(Job))
    drained: In(1)
    """The DMA engine's `idle`."""
    end: Out(stream.Signature(End))
    """Its ticket is always that of the command whose turn it is."""

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.priority_arbiter = priority_arbiter = PriorityArbiter()
        # Sets of priorities: those that have a command, and those whose command has progress put aside.
        active = Signal(PRIORITIES)
        begun = Signal(PRIORITIES)
        turn = Signal(range(PRIORITIES))
        own = wire(m, only(turn, PRIORITIES), "own")
        commands = Ram(m, "commands", DmaCommand, PRIORITIES)
        aside = Ram(m, "aside", _Progress, PRIORITIES)
        commands.write(self.i.valid, self.i.p.priority, self.i.payload)
        command, saved = commands.peek(turn), aside.peek(turn)
        progress = Signal(_Progress, reset_less=True)
        m.d.comb += [self.room.eq(~active), priority_arbiter.requests.eq(active), self.end.p.ticket.eq(command.ticket)]
        has_room = self.room.bit_select(self.i.p.priority, 1)
        check(m, ~self.i.valid | has_room, "a copy or fill came while another of its priority was running")
        m.d.sync += active.eq(
            active & ~Mux(taken(self.end), own, 0) | only(self.i.p.priority, PRIORITIES, self.i.valid)
        )

        age = Signal(range(TURN_CYCLES + 1))
        m.d.sync += age.eq(age + (age != TURN_CYCLES))
        rest = Signal(32, reset_less=True)
        ends_row = wire(m, rest <= JOB_BYTES, "ends_row")
        self._describe(m, command, progress, Mux(ends_row, rest, JOB_BYTES))

        with m.FSM() as fsm:
            with m.State("CHOOSE"), m.If(active.any()):
                m.d.comb += priority_arbiter.granted.eq(1)
                m.d.sync += [turn.eq(priority_arbiter.choice), age.eq(0)]
                m.next = "RESUME"
            with m.State("RESUME"):
                m.d.sync += [progress.eq(saved), begun.eq(begun & ~own)]
                with m.If(~(begun & own).any()):
                    m.d.sync += [progress[side].eq(command[side].address) for side in _SIDES]
                    m.d.sync += [progress.column.eq(0), progress.rows_left.eq(command.rows)]
                m.next = "MEASURE"
            with m.State("MEASURE"):
                m.d.sync += rest.eq(command.size_bytes - progress.column)
                with m.If((progress.rows_left == 0) | (command.size_bytes == 0)):
                    m.next = "FINISH"
                with m.Elif((age == TURN_CYCLES) & (active & ~own).any()):
                    m.next = "YIELD"
                with m.Else():
                    m.next = "OFFER"
            with m.State("OFFER"):
                m.d.comb += self.job.valid.eq(1)
                with m.If(self.job.ready):
                    _advance(m, command, progress, ends_row)
                    m.next = "MEASURE"
            with m.State("YIELD"), m.If(self.drained):
                m.d.sync += begun.eq(begun | own)
                m.next = "CHOOSE"
            with m.State("FINISH"):
                m.d.comb += self.end.valid.eq(self.drained)
                with m.If(taken(self.end)):
                    m.next = "CHOOSE"
        aside.write(fsm.ongoing("YIELD"), turn, progress)
        return m

    def _describe(self, m: Module, command: Any, progress: Any, size_bytes: Any) -> None:
        job = self.job.p
        m.d.comb += [job.size_bytes.eq(size_bytes), job.fill.eq(command.fill), job.priority.eq(command.priority)]
        m.d.comb += [job[side].direct.eq(command[side].direct) for side in _SIDES]
        m.d.comb += job.destination.address.eq(progress.destination + progress.column)
        m.d.comb += job.source.address.eq(progress.source + Mux(command.fill, 0, progress.column))


def _advance(m: Module, command: Any, progress: Any, ends_row: Signal) -> None:
    with m.If(ends_row):
        m.d.sync += [progress[side].eq(progress[side] + command[side].pitch) for side in _SIDES]
        m.d.sync += [progress.column.eq(0), progress.rows_left.eq(progress.rows_left - 1)]
    with m.Else():
        m.d.sync += progress.column.eq(progress.column + JOB_BYTES)
