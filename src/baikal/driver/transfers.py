"""Copies and fills, all made by the DMA engine. Pageable memory passes through staging, which the program maps."""

import functools
from collections.abc import Iterator

from baikal.arch.commands import Copy, Fill, Flag
from baikal.driver.device import BURST_BYTES, Device
from baikal.driver.errors import require
from baikal.driver.memory import Memory
from baikal.driver.protocol import STAGING_CHUNK_BYTES
from baikal.driver.queue import Work
from baikal.driver.streams import Streams, Waiting

Rows = tuple[int, int]
"""The address of the first row, and the pitch."""


class Transfers:
    def __init__(self, device: Device, memory: Memory, streams: Streams) -> None:
        self._device, self._memory, self._streams = device, memory, streams
        self._staged: set[int] = set()

    def copy(
        self,
        destination: int,
        destination_pitch: int,
        source: int,
        source_pitch: int,
        width: int,
        height: int,
        stream: int,
    ) -> None:
        to, of = (self._memory.offset(destination), destination_pitch), (self._memory.offset(source), source_pitch)
        self._copy(to, of, width, height, stream)

    def fill(self, destination: int, pitch: int, pattern: int, width: int, height: int, stream: int) -> None:
        target = self._streams.find(stream)
        for size_bytes, start in _runs(width, height, (self._memory.offset(destination), pitch)):
            self._streams.submit(
                target, Work(Fill(record=0, destination=start, size_bytes=size_bytes, pattern=pattern))
            )

    def stage(self, size_bytes: int, counterpart: int) -> Waiting[int]:
        """Room in staging, placed like the other end of the copy so that the bursts of both are whole."""
        require(size_bytes <= STAGING_CHUNK_BYTES)
        skew, staging = counterpart % BURST_BYTES, self._device.staging
        while (block := staging.allocate(skew + size_bytes)) is None:
            yield functools.partial(lambda before: staging.free_bytes != before, staging.free_bytes)
        self._staged.add(block + skew)
        return block + skew

    def unstage(self, staged: int) -> None:
        if staged in self._staged:
            self._staged.remove(staged)
            self._device.staging.free(staged - staged % BURST_BYTES)

    def upload(self, destination: int, pitch: int, staged: int, width: int, height: int, stream: int) -> None:
        try:
            self._device.memory.flush(staged, width * height)
            to = (self._memory.offset(destination), pitch)
            self._copy(to, (staged, width), width, height, stream, Flag.SOURCE_DIRECT)
        finally:
            self._streams.when_idle(lambda: self.unstage(staged))

    def download(self, source: int, pitch: int, width: int, height: int, stream: int) -> Waiting[int]:
        of, target = (self._memory.offset(source), pitch), self._streams.find(stream)
        staged = yield from self.stage(width * height, source)
        self._copy((staged, width), of, width, height, stream, Flag.DESTINATION_DIRECT)
        yield from self._streams.wait(target.latest)
        self._device.memory.invalidate(staged, width * height)
        return staged

    def close(self) -> None:
        for staged in list(self._staged):
            self.unstage(staged)

    def _copy(self, to: Rows, of: Rows, width: int, height: int, stream: int, flags: int = 0) -> None:
        target = self._streams.find(stream)
        for size_bytes, destination, source in _runs(width, height, to, of):
            command = Copy(record=0, flags=flags, destination=destination, source=source, size_bytes=size_bytes)
            self._streams.submit(target, Work(command))


def _runs(width: int, height: int, *ends: Rows) -> Iterator[tuple[int, ...]]:
    """The size of each contiguous run, and where it starts at each end."""
    if all(pitch == width for _, pitch in ends):
        width, height = width * height, 1
    for row in range(height):
        yield width, *(start + row * pitch for start, pitch in ends)
