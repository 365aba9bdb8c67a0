"""Each warp's place in its stream of instructions: the one that issues next, and the one prefetched behind it.

A warp has two slots in the instruction buffer, for even and odd addresses. It fetches whenever one is free, but never
past a control instruction, so nothing is fetched in vain. One warp alone, with independent instructions:

    cycle       0        1         2        3       4        5
    first       issues   leaves
    second      behind   advances  waiting  ready   issues   leaves
    third                woken     ...                       enters

An instruction comes to the front by *entering* from decode, if the front is free, or by *advancing* from behind. There
it waits for the scoreboard. A global access keeps its slot when it leaves, and holds the warp until its address has
been translated. If the page is not mapped it is `parked`, and `replay` makes it ready again.
"""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.config import Config
from baikal.hdl.interfaces import memory_translation
from baikal.hdl.lib.checks import check
from baikal.hdl.lib.masks import only
from baikal.hdl.lib.ram import Ram
from baikal.hdl.lib.streams import flow, wire
from baikal.hdl.sm import layouts
from baikal.hdl.sm.layouts import ROUTE_BITS, Action, Route


def fronts(config: Config) -> wiring.Signature:
    """What the pickers know of the warps. Each member is a set of them."""
    warps = config.all_warps
    return wiring.Signature(
        {
            # Strobes: these have become ready for that picker.
            "for_lanes": Out(warps),
            "for_memory": Out(warps),
            "for_side": Out(warps),
            "route": Out(warps).array(ROUTE_BITS),  # levels: each bit of the front instruction's route
            "odd": Out(warps),  # level: the oldest instruction lies in the slot for odd addresses
        }
    )


def routed_to(planes: Any, route: int) -> Value:
    """The set of warps whose front instruction has this route."""
    warps = planes[0] if route & 1 else ~planes[0]
    for bit in range(1, ROUTE_BITS):
        warps &= planes[bit] if route >> bit & 1 else ~planes[bit]
    return warps


class Window(wiring.Component):
    """Says when each warp may fetch and when it may issue. The instructions lie in `InstructionBuffer`."""

    def __init__(self, config: Config) -> None:
        self._config = config
        warps = config.all_warps
        super().__init__(
            {
                "i": In(flow(layouts.decoded(config))),
                "issued": In(flow(layouts.issued(config))),
                "o": Out(fronts(config)),
                "wake": Out(warps),  # strobes: these warps may fetch
                "prefetching": In(1),  # level: without it a warp fetches only when both its slots are free
                # To and from the scoreboard.
                "entering": Out(warps),  # strobe: the warp on `i`, if its instruction comes to the front
                "advancing": Out(warps),  # strobe: the warp on `issued`, if its next one does
                "blocked": In(warps),  # level, from the cycle after either
                # From the memory pipe and the front end.
                "translation": In(flow(memory_translation(config))),
                "replay": In(1),  # strobe
                # To the observer. Levels.
                "buffered": Out(warps),  # an instruction is at the front
                "translating": Out(warps),  # an access has left it, and holds the warp
                "parked": Out(warps),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        warps, front, held = self._config.all_warps, self.buffered, self.translating
        decoded, issued, answer = self.i.p.instruction, self.issued.p, self.translation.p
        arriving = wire(m, only(self.i.p.warp, warps, self.i.valid), "arriving")
        # An access that is replayed has left the front before.
        leaving = wire(m, only(issued.tag.warp, warps, self.issued.valid & issued.last) & ~held, "leaving")
        translated = wire(m, only(answer.warp, warps, self.translation.valid), "translated")
        passed = wire(m, Mux(answer.park, 0, translated), "passed")
        holding = wire(m, Mux(issued.instruction.awaits_translation, leaving, 0), "holding")

        behind = Signal(warps)
        next_front = wire(m, arriving | behind | (front & ~leaving), "next_front")
        next_behind = wire(m, (behind | (arriving & front)) & ~leaving, "next_behind")
        next_held = wire(m, (held & ~passed) | holding, "next_held")
        m.d.sync += [front.eq(next_front), behind.eq(next_behind), held.eq(next_held)]
        m.d.comb += [self.entering.eq(arriving & (~front | leaving)), self.advancing.eq(behind & leaving)]
        check(m, (arriving & (behind | (front & held))) == 0, "an instruction came for a warp with both slots taken")
        check(m, (translated & ~held) == 0, "a translation came for a warp that awaited none")

        follows = Signal(warps)  # the last instruction is followed by the next, which has not been asked for
        wanted = wire(m, follows | Mux(decoded.action == Action.NONE, arriving, 0), "wanted")
        full = wire(m, Mux(self.prefetching, next_behind | (next_front & next_held), next_front | next_held), "full")
        m.d.sync += follows.eq(wanted & full)
        m.d.comb += self.wake.eq(wanted & ~full)

        first = wire(m, arriving & ~front & ~held, "first")
        retiring = (leaving & ~holding) | passed
        m.d.sync += self.o.odd.eq(((self.o.odd ^ retiring) & ~first) | Mux(decoded.pc[0], first, 0))
        self._keep_routes(m)
        self._make_ready(m, self.blocked | (held & ~passed), Mux(answer.park, translated, 0))
        return m

    def _keep_routes(self, m: Module) -> None:
        latest = Ram(m, "latest_routes", ROUTE_BITS, self._config.all_warps)
        latest.write(self.i.valid, self.i.p.warp, self.i.p.instruction.route)
        new, prefetched = self.i.p.instruction.route, latest.peek(self.issued.p.tag.warp)
        for bit, plane in enumerate(self.o.route):
            kept = plane & ~self.entering & ~self.advancing
            m.d.sync += plane.eq(kept | Mux(new[bit], self.entering, 0) | Mux(prefetched[bit], self.advancing, 0))

    def _make_ready(self, m: Module, stalled: Value, parking: Value) -> None:
        """Hands each front instruction to its picker, once nothing has it `stalled`."""
        waiting = Signal.like(self.parked)
        freed = wire(m, waiting & ~stalled, "freed")
        replayed = wire(m, Mux(self.replay, self.parked, 0), "replayed")
        m.d.sync += [
            waiting.eq((waiting & ~freed) | self.entering | self.advancing),
            self.parked.eq((self.parked & ~replayed) | parking),
        ]
        lanes = routed_to(self.o.route, Route.PIPE_A) | routed_to(self.o.route, Route.PIPE_B)
        memory = routed_to(self.o.route, Route.MEMORY)
        m.d.comb += [
            self.o.for_lanes.eq(freed & lanes),
            self.o.for_memory.eq((freed & memory) | replayed),
            self.o.for_side.eq(freed & ~lanes & ~memory),
        ]
