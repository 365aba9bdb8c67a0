"""CUDA's streams: which earlier work each new operation must wait for.

A stream is a chain and a frontier. The frontier is the work, of any chain, that the stream's next operation follows.
Waiting for an event only widens it, so that costs one edge and no command:

    launch a on A              A's frontier is [a]
    record e on A              e stands for [a]
    launch b on B              B's frontier is [b]
    B waits for e              B's frontier is [b, a]
    launch c on B              c waits for [b, a], and B's frontier is [c]

The legacy default stream adds edges of its own: its work waits for that of every blocking stream, and theirs for it.
"""

from __future__ import annotations

import enum
import functools
import itertools
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from baikal.arch.commands import HostCall
from baikal.arch.config import URGENT
from baikal.driver.errors import CudaError, Error, require
from baikal.driver.handles import Handles
from baikal.driver.protocol import INTERNAL_STREAM
from baikal.driver.protocol.records import LaunchAttributeValue
from baikal.driver.protocol.replies import StreamInfo
from baikal.driver.scheduling import launch_attributes
from baikal.driver.scheduling.launch_attributes import Attribute
from baikal.driver.scheduling.scheduler import Scheduler
from baikal.driver.scheduling.work import Action, Chain, HostFunction, Operation, Owner, Work, latest

T = TypeVar("T")
Waiting = Generator[Callable[[], object], None, T]
"""A request that may have to wait. It yields conditions, and is resumed when each has come true."""


class DefaultStream(enum.IntEnum):
    """The handles `cudaStreamLegacy` and `cudaStreamPerThread`. The library turns 0 into one of them."""

    LEGACY = 1
    PER_THREAD = 2


class StreamFlag(enum.IntEnum):
    """Numbered as `cudaStreamDefault` and `cudaStreamNonBlocking`, of which a stream has one."""

    DEFAULT = 0
    NON_BLOCKING = 1


LEGACY, PER_THREAD = DefaultStream
NON_BLOCKING = StreamFlag.NON_BLOCKING

MAX_BACKLOG = 4096
"""With this much of a stream's work kept off the device, a thread that adds more is made to wait."""

_identities = itertools.count(1)


class Capture(Protocol):
    """A stream capture, which takes the scheduler's place for the streams that are in it, and builds a graph."""

    graph: Any

    def add(self, stream: Stream, content: Any) -> None:
        """Takes what one call describes, such as the `origin` of its operations."""

    def mark(self, stream: Stream) -> Any:
        """What an event that is recorded now stands for."""

    def join(self, stream: Stream, mark: Any) -> None:
        """Makes a stream, which may not be in the capture yet, wait for a mark."""

    def invalidate(self) -> None:
        """The program has done something that a capture forbids."""

    def leave(self, stream: Stream) -> None:
        """The stream has been destroyed, or the capture is being ended. If it began the capture, all streams leave."""


@dataclass(eq=False)
class Stream:
    """One `cudaStream_t`."""

    chain: Chain
    flags: int = 0
    frontier: list[Work] = field(default_factory=list)
    capture: Capture | None = None
    identity: int = field(default_factory=lambda: next(_identities))
    attributes: launch_attributes.Values = field(default_factory=lambda: launch_attributes.STREAM_DEFAULTS)
    """Replaced, never changed. The priority is the chain's."""

    @property
    def has_state(self) -> bool:
        """Whether it is in a capture, has work that has not ended, or has had its attributes or priority changed."""
        return bool(self.capture or latest(self.frontier)) or self.attributes != launch_attributes.STREAM_DEFAULTS


class Streams:
    """One context's streams. It serves the requests about them, and every part of `calls` submits its work here."""

    def __init__(self, scheduler: Scheduler, owner: Owner) -> None:
        self.scheduler, self.owner = scheduler, owner
        self.thread = 0
        """The program's thread whose request is being served."""
        self.capturing: set[Stream] = set()
        """While there are any, any call can fail, so the program waits for the status of each."""
        self._legacy = Stream(Chain(self.owner))
        self._internal = Stream(Chain(self.owner, is_internal=True), NON_BLOCKING)
        self._per_thread: dict[int, Stream] = {}
        self._streams = Handles[Stream]()
        self._blocking: set[Stream] = set()
        """Those whose work the legacy stream's next operation must wait for."""
        self._newest: dict[Chain, Work] = {}
        """The last work of every chain that has any: what synchronising the device waits for."""

    def find(self, stream: int) -> Stream:
        if stream == LEGACY:
            return self._legacy
        if stream == INTERNAL_STREAM:
            return self._internal
        if stream != PER_THREAD:
            return self._streams[stream]
        if self.thread not in self._per_thread:
            # The driver does not hear of a thread's end. So it forgets the streams that it could make again.
            self._per_thread = {thread: each for thread, each in self._per_thread.items() if each.has_state}
            self._per_thread[self.thread] = Stream(Chain(self.owner), identity=~self.thread)
        return self._per_thread[self.thread]

    def submit(self, stream: Stream, *operations: Operation) -> None:
        """Takes over the operations of one call, and runs them in the stream's order; or has them captured."""
        if stream.capture:
            for operation in operations:
                operation.release()
            stream.capture.add(stream, operations[0].origin)
            return
        for operation in operations:
            self.append(stream, Work([operation], afterwards=[operation.release]))

    def append(self, stream: Stream, work: Work) -> Work:
        """Makes work the stream's next, after what it waits for already."""
        work.waits = [*work.waits, *self.predecessors(stream)]
        self.advance(stream, [self.enqueue(stream.chain, work)])
        return work

    def enqueue(self, chain: Chain, work: Work) -> Work:
        """Submits work that is in no stream's order yet, but that synchronising the device waits for.

        First the owner readies its memory, which may move managed pages, or submit fills that clear a card's frames.
        """
        self.owner.before_work(work)
        self._newest[chain] = work
        work.afterwards.append(functools.partial(self._forget, work))
        return self.scheduler.submit(chain, work)

    def predecessors(self, stream: Stream) -> list[Work]:
        """What the stream's next operation must wait for."""
        if stream is self._legacy:
            for other in self.capturing:
                if other.capture and not other.flags & NON_BLOCKING:
                    other.capture.invalidate()
                    raise CudaError(Error.STREAM_CAPTURE_IMPLICIT)
            return latest([*stream.frontier, *(work for other in self._blocking for work in other.frontier)])
        return latest(stream.frontier if stream.flags & NON_BLOCKING else [*stream.frontier, *self._legacy.frontier])

    def advance(self, stream: Stream, frontier: list[Work]) -> None:
        """Gives a stream a new frontier, which must imply the end of the stream's `predecessors`."""
        stream.frontier = frontier
        if stream is self._legacy:
            self._blocking.clear()
        elif not stream.flags & NON_BLOCKING:
            self._blocking.add(stream)

    def uncaptured(self, stream: int) -> Stream:
        """The stream, for a call that cannot be captured."""
        found = self.find(stream)
        if found.capture:
            found.capture.invalidate()
            raise CudaError(Error.STREAM_CAPTURE_UNSUPPORTED)
        return found

    def after(self, works: Sequence[Work], action: Action) -> None:
        """Calls `action` once these have ended."""
        remaining = set(latest(works))

        def ended(work: Work) -> None:
            remaining.remove(work)
            if not remaining:
                action()

        for work in remaining:
            work.afterwards.append(functools.partial(ended, work))
        if not remaining:
            action()

    def when_idle(self, action: Action) -> None:
        """Calls `action` once all the work submitted so far has ended."""
        self.after(list(self._newest.values()), action)

    def wait(self, works: Sequence[Work]) -> Waiting[None]:
        """Waits on the program's behalf, and then lets it at its managed memory. It fails after a fault."""
        if works:
            yield lambda: all(work.done for work in works)
        require(not self.owner.error, self.owner.error)
        self.owner.after_wait()

    def poll(self, works: Sequence[Work]) -> Waiting[None]:
        """As `wait`, but fails with NOT_READY instead of waiting."""
        require(not latest(works), Error.NOT_READY)
        return self.wait(())

    def close(self) -> None:
        self.scheduler.abandon(self.owner)

    def synchronize(self) -> Waiting[None]:
        if captures := [stream.capture for stream in self.capturing if stream.capture]:
            for capture in captures:
                capture.invalidate()
            raise CudaError(Error.STREAM_CAPTURE_UNSUPPORTED)
        return self.drain()

    def drain(self) -> Waiting[None]:
        """Waits for all the work so far, as freeing memory does."""
        return self.wait(list(self._newest.values()))

    def create_stream(self, flags: int, priority: int) -> int:
        require(flags in list(StreamFlag))
        return self._streams.add(Stream(self._chain(priority), flags))

    def destroy_stream(self, stream: int) -> None:
        found = self._streams.pop(stream)
        if found.capture:
            found.capture.leave(found)
        self.after(found.frontier, lambda: self._blocking.discard(found))

    def describe_stream(self, stream: int) -> StreamInfo:
        found = self.find(stream)
        return StreamInfo(found.flags, -found.chain.priority, found.identity)

    def stream_attribute(self, stream: int, attribute: int) -> LaunchAttributeValue:
        return launch_attributes.get(self._attributes(stream), attribute)

    def set_stream_attribute(self, stream: int, attribute: int, value: LaunchAttributeValue) -> None:
        self._set_attributes(stream, launch_attributes.changed(self._attributes(stream), attribute, value))

    def copy_stream_attributes(self, stream: int, source: int) -> None:
        self._set_attributes(stream, self._attributes(source))

    def throttle(self, stream: int) -> Waiting[None]:
        """Back-pressure: holds a thread that posts work faster than the device runs it."""
        chain = self.find(stream).chain
        yield lambda: len(chain.backlog) < MAX_BACKLOG

    def query_stream(self, stream: int) -> Waiting[None]:
        return self.poll(self._outstanding(stream))

    def synchronize_stream(self, stream: int) -> Waiting[None]:
        return self.wait(self._outstanding(stream))

    def call_host(self, function: int, data: int, is_callback: int, stream: int, alias: int) -> None:
        """Submits a host function or a callback. A callback is told `alias`, the stream as the program spelt it."""
        require(function)
        target = self.uncaptured(stream) if is_callback else self.find(stream)
        self.submit(target, host_call(HostFunction(function, data, alias if is_callback else None)))

    def _forget(self, work: Work) -> None:
        if self._newest.get(work.chain) is work:
            del self._newest[work.chain]

    def _chain(self, priority: int) -> Chain:
        return Chain(self.owner, device_priority(priority))

    def _attributes(self, stream: int) -> launch_attributes.Values:
        found = self.find(stream)
        return found.attributes | {Attribute.PRIORITY: LaunchAttributeValue(-found.chain.priority)}

    def _set_attributes(self, stream: int, values: launch_attributes.Values) -> None:
        """Another priority takes another chain. The frontier keeps it behind the old one."""
        found, chain = self.find(stream), self._chain(values[Attribute.PRIORITY].number)
        found.attributes = values
        if chain.priority != found.chain.priority:
            found.chain = chain

    def _outstanding(self, stream: int) -> list[Work]:
        found = self.uncaptured(stream)
        return self.predecessors(found) if found is self._legacy else found.frontier


def device_priority(priority: int) -> int:
    """CUDA's priorities run from 0 downwards, and the hardware's from 0 upwards."""
    return min(max(-priority, 0), URGENT)


def host_call(function: HostFunction) -> Operation:
    return Operation(HostCall(), host_function=function, origin=function)
