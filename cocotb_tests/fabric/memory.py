"""One memory behind several AXI ports: cocotbext-axi's slaves, with a latency and a watch on what is in flight."""

import collections
import random

import cocotb
from cocotb.triggers import RisingEdge
from cocotbext.axi import AxiSlaveRead, AxiSlaveWrite

from cocotb_tests.support import axi_bus, cycle, stall_axi


class Memory:
    """`contents` starts as noise and lies at bus address `base`. Anything outside it is answered with SLVERR.

    `open` counts the bursts that have been offered and not yet answered in full, `bursts` all so far.
    """

    def __init__(self, dut, prefixes, *, size, base=0, latency=0, stall=0.0):
        self.contents = bytearray(random.randbytes(size))
        self.base = base
        self.latency = latency
        self.open = self.bursts = 0
        self._clock = RisingEdge(dut.clk)
        self._delays, self._requests, self._responses = [], [], []
        for prefix in prefixes:
            bus = axi_bus(dut, prefix)
            for half in (bus.read, bus.write) if hasattr(bus, "read") else (bus,):
                self._attach(dut, half, stall)
        cocotb.start_soon(self._run())

    def _attach(self, dut, bus, stall):
        if hasattr(bus, "ar"):
            slave = AxiSlaveRead(bus, dut.clk, dut.rst, target=self)
            responses = slave.r_channel
            self._requests.append((bus.ar.arvalid, bus.ar.arready))
            self._responses.append((bus.r.rvalid, bus.r.rready, bus.r.rlast))
        else:
            slave = AxiSlaveWrite(bus, dut.clk, dut.rst, target=self)
            responses = slave.b_channel
            self._requests.append((bus.aw.awvalid, bus.aw.awready))
            self._responses.append((bus.b.bvalid, bus.b.bready))
        slave.log.setLevel("ERROR")
        stall_axi(slave, stall)
        delayed = collections.deque()

        async def send_later(response):
            delayed.append((cycle() + self.latency, response))

        responses.send, responses.queue_occupancy_limit = send_later, 0
        self._delays.append((delayed, responses))

    async def _run(self):
        refused = set()
        while True:
            await self._clock
            for number, (valid, ready) in enumerate(self._requests):
                if valid.value:
                    self.open += number not in refused
                    self.bursts += number not in refused
                    (refused.discard if ready.value else refused.add)(number)
                else:
                    assert number not in refused, f"{valid._name} fell before its handshake"
            self.open -= sum(all(signal.value for signal in signals) for signals in self._responses)
            for delayed, responses in self._delays:
                while delayed and delayed[0][0] <= cycle():
                    responses.send_nowait(delayed.popleft()[1])

    def _range(self, address, size):
        if not 0 <= address - self.base <= len(self.contents) - size:
            raise IndexError(address)
        return slice(address - self.base, address - self.base + size)

    async def read(self, address, size):
        return bytes(self.contents[self._range(address, size)])

    async def write(self, address, data):
        self.contents[self._range(address, len(data))] = data

    def __getitem__(self, place):
        return bytes(self.contents[place])

    def put(self, offset, data):
        self.contents[offset : offset + len(data)] = data
