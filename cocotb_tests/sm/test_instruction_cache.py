"""The instruction cache: latency, conflicts, invalidation and bus errors."""

import random

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge

from baikal.arch import isa
from baikal.arch.config import PRESETS
from baikal.hdl.sm.instruction_cache import LINE_INSTRUCTIONS, InstructionCache
from cocotb_tests.support import axi_ram, run_bench, start, until

CONFIG = PRESETS["tiny"]


async def begin(dut):
    await start(dut)
    ram = axi_ram(dut, "bus", stall=0.4)
    ram.write(0, random.randbytes(4 * CONFIG.cached_instructions * isa.INSTRUCTION_BYTES))
    await until(dut, lambda: dut.refilled.value)
    return ram


async def look_up(dut, addresses):
    """Asks in consecutive cycles. An answer is the word's first field, or None for a miss."""
    answers = []
    for address in [*addresses, *[None] * InstructionCache.LATENCY]:
        dut.address_valid.value, dut.address_payload.value = address is not None, address or 0
        await RisingEdge(dut.clk)
        if dut.hit.value or dut.miss.value:
            answers.append(int(dut.word_immediate.value) if dut.hit.value else None)
    assert len(answers) == len(addresses)
    return answers


async def fetch(dut, address):
    """The answer, and whether it needed a refill."""
    if (answer := (await look_up(dut, [address]))[0]) is not None:
        return answer, False
    await until(dut, lambda: dut.refilled.value)
    return (await fetch(dut, address))[0], True


def stored(ram, address):
    return ram.read_dword(address * isa.INSTRUCTION_BYTES)


@cocotb.test()
async def a_line_hits_in_every_cycle(dut):
    ram = await begin(dut)
    assert await fetch(dut, 35) == (stored(ram, 35), True)
    line = range(32, 32 + LINE_INSTRUCTIONS)
    assert await look_up(dut, line) == [stored(ram, address) for address in line]


@cocotb.test()
async def lines_evict_each_other(dut):
    ram = await begin(dut)
    held = {}
    for _ in range(60):
        line, way = random.randrange(3), random.randrange(3)
        address = way * CONFIG.cached_instructions + line * LINE_INSTRUCTIONS + random.randrange(LINE_INSTRUCTIONS)
        assert await fetch(dut, address) == (stored(ram, address), held.get(line) != way)
        held[line] = way


@cocotb.test()
async def invalidation_shows_new_code(dut):
    ram = await begin(dut)
    await fetch(dut, 5)
    ram.write_dword(5 * isa.INSTRUCTION_BYTES, 77)
    dut.invalidate.value = 1
    await RisingEdge(dut.clk)
    dut.invalidate.value = 0
    assert await fetch(dut, 5) == (77, True)


@cocotb.test()
async def a_failed_line_is_reported_and_not_kept(dut):
    ram = await begin(dut)

    async def refuse(address, length):
        raise OSError("no memory here")

    ram._read = refuse
    ram.log.disabled = True
    assert await look_up(dut, [0]) == [None]
    await until(dut, lambda: dut.bus_error.value)
    await ClockCycles(dut.clk, 8)
    assert await look_up(dut, [0]) == [None]


def test_instruction_cache():
    run_bench(InstructionCache(CONFIG), __file__)
