"""The RTL as a device: the Verilated core in a process of its own, with a simulated memory."""

from baikal.sim.rtl.device import open_device

__all__ = ["open_device"]
