"""The memory pipe against a sequential reference, with its latencies and rates."""

import random

import cocotb
import pytest
from cocotb.triggers import RisingEdge

from baikal.arch.config import Config
from baikal.arch.faults import Cause
from baikal.arch.isa import Op
from baikal.arch.modifiers import Size, Space
from baikal.arch.window import HEAP_BASE, LOCAL_BASE, SHARED_BASE
from baikal.hdl.lib.queue import LUT_RAM_DEPTH
from baikal.hdl.memory import MemoryPipe, pipe
from baikal.hdl.memory.geometry import LINE_BYTES, SECTORS, Geometry
from cocotb_tests.memory.bench import SHAPES, access, begin, ports_of
from cocotb_tests.memory.programs import HEAP_BYTES, random_instruction
from cocotb_tests.memory.reference import LOCAL_BYTES, SHARED_BYTES, Instruction
from cocotb_tests.support import CheckFailed, axi_ram, parameters, run_bench, until


@cocotb.test()
@cocotb.parametrize((("stall", "latency"), [(0, (1, 1)), (0.3, (1, 150))]))
async def random_instructions(dut, stall, latency):
    sm, dram = await begin(dut, stall=stall, latency=latency)
    await sm.run(random_instruction(sm.reference) for _ in range(parameters().instructions))
    assert dram.contents == sm.reference.device
    assert sm.faults == sm.expected_faults
    assert dram.most_open_reads <= parameters().config.misses


@cocotb.test()
async def on_cocotbext_axi(dut):
    sm, _ = await begin(dut, with_memory=False)
    first = axi_ram(dut, "memory0", size=HEAP_BYTES, stall=0.2)
    first.write(0, sm.reference.device[:HEAP_BYTES])
    for port in ports_of(parameters().config)[1:]:
        axi_ram(dut, port, mem=first.mem, stall=0.2)
    await sm.run(random_instruction(sm.reference) for _ in range(25))
    assert first.read(0, HEAP_BYTES) == sm.reference.device[:HEAP_BYTES]


@cocotb.test()
async def latencies(dut):
    sm, _ = await begin(dut)
    beats = parameters().config.beats
    measured = {}
    for name, instruction in {
        "shared": access(Op.LD, Space.SHARED),
        "miss": access(Op.LD, Space.GLOBAL),
        "hit": access(Op.LD, Space.GLOBAL),
    }.items():
        (record,) = await sm.run([instruction])
        measured[name] = record.ended - record.began
    measured["translation"] = record.translated - record.began
    lines = Geometry(parameters().config).reserved_lines
    deep_queues = sum(depth > LUT_RAM_DEPTH for depth in (lines, lines * SECTORS))  # of requests, and of answers
    miss = 102 + deep_queues + 2 * beats
    assert measured == {"shared": 16 + beats, "miss": miss, "hit": 29 + 2 * beats, "translation": 10 + beats}


@cocotb.test()
async def stores_coalesce(dut):
    sm, dram = await begin(dut)
    await sm.run([access(Op.ST, Space.GLOBAL), access(Op.ST, Space.GLOBAL, 4096 + 32, size=Size.B8)])
    await sm.run([access(Op.ST, Space.GLOBAL, 8192 + 52, mask=1)])
    assert sorted(dram.writes) == [(0, 8), (4096 + 32, 2), (8192 + 48, 1)]
    assert not dram.reads
    assert dram.contents == sm.reference.device


@cocotb.test()
async def shared_passes_a_miss(dut):
    sm, _ = await begin(dut)
    miss, shared = await sm.run([access(Op.LD, Space.GLOBAL), access(Op.LD, Space.SHARED)])
    assert shared.ended < miss.ended - 64


@cocotb.test()
async def a_load_waits_for_a_store_that_a_later_one_hides(dut):
    sm, _ = await begin(dut)
    for key_bits in range(7, 11):  # one of these is the tag store's, and then both lines have the same key
        first, rival = 2 * key_bits, (2 * key_bits ^ 1) + (1 << key_bits)
        steps = (Op.ST, first), (Op.ST, rival), (Op.LD, first)
        await sm.run(access(op, Space.GLOBAL, line * LINE_BYTES) for op, line in steps)


@cocotb.test()
async def a_load_does_not_wait_for_a_store_to_another_line(dut):
    """Every load misses. One pair of lines has the same key, and a wait for its store would add 64 cycles or so."""
    sm, _ = await begin(dut)
    latencies = []
    for key_bits in range(7, 11):
        line, rival = 2 * key_bits, (2 * key_bits ^ 1) + (1 << key_bits)
        steps = (Op.ST, rival), (Op.LD, line)
        _, load = await sm.run(access(op, Space.GLOBAL, each * LINE_BYTES) for op, each in steps)
        latencies.append(load.ended - load.began)
    assert max(latencies) < min(latencies) + 32


@cocotb.test()
async def full_queues(dut):
    sm, dram = await begin(dut, latency=(700, 700))
    stores = [access(Op.ST, Space.GLOBAL, LINE_BYTES * n) for n in range(90)]
    loads = [access(Op.LD, Space.GLOBAL, 1 << 16, discards=n % 20 != 0) for n in range(300)]
    records = await sm.run([loads[0], *stores, *loads])
    assert records[-1].began > records[0].ended
    assert dram.contents == sm.reference.device


@cocotb.test()
@cocotb.parametrize(means=["volatile", "acquire", "invalidate"])
async def seeing_another_master(dut, means):
    sm, dram = await begin(dut)
    load = access(Op.LD, Space.GLOBAL)
    await sm.run([load])
    dram.contents[:LINE_BYTES] = random.randbytes(LINE_BYTES)
    await sm.run([Instruction(Op.FENCE), load])
    assert len(dram.reads) == 1
    sm.reference.device[:] = dram.contents
    load.volatile = means == "volatile"
    dut.sm_invalidate.value = int(means == "invalidate")
    await RisingEdge(dut.clk)
    dut.sm_invalidate.value = 0
    await sm.run([Instruction(Op.FENCE, acquire=means == "acquire")])
    await sm.run([load])
    assert len(dram.reads) == 2


@cocotb.test()
async def fence_waits_for_writes(dut):
    sm, dram = await begin(dut, latency=(20, 200))
    await sm.issue(access(Op.ST, Space.GLOBAL, stride=LINE_BYTES))
    fence = await sm.issue(Instruction(Op.FENCE))
    await until(dut, lambda: fence.translated)
    assert dram.contents == sm.reference.device


@cocotb.test()
async def a_kernel_is_writing_until_its_own_writes_have_landed(dut):
    sm, dram = await begin(dut, latency=(20, 100))
    store = await sm.issue(access(Op.ST, Space.GLOBAL, stride=LINE_BYTES, kernel=2))
    expected = sm.reference.device[:4096]
    others = [access(Op.ST, Space.GLOBAL, 4096, stride=LINE_BYTES, kernel=1)] * 8
    running = cocotb.start_soon(sm.run([access(Op.LD, Space.GLOBAL, 1 << 16, kernel=3), *others]))
    await until(dut, lambda: store.translated)
    assert int(dut.sm_writing.value) == 1 << 2
    await until(dut, lambda: not int(dut.sm_writing.value) >> 2)
    assert dram.contents[:4096] == expected and int(dut.sm_writing.value) == 1 << 1
    await running
    assert not int(dut.sm_writing.value)


@cocotb.test()
async def bursts_carry_the_priority(dut):
    sm, dram = await begin(dut)
    dram.priorities.clear()
    await sm.run([access(Op.LD, Space.GLOBAL, priority=2), access(Op.ST, Space.GLOBAL, priority=1)])
    assert dram.priorities == {("read", 2), ("write", 1)}


@cocotb.test()
async def faults(dut):
    sm, dram = await begin(dut)
    unmapped_then_misaligned = access(Op.ST, Space.GLOBAL, -4)
    unmapped_then_misaligned.addresses[1] += 1
    cases = [
        (access(Op.LD, Space.GLOBAL, stride=6), Cause.MISALIGNED),
        (access(Op.ST, Space.GLOBAL, 8, size=Size.B128, mask=1 << 31), Cause.MISALIGNED),
        (access(Op.LD, Space.SHARED, SHARED_BYTES + 1, size=Size.B16), Cause.MISALIGNED),
        (access(Op.LD, Space.SHARED, SHARED_BYTES - 128, shared_bytes=SHARED_BYTES - 1), Cause.SHARED_RANGE),
        (access(Op.ST, Space.SHARED, SHARED_BASE), Cause.SHARED_RANGE),
        (access(Op.LD, Space.GENERIC, SHARED_BASE + (1 << 20)), Cause.SHARED_RANGE),
        (access(Op.ST, Space.LOCAL, LOCAL_BYTES - 16), Cause.LOCAL_RANGE),
        (access(Op.LD, Space.LOCAL, LOCAL_BASE, stride=0), Cause.LOCAL_RANGE),
        (access(Op.ATOM, Space.GENERIC, LOCAL_BASE, stride=0), Cause.LOCAL_RANGE),
        (access(Op.LD, Space.LOCAL, stride=0, local_base=HEAP_BASE + HEAP_BYTES), Cause.UNMAPPED),
        (access(Op.LD, Space.GLOBAL, SHARED_BASE - HEAP_BASE), Cause.UNMAPPED),
        (unmapped_then_misaligned, Cause.UNMAPPED),
    ]
    if Geometry(parameters().config).loads_matrices:
        cases += [
            (access(Op.LDM, Space.SHARED, stride=8), Cause.MISALIGNED),
            (access(Op.LDM, Space.SHARED, SHARED_BYTES - 31 * 16, size=Size.B128, mask=1), Cause.SHARED_RANGE),
        ]
    for instruction, cause in cases:
        await sm.run([instruction])
        assert sm.faults == sm.expected_faults and sm.faults[-1].cause == cause
    assert not dram.reads and not dram.writes


@cocotb.test()
@cocotb.parametrize(op=[Op.LD, Op.ST])
async def bus_error(dut, op):
    sm, dram = await begin(dut)
    del dram.contents[4096:]
    await sm.run([access(op, Space.GLOBAL, 4096, discards=True)])
    assert {(fault.cause, fault.address) for fault in sm.faults} == {(Cause.BUS_ERROR, 4096)}


@pytest.mark.parametrize(("shape", "instructions"), SHAPES)
def test_pipe(shape, instructions):
    config = Config.parse(shape)
    run_bench(MemoryPipe(config), __file__, config=config, instructions=instructions)


@pytest.mark.full
def test_a_margin_that_forgets_the_way_from_the_sm_is_caught(monkeypatch):
    """With the true margin, `test_pipe` passes the same cocotb test on the same shape."""
    config = Config.parse(SHAPES[0][0])
    monkeypatch.setattr(pipe, "room_delay", lambda config: 0)
    with pytest.raises(CheckFailed, match=r"request_room.*: requests arrive later than their declared latency"):
        run_bench(MemoryPipe(config), __file__, tests="full_queues", config=config)
