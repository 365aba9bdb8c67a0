"""CUDA's virtual memory management: the program itself puts blocks of large pages into ranges of its window.

A program may reserve far more addresses than it will map: llama.cpp takes 32 GiB for a pool. If the window has no room
for a reservation, only its head lies there. The first such head is the window's upper half, and so the rest of that
reservation is beyond the window. The next is the upper half of what is left, and so on.
"""

import contextlib
from dataclasses import dataclass
from typing import NamedTuple

from baikal.arch.pages import LARGE_PAGE_BYTES, page_entry
from baikal.arch.window import WINDOW_BYTES
from baikal.driver import limits
from baikal.driver.errors import CudaError, Error, require
from baikal.driver.handles import Handles
from baikal.driver.protocol import Access, Kind
from baikal.driver.vm.memory import Allocation, Memory
from baikal.driver.vm.space import Region

_ADDRESS_SPACE_BYTES = 1 << 47
_HEAD_BYTES = tuple(WINDOW_BYTES >> n for n in range(1, 9))


class _Reservation(NamedTuple):
    size_bytes: int
    head_bytes: int
    """How much of it can be mapped."""


@dataclass(eq=False)
class Block:
    """The physical memory that one `cuMemCreate` has given."""

    frames: list[int]
    references: int = 1
    """The program's, and one for each mapping."""


class Mappings:
    """Serves `cuMemAddressReserve`, `cuMemCreate`, `cuMemMap`, `cuMemSetAccess` and their opposites."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._blocks = Handles[Block](Error.INVALID_VALUE)
        self._reserved: dict[int, _Reservation] = {}
        """By their offsets."""
        self._mapped: dict[Allocation, int] = {}
        """The handle of each mapping's block."""

    def reserve_range(self, size_bytes: int, alignment: int) -> int:
        require(size_bytes and size_bytes % LARGE_PAGE_BYTES == 0 and not alignment & (alignment - 1))
        whole = size_bytes + LARGE_PAGE_BYTES, max(alignment, LARGE_PAGE_BYTES)  # with a guard
        heads = [(size, size) for size in _HEAD_BYTES if alignment <= size < size_bytes < _ADDRESS_SPACE_BYTES]
        for claimed_bytes, multiple in (whole, *heads):
            with contextlib.suppress(CudaError):
                start = self._memory.space.claim_range(claimed_bytes, multiple)
                self._reserved[start] = _Reservation(size_bytes, claimed_bytes - LARGE_PAGE_BYTES)
                return self._memory.window + start
        raise CudaError(Error.MEMORY_ALLOCATION, limits.WINDOW_IS_FULL)

    def free_range(self, address: int, size_bytes: int) -> None:
        start = self._memory.offset(address)
        require(start in self._reserved and self._reserved[start].size_bytes == size_bytes)
        require(not self._overlapping(start, self._reserved[start].head_bytes))
        del self._reserved[start]
        self._memory.space.abandon(start)

    def create_block(self, size_bytes: int) -> int:
        require(size_bytes and size_bytes % LARGE_PAGE_BYTES == 0)
        require(size_bytes <= self._memory.memory_info()[0], Error.MEMORY_ALLOCATION)
        frames = [self._memory.private.take(LARGE_PAGE_BYTES) for _ in range(size_bytes // LARGE_PAGE_BYTES)]
        return self._blocks.add(Block(frames))

    def check_block(self, block: int) -> None:
        self._blocks[block]  # raises if there is no such block

    def retain_block(self, address: int) -> int:
        block = self._mapped[self._mapping_at(self._memory.offset(address))]
        self._blocks[block].references += 1
        return block

    def release_block(self, block: int) -> None:
        require(self._blocks[block].references > list(self._mapped.values()).count(block))
        self._drop(block)

    def map_block(self, address: int, size_bytes: int, offset: int, block: int) -> None:
        """Enters a mapping in the books. Its pages are mapped only by `set_access`."""
        start, found = address - self._memory.window, self._blocks[block]
        require(size_bytes and (start | size_bytes | offset) % LARGE_PAGE_BYTES == 0)
        if offset or size_bytes != len(found.frames) * LARGE_PAGE_BYTES:
            raise CudaError(Error.NOT_SUPPORTED, "as on NVIDIA's GPUs, cuMemMap maps only the whole of an allocation")
        self._check_reserved(start, size_bytes)
        require(not self._overlapping(start, size_bytes))
        region = Region(start, LARGE_PAGE_BYTES, self._memory.private, found.frames)
        mapping = Allocation(region, start, size_bytes, Kind.MAPPED, 0, by_program=False, access=Access.NONE)
        self._memory.enter(mapping)
        self._mapped[mapping] = block
        found.references += 1

    def set_access(self, address: int, size_bytes: int, access: int) -> None:
        require(access in list(Access))
        for mapping in self._within(address, size_bytes):
            self._permit(mapping, Access(access))

    def unmap_range(self, address: int, size_bytes: int) -> None:
        for mapping in self._within(address, size_bytes):
            self._unmap(mapping)

    def close(self) -> None:
        for mapping in list(self._mapped):
            self._unmap(mapping)
        for block in self._blocks.values():
            self._give_back(block)

    def _check_reserved(self, start: int, size_bytes: int) -> None:
        end, bases = start + size_bytes, sorted(base for base in self._reserved if base <= start)
        if any(end <= base + self._reserved[base].head_bytes for base in bases[-1:]):
            return
        around = [self._reserved[base] for base in bases if end <= base + self._reserved[base].size_bytes]
        require(around)
        raise CudaError(
            Error.MEMORY_ALLOCATION,
            f"cuMemMap can map only the first {around[-1].head_bytes >> 20:,} MiB of a reservation of "
            f"{around[-1].size_bytes >> 20:,} MiB: the window of device addresses has {limits.WINDOW_MIB:,} MiB",
        )

    def _overlapping(self, start: int, size_bytes: int) -> list[Allocation]:
        return [each for each in self._mapped if each.start < start + size_bytes and start < each.end]

    def _mapping_at(self, offset: int) -> Allocation:
        found = self._overlapping(offset, 1)
        require(found)
        return found[0]

    def _within(self, address: int, size_bytes: int) -> list[Allocation]:
        """The mappings in a range, which must hold at least one and cut none."""
        start = self._memory.offset(address)
        if reservation := self._reserved.get(start):  # what lies behind its head is another's
            size_bytes = reservation.head_bytes if size_bytes == reservation.size_bytes else size_bytes
        found = self._overlapping(start, size_bytes)
        require(found and all(start <= each.start and each.end <= start + size_bytes for each in found))
        return found

    def _permit(self, mapping: Allocation, access: Access) -> None:
        pages = range(mapping.start, mapping.end, LARGE_PAGE_BYTES)
        if access < mapping.access:
            self._memory.table.unmap(pages)
        mapping.access = access
        for page, frame in zip(pages, mapping.region.frames if access else ()):
            self._memory.table.map_large(page, page_entry(frame, writable=access == Access.READ_WRITE))

    def _unmap(self, mapping: Allocation) -> None:
        self._permit(mapping, Access.NONE)
        self._memory.remove(mapping)
        self._drop(self._mapped.pop(mapping))

    def _drop(self, block: int) -> None:
        self._blocks[block].references -= 1
        if not self._blocks[block].references:
            self._give_back(self._blocks.pop(block))

    def _give_back(self, block: Block) -> None:
        for frame in block.frames:
            self._memory.private.give_back(frame)
