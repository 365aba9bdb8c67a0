"""The two cores of the slot's tests, what they compute on the bytes of an event, and their clocks."""

import itertools
import random
import struct
from pathlib import Path

from cocotb.clock import Clock

CORES = [str(Path(__file__).with_name("cores") / f"{name}.json") for name in ("mixer", "prefix")]


def mixed(narrow, wide):
    key, bits = int.from_bytes(narrow[:5], "little"), int.from_bytes(wide[:25], "little")
    folded = bits % 2**120 ^ bits >> 120
    return struct.pack("<3Q8x", *((folded >> 40 * n ^ key) % 2**40 for n in range(3)))


def summed(numbers):
    return struct.pack("<4Q", *(total % 2**64 for total in itertools.accumulate(struct.unpack("<4Q", numbers))))


class Clocks:
    """Each from five times as fast as the bench's own to five times as slow."""

    def __init__(self, *pins):
        self._pins, self._running = pins, []
        self.change()

    def change(self):
        self.stop()
        self._running = [Clock(pin, 2 * round(2000 * 5 ** random.uniform(-1, 1)), "ps", "gpi") for pin in self._pins]
        for clock in self._running:
            clock.start()

    def stop(self):
        while self._running:
            self._running.pop().stop()
