"""The queue against the model's registers: a ring that wraps, and owners who do not suffer from each other."""

import contextlib
import select

import pytest

from baikal.arch import registers
from baikal.arch.commands import Fill
from baikal.arch.config import PRESETS
from baikal.arch.window import HEAP_BASE
from baikal.driver.device import Device
from baikal.driver.errors import Error, Log
from baikal.driver.queue import ENTRIES, Owner, Queue, Work
from baikal.driver.statistics import Statistics
from baikal.errors import BaikalError
from baikal.sim import model

UNMAPPED = 1 << 30


@pytest.fixture
def device():
    with contextlib.closing(model.open_device(PRESETS["tiny"], memory_bytes=128 << 20)) as transport:
        device = Device(transport)
        device.map_heap(HEAP_BASE + 4096)
        yield device


@pytest.fixture
def queue(device):
    return Queue(device, Log(), Statistics(detailed=False))


def mark(queue, owner, address):
    work = Work(Fill(record=0, destination=HEAP_BASE + address, size_bytes=1, pattern=1))
    queue.submit(owner, work)
    return work


def drain(device, queue):
    while queue.running:
        assert select.select([device.transport], [], [], 600)[0]
        queue.serve_interrupt()


def test_more_work_than_the_ring_holds_runs_in_order(device, queue):
    owner = Owner()
    works = [mark(queue, owner, n) for n in range(3 * ENTRIES + 5)]
    drain(device, queue)
    assert device.load(0, len(works) + 1) == b"\1" * len(works) + b"\0"
    ends = [work.record.end for work in works]
    assert ends == sorted(set(ends))
    assert owner.pending == 0


def test_a_fault_drops_only_its_owners_later_work(device, queue, capsys):
    unlucky, other = Owner(), Owner()
    order = [(unlucky, 0), (other, 1), (unlucky, UNMAPPED), (unlucky, 2), (other, 3), (unlucky, 4), (other, 5)]
    works = [mark(queue, owner, address) for owner, address in order]
    drain(device, queue)
    assert list(device.load(0, 6)) == [1, 1, 0, 1, 0, 1]
    assert (unlucky.error, other.error) == (Error.ILLEGAL_ADDRESS, Error.SUCCESS)
    assert all(work.done for work in works)
    assert mark(queue, unlucky, 6).done
    assert capsys.readouterr().err.startswith("baikal: a copy or fill: illegal address")


def test_abandoned_work_is_cleaned_up_and_the_next_owner_runs(device, queue):
    gone, other, cleaned = Owner(), Owner(), []
    mark(queue, gone, UNMAPPED).afterwards.append(lambda: cleaned.append(True))
    mark(queue, other, 0)
    queue.abandon(gone)
    drain(device, queue)
    assert (cleaned, device.load(0, 1), other.error) == ([True], b"\1", Error.SUCCESS)


def test_a_device_of_another_version_is_refused(device, monkeypatch):
    monkeypatch.setattr(registers, "INTERFACE_VERSION_VALUE", 99)
    with pytest.raises(BaikalError, match=r"INTERFACE_VERSION is \d+, but this driver needs 99"):
        Device(device.transport)
