"""The requests that concern managed memory: prefetches, advice, and the attributes that report them."""

import enum

from baikal.arch.pages import PAGE_BYTES
from baikal.driver.errors import CudaError, Error, require
from baikal.driver.scheduling.streams import Streams
from baikal.driver.vm.hints import NO_HINTS, Hints, Location, Places
from baikal.driver.vm.memory import Allocation, Attachment, Memory
from baikal.driver.vm.migration import Migration


class Advice(enum.IntEnum):
    """Numbered as `cudaMemoryAdvise`."""

    SET_READ_MOSTLY = 1
    UNSET_READ_MOSTLY = 2
    SET_PREFERRED_LOCATION = 3
    UNSET_PREFERRED_LOCATION = 4
    SET_ACCESSED_BY = 5
    UNSET_ACCESSED_BY = 6


class Attribute(enum.IntEnum):
    """Numbered as `cudaMemRangeAttribute`."""

    READ_MOSTLY = 1
    PREFERRED_LOCATION = 2
    ACCESSED_BY = 3
    LAST_PREFETCH_LOCATION = 4
    PREFERRED_LOCATION_TYPE = 5
    PREFERRED_LOCATION_ID = 6
    LAST_PREFETCH_LOCATION_TYPE = 7
    LAST_PREFETCH_LOCATION_ID = 8


class LocationType(enum.IntEnum):
    """Numbered as `cudaMemLocationType`."""

    INVALID = 0
    DEVICE = 1
    HOST = 2


_LOCATION_TYPES: dict[int, LocationType] = {
    Location.NOWHERE: LocationType.INVALID,
    Location.DEVICE: LocationType.DEVICE,
    Location.HOST: LocationType.HOST,
}


class Managed:
    """Serves these requests for one context. They only record hints, or ask `Migration` to move pages early."""

    def __init__(self, memory: Memory, streams: Streams, migration: Migration) -> None:
        self._memory, self._streams, self._migration = memory, streams, migration

    def prefetch(self, address: int, size_bytes: int, location: int, stream: int) -> None:
        allocation, pages = self._range(address, size_bytes)
        target = self._streams.find(stream)

        def move() -> None:
            if not self._streams.owner.error and self._memory.at(allocation.start) is allocation:  # else it is freed
                self._migration.prefetch(allocation, pages, location)

        if not target.capture:
            self._streams.after(self._streams.predecessors(target), move)
        _place(self._hints(allocation).prefetched, pages, location)  # last, since the stream may refuse the call

    def advise(self, address: int, size_bytes: int, advice: int, location: int) -> None:
        allocation, pages = self._range(address, size_bytes)
        hints = self._hints(allocation)
        require(location in hints.accessed_by or advice not in (Advice.SET_ACCESSED_BY, Advice.UNSET_ACCESSED_BY))
        match advice:
            case Advice.SET_READ_MOSTLY:
                hints.read_mostly.update(pages)
            case Advice.UNSET_READ_MOSTLY:
                hints.read_mostly.difference_update(pages)
            case Advice.SET_PREFERRED_LOCATION:
                _place(hints.preferred, pages, location)
            case Advice.UNSET_PREFERRED_LOCATION:
                _place(hints.preferred, pages, Location.NOWHERE)
            case Advice.SET_ACCESSED_BY:
                hints.accessed_by[location].update(pages)
            case Advice.UNSET_ACCESSED_BY:
                hints.accessed_by[location].difference_update(pages)
            case _:
                raise CudaError(Error.INVALID_VALUE)

    def range_attribute(self, address: int, size_bytes: int, attribute: int) -> list[int]:
        """What holds for every page of the range."""
        allocation, pages = self._range(address, size_bytes)
        hints = allocation.hints or NO_HINTS

        def common(places: Places) -> list[int]:
            return [location for location, there in places.items() if there.issuperset(pages)] or [Location.NOWHERE]

        (preferred,), (prefetched,) = common(hints.preferred), common(hints.prefetched)
        answers: dict[int, list[int]] = {
            Attribute.READ_MOSTLY: [hints.read_mostly.issuperset(pages)],
            Attribute.PREFERRED_LOCATION: [preferred],
            Attribute.PREFERRED_LOCATION_ID: [preferred],
            Attribute.PREFERRED_LOCATION_TYPE: [_LOCATION_TYPES[preferred]],
            Attribute.ACCESSED_BY: common(hints.accessed_by),
            Attribute.LAST_PREFETCH_LOCATION: [prefetched],
            Attribute.LAST_PREFETCH_LOCATION_ID: [prefetched],
            Attribute.LAST_PREFETCH_LOCATION_TYPE: [_LOCATION_TYPES[prefetched]],
        }
        require(attribute in answers)
        return answers[attribute]

    def attach(self, address: int, size_bytes: int, flags: int, stream: int) -> None:
        """Checks `cudaStreamAttachMemAsync`, which does nothing: the host may always use what no work is using."""
        self._streams.uncaptured(stream)
        allocation, _ = self._range(address, 1)
        whole = self._memory.offset(address) == allocation.start and size_bytes in (0, allocation.size_bytes)
        require(whole and flags in list(Attachment))

    def explain_silence(self, *, is_blocked: bool) -> None:
        self._migration.explain_silence(is_blocked=is_blocked, work_goes_on=self._streams.owner.pending > 0)

    def _range(self, address: int, size_bytes: int) -> tuple[Allocation, range]:
        start = self._memory.offset(address)
        if not (allocation := self._memory.managed_at(start)) or not 0 < size_bytes <= allocation.end - start:
            raise CudaError(Error.INVALID_VALUE)
        return allocation, range(start & -PAGE_BYTES, start + size_bytes, PAGE_BYTES)

    def _hints(self, allocation: Allocation) -> Hints:
        allocation.hints = allocation.hints or Hints()
        return allocation.hints


def _place(places: Places, pages: range, location: int) -> None:
    """Puts the pages at one location, and at no other."""
    for place, there in places.items():
        if place == location:
            there.update(pages)
        else:
            there.difference_update(pages)
