"""When managed pages move between the host and the device. `Pager` is how they move.

A page goes to the device when a kernel faults on it, before a copy that needs it, and on a prefetch. The host takes no
faults, so the driver cannot tell when the program touches a page. It hands the pages back wherever CUDA lets the
program look: when one of its waits is over, and round a host function.

Finding what the host has written to resident pages means comparing them all, which a launch cannot afford. It compares
them if they are few. Of many, it need not unless the host has been let in; then they are sent home after a few
launches, and only those in use come back. Otherwise the host was not allowed to write, and is told if it did.
"""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from baikal.arch import registers
from baikal.arch.commands import Copy, DmaCommand, Flag
from baikal.arch.pages import PAGE_BYTES
from baikal.arch.registers import Control
from baikal.driver.errors import CudaError, Log
from baikal.driver.hardware.gpu import Gpu, PageFault
from baikal.driver.protocol import Access
from baikal.driver.scheduling.work import Work
from baikal.driver.vm.hints import NO_HINTS, Location
from baikal.driver.vm.memory import Allocation, Memory

_STREAK_PAGES = 8
"""A fault behind this many resident pages is taken for part of a sweep through the allocation."""
_GROUP_BYTES = 32 * PAGE_BYTES
"""What comes with a fault in a sweep, or in a range that is advised to be on the device."""
_FEW_PAGES = 16
"""So many resident pages are cheap enough to compare at every launch."""
_FIRST_LEASE = 2
"""A lease is the number of launches that may compare more pages than that, before the pages are sent home."""
_LEASE_GROWTH = 8
"""Pages that come back are in use, and a fault costs more than a comparison, so each lease is much longer."""

_RULE = "concurrentManagedAccess is 0, so synchronize first, or use cudaHostAlloc"
_STALE = f"the host wrote managed memory while the device had it, and kernels may have read the old data; {_RULE}"
_UNSEEN = f"if the program is polling managed memory, it will not see what a kernel has written there; {_RULE}"


class Migration:
    """One context's policy for moving managed pages."""

    def __init__(self, gpu: Gpu, memory: Memory, log: Log) -> None:
        self._gpu, self._memory, self._pager, self._log = gpu, memory, memory.pager, log
        self._host_is_in = False
        """Whether the host has been let in while pages stayed resident for work that goes on."""
        self._prefetched = False
        """Whether pages have come since the last work, at a time when the host may still write them."""
        self._unchecked = False
        """Whether work has been submitted, since the last wait, without a look at the host's pages."""
        self._lease, self._comparisons = _FIRST_LEASE, 0
        """How many launches may compare many pages before those are sent home, and how many have."""

    def serve_faults(self) -> bool:
        """Brings the pages that the device waits for, and replays its accesses. False if the fault is a real one."""
        faults = self._gpu.page_faults()
        try:
            served = self._serve(faults)
        except CudaError:  # managed memory may be larger than the device's
            self._pager.send_home(self._pager.resident)
            served = self._serve(faults)
        if not (served or self._replay_may_help(self._gpu.read(registers.FAULT_ADDRESS))):
            return False
        self._gpu.write(registers.CONTROL, Control.REPLAY)
        return True

    def let_host_in(self, *, work_goes_on: bool) -> None:
        """Makes the host's pages current.

        Work that goes on keeps its pages, and the host only gets a copy of what has changed: a program that polls
        could otherwise take them away faster than a kernel faults them back, and starve it.
        """
        if self._unchecked and self._pager.host_has_written():
            self._log.say(_STALE)
        self._host_is_in, self._unchecked = work_goes_on, False
        if work_goes_on:
            self._pager.show_host()
        else:
            self._pager.send_home(self._pager.resident)
            self._lease, self._comparisons = _FIRST_LEASE, 0

    def before_work(self, work: Work) -> None:
        """Gives the device what the host may have written since, and the pages that the work's copies need.

        Copies could fault as kernels do, but one that waits for a page holds up every other in the DMA engine.
        """
        if not self._memory.managed_allocations:
            return
        self._update_device()
        for start, size_bytes, to_write in _transferred(work):
            if allocation := self._memory.managed_at(start):
                pages = range(start & -PAGE_BYTES, min(start + size_bytes, allocation.end), PAGE_BYTES)
                self._pager.show_device(filter(self._pager.resident.__contains__, pages))
                self._bring_early(allocation, pages, to_write=to_write)

    def explain_silence(self, *, is_blocked: bool, work_goes_on: bool) -> None:
        """Says so if a kernel or the host may be polling for a write that it will not see."""
        if work_goes_on and (is_blocked or not self._host_is_in) and self._pager.host_has_written():
            self._log.say(_STALE)
        elif not is_blocked and self._pager.device_has_written():
            self._log.say(_UNSEEN)

    def prefetch(self, allocation: Allocation, pages: range, location: int) -> None:
        if location == Location.HOST:
            self._pager.send_home(self._pager.resident_within(pages.start, pages.stop - pages.start))
        else:
            self._prefetched = True
            self._bring_early(allocation, pages, to_write=False)

    def _update_device(self) -> None:
        if self._prefetched or len(self._pager.resident) <= _FEW_PAGES:
            self._prefetched = False
            self._pager.show_device()
        elif not self._host_is_in:
            self._unchecked = True
        elif self._comparisons < self._lease:
            self._comparisons += 1
            self._pager.show_device()
        else:
            self._lease, self._comparisons = self._lease * _LEASE_GROWTH, 0
            self._pager.send_home(self._pager.resident)

    def _serve(self, faults: list[PageFault]) -> bool:
        """Says whether the device may now do anything that it could not."""
        served = False
        for offset, to_write in faults:
            page = offset & -PAGE_BYTES
            if allocation := self._memory.managed_at(page):
                served |= self._bring(allocation, page, to_write=to_write, for_fault=True)
                if self._wants_neighbours(allocation, page):
                    group = range(page + PAGE_BYTES, min(page + _GROUP_BYTES, allocation.end), PAGE_BYTES)
                    self._bring_early(allocation, group, to_write=to_write)
        return served

    def _replay_may_help(self, offset: int) -> bool:
        """True if the page has come since the fault, or if the device's list of faults had no room for this one."""
        if (allocation := self._memory.at(offset)) and allocation.access != Access.READ_WRITE:
            return False
        return self._memory.table.maps(offset) or bool(self._memory.managed_at(offset & -PAGE_BYTES))

    def _wants_neighbours(self, allocation: Allocation, page: int) -> bool:
        hints = allocation.hints or NO_HINTS
        if page in hints.preferred[Location.DEVICE] or page in hints.accessed_by[Location.DEVICE]:
            return True
        return all(page - n * PAGE_BYTES in self._pager.resident for n in range(1, _STREAK_PAGES + 1))

    def _bring(self, allocation: Allocation, page: int, *, to_write: bool, for_fault: bool) -> bool:
        writable = to_write or page not in (allocation.hints or NO_HINTS).read_mostly
        slack = max(0, page + PAGE_BYTES - allocation.end) if self._memory.memcheck else 0
        return self._pager.bring(page, writable=writable, slack=slack, for_fault=for_fault)

    def _bring_early(self, allocation: Allocation, pages: range, *, to_write: bool) -> None:
        """Brings as many of the pages as there is room for. The others will fault."""
        with contextlib.suppress(CudaError):
            for page in pages:
                self._bring(allocation, page, to_write=to_write, for_fault=False)


class _Range(NamedTuple):
    start: int
    size_bytes: int
    to_write: bool


def _transferred(work: Work) -> Iterator[_Range]:
    """The ranges of the window that the work's copies and fills use."""
    for command in (operation.command for operation in work.operations):
        if isinstance(command, Copy) and not command.flags & Flag.SOURCE_DIRECT:
            yield from _rows(command, command.source, command.source_pitch, to_write=False)
        if isinstance(command, DmaCommand) and not command.flags & Flag.DESTINATION_DIRECT:
            yield from _rows(command, command.destination, command.destination_pitch, to_write=True)


def _rows(transfer: DmaCommand, start: int, pitch: int, *, to_write: bool) -> list[_Range]:
    """One end of a transfer. Rows that are at most a page apart skip no page, and so count as one range."""
    if pitch <= PAGE_BYTES:
        return [_Range(start, pitch * (transfer.rows - 1) + transfer.size_bytes, to_write)]
    return [_Range(start + row * pitch, transfer.size_bytes, to_write) for row in range(transfer.rows)]
