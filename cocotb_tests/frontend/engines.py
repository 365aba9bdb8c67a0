"""Stand-ins for an SM and for the DMA engine. They check the rules of their control ports, and note what they get."""

import random
from dataclasses import dataclass

import cocotb
from cocotb.triggers import RisingEdge

from baikal.arch.config import URGENT
from cocotb_tests.support import StreamDriver, StreamMonitor, cycle
from cocotb_tests.support.bench import gather, ports


class Engine:
    def __init__(self, dut, prefix):
        self.replays = []
        self.faults = StreamDriver(dut, f"{prefix}_fault")
        self.halted = False
        self._dut, self._prefix = dut, prefix
        self._patience = 0
        cocotb.start_soon(self._run())

    def pin(self, name):
        return self._dut[f"{self._prefix}_{name}"]

    def _payload(self, name):
        start = f"{self._prefix}_{name}_"
        inside = [port for port in ports() if port.name.startswith(start) and "payload" in port.path]
        return gather(self._dut, [(port.path[port.path.index("payload") + 1 :], port) for port in inside])

    async def _run(self):
        halt, replay, halting = self.pin("halt"), self.pin("replay"), False
        while True:
            self._drive()
            await RisingEdge(self._dut.clk)
            self._sample()
            if replay.value:
                self.replays.append(cycle())
            assert halt.value or not halting or self._at_rest(), "halt fell too soon"
            self._patience = self._patience - 1 if halting else random.randrange(1, 20)
            halting = bool(halt.value)
            self.halted = halting and self._patience <= 0


class Dma(Engine):
    """Moves `rate` bytes a cycle, and is idle `latency` cycles after that."""

    def __init__(self, dut):
        super().__init__(dut, "dma")
        self.rate, self.latency = 256, 10
        self.jobs, self.started = [], []
        self.ended = None
        self._moving = self._landing = 0
        self._job = self._payload("job")

    def _at_rest(self):
        return not self._landing

    def _drive(self):
        self.pin("idle").value = not self._landing
        self.pin("job_ready").value = not self._moving

    def _sample(self):
        was_idle = not self._landing
        self._moving, self._landing = (0 if self.halted else max(n - 1, 0) for n in (self._moving, self._landing))
        if self.pin("job_valid").value and self.pin("job_ready").value:
            job = self._job.read()
            if not was_idle:
                last = self.jobs[-1]
                assert (job.fill, job.priority) == (last.fill, last.priority) and (
                    not job.fill or job.source == last.source
                )
            self.jobs.append(job)
            self.started.append(cycle())
            self._moving = job.size_bytes // self.rate
            self._landing = self._moving + self.latency
        if not was_idle and not self._landing:
            self.ended = cycle() + 1


@dataclass
class Block:
    setup: dict
    constants: list
    index: tuple
    """(z, y, x)"""
    start: int
    remaining: int
    end: int | None = None
    retired: int = 0


class Sm(Engine):
    """Holds `capacity` blocks and an urgent one more. A block lasts `duration(setup)` cycles, unless `frozen`."""

    def __init__(self, dut, index, stall):
        super().__init__(dut, f"sms{index}")
        self.capacity = 2
        self.duration = lambda setup: random.randint(1, 30)
        self.frozen = False
        self.blocks, self.resident, self.invalidations = [], [], []
        self._stall, self._room = stall, None
        self._setups, self._constants = {}, {}
        self._setup, self._block = self._payload("kernel"), self._payload("block")
        StreamMonitor(dut, f"sms{index}_constant", callback=self._write_constant)

    def _at_rest(self):
        return not self.resident

    def _is_unused(self, kernel):
        wanted = self.pin("wanted_valid").value and self.pin("wanted_payload").value == kernel
        return not wanted and all(block.setup.kernel != kernel for block in self.resident)

    def _write_constant(self, write):
        assert self._is_unused(write.kernel)
        self._constants.setdefault(write.kernel, {})[write.index] = write.value

    def _drive(self):
        self.pin("halted").value = self.halted
        self.pin("busy").value = sum({1 << block.setup.kernel for block in self.resident})
        self.pin("room_valid").value, self.pin("room_payload").value = self._room is not None, self._room or 0
        retires = bool(self.resident) and random.random() < 0.7
        self.pin("retired_valid").value = retires
        if retires:
            block = random.choice(self.resident)
            block.retired += 1
            self.pin("retired_payload").value = block.setup.kernel

    def _sample(self):
        for block in list(self.resident):
            block.remaining -= not self.frozen
            if block.remaining == 0 or self.halted:
                block.end = cycle() + 1
                self.resident.remove(block)
        if self.pin("kernel_valid").value:
            setup = self._setup.read()
            assert self._is_unused(setup.kernel)
            self._setups[setup.kernel] = setup
        if self.pin("block_valid").value:
            setup, index = self._setups[self._room], self._block.read()
            constants = [value for _, value in sorted(self._constants.get(self._room, {}).items())]
            self.blocks.append(Block(setup, constants, (index.z, index.y, index.x), cycle(), self.duration(setup)))
            self.resident.append(self.blocks[-1])
        if self.pin("invalidate_code").value:
            self.invalidations.append(cycle())
        self._room = None
        if self.pin("wanted_valid").value and random.random() >= self._stall:
            setup = self._setups[int(self.pin("wanted_payload").value)]
            if len(self.resident) < self.capacity + (setup.priority == URGENT):
                self._room = setup.kernel
