"""Hands out parts of a range of addresses."""

import bisect


def round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


class Allocator:
    """First fit, so that what is in use stays at the low end. Freed neighbours merge."""

    def __init__(self, start: int, size_bytes: int, granule: int) -> None:
        self.start, self.size_bytes = start, size_bytes
        self.free_bytes = size_bytes
        self._granule = granule
        self._gaps = [(start, start + size_bytes)]
        self._ends: dict[int, int] = {}

    def allocate(self, size_bytes: int, alignment: int = 1) -> int | None:
        """An address, or None if there is no room. The size is rounded up to the alignment."""
        alignment = max(alignment, self._granule)
        size_bytes = round_up(max(size_bytes, 1), alignment)
        for n, (low, high) in enumerate(self._gaps):
            start = round_up(low, alignment)
            end = start + size_bytes
            if end <= high:
                self._gaps[n : n + 1] = [(a, b) for a, b in ((low, start), (end, high)) if a < b]
                self._ends[start] = end
                self.free_bytes -= size_bytes
                return start
        return None

    def room(self, granule: int) -> int:
        """How much could be had in aligned pieces of this size."""
        return sum(max(0, high - high % granule - round_up(low, granule)) for low, high in self._gaps)

    def free(self, start: int) -> None:
        end = self._ends.pop(start)
        self.free_bytes += end - start
        first = last = bisect.bisect(self._gaps, (start, end))
        if first and self._gaps[first - 1][1] == start:
            first -= 1
            start = self._gaps[first][0]
        if last < len(self._gaps) and self._gaps[last][0] == end:
            end = self._gaps[last][1]
            last += 1
        self._gaps[first:last] = [(start, end)]
