"""Checks a command and sorts its fields by engine, following the layouts of `arch.commands`."""

from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch import commands, isa
from baikal.arch.commands import Flag, Opcode
from baikal.arch.faults import Cause
from baikal.hdl.frontend.layouts import Entry, Work, flag
from baikal.hdl.streams import taken


def _view(kind: type[commands.Command], bits: Value) -> Any:
    places = {field.name: data.Field(field.bits, 8 * field.offset) for field in commands.fields(kind)}
    return data.FlexibleLayout(len(bits), {"opcode": data.Field(8, 0), **places})(bits)


class Parser(wiring.Component):
    """Latency 1. It keeps only its verdict: an entry stays on `i` until its work is taken."""

    i: In(stream.Signature(Entry))
    o: Out(stream.Signature(Work))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bits, work = self.i.p.bits, self.o.p
        command = _view(commands.Command, bits)
        m.d.sync += self.o.valid.eq(self.i.valid & ~taken(self.o))
        m.d.comb += [
            self.i.ready.eq(taken(self.o)),
            work.refusal.eq(self._check(m, command.opcode)),
            work.report.address.eq(command.record),
            work.report.interrupt.eq(flag(command.flags, Flag.INTERRUPT)),
            work.launches.eq(command.opcode == Opcode.LAUNCH),
            work.moves.eq(command.opcode.matches(Opcode.COPY, Opcode.FILL)),
        ]
        self._launch(m, _view(commands.Launch, bits))
        self._job(m, _view(commands.Copy, bits), _view(commands.Fill, bits))
        return m

    def _check(self, m: Module, opcode: Value) -> Signal:
        entry = self.i.p
        refusal = Signal(Cause, reset_less=True)
        m.d.sync += refusal.eq(Cause.BAD_COMMAND)
        with m.If(entry.unreadable):
            m.d.sync += refusal.eq(Cause.BUS_ERROR)
        for kind in commands.COMMANDS.values():
            valid = (opcode == kind.opcode) & (entry.bits & commands.reserved_bits(kind) == 0)
            if kind is commands.Launch:
                valid &= _view(kind, entry.bits).constant_words <= isa.CONSTANT_WORDS
            with m.Elif(valid):
                m.d.sync += refusal.eq(Cause.NONE)
        return refusal

    def _launch(self, m: Module, command: Any) -> None:
        launch = self.o.p.launch
        m.d.comb += [
            *(launch.setup[name].eq(command[name]) for name in launch.setup.shape().as_shape().members),
            *(launch.grid[axis].eq(command[f"grid_{axis}"]) for axis in "xyz"),
            launch.local_stride.eq(command.local_stride),
            launch.constants.address.eq(command.constants),
            launch.constants.words.eq(command.constant_words),
            launch.invalidate_code.eq(flag(command.flags, Flag.INVALIDATE_CODE)),
        ]

    def _job(self, m: Module, copy: Any, fill: Any) -> None:
        job = self.o.p.job
        m.d.comb += [
            job.source.direct.eq(flag(copy.flags, Flag.SOURCE_DIRECT)),
            job.destination.direct.eq(flag(copy.flags, Flag.DESTINATION_DIRECT)),
            job.fill.eq(fill.opcode == Opcode.FILL),
        ]
        with m.If(job.fill):
            m.d.comb += [job.destination.address.eq(fill.destination), job.size_bytes.eq(fill.size_bytes)]
            m.d.comb += job.source.address.eq(fill.pattern)
        with m.Else():
            m.d.comb += [job.destination.address.eq(copy.destination), job.size_bytes.eq(copy.size_bytes)]
            m.d.comb += job.source.address.eq(copy.source)
