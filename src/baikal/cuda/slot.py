"""`baikalSlotLaunch` for a Python program under `baikal run`."""

import ctypes
import functools
from collections.abc import Sequence

from baikal.arch.slots import MAX_INPUTS
from baikal.cuda import library
from baikal.errors import BaikalError

Events = tuple[int, int]
"""An address, and the bytes of each event there."""


class _Events(ctypes.Structure):
    _fields_ = (("address", ctypes.c_void_p), ("event_bytes", ctypes.c_size_t))


class _Batch(ctypes.Structure):
    _fields_ = (
        ("inputs", _Events * MAX_INPUTS),
        ("results", _Events),
        ("events", ctypes.c_size_t),
        *((name, ctypes.c_uint) for name in ("slot", "chained", "timeout_cycles")),
    )


@functools.cache
def runtime() -> ctypes.CDLL:
    """Baikal's CUDA runtime, whose streams and addresses `launch` takes."""
    loaded = ctypes.CDLL(str(library.folder() / library.RUNTIME))
    loaded.cudaGetErrorName.restype = ctypes.c_char_p
    return loaded


def launch(
    inputs: Sequence[Events],
    results: Events,
    events: int,
    *,
    slot: int = 0,
    chained: int = 0,
    timeout_cycles: int = 0,
    stream: int = 0,
) -> None:
    """Queues a batch on a stream, or adds it to the graph that the stream is capturing. See baikal_slot.h."""
    if len(inputs) > MAX_INPUTS:
        raise ValueError(f"a batch has at most {MAX_INPUTS} inputs; got {len(inputs)}")
    numbers = {"events": events, "slot": slot, "chained": chained, "timeout_cycles": timeout_cycles}
    batch = _Batch(tuple(map(tuple, inputs)), tuple(results), **numbers)
    for name, value in numbers.items():
        if getattr(batch, name) != value:
            raise ValueError(f"{name} cannot be {value}")
    if status := runtime().baikalSlotLaunch(ctypes.byref(batch), ctypes.c_void_p(stream)):
        raise BaikalError(f"baikalSlotLaunch failed with {runtime().cudaGetErrorName(status).decode()}")
