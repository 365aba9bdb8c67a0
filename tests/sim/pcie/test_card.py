"""The ordinary driver on the simulated card. With `-s`, `test_transfers` prints the table of docs/guide/pcie.md."""

import contextlib
import json
import random
import select
from pathlib import Path

import pytest

from baikal.arch import pcie, registers
from baikal.arch.config import Config
from baikal.arch.faults import Cause
from baikal.driver.transports.base import CardTransport
from baikal.sim.pcie import open_device
from tests.programs.running import RECORDED_FLAGS, TIMEOUT_SECONDS, baikal, build
from tests.programs.test_programs import check

pytestmark = pytest.mark.full

LINK_BYTES_A_CYCLE = 8e9 * 128 / 130 / 8 * 4 / 250e6
"""Four lanes at 8 GT/s with 128b/130b coding, in cycles of 250 MHz."""
SIZES = [64 << 2 * n for n in range(6)]


@pytest.mark.parametrize(
    "name",
    [
        "core/vector_add",
        "errors/trap",
        "memory/prefetch_advise",
        "memory/zero_copy_mapped",
        "memory/managed_ping_pong",
        "streams/graph_diamond",
    ],
)
def test_output_is_nvidias(name):
    check(name, "--device", "pcie-sim")


def test_transfers(tmp_path):
    program = build(Path(__file__).with_name("transfers.cu"), *RECORDED_FLAGS)
    result = baikal("run", "--device", "pcie-sim", "--stats", tmp_path / "stats.json", program)
    assert result.stdout == "PASS\n", result.stderr
    operations = json.loads((tmp_path / "stats.json").read_text())["operations"]
    cycles = [each["end"] - each["start"] for each in operations if each["kind"] in ("copy", "kernel")]
    cycles = cycles[-1 - 4 * len(SIZES) : -1]
    for size, start in zip(SIZES, range(0, len(cycles), 4), strict=True):
        to_card, on_card, zero_copy, to_host = cycles[start : start + 4]
        print(f"| {size:,} | {to_card:,} | {to_host:,} | {to_card + on_card:,} | {zero_copy:,} |")
    # The largest copies come near the link's rate, less each 256-byte packet's bytes of overhead.
    for taken, overhead in ((to_card, 20), (to_host, 24)):
        assert 0.85 <= size / taken / (LINK_BYTES_A_CYCLE * 256 / (256 + overhead)) <= 1


def test_the_aperture_reaches_the_cards_memory():
    data = random.Random(0).randbytes(5000)
    with contextlib.closing(open_device(Config.parse("kv260"), memory_bytes=1 << 20)) as card:
        assert isinstance(card, CardTransport)
        card.write_card(pcie.APERTURE_BYTES - len(data), data)
        assert card.read_card(pcie.APERTURE_BYTES - 4999, 4998) == data[1:-1]
        assert registers.read_config(card.read) == Config.parse("kv260")


def test_a_refused_read_becomes_a_fault_and_an_interrupt():
    with contextlib.closing(open_device(Config.parse("kv260"), memory_bytes=1 << 20)) as card:
        registers.MEMORY_BASE.write(card.write, card.memory.bus_address + (1 << 32))
        registers.INTERRUPT_ENABLE.write(card.write, registers.Interrupt.FAULT.value)
        card.arm_interrupt()
        registers.DOORBELL.write(card.write, 1)
        assert select.select([card], [], [], TIMEOUT_SECONDS)[0]
        assert registers.FAULT_CAUSE.read(card.read) == Cause.BUS_ERROR.value
        assert card.read(pcie.ERRORS) == pcie.Error.FAILED_COMPLETION
