"""Records waves only while a chosen kernel runs."""

from baikal.arch.commands import Record
from baikal.driver.names import is_named
from baikal.driver.scheduling.observer import Observer
from baikal.driver.scheduling.work import Operation, Work
from baikal.sim.rtl.device import RtlTransport

ALWAYS, NEVER = range((1 << 64) - 1), range(0)


class KernelWaves(Observer):
    """Work that holds the kernel has the device to itself, so the waves show nothing else."""

    def __init__(self, simulator: RtlTransport, name: str) -> None:
        self.found = False
        self._simulator, self._name = simulator, name
        self._recording: Work | None = None

    def admits(self, work: Work, idle: bool) -> bool:
        return idle or work.chain.is_internal or not (self._recording or self._holds_kernel(work))

    def placed(self, work: Work) -> None:
        if self._holds_kernel(work):
            self.found, self._recording = True, work
            self._simulator.limit_waves(ALWAYS)

    def recorded(self, work: Work, operation: Operation | None, record: Record) -> None:
        if work is self._recording and record.ticket == work.ticket:
            self.aborted()

    def aborted(self) -> None:
        self._recording = None
        self._simulator.limit_waves(NEVER)

    def _holds_kernel(self, work: Work) -> bool:
        return any(each.kernel and is_named(each.kernel, self._name) for each in work.operations)
