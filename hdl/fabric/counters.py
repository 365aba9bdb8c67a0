"""The counters of `arch.counters`.

Each is a few flip-flops, which one adder empties in turn into a total in RAM. It visits the selected counter in every
other cycle, so `value` is fresh at most `LATENCY` cycles after `select` has changed.
"""

from typing import Any

from amaranth import Array, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.config import MEMORY_PORTS
from baikal.arch.counters import COUNTER_BITS, COUNTERS, PortCounter
from baikal.hdl.lib.ram import Ram
from baikal.hdl.lib.streams import delayed, wire

LATENCY = 3
_SWEEP_CYCLES = 2 * COUNTERS
_MAX_OPEN_BURSTS = 255


class Traffic(data.Struct):
    """What happened in one direction of a port in one cycle."""

    began: 1
    transfer: 1
    stalled: 1
    ended: 1


class Activity(data.Struct):
    read: Traffic
    write: Traffic


class PortCounters(wiring.Component):
    """The performance counters of all the memory ports. `value` is that of the one that `select` names."""

    ports: In(Activity).array(MEMORY_PORTS)
    select: In(range(COUNTERS))
    value: Out(COUNTER_BITS)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        step = Signal(range(_SWEEP_CYCLES))
        # The RAM holds nothing until the first sweep has written it.
        swept = Signal()
        m.d.sync += step.eq(step + 1)
        with m.If(step == _SWEEP_CYCLES - 1):
            m.d.sync += swept.eq(1)
        sweeping = step[0]
        visits = wire(m, sweeping | swept, "visits")
        visited = wire(m, Mux(sweeping, step[1:], self.select), "visited")

        parts = []
        for number, (name, amount) in enumerate(self._amounts(m).items()):
            part = Signal(range(_SWEEP_CYCLES * ((1 << len(amount)) - 1) + 1), name=name)
            m.d.sync += part.eq(Mux(visits & (visited == number), 0, part) + amount)
            parts.append(part)

        totals = Ram(m, "totals", COUNTER_BITS, COUNTERS)
        address = delayed(m, visited, "address")
        before = Mux(delayed(m, swept, "known"), totals.peek(address), 0)
        total = wire(m, (before + delayed(m, Array(parts)[visited].as_value(), "part"))[:COUNTER_BITS], "total")
        adds = delayed(m, visits, "adds", reset=True)
        totals.write(adds, address, total)
        with m.If(adds & (address == self.select)):
            m.d.sync += self.value.eq(total)
        return m

    def _amounts(self, m: Module) -> dict[str, Any]:
        """What each counter gains in this cycle, in the order of their numbers."""
        amounts: dict[str, Any] = {}
        for number, port in enumerate(self.ports):
            gains = []
            for name, traffic in (("read", port.read), ("write", port.write)):
                # Each burst adds one in every cycle in which it is open, and so its latency in all.
                bursts = Signal(range(_MAX_OPEN_BURSTS + 1), name=f"open_{name}s_{number}")
                m.d.sync += bursts.eq(bursts + traffic.began - traffic.ended)
                gains += [traffic.began, traffic.transfer, traffic.stalled, bursts]
            amounts |= {f"{kind.name.lower()}_{number}": gain for kind, gain in zip(PortCounter, gains, strict=True)}
        return amounts
