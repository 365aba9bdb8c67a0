"""Chooses the kernel whose blocks come next, and deals them out, x fastest, to the SMs that have room.

The choice falls on the highest priority that has blocks waiting and none resident, or else on the highest with blocks
waiting; within a priority, on the oldest kernel. So the urgent go first, and every priority keeps a block running. A
kernel whose priority has none resident stays chosen until it has one, so that the room it needs can build up; only an
urgent kernel in the same plight takes its place.

A block is bound to no SM until one takes it, so it never waits at a full SM while another has room.
"""

import functools
import itertools
import operator
from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.config import PRIORITIES, URGENT, Config
from baikal.hdl.frontend.layouts import Grid
from baikal.hdl.interfaces import KERNEL_BITS, BlockIndex
from baikal.hdl.lib.checks import check
from baikal.hdl.lib.masks import index_of, only
from baikal.hdl.lib.ram import Ram
from baikal.hdl.lib.streams import delayed, flow, wire


class Dispatcher(wiring.Component):
    """The block dispatcher. It names the `wanted` kernel, and each SM answers on `rooms` if a block of it fits."""

    def __init__(self, config: Config) -> None:
        self._kernels = config.kernels
        super().__init__(
            {
                "grid": In(flow(Grid)),
                "running": Out(config.kernels),
                "crowded": Out(1),  # level: blocks are waiting
                "wanted": Out(flow(KERNEL_BITS)),
                "rooms": In(flow(KERNEL_BITS)).array(config.sms),
                "blocks": Out(flow(BlockIndex)).array(config.sms),
                "busy": In(config.kernels),  # level: that of all the SMs
                "serial": In(1),  # level: one block at a time
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        kernels, grid = self._kernels, self.grid.p
        # Sets of kernel slots. `waiting` have blocks left to deal, and `chosen` has at most one member.
        waiting = Signal(kernels)
        resident = Signal(kernels)
        exclusive = Signal(kernels)
        chosen = Signal(kernels)
        opens = wire(m, only(grid.kernel, kernels, self.grid.valid), "opens")
        check(m, ~(opens & waiting).any(), "a grid came for a kernel slot that still has blocks waiting")
        # An exclusive kernel has found the SMs empty, and has blocks left.
        locked = Signal()
        is_waiting, is_exclusive = (waiting & chosen).any(), (exclusive & chosen).any()
        must_wait = is_exclusive | self.serial & resident.any()
        m.d.comb += [self.wanted.valid.eq(is_waiting & (locked | ~must_wait)), self.running.eq(waiting | resident)]

        m.d.sync += self.crowded.eq(waiting.any())

        deals, last = self._deal(m)
        m.d.sync += [
            waiting.eq(waiting & ~Mux(deals & last, chosen, 0) | opens),
            resident.eq(self.busy | Mux(deals, chosen, 0)),
            exclusive.eq(exclusive & ~opens | Mux(grid.exclusive, opens, 0)),
        ]
        locks = wire(m, is_waiting & (locked | is_exclusive & ~resident.any()), "locks")
        m.d.sync += locked.eq(locks)
        choice = self._choose(m, opens, waiting, resident)
        with m.If(~locks):
            m.d.sync += [chosen.eq(choice), self.wanted.payload.eq(index_of(choice))]
        return m

    def _choose(self, m: Module, opens: Signal, waiting: Signal, resident: Signal) -> Signal:
        kernels = self._kernels
        choice = Signal(kernels)
        ranks = [Signal(kernels, name=f"of_priority_{priority}") for priority in range(PRIORITIES)]
        for priority, rank in enumerate(ranks):
            m.d.sync += rank.eq(rank & ~opens | Mux(self.grid.p.priority == priority, opens, 0))
        present = delayed(m, Cat((resident & rank).any() for rank in ranks), "present", reset=True)
        starved = [wire(m, Mux(present[n], 0, waiting & rank), f"starved_{n}") for n, rank in enumerate(ranks)]
        kept = Mux(starved[URGENT].any(), 0, choice & functools.reduce(operator.or_, starved))
        pool = Signal(kernels)
        # The last of these that is not empty wins.
        for candidates in (*(waiting & rank for rank in ranks), *starved, kept):
            with m.If(candidates.any()):
                m.d.comb += pool.eq(candidates)
        m.d.sync += choice.eq(pool & ~Cat((pool & elder).any() for elder in _elders(m, opens)))
        return choice

    def _deal(self, m: Module) -> tuple[Any, Any]:
        """Returns whether a block goes out, and whether it is its kernel's last. The SMs take turns, a cycle each."""
        kernel, opening = self.wanted.payload, self.grid.valid
        lasts = Ram(m, "lasts", BlockIndex, self._kernels)
        places = Ram(m, "places", BlockIndex, self._kernels)
        lasts.write(opening, self.grid.p.kernel, Cat((size - 1)[: len(size)] for size in _axes(self.grid.p.size)))
        block = places.peek(kernel)
        following = Signal(BlockIndex)

        turn = Signal(range(len(self.blocks)))
        m.d.sync += turn.eq(Mux(turn == len(self.blocks) - 1, 0, turn + 1))
        has_room = Array(room.valid & (room.payload == kernel) for room in self.rooms)[turn]
        deals = wire(m, self.wanted.valid & has_room & ~opening, "deals")
        for number, port in enumerate(self.blocks):
            m.d.comb += [port.valid.eq(deals & (turn == number)), port.payload.eq(block)]

        carry: Any = 1
        for index, last, next_index in zip(_axes(block), _axes(lasts.peek(kernel)), _axes(following), strict=True):
            wraps = wire(m, carry & (index == last), "wraps")
            m.d.comb += next_index.eq(Mux(opening | wraps, 0, Mux(carry, index + 1, index)))
            carry = wraps
        places.write(opening | deals, Mux(opening, self.grid.p.kernel, kernel), following)
        return deals, carry


def _elders(m: Module, opens: Signal) -> list[Value]:
    """For each kernel slot, those that were opened before it. One bit for each pair says which of the two is older."""
    slots = range(len(opens))
    older: dict[tuple[int, int], Any] = {(slot, slot): Const(0) for slot in slots}
    for one, other in itertools.combinations(slots, 2):
        older[one, other] = bit = Signal(name=f"older_{one}_than_{other}")
        older[other, one] = ~bit
        with m.If(opens[one]):
            m.d.sync += bit.eq(0)
        with m.Elif(opens[other]):
            m.d.sync += bit.eq(1)
    return [Cat(older[other, slot] for other in slots) for slot in slots]


def _axes(block: Any) -> list[Any]:
    return [block.x, block.y, block.z]
