"""Stand-ins for an SM and for the DMA engine. They check the rules of their control ports, and note what they get."""

import random

import cocotb
from cocotb.triggers import RisingEdge

from baikal.hdl.interfaces import KernelSetup
from cocotb_tests.support import StreamDriver, StreamMonitor, cycle

SETUP_FIELDS = list(KernelSetup.as_shape().members)


class Engine:
    """Each piece of work lasts a number of cycles from `duration`, and does not age while `frozen`."""

    def __init__(self, dut, prefix):
        self.duration = (1, 30)
        self.frozen = False
        self.started = []
        self.ended = None
        self.replays = []
        self.faults = StreamDriver(dut, f"{prefix}_fault")
        self._dut, self._prefix = dut, prefix
        self._remaining = []
        self._halting = None
        self._idle = True
        cocotb.start_soon(self._run())

    def pin(self, name):
        return self._dut[f"{self._prefix}_{name}"]

    def _accept(self):
        self.started.append(cycle())
        self._remaining.append(random.randint(*self.duration))

    async def _run(self):
        while True:
            self.pin("idle").value = self._idle
            self._drive()
            await RisingEdge(self._dut.clk)
            if not self.frozen:
                self._remaining = [cycles - 1 for cycles in self._remaining if cycles > 1]
            self._sample()
            if self.pin("replay").value:
                self.replays.append(cycle())
            if self.pin("halt").value:
                self._halting = random.randrange(20) if self._halting is None else self._halting - 1
                self._remaining = self._remaining if self._halting > 0 else []
            else:
                assert self._halting is None or self._idle, "halt fell before idle rose"
                self._halting = None
            if not self._idle and not self._remaining:
                self.ended = cycle() + 1
            self._idle = not self._remaining


class Dma(Engine):
    def __init__(self, dut):
        super().__init__(dut, "dma")
        self.jobs = StreamMonitor(dut, "dma_job", passive=True)

    def _drive(self):
        self.pin("job_ready").value = self._idle

    def _sample(self):
        if self.pin("job_valid").value and self.pin("job_ready").value:
            self._accept()


class Sm(Engine):
    """Holds `capacity` blocks, and retires instructions at random while it has any. A block is noted as (z, y, x)."""

    def __init__(self, dut, index, stall):
        super().__init__(dut, f"sms{index}")
        self.capacity = 2
        self.stall = stall
        self.retired = 0
        self.kernels = []
        self.constants = StreamMonitor(dut, f"sms{index}_constant", callback=self._while_idle)
        self.blocks = []
        self.invalidations = []

    def _while_idle(self, _):
        assert self.pin("idle").value or self.pin("halt").value

    def _drive(self):
        retires = bool(self._remaining) and random.random() < 0.7
        self.retired += retires
        self.pin("retired").value = retires
        self.pin("kernel_ready").value = self._idle and random.random() >= self.stall
        self.pin("block_ready").value = len(self._remaining) < self.capacity and random.random() >= self.stall

    def _sample(self):
        if self.pin("block_valid").value and self.pin("block_ready").value:
            self.blocks.append(tuple(int(self.pin(f"block_{axis}").value) for axis in "zyx"))
            self._accept()
        if self.pin("kernel_valid").value and self.pin("kernel_ready").value:
            self.kernels.append({name: int(self.pin(f"kernel_{name}").value) for name in SETUP_FIELDS})
        if self.pin("invalidate_code").value:
            self._while_idle(None)
            self.invalidations.append(cycle())
