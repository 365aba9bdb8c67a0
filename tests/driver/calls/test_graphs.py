"""Graphs and stream capture, through the scenarios of `programs/graphs.cu`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.programs.running import TIMEOUT_SECONDS, baikal, messages

PROGRAM = Path(__file__).parents[1] / "programs" / "graphs.cu"

pytestmark = pytest.mark.parametrize("device", ["model", "rtl"])


@pytest.mark.parametrize(
    "scenario",
    [
        "random_dependencies",
        "branches_overlap",
        "a_host_node_holds_up_only_its_branch",
        "children_and_clones",
        "pageable_memory_is_read_at_each_launch",
        "nodes_give_back_their_parameters",
        "event_nodes",
        "bad_graphs",
        "bad_updates_change_nothing",
        "illegal_captures",
        pytest.param("longer_than_a_list", marks=pytest.mark.full),
    ],
)
def test_scenario(scenario, device):
    result = baikal("run", "--device", device, PROGRAM, scenario)
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr


@pytest.mark.full
@pytest.mark.parametrize("options", [(), ("--memcheck",)], ids=" ".join)
def test_graphs_that_allocate(options, device):
    scenarios = (
        "only_launches_in_order_share_memory",
        "random_launches",
        "a_launch_that_finds_no_memory_changes_nothing",
        "destroyed_graphs_give_everything_back",
        "through_the_driver_api",
    )
    result = baikal("run", "--device", device, *options, PROGRAM.with_stem("graph_memory"), *scenarios)
    assert (result.returncode, result.stdout) == (0, "done\n" * len(scenarios))
    assert [message.partition(":")[0] for message in messages(result)] == ["out of memory"]


def test_a_fault_names_the_nodes_kernel_and_a_reset_recovers(device):
    result = baikal("run", "--device", device, PROGRAM, "a_node_faults")
    assert result.stdout == "done\n"
    (message,) = messages(result)
    assert "kernel set(int volatile*, int)" in message


def test_the_host_touches_no_register_between_the_first_node_and_the_last(device, tmp_path):
    spy, stats = Path(__file__).parents[1] / "register_spy.py", tmp_path / "stats.json"
    arguments = [sys.executable, "-P", spy, "run", "--device", device, "--stats", stats, PROGRAM, "chain"]
    result = subprocess.run(arguments, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert result.returncode == 0, result.stderr
    accesses = json.loads(result.stdout.removeprefix("done\n"))
    nodes = [operation for operation in json.loads(stats.read_text())["operations"] if operation["kind"] == "kernel"]
    assert len(nodes) == 200
    first, last = nodes[0]["start"], nodes[-1]["end"]
    assert min(accesses) <= first < last <= max(accesses)
    assert not [cycle for cycle in accesses if first < cycle < last]
