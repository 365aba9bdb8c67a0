"""Small pieces that several stages of the memory pipe use."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Mux, Shape, Signal, Value
from amaranth.lib import fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.config import MEMORY_PORTS
from baikal.hdl.memory.layouts import COUNT_BITS
from baikal.hdl.ram import Ram
from baikal.hdl.streams import flow, wire

LUT_RAM_DEPTH = 32


class Queue(wiring.Component):
    """A FIFO between streams. Latency 1 from LUTs, or 2 when it is deep enough for block RAM."""

    def __init__(self, payload: Any, depth: int) -> None:
        width = Shape.cast(payload).width
        if depth <= LUT_RAM_DEPTH:
            self._fifo: Any = fifo.SyncFIFO(width=width, depth=depth)
        else:
            self._fifo = fifo.SyncFIFOBuffered(width=width, depth=depth + 1)
        signature = stream.Signature(payload)
        super().__init__({"i": In(signature), "o": Out(signature), "level": Out(self._fifo.level.shape())})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.fifo = inner = self._fifo
        m.d.comb += [inner.w_data.eq(self.i.p), inner.w_en.eq(self.i.valid), self.i.ready.eq(inner.w_rdy)]
        m.d.comb += [self.o.p.eq(inner.r_data), self.o.valid.eq(inner.r_rdy), inner.r_en.eq(self.o.ready)]
        m.d.comb += self.level.eq(inner.level)
        return m


def push(m: Module, source: Any, queue: Queue) -> None:
    """Feeds a flow to a queue that is known to have room."""
    m.d.comb += [queue.i.valid.eq(source.valid), queue.i.p.eq(source.p)]


def register(shape: Any, name: str) -> Any:
    """A data register, which has no reset."""
    return Signal(shape, name=name, reset_less=True)


def select(index: Any, values: Sequence[Any]) -> Value:
    """`values[index]` as a tree, which maps to fewer LUTs than a `case` does."""
    level = [Value.cast(value) for value in values]
    for bit in Value.cast(index):
        if len(level) > 1:
            level = [Mux(bit, odd, even) for even, odd in zip(level[::2], level[1::2], strict=True)]
    return level[0]


def grants(m: Module, wants: Sequence[Any], groups: Sequence[Any]) -> list[Any]:
    """Which ports get the group of banks that they want. The lowest wins, and the others then follow it round."""
    granted = []
    for port, (want, group) in enumerate(zip(wants, groups, strict=True)):
        rivals = Cat(wants[other] & (groups[other] == group) for other in range(port))
        granted.append(wire(m, want & ~rivals.any(), f"granted{port}"))
    return granted


class Completions(wiring.Component):
    """Counts the transactions that have ended, along with all that began before them. A port ends its own in order."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        super().__init__({"began": In(flow(range(MEMORY_PORTS))), "ended": In(MEMORY_PORTS), "count": Out(COUNT_BITS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ports = Ram(m, "ports", range(MEMORY_PORTS), self._depth)
        begun = Signal(range(self._depth))
        ports.write(self.began.valid, begun, self.began.p)
        m.d.sync += begun.eq(begun + self.began.valid)

        oldest = ports.peek(self.count)
        counted = []
        for port in range(MEMORY_PORTS):
            uncounted = Signal(range(self._depth + 1), name=f"uncounted{port}")
            counted.append(wire(m, (oldest == port) & (uncounted != 0), f"counted{port}"))
            with m.If(self.ended[port] != counted[port]):
                m.d.sync += uncounted.eq(uncounted + Mux(counted[port], -1, 1))
        with m.If(Cat(counted).any()):
            m.d.sync += self.count.eq(self.count + 1)
        return m
