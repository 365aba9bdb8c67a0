"""The MMU's registers."""

import random

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge

from baikal.arch.pages import PAGE_BYTES
from baikal.hdl.mmu import Mmu
from baikal.hdl.mmu.control import LOGGED_FAULTS
from cocotb_tests.support import StreamDriver, run_bench, start

TLBS = 3


@cocotb.test()
async def the_log_keeps_the_first_distinct_faults(dut):
    await start(dut)
    tlbs = [StreamDriver(dut, f"tlbs{n}_denied", stall=0.3) for n in range(TLBS)]
    for pages in (1, 5, *[40] * 20, 3):
        choices = [random.getrandbits(20) for _ in range(pages)]
        faults = [(random.choice(choices), random.getrandbits(1)) for _ in range(40)]
        for page, write in faults:
            await random.choice(tlbs).send({"page": page, "write": write})
        await ClockCycles(dut.clk, 2)
        logged = [int(dut[f"page_faults{n}"].value) for n in range(int(dut.page_fault_count.value))]
        assert logged == [page * PAGE_BYTES + write for page, write in dict.fromkeys(faults)][:LOGGED_FAULTS]
        dut.forget.value = 1
        await RisingEdge(dut.clk)
        dut.forget.value = 0


@cocotb.test()
async def invalidation_lasts_until_the_last_tlb_is_done(dut):
    await start(dut)
    for strobe, busy in ((1, (0, 0)), (0, (1, 1)), (0, (0, 1)), (0, (1, 0)), (0, (0, 0))):
        dut.invalidate_pages.value = strobe
        dut.tlbs0_invalidating.value, dut.tlbs1_invalidating.value = busy
        await RisingEdge(dut.clk)
        assert dut.invalidating.value == (strobe or any(busy))
        assert dut.tlbs0_invalidate.value == dut.tlbs1_invalidate.value == strobe


def test_control():
    run_bench(Mmu(TLBS), __file__)
