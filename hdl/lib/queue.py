"""A queue between stages, whose depth is a power of two."""

from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.hdl.lib.checks import check
from baikal.hdl.lib.streams import flow, wire

LUT_RAM_DEPTH = 32


class Queue(wiring.Component):
    """A FIFO. Its writer must know that there is room. Latency 1 from LUTs, or 2 when deep enough for block RAM.

    Amaranth's FIFOs put an adder behind `ready`, which here comes late in the cycle.
    """

    def __init__(self, payload: Any, depth: int) -> None:
        if depth & (depth - 1):
            raise ValueError(f"a queue's depth must be a power of two; got {depth}")
        self._depth = depth
        super().__init__({"i": In(flow(payload)), "o": Out(stream.Signature(payload)), "level": Out(range(depth + 1))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.items = items = memory.Memory(shape=len(Value.cast(self.i.p)), depth=self._depth, init=[])
        shallow = self._depth <= LUT_RAM_DEPTH
        write, read = items.write_port(), items.read_port(domain="comb" if shallow else "sync")
        tail = Signal.like(self.level, name="tail")
        head = Signal.like(self.level, name="head")
        m.d.comb += [write.en.eq(self.i.valid), write.addr.eq(tail), write.data.eq(self.i.p)]
        m.d.comb += [read.addr.eq(head), self.o.p.eq(read.data), self.level.eq(tail - head)]
        with m.If(self.i.valid):
            m.d.sync += tail.eq(tail + 1)

        holds = wire(m, head != tail, "holds")
        advances = wire(m, self.o.ready if shallow else self.o.ready | ~self.o.valid, "advances")
        with m.If(advances & holds):
            m.d.sync += head.eq(head + 1)
        check(m, ~self.i.valid | (self.level < self._depth) | advances, "queue overflow: an item came without room")
        if shallow:
            m.d.comb += self.o.valid.eq(holds)
        else:
            m.d.comb += read.en.eq(advances & holds)
            m.d.sync += self.o.valid.eq(holds | ~advances)
        return m
