"""A proof that the AXI4-Lite slave keeps the rules of the handshake, for any master that keeps them too."""

import pytest
from amaranth import Assert, Cat, Module, Signal
from amaranth.lib import wiring

from baikal.arch.registers import REGISTERS, Access
from baikal.hdl.axi import Response
from baikal.hdl.frontend.register_block import RegisterBlock
from cocotb_tests.support.formal import Counterexample, assert_held, assert_within, assume_held, count, expose, prove

READ_CYCLES = WRITE_CYCLES = 3
"""From a request to its response."""


class SlaveRules(wiring.Component):
    def __init__(self, *, read_cycles=READ_CYCLES, write_cycles=WRITE_CYCLES, master_holds=True):
        self._read_cycles, self._write_cycles, self._master_holds = read_cycles, write_cycles, master_holds
        self._block = RegisterBlock({each: each.offset for each in REGISTERS if each.access is Access.CONSTANT})
        super().__init__(self._block.signature)

    def elaborate(self, platform):
        m = Module()
        m.submodules.block = self._block
        expose(m, self, self._block)
        bus = self.bus
        if self._master_holds:
            assume_held(m, "AW", bus.awvalid, bus.awready, Cat(bus.awaddr, bus.awprot))
            assume_held(m, "W", bus.wvalid, bus.wready, Cat(bus.wdata, bus.wstrb))
            assume_held(m, "AR", bus.arvalid, bus.arready, Cat(bus.araddr, bus.arprot))
        assert_held(m, "B", bus.bvalid, bus.bready, bus.bresp)
        assert_held(m, "R", bus.rvalid, bus.rready, Cat(bus.rdata, bus.rresp))

        read, written = bus.rvalid & bus.rready, bus.bvalid & bus.bready
        reads = count(m, "reads", bus.arvalid & bus.arready, read, most=1)
        addresses = count(m, "addresses", bus.awvalid & bus.awready, written, most=1)
        words = count(m, "words", bus.wvalid & bus.wready, written, most=1)
        m.d.comb += [
            Assert(~bus.rvalid | reads.any(), "R answers no read"),
            Assert(~bus.bvalid | addresses.any() & words.any(), "B answers no complete write"),
            Assert((bus.rresp == Response.OKAY) & (bus.bresp == Response.OKAY), "a response is not OKAY"),
        ]

        # Neither response waits for its READY, or for the other direction. Only a doorbell's taker holds a write up.
        posts = [getattr(self, each.name.lower()) for each in REGISTERS if each.access is Access.POST]
        posting = Signal()
        m.d.comb += posting.eq(Cat(post.valid for post in posts).any())
        writing = bus.awvalid & bus.wvalid | addresses.any()
        assert_within(m, "a read's response", (bus.arvalid | reads.any()) & ~bus.rvalid, self._read_cycles)
        assert_within(m, "a write's response", writing & ~bus.bvalid, self._write_cycles, paused=posting)
        return m


def test_the_slave_keeps_the_rules_of_axi():
    prove(SlaveRules())


@pytest.mark.full
@pytest.mark.parametrize(
    ("change", "failure"),
    [
        ({"read_cycles": READ_CYCLES - 1}, "a read's response is late"),
        ({"write_cycles": WRITE_CYCLES - 1}, "a write's response is late"),
        ({"master_holds": False}, "B answers no complete write|too many|is late"),
    ],
)
def test_the_proof_can_fail(change, failure):
    with pytest.raises(Counterexample, match=failure):
        prove(SlaveRules(**change))
