"""CUDA's errors, as the driver raises them, and the log that tells the user what an error code cannot."""

import enum
import sys


class Error(enum.IntEnum):
    """Numbered as `cudaError_t`."""

    SUCCESS = 0
    INVALID_VALUE = 1
    MEMORY_ALLOCATION = 2
    INVALID_CHANNEL_DESCRIPTOR = 20
    INVALID_FILTER_SETTING = 26
    INVALID_NORM_SETTING = 27
    INVALID_DEVICE_FUNCTION = 98
    INVALID_KERNEL_IMAGE = 200
    NO_KERNEL_IMAGE_FOR_DEVICE = 209
    UNSUPPORTED_LIMIT = 215
    INVALID_PTX = 218
    INVALID_RESOURCE_HANDLE = 400
    ILLEGAL_STATE = 401
    SYMBOL_NOT_FOUND = 500
    NOT_READY = 600
    ILLEGAL_ADDRESS = 700
    LAUNCH_OUT_OF_RESOURCES = 701
    LAUNCH_TIMEOUT = 702
    ASSERT = 710
    ILLEGAL_INSTRUCTION = 715
    MISALIGNED_ADDRESS = 716
    LAUNCH_FAILURE = 719
    COOPERATIVE_LAUNCH_TOO_LARGE = 720
    NOT_SUPPORTED = 801
    STREAM_CAPTURE_UNSUPPORTED = 900
    STREAM_CAPTURE_INVALIDATED = 901
    STREAM_CAPTURE_MERGE = 902
    STREAM_CAPTURE_UNMATCHED = 903
    STREAM_CAPTURE_UNJOINED = 904
    STREAM_CAPTURE_ISOLATION = 905
    STREAM_CAPTURE_IMPLICIT = 906
    CAPTURED_EVENT = 907
    STREAM_CAPTURE_WRONG_THREAD = 908
    UNKNOWN = 999


class CudaError(Exception):
    """A request fails with `error`. If there is an explanation, the user sees it."""

    def __init__(self, error: Error, explanation: str = "") -> None:
        super().__init__(explanation)
        self.error = error


class RefusalError(CudaError):
    """Baikal cannot run code that the program holds. The run then fails, even if the program takes no notice."""


def require(condition: object, error: Error = Error.INVALID_VALUE) -> None:
    if not condition:
        raise CudaError(error)


class Log:
    """Our side of standard error. A program may repeat a call for ever, so each message is given once."""

    def __init__(self) -> None:
        self.failed = False
        """Whether the program's results cannot be trusted, whatever its exit status."""
        self._given: set[str] = set()

    def say(self, message: str, *, failure: bool = False) -> None:
        self.failed |= failure
        if message not in self._given:
            self._given.add(message)
            erase = "\x1b[K" if sys.stderr.isatty() else ""  # a line of progress may be there
            print(f"{erase}baikal: {message}", file=sys.stderr, flush=True)
