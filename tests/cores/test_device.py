"""Slots in the whole device, as a user reaches them."""

import sys
from pathlib import Path

import pytest

from baikal.benchmarks import measurements
from cocotb_tests.slot.bench import CORES
from tests.programs.running import baikal, messages, on_model

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "trigger" / "trigger.cu"

pytestmark = pytest.mark.full


def test_the_example_is_exact_and_quicker_in_the_slot():
    batches = measurements.trigger()  # a wrong value raises
    assert len(batches) == 2 and all(slot < kernel for _, slot, kernel in batches)


def test_the_model_refuses_a_batch():
    result = on_model("--config", "trigger", EXAMPLE)
    assert result.returncode == 1
    assert "baikalSlotLaunch needs an accelerator slot" in messages(result)[0]


def test_a_chain_refusals_and_a_silent_core_from_python():
    config = ",core=".join(["kv260", *CORES])
    program = sys.executable, Path(__file__).with_name("user.py")
    result = baikal("run", "--device", "rtl", "--memory", "random:1", "--config", config, *program, PYTHONPATH=ROOT)
    refused = ["baikalSlotLaunch failed with cudaErrorInvalidValue"] * 7
    assert result.stdout.splitlines() == ["chain True", *refused, "cudaErrorLaunchTimeout", "chain True"], result.stderr
    assert [line.removeprefix("baikalSlotLaunch refused a batch: ") for line in messages(result)] == [
        "it needs slot 2, and the device's last is 1",
        "the number of its inputs is 1, and slot 0 takes 2",
        "the 96 bytes of the results do not lie in one allocation that the device can reach",
        "an event of input 0 takes 32 bytes, not 16",
        "the address of input 0 is not a multiple of 16",
        "the 32 bytes of input 0 do not lie in one allocation that the device can reach",
        "the results overlap input 0",
        "a batch: the core in slot 1 gave no result for 2,000 cycles",
    ]
