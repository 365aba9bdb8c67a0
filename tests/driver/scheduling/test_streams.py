"""Streams, events, host functions and pools, through the scenarios of `programs/streams.cu`."""

from pathlib import Path

import pytest

from tests.programs.running import baikal, messages

PROGRAM = Path(__file__).parents[1] / "programs" / "streams.cu"

pytestmark = pytest.mark.parametrize("device", ["model", "rtl"])


@pytest.mark.parametrize(
    "scenario",
    [
        "kernels_overlap",
        "copies_overlap_kernels",
        "held_streams_block_no_other",
        "urgent_work_passes_full_queues",
        "random_dependencies",
        "each_thread_has_its_stream",
        "a_threads_stream_keeps_its_attributes",
        "destroyed_handles",
        "fault_amid_other_work",
        "reset_amid_an_endless_kernel",
        pytest.param("a_flood_holds_up_only_its_thread", marks=pytest.mark.full),
        "boxes",
        "pools",
    ],
)
def test_scenario(scenario, device):
    result = baikal("run", "--device", device, PROGRAM, scenario)
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr


def test_the_watchdog_stops_all_streams_and_a_reset_recovers(device):
    result = baikal("run", "--device", device, "--watchdog", 20_000, PROGRAM, "watchdog_amid_other_work")
    assert (result.returncode, result.stdout) == (1, "done\n")
    assert messages(result) == ["kernel await(int volatile*, int) did not end within the watchdog's 20,000 cycles"]


def test_no_streams_output_is_lost(device):
    result = baikal("run", "--device", device, PROGRAM, "printing_from_streams")
    assert sorted(result.stdout.split()) == ["0", "0", "1", "1", "2", "2", "done"]
