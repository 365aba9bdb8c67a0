"""Proofs, for any behaviour of the masters and the memory that keeps to the rules of AXI."""

import pytest
from amaranth import Assert, Assume, Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from baikal.arch.config import PRIORITIES, URGENT
from baikal.hdl.fabric import MemoryPort
from baikal.hdl.lib.arbiter import SCHEDULE, Arbiter
from baikal.hdl.lib.streams import taken
from cocotb_tests.support.formal import Counterexample, assert_held, assume_held, prove

WATCHED_BITS = 16
"""How many low bits of each AXI signal are proved to hold. The rest of a wide one takes the same path."""


class BoundedWait(wiring.Component):
    """No request of `priority` sees more than `turns` turns of others end, and no channel idles for two cycles."""

    def __init__(self, arbiter, priority, turns):
        self._arbiter, self._priority, self._turns = arbiter, priority, turns
        members = arbiter.signature.members
        super().__init__({"requests": members["requests"], "priorities": members["priorities"], "ready": In(1)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.arbiter = arbiter = self._arbiter
        owner_asks = self.requests.bit_select(arbiter.owner, 1)
        m.d.comb += [arbiter.requests.eq(self.requests), arbiter.done.eq(self.ready & owner_asks)]
        idled = Signal()
        m.d.sync += idled.eq(self.requests.any() & ~owner_asks)
        m.d.comb += Assert(~idled | owner_asks, "the channel stays idle")
        for number, (asks, priority) in enumerate(zip(self.requests, self.priorities)):
            served = arbiter.done & (arbiter.owner == number)
            m.d.comb += [arbiter.priorities[number].eq(priority), Assume(priority < PRIORITIES)]
            assume_held(m, f"request_{number}", asks, served, priority)
            waited = Signal(range(self._turns + 2), name=f"waited_{number}")
            m.d.sync += waited.eq(0)
            with m.If(asks & ~served & (priority == self._priority)):
                m.d.sync += waited.eq(waited + arbiter.done)
            m.d.comb += Assert(waited <= self._turns, "a master waits too long")
        return m


def worst_wait(masters, priority):
    """In turns of others."""
    return {0: 8, 1: 4, URGENT: 2}[priority] * (masters - 1)


@pytest.mark.parametrize("priority", range(PRIORITIES))
@pytest.mark.parametrize(
    "masters", [3, pytest.param(2, marks=pytest.mark.full), pytest.param(4, marks=pytest.mark.full)]
)
def test_the_wait_is_bounded(masters, priority):
    prove(BoundedWait(Arbiter(masters), priority, worst_wait(masters, priority)))


def test_strict_priority_fails_the_proof():
    with pytest.raises(Counterexample, match="a master waits too long"):
        prove(BoundedWait(Arbiter(3, schedule=[URGENT] * len(SCHEDULE)), 0, worst_wait(3, 0)))


class AxiRules(wiring.Component):
    """The port holds what it offers, and sends the transfers of each write unbroken, as many as its address says.

    The memory here takes a write's address with its last transfer, as AXI allows, which pairs the two for the proof.
    """

    def __init__(self, *, masters_count_transfers=True):
        self._masters_count_transfers = masters_count_transfers
        self._port = MemoryPort(readers=2, writers=2)
        members = self._port.signature.members
        super().__init__({name: members[name] for name in ("readers", "writers", "bus")})

    def elaborate(self, platform):
        m = Module()
        m.submodules.port = port = self._port
        for outside, inside in zip([*self.readers, *self.writers, self.bus], [*port.readers, *port.writers, port.bus]):
            wiring.connect(m, wiring.flipped(outside), inside)
        bus = self.bus
        for channel in ("ar", "aw", "w"):
            fields = [name for name in bus.signature.members if name.startswith(channel) and name[-5:] != "ready"]
            payload = Cat(getattr(bus, name)[:WATCHED_BITS] for name in fields)
            assert_held(m, channel, getattr(bus, f"{channel}valid"), getattr(bus, f"{channel}ready"), payload)

        for number, writer in enumerate(self.writers):
            left = Signal(4, name=f"left_{number}")
            with m.If(taken(writer.w)):
                m.d.sync += left.eq(left - 1)
            with m.If(taken(writer.aw)):
                m.d.sync += left.eq(writer.aw.p.len)
            if self._masters_count_transfers:
                m.d.comb += Assume(writer.w.p.last == (left == 1) | (left == 0) & (writer.aw.p.len == 0))
            m.d.comb += [Assume(writer.aw.p.len < 4), Assume(writer.w.p.data[0] == number)]

        transfer, apart = Signal(4), Signal()
        ends = bus.wvalid & bus.wready & bus.wlast
        with m.If(bus.wvalid & bus.wready):
            m.d.sync += transfer.eq(transfer + 1)
        with m.If(ends):
            m.d.sync += transfer.eq(0)
        with m.If((bus.awvalid & bus.awready) != ends):
            m.d.sync += apart.eq(1)
        with m.If(bus.wvalid & ~apart):
            m.d.comb += [
                Assert(bus.awvalid, "a transfer comes without an address"),
                Assert(bus.wlast == (transfer == bus.awlen), "a write has the wrong number of transfers"),
                Assert(bus.wdata[0] == bus.awid[3], "a transfer of another master enters a write"),
            ]
        return m


def test_the_port_keeps_the_rules_of_axi():
    prove(AxiRules())


@pytest.mark.full
def test_a_master_that_miscounts_fails_the_proof():
    with pytest.raises(Counterexample, match="wrong number of transfers"):
        prove(AxiRules(masters_count_transfers=False))
