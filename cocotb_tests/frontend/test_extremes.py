"""The front end of `kv260` with a slot, at the far ends of its fields: high addresses, great sizes, late tickets."""

import dataclasses
import itertools
import random
import struct

import cocotb
import pytest
from cocotb.triggers import ClockCycles

from baikal.arch import registers as reg
from baikal.arch.commands import (
    COMMAND_BYTES,
    QUEUES,
    TRACKER_DEPTH,
    Batch,
    Branch,
    Comparison,
    Copy,
    Flag,
    HostCall,
    List,
    Store,
    Timestamp,
)
from baikal.arch.config import PRESETS, PRIORITIES
from baikal.arch.faults import Cause
from baikal.arch.registers import NO_SM, Control
from baikal.arch.slots import MAX_INPUTS, Footprint
from baikal.hdl.frontend import Frontend
from baikal.hdl.frontend.copy_scheduler import JOB_BYTES
from cocotb_tests.frontend import bench
from cocotb_tests.frontend.bench import COPY, MARK, kernel, noisy
from cocotb_tests.frontend.host import FREE, RECORDS, RINGS
from cocotb_tests.support import StreamDriver, StreamMonitor, run_bench, until

CONFIG = PRESETS["kv260"]


async def begin(dut):
    host, (sm,), dma = await bench.begin(dut, stall=0, latency=0)
    dut.accelerators_idle.value = 1
    return host, sm, dma


def a_fault(ones):
    widths = {"warp": 6, "lane": 5, "pc": reg.FAULT_PC.bits, "address": 32}
    return {"cause": Cause.UNMAPPED, **{name: ones * (2**bits - 1) for name, bits in widths.items()}}


async def replay(host):
    fault = await host.fault()
    await host.write(reg.CONTROL, Control.REPLAY)
    await host.poll(reg.FAULT_CAUSE, lambda cause: not cause)
    return fault


async def moved_about(host):
    """Puts the bench's memory at random addresses, and at last back at 0."""
    for base in (*(random.randrange(0xFFF00) << 12 for _ in range(16)), 0):
        host.memory.base = base
        await host.write(reg.QUEUE_BASE, base + RINGS)
        await host.write(reg.RECORD_BASE, base + RECORDS)
        yield base


@cocotb.test()
async def rings_lists_constants_and_records_lie_anywhere(dut):
    host, sm, _ = await begin(dut)
    async for base in moved_about(host):
        constants, listed = (FREE + COMMAND_BYTES * place for place in random.sample(range(0, 500, 2), 2))
        host.memory.put(listed, kernel(constants=base + constants, constant_words=32).pack())
        await host.run(List(address=base + listed, count=1), queue=random.randrange(QUEUES))
        assert sm.blocks[-1].constants == list(struct.unpack_from("<32I", host.memory.contents, constants))


@cocotb.test()
async def the_sequencers_words_and_targets_lie_anywhere(dut):
    host, _, _ = await begin(dut)
    async for base in moved_about(host):
        word, listed = (FREE + COMMAND_BYTES * place for place in random.sample(range(0, 500, 4), 2))
        value = random.getrandbits(31) + 1
        host.memory.put(word, bytes(32))
        skip = Branch(address=base + word, comparison=Comparison.EQ, value=0, target=base + listed + 2 * COMMAND_BYTES)
        program = skip, Store(address=base + word + 16, value=value), Store(address=base + word, value=value)
        host.memory.put(listed, b"".join(command.pack() for command in program))
        await host.run(List(flags=Flag.QUIET, address=base + listed, count=len(program)), MARK)
        assert struct.unpack_from("<I12xI", host.memory.contents, word) == (value, 0)


@cocotb.test()
async def every_bit_of_a_fault_reaches_the_host(dut):
    host, sm, _ = await begin(dut)
    for ones in (1, 0):
        block = {"x": ones * (2**32 - 1), "y": ones * 0xFFFF, "z": ones * 0xFFFF}
        await sm.faults.send({"fault": (expected := a_fault(ones)), "block": block, "warp_in_block": ones * 31})
        expected |= {"thread": ones * 1023, "block": ones * (2**64 - 1)}
        del expected["lane"]
        assert (await replay(host)).items() >= expected.items()


@cocotb.test()
async def every_bit_of_a_grid_counts(dut):
    """Were a bit lost, the last index would be 0, and the axis would end after one block."""
    host, sm, _ = await begin(dut)
    for place, (axis, bits) in enumerate((("z", 16), ("y", 16), ("x", 32))):
        for bit in range(bits):
            sm.blocks.clear()
            await host.submit(kernel(**{f"grid_{axis}": (1 << bit) + 1}))
            await until(dut, lambda: len(sm.blocks) > 1, timeout=200)
            assert sm.blocks[1].index == tuple(int(each == place) for each in range(3))
            await host.abort()
        sm.blocks.clear()
        sm.capacity, sm.duration = 8, lambda setup: 1
        await host.run(kernel(**{f"grid_{axis}": 1025}))
        assert [block.index[place] for block in sm.blocks] == list(range(1025))


@cocotb.test()
async def vast_copies_take_turns_and_go_on_where_they_were(dut):
    host, _, dma = await begin(dut)
    most = 2**32 - 1
    dma.rate = JOB_BYTES // 8
    for shapes in ([(most, most), (1, most), (JOB_BYTES + 1, 2**31 + 5)], [(JOB_BYTES, 2**31)] * 3, [(1, 999)] * 3):
        copies = [noisy(Copy, priority=n, size_bytes=size, rows=rows) for n, (size, rows) in enumerate(shapes)]
        dma.jobs.clear()
        for copy in copies:
            await host.submit(copy, queue=copy.priority)

        def turns():
            return [priority for priority, _ in itertools.groupby(job.priority for job in dma.jobs)]

        for _ in range(40):
            if min(map(turns().count, range(PRIORITIES))) < 2:
                await ClockCycles(dut.clk, 500)
        await host.abort()
        for copy in copies:
            jobs = [job for job in dma.jobs if job.priority == copy.priority]
            places = ((row, at) for row in range(copy.rows) for at in range(0, copy.size_bytes, JOB_BYTES))
            assert jobs
            for job, (row, at) in zip(jobs, places):
                assert job.source.address == (copy.source + row * copy.source_pitch + at) % 2**32
                assert job.destination.address == (copy.destination + row * copy.destination_pitch + at) % 2**32
                assert job.size_bytes == min(JOB_BYTES, copy.size_bytes - at)


@cocotb.test()
async def every_bit_of_a_lists_length_counts(dut):
    """The command after the list is never reached while the list's host calls wait."""
    host, _, dma = await begin(dut)
    host.memory.put(FREE, HostCall(after=0).pack() * 2 * TRACKER_DEPTH)
    for bit in range(3, 24):
        await host.submit(List(address=FREE, count=(1 << bit) + 1), dataclasses.replace(COPY, after=0))
        await host.poll(reg.COMPLETED, lambda count: count == TRACKER_DEPTH)
        assert not dma.jobs
        await host.abort()


@cocotb.test()
async def every_engine_names_a_late_command_by_its_whole_ticket(dut):
    """The numbers lie just below 2,048 in the first round, and just above 0 in the second."""
    host, sm, dma = await begin(dut)
    batches = StreamMonitor(dut, "accelerators_batch")
    ends, slot_faults = (StreamDriver(dut, f"accelerators_{name}") for name in ("end", "fault"))
    host.memory.put(FREE, Timestamp(flags=Flag.QUIET, after=0).pack() * 504)
    sm.capacity, dma.latency = CONFIG.kernels, 100
    for queue, lists in ((QUEUES - 1, 4), (0, 0)):
        for _ in range(lists):
            await host.run(List(address=FREE, count=504, flags=Flag.QUIET), MARK, queue=queue)

        sm.frozen = True
        count = min(CONFIG.kernels, TRACKER_DEPTH)  # no more of one queue's commands can run at once
        launches = [kernel(code=n << 8, after=0, priority=2 * (n == count - 1)) for n in range(count)]
        tickets = []
        for launch in launches:
            tickets.append(await host.submit(launch, queue=queue))
            await until(dut, lambda tickets=tickets: len(sm.resident) == len(tickets))
        for block in sm.resident:
            await sm.faults.send({"fault": a_fault(0), "kernel": block.setup.kernel})
            assert (await replay(host))["ticket"] == tickets[block.setup.code >> 8]
        sm.frozen = False
        await host.finish()

        ticket = await host.submit(COPY, queue=queue)
        await until(dut, lambda: not dut.dma_idle.value)
        await dma.faults.send(a_fault(0))
        assert (await replay(host))["ticket"] == ticket

        for priority in range(PRIORITIES):
            batch = noisy(Batch, priority=priority)
            ticket = await host.submit(batch, queue=queue)
            (given,) = await batches.take(1)
            assert given.pop("inputs") == [getattr(batch, f"input_{n}") for n in range(MAX_INPUTS)]
            assert given.items() <= dataclasses.asdict(batch).items()
            await slot_faults.send(a_fault(1))
            assert (await replay(host)).items() >= {"ticket": ticket, "sm": NO_SM, "address": 2**32 - 1}.items()
            await ends.send(None)
            await host.finish()

        ticket = await host.submit(bytes(COMMAND_BYTES), queue=queue)
        assert (await host.fault()).items() >= {"cause": Cause.BAD_COMMAND, "ticket": ticket}.items()
        await host.abort()


@pytest.mark.full
def test_extremes():
    run_bench(Frontend(CONFIG, footprints=[Footprint((1,), 1)]), __file__, sms=CONFIG.sms)
