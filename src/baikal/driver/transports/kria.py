"""The transport of a Zynq UltraScale+ board: registers and interrupt by UIO, memory by u-dma-buf.

The HP ports do not see the CPU's caches. So memory is mapped uncached, but for staging, which only one side owns at a
time. A board keeps its state from one driver to the next, so opening and closing both stop the device.
"""

import contextlib
import fcntl
import mmap
import os
import time
from pathlib import Path
from typing import Any

from baikal.arch import registers
from baikal.arch.config import Config
from baikal.driver.allocator import round_up
from baikal.driver.transports.base import DeviceMemory
from baikal.driver.transports.busy import DeviceBusyError
from baikal.driver.transports.capabilities import KRIA
from baikal.driver.transports.identity import check_identity
from baikal.driver.transports.restart import restart
from baikal.errors import BaikalError

NAME = "baikal"
MEMORY_NAME = "baikal-memory"
CACHE_LINE_BYTES = 64
CLOCK_TOLERANCE = 0.02

_MEASURING_SECONDS = 0.01
_TO_DEVICE, _FROM_DEVICE = 1, 2


class Linux:
    """All that is asked of the operating system, so that a test can stand in for a board."""

    root = Path("/")
    open = staticmethod(os.open)
    write = staticmethod(os.write)
    seconds = staticmethod(time.monotonic)
    sleep = staticmethod(time.sleep)

    def map_registers(self, fd: int) -> Any:
        """Words. Each access is one aligned load or store, as the bus demands."""
        return memoryview(mmap.mmap(fd, registers.SPACE_BYTES)).cast("I")


linux = Linux()


def is_board() -> bool:
    compatible = linux.root / "proc/device-tree/compatible"
    return os.path.exists(compatible) and b"xlnx,zynqmp" in compatible.read_bytes().split(b"\0")


def find_uio() -> Path | None:
    """The device's folder in /sys, if UIO has bound it."""
    names = linux.root.glob("sys/class/uio/uio*/name")
    return next((name.parent for name in names if name.read_text().strip() == NAME), None)


class Files:
    """The files in /dev and /sys of a device that is loaded."""

    def __init__(self) -> None:
        uio = find_uio()
        self.buffer = linux.root / "sys/class/u-dma-buf" / MEMORY_NAME
        if not is_board():
            raise BaikalError("this machine is not a Zynq UltraScale+ board")
        if not uio:
            raise BaikalError("Baikal is not loaded into this board; run `baikal flash`, or `baikal doctor` to see why")
        if not self.buffer.exists():
            raise BaikalError("the device has no memory: u-dma-buf is missing or found none; see `baikal doctor`")
        self.registers, self.memory = linux.root / "dev" / uio.name, linux.root / "dev" / MEMORY_NAME
        self.for_device, self.for_cpu = self.buffer / "sync_for_device", self.buffer / "sync_for_cpu"
        self.clock = uio / "device/of_node/clock-frequency"

    def written(self) -> list[Path]:
        return [self.registers, self.memory, self.for_device, self.for_cpu]

    def number(self, attribute: str) -> int:
        return int((self.buffer / attribute).read_text(), 0)


class Memory(DeviceMemory):
    """A u-dma-buf buffer, opened both uncached and cached."""

    def __init__(self, files: Files, resources: contextlib.ExitStack) -> None:
        uncached = _open(files.memory, os.O_RDWR | os.O_SYNC, resources)
        super().__init__(uncached, files.number("size"), files.number("phys_addr"))
        self.cached_fd = _open(files.memory, os.O_RDWR, resources)
        self._for_device = _open(files.for_device, os.O_WRONLY, resources)
        self._for_cpu = _open(files.for_cpu, os.O_WRONLY, resources)

    def flush(self, offset: int, size_bytes: int) -> None:
        self._sync(self._for_device, _TO_DEVICE, offset, size_bytes)

    def invalidate(self, offset: int, size_bytes: int) -> None:
        self._sync(self._for_cpu, _FROM_DEVICE, offset, size_bytes)

    def _sync(self, fd: int, direction: int, offset: int, size_bytes: int) -> None:
        """u-dma-buf takes a whole request in one number. It ends with a barrier, which uncached memory needs too."""
        if size_bytes:
            start, end = offset & -CACHE_LINE_BYTES, round_up(offset + size_bytes, CACHE_LINE_BYTES)
            request = start << 32 | (end - start) | direction << 2 | 1  # the size leaves the low bits free; 1 is "go"
            linux.write(fd, b"%#x" % request)


class KriaTransport:
    """A `Transport` to the device in this board's FPGA. A lock on the UIO file keeps a second driver out."""

    capabilities = KRIA

    def __init__(self) -> None:
        files = Files()
        with contextlib.ExitStack() as resources:
            self._fd = _open(files.registers, os.O_RDWR | os.O_NONBLOCK, resources)
            try:
                fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise DeviceBusyError(files.registers) from None
            resources.callback(fcntl.flock, self._fd, fcntl.LOCK_UN)  # the mapping would keep the lock
            self._words = linux.map_registers(self._fd)
            check_identity(self.read)  # before anything is written to what may be another design
            self.clock_hertz = int.from_bytes(files.clock.read_bytes())
            self._check_clock()
            self._stop()
            self.memory = Memory(files, resources)
            # A program that died while filling staging may have left dirty lines, which could land at any time.
            self.memory.flush(0, self.memory.size_bytes)
            resources.callback(self._stop)
            self._resources = resources.pop_all()

    def read(self, offset: int) -> int:
        return self._words[offset // registers.WORD_BYTES]

    def write(self, offset: int, value: int) -> None:
        self._words[offset // registers.WORD_BYTES] = value

    def fileno(self) -> int:
        return self._fd

    def arm_interrupt(self) -> None:
        self._set_interrupt(armed=True)

    def close(self) -> None:
        self._resources.close()

    def _set_interrupt(self, *, armed: bool) -> None:
        with contextlib.suppress(BlockingIOError):
            os.read(self._fd, 4)
        linux.write(self._fd, int(armed).to_bytes(4, "little"))

    def _stop(self) -> None:
        restart(self.read, self.write, linux.seconds, "reboot the board")
        self._set_interrupt(armed=False)

    def _check_clock(self) -> None:
        """The times before and after each reading bound the rate, even if this process is kept waiting between them."""

        def sample() -> tuple[float, int, float]:
            return linux.seconds(), registers.CYCLES.read(self.read), linux.seconds()

        before_first, first, after_first = sample()
        linux.sleep(_MEASURING_SECONDS)
        before_last, last, after_last = sample()
        least, most = (last - first) / (after_last - before_first), (last - first) / (before_last - after_first)
        self.measured_hertz = (least + most) / 2
        if not least * (1 - CLOCK_TOLERANCE) <= self.clock_hertz <= most * (1 + CLOCK_TOLERANCE):
            raise BaikalError(
                f"the device's clock runs at {self.measured_hertz / 1e6:.0f} MHz, but its bitstream was timed for "
                f"{self.clock_hertz / 1e6:.0f} MHz; load it with `baikal flash`, which applies its overlay"
            )


def open_device(config: Config | None = None) -> KriaTransport:
    """The device that is loaded, which must be of `config` if that is given."""
    device = KriaTransport()
    if config and (loaded := registers.read_config(device.read)) != config:
        device.close()
        raise BaikalError(f"this board holds {loaded}, not {config}; leave out --config, or flash another bitstream")
    return device


def _open(path: Path, flags: int, resources: contextlib.ExitStack) -> int:
    try:
        fd = linux.open(path, flags)
    except PermissionError:
        raise BaikalError(f"you may not use {path}; `baikal flash` gives the device to whoever runs it") from None
    resources.callback(os.close, fd)
    return fd
