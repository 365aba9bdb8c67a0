"""Two slots in a chain, with an Amaranth core and a Verilog one, each on a clock of its own."""

import random

import cocotb
import pytest
from amaranth import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from cocotb.triggers import ClockCycles, First, RisingEdge

from baikal.hdl.slot import Slot
from baikal.hdl.slot.shell import BUFFER_WORDS
from baikal.tools import cores
from cocotb_tests.slot.bench import CORES, Clocks, mixed, summed
from cocotb_tests.support import StreamDriver, StreamMonitor, parameters, run_bench, start, until


class Chain(wiring.Component):
    clocks: In(1).array(2)
    inputs: In(stream.Signature(128)).array(2)
    results: Out(stream.Signature(128))
    flush: In(1)
    timeout_cycles: In(32)
    silent: Out(2)
    core_is_offered: Out(1)

    def __init__(self):
        self._cores = [cores.load(name) for name in CORES]
        self.verilog_sources = self._cores[1].verilog_sources
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        m.submodules.first, m.submodules.second = first, second = [Slot(core) for core in self._cores]
        for ours, theirs in zip([*self.inputs, self.results], [*first.inputs, second.results]):
            wiring.connect(m, wiring.flipped(ours), theirs)
        wiring.connect(m, first.results, second.inputs[0])
        for slot, clock, silent in zip((first, second), self.clocks, self.silent):
            m.d.comb += [slot.core_clk.eq(clock), slot.flush.eq(self.flush), silent.eq(slot.silent)]
            m.d.comb += slot.timeout_cycles.eq(self.timeout_cycles)
        m.d.comb += self.core_is_offered.eq(self._cores[0].input0.tvalid | self._cores[0].input1.tvalid)
        return m


def words(events):
    return [int.from_bytes(event[at : at + 16], "little") for event in events for at in range(0, len(event), 16)]


def draw(count):
    """The words of both inputs, and of the results."""
    events = [(random.randbytes(16), random.randbytes(32)) for _ in range(count)]
    return *map(words, zip(*events)), words(summed(mixed(*event)) for event in events)


async def begin(dut):
    starting = cocotb.start_soon(start(dut))
    await RisingEdge(dut.clk)
    clocks = Clocks(dut.clocks0, dut.clocks1)
    await starting
    dut.timeout_cycles.value = 500
    return clocks, [StreamDriver(dut, f"inputs{n}") for n in range(2)], StreamMonitor(dut, "results")


async def late(dut, driver, items, cycles):
    await ClockCycles(dut.clk, cycles)
    driver.extend(items)


@cocotb.test()
async def no_event_is_lost_or_reordered(dut):
    clocks, drivers, monitor = await begin(dut)
    for _ in range(parameters().events // 100):
        *inputs, expected = draw(100)
        for port in (*drivers, monitor):
            port.stall = random.choice((0, 0.3, 0.8))
        for driver, items in zip(drivers, inputs):
            cocotb.start_soon(late(dut, driver, items, random.randint(1, 300)))
        assert await monitor.take(len(expected)) == expected
        clocks.change()
    await ClockCycles(dut.clk, 200)
    assert len(monitor.items) == 2 * parameters().events and not dut.silent.value


@cocotb.test()
async def full_buffers_lose_nothing(dut):
    _, drivers, monitor = await begin(dut)
    *inputs, expected = draw(2 * BUFFER_WORDS + 100)
    monitor.stall = 1
    for driver, items in zip(drivers, inputs):
        driver.extend(items)
    await until(dut, lambda: len(drivers[1].cycles) >= 4 * BUFFER_WORDS, timeout=200_000)
    await ClockCycles(dut.clk, 1000)
    assert not dut.inputs1_ready.value
    monitor.stall = 0
    assert await monitor.take(len(expected)) == expected and not dut.silent.value


@cocotb.test()
async def an_event_waits_for_its_last_word_however_late(dut):
    _, drivers, monitor = await begin(dut)
    narrow, wide, expected = draw(1)
    await ClockCycles(dut.clk, 100)
    drivers[0].extend(narrow)
    drivers[1].append(wide[0])
    offered = RisingEdge(dut.core_is_offered)
    assert await First(offered, ClockCycles(dut.clk, 700)) is not offered
    assert not dut.silent.value
    drivers[1].append(wide[1])
    assert await monitor.take(2) == expected


@cocotb.test()
async def a_stopped_clock_times_out_and_a_flush_drops_what_was_left(dut):
    clocks, drivers, monitor = await begin(dut)
    for _ in range(4):
        *inputs, expected = draw(3)
        for driver, items in zip(drivers, inputs):
            driver.extend(items)
        assert await monitor.take(len(expected)) == expected
        clocks.stop()
        for driver, items in zip(drivers, draw(2)):
            driver.extend(items)
        assert 500 <= await until(dut, lambda: dut.silent.value == 0b01) <= 510
        dut.flush.value = 1
        await RisingEdge(dut.clk)
        dut.flush.value = 0
        await ClockCycles(dut.clk, random.randint(1, 40))
        clocks.change()


def test_chain():
    run_bench(Chain(), __file__, tests="^(?!.*full_buffers)", events=200)


@pytest.mark.full
def test_ten_thousand_events():
    run_bench(Chain(), __file__, events=10_000)
