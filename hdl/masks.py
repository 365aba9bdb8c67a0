"""Sets of warps or threads as bit masks."""

from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from baikal.hdl.streams import wire


def only(index: Any, width: int, when: Any = 1) -> Value:
    """The set that holds just `index`, or is empty unless `when`."""
    return (Value.cast(when) << index)[:width]


def lowest(mask: Any) -> Value:
    """The set that holds just the lowest member of `mask`."""
    return mask & (-mask)[: len(mask)]


def index_of(single: Any) -> Value:
    """The member of a set of one."""
    width = len(single)
    columns = (sum(1 << n for n in range(width) if n >> bit & 1) for bit in range(ceil_log2(width)))
    return Cat((single & Const(column, width)).any() for column in columns)


class Picker(wiring.Component):
    """Offers one of `requests`, combinationally. Each requester is taken at most once in a round, so none starves.

    A request must stand until it has been taken.
    """

    def __init__(self, width: int) -> None:
        super().__init__(
            {
                "requests": In(width),
                "found": Out(1),
                "index": Out(range(width)),
                "take": In(1),
                "taken": Out(width),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        served = Signal.like(self.requests)
        pool = wire(m, self.requests & ~served, "pool")
        choice = wire(m, lowest(pool), "choice")
        m.d.comb += [self.found.eq(pool.any()), self.index.eq(index_of(choice))]
        with m.If(self.take):
            m.d.comb += self.taken.eq(choice)
            m.d.sync += served.eq(served | choice)
            with m.If(pool == choice):
                m.d.sync += served.eq(0)
        return m
