"""The memory pipe of an SM, and the unit where the global atomics of all SMs act."""

from baikal.hdl.memory.atomic_unit import AtomicUnit, atomic_port
from baikal.hdl.memory.pipe import MemoryPipe

__all__ = ["AtomicUnit", "MemoryPipe", "atomic_port"]
