"""The AXI monitor names each rule that is broken, and lets pass what AXI allows."""

import cocotb
import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In
from cocotb.triggers import ClockCycles, RisingEdge

from baikal.arch.config import PRESETS
from baikal.hdl import emit
from baikal.hdl.core import Core
from baikal.hdl.fabric import bus
from cocotb_tests.support import monitors, run_bench, start
from cocotb_tests.support.bench import ports, reset


class Pins(wiring.Component):
    """The bench drives both ends of a full and of a Lite interface."""

    def __init__(self):
        sides = {"full": bus.axi4(), "lite": bus.axi4_lite()}
        super().__init__(
            {f"{side}_{name}": In(pin.shape) for side, pins in sides.items() for name, pin in pins.members.items()}
        )

    def elaborate(self, platform):
        return Module()


def beat(channel, *, ready=1, **fields):
    usual = {"size": bus.ATTRIBUTES["size"], "burst": bus.ATTRIBUTES["burst"]} if channel in ("aw", "ar") else {}
    return {channel + name: value for name, value in {"valid": 1, "ready": ready, **usual, **fields}.items()}


WRITE = beat("aw") | beat("w", last=1)
LEGAL = [
    [beat("w"), beat("w", last=1), beat("aw", id=5, len=1), beat("b", id=5, ready=0), beat("b", id=5)],
    [beat("aw", id=1), beat("aw", id=2), beat("w", last=1), beat("w", last=1), beat("b", id=2), beat("b", id=1)],
    [beat("ar", id=1, len=1), beat("ar", id=2), beat("r", id=1), beat("r", id=2, last=1), beat("r", id=1, last=1)],
    [beat("ar", addr=0xF00, len=15, ready=0), beat("ar", addr=0xF00, len=15)],
]
ILLEGAL = [
    ("AWVALID fell before the handshake", [beat("aw", ready=0), {}]),
    ("AW changed before the handshake", [beat("aw", ready=0), beat("aw", qos=1)]),
    ("W changed before the handshake", [beat("w", ready=0), beat("w", data=1 << 127)]),
    ("BVALID fell before the handshake", [WRITE, beat("b", ready=0), {}]),
    ("AR changed before the handshake", [beat("ar", ready=0), beat("ar", addr=1 << 32)]),
    ("R changed before the handshake", [beat("ar"), beat("r", last=1, ready=0), beat("r", last=1, data=1)]),
    ("AW is not INCR at full width", [beat("aw", burst=2)]),
    ("AR is not INCR at full width", [beat("ar", size=3)]),
    ("ARADDR is not aligned", [beat("ar", addr=8)]),
    ("AW asks for more than 16 beats", [beat("aw", len=16)]),
    ("AR crosses a 4 KiB boundary", [beat("ar", addr=0xFF0, len=1)]),
    ("WLAST disagrees with AWLEN", [beat("aw", len=1), beat("w", last=1)]),
    ("WLAST disagrees with AWLEN", [beat("aw"), beat("w")]),
    ("WLAST disagrees with AWLEN", [beat("w"), beat("w", last=1), beat("aw")]),
    ("B answers no complete write", [beat("aw"), beat("b")]),
    ("B answers no complete write", [WRITE | beat("b")]),
    ("B answers no complete write", [WRITE, beat("b", id=1)]),
    ("B answers no complete write", [WRITE, beat("b"), beat("b")]),
    ("BRESP is EXOKAY without an exclusive access", [WRITE, beat("b", resp=1)]),
    ("R answers no read", [beat("ar") | beat("r", last=1)]),
    ("R answers no read", [beat("ar", id=1), beat("r", last=1)]),
    ("RLAST disagrees with ARLEN", [beat("ar", len=1), beat("r", last=1)]),
    ("RLAST disagrees with ARLEN", [beat("ar"), beat("r")]),
    ("RRESP is EXOKAY without an exclusive access", [beat("ar"), beat("r", last=1, resp=1)]),
]


async def drive(dut, side, cycles):
    for values in [*cycles, {}]:
        for port in ports():
            if port.name.startswith(side):
                dut[port.name].value = values.get(port.name.removeprefix(f"{side}_"), 0)
        await RisingEdge(dut.clk)
    await RisingEdge(dut.clk)


@cocotb.test()
@cocotb.parametrize(case=[("", cycles) for cycles in LEGAL] + ILLEGAL)
async def the_rule_is_named(dut, case):
    rule, cycles = case
    await reset(dut)
    await drive(dut, "full", cycles)
    assert monitors.broken_rule(dut, "full") == rule


@cocotb.test()
async def valid_must_be_low_out_of_reset(dut):
    await reset(dut)
    dut.rst.value = dut.lite_arvalid.value = 1
    await RisingEdge(dut.clk)
    dut.rst.value = 0
    await ClockCycles(dut.clk, 2)
    assert monitors.broken_rule(dut, "lite") == "ARVALID is high out of reset"


@cocotb.test()
async def lite_has_single_beats_at_any_address(dut):
    await reset(dut)
    await drive(dut, "lite", [beat("ar", addr=0xFFC), beat("r"), beat("w"), beat("aw", addr=4), beat("b")])
    assert not monitors.broken_rule(dut, "lite")


@cocotb.xfail(raises=pytest.RaisesExc(AssertionError, match="broken on lite: R answers no read"))
@cocotb.test()
async def a_broken_rule_fails_any_test(dut):
    await start(dut)
    await drive(dut, "lite", [beat("r")])


def test_monitors():
    run_bench(Pins(), __file__)


def test_every_interface_of_the_core_is_found():
    core = Core(PRESETS["tiny"])
    core._MustUse__used = True
    names = [port.name for port in emit.ports(core)]
    found = monitors.interfaces(names)
    assert list(found) == ["s_axil", "m_axi0", "m_axi1", "m_axi2", "m_axi3"]
    watched = {port for channels in found.values() for fields in channels.values() for port in fields.values()}
    assert set(names) - watched == {"irq", "busy"}
