"""The transport of a PCIe card, through Linux's vfio-pci.

`memory` is host memory, pinned and mapped in the IOMMU; the card can reach nothing else. Its own memory lies at
`pages.CARD_BASE`, and the driver fills it by DMA.
"""

import contextlib
import ctypes
import errno
import fcntl
import mmap
import os
import re
import time
from pathlib import Path
from typing import Any

from baikal.arch import pcie, registers
from baikal.arch.config import Config
from baikal.driver.transports import vfio_abi as abi
from baikal.driver.transports.base import DeviceLostError, DeviceMemory
from baikal.driver.transports.busy import DeviceBusyError
from baikal.driver.transports.capabilities import VFIO
from baikal.driver.transports.identity import check_identity
from baikal.driver.transports.restart import restart
from baikal.errors import BaikalError

MEMORY_BYTES = 512 << 20
BUS_ADDRESS = 1 << 32
"""A multiple of 4 GiB, as the card needs, and clear of the addresses that an IOMMU keeps for interrupts."""
CHOICE = "BAIKAL_PCI_ADDRESS"

_MAPPED_BYTES = 64 << 10
"""Of the registers. Some kernels do not map the page of the MSI-X table, so the rest is reached by system calls."""
_COMMAND, _MEMORY_SPACE, _BUS_MASTER = 0x04, 2, 4
_ALL_ONES = 0xFFFF_FFFF
_RENAMED = ("kcu116,sms=2", "kcu116")
"""A bitstream of release 0.1.0, and what that release called it."""
_MEASURING_SECONDS = 0.01


class Linux:
    """All that is asked of the operating system, so that a test can stand in for a card."""

    root = Path("/")
    open = staticmethod(os.open)
    ioctl: Any = staticmethod(fcntl.ioctl)
    pread = staticmethod(os.pread)
    pwrite = staticmethod(os.pwrite)
    seconds = staticmethod(time.monotonic)

    def map_words(self, fd: int, offset: int, size_bytes: int) -> Any:
        return memoryview(mmap.mmap(fd, size_bytes, offset=offset)).cast("I")


linux = Linux()


def find() -> Path:
    """The card's folder in sysfs: the one that `CHOICE` names, or else the only one with the default identity."""
    devices, usual = linux.root / "sys/bus/pci/devices", pcie.Identity()
    if address := os.environ.get(CHOICE):
        if not (re.fullmatch(r"[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]", address) and (devices / address).exists()):
            raise BaikalError(f"{CHOICE}={address} names no PCI device; `lspci -D` shows addresses like 0000:01:00.0")
        return devices / address
    cards = [
        folder
        for folder in sorted(devices.glob("*"))
        if [int((folder / name).read_text(), 16) for name in ("vendor", "device")] == [usual.vendor_id, usual.device_id]
    ]
    if len(cards) > 1:
        raise BaikalError(f"there are several cards; set {CHOICE} to one of {', '.join(card.name for card in cards)}")
    if not cards:
        wanted = f"{usual.vendor_id:04x}:{usual.device_id:04x}"
        raise BaikalError(
            f"no PCI device is {wanted}; if the card has other IDs set {CHOICE}, else see docs/guide/pcie.md"
        )
    return cards[0]


class VfioTransport:
    """A `CardTransport`. When its files are closed, the kernel turns bus mastering off and unpins the memory."""

    capabilities = VFIO
    card_bytes = pcie.CARD_BYTES

    def __init__(self, card: Path) -> None:
        with contextlib.ExitStack() as resources:
            container, self._fd = _attach(card, resources)
            self._configuration = self._region(abi.PCI_CONFIG_REGION_INDEX).offset
            card_memory, own = self._region(pcie.APERTURE_BAR), self._region(pcie.REGISTER_BAR)
            if (card_memory.size, own.size) != (pcie.APERTURE_BYTES, registers.SPACE_BYTES):
                sizes = f"{card_memory.size} and {own.size} bytes"
                raise BaikalError(f"{card.name} is not a Baikal: its BARs have {sizes}")
            self._card_memory, self._registers = card_memory.offset, own.offset
            self._command(_MEMORY_SPACE)
            self._words = linux.map_words(self._fd, own.offset, _MAPPED_BYTES)
            resources.callback(delattr, self, "_words")
            check_identity(self.read)  # before anything is written to what may be another design
            self._restart()
            self.write(pcie.ERRORS, _ALL_ONES)
            self._check_card_memory()
            self.clock_hertz = self._measure_clock()

            self.memory = resources.enter_context(contextlib.closing(DeviceMemory.anonymous(MEMORY_BYTES, BUS_ADDRESS)))
            _pin(container, self.memory)
            self._interrupt = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
            resources.callback(os.close, self._interrupt)
            self._command(_MEMORY_SPACE | _BUS_MASTER)
            flags = abi.IRQ_SET_DATA_EVENTFD | abi.IRQ_SET_ACTION_TRIGGER
            vector = abi.IrqSet(flags=flags, index=abi.PCI_MSIX_IRQ_INDEX, count=1, data=self._interrupt)
            _ask(self._fd, abi.DEVICE_SET_IRQS, vector, "enable MSI-X")
            resources.callback(self._stop)
            self._resources = resources.pop_all()

    def read(self, offset: int) -> int:
        value = self._words[offset // registers.WORD_BYTES] if offset < _MAPPED_BYTES else self._load(offset)
        if value == _ALL_ONES and self._words[registers.MAGIC.offset // registers.WORD_BYTES] == _ALL_ONES:
            raise DeviceLostError("the card does not answer, so its link is down; see docs/guide/pcie.md")
        return value

    def write(self, offset: int, value: int) -> None:
        if offset < _MAPPED_BYTES:
            self._words[offset // registers.WORD_BYTES] = value
        else:
            linux.pwrite(self._fd, value.to_bytes(registers.WORD_BYTES, "little"), self._registers + offset)

    def read_card(self, offset: int, size_bytes: int) -> bytes:
        return linux.pread(self._fd, size_bytes, self._card_memory + offset)

    def write_card(self, offset: int, data: bytes) -> None:
        linux.pwrite(self._fd, data, self._card_memory + offset)
        self.read_card(offset, 1)

    def fileno(self) -> int:
        return self._interrupt

    def arm_interrupt(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.eventfd_read(self._interrupt)
        self.write(pcie.ARM_INTERRUPT, 1)

    def close(self) -> None:
        self._resources.close()

    def _restart(self) -> None:
        restart(self.read, self.write, linux.seconds, "restart the host without cutting its power")

    def _stop(self) -> None:
        with contextlib.suppress(DeviceLostError):
            self._restart()

    def _load(self, offset: int) -> int:
        return int.from_bytes(linux.pread(self._fd, registers.WORD_BYTES, self._registers + offset), "little")

    def _region(self, index: int) -> abi.RegionInfo:
        info = abi.RegionInfo(index=index)
        _ask(self._fd, abi.DEVICE_GET_REGION_INFO, info, "find the card's BARs")
        return info

    def _command(self, bits: int) -> None:
        place = self._configuration + _COMMAND
        others = int.from_bytes(linux.pread(self._fd, 2, place), "little") & ~_BUS_MASTER
        linux.pwrite(self._fd, (others | bits).to_bytes(2, "little"), place)

    def _check_card_memory(self) -> None:
        pattern = os.urandom(16)
        self.write_card(0, pattern)
        if self.read_card(0, len(pattern)) != pattern:
            raise BaikalError("the card's memory does not keep what is written to it; has its DDR4 calibrated?")

    def _measure_clock(self) -> int:
        """To the MHz. Of several readings at each end, the quickest counts: this process may be kept waiting."""

        def sample() -> tuple[float, float, int]:
            before, cycles, after = linux.seconds(), registers.CYCLES.read(self.read), linux.seconds()
            return after - before, (before + after) / 2, cycles

        _, began, first = min(sample() for _ in range(5))
        time.sleep(_MEASURING_SECONDS)
        _, ended, last = min(sample() for _ in range(5))
        return int(round((last - first) / (ended - began), -6))


def open_device(config: Config | None = None) -> VfioTransport:
    """The card, which must hold `config` if that is given."""
    device = VfioTransport(find())
    if config and (loaded := registers.read_config(device.read)) != config and (str(loaded), str(config)) != _RENAMED:
        device.close()
        raise BaikalError(f"this card holds {loaded}, not {config}; leave out --config, or load another bitstream")
    return device


def _attach(card: Path, resources: contextlib.ExitStack) -> tuple[int, int]:
    """Puts the card's IOMMU group into a container of its own. Returns the container and the device."""
    if not (card / "iommu_group").exists():
        raise BaikalError(f"{card.name} has no IOMMU; turn on VT-d or AMD-Vi in the firmware and the kernel")
    if (card / "driver").resolve().name != "vfio-pci":
        raise BaikalError(f"{card.name} is not bound to vfio-pci; see docs/guide/pcie.md")
    number = (card / "iommu_group").resolve().name
    container, group = (_open(linux.root / "dev/vfio" / name, resources) for name in ("vfio", number))
    if linux.ioctl(container, abi.GET_API_VERSION) != abi.API_VERSION:
        raise BaikalError("this kernel's VFIO has an unknown version")
    if not linux.ioctl(container, abi.CHECK_EXTENSION, abi.TYPE1v2_IOMMU):
        raise BaikalError("VFIO has no IOMMU driver; run `sudo modprobe vfio_iommu_type1`")
    status = abi.GroupStatus()
    _ask(group, abi.GROUP_GET_STATUS, status, "read the IOMMU group's status")
    if not status.flags & abi.GROUP_FLAGS_VIABLE:
        raise BaikalError(f"IOMMU group {number} holds other devices; bind them to vfio-pci too, or use another slot")
    _ask(group, abi.GROUP_SET_CONTAINER, bytearray(ctypes.c_int(container)), "use the IOMMU group")
    _ask(container, abi.SET_IOMMU, abi.TYPE1v2_IOMMU, "use the IOMMU")
    device = _ask(group, abi.GROUP_GET_DEVICE_FD, bytearray(card.name.encode() + b"\0"), f"open {card.name}")
    resources.callback(os.close, device)
    return container, device


def _pin(container: int, memory: DeviceMemory) -> None:
    mapping = abi.IommuType1DmaMap(
        flags=abi.DMA_MAP_FLAG_READ | abi.DMA_MAP_FLAG_WRITE,
        vaddr=ctypes.addressof(ctypes.c_char.from_buffer(memory.map)),
        iova=memory.bus_address,
        size=memory.size_bytes,
    )
    _ask(container, abi.IOMMU_MAP_DMA, mapping, f"pin {memory.size_bytes >> 20} MiB (does `ulimit -l` allow it?)")


def _ask(fd: int, request: int, argument: Any, purpose: str) -> int:
    if isinstance(argument, ctypes.Structure):
        argument.argsz = ctypes.sizeof(argument)
    try:
        return linux.ioctl(fd, request, argument)
    except OSError as error:
        raise BaikalError(f"cannot {purpose}: {error.strerror}") from None


def _open(path: Path, resources: contextlib.ExitStack) -> int:
    try:
        fd = linux.open(path, os.O_RDWR)
    except OSError as error:
        if error.errno == errno.EBUSY:
            raise DeviceBusyError(path) from None
        advice = "; have root give it to you with chown" if error.errno == errno.EACCES else ""
        raise BaikalError(f"cannot open {path}: {error.strerror}{advice}") from None
    resources.callback(os.close, fd)
    return fd
