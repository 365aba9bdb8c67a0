"""What the Python API raises."""

from baikal.arch.faults import Cause
from baikal.errors import BaikalError


class CompileError(BaikalError):
    """nvcc or the assembler has refused the source. The message is theirs."""


class ArgumentError(BaikalError, TypeError, ValueError):
    """A call has been refused for its arguments."""


class DeviceError(BaikalError):
    """The device cannot be opened, is out of memory, has been closed or is lost."""


class FaultError(BaikalError):
    """The device has stopped a kernel, and has been reset. `cause` and `address` are what its fault registers held."""

    def __init__(self, message: str, cause: Cause = Cause.NONE, address: int = 0) -> None:
        super().__init__(message)
        self.cause, self.address = cause, address
