"""Copies a launch's constants from memory into the constant banks of the SMs.

A bank takes a word a cycle, a quarter of what the bus brings, so reads of one beat are fast enough and need no cutting
at page edges. The buffer holds a whole bank: R never stalls.
"""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from baikal.arch import isa
from baikal.hdl import axi
from baikal.hdl.frontend.layouts import Constants
from baikal.hdl.interfaces import ConstantWrite
from baikal.hdl.streams import flow, taken

_BEAT_WORDS = axi.DATA_BYTES // 4
_WORD_OF_BEAT = exact_log2(_BEAT_WORDS)
_BYTE_OF_BEAT = exact_log2(axi.DATA_BYTES)
_BEATS = isa.CONSTANT_WORDS // _BEAT_WORDS


class ConstantLoader(wiring.Component):
    """`i` is ready again when the last word has left."""

    i: In(stream.Signature(Constants))
    o: Out(flow(ConstantWrite))
    failed: Out(1)
    """Level: a read of the last load was not answered with OKAY."""
    bus: Out(axi.signature(writes=False))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ar, r = self.bus.ar, self.bus.r
        m.submodules.buffer = buffer = memory.Memory(shape=data.ArrayLayout(32, _BEAT_WORDS), depth=_BEATS, init=[])
        store, load = buffer.write_port(), buffer.read_port(domain="comb")

        beat_address = Signal(32 - _BYTE_OF_BEAT, reset_less=True)
        words, written = (Signal(range(isa.CONSTANT_WORDS + 1), name=name) for name in ("words", "written"))
        requested, received = (Signal(range(_BEATS + 1), name=name) for name in ("requested", "received"))
        m.d.comb += [
            ar.valid.eq(requested.shift_left(_WORD_OF_BEAT) < words),
            ar.p.addr[_BYTE_OF_BEAT:].eq(beat_address),
        ]
        with m.If(taken(ar)):
            m.d.sync += [beat_address.eq(beat_address + 1), requested.eq(requested + 1)]

        m.d.comb += [r.ready.eq(1), store.en.eq(r.valid), store.addr.eq(received), store.data.eq(r.p.data)]
        with m.If(r.valid):
            m.d.sync += [received.eq(received + 1), self.failed.eq(self.failed | (r.p.resp != axi.Response.OKAY))]

        write = Signal(ConstantWrite, reset_less=True)
        m.d.comb += [load.addr.eq(written[_WORD_OF_BEAT:]), self.o.payload.eq(write)]
        m.d.sync += [write.index.eq(written), write.value.eq(load.data[written[:_WORD_OF_BEAT]]), self.o.valid.eq(0)]
        with m.If((written != words) & (written[_WORD_OF_BEAT:] != received)):
            m.d.sync += [self.o.valid.eq(1), written.eq(written + 1)]

        m.d.comb += self.i.ready.eq((written == words) & ~self.o.valid)
        with m.If(taken(self.i)):
            m.d.sync += [beat_address.eq(self.i.p.address[_BYTE_OF_BEAT:]), words.eq(self.i.p.words)]
            m.d.sync += [state.eq(0) for state in (requested, received, written, self.failed)]
        return m
