"""Runs programs on the RTL, through its registers as a driver would."""

import dataclasses
import select
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from baikal.arch import commands
from baikal.arch import registers as reg
from baikal.arch.config import WARP_SIZE, Config
from baikal.arch.faults import Cause
from baikal.arch.pages import PAGE_BYTES
from baikal.driver.transports.base import Transport
from baikal.sim import rtl
from baikal.sim.lockstep import paging
from baikal.sim.lockstep.attribution import Attribution
from baikal.sim.lockstep.generator import Program
from baikal.sim.lockstep.history import Fault, History
from baikal.sim.lockstep.paging import Paging, ProgramHeap
from baikal.sim.lockstep.plan import HEAPS
from baikal.sim.rtl import trace

_MIB = 1 << 20
_RECORDS, _QUEUES, _KERNELS = paging.END, paging.END + PAGE_BYTES, paging.END + _MIB
_CONSTANTS_BYTES = 1024
_MEMORY_BYTES = 64 * _MIB
_POLL_SECONDS = 0.2
_SILENT_CYCLES = 100_000
"""The core has hung if it executes nothing for so long."""
_MOVE_PERIOD = 3
"""A page is moved at every so many page faults."""
_MOST_EVENTS = 1_000_000
"""A longer trace is thrown away, with its simulator."""


class _HangError(Exception):
    """The core no longer gets anywhere."""


class Hardware:
    """A simulated core. It stays on from one run to the next, so that programs meet what others have left behind."""

    def __init__(self, config: Config, memory: str) -> None:
        self.config, self._memory = config, memory
        self._folder = tempfile.TemporaryDirectory(prefix="baikal-lockstep-")
        self._trace = Path(self._folder.name, "trace")
        self._driver: _BareDriver | None = None
        self._events = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._power_off()
        self._folder.cleanup()

    def run(self, programs: Sequence[Program], expected_instructions: int) -> list[History]:
        """Runs programs at once, each in a queue of its own. Their seeds must differ modulo `HEAPS`."""
        driver = self._driver = self._driver or _BareDriver(
            rtl.open_device(self.config, memory_bytes=_MEMORY_BYTES, memory=self._memory, trace=self._trace)
        )
        paging.unmap_all(driver.memory)
        heaps = [ProgramHeap(driver.memory, program.plan, program.paging, program.data) for program in programs]
        pageable = [heap for heap, program in zip(heaps, programs) if program.paging == Paging.ON_DEMAND]
        counts, fault, hung = {}, None, False
        try:
            driver.invalidate_pages()
            first = driver.get(reg.COMPLETED)
            for program in programs:
                driver.launch(program, self.load(program))
            fault = driver.await_end(first + len(programs), pageable, 2 * expected_instructions + 10_000)
            counts = driver.counts(first)
            if fault:
                driver.abort()
        except _HangError:
            hung = True

        events = trace.read(self._trace, self._events)
        self._events += sum(map(len, events.values()))
        histories = []
        for program, heap in zip(programs, heaps):
            found = Attribution(program, events)
            counted = None if heap in pageable else counts.get(program.plan.heap_number)
            histories.append(
                History(found.path(), found.registers(), found.predicates(), heap.data(), counted, fault, hung)
            )
        if hung or self._events > _MOST_EVENTS:
            self._power_off()
        return histories

    def load(self, program: Program) -> bytes:
        """The code that the core is given."""
        return program.bytecode

    def _power_off(self) -> None:
        if self._driver:
            self._driver.device.close()
            self._trace.unlink()
        self._driver, self._events = None, 0


class _BareDriver:
    """Just enough of a driver to launch kernels and serve page faults, so that the real one is not on trial."""

    def __init__(self, device: Transport) -> None:
        self.device, self.memory = device, np.frombuffer(device.memory.map, np.uint8)
        self._submitted = [0] * HEAPS
        self._page_faults = 0
        self.set(reg.MEMORY_BASE, device.memory.bus_address)
        self.set(reg.PAGE_DIRECTORY, paging.DIRECTORY)
        self.set(reg.QUEUE_BASE, _QUEUES)
        self.set(reg.RECORD_BASE, _RECORDS)
        self.set(reg.RECORD_ENTRIES, HEAPS)
        self.set(reg.INTERRUPT_ENABLE, reg.Interrupt.COMPLETION | reg.Interrupt.FAULT)

    def get(self, register: reg.Register) -> int:
        return register.read(self.device.read)

    def set(self, register: reg.Register, value: int) -> None:
        register.write(self.device.write, value)

    def launch(self, program: Program, code: bytes) -> None:
        queue, flags = program.plan.heap_number, commands.Flag.INTERRUPT | commands.Flag.INVALIDATE_CODE
        start = _KERNELS + queue * _MIB
        launch = dataclasses.replace(program.launch, flags=flags, constants=start, code=start + _CONSTANTS_BYTES)
        entry = _QUEUES + commands.entry_offset(queue, self._submitted[queue])
        for address, content in ((entry, launch.pack()), (start, program.constants.tobytes()), (launch.code, code)):
            self.device.memory.map[address : address + len(content)] = content
        self._submitted[queue] += 1
        self.set(reg.DOORBELL, commands.ticket(queue, self._submitted[queue]))

    def counts(self, first_record: int) -> dict[int, int]:
        """The warp instructions of each queue's kernel."""
        places = (_RECORDS + n % HEAPS * commands.RECORD_BYTES for n in range(first_record, self.get(reg.COMPLETED)))
        records = (commands.Record.unpack(self.memory.data, place) for place in places)
        return {commands.split_ticket(record.ticket)[0]: record.warp_instructions for record in records}

    def await_end(self, records: int, pageable: list[ProgramHeap], most_instructions: int) -> Fault | None:
        first = executed = self.get(reg.INSTRUCTIONS)
        last_heard, replays = self.get(reg.CYCLES), 0
        while self.get(reg.COMPLETED) != records:
            self.device.arm_interrupt()
            select.select([self.device], [], [], _POLL_SECONDS)
            self.set(reg.INTERRUPT_STATUS, self.get(reg.INTERRUPT_STATUS))
            cause = Cause(self.get(reg.FAULT_CAUSE))
            if cause and not (cause == Cause.UNMAPPED and self._serve_page_faults(pageable)):
                lane = self.get(reg.FAULT_THREAD) % WARP_SIZE
                return Fault(cause, self.get(reg.FAULT_PC), lane, self.get(reg.FAULT_ADDRESS))
            now, cycle = self.get(reg.INSTRUCTIONS), self.get(reg.CYCLES)
            if now != executed or cause:
                executed, last_heard = now, cycle
            if cause:
                first, replays = now, replays + 1  # what is replayed counts again
            if cycle - last_heard > _SILENT_CYCLES or max(now - first, replays) > most_instructions:
                raise _HangError
        return None

    def _serve_page_faults(self, heaps: list[ProgramHeap]) -> bool:
        if not heaps:
            return False
        self._page_faults += 1
        heap = heaps[self._page_faults // _MOVE_PERIOD % len(heaps)]
        if self._page_faults % _MOVE_PERIOD == 0 and (page := heap.unmap_one()) is not None:
            self.invalidate_pages()
            heap.move(page)
        for wanted in map(self.get, reg.PAGE_FAULTS[: self.get(reg.PAGE_FAULT_COUNT)]):
            if not any(heap.map(wanted, write=bool(wanted & 1)) for heap in heaps):
                return False
        self.set(reg.CONTROL, reg.Control.REPLAY)
        return True

    def invalidate_pages(self) -> None:
        self.set(reg.INVALIDATE_PAGES, 1)
        self._wait_while(lambda: self.get(reg.INVALIDATING))

    def abort(self) -> None:
        self.set(reg.CONTROL, reg.Control.ABORT)
        self._wait_while(lambda: self.get(reg.STATUS) & reg.Status.ABORTING)
        self._submitted = [0] * HEAPS

    def _wait_while(self, condition: Callable[[], int]) -> None:
        deadline = self.get(reg.CYCLES) + _SILENT_CYCLES
        while condition():
            if self.get(reg.CYCLES) > deadline and condition():
                raise _HangError
