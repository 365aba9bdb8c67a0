"""What `baikal smi` shows of a device, and how it asks a running driver for that.

A driver listens on an abstract socket, and leaves its name as an empty file in the user's folder of running drivers.
It answers each connection of its own user with one JSON object.
"""

import contextlib
import dataclasses
import json
import os
import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

from baikal.arch import registers
from baikal.driver.hardware.gpu import Gpu
from baikal.driver.service.peers import peer_of
from baikal.driver.transports import kria
from baikal.driver.transports.base import clock_hertz
from baikal.support import cache

ANSWER_SECONDS = 5
_PREFIX = "baikal-status-"

Status = dict[str, Any]


def describe(gpu: Gpu, name: str) -> Status:
    """A device's state now. Its utilisation is the growth of `kernel_cycles` over that of `cycles` between two."""
    can, frames = gpu.transport.capabilities, gpu.private_frames
    return {
        "device": name,
        "configuration": str(gpu.config),
        "config": dataclasses.asdict(gpu.config),
        "build_hash": f"{gpu.read(registers.BUILD_HASH):016x}",
        "clock_hertz": clock_hertz(gpu.transport),
        "memory_total_bytes": frames.total_bytes,
        "memory_used_bytes": frames.total_bytes - frames.free_bytes,
        "cycles": gpu.read(registers.CYCLES),
        "kernel_cycles": gpu.read(registers.KERNEL_CYCLES) if can.counters else None,
        "temperature_celsius": _sensor("ams", "temp*_input", 1e3) if can.sensors else None,
        "power_watts": _sensor("ina260", "power1_input", 1e6) if can.sensors else None,
        "programs": [],
        "kernel": None,
    }


def socket_name(driver: str) -> str:
    """That for the status of the driver whose programs connect to the socket `driver`."""
    return _PREFIX + cache.digest([driver])


class Listener:
    """The socket on which a running driver answers `smi`."""

    def __init__(self, driver: str, describe: Callable[[], Status]) -> None:
        self._describe = describe
        self._entry = _folder() / socket_name(driver)
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.bind(f"\0{self._entry.name}")
        self.socket.listen()
        with contextlib.suppress(OSError):  # a run does not fail for want of `smi`
            self._entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._entry.touch()

    def answer(self) -> None:
        with contextlib.suppress(OSError), self.socket.accept()[0] as peer:
            if peer_of(peer).is_ours:
                peer.settimeout(ANSWER_SECONDS)
                peer.sendall(json.dumps(self._describe()).encode(), socket.MSG_NOSIGNAL)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._entry.unlink()
        self.socket.close()


def ask_drivers() -> dict[str, Status | None]:
    """The status of each running driver, by a name that stays the same while it runs.

    It is None for one that does not answer, as at a debugger's prompt.
    """
    answers: dict[str, Status | None] = {}
    for entry in sorted(_folder().glob(f"{_PREFIX}*")):
        try:
            if answer := ask(entry.name):
                answers[entry.name] = answer
        except ConnectionRefusedError:  # it was killed
            entry.unlink(missing_ok=True)
        except (TimeoutError, BlockingIOError):
            answers[entry.name] = None
        except (ConnectionError, ValueError):
            pass  # it has just ended
    return answers


def ask(name: str) -> Status | None:
    """The status at one socket, or None if that is another user's."""
    with socket.socket(socket.AF_UNIX) as driver:
        driver.settimeout(ANSWER_SECONDS)
        driver.connect(f"\0{name}")
        with driver.makefile("rb") as stream:
            return json.load(stream) if peer_of(driver).is_ours else None


def _folder() -> Path:
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    return Path(runtime, "baikal") if runtime else cache.root() / "running"


def _sensor(chip: str, pattern: str, per_unit: float) -> float | None:
    """The highest reading that Linux's hwmon has of a chip."""
    readings = []
    for name in kria.linux.root.glob("sys/class/hwmon/hwmon*/name"):
        with contextlib.suppress(OSError, ValueError):
            if name.read_text().startswith(chip):
                readings += [int(file.read_text()) / per_unit for file in name.parent.glob(pattern)]
    return max(readings, default=None)
