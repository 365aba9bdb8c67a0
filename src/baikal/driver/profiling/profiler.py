"""Gathers a run: each operation's span of cycles, what it waited for, and a kernel's counts and samples."""

from __future__ import annotations

import bisect
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from baikal.arch import commands, registers
from baikal.arch.commands import COMMAND_BYTES, TRACKER_DEPTH, DmaCommand, Launch, Record
from baikal.arch.kernel import Kernel
from baikal.arch.monitor import SNAPSHOTS
from baikal.driver.hardware.gpu import Gpu
from baikal.driver.names import demangle
from baikal.driver.profiling.figures import Figures
from baikal.driver.profiling.samples import Samples, Tallies, Weights
from baikal.driver.profiling.snapshots import START_SLACK, Snapshots
from baikal.driver.scheduling.observer import Observer, tickets_of
from baikal.driver.scheduling.work import Chain, Operation, Work


@dataclass(eq=False)
class Span:
    """A kernel, copy or fill that has ended: one bar of the timeline."""

    stream: str
    command: Launch | DmaCommand
    record: Record
    kernel: Kernel | None
    serial: int = 0
    """Its place among all that has been submitted."""
    follows: list[Span] = field(default_factory=list)
    """What it waited for, apart from the order of its stream."""
    samples: Weights = field(default_factory=dict)
    figures: Figures | None = None
    tallies: np.ndarray | None = None

    @property
    def kind(self) -> str:
        return "kernel" if self.kernel else self.command.opcode.name.lower()

    @property
    def name(self) -> str:
        if isinstance(self.command, DmaCommand):
            return f"{self.kind} of {self.command.size_bytes * self.command.rows:,} bytes"
        return demangle(self.kernel.name if self.kernel else "")

    @property
    def cycles(self) -> int:
        return self.record.end - self.record.start


class Range(NamedTuple):
    """An NVTX range, as the cycles of the work that was submitted within it."""

    name: str
    start: int
    end: int


class PageFault(NamedTuple):
    cycle: int
    """When the driver came to it."""
    offsets: list[int]


class Profiler(Observer):
    """Collects a run's spans. Without `snapshots` it gives no figures, and hot lines need `samples` or `tallies`."""

    def __init__(
        self, gpu: Gpu, snapshots: Snapshots | None, samples: Samples | None, tallies: Tallies | None = None
    ) -> None:
        self.estimated = not gpu.transport.capabilities.exact_cycles
        self._tallies = tallies
        self._open: dict[object, tuple[str, int]] = {}
        self._marked: list[tuple[str, int, int]] = []
        """Each range's name, with the serials before and after its work."""
        self.config = gpu.config
        self.spans: list[Span] = []
        self.page_faults: list[PageFault] = []
        self._gpu, self._snapshots, self._samples = gpu, snapshots, samples
        self._streams: dict[Chain, str] = {}
        self._waits: dict[int, list[int]] = {}
        """By the serial of work on the device: those of the work of other chains that it waits for."""
        self._begun: dict[int, Span] = {}
        """By ticket, until the whole work has ended."""
        self._ends: dict[int | Chain, list[Span]] = {}
        """What waiting for a work, or for all of a chain so far, amounts to."""

    @property
    def kernels(self) -> list[Span]:
        return sorted((span for span in self.spans if span.kernel), key=lambda span: span.record.start)

    @property
    def ranges(self) -> list[Range]:
        """Those that hold any work, the outer ones first."""
        spans, found = sorted(self.spans, key=lambda span: span.serial), []
        serials = [span.serial for span in spans]
        for name, first, last in sorted(self._marked, key=lambda each: each[1]):
            if records := [each.record for each in spans[bisect.bisect(serials, first) : bisect.bisect(serials, last)]]:
                found.append(Range(name, min(each.start for each in records), max(each.end for each in records)))
        return found

    def marked(self, key: object, name: str | None, serial: int) -> None:
        if name is not None:
            self._open[key] = name, serial
        elif key in self._open:
            self._marked.append((*self._open.pop(key), serial))

    def placed(self, work: Work) -> None:
        self._stream(work.chain)
        self._waits[work.serial] = [other.serial for other in work.waits if other.chain is not work.chain]

    def recorded(self, work: Work, operation: Operation | None, record: Record) -> None:
        if operation and (operation.kernel or isinstance(operation.command, DmaCommand)):
            assert isinstance(operation.command, Launch | DmaCommand)
            span = Span(self._stream(work.chain), operation.command, record, operation.kernel, work.serial)
            self.spans.append(span)
            if self._tallies and operation.kernel and self._tallies[record.ticket]:
                span.tallies = self._tallies[record.ticket].popleft()
            self._begun[record.ticket] = span
            if self._samples and operation.kernel:
                span.samples = self._samples.take(record.ticket)
            if self._snapshots and len(self.spans) % (SNAPSHOTS // 8) == 0:
                self._snapshots.collect()
        if record.ticket == work.ticket:
            self._link(work)

    def paging(self) -> None:
        offsets = [fault.offset for fault in self._gpu.page_faults()]
        self.page_faults.append(PageFault(self._gpu.read(registers.CYCLES), offsets))

    def aborted(self) -> None:
        self._begun.clear()
        if self._tallies:
            self._tallies.clear()
        if self._samples:
            self._samples.forget()

    def tick(self) -> None:
        if self._samples:
            self._samples.collect()

    def finish(self, peak_bytes_per_cycle: float) -> None:
        """Gives the kernels their figures. The device must still be open."""
        if not (self._snapshots and (kernels := self.kernels)):
            return
        starts, ends = [span.record.start for span in kernels], sorted(span.record.end for span in kernels)
        self._snapshots.collect_until(ends[-1])
        for span in kernels:
            if found := self._snapshots.over(span.record.start, span.record.end):
                together = bisect.bisect_left(starts, found.until - START_SLACK) - bisect.bisect(ends, found.since)
                span.figures = Figures(self.config, peak_bytes_per_cycle, found.counts, max(together - 1, 0))

    def _stream(self, chain: Chain) -> str:
        if chain.is_internal or chain.is_housekeeping:
            return "Driver"
        return self._streams.setdefault(chain, f"Stream {len(self._streams) + 1}")

    def _link(self, work: Work) -> None:
        """A command with no span, such as an event's, stands for what it waited for."""
        outside = [span for serial in self._waits.pop(work.serial, ()) for span in self._ends.get(serial, ())]
        begun = {place: self._begun.pop(ticket) for ticket, place in tickets_of(work).items() if ticket in self._begun}
        reached: list[list[Span]] = []
        arriving: defaultdict[int, list[Span]] = defaultdict(list)  # by a jump or a fork
        for place in range(len(work.operations)):
            distances, target = self._edges(work, place)
            before = [span for distance in distances for span in reached[-distance]] + arriving[place] or outside
            if span := begun.get(place):
                span.follows = list(dict.fromkeys(before))
            reached.append([span] if span else _newest(before))
            if target is not None:
                arriving[target] += reached[-1]
        ends = _newest(list(begun.values()) or [*self._ends.get(work.chain, ()), *outside])
        self._ends[work.serial] = self._ends[work.chain] = ends

    def _edges(self, work: Work, place: int) -> tuple[list[int], int | None]:
        """How far back in a list the commands lie that this one names, and the place of its target if it has one."""
        if work.list_address is None:
            return [], None
        command = commands.unpack(self._gpu.load(work.list_address + place * COMMAND_BYTES, COMMAND_BYTES))
        distances = [n for n in range(1, min(TRACKER_DEPTH, place + 1)) if command.after >> n - 1 & 1]
        target = getattr(command, "target", None)
        return distances, target and (target - work.list_address) // COMMAND_BYTES


def _newest(spans: list[Span]) -> list[Span]:
    """The last of each stream."""
    return list({span.stream: span for span in sorted(spans, key=lambda span: span.record.end)}.values())
