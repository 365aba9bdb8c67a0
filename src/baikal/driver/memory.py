"""A context's allocations. A pointer is the window's address plus an offset, and the device sees only the offset."""

import bisect
import mmap
from typing import NamedTuple

from baikal.arch.window import HEAP_BASE, WINDOW_BYTES
from baikal.driver.device import Device
from baikal.driver.errors import CudaError, Error, require
from baikal.driver.protocol import Kind

_HOST_FLAGS = 0x7
"""Portable, mapped and write-combined: all pinned memory is the first two, and the last is a hint."""
_MANAGED_FLAGS = (1, 2)
"""Attached to every stream, or to the host."""


class Allocation(NamedTuple):
    size_bytes: int
    kind: Kind
    flags: int
    by_program: bool
    """Whether the program asked for it, and so may free it."""


class Memory:
    def __init__(self, device: Device, window: int) -> None:
        self.window = window
        self._device = device
        self._allocations: dict[int, Allocation] = {}
        self._starts: list[int] = []

    def allocate(self, size_bytes: int, kind: int, flags: int) -> int:
        require(kind != Kind.HOST or not flags & ~_HOST_FLAGS)
        require(kind != Kind.MANAGED or flags in _MANAGED_FLAGS)
        return size_bytes and self._add(Allocation(size_bytes, Kind(kind), flags, by_program=True))

    def free(self, address: int, kind: int) -> int:
        """Returns how many bytes the program has mapped there."""
        if not address:
            return 0
        allocation = self._allocations.get(address)
        if not allocation or not allocation.by_program or (kind == Kind.HOST) != (allocation.kind == Kind.HOST):
            raise CudaError(Error.INVALID_VALUE)
        self.release(address)
        return 0 if allocation.kind == Kind.DEVICE else allocation.size_bytes

    def find_allocation(self, address: int) -> tuple[int, int, int, int]:
        if n := bisect.bisect(self._starts, address):
            start = self._starts[n - 1]
            size_bytes, kind, flags, _ = self._allocations[start]
            if address < start + size_bytes:
                return start, size_bytes, kind, flags
        raise CudaError(Error.INVALID_VALUE)

    def memory_info(self) -> tuple[int, int]:
        return self._device.heap.free_bytes, self._device.heap.size_bytes

    def reserve(self, size_bytes: int, *, alignment: int = 1, kind: Kind = Kind.INTERNAL) -> int:
        """Memory that only the driver may free, with `release`."""
        return self._add(Allocation(max(size_bytes, 1), kind, 0, by_program=False), alignment)

    def reserve_with(self, contents: bytes) -> int:
        address = self.reserve(len(contents))
        self.store(address, contents)
        return address

    def release(self, address: int) -> None:
        del self._allocations[address]
        del self._starts[bisect.bisect_left(self._starts, address)]
        self._device.heap.free(self.offset(address))

    def offset(self, address: int) -> int:
        require(HEAP_BASE <= address - self.window < WINDOW_BYTES)
        return address - self.window

    def load(self, address: int, size_bytes: int) -> bytes:
        """For the driver's own structures. A program's data goes through the DMA engine."""
        return self._device.load(self.offset(address) - HEAP_BASE, size_bytes)

    def store(self, address: int, data: bytes) -> None:
        self._device.store(self.offset(address) - HEAP_BASE, data)

    def close(self) -> None:
        while self._starts:
            self.release(self._starts[-1])

    def _add(self, allocation: Allocation, alignment: int = 1) -> int:
        if allocation.kind in (Kind.HOST, Kind.MANAGED):
            alignment = max(alignment, mmap.PAGESIZE)  # the program maps it
        offset = self._device.heap.allocate(allocation.size_bytes, alignment)
        if offset is None:
            raise CudaError(Error.MEMORY_ALLOCATION)
        self._device.map_heap(offset + allocation.size_bytes)
        address = self.window + offset
        self._allocations[address] = allocation
        bisect.insort(self._starts, address)
        return address
