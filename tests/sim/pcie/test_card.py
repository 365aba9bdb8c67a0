"""The ordinary driver on the simulated card."""

import contextlib
import random
import select

import pytest

from baikal.arch import pcie, registers
from baikal.arch.config import Config
from baikal.arch.faults import Cause
from baikal.benchmarks import measurements, pages
from baikal.driver.transports.base import CardTransport
from baikal.sim.pcie import open_device
from tests.programs.running import TIMEOUT_SECONDS
from tests.programs.test_programs import check

pytestmark = pytest.mark.full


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


def test_transfers():
    assert all(0.85 <= share <= 1 for share in pages.link_shares(measurements.transfers()))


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
