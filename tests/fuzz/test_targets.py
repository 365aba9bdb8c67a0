"""Damaged input gets a clear refusal or is harmless: from seeds, and under the coverage-guided fuzzer."""

import platform
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fuzz import mutations, targets

SEEDS = {"ptx": 300, "socket": 200, "fatbin": 1000, "elf": 500, "bit": 1000, "engine": 1000, "onnx": 300, "core": 300}
RUNS = {"ptx": 5000, "socket": 5000, "fatbin": 50_000, "elf": 50_000, "bit": 100_000}
RUNS |= {"engine": 10_000, "onnx": 2000, "core": 1000}


@pytest.mark.parametrize("name", targets.NAMES)
def test_seeded_damage(name):
    target, accepted = targets.load(name), 0
    for seed in range(SEEDS[name]):
        chance = random.Random(seed)
        data = target.example(chance)
        for _ in range(seed % 3):
            data = target.mutate(data, chance)[: mutations.MAX_BYTES]
        try:
            accepted += target.accepts(data)
        except Exception as error:
            error.add_note(f"seed {seed} gave {data[:4000]!r}")
            raise
    assert 0.1 < accepted / SEEDS[name] < 0.99, "the inputs miss either the valid or the invalid"


@pytest.mark.full
@pytest.mark.skipif(platform.machine() != "x86_64", reason="this needs atheris, which has wheels only for x86-64")
@pytest.mark.parametrize("name", targets.NAMES)
def test_guided_by_coverage(name, tmp_path):
    command = [sys.executable, "-m", "tests.fuzz", name, f"--runs={RUNS[name]}", "--seed=1", f"--folder={tmp_path}"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    assert int(re.search(r"new_units_added: *(\d+)", result.stderr)[1]), "the fuzzer sees no coverage"
