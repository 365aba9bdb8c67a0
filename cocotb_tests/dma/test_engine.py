"""The DMA engine. All of memory is compared after every job, so each byte around a range is a guard."""

import itertools
import random

import cocotb
import pytest
from cocotb.triggers import ClockCycles, RisingEdge

from baikal.arch.faults import Cause
from baikal.arch.pages import LARGE_PAGE_BYTES
from baikal.arch.window import HEAP_BASE
from baikal.hdl.dma import DmaEngine
from cocotb_tests.fabric.memory import Memory
from cocotb_tests.mmu.tables import PageTable, invalidate
from cocotb_tests.support import StreamDriver, StreamMonitor, parameters, run_bench, start, until

PAGE = 4096
HALF = 16 * PAGE
END = 2 * HALF + 8 * PAGE
"""Of memory. The page table lies after the two halves."""
LATENCY = 64


class Bench:
    @classmethod
    async def start(cls, dut, **timing):
        await start(dut)
        self = cls()
        self.dut = dut
        self.memory = Memory(dut, ["readers0", "readers1", "writers0", "writers1", "walker"], size=END, **timing)
        self.expected = bytearray(self.memory.contents)
        self.jobs = StreamDriver(dut, "control_job")
        self.faults = StreamMonitor(dut, "control_fault")
        self.table = PageTable(2 * HALF, self.memory.contents, self.expected)
        self.table.map(HEAP_BASE, 0, LARGE_PAGE_BYTES)
        dut.mmu_directory.value = self.table.directory
        await until(dut, lambda: not dut.mmu_invalidating.value)
        return self

    async def submit(self, destination, source, size, *, fill=False, direct=True):
        offset = 0 if direct else HEAP_BASE
        job = {
            "destination": {"address": offset + destination, "direct": direct},
            "source": {"address": source if fill else offset + source, "direct": direct},
            "size_bytes": size,
            "fill": fill,
        }
        await self.jobs.send(job)

    async def finish(self):
        cycles = await until(self.dut, lambda: self.dut.control_idle.value)
        assert self.memory.open == 0
        return cycles

    def check(self, what=""):
        if self.memory.contents != self.expected:
            wrong = [n for n, (a, b) in enumerate(zip(self.memory.contents, self.expected)) if a != b]
            raise AssertionError(f"{what}: {len(wrong)} wrong bytes from {wrong[0]:#x} to {wrong[-1]:#x}")

    def expect_copy(self, destination, source, size):
        self.expected[destination : destination + size] = self.expected[source : source + size]

    async def copy(self, destination, source, size):
        self.expect_copy(destination, source, size)
        return await self._run(destination, source, size, fill=False)

    async def fill(self, destination, size):
        pattern = random.randbytes(4)
        self.expected[destination : destination + size] = (pattern * (size + 1))[destination % 4 :][:size]
        return await self._run(destination, int.from_bytes(pattern, "little"), size, fill=True)

    async def _run(self, destination, source, size, fill):
        await self.submit(destination, source, size, fill=fill, direct=random.random() < 0.5)
        cycles = await self.finish()
        self.check(f"{size} bytes from {source:#x} to {destination:#x}")
        assert not self.faults.items
        return cycles

    async def pulse(self, signal):
        signal.value = 1
        await RisingEdge(self.dut.clk)
        signal.value = 0

    async def halt(self):
        self.dut.control_halt.value = 1
        await RisingEdge(self.dut.clk)
        await self.finish()
        self.dut.control_halt.value = 0
        self.faults.items.clear()


@cocotb.test()
async def every_pair_of_alignments(dut):
    bench = await Bench.start(dut)
    for source, destination in itertools.product(range(16), repeat=2):
        await bench.copy(HALF + 64 * random.randrange(900) + destination, source, random.randrange(1, 50))


@cocotb.test()
@cocotb.parametrize(stall=[0, 0.5])
async def across_page_edges(dut, stall):
    """The bus models refuse a burst that crosses one."""
    bench = await Bench.start(dut, stall=stall)
    cases = list(itertools.product((0, 1, 15, 16, 17, 255, 256), (0, 1, 15, 16, 17, 255, 256), (1, 2, 17, 256, 257)))
    for source, destination, size in random.sample(cases, min(len(cases), 30 * parameters().effort)):
        await bench.copy(HALF + random.randrange(1, 15) * PAGE - destination, PAGE - source, size)
        await bench.fill(HALF + random.randrange(1, 15) * PAGE - destination, size)


@cocotb.test()
@cocotb.parametrize(stall=[0.1, 0.6], latency=[0, 300])
async def long_ranges(dut, stall, latency):
    bench = await Bench.start(dut, stall=stall, latency=latency)
    for _ in range(parameters().effort):
        await bench.copy(HALF + random.randrange(PAGE), random.randrange(PAGE), random.randrange(9000, 10_000))
        await bench.fill(random.randrange(PAGE), random.randrange(5000))


@cocotb.test()
async def every_address_bit_reaches_the_bus(dut):
    """Memory moves to each power of two above its size. It answers any other address with an error."""
    bench = await Bench.start(dut)
    for bit in range(END.bit_length(), 32):
        bench.memory.base = base = 1 << bit
        bench.expect_copy(HALF + 300 * bit, bit, 300)
        await bench.submit(base + HALF + 300 * bit, base + bit, 300)
        await bench.finish()
        bench.check(f"bit {bit}")
    assert not bench.faults.items


@cocotb.test()
async def nothing_to_move(dut):
    bench = await Bench.start(dut)
    await bench.submit(1 << 30, 1 << 31, 0, direct=False)
    assert await bench.finish() <= 3
    assert bench.memory.bursts == 0 and not bench.faults.items


@cocotb.test()
async def latency_and_throughput(dut):
    bench = await Bench.start(dut, latency=LATENCY)
    await bench.submit(0, 0, 16, direct=False)  # for the TLB
    await bench.finish()
    small = await bench.copy(HALF, 0, 16)
    size = 8 * PAGE
    aligned = await bench.copy(HALF, 0, size)
    skewed = await bench.copy(HALF + 7, 100, size)
    filled = await bench.fill(3, size)
    dut._log.info(f"16 bytes: {small} cycles; {size}: {aligned} aligned, {skewed} not, {filled} filled")
    assert small <= 2 * LATENCY + 20
    assert size / (aligned - small) >= 31
    assert size / (skewed - small) >= 26
    assert size / (filled - small) >= 31


@cocotb.test()
@cocotb.parametrize(side=["source", "destination"])
async def parks_at_an_unmapped_page(dut, side):
    bench = await Bench.start(dut, stall=0.2)
    end = HALF + PAGE
    bench.table.map_range(HEAP_BASE, 0, end)
    destination, source = (5, end - 700) if side == "source" else (end - 700, 5)
    await bench.submit(destination, source, 1000, direct=False)
    for _ in range(2):
        (fault,) = await bench.faults.take(1)
        assert (fault.cause, fault.address) == (Cause.UNMAPPED, HEAP_BASE + end)
        await ClockCycles(dut.clk, 150)
        bench.expect_copy(destination, source, 700)
        bench.check()
        assert not dut.control_idle.value
        if len(bench.faults.items) == 2:
            bench.table.map(HEAP_BASE + end, end)
        await bench.pulse(dut.control_replay)
    await bench.finish()
    bench.expect_copy(destination, source, 1000)
    bench.check()
    assert len(bench.faults.items) == 2


@cocotb.test()
async def below_the_heap_is_unmapped(dut):
    bench = await Bench.start(dut)
    await bench.submit(-1, 0, 100, fill=True, direct=False)
    (fault,) = await bench.faults.take(1)
    assert (fault.cause, fault.address) == (Cause.UNMAPPED, HEAP_BASE - 1)
    await bench.halt()
    bench.check()
    await bench.copy(HALF, 1, 100)


@cocotb.test()
async def permissions(dut):
    bench = await Bench.start(dut)
    bench.table.map(HEAP_BASE, 0, writable=False)
    bench.table.map(HEAP_BASE + PAGE, PAGE, readable=False)
    for destination, source, culprit in ((100, 0, 100), (PAGE + 100, PAGE, PAGE)):
        await bench.submit(destination, source, 10, direct=False)
        await until(dut, lambda: bench.faults.items)
        assert [(fault.cause, fault.address) for fault in bench.faults.items] == [(Cause.UNMAPPED, HEAP_BASE + culprit)]
        await bench.halt()
    await bench.submit(PAGE, 0, 10, direct=False)
    await bench.finish()
    await bench.submit(PAGE + 4, 0, 4, fill=True, direct=False)
    await bench.finish()
    bench.expect_copy(PAGE, 0, 10)
    bench.expected[PAGE + 4 : PAGE + 8] = bytes(4)
    bench.check()


@cocotb.test()
async def a_page_table_that_cannot_be_read(dut):
    bench = await Bench.start(dut)
    dut.mmu_directory.value = 1 << 30
    await bench.submit(HALF, 0, 100, direct=False)
    assert (await bench.faults.take(1))[0].cause == Cause.BUS_ERROR
    await bench.halt()
    bench.check()


@cocotb.test()
async def an_invalidation_waits_for_the_old_pages(dut):
    """The destination moves in the middle of a copy. Each byte must reach one of the two places."""
    bench = await Bench.start(dut, stall=0.3, latency=700)
    size, moved = 4 * PAGE, HALF + 8 * PAGE
    bench.table.map_range(HEAP_BASE, 0, 2 * HALF)
    await bench.submit(HALF, 0, size, direct=False)
    await until(dut, lambda: bench.memory.bursts > 6)
    bench.table.map_range(HEAP_BASE + HALF, moved, size)
    await invalidate(dut)
    old = bench.memory.contents[HALF : HALF + size]
    done = next(at for at in range(0, size, 256) if old[at : at + 256] != bench.expected[at : at + 256])
    await until(dut, lambda: dut.control_idle.value, timeout=50_000)
    assert done
    bench.expect_copy(HALF, 0, done)
    bench.expect_copy(moved + done, done, size - done)
    bench.check()


@cocotb.test()
@cocotb.parametrize(side=["source", "destination"])
async def bus_error(dut, side):
    """What could not be read is never written."""
    bench = await Bench.start(dut, stall=0.2)
    outside = END
    await bench.submit(*((0, outside) if side == "source" else (outside, 0)), 1 << 30)
    assert (await bench.faults.take(1))[0].cause == Cause.BUS_ERROR
    await until(dut, lambda: bench.memory.open == 0)
    await ClockCycles(dut.clk, 50)
    assert not dut.control_idle.value
    await bench.halt()
    await bench.copy(HALF, 1, 600)


@cocotb.test()
async def halt_at_any_moment(dut):
    bench = await Bench.start(dut, stall=0.3, latency=10)
    for delay in [*range(12), *random.sample(range(12, 200), 4 * parameters().effort)]:
        destination, source, size = HALF + random.randrange(PAGE), random.randrange(PAGE), 2000
        await bench.submit(destination, source, size)
        await ClockCycles(dut.clk, delay)
        await bench.halt()
        for n in range(size):
            if bench.memory.contents[destination + n] == bench.expected[source + n]:
                bench.expect_copy(destination + n, source + n, 1)
        await bench.copy(HALF + 2 * PAGE + random.randrange(PAGE), 3, 300)


@pytest.mark.parametrize("effort", [1, pytest.param(10, marks=pytest.mark.full)])
def test_engine(effort):
    run_bench(DmaEngine(), __file__, effort=effort)
