"""The scheduler: decides which submitted work goes to the device, and deals with its end or its fault.

The hardware resolves dependencies, so the host need not wait between two commands. Say that stream A has kernel a, and
stream B has kernel b, which waits for an event behind a. One `flush` places both: a in queue 0, and b in queue 1 with
a's ticket. The device starts b when a ends, and the host hears of both later.

Work is placed only when all that it waits for has been placed. So the oldest work on the device can always run, every
hardware queue comes free again, and lending the queues cannot deadlock. `Waits` makes up for the one exception, which
is work that waits for a value in memory.

The only way to stop a kernel is to abort every queue. So the device holds the work of one owner at a time, and a
context never loses work to another's fault, or to a program that has gone.
"""

import functools
import itertools
import time
from collections.abc import Sequence

from baikal.arch import registers
from baikal.arch.faults import Cause
from baikal.arch.registers import Crowding, Interrupt
from baikal.driver.errors import Error, Log
from baikal.driver.hardware.gpu import Gpu
from baikal.driver.scheduling import faults
from baikal.driver.scheduling.observer import Observer
from baikal.driver.scheduling.queues import HardwareQueues
from baikal.driver.scheduling.scrub import Scrubber
from baikal.driver.scheduling.statistics import Statistics
from baikal.driver.scheduling.waits import Waits
from baikal.driver.scheduling.work import Chain, Operation, Owner, Work, latest

RESET_CYCLES = 100_000
"""How long a kernel may go on after `cudaDeviceReset`. Nothing that it computes will be seen."""
RESET_CYCLES_IF_PRINTING = 10_000_000
"""The same if a kernel prints, since output does outlast a reset."""

_BOTH_INTERRUPTS = Interrupt.COMPLETION | Interrupt.FAULT


class Scheduler:
    """The one scheduler of a device. It never blocks: its caller's loop calls `flush` and `serve_interrupt`."""

    def __init__(
        self,
        gpu: Gpu,
        log: Log,
        statistics: Statistics,
        watchdog: int | None = None,
        observers: Sequence[Observer] = (),
    ) -> None:
        """`watchdog` is the most cycles that a kernel may take."""
        self.statistics, self.observers = statistics, tuple(observers)
        self._gpu, self._log, self._watchdog = gpu, log, watchdog
        self._serials = itertools.count()
        self._owner: Owner | None = None
        """The one whose page table the device uses. Any work on the device is its own."""
        self._waiting: dict[Chain, None] = {}
        """The chains that have a backlog, in the order in which they got it."""
        self._calling: set[Work] = set()
        """Host functions that a program is running."""
        self._printing: dict[Chain, Work] = {}
        """The work on the device that uses `printf`."""
        self._scrubbing: set[Work] = set()
        """While these wipe what the last owner left in the SMs, nothing else may run."""
        self._to_probe: dict[Work, None] = {}
        """Waits at the head of a backlog that may not keep a queue. The one that was probed longest ago is first."""
        self._scrubber = Scrubber(gpu)
        self._queues = HardwareQueues(gpu)
        self._waits = Waits(gpu, self._queues)
        gpu.write(registers.INTERRUPT_ENABLE, _BOTH_INTERRUPTS)
        gpu.transport.arm_interrupt()

    @property
    def running(self) -> Work | None:
        """The oldest work on the device."""
        return self._queues.oldest

    def submit(self, chain: Chain, work: Work) -> Work:
        """Appends work to a chain's backlog. Nothing reaches the device before the next `flush`."""
        self._adopt(chain, work)
        if chain.owner.error:
            self._discard(work)
        else:
            chain.backlog.append(work)
            self._waiting[chain] = None
        return work

    def flush(self) -> None:
        """Gives the device all that it can take. Placing one chain's work may free another's, so it goes round."""
        moved = True
        while moved:
            moved = False
            for chain in sorted(self._waiting, key=_rank):
                moved |= self._advance(chain)
        if self._to_probe:
            self._probe()
        self._queues.ring_doorbells()

    def serve_interrupt(self) -> None:
        """Finishes the work that has ended, then serves or reports a fault."""
        began = time.perf_counter_ns()
        self._gpu.write(registers.INTERRUPT_STATUS, _BOTH_INTERRUPTS)
        # The cause is read before the records, so that all that ended before a fault is retired, and not dropped.
        cause = self._gpu.read(registers.FAULT_CAUSE)
        self._retire()
        if cause == Cause.UNMAPPED:
            for observer in self.observers:
                observer.paging()
        served = cause == Cause.UNMAPPED and self._owner and self._owner.serve_page_faults()
        if cause and self._owner and not served:
            self._fail_for_fault(self._owner)
        self._gpu.transport.arm_interrupt()
        if served:
            self.statistics.paging.fault_microseconds[(time.perf_counter_ns() - began) // 1000] += 1

    def hurry(self, owner: Owner) -> None:
        """Makes the work of an owner that is being reset end soon, by stopping it at the first long kernel or loop."""
        if any(work.polls for work in self._unfinished(owner)):  # no watchdog ends a wait
            self.fail(owner, Error.LAUNCH_TIMEOUT)
        prints = any(work.prints for work in self._unfinished(owner))
        owner.max_cycles = RESET_CYCLES_IF_PRINTING if prints else RESET_CYCLES
        if owner is self._owner:
            self._set_watchdog(owner)

    def abandon(self, owner: Owner) -> None:
        """Drops the work of an owner that has gone."""
        if owner.pending:
            self._retire()
        faults.report_abandoned(self._unfinished(owner), self._log)
        self.fail(owner, Error.LAUNCH_FAILURE)

    def fail(self, owner: Owner, error: Error) -> None:
        """Gives an owner its sticky error, and stops and drops all its work."""
        owner.error = owner.error or error
        dropped = self._unfinished(owner)
        for chain in [chain for chain in self._waiting if chain.owner is owner]:
            chain.backlog.clear()
            del self._waiting[chain]
        if owner is self._owner and not self._queues.idle:
            self._abort(owner)
        for work in dropped:
            self._discard(work)

    def mark(self, key: object, name: str | None) -> None:
        """Tells the observers that a range of the program's begins here, or without a name that it ends."""
        serial = next(self._serials)
        for observer in self.observers:
            observer.marked(key, name, serial)

    def _adopt(self, chain: Chain, work: Work) -> None:
        work.chain, work.serial = chain, next(self._serials)
        chain.owner.pending += 1

    def _advance(self, chain: Chain) -> bool:
        """Places as much of a chain's backlog as can go, and says whether any did."""
        moved = False
        while chain.backlog:
            work = chain.backlog[0]
            if function := work.host_function:
                if self._is_due(work) and work not in self._calling:
                    self._calling.add(work)
                    chain.owner.call_host(function, functools.partial(self._returned, work))
                break
            if not self._may_place(work):
                break
            if chain.owner is not self._owner:
                self._switch(chain.owner)
            if self._scrubbing:
                break
            if self._waits and self._waits.must_probe(work):
                self._to_probe[work] = None
                break
            self._place(chain.backlog.popleft())
            moved = True
        if not chain.backlog:
            self._waiting.pop(chain, None)
        return moved

    def _may_place(self, work: Work) -> bool:
        idle = self._queues.idle
        # A chain's next kernel that prints waits here until the last one's output has been collected. Otherwise a long
        # chain would overflow the buffer, though each kernel's output fits.
        if work.chain in self._printing and work.prints:
            return False
        if not (self._queues.has_room(work) and _may_follow(work)):
            return False
        if self._waits and not self._waits.admits(work):
            return False
        if not idle and self._must_yield(work.chain):
            return False
        return all(observer.admits(work, idle) for observer in self.observers)

    def _must_yield(self, chain: Chain) -> bool:
        """Whether the busy device has another owner, or is to be drained because another owner has work ready."""
        if chain.owner is not self._owner:
            return True
        if self._waits:  # it would never drain, if this is the work that they wait for
            return False
        rivals = (other.backlog[0] for other in self._waiting if other.owner is not self._owner and other.backlog)
        return not chain.is_internal and any(not work.host_function and _may_follow(work) for work in rivals)

    def _switch(self, owner: Owner) -> None:
        """The context switch: gives the idle device another page table, and has the SMs wiped."""
        if self._owner and self._owner.memory:
            self._owner.memory.deactivate()
        self._owner = owner
        if owner.memory:
            owner.memory.activate()
        for launch in self._scrubber.launches():
            work = Work([Operation(launch)])
            work.afterwards += [functools.partial(self._scrubbing.remove, work), lambda: self._set_watchdog(owner)]
            self._adopt(Chain(owner, launch.priority, is_housekeeping=True), work)
            self._scrubbing.add(work)
            self._place(work)
        self._set_watchdog(owner)

    def _probe(self) -> None:
        """Has the device make some waits' tests once, in the queues that all other work has left free."""
        for wait in list(self._to_probe):
            if wait.done or wait.ticket is not None or not self._waits.must_probe(wait):
                del self._to_probe[wait]
            elif self._is_due(wait) and self._may_place(wait):
                del self._to_probe[wait]
                if probe := self._waits.probe(wait, functools.partial(self._returned, wait)):
                    self._adopt(wait.chain, probe)
                    self._place(probe)

    def _is_due(self, work: Work) -> bool:
        """Whether all has ended that the head of a backlog waits for."""
        return not self._queues.has_work_of(work.chain) and not latest(work.waits)

    def _place(self, work: Work) -> None:
        self._waits.placing(work)
        if work.prints:
            self._printing[work.chain] = work
        self._queues.place(work)
        for observer in self.observers:
            observer.placed(work)

    def _set_watchdog(self, owner: Owner) -> None:
        """Sets the stricter of the user's limit and the owner's. 0 turns it off, as it must be for the scrubber."""
        cycles = 0 if self._scrubbing else min(filter(None, (self._watchdog, owner.max_cycles)), default=0)
        self._gpu.write(registers.WATCHDOG, min(cycles, (1 << registers.WATCHDOG.bits) - 1))

    def _retire(self) -> None:
        for completion in self._queues.completions():
            work, operation, record = completion
            if operation:
                self.statistics.add(operation.command, operation.kernel, record)
                if operation.host_function:  # a graph's node, which holds up its successors until it is released
                    release = functools.partial(self._release, work, record.ticket)
                    work.chain.owner.call_host(operation.host_function, release)
            for observer in self.observers:
                observer.recorded(work, operation, record)
            if completion.ends_work:
                self._finish(work)

    def _returned(self, work: Work) -> None:
        if not work.done:
            self._finish(work.chain.backlog.popleft())

    def _release(self, work: Work, ticket: int) -> None:
        if not work.done:
            self._gpu.write(registers.RELEASE, ticket)

    def _fail_for_fault(self, owner: Owner) -> None:
        operation = self._queues.operation(self._gpu.read(registers.FAULT_TICKET))
        fault = faults.Fault.read(self._gpu, operation, owner.memory)
        if fault.cause == Cause.TIMEOUT:
            cycles, crowding = self._gpu.read(registers.WATCHDOG), Crowding(self._gpu.read(registers.CROWDING))
            hint = faults.crowding_hint(crowding, self._gpu.config)
            error = faults.report_timeout(operation, cycles, self._watchdog, self._log, hint)
        else:
            error = faults.report(fault, operation, owner.memory, self._log)
        for observer in self.observers:
            observer.faulted(fault)
        self.fail(owner, error)

    def _unfinished(self, owner: Owner) -> list[Work]:
        works = [*self._queues.works, *(work for chain in self._waiting for work in chain.backlog)]
        return sorted((work for work in works if work.chain.owner is owner), key=lambda work: work.serial)

    def _abort(self, owner: Owner) -> None:
        self._queues.abort()
        if self._printing:
            self._printing.clear()
            owner.collect_output()
        for observer in self.observers:
            observer.aborted()

    def _discard(self, work: Work) -> None:
        """Finishes work that will not run. CUDA still calls a stream callback, to tell it the error."""
        function = work.host_function
        if function and function.stream is not None and work not in self._calling:
            work.chain.owner.call_host(function, lambda: None)
        self._finish(work)

    def _finish(self, work: Work) -> None:
        owner = work.chain.owner
        work.done, work.waits = True, ()
        owner.pending -= 1
        self._calling.discard(work)
        if self._printing.get(work.chain) is work:
            del self._printing[work.chain]
            if not self._printing:
                owner.collect_output()
        for action in work.afterwards:
            action()


def _may_follow(work: Work) -> bool:
    """Whether the device could resolve all the work's dependencies: each is done, or has a ticket to wait for."""
    return all(other.done or other.ticket is not None for other in work.waits)


def _rank(chain: Chain) -> tuple[bool, int, int]:
    """The order in which chains are offered the device: the internal one, then the more urgent, then the older."""
    return not chain.is_internal, -chain.priority, chain.backlog[0].serial if chain.backlog else 0
