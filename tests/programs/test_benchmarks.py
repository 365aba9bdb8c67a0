"""The benchmarks give exact results on the RTL, within the cycles that `benchmarks/targets.toml` allows."""

import json
import tomllib
from pathlib import Path

import pytest

from tests.programs.running import baikal, build

FOLDER = Path(__file__).parents[2] / "benchmarks"
TARGETS = tomllib.loads((FOLDER / "targets.toml").read_text())
SLACK = 1.5
HELD_TO_TARGET = ("vector_add", "sgemm_naive", "sgemm_tiled")
ONLY_CHECKED = ("copy", "reduce", "transpose", "stencil", "histogram")


def operations_of(name, folder):
    result = baikal("run", "--stats", folder / "stats.json", build(FOLDER / f"{name}.cu"))
    assert result.returncode == 0, result.stdout + result.stderr
    right, _, count, *_ = result.stdout.split()
    assert int(right) == int(count) > 0
    return json.loads((folder / "stats.json").read_text())["operations"]


def measure(name, folder):
    operations = operations_of(name, folder)
    launches = [operation for operation in operations if operation.get("name") == name]
    return {
        "kernel": launches[-1]["end"] - launches[0]["start"],
        "copies": sum(operation["end"] - operation["start"] for operation in operations if operation["kind"] == "copy"),
    }


@pytest.mark.full
@pytest.mark.parametrize("name", [*HELD_TO_TARGET, *ONLY_CHECKED])
def test_benchmark(name, tmp_path):
    cycles = measure(name, tmp_path)
    for metric, floor in TARGETS[name]["floor"].items():
        assert cycles[metric] >= 0.9 * floor, "faster than is physically possible"
    if name in HELD_TO_TARGET:
        for metric, target in TARGETS[name]["target"].items():
            assert cycles[metric] <= SLACK * target


@pytest.mark.full
def test_an_urgent_kernel_answers_while_the_device_is_full(tmp_path):
    kernels = {operation.get("name"): operation for operation in operations_of("preempt", tmp_path)}
    background, urgent = kernels["background"], kernels["urgent"]
    assert background["start"] < urgent["ready"] < background["end"]
    targets = TARGETS["preempt"]
    assert targets["floor"]["response"] <= urgent["end"] - urgent["ready"] <= targets["target"]["response"]


@pytest.mark.full
def test_the_cost_of_a_launch_is_reported():
    result = baikal("run", "--device", "model", build(FOLDER / "launch_cost.cu"))
    assert result.stdout == "1 of 1 values right\n"
    assert "a launch takes a median of" in result.stderr
