"""The front end, between a host, a memory and stand-ins for its engines."""

import dataclasses
import itertools
import random
import struct

import cocotb
import pytest
from cocotb.triggers import ClockCycles, gather

from baikal.arch import commands
from baikal.arch import registers as reg
from baikal.arch.commands import Copy, Fill, Flag, Launch, Timestamp
from baikal.arch.config import Config
from baikal.arch.faults import Cause
from baikal.arch.registers import NO_SM, Control, Interrupt, Status
from baikal.hdl.frontend import Frontend
from baikal.hdl.frontend.fault_log import REPLAY_DELAY
from cocotb_tests.fabric.memory import Memory
from cocotb_tests.frontend.engines import SETUP_FIELDS, Dma, Sm
from cocotb_tests.frontend.host import ENTRIES, FREE, RECORDS, RING, Host
from cocotb_tests.support import cycle, parameters, run_bench, start, until

MEMORY_BYTES = 0x4000
LATENCY = 64
KERNEL = Launch(record=0, code=0, threads=32, registers=8)
COPY = Copy(record=0, destination=1, source=2, size_bytes=3)
MARK = Timestamp(record=0)


async def begin(dut, *, stall=0.3, latency=4):
    await start(dut)
    memory = Memory(dut, ["commands", "constants", "records"], size=MEMORY_BYTES, stall=stall, latency=latency)
    host = Host(dut, "host", memory, stall)
    sms, dma = [Sm(dut, index, stall) for index in range(parameters().sms)], Dma(dut)
    await host.set_up()
    return host, sms, dma


def noisy(kind, **chosen):
    """A command with random values in all its other fields."""
    values = {field.name: random.getrandbits(field.bits) & field.mask for field in commands.fields(kind)}
    return kind(**values | {"record": 0} | chosen)


def a_fault(cause):
    return {"cause": cause, **{name: random.getrandbits(5) for name in ("warp", "lane", "pc", "address")}}


async def check_launch(host, sms, grid=(3, 2, 2), words=5):
    size = dict(zip(("grid_x", "grid_y", "grid_z"), grid))
    launch = noisy(Launch, constants=FREE + 0x1000 - 16 * random.randrange(70), constant_words=words, **size)
    for sm in sms:
        sm.retired = 0
        for notes in (sm.kernels, sm.blocks, sm.started, sm.constants.items):
            notes.clear()
    record = await host.run(launch)

    constants = struct.unpack_from(f"<{words}I", host.memory.contents, launch.constants)
    for index, sm in enumerate(sms):
        local_base = (launch.local_base + index * launch.local_stride) % 2**32
        assert sm.kernels == [{name: getattr(launch, name) for name in SETUP_FIELDS} | {"local_base": local_base}]
        assert [(write.index, write.value) for write in sm.constants.items] == list(enumerate(constants))
        assert not words or not sm.started or sm.constants.cycles[-1] < sm.started[0]
    dealt = sorted(pair for sm in sms for pair in zip(sm.started, sm.blocks))
    assert [block for _, block in dealt] == list(itertools.product(*map(range, reversed(grid))))
    assert record.warp_instructions == sum(sm.retired for sm in sms)
    return record


@cocotb.test()
@cocotb.parametrize(stall=[0, 0.5])
async def launches(dut, stall):
    host, sms, _ = await begin(dut, stall=stall)
    assert host.memory.bursts == 0
    total = 0
    for grid, words in zip([(1, 1, 1), (9, 1, 1), (1, 5, 1), (1, 1, 5), (3, 4, 2), (2, 1, 3)], [0, 1, 4, 7, 255, 256]):
        total += (await check_launch(host, sms, grid, words)).warp_instructions
    assert await host.read(reg.INSTRUCTIONS) == total > 0


@cocotb.test()
async def an_empty_grid_ends_at_once(dut):
    host, sms, _ = await begin(dut)
    for axis in "xyz":
        record = await host.run(dataclasses.replace(KERNEL, **{f"grid_{axis}": 0}))
        assert record.end - record.start <= 2
    assert not any(sm.kernels or sm.blocks for sm in sms)


@cocotb.test()
async def a_full_sm_holds_no_block_back(dut):
    host, sms, _ = await begin(dut)
    for index, sm in enumerate(sms):
        sm.frozen, sm.capacity = True, 1 + 3 * index
    await host.submit(dataclasses.replace(KERNEL, grid_x=sum(sm.capacity for sm in sms)))
    await until(dut, lambda: all(len(sm.blocks) == sm.capacity for sm in sms))


@cocotb.test()
async def code_is_invalidated_when_asked_and_only_then(dut):
    host, sms, _ = await begin(dut)
    await host.run(KERNEL, dataclasses.replace(KERNEL, flags=Flag.INVALIDATE_CODE), KERNEL)
    assert all(len(sm.invalidations) == 1 for sm in sms)
    sms[0].frozen = sms[-1].frozen = True
    await host.submit(dataclasses.replace(KERNEL, grid_x=len(sms) * 2), KERNEL, KERNEL)
    await until(dut, lambda: not sms[0].pin("idle").value)
    await host.write(reg.CONTROL, Control.INVALIDATE_CODE)
    sms[0].frozen = sms[-1].frozen = False
    await host.finish()
    assert all(len(sm.invalidations) == 2 for sm in sms)


@cocotb.test()
async def copies_and_fills_go_round_the_ring(dut):
    host, _, dma = await begin(dut)
    before = bytes(host.memory.contents)
    sent, last_end = [], 0
    for batch in (1, ENTRIES, 3, ENTRIES, 5):
        sent += [noisy(random.choice((Copy, Fill))) for _ in range(batch)]
        await host.run(*sent[-batch:])
        for number in range(len(sent) - batch, len(sent)):
            record = host.record(number)
            assert last_end <= record.ready < record.start < record.end
            assert (record.ready == last_end) == (number > len(sent) - batch)
            assert record.warp_instructions == 0
            last_end = record.end
    for command, job in zip(sent, dma.jobs.items, strict=True):
        source = command.pattern if isinstance(command, Fill) else command.source
        assert job == {
            "destination": {"address": command.destination, "direct": bool(command.flags & Flag.DESTINATION_DIRECT)},
            "source": {"address": source, "direct": bool(command.flags & Flag.SOURCE_DIRECT)},
            "size_bytes": command.size_bytes,
            "fill": isinstance(command, Fill),
        }
    after_ring, after_records = RING + ENTRIES * commands.COMMAND_BYTES, RECORDS + ENTRIES * commands.RECORD_BYTES
    for untouched in (slice(RING), slice(after_ring, RECORDS), slice(after_records, None)):
        assert host.memory[untouched] == before[untouched]


@cocotb.test()
async def times_in_cycles(dut):
    host, sms, dma = await begin(dut, stall=0, latency=LATENCY)
    epoch = cycle() - int(dut.sms0_clock.value)
    assert 0 < await host.read(reg.CYCLES) - (cycle() - epoch) + 5 <= 5

    record = await host.run(COPY)
    assert (record.start + epoch, record.end + epoch) == (dma.started[0], dma.ended)
    fetch = record.start - record.ready

    for sm in sms:
        sm.capacity = 100
    record = await check_launch(host, sms, (40, 1, 1), words=100)
    dealt = sorted(moment for sm in sms for moment in sm.started)
    assert dealt == list(range(dealt[0], dealt[0] + 40))
    assert {len(sm.blocks) for sm in sms} <= {40 // len(sms), -(-40 // len(sms))}
    assert record.end + epoch == max(sm.ended for sm in sms) + 1
    first_block = dealt[0] - epoch - record.start

    await host.run(COPY, COPY)
    gap = host.record(3).start - host.record(2).end
    dut._log.info(f"doorbell to start {fetch}, start to first block {first_block}, end to next start {gap}")
    assert fetch <= LATENCY + 12 and first_block <= LATENCY + 100 + 10 and gap <= LATENCY + 10


@cocotb.test()
async def interrupts(dut):
    host, _, _ = await begin(dut)
    loud = dataclasses.replace(MARK, flags=Flag.INTERRUPT)
    await host.run(MARK)
    assert await host.read(reg.INTERRUPT_STATUS) == 0
    await host.run(loud)
    assert await host.read(reg.INTERRUPT_STATUS) == Interrupt.COMPLETION and not dut.irq.value
    await host.write(reg.INTERRUPT_ENABLE, Interrupt.COMPLETION)
    assert dut.irq.value
    await host.write(reg.INTERRUPT_STATUS, Interrupt.COMPLETION)
    assert not dut.irq.value and not dut.busy.value

    await host.submit(loud)
    await until(dut, lambda: not dut.busy.value)
    assert dut.irq.value and host.memory.open == 0


@cocotb.test()
async def it_refuses_what_unpack_refuses(dut):
    host, sms, dma = await begin(dut, stall=0, latency=0)
    entries = [bytes([opcode]) + bytes(63) for opcode in (0, 5, 0x81)]
    entries.append(dataclasses.replace(KERNEL, constant_words=257).pack())
    for kind in commands.COMMANDS.values():
        reserved = [bit for bit in range(512) if commands.reserved_bits(kind) >> bit & 1]
        legal = int.from_bytes(noisy(kind, **{"constant_words": 0} if kind is Launch else {}).pack(), "little")
        chosen = reserved if parameters().thorough else random.sample(reserved, 4)
        entries += [(legal | 1 << bit).to_bytes(64, "little") for bit in chosen]
    for entry in entries:
        with pytest.raises(commands.BadCommandError):
            commands.unpack(entry)
        await host.submit(MARK, entry, COPY)
        fault = await host.fault()
        assert (fault["cause"], fault["sm"], await host.read(reg.COMPLETED)) == (Cause.BAD_COMMAND, NO_SM, 1)
        await host.abort()
    assert not dma.started and not any(sm.kernels for sm in sms)


@cocotb.test()
@cocotb.parametrize(where=["ring", "constants", "record"])
async def bus_errors(dut, where):
    host, sms, _ = await begin(dut)
    await host.run(MARK)
    if where == "ring":
        await host.write(reg.QUEUE_BASE, MEMORY_BYTES)
    unreadable = dataclasses.replace(KERNEL, constants=MEMORY_BYTES - 16, constant_words=5)
    await host.submit({"ring": MARK, "constants": unreadable, "record": Timestamp(record=MEMORY_BYTES)}[where], KERNEL)
    fault = await host.fault()
    await ClockCycles(dut.clk, 100)
    assert (fault["cause"], fault["sm"], await host.read(reg.COMPLETED)) == (Cause.BUS_ERROR, NO_SM, 1)
    assert not any(sm.blocks for sm in sms)
    await host.abort()
    await host.set_up()
    await check_launch(host, sms)


@cocotb.test()
async def faults_and_replay(dut):
    host, sms, dma = await begin(dut)
    await host.write(reg.INTERRUPT_ENABLE, Interrupt.FAULT)
    await host.write(reg.HEAP_BYTES, 0x7000)
    for name, engine in [*enumerate(sms), (NO_SM, dma)]:
        assert engine.pin("heap_bytes").value == 0x7000
        first = a_fault(Cause.UNMAPPED)
        await engine.faults.send(first)
        await sms[0].faults.send(a_fault(Cause.UNMAPPED))
        assert await host.fault() == {**first, "sm": name} and dut.irq.value
        await host.write(reg.INTERRUPT_STATUS, Interrupt.FAULT)
        await host.write(reg.CONTROL, Control.REPLAY)
        await ClockCycles(dut.clk, REPLAY_DELAY)
        assert await host.read(reg.FAULT_CAUSE) == 0 and not dut.irq.value
    assert all(len(engine.replays) == len(sms) + 1 for engine in (*sms, dma))

    fatal = a_fault(Cause.BUS_ERROR)
    await sms[0].faults.send(a_fault(Cause.UNMAPPED))
    await host.write(reg.INTERRUPT_STATUS, Interrupt.FAULT)
    await gather(sms[0].faults.send(a_fault(Cause.UNMAPPED)), dma.faults.send(fatal))
    await sms[-1].faults.send(a_fault(Cause.TRAP))
    await host.write(reg.CONTROL, Control.REPLAY)
    assert await host.fault() == {**fatal, "sm": NO_SM} and dut.irq.value
    assert len(dma.replays) == len(sms) + 1
    await host.abort()
    assert not dut.irq.value


@cocotb.test()
async def a_fault_amid_a_replay_is_recorded_or_replayed(dut):
    host, sms, _ = await begin(dut, stall=0)
    outcomes = set()
    for delay in range(10):
        await sms[0].faults.send(a_fault(Cause.UNMAPPED))
        replaying = cocotb.start_soon(host.write(reg.CONTROL, Control.REPLAY))
        await ClockCycles(dut.clk, delay)
        await sms[0].faults.send(a_fault(Cause.UNMAPPED))
        await gather(replaying, ClockCycles(dut.clk, 20))
        recorded = await host.read(reg.FAULT_CAUSE) == Cause.UNMAPPED
        assert recorded or sms[0].replays[-1] > sms[0].faults.cycles[-1] + REPLAY_DELAY
        outcomes.add(recorded)
    assert outcomes == {False, True}


@cocotb.test()
async def a_kernel_that_faults_in_its_last_cycle_does_not_complete(dut):
    host, sms, _ = await begin(dut, stall=0)
    for sm in sms:
        sm.duration = (5, 5)
    await host.submit(KERNEL)
    await until(dut, lambda: any(not sm.pin("idle").value for sm in sms))
    await ClockCycles(dut.clk, 4)
    await sms[0].faults.send(a_fault(Cause.BUS_ERROR))
    await ClockCycles(dut.clk, 50)
    assert sms[0].faults.cycles == [sm.ended for sm in sms if sm.blocks]
    assert (await host.read(reg.COMPLETED), await host.read(reg.STATUS)) == (0, Status.BUSY)


@cocotb.test()
async def abort_at_any_moment(dut):
    host, sms, dma = await begin(dut, latency=15)
    work = [dataclasses.replace(KERNEL, grid_x=4, constants=FREE, constant_words=9, flags=Flag.INTERRUPT), COPY, MARK]
    for delay in range(0, 220, 1 if parameters().thorough else 11):
        await host.submit(*work)
        await ClockCycles(dut.clk, delay)
        await host.abort()
        assert all(engine.pin("idle").value for engine in (*sms, dma)) and not dut.busy.value
        await check_launch(host, sms, (2, 1, 1))


@pytest.mark.parametrize("sms", [2, *(pytest.param(sms, marks=pytest.mark.full) for sms in (1, 3, 4))])
def test_frontend(sms):
    run_bench(Frontend(Config.parse(f"tiny,sms={sms}")), __file__, sms=sms, thorough=sms == 1)
