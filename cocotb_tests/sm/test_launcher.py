"""The launcher: resident blocks never share anything, and as many fit as `Config.resident_blocks` says."""

import itertools
import random

import cocotb
from cocotb.triggers import ClockCycles

from baikal.arch.config import PRESETS, SHARED_GRANULE, WARP_SIZE, warps_for
from baikal.arch.faults import Cause
from baikal.hdl.sm.launcher import Launcher
from cocotb_tests.support import StreamDriver, StreamMonitor, run_bench, start

CONFIG = PRESETS["kv260"]
LOCAL_BASE, LOCAL_BYTES = 0x4000_0000, 48


async def begin(dut, threads, registers, shared_bytes, stall=0.0):
    await start(dut)
    kernel = {"threads": threads, "registers": registers, "shared_bytes": shared_bytes}
    await StreamDriver(dut, "setup").send({**kernel, "local_base": LOCAL_BASE, "local_bytes": LOCAL_BYTES})
    blocks = StreamDriver(dut, "block", stall=stall)
    blocks.extend({"x": x, "y": 2, "z": 3} for x in range(CONFIG.blocks + 1))
    return blocks, StreamMonitor(dut, "launch", stall=stall)


def apart(starts, size, limit):
    return all(a + size <= b for a, b in itertools.pairwise([*sorted(starts), limit]))


@cocotb.test()
@cocotb.parametrize(shape=[(1, 1, 0), (100, 20, 0), (64, 255, 0), (32, 8, 9000), (1024, 64, 48 << 10)])
async def blocks_get_separate_shares(dut, shape):
    threads, registers, shared_bytes = shape
    blocks, launches = await begin(dut, *shape, stall=0.3)
    resident, warps = CONFIG.resident_blocks(*shape), warps_for(threads)
    started = await launches.take(resident * warps)
    await ClockCycles(dut.clk, 50)
    assert len(blocks.cycles) == resident

    expected = [(x, number) for x in range(resident) for number in range(warps)]
    assert [(warp.context.block.x, warp.context.warp_in_block) for warp in started] == expected
    assert sum(warp.threads << WARP_SIZE * n for n, warp in enumerate(started[:warps])) == (1 << threads) - 1
    assert apart([warp.warp for warp in started], 1, CONFIG.warps)
    assert apart([warp.first_row for warp in started], registers, CONFIG.rows)
    assert apart([warp.context.shared_base for warp in started[::warps]], shared_bytes, CONFIG.shared_bytes)
    assert all(warp.context.shared_base % SHARED_GRANULE == 0 for warp in started)
    local = WARP_SIZE * LOCAL_BYTES
    assert apart([warp.context.local_base - LOCAL_BASE for warp in started], local, CONFIG.warps * local)


@cocotb.test()
async def a_freed_slot_is_soon_refilled(dut):
    blocks, launches = await begin(dut, 256, 16, 0)
    first = await launches.take(CONFIG.warps)
    assert launches.cycles[:8] == [blocks.cycles[0] + 1 + n for n in range(8)]
    finished = StreamDriver(dut, "finished")
    for _ in range(8):
        slot = random.choice(first).block_slot
        await finished.send(slot)
        assert {warp.block_slot for warp in await launches.take(8)} == {slot}
        assert blocks.cycles[-1] - finished.cycles[-1] <= 8


@cocotb.test()
@cocotb.parametrize(shape=[(0, 8, 0), (1025, 8, 0), (1024, 65, 0), (32, 8, CONFIG.shared_bytes + 1)])
async def an_impossible_block_is_a_fault(dut, shape):
    blocks, _ = await begin(dut, *shape)
    assert (await StreamMonitor(dut, "fault").take(1))[0].cause == Cause.BLOCK_TOO_LARGE
    assert not blocks.cycles


def test_launcher():
    run_bench(Launcher(CONFIG), __file__)
