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


def measure(name, folder):
    result = baikal("run", "--stats", folder / "stats.json", build(FOLDER / f"{name}.cu"))
    assert result.returncode == 0, result.stdout + result.stderr
    right, _, count, *_ = result.stdout.split()
    assert int(right) == int(count) > 0
    operations = json.loads((folder / "stats.json").read_text())["operations"]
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
