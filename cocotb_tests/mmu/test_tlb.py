"""The TLB and its walker against the page table that they read."""

import random

import cocotb
from cocotb.triggers import ClockCycles

from baikal.arch.pages import LARGE_PAGE_BYTES, PAGE_BYTES
from baikal.hdl.mmu import Tlb
from baikal.hdl.mmu.tlb import ENTRIES
from cocotb_tests.memory.dram import Dram
from cocotb_tests.mmu.tables import PageTable, invalidate
from cocotb_tests.support import StreamDriver, StreamMonitor, run_bench, start, until

LATENCY = 64


class Bench:
    @classmethod
    async def start(cls, dut, *, stall=0.0, latency=(LATENCY, LATENCY)):
        await start(dut)
        self = cls()
        self.dram = Dram(dut, bytearray(random.randbytes(1 << 17)), [], walker="walker", latency=latency, stall=stall)
        self.table = PageTable(1 << 15, self.dram.contents)
        self.lookups, self.answers = StreamDriver(dut, "i", stall=stall), StreamMonitor(dut, "o", stall=stall)
        self.denied = StreamMonitor(dut, "mmu_denied").items
        dut.mmu_directory.value = self.table.directory
        dut.drained.value = 1
        await until(dut, lambda: not dut.mmu_invalidating.value)
        return self

    async def translate(self, offsets, *, writes=False, grouped=False):
        for n, offset in enumerate(offsets, start=1):
            last = n == len(offsets) or not grouped
            lookup = {"page": offset // PAGE_BYTES, "reads": not writes, "writes": writes, "last": last}
            self.lookups.append({"lookup": lookup, "item": offset})
        answers = await self.answers.take(len(offsets))
        assert [answer.item for answer in answers] == list(offsets)
        return [answer.translation for answer in answers]

    def agrees(self, offset, writes, translation):
        page = self.table.find(offset)
        if page is None or not (page.writable if writes else page.readable):
            return translation.denied
        frame = (page.address + offset % page.size_bytes) // PAGE_BYTES
        large = page.size_bytes == LARGE_PAGE_BYTES
        return translation == {"frame": frame, "slack": page.slack, "large": large, "denied": 0, "bus_error": 0}


@cocotb.test()
@cocotb.parametrize(stall=[0, 0.4])
async def random_tables(dut, stall):
    bench = await Bench.start(dut, stall=stall, latency=(1, 12))
    # Few indices and many tags, so that entries evict each other.
    regions = [LARGE_PAGE_BYTES * (tag << 9 | index) for tag in range(4) for index in (0, 128, 256, 384)]
    random.shuffle(regions)
    places = [(region, LARGE_PAGE_BYTES) for region in regions[:8]]
    places += [(region + PAGE_BYTES * n, PAGE_BYTES) for region in regions[8:] for n in (0, 1, 2, 3, 511)]

    def remap(offset, size):
        rights = {right: random.random() < 0.8 for right in ("readable", "writable")}
        bench.table.map(offset, random.randrange(0, 1 << 32, size), size, slack=random.randrange(size), **rights)

    for _ in range(4):
        for offset, size in random.sample(places, 30):
            remap(offset, size)
        await invalidate(dut)
        for _ in range(12):
            absent = [place for place in places if not bench.table.find(place[0])]
            if absent:
                remap(*random.choice(absent))
            chosen = random.choices(random.sample(places, random.choice((2, 40))), k=20)
            offsets, writes = [offset + random.randrange(size) for offset, size in chosen], random.random() < 0.5
            translations = await bench.translate(offsets, writes=writes, grouped=random.random() < 0.5)
            assert all(bench.agrees(offset, writes, found) for offset, found in zip(offsets, translations))
            denied = {offset // PAGE_BYTES for offset, found in zip(offsets, translations) if found.denied}
            assert {(fault.page, fault.write) for fault in bench.denied} == {(page, writes) for page in denied}
            bench.denied.clear()


@cocotb.test()
async def latency_and_rate(dut):
    bench = await Bench.start(dut)
    bench.table.map(0, 1 << 31, LARGE_PAGE_BYTES)
    bench.table.map_range(LARGE_PAGE_BYTES, 0, 2 * PAGE_BYTES)
    offsets = [0, LARGE_PAGE_BYTES, LARGE_PAGE_BYTES + PAGE_BYTES]
    for offset, walks in zip(offsets, (1, 2, 1)):
        await bench.translate([offset] * 3)
        assert bench.answers.cycles[-3] - bench.lookups.cycles[-3] == 3 + walks * (LATENCY + 2)
        assert bench.answers.cycles[-1] - bench.answers.cycles[-3] == 2
    await bench.translate([*offsets, LARGE_PAGE_BYTES - 1] * 10)
    first = bench.lookups.cycles[-40]
    assert bench.answers.cycles[-40:] == list(range(first + 2, first + 42))
    assert len(bench.dram.walks) == 4


@cocotb.test()
async def a_wider_permission_needs_no_invalidation(dut):
    bench = await Bench.start(dut)
    for offset, size in ((0, LARGE_PAGE_BYTES), (LARGE_PAGE_BYTES, PAGE_BYTES)):
        bench.table.map(offset, 0, size, writable=False)
        assert not (await bench.translate([offset]))[0].denied
        assert (await bench.translate([offset], writes=True))[0].denied
        bench.table.map(offset, 0, size)
        assert not (await bench.translate([offset], writes=True))[0].denied


@cocotb.test()
async def a_group_is_denied_with_one_walk(dut):
    bench = await Bench.start(dut)
    assert all(found.denied for found in await bench.translate([0] * 8, grouped=True))
    assert len(bench.dram.walks) == 1


@cocotb.test()
async def invalidation_waits_for_the_group_and_the_user(dut):
    bench = await Bench.start(dut)
    assert await invalidate(dut) == ENTRIES + 4
    bench.table.map(0, 0)
    bench.lookups.append({"lookup": {"reads": 1}})
    await ClockCycles(dut.clk, 10)
    dut.drained.value = 0
    invalidation = cocotb.start_soon(invalidate(dut))
    await ClockCycles(dut.clk, 2 * ENTRIES)
    bench.lookups.extend([{"lookup": {"reads": 1, "last": 1}}] * 2)
    await bench.answers.take(2)
    bench.table.unmap(0)
    await ClockCycles(dut.clk, 2 * ENTRIES)
    assert not invalidation.done() and len(bench.answers.items) == 2
    dut.drained.value = 1
    (answer,) = await bench.answers.take(1)
    assert answer.translation.denied and invalidation.done()


@cocotb.test()
async def a_walk_meets_a_bus_error(dut):
    bench = await Bench.start(dut)
    dut.mmu_directory.value = 1 << 30
    (found,) = await bench.translate([0])
    assert found.denied and found.bus_error and not bench.denied


def test_tlb():
    run_bench(Tlb(32), __file__)
