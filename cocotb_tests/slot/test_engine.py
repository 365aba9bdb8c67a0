"""Batches from memory through one slot or two, and back."""

import random

import cocotb
import pytest
from cocotb.triggers import ClockCycles, RisingEdge

from baikal.arch.faults import Cause
from baikal.arch.pages import PAGE_BYTES
from baikal.hdl.axi import MAX_BURST_TRANSFERS
from baikal.hdl.slot import SlotEngine
from baikal.hdl.slot.shell import BUFFER_WORDS
from baikal.tools import cores
from cocotb_tests.mmu.tables import PageTable
from cocotb_tests.slot.bench import CORES, Clocks, mixed, summed
from cocotb_tests.support import StreamDriver, StreamMonitor, axi_ram, run_bench, stall_axi, start, until

PAGES = 16
"""For each of the two inputs and the results, scattered over memory."""
AREAS = [(16 + 32 * n) * PAGE_BYTES for n in range(3)]


class Bench:
    async def begin(self, dut):
        starting = cocotb.start_soon(start(dut))
        await RisingEdge(dut.clk)
        self.dut, self.clocks = dut, Clocks(dut.core_clks0, dut.core_clks1)
        await starting
        self.memory = bytearray(random.randbytes(1 << 19))
        self.ram = axi_ram(dut, "bus", mem=self.memory, stall=0.2)
        axi_ram(dut, "walker", mem=self.memory)
        self.table = PageTable(1 << 18, self.memory)
        dut.mmu_directory.value = self.table.directory
        offsets = [area + n * PAGE_BYTES for area in AREAS for n in range(PAGES)]
        for offset, frame in zip(offsets, random.sample(range(len(offsets)), len(offsets))):
            self.table.map(offset, frame * PAGE_BYTES)
        self.batches = StreamDriver(dut, "control_batch")
        self.faults = StreamMonitor(dut, "control_fault")
        dut.control_end_ready.value = 1
        return self

    def places(self, offset, size_bytes):
        return [self.table.find(at).address + at % PAGE_BYTES for at in range(offset, offset + size_bytes)]

    def read(self, offset, size_bytes):
        return bytes(self.memory[at] for at in self.places(offset, size_bytes))

    def plan(self, first, last, events, words_ahead=range(1, 21)):
        """A batch that starts just before the ends of pages, and all of memory as it should be afterwards."""
        a, b, results = (area + PAGE_BYTES - 16 * random.choice(words_ahead) for area in AREAS)
        expected = bytearray(self.memory)
        for n in range(events):
            event = self.read(a + 32 * n, 32) if first else mixed(self.read(a + 16 * n, 16), self.read(b + 32 * n, 32))
            for at, byte in zip(self.places(results + 32 * n, 32), summed(event) if last else event):
                expected[at] = byte
        batch = dict(
            first_slot=first, last_slot=last, events=events, timeout_cycles=600, inputs=[a, b], results=results
        )
        return batch, expected

    async def finish(self, expected):
        await until(self.dut, lambda: self.dut.control_end_valid.value, timeout=300_000)
        assert self.memory == expected

    async def run(self, *shape):
        batch, expected = self.plan(*shape)
        await self.batches.send(batch)
        await self.finish(expected)

    async def halt(self):
        self.dut.control_halt.value = 1
        await until(self.dut, lambda: self.dut.control_idle.value)
        self.dut.control_halt.value = 0


@cocotb.test()
async def every_route_writes_its_results_and_nothing_else(dut):
    bench = await Bench().begin(dut)
    for events in (0, 9, 1, 700):
        for first, last in ((0, 0), (1, 1), (0, 1)):
            bench.clocks.change()  # not afterwards: cocotb never stops a clock that is started as its test ends
            await bench.run(first, last, events)
    assert not bench.faults.items


@cocotb.test()
async def reads_run_ahead_as_far_as_the_buffer_holds(dut):
    """First memory stands still, and then the core. The room of one burst stays free."""
    bench = await Bench().begin(dut)
    await bench.run(1, 1, 1)
    bench.clocks.stop()
    stall_axi(bench.ram, 0)
    requests, answers = bench.ram.read_if.ar_channel, bench.ram.read_if.r_channel
    requests.queue_occupancy_limit, answers.pause = 0, True
    batch, expected = bench.plan(1, 1, BUFFER_WORDS // 2 + 20, words_ahead=[MAX_BURST_TRANSFERS])
    await bench.batches.send(batch | {"timeout_cycles": 0})
    words = 0
    for pause in (True, False):
        answers.pause = pause
        for _ in range(BUFFER_WORDS + 200):
            await RisingEdge(dut.clk)
            words += int(dut.bus_arlen.value) + 1 if dut.bus_arvalid.value and dut.bus_arready.value else 0
        assert words == BUFFER_WORDS - MAX_BURST_TRANSFERS
    bench.clocks.change()
    await bench.finish(expected)


@cocotb.test()
async def a_missing_page_parks_the_batch(dut):
    bench = await Bench().begin(dut)
    batch, expected = bench.plan(0, 1, 24)
    missing = {area + PAGE_BYTES: bench.table.find(area + PAGE_BYTES) for area in AREAS}
    for offset in missing:
        bench.table.unmap(offset)
    await bench.batches.send(batch)
    while missing:
        (fault,) = await bench.faults.take(1)
        assert fault.cause == Cause.UNMAPPED
        bench.table.map(fault.address, missing.pop(fault.address).address)
        dut.control_replay.value = 1
        await RisingEdge(dut.clk)
        dut.control_replay.value = 0
    await bench.finish(expected)


@cocotb.test()
async def failures_are_reported_and_the_next_batch_is_sound(dut):
    bench = await Bench().begin(dut)
    swallowed, _ = bench.plan(1, 1, 3)
    for at in bench.places(swallowed["inputs"][0], 32):
        bench.memory[at] = 0xFF
    for batch, cause, address in (
        (swallowed, Cause.SLOT_TIMEOUT, 1),
        ({**swallowed, "last_slot": 0}, Cause.BAD_COMMAND, 0),
        ({**swallowed, "last_slot": 2}, Cause.BAD_COMMAND, 0),
    ):
        await bench.batches.send(batch)
        (fault,) = await bench.faults.take(1)
        assert (fault.cause, fault.address) == (cause, address)
        await ClockCycles(dut.clk, 20)
        assert not dut.control_idle.value and not dut.control_end_valid.value
        await bench.halt()
        await bench.run(0, 1, 3)


@cocotb.test()
async def a_halt_at_any_moment_leaves_nothing_behind(dut):
    bench = await Bench().begin(dut)
    for _ in range(32):
        await bench.batches.send(bench.plan(0, 1, 40)[0])
        await ClockCycles(dut.clk, random.randint(1, 400))
        await bench.halt()
        await bench.run(0, 1, 2)
        bench.clocks.change()
    assert not bench.faults.items


@pytest.mark.full
def test_engine():
    run_bench(SlotEngine([cores.load(name) for name in CORES]), __file__)
