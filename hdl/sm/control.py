"""Executes control instructions and chooses which threads of a warp run, as `arch.opcodes.DIVERGENCE` specifies.

An instruction divides the active threads in two: the movers, which execute it, and the rest. If one of these is empty
and no other threads are parked, the warp just goes on, and the unit takes two cycles. Otherwise the warp diverges: both
are parked in `Groups`, which is then searched for the threads that run next. With four threads:

    1  @p bra 4     p holds in 0 and 1. They are parked at 4, and 2 and 3 at 2. The lowest address runs: 2 and 3
    2  ...
    3  ...
    4  (join) ...   2 and 3 are parked here before they execute it. The search finds both groups: reconvergence

A thread at a `sync` or a barrier is parked as `waiting`, and left out of the search until its peers have come. Now and
then a loop's branch parks its threads as `yielded`, so that a thread that spins on a lock lets the holder run.

One state machine serves all the warps, an *event* at a time: a control instruction whose operand is known.
"""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from baikal.arch import isa, modifiers
from baikal.arch.config import WARP_SIZE, Config
from baikal.arch.faults import Cause
from baikal.hdl.interfaces import Fault
from baikal.hdl.lib.checks import check, checking
from baikal.hdl.lib.fifo import Fifo
from baikal.hdl.lib.masks import index_of, lowest, only
from baikal.hdl.lib.ram import Ram
from baikal.hdl.lib.streams import flow, taken, wire
from baikal.hdl.sm import layouts
from baikal.hdl.sm.barriers import Barriers
from baikal.hdl.sm.groups import Groups, Search, inspection
from baikal.hdl.sm.layouts import Action


class _Threads(data.Struct):
    """A warp's state. Of a parked group, `waiting` and `yielded` need only be right for the leader."""

    live: WARP_SIZE
    """The threads that have not exited."""
    active: WARP_SIZE
    leaders: WARP_SIZE
    """The lowest thread of each parked group. Without any, the warp is converged."""
    waiting: WARP_SIZE
    yielded: WARP_SIZE
    depth: isa.DEPTH_BITS
    yielding_branches: range(isa.YIELD_PERIOD)


class Control(wiring.Component):
    """The control unit, which also starts new warps. Without divergence, `resume` follows an event by `LATENCY`."""

    LATENCY = 3
    MOST_CYCLES = 6 + 2 * (Groups.LATENCY + WARP_SIZE) + Barriers.PERIOD
    """For one event: the steps from DIVIDE to a repeated CHOOSE, two searches of 32 groups, and its arrival."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._event = Signal(layouts.control_event(config), name="event", reset_less=True)
        self._state = Signal(_Threads, name="state", reset_less=True)
        self._pc = Signal(isa.PC_BITS, name="pc", reset_less=True)
        self._arrives = Signal(name="arrives", reset_less=True)
        super().__init__(
            {
                "i": In(flow(layouts.control_event(config))),
                "launch": In(stream.Signature(layouts.launch(config))),
                "resume": Out(flow(layouts.resume(config))),  # strobe
                "wake": Out(config.all_warps),  # strobes
                "sleeps": Out(flow(isa.PC_BITS)),  # with `resume`: all the live threads wait, the last of them here
                "arrival": Out(stream.Signature(layouts.arrival(config))),
                "exited": Out(1),  # strobe: an arrival has been taken that ends its warp
                "fault": Out(flow(Fault)),  # strobe
                "inspect": In(inspection(config)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        event, state = self._event, self._state
        # A warp waits for its event, so a place for each warp means that the queue is never full.
        m.submodules.queue = queue = Fifo(event.shape(), 1 << ceil_log2(self._config.all_warps), pushes_back=False)
        m.submodules.groups = groups = Groups(self._config)
        wiring.connect(m, wiring.flipped(self.i), queue.i)
        wiring.connect(m, wiring.flipped(self.inspect), groups.inspect)
        m.d.comb += groups.warp.eq(event.warp)

        finishes = Signal()
        states = Ram(m, "states", _Threads, self._config.all_warps)
        states.write(finishes, event.warp, state)
        head = queue.o.p
        stored = states.peek(head.warp)

        def begin() -> None:
            """Takes up a new warp, or else the next event."""
            m.d.sync += self._arrives.eq(0)
            m.d.comb += [self.launch.ready.eq(1), queue.o.ready.eq(~self.launch.valid)]
            m.d.sync += [event.eq(head), state.eq(stored)]
            with m.If(self.launch.valid):
                threads = self.launch.p.threads
                m.d.sync += [state.eq(0), state.live.eq(threads), state.active.eq(threads)]
                m.d.sync += [event.warp.eq(self.launch.p.warp), self._pc.eq(0)]
                m.next = "FINISH"
            with m.Elif(queue.o.valid):
                m.next = "DIVIDE"
            with m.Else():
                m.next = "IDLE"

        with m.FSM():
            with m.State("IDLE"):
                begin()
            self._divide(m, groups)
            self._release(m, groups)
            self._choose(m, groups)
            with m.State("FINISH"):
                self._finish(m, finishes)
                with m.If(finishes):
                    begin()
            with m.State("FAULT"):
                m.d.comb += self.fault.valid.eq(1)
                m.next = "IDLE"
        self._describe(m)
        if checking():
            self._check_duration(m)
        return m

    def _check_duration(self, m: Module) -> None:
        """The debugger takes the SM for stopped if no warp resumes for a time that it derives from `MOST_CYCLES`."""
        cycles = Signal(range(self.MOST_CYCLES + 1))
        begins = self.launch.ready
        m.d.sync += cycles.eq(Mux(begins, 0, cycles + 1))
        check(m, cycles < self.MOST_CYCLES, "the control unit took more than MOST_CYCLES over one event")

    def _divide(self, m: Module, groups: Groups) -> None:
        """Sends the movers and the rest on their ways: straight on if the warp stays whole, else into `groups`."""
        event, state = self._event, self._state
        action, branch = event.action, modifiers.Branch(event.modifiers)
        jumps = wire(m, action.as_value().matches(Action.JUMP, Action.CALL, Action.RETURN), "jumps")
        waits = wire(m, action.as_value().matches(Action.SYNC, Action.BARRIER), "waits")
        converged = wire(m, state.leaders == 0, "converged")
        only_if_diverged = (action == Action.JUMP) & branch.diverged
        skipped = wire(m, (action == Action.CHOOSE) | (only_if_diverged & converged), "skipped")
        moves = wire(m, ~skipped & event.threads.any(), "moves")
        counts = wire(m, (action == Action.JUMP) & branch.yields, "counts")

        following = wire(m, (event.pc + 1)[: isa.PC_BITS], "following")
        movers_pc = wire(m, Mux(jumps, event.value[: isa.PC_BITS], following), "movers_pc")
        movers_depth = Signal.like(state.depth)
        rest_stays = (action == Action.CHOOSE) | (event.split & ~skipped)
        rest_pc = wire(m, Mux(rest_stays, event.pc, following), "rest_pc")
        m.d.comb += movers_depth.eq(state.depth + (action == Action.CALL) - (action == Action.RETURN))
        m.d.comb += groups.awaited.eq(Mux(action == Action.BARRIER, -1, event.value))

        with m.State("DIVIDE"):
            with m.If(moves & counts):
                m.d.sync += state.yielding_branches.eq(state.yielding_branches + 1)
            with m.If((action == Action.ILLEGAL) | ((action == Action.TRAP) & moves)):
                m.next = "FAULT"
            with m.Elif(converged & ~moves):
                m.d.sync += self._pc.eq(rest_pc)
                m.next = "FINISH"
            with m.Elif(converged & (event.threads == state.active)):
                m.d.sync += [self._pc.eq(movers_pc), state.depth.eq(movers_depth)]
                m.d.sync += self._arrives.eq(action == Action.BARRIER)
                with m.If(action == Action.EXIT):
                    m.d.sync += state.live.eq(0)
                m.next = "FINISH"
            with m.Elif(moves):
                m.next = "PARK_MOVERS"
            with m.Else():
                m.d.sync += event.threads.eq(0)
                m.next = "PARK_REST"

        park = groups.park
        with m.State("PARK_MOVERS"):
            m.d.comb += [park.p.threads.eq(event.threads), park.p.pc.eq(movers_pc), park.p.depth.eq(movers_depth)]
            m.d.sync += state.active.eq(state.active & ~event.threads)
            with m.If(action == Action.EXIT):
                m.d.sync += state.live.eq(state.live & ~event.threads)
            with m.Else():
                m.d.comb += park.valid.eq(1)
                m.d.sync += state.leaders.eq(state.leaders | groups.leader)
            with m.If(waits):
                m.d.sync += state.waiting.eq(state.waiting | event.threads)
            with m.If(counts & (state.yielding_branches == 0)):
                m.d.sync += state.yielded.eq(state.yielded | event.threads)
            m.next = "PARK_REST"

        with m.State("PARK_REST"):
            m.d.comb += [park.p.threads.eq(state.active), park.p.pc.eq(rest_pc), park.p.depth.eq(state.depth)]
            m.d.comb += park.valid.eq(state.active.any())
            m.d.sync += state.leaders.eq(state.leaders | groups.leader)
            with m.If(event.threads.any() & (waits | (action == Action.EXIT))):
                m.next = "VISIT_WAITERS"
            with m.Else():
                m.next = "CHOOSE"

    def _release(self, m: Module, groups: Groups) -> None:
        """Ends a wait when its last thread has come, or all of them when an exit may have made one complete."""
        state, exits = self._state, self._event.action == Action.EXIT
        with m.State("VISIT_WAITERS"):
            m.d.comb += [
                groups.search.valid.eq(1),
                groups.search.p.kind.eq(Mux(exits, Search.REWIND, Search.PEERS)),
                groups.search.p.leaders.eq(state.leaders & state.waiting),
            ]
            m.next = "RELEASE"
        with m.State("RELEASE"), m.If(groups.done):
            with m.If(exits):
                m.d.sync += state.waiting.eq(0)
            with m.Elif((groups.awaited & state.live & ~groups.found.threads) == 0):
                m.d.sync += state.waiting.eq(state.waiting & ~groups.found.threads)
                m.d.sync += self._arrives.eq(self._event.action == Action.BARRIER)
            m.next = "CHOOSE"

    def _choose(self, m: Module, groups: Groups) -> None:
        """Activates the groups that run first. The yielded ones have their turn when no other is ready."""
        state, found = self._state, groups.found
        ready = wire(m, state.leaders & ~state.waiting & ~state.yielded, "ready")
        with m.State("CHOOSE"):
            with m.If((ready == 0) & state.yielded.any()):
                m.d.sync += state.yielded.eq(0)
            with m.Else():
                m.d.comb += [groups.search.valid.eq(1), groups.search.p.leaders.eq(ready)]
                m.next = "ACTIVATE"
        with m.State("ACTIVATE"), m.If(groups.done):
            m.d.sync += [
                self._pc.eq(found.pc),
                state.depth.eq(found.depth),
                state.active.eq(found.threads),
                state.leaders.eq(state.leaders & ~found.threads),
            ]
            m.next = "FINISH"

    def _finish(self, m: Module, finishes: Signal) -> None:
        """Resumes the warp, once `Barriers` has taken its arrival if it has one.

        With no active thread left among live ones, the program has deadlocked, and the warp sleeps on.
        """
        state, arrival = self._state, self.arrival
        m.d.comb += [
            arrival.valid.eq(self._arrives | arrival.p.exits),
            finishes.eq(~arrival.valid | arrival.ready),
            self.resume.valid.eq(finishes),
        ]
        runs = state.active.any() & ~arrival.p.exits & ~(self._arrives & arrival.p.waits)
        m.d.comb += self.wake.eq(only(self._event.warp, self._config.all_warps, finishes & runs))
        m.d.comb += [self.sleeps.valid.eq(finishes & ~runs & ~arrival.p.exits), self.sleeps.p.eq(self._event.pc)]

    def _describe(self, m: Module) -> None:
        """Drives the outputs' payloads, which are the same in every state."""
        event, state = self._event, self._state
        resume, arrival, fault = self.resume.p, self.arrival.p, self.fault.p
        m.d.comb += [
            resume.warp.eq(event.warp),
            resume.pc.eq(self._pc),
            resume.active.eq(state.active),
            resume.live.eq(state.live),
            resume.diverged.eq(state.leaders.any()),
            arrival.warp.eq(event.warp),
            arrival.exits.eq(state.live == 0),
            arrival.waits.eq(~modifiers.Barrier(event.modifiers[:1]).arrive),
            arrival.barrier.eq(event.value),
            arrival.expected.eq(event.value[len(arrival.barrier) :]),
            self.exited.eq(taken(self.arrival) & arrival.exits),
            fault.cause.eq(Mux(event.action == Action.TRAP, Cause.TRAP, Cause.ILLEGAL_INSTRUCTION)),
            fault.warp.eq(event.warp),
            fault.lane.eq(index_of(wire(m, lowest(event.threads), "first_mover"))),
            fault.pc.eq(event.pc),
            fault.address.eq(event.value),
        ]
