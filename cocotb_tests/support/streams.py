"""A cocotb-bus driver and monitor for Amaranth's streams, and for flows, which have no `ready`.

A payload is a number, a dict of fields or a list of elements, nested like its layout. A stream's name is the start of
its ports' names: `request` for `request_valid`.
"""

import os
import random

from cocotb.triggers import RisingEdge
from cocotb_bus.drivers import Driver
from cocotb_bus.monitors import Monitor

from cocotb_tests.support.bench import cycle, gather, ports, until

_NOISY = "BAIKAL_HITS" not in os.environ  # noise would pass for toggles when coverage is measured


class _Pins:
    def __init__(self, dut, name):
        named = [port for port in ports() if port.name in (f"{name}_valid", f"{name}valid")]
        assert named, f"no stream is called {name}"
        *path, _ = named[0].path
        inside = [(port.path[len(path) :], port) for port in ports() if port.path[: len(path)] == path]
        self.valid = dut[named[0].name]
        self.ready = next((dut[port.name] for rest, port in inside if rest == ["ready"]), None)
        self.payload = gather(dut, [(rest[1:], port) for rest, port in inside if rest[0] == "payload"])
        self.enters = named[0].is_input

    def is_ready(self):
        return self.ready is None or bool(self.ready.value)


class StreamDriver(Driver):
    """Offers items: `append(item)` queues one, `await send(item)` waits until it is taken.

    It idles before an item with the probability `stall` a cycle, and while it idles the payload is noise.
    `cycles` lists when each item was taken.
    """

    def __init__(self, dut, name, *, stall=0.0):
        self.stall = stall
        self.cycles = []
        self._dut = dut
        self._pins = _Pins(dut, name)
        self._pins.valid.value = 0
        self._untaken = 0
        super().__init__()

    def append(self, transaction, *args, **kwargs):
        self._untaken += 1
        super().append(transaction, *args, queued=True, **kwargs)

    def extend(self, transactions):
        for transaction in transactions:
            self.append(transaction)

    async def drained(self, timeout=10_000):
        """Waits until every queued item has been taken."""
        if self._untaken:
            await until(self._dut, lambda: not self._untaken, timeout)

    async def _driver_send(self, transaction, sync=True, queued=False):
        edge = RisingEdge(self._dut.clk)
        while self.stall and random.random() < self.stall:
            await edge
        self._pins.valid.value = 1
        self._pins.payload.write(transaction)
        await edge
        while not self._pins.is_ready():
            await edge
        self.cycles.append(cycle())
        self._untaken -= queued
        self._pins.valid.value = 0
        if (self.stall or not self._untaken) and _NOISY:
            self._pins.payload.scramble(random)


class StreamMonitor(Monitor):
    """Takes items, refusing with the probability `stall` a cycle, and checks that a refused one is held unchanged.

    `items` lists what was taken and `cycles` when. With `passive`, something else drives `ready`.
    """

    def __init__(self, dut, name, *, stall=0.0, callback=None, passive=False):
        self.stall = stall
        self.items = []
        self.cycles = []
        self._dut = dut
        self._name = name
        self._pins = _Pins(dut, name)
        self._drives_ready = self._pins.ready is not None and not self._pins.enters and not passive
        self._handed_out = 0
        super().__init__(callback=callback)

    async def take(self, count, timeout=10_000):
        """The next `count` items, of which each must come within `timeout` cycles."""
        first, self._handed_out = self._handed_out, self._handed_out + count
        while (arrived := len(self.items)) < first + count:
            await until(self._dut, lambda: len(self.items) > arrived, timeout)
        return self.items[first : first + count]

    async def _monitor_recv(self):
        pins, refused = self._pins, None
        while True:
            if self._drives_ready:
                pins.ready.value = int(random.random() >= self.stall)
            await RisingEdge(self._dut.clk)
            item = pins.payload.read() if pins.valid.value else None
            if item is None and refused is None:
                continue
            if self._dut.rst.value:
                refused = None
                continue
            assert refused is None or item == refused, f"{self._name} went from {refused} to {item} without being taken"
            refused = None if pins.is_ready() else item
            if refused is None:
                self.items.append(item)
                self.cycles.append(cycle())
                self._recv(item)
