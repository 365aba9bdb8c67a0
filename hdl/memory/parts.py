"""Small pieces that several stages of the memory pipe use."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.hdl.emit import replicated
from baikal.hdl.masks import first_of, select
from baikal.hdl.memory.layouts import COUNT_BITS
from baikal.hdl.ram import Ram
from baikal.hdl.streams import delayed, flow, wire

LUT_RAM_DEPTH = 32


class Queue(wiring.Component):
    """A FIFO. Its writer must know that there is room. Latency 1 from LUTs, or 2 when deep enough for block RAM.

    Amaranth's FIFOs put an adder behind `ready`, which here comes late in the cycle.
    """

    def __init__(self, payload: Any, depth: int) -> None:
        self._depth = depth
        super().__init__({"i": In(flow(payload)), "o": Out(stream.Signature(payload)), "level": Out(range(depth + 1))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.items = items = memory.Memory(shape=len(Value.cast(self.i.p)), depth=self._depth, init=[])
        shallow = self._depth <= LUT_RAM_DEPTH
        write, read = items.write_port(), items.read_port(domain="comb" if shallow else "sync")
        tail, head = Signal.like(self.level, name="tail"), Signal.like(self.level, name="head")
        m.d.comb += [write.en.eq(self.i.valid), write.addr.eq(tail), write.data.eq(self.i.p)]
        m.d.comb += [read.addr.eq(head), self.o.p.eq(read.data), self.level.eq(tail - head)]
        with m.If(self.i.valid):
            m.d.sync += tail.eq(tail + 1)

        holds = wire(m, head != tail, "holds")
        advances = wire(m, self.o.ready if shallow else self.o.ready | ~self.o.valid, "advances")
        with m.If(advances & holds):
            m.d.sync += head.eq(head + 1)
        if shallow:
            m.d.comb += self.o.valid.eq(holds)
        else:
            m.d.comb += read.en.eq(advances & holds)
            m.d.sync += self.o.valid.eq(holds | ~advances)
        return m


def register(shape: Any, name: str) -> Any:
    """A data register, which has no reset."""
    return Signal(shape, name=name, reset_less=True)


def grants(m: Module, wants: Sequence[Any], groups: Sequence[Any]) -> list[Any]:
    """Which ports get the group of banks that they want. The lowest wins, and the others then follow it round."""
    granted = []
    for port, (want, group) in enumerate(zip(wants, groups, strict=True)):
        rivals = Cat(wants[other] & (groups[other] == group) for other in range(port))
        granted.append(wire(m, want & ~rivals.any(), f"granted{port}"))
    return granted


class Completions(wiring.Component):
    """Counts the transactions that have ended, along with all that began before them. A port ends its own in order."""

    def __init__(self, depth: int, ports: int) -> None:
        self._depth = depth
        super().__init__({"began": In(flow(range(ports))), "ended": In(ports), "count": Out(COUNT_BITS)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        if len(self.ended) == 1:
            m.d.sync += self.count.eq(self.count + delayed(m, self.ended, "counted", reset=True))
            return m
        ports = Ram(m, "ports", self.began.p.shape(), self._depth)
        begun = Signal(range(self._depth))
        ports.write(self.began.valid, begun, self.began.p)
        m.d.sync += begun.eq(begun + self.began.valid)

        oldest = ports.peek(self.count)
        counted = []
        for port in range(len(self.ended)):
            uncounted = Signal(range(self._depth + 1), name=f"uncounted{port}")
            counted.append(wire(m, (oldest == port) & (uncounted != 0), f"counted{port}"))
            with m.If(self.ended[port] != counted[port]):
                m.d.sync += uncounted.eq(uncounted + Mux(counted[port], -1, 1))
        with m.If(Cat(counted).any()):
            m.d.sync += self.count.eq(self.count + 1)
        return m


class _FourWay(wiring.Component):
    def __init__(self, width: int) -> None:
        super().__init__({"index": In(2), "values": In(width).array(4), "o": Out(width)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += self.o.eq(select(self.index, self.values))
        return m


def wide_select(m: Module, index: Any, values: Sequence[Any], name: str) -> Value:
    """`select` for wide values. Four ways fill one LUT a bit, and as modules of their own they stay that way.

    Synthesis cannot see the depth inside, so this is not for the deepest paths.
    """
    while len(values) >= 4:
        nodes = [replicated(_FourWay, len(Value.cast(values[0]))) for _ in values[::4]]
        for number, node in enumerate(nodes):
            m.submodules[f"{name}_{number}_of_{len(values)}"] = node
            m.d.comb += node.index.eq(index)
            m.d.comb += [pin.eq(value) for pin, value in zip(node.values, values[4 * number :])]
        values, index = [node.o for node in nodes], index[2:]
    return select(index, values)


def report(m: Module, error: Any, failed: Any, lines: Sequence[Any]) -> None:
    """Sends, in the next cycle, the line of one of the ports that have `failed`."""
    m.d.sync += error.valid.eq(failed.any())
    m.d.comb += error.p.eq(delayed(m, first_of(m, failed, lines, "first_failed"), "failed_line"))
