"""`cudaMallocAsync` and its pools.

A block that is freed stays in its pool. The stream that freed it may have it again at once, since that stream's order
keeps the two uses apart; any other may have it once the work before the free has ended. What a capture
allocates is the graph's, not a pool's.
"""

import enum
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field

from baikal.driver.calls.graphs import GraphMemory
from baikal.driver.errors import CudaError, Error, require
from baikal.driver.handles import Handles
from baikal.driver.protocol import Kind
from baikal.driver.scheduling.streams import Stream, Streams, Waiting
from baikal.driver.scheduling.work import Work
from baikal.driver.vm.memory import Memory


class Attribute(enum.IntEnum):
    """An attribute of a pool, numbered as `cudaMemPoolAttr`."""

    REUSE_FOLLOW_EVENT_DEPENDENCIES = 1
    REUSE_ALLOW_OPPORTUNISTIC = 2
    REUSE_ALLOW_INTERNAL_DEPENDENCIES = 3
    RELEASE_THRESHOLD = 4
    RESERVED_MEM_CURRENT = 5
    RESERVED_MEM_HIGH = 6
    USED_MEM_CURRENT = 7
    USED_MEM_HIGH = 8


_HIGH_MARKS = {
    Attribute.RESERVED_MEM_CURRENT: Attribute.RESERVED_MEM_HIGH,
    Attribute.USED_MEM_CURRENT: Attribute.USED_MEM_HIGH,
}


@dataclass(frozen=True, eq=False)
class Block:
    """One allocation of a pool's. Freeing it makes a new one, with the work that may still be using it."""

    address: int
    size_bytes: int
    stream: Stream | None = None
    """The stream that freed it."""
    users: list[Work] = field(default_factory=list)


class Shelves:
    """Blocks under keys, the oldest first. No operation depends on how many there are."""

    def __init__(self) -> None:
        self._shelves: OrderedDict[Hashable, OrderedDict[Block, None]] = OrderedDict()

    def add(self, key: Hashable, block: Block) -> None:
        self._shelves.setdefault(key, OrderedDict())[block] = None

    def discard(self, key: Hashable, block: Block) -> None:
        if block in self._shelves.get(key, ()):
            del self._shelves[key][block]
            if not self._shelves[key]:
                del self._shelves[key]

    def first(self, key: Hashable) -> Block | None:
        return next(iter(self._shelves.get(key, ())), None)

    def first_of_all(self) -> Block | None:
        return self.first(next(iter(self._shelves), None))


@dataclass(eq=False)
class Pool:
    """A memory pool: its attributes, and the freed blocks that it keeps for reuse."""

    max_bytes: int = 0
    """0 for no limit."""
    spare: set[Block] = field(default_factory=set)
    by_stream: Shelves = field(default_factory=Shelves)
    """The spare blocks, by their size and the stream that freed them."""
    idle: Shelves = field(default_factory=Shelves)
    """Those whose users have ended, by size."""
    values: dict[int, int] = field(default_factory=lambda: {a: int(a.name.startswith("REUSE")) for a in Attribute})

    def count(self, attribute: Attribute, change_bytes: int) -> None:
        self.values[attribute] += change_bytes
        self.values[_HIGH_MARKS[attribute]] = max(self.values[_HIGH_MARKS[attribute]], self.values[attribute])

    def keep(self, block: Block) -> None:
        self.spare.add(block)
        self.by_stream.add((block.size_bytes, block.stream), block)

    def mark_idle(self, block: Block) -> None:
        if block in self.spare:
            self.idle.add(block.size_bytes, block)

    def take(self, block: Block) -> None:
        self.spare.remove(block)
        self.by_stream.discard((block.size_bytes, block.stream), block)
        self.idle.discard(block.size_bytes, block)


class SpareBlocks:
    """The freed blocks that a context's pools keep. Each wait of the program's trims them, as in CUDA."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.pools: set[Pool] = set()
        """Those that have spare blocks, even if they have been destroyed."""

    def trim_to_thresholds(self) -> None:
        for pool in list(self.pools):
            self.trim(pool, pool.values[Attribute.RELEASE_THRESHOLD])

    def trim(self, pool: Pool, keep_bytes: int) -> None:
        while pool.values[Attribute.RESERVED_MEM_CURRENT] > keep_bytes and (block := pool.idle.first_of_all()):
            pool.take(block)
            pool.count(Attribute.RESERVED_MEM_CURRENT, -block.size_bytes)
            self._memory.release(block.address)
        if not pool.spare:
            self.pools.discard(pool)


class Pools:
    """A context's memory pools, and the stream-ordered allocations that are made from them."""

    def __init__(self, memory: Memory, streams: Streams, graph_memory: GraphMemory, spare: SpareBlocks) -> None:
        self._memory, self._streams, self._graph_memory, self._spare = memory, streams, graph_memory, spare
        self._handles = Handles[Pool](Error.INVALID_VALUE)
        self._default = self._current = self._handles.add(Pool())
        self._used: dict[int, tuple[Pool, Block]] = {}

    def allocate_async(self, size_bytes: int, pool: int, stream: int) -> Waiting[int]:
        """Allocates in a stream's order: from the current pool, if `pool` is 0."""
        source, target = self._handles[pool or self._current], self._streams.find(stream)
        if not size_bytes:
            return 0
        if capture := target.capture:
            capture.add(
                target, node := self._graph_memory.new_allocation(capture.graph, capture.mark(target), size_bytes)
            )
            return node.address
        if not (block := self._take_spare(source, size_bytes, target) or self._take_new(source, size_bytes)):
            spare = [block for each in self._spare.pools for block in each.spare]
            yield from self._streams.wait([work for block in spare for work in block.users])
            for each in list(self._spare.pools):
                self._spare.trim(each, 0)
            if not (block := self._take_new(source, size_bytes)):
                raise CudaError(Error.MEMORY_ALLOCATION)
        source.count(Attribute.USED_MEM_CURRENT, size_bytes)
        self._used[block.address] = source, block
        return block.address

    def free_async(self, address: int, stream: int) -> Waiting[None]:
        target = self._streams.find(stream)
        if address and (capture := target.capture):
            capture.add(target, self._graph_memory.new_free(capture.graph, capture.mark(target), address))
        elif self._graph_memory.holds(address):
            self._graph_memory.free(address, self._streams.predecessors(target))
        elif address in self._used and (self._memory.memcheck or self._memory.watched):
            yield from self._streams.wait(self._streams.predecessors(target))  # so that any later use faults
            self.free_pooled(address)
        elif address in self._used:
            self._give_back(address, target, self._streams.predecessors(target))
        elif address:  # from cudaMalloc, which CUDA allows
            require(self._memory.find_allocation(address).kind == Kind.DEVICE)
            yield from self._streams.wait(self._streams.predecessors(target))
            self._memory.free(address, Kind.DEVICE)

    def free_pooled(self, address: int) -> None:
        """Frees pooled or graph memory for `cudaFree`, which has already waited for the device."""
        if self._graph_memory.holds(address):
            self._graph_memory.free(address, [])
            return
        require(address in self._used)
        pool, _ = self._used[address]
        self._give_back(address, None, [])
        if self._memory.memcheck or self._memory.watched:  # a block that is used again would hide a mistake
            self._spare.trim(pool, 0)
        self._spare.trim_to_thresholds()

    def pool_of(self, address: int) -> int:
        """The pool of the block in use that begins at an address, or else 0."""
        return self._handles.handle_of(self._used[address][0]) if address in self._used else 0

    def device_pools(self) -> tuple[int, int]:
        return self._default, self._current

    def choose_pool(self, pool: int) -> None:
        self._handles[pool]  # raises if there is no such pool
        self._current = pool

    def create_pool(self, max_bytes: int) -> int:
        return self._handles.add(Pool(max_bytes))

    def destroy_pool(self, pool: int) -> None:
        require(pool != self._default)
        self._handles.pop(pool).values[Attribute.RELEASE_THRESHOLD] = 0
        if self._current == pool:
            self._current = self._default
        self._spare.trim_to_thresholds()

    def trim_pool(self, pool: int, keep_bytes: int) -> None:
        self._spare.trim(self._handles[pool], keep_bytes)

    def pool_attribute(self, pool: int, attribute: int) -> int:
        values = self._handles[pool].values
        require(attribute in values)
        return values[attribute]

    def set_pool_attribute(self, pool: int, attribute: int, value: int) -> None:
        values = self._handles[pool].values
        require(attribute in values and attribute not in _HIGH_MARKS)
        for current, high in _HIGH_MARKS.items():
            if attribute == high:
                require(value == 0)
                value = values[current]
        values[attribute] = value

    def close(self) -> None:
        for _, block in self._used.values():
            self._memory.report_leak(block.address, block.size_bytes)

    def _take_spare(self, pool: Pool, size_bytes: int, stream: Stream) -> Block | None:
        block = pool.by_stream.first((size_bytes, stream))
        if not block and pool.values[Attribute.REUSE_ALLOW_OPPORTUNISTIC]:
            block = pool.idle.first(size_bytes)
        if block:
            pool.take(block)
        return block

    def _take_new(self, pool: Pool, size_bytes: int) -> Block | None:
        if pool.max_bytes and pool.values[Attribute.RESERVED_MEM_CURRENT] + size_bytes > pool.max_bytes:
            return None
        try:
            block = Block(self._memory.reserve(size_bytes, private=True), size_bytes)
        except CudaError:
            return None
        pool.count(Attribute.RESERVED_MEM_CURRENT, size_bytes)
        self._memory.report_unset(block.address, size_bytes)
        return block

    def _give_back(self, address: int, stream: Stream | None, users: list[Work]) -> None:
        pool, used = self._used.pop(address)
        pool.count(Attribute.USED_MEM_CURRENT, -used.size_bytes)
        pool.keep(block := Block(address, used.size_bytes, stream, users))
        self._streams.after(users, lambda: pool.mark_idle(block))
        self._spare.pools.add(pool)
