"""Runs programs on the RTL, through its registers as a driver would, and reads their histories from its trace."""

import dataclasses
import select
import tempfile
from pathlib import Path as File
from typing import Any, Self

import numpy as np

from baikal.arch import commands
from baikal.arch import registers as reg
from baikal.arch.config import Config, warps_for
from baikal.arch.faults import Cause
from baikal.arch.opcodes import OPCODES, Unit
from baikal.arch.window import HEAP_BASE, WINDOW_BYTES
from baikal.driver.transport import Transport
from baikal.sim import rtl
from baikal.sim.lockstep.generator import Program
from baikal.sim.lockstep.history import FIRST_PREDICATE, Fault, History, Path, Writes, bits_of
from baikal.sim.rtl import trace

_QUEUE = 16 << 20
_RECORD, _CONSTANTS, _CODE = _QUEUE + 0x100, _QUEUE + 0x200, _QUEUE + 0x1000
_MEMORY_BYTES = 32 << 20
_PAGE_BYTES = 4096
_POLL_SECONDS = 0.2
_SILENT_CYCLES = 100_000
"""The core has hung if it executes nothing for so long."""
_MOST_EVENTS = 1_000_000
"""A longer trace is thrown away, with its simulator."""


class Hardware:
    """A simulated core. It runs one program after another, so that each meets what the last has left behind."""

    def __init__(self, config: Config, memory: str) -> None:
        self.config, self._memory = config, memory
        self._folder = tempfile.TemporaryDirectory(prefix="baikal-lockstep-")
        self._trace = File(self._folder.name, "trace")
        self._device: Transport | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.power_off()
        self._folder.cleanup()

    def power_off(self) -> None:
        """The next program finds a core just out of reset."""
        if self._device:
            self._device.close()
            self._trace.unlink()
        self._device = None

    def run(self, program: Program, expected_instructions: int) -> History:
        device = self._device or self._power_on()
        memory = np.frombuffer(device.memory.map, np.uint8)
        launch = dataclasses.replace(
            program.launch,
            flags=commands.Flag.INTERRUPT | commands.Flag.INVALIDATE_CODE,
            record=_RECORD,
            constants=_CONSTANTS,
            code=_CODE,
        )
        contents: dict[int, Any] = {
            0: program.data,
            _QUEUE: launch.pack(),
            _CONSTANTS: program.constants,
            _CODE: self.load(program),
        }
        for address, content in contents.items():
            data = np.frombuffer(content, np.uint8)
            memory[address : address + len(data)] = data
        self._mapped_bytes = 0 if program.paged else program.heap_bytes
        device.write(reg.HEAP_BYTES.offset, self._mapped_bytes)
        device.write(reg.DOORBELL.offset, device.read(reg.COMPLETED.offset) + 1)
        ended, fault = self._await_end(device, program, 2 * expected_instructions + 10_000)
        hung = not (ended or (fault and self._abort(device)))

        events = trace.read(self._trace, self._events)
        self._events += sum(map(len, events.values()))
        counted = (
            commands.Record.unpack(memory.data, _RECORD).warp_instructions if ended and not program.paged else None
        )
        data = memory[: len(program.data)].copy()
        if hung or self._events > _MOST_EVENTS:
            self.power_off()
        return History(*_Attribution(program, events).read(), data, counted, fault, hung)

    def load(self, program: Program) -> bytes:
        """The code that the core is given."""
        return program.bytecode

    def _power_on(self) -> Transport:
        device = rtl.open_device(self.config, memory_bytes=_MEMORY_BYTES, memory=self._memory, trace=self._trace)
        self._device, self._events = device, 0
        reg.MEMORY_BASE.write(device.write, device.memory.bus_address)
        device.write(reg.QUEUE_BASE.offset, _QUEUE)
        device.write(reg.QUEUE_ENTRIES.offset, 1)
        device.write(reg.INTERRUPT_ENABLE.offset, reg.Interrupt.COMPLETION | reg.Interrupt.FAULT)
        return device

    def _await_end(self, device: Transport, program: Program, most_instructions: int) -> tuple[bool, Fault | None]:
        """Whether the kernel has completed, and the fault if that is why not."""
        first = executed = reg.INSTRUCTIONS.read(device.read)
        last_heard = reg.CYCLES.read(device.read)
        while True:
            device.arm_interrupt()
            select.select([device], [], [], _POLL_SECONDS)
            events = device.read(reg.INTERRUPT_STATUS.offset)
            device.write(reg.INTERRUPT_STATUS.offset, events)
            if cause := Cause(device.read(reg.FAULT_CAUSE.offset)):
                details = (
                    device.read(register.offset) for register in (reg.FAULT_PC, reg.FAULT_LANE, reg.FAULT_ADDRESS)
                )
                fault = Fault(cause, *details)
                if not (program.paged and cause == Cause.UNMAPPED and self._map_more(device, program, fault.address)):
                    return False, fault
            elif events & reg.Interrupt.COMPLETION:
                return True, None
            now, cycle = reg.INSTRUCTIONS.read(device.read), reg.CYCLES.read(device.read)
            if now != executed or cause:
                executed, last_heard = now, cycle
            if cycle - last_heard > _SILENT_CYCLES or executed - first > most_instructions:
                return False, None

    def _map_more(self, device: Transport, program: Program, address: int) -> bool:
        """Says whether the program can have meant the address. One below the heap is local, and that comes last."""
        offset = (address - HEAP_BASE) % WINDOW_BYTES
        wanted = program.heap_bytes if address < HEAP_BASE else offset // _PAGE_BYTES * _PAGE_BYTES + _PAGE_BYTES
        self._mapped_bytes = max(self._mapped_bytes, min(wanted, program.heap_bytes))
        device.write(reg.HEAP_BYTES.offset, self._mapped_bytes)
        device.write(reg.CONTROL.offset, reg.Control.REPLAY)
        return wanted <= program.heap_bytes

    def _abort(self, device: Transport) -> bool:
        device.write(reg.CONTROL.offset, reg.Control.ABORT)
        deadline = reg.CYCLES.read(device.read) + _SILENT_CYCLES
        while device.read(reg.STATUS.offset) & reg.Status.ABORTING:
            if reg.CYCLES.read(device.read) > deadline:
                return False
        return True


class _Attribution:
    """The trace names a warp by its slot. This finds which of the grid's warps held the slot at the time."""

    def __init__(self, program: Program, events: dict[str, np.ndarray]) -> None:
        self._program, self._events = program, events
        launches = events["launch"]
        self._launches = launches = launches[np.argsort(self._moment(launches))]
        block, (size_x, size_y, _) = launches["block"], program.grid
        number = (block["z"].astype(np.int64) * size_y + block["y"]) * size_x + block["x"]
        self._warps = number * warps_for(program.threads) + launches["warp_in_block"]

    def read(self) -> tuple[Path, Writes, Writes]:
        results = np.concatenate([self._events["arithmetic_write"], self._events["memory_write"]])
        results, predicates = results[np.argsort(results["order"])], self._events["predicate_write"]
        owners = self._owners(results)
        place = results["row"].astype(np.int64) - self._launches["first_row"][owners]
        first_lane = results["beat"] * self._program.plan.config.lanes
        return (
            self._path(),
            Writes(self._warps[owners], place, first_lane, results["mask"], results["data"], results["cycle"]),
            Writes(
                self._warps[self._owners(predicates)],
                FIRST_PREDICATE + predicates["index"],
                np.zeros(len(predicates), int),
                predicates["mask"],
                bits_of(predicates["value"]),
                predicates["cycle"],
            ),
        )

    def _path(self) -> Path:
        """Without the tries of an access that was parked."""
        executed = self._events["execute"]
        warp = self._warps[self._owners(executed)]
        order = np.argsort(warp, kind="stable")
        warp, executed = warp[order], executed[order]
        kept = np.ones(len(warp), bool)
        if self._program.paged:
            accesses = [pc for pc, i in enumerate(self._program.code) if OPCODES[i.op].unit is Unit.MEMORY]
            again = [column[1:] == column[:-1] for column in (warp, executed["pc"], executed["active"])]
            kept[1:] = ~(np.logical_and.reduce(again) & np.isin(executed["pc"][1:], accesses))
        return Path(warp[kept], *(executed[name][kept] for name in ("pc", "active", "executing")))

    def _owners(self, events: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._moment(self._launches), self._moment(events)) - 1

    @staticmethod
    def _moment(events: np.ndarray) -> np.ndarray:
        """Sorts by slot, then by time."""
        return (events["sm"].astype(np.int64) << 8 | events["warp"]) << 40 | events["order"]
