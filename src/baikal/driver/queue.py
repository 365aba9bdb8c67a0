"""The device's command queue: submission, completion, faults and the watchdog.

Work waits in a backlog until the ring has room. The only way to stop a kernel is to abort the whole ring, so the ring
holds the work of one owner at a time: another context never loses work to a fault or to a program that has gone.
"""

from __future__ import annotations

import dataclasses
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from baikal.arch import isa, registers
from baikal.arch.commands import COMMAND_BYTES, RECORD_BYTES, Command, Flag, Launch, Record
from baikal.arch.faults import Cause
from baikal.arch.kernel import Kernel
from baikal.arch.registers import Control, Interrupt, Status
from baikal.driver import faults
from baikal.driver.device import Device
from baikal.driver.errors import Error, Log
from baikal.driver.statistics import Statistics

ENTRIES = 256
_CONSTANT_BYTES = 4 * isa.CONSTANT_WORDS
_COUNT_MODULUS = 1 << 32
_ABORT_POLL_SECONDS = 0.001


@dataclass(eq=False)
class Owner:
    """A context, as far as the queue knows it."""

    error: Error = Error.SUCCESS
    """Sticky: once set, the owner has no work and takes none."""
    pending: int = 0


@dataclass(eq=False)
class Work:
    """A command, but for the addresses of its record and constants, which come with its place in the ring."""

    command: Command
    kernel: Kernel | None = None
    constants: bytes = b""
    exclusive: bool = False
    """Whether later work must wait until `afterwards` has run."""
    afterwards: list[Callable[[], object]] = field(default_factory=list)
    """Called when the work has ended or been dropped."""
    owner: Owner = field(init=False)
    done: bool = False
    record: Record | None = None
    """Stays None if it is dropped."""


class Queue:
    def __init__(self, device: Device, log: Log, statistics: Statistics, watchdog: int | None = None) -> None:
        """`watchdog` is the most cycles that a kernel may take."""
        self._device, self._log, self._statistics, self._watchdog = device, log, statistics, watchdog
        self._backlog: deque[Work] = deque()
        self._ring: deque[Work] = deque()
        self._completed = 0
        self._started = 0
        """The cycle at which the oldest work in the ring began, kept only for the watchdog."""
        self._records = device.queue_base + ENTRIES * COMMAND_BYTES
        self._constants = self._records + ENTRIES * RECORD_BYTES
        device.write(registers.QUEUE_BASE, device.queue_base)
        device.write(registers.QUEUE_ENTRIES, ENTRIES)
        device.write(registers.INTERRUPT_ENABLE, Interrupt.COMPLETION | Interrupt.FAULT)
        device.transport.arm_interrupt()

    @property
    def running(self) -> Work | None:
        return self._ring[0] if self._ring else None

    def submit(self, owner: Owner, work: Work) -> None:
        work.owner = owner
        owner.pending += 1
        if owner.error:
            self._finish(work)
        else:
            self._backlog.append(work)
            self._feed()

    def abandon(self, owner: Owner) -> None:
        """For an owner that has gone."""
        if kernel := next((w.kernel for w in (*self._ring, *self._backlog) if w.owner is owner and w.kernel), None):
            self._log.say(f"the program ended without waiting for kernel {faults.readable(kernel.name)}")
        self._drop(owner)

    def serve_interrupt(self) -> None:
        self._device.write(registers.INTERRUPT_STATUS, Interrupt.COMPLETION | Interrupt.FAULT)
        # In this order: a fault stops the queue, so the count that is read after it tells whose fault it is.
        cause = Cause(self._device.read(registers.FAULT_CAUSE))
        self._retire()
        if cause and (work := self.running):
            error, explanation = faults.explain(faults.Fault.read(self._device), work.kernel)
            if explanation:
                self._log.say(explanation)
            self._fail(work.owner, error)
        self._feed()
        self._device.transport.arm_interrupt()

    def watch(self) -> int:
        """Stops a kernel that has outlasted the watchdog, and returns the cycle. To be called now and then."""
        now = self._device.read(registers.CYCLES)
        self._retire()
        if work := self.running:
            self._check_duration(work, now - self._started)
        self._feed()
        return now

    def _feed(self) -> None:
        queued = len(self._ring)
        while self._backlog and self._admits(self._backlog[0]):
            work = self._backlog.popleft()
            self._place(work, (self._completed + len(self._ring)) % ENTRIES)
            self._ring.append(work)
        if len(self._ring) > queued:
            if self._watchdog and not queued:
                self._started = self._device.read(registers.CYCLES)
            self._device.write(registers.DOORBELL, (self._completed + len(self._ring)) % _COUNT_MODULUS)

    def _admits(self, work: Work) -> bool:
        if not self._ring:
            return True
        return len(self._ring) < ENTRIES and self._ring[-1].owner is work.owner and not self._ring[-1].exclusive

    def _place(self, work: Work, slot: int) -> None:
        changes = {"flags": work.command.flags | Flag.INTERRUPT, "record": self._records + slot * RECORD_BYTES}
        if isinstance(work.command, Launch):
            changes["constants"] = self._constants + slot * _CONSTANT_BYTES
            self._device.store(changes["constants"], work.constants)
        entry = dataclasses.replace(work.command, **changes).pack()
        self._device.store(self._device.queue_base + slot * COMMAND_BYTES, entry)

    def _retire(self) -> None:
        count = (self._device.read(registers.COMPLETED) - self._completed) % _COUNT_MODULUS
        while count and self._ring:
            work = self._ring.popleft()
            address = self._records + self._completed % ENTRIES * RECORD_BYTES
            work.record = record = Record.unpack(self._device.load(address, RECORD_BYTES))
            count, self._completed, self._started = count - 1, self._completed + 1, record.end
            self._statistics.add(work.command, work.kernel, record)
            self._finish(work)
            if not self._check_duration(work, record.end - record.start):
                return

    def _check_duration(self, work: Work, cycles: int) -> bool:
        if not (work.kernel and self._watchdog and cycles > self._watchdog):
            return True
        name = faults.readable(work.kernel.name)
        self._log.say(f"kernel {name} did not end within the watchdog's {self._watchdog:,} cycles", failure=True)
        self._fail(work.owner, Error.LAUNCH_TIMEOUT)
        return False

    def _fail(self, owner: Owner, error: Error) -> None:
        owner.error = error
        self._drop(owner)

    def _drop(self, owner: Owner) -> None:
        """Stops and forgets all the owner's work."""
        dropped = [work for work in self._backlog if work.owner is owner]
        self._backlog = deque(work for work in self._backlog if work.owner is not owner)
        if self._ring and self._ring[0].owner is owner:
            self._abort()
            dropped[:0] = self._ring
            self._ring.clear()
        for work in dropped:
            self._finish(work)
        self._feed()

    def _abort(self) -> None:
        self._device.write(registers.CONTROL, Control.ABORT)
        while self._device.read(registers.STATUS) & Status.ABORTING:
            time.sleep(_ABORT_POLL_SECONDS)
        self._completed = 0

    @staticmethod
    def _finish(work: Work) -> None:
        work.done = True
        work.owner.pending -= 1
        for action in work.afterwards:
            action()
