"""What is counted on each memory port, from reset on."""

import enum

from baikal.arch.config import MEMORY_PORTS

COUNTER_BITS = 48


class PortCounter(enum.IntEnum):
    READS = 0
    """Read bursts."""
    READ_BEATS = 1
    """Transfers of read data, 16 bytes each."""
    READ_STALLS = 2
    """Cycles in which the memory refused a read address."""
    READ_LATENCY = 3
    """Cycles from a read's address to its last transfer, summed over all reads."""
    WRITES = 4
    """Write bursts."""
    WRITE_BEATS = 5
    """Transfers of write data."""
    WRITE_STALLS = 6
    """Cycles in which the memory refused a write address or a transfer of write data."""
    WRITE_LATENCY = 7
    """Cycles from a write's address to its response, summed over all writes."""

    def of(self, port: int) -> int:
        """The number that selects this counter of a port."""
        return port * len(PortCounter) + self


COUNTERS = MEMORY_PORTS * len(PortCounter)
