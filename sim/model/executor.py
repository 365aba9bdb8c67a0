"""What the DMA engine, the SMs and the sequencer have in common, as the front end sees them."""

import abc

from baikal.sim.model.faults import FaultError
from baikal.sim.model.memory import PagedMemory
from baikal.sim.model.queues import Job


class Executor(abc.ABC):
    """A part of the device that carries out commands: the DMA engine, the SMs or the sequencer.

    The front end adds to `waiting`, and empties `ended` and `faults` after each turn.
    """

    def __init__(self) -> None:
        self.waiting: list[Job] = []
        self.ended: list[tuple[Job, int]] = []
        """With the warp instructions of each."""
        self.faults: list[FaultError] = []

    @abc.abstractmethod
    def take_turn(self, memory: PagedMemory, now: int) -> int:
        """Works for a few milliseconds at most, and returns the cycles that this stands for: 0 if it can do nothing."""

    @abc.abstractmethod
    def replay(self) -> None:
        """Lets what has parked try again."""

    def next_job(self, now: int) -> Job:
        """Takes the oldest of the most urgent."""
        job = max(self.waiting, key=lambda job: job.command.priority)
        self.waiting.remove(job)
        job.start = now
        return job

    def report(self, job: Job, fault: FaultError) -> None:
        fault.ticket = job.ticket
        self.faults.append(fault)
