"""The slots' engine at the far ends of its fields: high addresses, vast batches, long timeouts, and a failing bus."""

import random
from unittest import mock

import cocotb
import pytest
from cocotb.triggers import ClockCycles

from baikal.arch.config import PRIORITIES
from baikal.arch.faults import Cause
from baikal.arch.pages import PAGE_BYTES
from baikal.arch.slots import EVENT_BITS, MAX_INPUTS, WORD_BYTES
from baikal.hdl.slot import SlotEngine
from baikal.tools import cores
from cocotb_tests.slot import test_engine
from cocotb_tests.slot.bench import CORES
from cocotb_tests.slot.test_engine import AREAS, PAGES
from cocotb_tests.support import StreamMonitor, run_bench


class Bench(test_engine.Bench):
    """The memory repeats itself over all addresses, so the bursts are checked as well as their effect."""

    async def begin(self, dut):
        await super().begin(dut)
        self.bursts = [StreamMonitor(dut, f"bus_{channel}", passive=True).items for channel in ("ar", "aw")]
        return self

    def move(self, offset, high):
        """Another window offset for the page of `offset` and the next, where they have `high` in their address."""
        page = random.randrange(1, 2**11) << 21 | random.randrange(2**9 - 1) * PAGE_BYTES
        for step in (0, PAGE_BYTES):
            self.table.map(page + step, high + self.table.find(offset + step).address)
        return page + offset % PAGE_BYTES


@cocotb.test()
async def events_lie_anywhere(dut):
    bench = await Bench().begin(dut)
    for first, last in [(0, 0), (1, 1), (0, 1)] * 5:
        batch, expected = bench.plan(first, last, 12)
        high = random.randrange(0, 2**32, len(bench.memory))
        ignored = [random.randrange(0, 2**32, WORD_BYTES) for _ in range(MAX_INPUTS - 2)]
        batch["inputs"] = [*(bench.move(offset, high) for offset in batch["inputs"]), *ignored]
        batch["results"] = bench.move(batch["results"], high)
        batch |= {"priority": random.randrange(PRIORITIES), "timeout_cycles": random.getrandbits(32) | 1 << 10}
        expected[bench.table.directory :] = bench.memory[bench.table.directory :]
        await bench.batches.send(batch)
        await bench.finish(expected)
        for bursts in bench.bursts:
            assert {(burst.addr & -len(bench.memory), burst.priority) for burst in bursts} == {
                (high, batch["priority"])
            }
            bursts.clear()
    assert not bench.faults.items


@cocotb.test()
async def every_bit_of_the_number_of_events_counts(dut):
    """Were a bit lost, the batch would end at once instead of reading its first input."""
    bench = await Bench().begin(dut)
    for bit in range(EVENT_BITS):
        for first in (0, 1):
            address = random.randrange(AREAS[-1] + PAGES * PAGE_BYTES, 2**32, PAGE_BYTES)
            inputs = [address, address]
            await bench.batches.send({"events": 1 << bit, "first_slot": first, "last_slot": 1, "inputs": inputs})
            (fault,) = await bench.faults.take(1)
            assert (fault.cause, fault.address) == (Cause.UNMAPPED, address)
            await bench.halt()


@cocotb.test()
@cocotb.parametrize(half=["read", "write"])
async def a_bus_error_stops_the_batch_and_the_next_is_sound(dut, half):
    bench = await Bench().begin(dut)

    async def refuse(*_):
        raise IndexError

    with mock.patch.object(getattr(bench.ram, f"{half}_if"), f"_{half}", refuse):
        await bench.batches.send(bench.plan(0, 1, 40)[0])
        (fault,) = await bench.faults.take(1)
        await ClockCycles(dut.clk, 300)
        assert fault.cause == Cause.BUS_ERROR and len(bench.faults.items) == 1
        assert not dut.control_idle.value and not dut.control_end_valid.value
        await bench.halt()
    await bench.run(0, 1, 3)


@cocotb.test()
@cocotb.parametrize(slot=[0, 1])
async def a_core_without_a_clock_is_named_when_its_time_is_up(dut, slot):
    bench = await Bench().begin(dut)
    await bench.run(0, 1, 1)
    bench.clocks.stop()
    await bench.batches.send(bench.plan(slot, slot, 1)[0] | {"timeout_cycles": 5000})
    (fault,) = await bench.faults.take(1)
    assert (fault.cause, fault.address) == (Cause.SLOT_TIMEOUT, slot)
    assert 5000 < bench.faults.cycles[0] - bench.batches.cycles[-1] < 5200


@pytest.mark.full
def test_extremes():
    run_bench(SlotEngine([cores.load(name) for name in CORES]), __file__, tests=r"extremes\.")
