"""Turns what the fault registers hold into CUDA's error, and into words that say where and why."""

from __future__ import annotations

import contextlib
import ctypes
from typing import NamedTuple

from baikal.arch import registers
from baikal.arch.faults import Cause
from baikal.arch.kernel import Kernel
from baikal.arch.services import Trap
from baikal.arch.window import APERTURE_BYTES
from baikal.driver.device import Device
from baikal.driver.errors import Error


class Fault(NamedTuple):
    cause: Cause
    address: int
    pc: int
    thread: int
    sm: int

    @classmethod
    def read(cls, device: Device) -> Fault:
        cause = Cause(device.read(registers.FAULT_CAUSE))
        others = (registers.FAULT_ADDRESS, registers.FAULT_PC, registers.FAULT_THREAD, registers.FAULT_SM)
        return cls(cause, *map(device.read, others))


_CAUSES = {
    Cause.UNMAPPED: (Error.ILLEGAL_ADDRESS, "illegal address: no memory lies at window offset {:#x}"),
    Cause.MISALIGNED: (Error.MISALIGNED_ADDRESS, "misaligned address ending in {:#x}"),
    Cause.SHARED_RANGE: (Error.ILLEGAL_ADDRESS, "address {:#x} is beyond the block's shared memory"),
    Cause.LOCAL_RANGE: (
        Error.ILLEGAL_ADDRESS,
        "address {:#x} is beyond the thread's local memory: a bad index, or a stack that outgrew cudaLimitStackSize",
    ),
    Cause.ILLEGAL_INSTRUCTION: (Error.ILLEGAL_INSTRUCTION, "illegal instruction"),
    Cause.BUS_ERROR: (Error.LAUNCH_FAILURE, "the memory bus answered with an error"),
    Cause.BLOCK_TOO_LARGE: (Error.LAUNCH_OUT_OF_RESOURCES, "the block does not fit an SM"),
    Cause.BAD_COMMAND: (Error.LAUNCH_FAILURE, "the device refused a command"),
}
_NULL = (Error.ILLEGAL_ADDRESS, "illegal address: a null pointer, or one that is not to device memory")
_TRAPS: dict[int, tuple[Error, str]] = {
    Trap.PROGRAM: (Error.LAUNCH_FAILURE, "trap"),
    Trap.ASSERT: (Error.ASSERT, ""),  # the kernel has printed its own message
    Trap.BAD_FREE: (Error.LAUNCH_FAILURE, "free() of a pointer that malloc() did not return, or that is already free"),
    Trap.SURFACE_RANGE: (Error.ILLEGAL_ADDRESS, "surface access out of bounds"),
    Trap.SURFACE_ALIGNMENT: (Error.MISALIGNED_ADDRESS, "misaligned surface access"),
}


def explain(fault: Fault, kernel: Kernel | None) -> tuple[Error, str]:
    """`kernel` is None if a copy or a fill has faulted."""
    if fault.cause == Cause.TRAP:
        error, text = _TRAPS.get(fault.address, _TRAPS[Trap.PROGRAM])
    elif fault.cause == Cause.UNMAPPED and fault.address < APERTURE_BYTES:
        error, text = _NULL
    else:
        error, text = _CAUSES[fault.cause]
    return error, text and f"{_place(fault, kernel)}: {text.format(fault.address)}"


def _place(fault: Fault, kernel: Kernel | None) -> str:
    if kernel is None:
        return "a copy or fill"
    place = f"kernel {readable(kernel.name)}"
    if fault.sm == registers.NO_SM:
        return place
    return f"{place}, {kernel.locate(fault.pc)}, thread {fault.thread}"


def readable(name: str) -> str:
    """A C++ name as its source spells it, if the C++ library is there to say so."""
    with contextlib.suppress(OSError):
        demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
        demangle.restype = ctypes.POINTER(ctypes.c_char)
        if name.startswith("_Z") and (text := demangle(name.encode(), None, None, None)):
            name = ctypes.string_at(text).decode(errors="replace")
            ctypes.CDLL(None).free(text)
    return name
