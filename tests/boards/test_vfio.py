"""The card's transport, against the kernel's header and a stand-in for vfio-pci."""

import contextlib
import ctypes
import errno
import os
import select
import struct
import subprocess
import types
from pathlib import Path

import pytest

from baikal.arch import pcie, registers
from baikal.arch.config import Config
from baikal.driver.transports import vfio
from baikal.driver.transports import vfio_abi as abi
from baikal.driver.transports.base import DeviceLostError
from baikal.errors import BaikalError
from baikal.host import devices
from baikal.support import process

ADDRESS = "0000:01:00.0"
REGION_BITS = 40


@pytest.mark.skipif(not Path("/usr/include/linux/vfio.h").exists(), reason="needs the kernel's headers")
def test_numbers_and_layouts_are_the_kernels(tmp_path):
    facts = {f"VFIO_{name}": value for name, value in vars(abi).items() if isinstance(value, int) and name[0] != "_"}
    structs = {"group_status": abi.GroupStatus, "region_info": abi.RegionInfo, "irq_set": abi.IrqSet}
    for name, layout in (structs | {"iommu_type1_dma_map": abi.IommuType1DmaMap}).items():
        facts[f"sizeof(struct vfio_{name})"] = ctypes.sizeof(layout) - 4 * (layout is abi.IrqSet)
        facts |= {
            f"offsetof(struct vfio_{name}, {field})": getattr(layout, field).offset for field, _ in layout._fields_
        }
    assert len(facts) > 35
    checks = "".join(f'_Static_assert({fact} == {value}, "{fact}");\n' for fact, value in facts.items())
    (tmp_path / "check.c").write_text(f"#include <stddef.h>\n#include <linux/vfio.h>\n{checks}")
    process.run([process.gxx(), "-x", "c", "-fsyntax-only", "check.c"], cwd=tmp_path)


class StandIn(vfio.Linux):
    """Insists on the order of calls that the kernel does. Its files are empty ones under `root`."""

    def __init__(self, root):
        self.root, self.card = root, self.add_card(root, ADDRESS)
        (root / "dev/vfio").mkdir(parents=True)
        for name in ("vfio", "7", "device"):
            (root / "dev/vfio" / name).touch()
        self.failures, self.viable, self.done, self.opened = {}, True, [], []
        self.command, self.memory, self.interrupt, self.written = 0, bytearray(16), None, []
        self.constants = {
            offset: value >> 32 * n & 0xFFFF_FFFF
            for register, value in registers.identity(Config.parse("kcu116")).items()
            for n, offset in enumerate(register.words)
        }
        self.is_down = self.irq = self.forgets = False
        self.now = 0.0

    @staticmethod
    def add_card(root, address):
        card = root / "sys/bus/pci/devices" / address
        card.mkdir(parents=True)
        for name, text in {"vendor": "0x1234\n", "device": "0xba1c\n"}.items():
            (card / name).write_text(text)
        for link, target in {"driver": "sys/bus/pci/drivers/vfio-pci", "iommu_group": "sys/kernel/groups/7"}.items():
            (root / target).mkdir(parents=True, exist_ok=True)
            (card / link).symlink_to(root / target)
        return card

    def open(self, path, flags):
        if path.name in self.failures:
            raise OSError(self.failures[path.name], os.strerror(self.failures[path.name]))
        self.opened.append(os.open(path, flags))
        return self.opened[-1]

    def seconds(self):
        self.now += 1e-3
        return self.now

    def ioctl(self, fd, request, argument=0):
        if request in self.failures:
            raise OSError(self.failures[request], os.strerror(self.failures[request]))
        file, before = {
            abi.GET_API_VERSION: (0, None),
            abi.CHECK_EXTENSION: (0, None),
            abi.GROUP_GET_STATUS: (1, None),
            abi.GROUP_SET_CONTAINER: (1, None),
            abi.SET_IOMMU: (0, abi.GROUP_SET_CONTAINER),
            abi.IOMMU_MAP_DMA: (0, abi.SET_IOMMU),
            abi.GROUP_GET_DEVICE_FD: (1, abi.SET_IOMMU),
            abi.DEVICE_GET_REGION_INFO: (2, None),
            abi.DEVICE_SET_IRQS: (2, None),
        }[request]
        assert fd == self.opened[file] and before in (None, *self.done)
        assert not isinstance(argument, ctypes.Structure) or argument.argsz == ctypes.sizeof(argument)
        self.done.append(request)
        match request:
            case abi.CHECK_EXTENSION:
                return int(argument == abi.TYPE1v2_IOMMU)
            case abi.GROUP_GET_STATUS:
                argument.flags = int(self.viable)
            case abi.GROUP_SET_CONTAINER:
                assert argument == struct.pack("i", self.opened[0])
            case abi.GROUP_GET_DEVICE_FD:
                assert argument == f"{ADDRESS}\0".encode()
                return self.open(self.root / "dev/vfio/device", os.O_RDWR)
            case abi.DEVICE_GET_REGION_INFO:
                argument.offset, argument.size = (
                    argument.index << REGION_BITS,
                    {0: 64 << 20, 2: 128 << 10, 7: 4096}[argument.index],
                )
            case abi.IOMMU_MAP_DMA:
                assert not self.command & 4, "bus mastering is on before the memory is mapped"
                self.mapping = argument
            case abi.DEVICE_SET_IRQS:
                assert (argument.flags, argument.index, argument.start, argument.count) == (0b100100, 2, 0, 1)
                self.interrupt = argument.data
        return 0

    def pread(self, fd, size, place):
        region, offset = divmod(place, 1 << REGION_BITS)
        if region == pcie.APERTURE_BAR:
            return bytes(size if self.forgets else self.memory[offset : offset + size])
        return (self.command if region == 7 else self[offset // 4]).to_bytes(size, "little")

    def pwrite(self, fd, data, place):
        region, offset = divmod(place, 1 << REGION_BITS)
        if region == pcie.APERTURE_BAR:
            self.memory[offset : offset + len(data)] = data
        elif region == 7:
            assert offset == 4
            self.command = int.from_bytes(data, "little")
        else:
            self[offset // 4] = int.from_bytes(data, "little")

    def map_words(self, fd, offset, size_bytes):
        assert offset == pcie.REGISTER_BAR << REGION_BITS and size_bytes <= pcie.MSIX_TABLE
        return self

    def __getitem__(self, word):
        assert self.command & 2
        cycles = round(self.now * 200e6)
        words = self.constants | dict(zip(registers.CYCLES.words, (cycles & 0xFFFF_FFFF, cycles >> 32)))
        return 0xFFFF_FFFF if self.is_down else words.get(4 * word, 0)

    def __setitem__(self, word, value):
        self.written.append((4 * word, value))
        if 4 * word == pcie.ARM_INTERRUPT and self.irq and self.command & 4:
            os.eventfd_write(self.interrupt, 1)

    def all_closed(self):
        return not any(os.path.realpath(f"/proc/self/fd/{fd}").startswith(str(self.root)) for fd in self.opened)


@pytest.fixture
def kernel(tmp_path, monkeypatch):
    monkeypatch.delenv(vfio.CHOICE, raising=False)
    monkeypatch.setattr(vfio, "linux", StandIn(tmp_path))
    return vfio.linux


def test_the_card_is_set_up_and_stopped(kernel):
    abort = (registers.CONTROL.offset, registers.Control.ABORT)
    with contextlib.closing(vfio.open_device(Config.parse("kcu116"))) as device:
        assert kernel.written[0] == abort
        assert (kernel.command, device.clock_hertz, device.card_bytes) == (6, 200_000_000, 1 << 30)
        mapping = kernel.mapping
        assert (mapping.flags, mapping.iova, mapping.size) == (3, device.memory.bus_address, device.memory.size_bytes)
        assert not mapping.iova % (1 << 32)
        device.memory.map[5:8] = b"DMA"
        assert ctypes.string_at(mapping.vaddr + 5, 3) == b"DMA"
        kernel.written.clear()
    assert kernel.written[0] == abort
    assert kernel.all_closed()


def test_the_interrupt_behaves_as_a_level(kernel):
    with contextlib.closing(vfio.open_device()) as device:
        for kernel.irq in (False, True, True, False):
            device.arm_interrupt()
            assert bool(select.select([device], [], [], 0)[0]) == kernel.irq


def test_a_link_that_goes_down_is_reported(kernel):
    with contextlib.closing(vfio.open_device()) as device:
        kernel.is_down = True
        with pytest.raises(DeviceLostError, match="its link is down"):
            device.read(registers.STATUS.offset)
    assert kernel.all_closed()


def test_a_card_that_does_not_stop_needs_its_host_restarted(kernel):
    kernel.constants = kernel.constants | {registers.STATUS.offset: registers.Status.ABORTING}
    with pytest.raises(DeviceLostError, match="its bus is stuck; restart the host"):
        vfio.open_device()
    assert kernel.all_closed()


MISHAPS = {
    "no PCI device is 1234:ba1c": lambda kernel: (kernel.card / "device").write_text("0x1111\n"),
    "several cards; set BAIKAL_PCI_ADDRESS": lambda kernel: kernel.add_card(kernel.root, "0000:02:00.0"),
    "has no IOMMU": lambda kernel: (kernel.card / "iommu_group").unlink(),
    "is not bound to vfio-pci": lambda kernel: (kernel.card / "driver").unlink(),
    "the device is in use by another user's process": lambda kernel: kernel.failures.update({"7": errno.EBUSY}),
    "have root give it to you": lambda kernel: kernel.failures.update({"7": errno.EACCES}),
    "IOMMU group 7 holds other devices": lambda kernel: setattr(kernel, "viable", False),
    "cannot pin 512 MiB .*ulimit -l": lambda kernel: kernel.failures.update({abi.IOMMU_MAP_DMA: errno.ENOMEM}),
    "has its DDR4 calibrated": lambda kernel: setattr(kernel, "forgets", True),
}


@pytest.mark.parametrize("message", MISHAPS)
def test_each_mishap_is_named_and_leaves_nothing_open(kernel, message):
    MISHAPS[message](kernel)
    with pytest.raises(BaikalError, match=message):
        vfio.open_device()
    assert kernel.all_closed()
    assert not kernel.command & 4


def test_a_second_driver_waits_for_the_card_and_names_its_holder(kernel, monkeypatch, capsys):
    def wait(_):
        assert kernel.all_closed()
        kernel.opened.clear()
        if told := capsys.readouterr().err:
            messages.append(told)
            kernel.failures.clear()

    messages, kernel.failures["7"] = [], errno.EBUSY
    monkeypatch.setattr(devices, "time", types.SimpleNamespace(sleep=wait))
    with (kernel.root / "dev/vfio/7").open() as group:
        holder = subprocess.Popen(["cat", "-", "/dev/null"], stdin=subprocess.PIPE, pass_fds=[group.fileno()])
    with holder:
        devices.open_in_turn("pcie", None).close()
    assert messages == [f"baikal: the device is in use by process {holder.pid}: cat - /dev/null; waiting\n"]
    assert kernel.all_closed()


def test_another_design_is_not_written_to(kernel):
    kernel.constants[registers.MAGIC.offset] = 1
    with pytest.raises(BaikalError, match="not a Baikal"):
        vfio.open_device()
    assert not kernel.written


def test_a_released_card_with_two_sms_answers_to_its_presets_name(kernel):
    kernel.constants[registers.CONFIG["sms"].offset] = 2
    with contextlib.closing(vfio.open_device(Config.parse("kcu116"))) as device:
        assert registers.read_config(device.read).sms == 2


def test_the_card_can_be_chosen(kernel, monkeypatch):
    kernel.add_card(kernel.root, "0000:02:00.0")
    monkeypatch.setenv(vfio.CHOICE, "../" + ADDRESS)
    with pytest.raises(BaikalError, match="names no PCI device"):
        vfio.find()
    monkeypatch.setenv(vfio.CHOICE, ADDRESS)
    with pytest.raises(BaikalError, match="this card holds kcu116, not tiny"):
        vfio.open_device(Config.parse("tiny"))
    assert kernel.all_closed()
