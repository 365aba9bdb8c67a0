"""The RTL as a PCIe card behind cocotbext-pcie's root complex."""

from baikal.sim.pcie.device import open_device

__all__ = ["open_device"]
