"""Joins the masters inside the core to its AXI4 ports."""

from baikal.hdl.fabric.counters import PortCounters
from baikal.hdl.fabric.port import MemoryPort

__all__ = ["MemoryPort", "PortCounters"]
