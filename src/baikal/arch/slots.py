"""What an accelerator slot's core takes and gives, and how that lies in memory.

In memory a beat takes a power of two of bytes, little-endian, and an event's beats are padded to whole words.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

WORD_BYTES = 16
MAX_INPUTS = 4
MAX_BEAT_BITS = 1024
MAX_EVENT_BYTES = 4096
"""Of one input, or of the results."""
EVENT_BITS = 24
"""The width of a batch's count of events."""

_FOOTPRINT = struct.Struct(f"<{1 + MAX_INPUTS}H")
FOOTPRINT_BITS = 8 * _FOOTPRINT.size


class CoreError(ValueError):
    """A core, or a model for one, that cannot be built."""


@dataclass(frozen=True)
class Port:
    """One AXI4-Stream: the width of TDATA, and how many beats make an event."""

    bits: int
    beats: int = 1

    def __post_init__(self) -> None:
        if not 1 <= self.bits <= MAX_BEAT_BITS:
            raise CoreError(f"a stream is 1 to {MAX_BEAT_BITS} bits wide; got {self.bits}")
        if not 1 <= self.beats <= (most := MAX_EVENT_BYTES // self.beat_bytes):
            raise CoreError(f"an event is 1 to {most} beats of {self.bits} bits; got {self.beats}")

    @property
    def beat_bytes(self) -> int:
        return 1 << ((self.bits - 1) // 8).bit_length()

    @property
    def words(self) -> int:
        return -(-self.beats * self.beat_bytes // WORD_BYTES)


class Footprint(NamedTuple):
    """The words of one event. It is all that the driver knows of a core."""

    inputs: tuple[int, ...]
    results: int

    def pack(self) -> int:
        absent = (0,) * (MAX_INPUTS - len(self.inputs))
        return int.from_bytes(_FOOTPRINT.pack(self.results, *self.inputs, *absent), "little")

    @classmethod
    def unpack(cls, value: int) -> Self:
        results, *inputs = _FOOTPRINT.unpack(value.to_bytes(_FOOTPRINT.size, "little"))
        return cls(tuple(filter(None, inputs)), results)


def is_chain(slots: Sequence[Footprint]) -> bool:
    """Whether the results of each are just what the next takes."""
    return all(later.inputs == (earlier.results,) for earlier, later in pairwise(slots))
