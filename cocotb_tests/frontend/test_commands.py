"""Each kind of command on its own, from the doorbell to the record."""

import dataclasses
import itertools

import cocotb
import pytest
from cocotb.triggers import ClockCycles

from baikal.arch import commands
from baikal.arch import registers as reg
from baikal.arch.commands import COMMAND_BYTES, RING_ENTRIES, TRACKER_DEPTH, Copy, Fill, Flag, HostCall, List, Timestamp
from baikal.arch.registers import Control, Interrupt
from baikal.hdl.frontend.constant_loader import KEPT_WORDS
from baikal.hdl.frontend.copy_scheduler import JOB_BYTES
from cocotb_tests.frontend import bench
from cocotb_tests.frontend.bench import COPY, KERNEL, LATENCY, MARK, begin, blocks_of, check_launch, kernel, noisy
from cocotb_tests.frontend.host import FREE, RECORD_ENTRIES, RECORDS, RINGS
from cocotb_tests.support import cycle, until


@cocotb.test()
@cocotb.parametrize(stall=[0, 0.5])
async def launches(dut, stall):
    host, sms, _ = await begin(dut, stall=stall, latency=0)
    assert host.memory.bursts == 0
    grids = itertools.cycle([(1, 1, 1), (9, 1, 1), (1, 5, 1), (1, 1, 5), (3, 4, 2), (2, 1, 3)])
    records = [await check_launch(host, sms, next(grids), words) for words in (0, 1, 4, 7, 16, 17, 255, 256)]
    assert await host.read(reg.INSTRUCTIONS) == sum(record.warp_instructions for record in records) > 0


@cocotb.test()
async def empty_work_ends_at_once(dut):
    host, sms, dma = await begin(dut)
    nothing = [Copy(destination=0, source=0, size_bytes=0, rows=1 << 31), dataclasses.replace(COPY, rows=0)]
    for command in (*nothing, *(kernel(**{f"grid_{axis}": 0}) for axis in "xyz")):
        record = await host.run(command)
        assert record.end - record.start <= 10
    assert not dma.jobs and not any(sm.blocks for sm in sms)


@cocotb.test()
async def code_is_invalidated_when_asked_and_only_then(dut):
    host, sms, _ = await begin(dut)
    await host.run(KERNEL, kernel(code=0x100, flags=Flag.INVALIDATE_CODE), KERNEL)
    assert all(len(sm.invalidations) == 1 and sm.invalidations[0] < blocks_of(sms, 0x100)[0].start for sm in sms)
    await host.write(reg.CONTROL, Control.INVALIDATE_CODE)
    assert all(len(sm.invalidations) == 2 for sm in sms)


@cocotb.test()
async def copies_are_cut_into_jobs(dut):
    host, _, dma = await begin(dut)
    for size, rows in itertools.product((1, JOB_BYTES, JOB_BYTES + 1, 3 * JOB_BYTES - 1), (1, 3)):
        for command in (noisy(kind, size_bytes=size, rows=rows) for kind in (Copy, Fill)):
            dma.jobs.clear()
            assert (await host.run(command)).warp_instructions == 0
            fill, expected = isinstance(command, Fill), []
            for row, column in itertools.product(range(rows), range(0, size, JOB_BYTES)):
                source = command.pattern if fill else command.source + row * command.source_pitch + column
                destination = command.destination + row * command.destination_pitch + column
                sides = {
                    name: {"address": address % 2**32, "direct": bool(command.flags & Flag[f"{name.upper()}_DIRECT"])}
                    for name, address in (("source", source), ("destination", destination))
                }
                size_bytes = min(JOB_BYTES, size - column)
                expected.append({**sides, "size_bytes": size_bytes, "fill": fill, "priority": command.priority})
            assert dma.jobs == expected


@cocotb.test()
async def both_rings_go_round(dut):
    host, _, _ = await begin(dut, stall=0, latency=0)
    before, queue = bytes(host.memory.contents), 14
    for _ in range(3):
        await host.run(*[MARK] * 100, queue=queue)
    assert list(host.records) == [commands.ticket(queue, number) for number in range(300)]
    ring, end = RINGS + commands.entry_offset(queue, 0), RECORDS + RECORD_ENTRIES * commands.RECORD_BYTES
    for untouched in (slice(ring), slice(ring + RING_ENTRIES * COMMAND_BYTES, RECORDS), slice(end, None)):
        assert host.memory[untouched] == before[untouched]


@cocotb.test()
async def a_list_is_launched_again_as_it_lies(dut):
    host, sms, _ = await begin(dut)
    nodes = [kernel(code=0x100 * n, flags=Flag.QUIET * (n % 2), after=1) for n in range(2 * TRACKER_DEPTH + 1)]
    host.memory.put(FREE + 0xF00, b"".join(node.pack() for node in nodes))
    graph = List(address=FREE + 0xF00, count=len(nodes))
    await host.run(MARK, graph, List(address=0, count=0), graph, MARK, queue=5)
    started = sorted((block for sm in sms for block in sm.blocks), key=lambda block: block.start)
    assert [block.setup.code for block in started] == [node.code for node in nodes] * 2
    loud = [0, *(first + n for first in (1, 1 + len(nodes)) for n in range(0, len(nodes), 2)), 1 + 2 * len(nodes)]
    assert list(host.records) == [commands.ticket(5, number) for number in loud]


@cocotb.test()
async def a_host_call_ends_when_it_is_released_and_only_then(dut):
    host, _, dma = await begin(dut)
    call = host.place(HostCall(flags=Flag.INTERRUPT), queue=2)
    await host.write(reg.RELEASE, call)
    copy = await host.submit(COPY, queue=2)
    await host.wait(call)
    for other in (call + TRACKER_DEPTH, call - TRACKER_DEPTH, copy, call ^ 1 << 31):
        await host.write(reg.RELEASE, other)
    await host.poll(reg.STATUS, lambda status: status == 0)
    assert await host.read(reg.INTERRUPT_STATUS) == Interrupt.COMPLETION and not dma.jobs
    await host.write(reg.RELEASE, call)
    assert dut.busy.value
    await host.write(reg.RELEASE, call)
    await host.run(*[MARK] * TRACKER_DEPTH, queue=2)
    assert len(dma.jobs) == 1 and len(host.records) == TRACKER_DEPTH + 2


@cocotb.test()
async def interrupts(dut):
    host, _, _ = await begin(dut)
    loud = Timestamp(flags=Flag.INTERRUPT)
    await host.run(Timestamp(flags=Flag.INTERRUPT | Flag.QUIET), MARK)
    assert await host.read(reg.INTERRUPT_STATUS) == 0
    await host.run(loud)
    assert await host.read(reg.INTERRUPT_STATUS) == Interrupt.COMPLETION and not dut.irq.value
    await host.write(reg.INTERRUPT_ENABLE, Interrupt.COMPLETION)
    assert dut.irq.value
    await host.write(reg.INTERRUPT_STATUS, Interrupt.COMPLETION)
    assert not dut.irq.value and not dut.busy.value

    await host.submit(*[KERNEL, COPY, MARK] * TRACKER_DEPTH, loud)
    await until(dut, lambda: not dut.busy.value)
    assert dut.irq.value and host.memory.open == 0


@cocotb.test()
async def times_in_cycles(dut):
    host, sms, dma = await begin(dut, stall=0, latency=LATENCY)
    await ClockCycles(dut.clk, 150)
    epoch = cycle() - int(dut.sms0_clock.value)
    assert cycle() < epoch + await host.read(reg.CYCLES) < cycle()  # before the read, and after it

    ticket = await host.submit(COPY)
    rung = cycle() - epoch
    record = await host.wait(ticket)
    assert (dma.started[0] - epoch - record.start, dma.ended - epoch) == (4, record.end)
    figures = {"doorbell to start": record.start - rung}

    for sm in sms:
        sm.capacity, sm.duration = 100, lambda setup: 400
    for words in (KEPT_WORDS, 100):
        launch = kernel(code=words << 8, grid_x=40, constants=FREE, constant_words=words)
        record, blocks = await host.run(launch), blocks_of(sms, launch.code)
        assert [block.start - blocks[0].start for block in blocks] == list(range(40))
        assert record.end + epoch == blocks[-1].end + 3
        figures[f"start to first block, {words} constants"] = blocks[0].start - epoch - record.start
    assert max(len(sm.blocks) for sm in sms) <= 80 // len(sms) + 2

    for after in (1, commands.AFTER_ALL):
        await host.run(*[kernel(constants=FREE, constant_words=4, after=after)] * (TRACKER_DEPTH + 3))
        chain = list(host.records.values())[-TRACKER_DEPTH - 3 :]
        figures[f"end to start, after={after}"] = max(b.start - a.end for a, b in itertools.pairwise(chain))
    dut._log.info(figures)
    for figure, bound in zip(figures.values(), (LATENCY + 40, KEPT_WORDS + 12, LATENCY + 100, 20, 32), strict=True):
        assert figure <= bound


@pytest.mark.full
@pytest.mark.parametrize("sms", [2, 3])
def test_commands(sms):
    bench.run(__file__, sms)
