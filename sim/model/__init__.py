"""The functional model: the same bytecode behind the same registers as the RTL, written apart from it."""

from baikal.sim.model.device import open_device
from baikal.sim.model.direct import Heap, kernel_of, run
from baikal.sim.model.faults import DeadlockError, FaultError

__all__ = ["DeadlockError", "FaultError", "Heap", "kernel_of", "open_device", "run"]
