"""Takes commands from the queues to the DMA engine, the SMs or the sequencer, and writes their records."""

from collections import deque

import numpy as np

from baikal.arch import commands
from baikal.arch import registers as reg
from baikal.arch.commands import RECORD_BYTES, Flag
from baikal.arch.config import Config
from baikal.arch.faults import Cause
from baikal.arch.monitor import DebugCommand
from baikal.sim.model.debugging import DebugUnit
from baikal.sim.model.dispatcher import Dispatcher
from baikal.sim.model.dma import Dma
from baikal.sim.model.faults import FaultError
from baikal.sim.model.memory import PagedMemory
from baikal.sim.model.queues import Job, Queues
from baikal.sim.model.registers import Registers
from baikal.sim.model.sequencer import Sequencer

COMMAND_CYCLES = 32
"""What any command is taken to cost, beyond its work."""


class Frontend:
    """The command processor. It holds all the state that an abort forgets, so an abort just makes a new one.

    `bus` is the memory that the device can reach, which begins at `bus_address`.
    """

    def __init__(self, config: Config, registers: Registers, bus: np.ndarray, bus_address: int) -> None:
        self._registers, self._values = registers, registers.values
        self._bus, self._bus_address = bus, bus_address
        self._queues, self._dma, self._kernels = Queues(), Dma(), Dispatcher(config)
        self._sequencer = Sequencer(self._queues)
        self._debug = DebugUnit(registers, self._kernels)
        self._ending: deque[tuple[Job, int]] = deque()
        """Jobs that are done, with their warp instructions. They end when RECORD_LIMIT allows."""
        self._host_calls: dict[int, Job] = {}
        self._working = 0
        """Jobs that an executor has been given and has not ended."""

    @property
    def busy(self) -> bool:
        return self._working > 0

    @property
    def polling(self) -> bool:
        """Whether a command waits for a word of memory, which the host may write without touching a register."""
        return bool(self._sequencer.waiting) and not self._registers.stopped

    def accept(self, register: reg.Register, value: int) -> None:
        if register is reg.DOORBELL:
            self._queues.submit(value)
        elif register is reg.RELEASE and value in self._host_calls:
            self._host_calls.pop(value).ended = True
        elif register is reg.CONTROL and value & reg.Control.REPLAY:
            self._dma.replay()
            self._kernels.replay()
        elif register is reg.DEBUG_COMMAND or register is reg.DEBUG_WARP:
            self._debug.accept(DebugCommand(value if register is reg.DEBUG_COMMAND else 0))
            self._report(self._kernels.faults)
            self._kernels.faults.clear()

    def take_turn(self) -> bool:
        """Says whether anything has happened. If not, only the host can make anything happen."""
        values = self._values
        start = values[reg.MEMORY_BASE] - self._bus_address
        reached = self._bus[start:] if start >= 0 else self._bus[:0]
        memory = PagedMemory(reached, values[reg.PAGE_DIRECTORY], self._registers.watcher)
        before = values[reg.CYCLES]
        try:
            for job in self._queues.release(memory, values[reg.QUEUE_BASE], before):
                self._start(job)
            self._end_jobs(memory)
            self._kernels.stops = self._registers.stops_address * values[reg.DEBUG_ENABLE]
            self._kernels.tallies = self._registers.tallies
            self._kernels.watchdog_cycles = self._sequencer.watchdog_cycles = values[reg.WATCHDOG]
            for executor in (self._dma, self._kernels, self._sequencer):
                if self._registers.stopped:
                    break
                values[reg.CYCLES] += executor.take_turn(memory, values[reg.CYCLES])
                if executor is self._kernels:
                    values[reg.INSTRUCTIONS] += self._kernels.warp_instructions
                if executor is self._sequencer:
                    self._working -= self._sequencer.jumps
                self._ending += executor.ended
                self._end_jobs(memory)
                self._report(executor.faults)
                executor.ended.clear()
                executor.faults.clear()
        except FaultError as fault:
            self._report([fault])
        if self._kernels.halting:
            self._debug.after_turn()
        return values[reg.CYCLES] != before

    def _start(self, job: Job) -> None:
        self._working += 1
        match job.command:
            case commands.Launch():
                self._kernels.waiting.append(job)
            case commands.DmaCommand():
                self._dma.waiting.append(job)
            case commands.SequencerCommand():
                self._sequencer.waiting.append(job)
            case commands.Batch():  # the model has no accelerator slot
                raise FaultError(Cause.BAD_COMMAND, ticket=job.ticket)
            case _:
                job.start = self._values[reg.CYCLES]
                self._ending.append((job, 0))

    def _end_jobs(self, memory: PagedMemory) -> None:
        while self._ending and not self._at_limit():
            job, warp_instructions = self._ending.popleft()
            self._working -= 1
            if isinstance(job.command, commands.HostCall):
                self._host_calls[job.ticket] = job
            else:
                job.ended = True
            self._record(job, memory, warp_instructions)

    def _at_limit(self) -> bool:
        return 0 < self._values[reg.RECORD_LIMIT] == self._values[reg.COMPLETED] % (1 << reg.RECORD_LIMIT.bits)

    def _record(self, job: Job, memory: PagedMemory, warp_instructions: int) -> None:
        values, flags = self._values, job.command.flags
        values[reg.CYCLES] += COMMAND_CYCLES
        if flags & Flag.QUIET:
            return
        assert job.ready is not None
        record = commands.Record(job.ticket, job.ready, job.start, values[reg.CYCLES], warp_instructions)
        place = values[reg.COMPLETED] & values[reg.RECORD_ENTRIES] - 1
        memory.direct(values[reg.RECORD_BASE] + place * RECORD_BYTES, RECORD_BYTES).data[:] = record.pack()
        with self._registers.changed:
            values[reg.COMPLETED] = values[reg.COMPLETED] + 1 & 0xFFFF_FFFF
            self._registers.signal(reg.Interrupt.COMPLETION if flags & Flag.INTERRUPT or self._at_limit() else 0)

    def _report(self, faults: list[FaultError]) -> None:
        """All at once, so that the driver finds every page that the turn has wanted."""
        if faults:
            with self._registers.changed:
                never_fits = any(fault.cause == Cause.BLOCK_TOO_LARGE for fault in faults)  # and so is still waiting
                self._values[reg.CROWDING] = self._kernels.crowding | reg.Crowding.BLOCKS * never_fits
                for fault in faults:
                    self._registers.report(fault)
