"""The model behind the device's registers: a `Transport` whose thread works through the command queue."""

import contextlib
import logging
import os
import threading
from collections import defaultdict

import numpy as np

from baikal.arch import commands
from baikal.arch import registers as reg
from baikal.arch.commands import Flag
from baikal.arch.config import Config
from baikal.arch.faults import Cause
from baikal.arch.registers import Access, Control, Interrupt, Register, Status
from baikal.arch.window import HEAP_BASE
from baikal.driver.transport import DeviceLostError, DeviceMemory
from baikal.errors import BaikalError
from baikal.sim.model.engine.native import engine
from baikal.sim.model.grid import FaultError, Grid

BUS_ADDRESS = 8 << 32
SLICE = 50_000
"""Warp instructions between two looks at the registers: about ten milliseconds."""
COMMAND_CYCLES = 128
COPY_BYTES_PER_CYCLE = 16

_WORDS = {offset: (register, 32 * n) for register in reg.REGISTERS for n, offset in enumerate(register.words)}
_FAULT_REGISTERS = {
    reg.FAULT_CAUSE: "cause",
    reg.FAULT_SM: "sm",
    reg.FAULT_WARP: "warp",
    reg.FAULT_LANE: "lane",
    reg.FAULT_PC: "pc",
    reg.FAULT_ADDRESS: "address",
}
_WORD_MASK = 0xFFFF_FFFF


class _AbortedError(Exception):
    """Unwinds the command in progress."""


class Device:
    """The driver's thread reads and writes `_values`; the worker does the rest. `_changed` guards both."""

    def __init__(self, config: Config, memory_bytes: int) -> None:
        engine()
        self.memory = DeviceMemory.anonymous(memory_bytes, BUS_ADDRESS)
        self._config = config
        self._bytes = np.frombuffer(self.memory.map, np.uint8)
        self._values: dict[Register, int] = defaultdict(int, reg.identity(config))
        self._latched_high = 0
        self._aborting = self._closed = self._armed = False
        self._lost: str | None = None
        self._event = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._changed = threading.Condition()
        self._worker = threading.Thread(target=self._work, name="baikal-model", daemon=True)
        self._worker.start()

    def read(self, offset: int) -> int:
        with self._changed:
            self._check()
            if offset not in _WORDS:
                return 0
            register, shift = _WORDS[offset]
            if register is reg.STATUS:
                return Status.BUSY | Status.ABORTING if self._aborting else Status.BUSY * self._has_work()
            if register.access is Access.COUNTER:
                if shift:
                    return self._latched_high
                self._latched_high = self._values[register] >> 32
            return self._values[register] >> shift & _WORD_MASK

    def write(self, offset: int, value: int) -> None:
        with self._changed:
            self._check()
            if offset not in _WORDS:
                return
            register, shift = _WORDS[offset]
            if register.access is Access.READ_WRITE:
                merged = self._values[register] & ~(_WORD_MASK << shift) | value << shift
                self._values[register] = merged & (1 << register.bits) - register.alignment
            elif register.access is Access.CLEAR:
                self._values[register] &= ~value
            elif register is reg.CONTROL:
                self._aborting |= bool(value & Control.ABORT)
                if value & Control.REPLAY and self._values[reg.FAULT_CAUSE] == Cause.UNMAPPED:
                    self._values[reg.FAULT_CAUSE] = Cause.NONE
            self._signal()
            self._changed.notify()

    def fileno(self) -> int:
        return self._event

    def arm_interrupt(self) -> None:
        with self._changed:
            self._check()
            with contextlib.suppress(BlockingIOError):
                os.eventfd_read(self._event)
            self._armed = True
            self._signal()

    def close(self) -> None:
        with self._changed:
            if self._closed:
                return
            self._closed = self._aborting = True
            self._changed.notify()
        self._worker.join()
        os.close(self._event)
        self.memory.close()

    def _check(self) -> None:
        if self._lost or self._closed:
            raise DeviceLostError(self._lost or "the model has been closed")

    def _has_work(self) -> bool:
        return self._values[reg.DOORBELL] != self._values[reg.COMPLETED]

    def _signal(self, events: int = 0) -> None:
        self._values[reg.INTERRUPT_STATUS] |= int(events)
        if self._armed and self._values[reg.INTERRUPT_STATUS] & self._values[reg.INTERRUPT_ENABLE]:
            self._armed = False
            os.eventfd_write(self._event, 1)

    def _work(self) -> None:
        try:
            while not self._closed:
                try:
                    self._await_command()
                    self._serve()
                except FaultError as fault:
                    with contextlib.suppress(_AbortedError):
                        self._park(fault)
                except _AbortedError:
                    self._reset()
        except Exception as error:  # the driver must hear of it, or it would wait for ever
            with self._changed:
                self._lost = str(error) if isinstance(error, BaikalError) else f"the model has failed: {error!r}"
                os.eventfd_write(self._event, 1)

    def _await_command(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._aborting or self._has_work())
        self._heed_abort()

    def _heed_abort(self) -> None:
        if self._aborting:
            raise _AbortedError

    def _reset(self) -> None:
        with self._changed:
            for register in (reg.DOORBELL, reg.COMPLETED, reg.INTERRUPT_STATUS, *_FAULT_REGISTERS):
                self._values[register] = 0
            self._aborting = False

    def _park(self, fault: FaultError) -> None:
        """Reports a fault, and returns if it is replayed."""
        if fault.detail:
            logging.getLogger(__name__).warning("baikal: %s", fault)  # no register holds the reason
        with self._changed:
            self._values.update({register: getattr(fault, name) for register, name in _FAULT_REGISTERS.items()})
            self._signal(Interrupt.FAULT)
            self._changed.wait_for(lambda: self._aborting or not self._values[reg.FAULT_CAUSE])
        self._heed_abort()

    def _serve(self) -> None:
        """Carries out the next command. One that raises FaultError has had no effect."""
        values = self._values
        place = values[reg.COMPLETED] & values[reg.QUEUE_ENTRIES] - 1
        entry = self._direct(values[reg.QUEUE_BASE] + place * commands.COMMAND_BYTES, commands.COMMAND_BYTES)
        try:
            command = commands.unpack(entry.tobytes())
        except commands.BadCommandError:
            raise FaultError(Cause.BAD_COMMAND) from None
        record = self._direct(command.record, commands.RECORD_BYTES)
        start, warp_instructions = values[reg.CYCLES], 0
        if isinstance(command, commands.Launch):
            warp_instructions = self._launch(command)
        elif isinstance(command, commands.Copy | commands.Fill):
            self._move(command)
        with self._changed:
            values[reg.CYCLES] += COMMAND_CYCLES
            record.data[:] = commands.Record(start, start, values[reg.CYCLES], warp_instructions).pack()
            values[reg.COMPLETED] = values[reg.COMPLETED] + 1 & _WORD_MASK
            self._signal(Interrupt.COMPLETION if command.flags & Flag.INTERRUPT else 0)

    def _direct(self, address: int, size_bytes: int | None = None) -> np.ndarray:
        """Bytes of device memory; without a size, all from there on."""
        start = self._values[reg.MEMORY_BASE] - BUS_ADDRESS + address
        if start < 0 or start + (size_bytes or 0) > len(self._bytes):
            raise FaultError(Cause.BUS_ERROR, address)
        return self._bytes[start:][:size_bytes]

    def _range(self, address: int, size_bytes: int, direct: int) -> np.ndarray:
        if direct:
            return self._direct(address, size_bytes)
        end = HEAP_BASE + self._values[reg.HEAP_BYTES]
        if address < HEAP_BASE or address + size_bytes > end:
            raise FaultError(Cause.UNMAPPED, address if address < HEAP_BASE else max(address, end))
        return self._direct(address - HEAP_BASE, size_bytes)

    def _move(self, command: commands.Copy | commands.Fill) -> None:
        if not (size_bytes := command.size_bytes):
            return
        if isinstance(command, commands.Copy):
            source = self._range(command.source, size_bytes, command.flags & Flag.SOURCE_DIRECT)
        destination = self._range(command.destination, size_bytes, command.flags & Flag.DESTINATION_DIRECT)
        if isinstance(command, commands.Copy):
            destination[:] = source
        else:
            whole, rest = divmod(size_bytes, 4)
            destination[: 4 * whole].view("<u4")[:] = command.pattern
            destination[4 * whole :] = tuple(command.pattern.to_bytes(4, "little")[:rest])
        self._values[reg.CYCLES] += size_bytes // COPY_BYTES_PER_CYCLE

    def _launch(self, command: commands.Launch) -> int:
        values = self._values
        constants = self._direct(command.constants, 4 * command.constant_words).view("<u4")
        code = self._direct(command.code).data
        grid = Grid(self._config, command, code, constants, self._direct(0), start_clock=values[reg.CYCLES])
        earlier, ended = values[reg.INSTRUCTIONS], False
        while not ended:
            self._heed_abort()
            try:
                try:
                    ended = grid.advance(SLICE, values[reg.HEAP_BYTES])
                finally:
                    values[reg.CYCLES], values[reg.INSTRUCTIONS] = grid.clock, earlier + grid.warp_instructions
            except FaultError as fault:
                self._park(fault)
        return grid.warp_instructions


def open_device(config: Config, *, memory_bytes: int) -> Device:
    """A model just out of reset. The first on a machine compiles the engine."""
    return Device(config, memory_bytes)
