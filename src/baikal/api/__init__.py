"""The Python API: the driver inside the caller's process. Users reach it as `baikal.Device` and so on."""

from baikal.api.buffer import Buffer
from baikal.api.device import Device
from baikal.api.driver import Counters
from baikal.api.errors import ArgumentError, CompileError, DeviceError, FaultError
from baikal.api.module import Kernel, Module
from baikal.errors import BaikalError

__all__ = [
    "ArgumentError",
    "BaikalError",
    "Buffer",
    "CompileError",
    "Counters",
    "Device",
    "DeviceError",
    "FaultError",
    "Kernel",
    "Module",
]
