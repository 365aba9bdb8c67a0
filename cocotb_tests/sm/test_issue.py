"""How the two pipes share the issue stage: side by side, or with four lanes in turns."""

import itertools

import cocotb
import pytest

from baikal.arch.config import Config
from baikal.hdl.interfaces import takes_turns
from baikal.hdl.sm.issue import Issue
from cocotb_tests.support import StreamDriver, StreamMonitor, parameters, run_bench, start

WARPS = 8


def gaps(cycles):
    return {later - earlier for earlier, later in itertools.pairwise(cycles)}


@cocotb.test()
async def neither_pipe_waits_longer_than_it_must(dut):
    await start(dut)
    dut.memory_room.value = 1
    launches, decoded, issued = StreamDriver(dut, "launch"), StreamDriver(dut, "i"), StreamMonitor(dut, "o")
    launches.extend({"warp": warp} for warp in range(WARPS))
    await launches.drained()
    decoded.extend({"warp": warp, "instruction": {"memory": warp % 2}} for warp in range(WARPS))
    parts = await issued.take(WARPS)

    assert sorted(part.tag.warp for part in parts) == list(range(WARPS))
    assert [part.instruction.memory for part in parts] == [0, 1] * (WARPS // 2)
    if parameters().in_turn:
        assert gaps(issued.cycles) == {parameters().beats}
    else:
        assert gaps(issued.cycles[::2]) == gaps(issued.cycles[1::2]) == {parameters().beats}


@pytest.mark.parametrize("lanes", [4, 8])
def test_issue(lanes):
    config = Config.parse(f"tiny,lanes={lanes}")
    run_bench(Issue(config), __file__, beats=config.beats, in_turn=takes_turns(config))
