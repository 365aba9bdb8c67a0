"""Streams and events. All work runs in the order of its submission, which satisfies every order that streams ask for.

A stream therefore only remembers its latest work, so that waiting for it need not wait for what others added since.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TypeVar

from baikal.arch.commands import Timestamp
from baikal.driver.device import CLOCK_HERTZ
from baikal.driver.errors import CudaError, Error, require
from baikal.driver.handles import Handles
from baikal.driver.queue import Owner, Queue, Work

T = TypeVar("T")
Waiting = Generator[Callable[[], object], None, T]
"""A request that may have to wait. It yields conditions, and is resumed when each has come true."""

LEGACY, PER_THREAD = 1, 2
_NON_BLOCKING = 1
_BLOCKING_SYNC, _DISABLE_TIMING, _INTERPROCESS = 1, 2, 4


@dataclass
class Stream:
    flags: int = 0
    latest: Work | None = None


@dataclass
class Event:
    timed: bool
    latest: Work | None = None


class Streams:
    def __init__(self, queue: Queue) -> None:
        self.owner = Owner()
        self._queue = queue
        self._built_in = {LEGACY: Stream(), PER_THREAD: Stream()}
        self._streams = Handles[Stream]()
        self._events = Handles[Event]()
        self._latest: Work | None = None

    def find(self, stream: int) -> Stream:
        return self._built_in.get(stream) or self._streams[stream]

    def submit(self, stream: Stream, work: Work) -> Work:
        self._latest = stream.latest = work
        if not stream.flags & _NON_BLOCKING:
            self._built_in[LEGACY].latest = work
        self._queue.submit(self.owner, work)
        return work

    def when_idle(self, action: Callable[[], object]) -> None:
        """Calls `action` once all the work submitted so far has ended."""
        if self._latest and not self._latest.done:
            self._latest.afterwards.append(action)
        else:
            action()

    def wait(self, work: Work | None) -> Waiting[None]:
        if work:
            yield lambda: work.done
        require(not self.owner.error, self.owner.error)

    def close(self) -> None:
        self._queue.abandon(self.owner)

    def synchronize(self) -> Waiting[None]:
        return self.wait(self._latest)

    def create_stream(self, flags: int) -> int:
        require(not flags & ~_NON_BLOCKING)
        return self._streams.add(Stream(flags))

    def destroy_stream(self, stream: int) -> None:
        self._streams.pop(stream)

    def stream_flags(self, stream: int) -> int:
        return self.find(stream).flags

    def query_stream(self, stream: int) -> None:
        _require_done(self.find(stream).latest)

    def synchronize_stream(self, stream: int) -> Waiting[None]:
        return self.wait(self.find(stream).latest)

    def wait_event(self, stream: int, event: int) -> None:
        waiter, awaited = self.find(stream), self._events[event].latest
        if awaited and not awaited.done:
            self.submit(waiter, Work(Timestamp(record=0)))

    def create_event(self, flags: int) -> int:
        require(not flags & ~(_BLOCKING_SYNC | _DISABLE_TIMING | _INTERPROCESS))
        require(flags & _DISABLE_TIMING or not flags & _INTERPROCESS)
        return self._events.add(Event(timed=not flags & _DISABLE_TIMING))

    def destroy_event(self, event: int) -> None:
        self._events.pop(event)

    def record_event(self, event: int, stream: int) -> None:
        recorded = self._events[event]
        recorded.latest = self.submit(self.find(stream), Work(Timestamp(record=0)))

    def query_event(self, event: int) -> None:
        _require_done(self._events[event].latest)

    def synchronize_event(self, event: int) -> Waiting[None]:
        return self.wait(self._events[event].latest)

    def elapsed(self, start: int, end: int) -> int:
        """In nanoseconds of the device's clock."""
        first, second = self._timed_work(start), self._timed_work(end)
        if not (first.record and second.record):
            raise CudaError(Error.NOT_READY)
        return (second.record.end - first.record.end) * 10**9 // CLOCK_HERTZ

    def _timed_work(self, handle: int) -> Work:
        event = self._events[handle]
        if not (event.timed and event.latest):
            raise CudaError(Error.INVALID_RESOURCE_HANDLE)
        return event.latest


def _require_done(work: Work | None) -> None:
    require(not work or work.done, Error.NOT_READY)
