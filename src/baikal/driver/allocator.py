"""Hands out parts of a range of addresses."""

import bisect


def round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


class Allocator:
    """First fit, so that what is in use stays at the low end. Freed neighbours merge.

    The gaps are filed by size, so a search looks at the lowest gap of each size that is large enough, and not at every
    gap. There are few sizes, since n different ones take at least n * n / 2 granules.
    """

    def __init__(self, start: int, size_bytes: int, granule: int) -> None:
        self.start, self.size_bytes = start, size_bytes
        self.free_bytes = size_bytes
        self.largest_gap_bytes = 0
        self._granule = granule
        self._ends: dict[int, int] = {}
        """Of what is in use, by its start."""
        self._gap_ends: dict[int, int] = {}
        """Of each gap, by its start."""
        self._gap_starts: dict[int, int] = {}
        """And its start by its end, so that `free` finds the neighbour on either side."""
        self._gaps: dict[int, list[int]] = {}
        """For each size, the starts of the gaps, in order."""
        self._sizes: list[int] = []
        """The keys of `_gaps`, in order."""
        self._add_gap(start, start + size_bytes)

    def allocate(self, size_bytes: int, alignment: int = 1) -> int | None:
        """An address, or None if there is no room. The size is rounded up to the alignment."""
        alignment = max(alignment, self._granule)
        size_bytes = round_up(max(size_bytes, 1), alignment)
        if (low := self._first_fit(size_bytes, alignment)) is None:
            return None
        start, high = round_up(low, alignment), self._remove_gap(low)
        self._add_gap(low, start)
        self._add_gap(start + size_bytes, high)
        self._ends[start] = start + size_bytes
        self.free_bytes -= size_bytes
        return start

    def room(self, granule: int) -> int:
        """How much could be had in aligned pieces of this size."""
        gaps = ((low, size) for size in self._sizes_from(granule) for low in self._gaps[size])
        return sum((size - -low % granule) // granule for low, size in gaps) * granule

    def free(self, start: int) -> None:
        end = self._ends.pop(start)
        self.free_bytes += end - start
        if start in self._gap_starts:
            self._remove_gap(start := self._gap_starts[start])
        self._add_gap(start, self._remove_gap(end) if end in self._gap_ends else end)

    def _first_fit(self, size_bytes: int, alignment: int) -> int | None:
        first = None
        for size in self._sizes_from(size_bytes):
            for low in self._gaps[size]:
                if first is not None and low > first:
                    break
                if -low % alignment + size_bytes <= size:
                    first = low
                    break
        return first

    def _sizes_from(self, size_bytes: int) -> list[int]:
        return self._sizes[bisect.bisect_left(self._sizes, size_bytes) :]

    def _add_gap(self, low: int, high: int) -> None:
        if not (size := high - low):
            return
        self._gap_ends[low], self._gap_starts[high] = high, low
        if size not in self._gaps:
            self._gaps[size] = []
            bisect.insort(self._sizes, size)
            self.largest_gap_bytes = self._sizes[-1]
        bisect.insort(self._gaps[size], low)

    def _remove_gap(self, low: int) -> int:
        """Returns its end."""
        high = self._gap_ends.pop(low)
        starts = self._gaps[size := high - low]
        del self._gap_starts[high], starts[bisect.bisect_left(starts, low)]
        if not starts:
            del self._gaps[size], self._sizes[bisect.bisect_left(self._sizes, size)]
            self.largest_gap_bytes = self._sizes[-1] if self._sizes else 0
        return high
