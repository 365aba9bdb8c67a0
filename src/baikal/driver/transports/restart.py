"""Real hardware keeps its state from one driver to the next, so opening and closing it both start it afresh."""

from collections.abc import Callable

from baikal.arch import registers
from baikal.arch.registers import Access, Control, Status
from baikal.driver.transports.base import DeviceLostError

_ABORT_SECONDS = 5


def restart(
    read: Callable[[int], int], write: Callable[[int, int], None], seconds: Callable[[], float], remedy: str
) -> None:
    """Leaves the device as a reset would, but for its counters, and with no transfer cut short.

    `remedy` is what the user can do if the device does not stop.
    """
    write(registers.CONTROL.offset, Control.ABORT.value)
    deadline = seconds() + _ABORT_SECONDS
    while read(registers.STATUS.offset) & Status.ABORTING:
        if seconds() > deadline:
            raise DeviceLostError(f"the device does not stop, so its bus is stuck; {remedy}")
    for register in registers.REGISTERS:
        if register.access is Access.READ_WRITE:
            register.write(write, 0)
    write(registers.CONTROL.offset, Control.INVALIDATE_CODE.value)
