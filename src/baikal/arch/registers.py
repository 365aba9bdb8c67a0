"""The register map. The hardware's register block, the C header and the reference page are all made from `REGISTERS`.

The bus is 32 bits wide. A wider register takes consecutive words, the lowest first. Unassigned words read as zero and
ignore writes.
"""

import dataclasses
import enum
from collections.abc import Callable
from dataclasses import dataclass

from baikal.arch import isa
from baikal.arch.config import Config

SPACE_BYTES = 128 << 10
WORD_BYTES = 4
DEBUG_OFFSET = 0x1000
"""The 4 KiB from here are kept for a debugger."""

MAGIC_VALUE = int.from_bytes(b"BAIK", "little")
INTERFACE_VERSION_VALUE = 1
NO_SM = 0xFF
"""FAULT_SM when a copy, a fill or the queue itself has faulted."""


class Access(enum.Enum):
    CONSTANT = "constant"
    READ = "read"
    COUNTER = "counter"
    """Read only. Reading the low word latches the high word, for the next read of any counter's high word."""
    READ_WRITE = "read, write"
    CLEAR = "read, write 1 to clear"
    STROBE = "write"


class Control(enum.IntFlag):
    REPLAY = 1
    """If the fault is UNMAPPED, forget it and try the parked accesses again."""
    ABORT = 2
    """Halt the SMs and the DMA engine, let the bus drain, drop the queue, and forget the fault and the interrupts.
    DOORBELL and COMPLETED return to 0. Wait for ABORTING to fall before any other write."""
    INVALIDATE_CODE = 4
    """Empty the instruction caches before the next launch starts."""


class Status(enum.IntFlag):
    BUSY = 1
    """A submitted command has not completed, or an abort is under way."""
    ABORTING = 2
    """An abort is under way."""


class Interrupt(enum.IntFlag):
    COMPLETION = 1
    """A command with the INTERRUPT flag has completed."""
    FAULT = 2
    """A fault has been recorded."""


@dataclass(frozen=True)
class Register:
    name: str
    offset: int
    access: Access
    doc: str
    bits: int = 32
    alignment: int = 1
    """The value is a multiple of this: the bits below it are not stored."""
    flags: type[enum.IntFlag] | None = None

    @property
    def words(self) -> range:
        """The offset of each of its words."""
        return range(self.offset, self.offset + -(-self.bits // 32) * WORD_BYTES, WORD_BYTES)

    def read(self, read_word: Callable[[int], int]) -> int:
        return sum(read_word(offset) << 32 * n for n, offset in enumerate(self.words))

    def write(self, write_word: Callable[[int, int], object], value: int) -> None:
        if value >> self.bits or value % self.alignment:
            raise ValueError(f"{self.name} takes {self.bits}-bit multiples of {self.alignment}; got {value:#x}")
        for n, offset in enumerate(self.words):
            write_word(offset, value >> 32 * n & 0xFFFF_FFFF)


REGISTERS: list[Register] = []


def _add(
    name: str,
    offset: int,
    access: Access,
    doc: str,
    *,
    bits: int = 32,
    alignment: int = 1,
    flags: type[enum.IntFlag] | None = None,
) -> Register:
    REGISTERS.append(Register(name, offset, access, doc, len(flags) if flags else bits, alignment, flags))
    return REGISTERS[-1]


_CONSTANT, _READ, _COUNTER, _READ_WRITE, _CLEAR, _STROBE = Access

DOORBELL = _add("DOORBELL", 0x000, _READ_WRITE, "How many commands have been submitted, modulo 2^32.")

MAGIC = _add("MAGIC", 0x100, _CONSTANT, "The letters `BAIK`.")
INTERFACE_VERSION = _add("INTERFACE_VERSION", 0x104, _CONSTANT, "The version of these registers and commands.")
BYTECODE_VERSION = _add("BYTECODE_VERSION", 0x108, _CONSTANT, "The version of the instruction set.")
BUILD_HASH = _add("BUILD_HASH", 0x110, _CONSTANT, "Names the sources that the device was built from.", bits=64)
PRESET = _add("PRESET", 0x120, _CONSTANT, "The preset's name in ASCII, padded with zeros.", bits=128)
CONFIG = {
    key: _add(f"CONFIG_{key.upper()}", 0x140 + WORD_BYTES * n, _CONSTANT, f"The configuration's `{key}`.")
    for n, key in enumerate(field.name for field in dataclasses.fields(Config) if field.name != "name")
}

CONTROL = _add("CONTROL", 0x200, _STROBE, "Each bit written as 1 acts once.", flags=Control)
STATUS = _add("STATUS", 0x204, _READ, "What the device is doing.", flags=Status)
INTERRUPT_STATUS = _add("INTERRUPT_STATUS", 0x208, _CLEAR, "Events, whether enabled or not.", flags=Interrupt)
INTERRUPT_ENABLE = _add("INTERRUPT_ENABLE", 0x20C, _READ_WRITE, "The events that raise `irq`.", flags=Interrupt)
MEMORY_BASE = _add(
    "MEMORY_BASE", 0x210, _READ_WRITE, "The bus address of device memory. Set it while idle.", bits=40, alignment=4096
)
HEAP_BYTES = _add(
    "HEAP_BYTES", 0x218, _READ_WRITE, "How much of device memory, from its start, the window maps.", alignment=4096
)

QUEUE_BASE = _add(
    "QUEUE_BASE", 0x280, _READ_WRITE, "Where in device memory the ring of commands is. Set it while idle.", alignment=64
)
QUEUE_ENTRIES = _add(
    "QUEUE_ENTRIES", 0x284, _READ_WRITE, "The ring's size in commands, a power of two. Set it while idle.", bits=17
)
COMPLETED = _add("COMPLETED", 0x288, _READ, "How many commands have ended and have their record in memory.")

CYCLES = _add("CYCLES", 0x300, _COUNTER, "Clock cycles since reset.", bits=64)
INSTRUCTIONS = _add("INSTRUCTIONS", 0x308, _COUNTER, "Warp instructions executed since reset.", bits=64)

FAULT_CAUSE = _add(
    "FAULT_CAUSE", 0x380, _READ, "The first fault, or 0. Only UNMAPPED gives way, to a fault of another cause.", bits=4
)
FAULT_SM = _add("FAULT_SM", 0x384, _READ, f"The SM, or {NO_SM:#x} for a copy, a fill or the queue.", bits=8)
FAULT_WARP = _add("FAULT_WARP", 0x388, _READ, "The warp's slot in its SM.", bits=6)
FAULT_LANE = _add("FAULT_LANE", 0x38C, _READ, "The thread of the warp.", bits=5)
FAULT_PC = _add("FAULT_PC", 0x390, _READ, "The instruction's number in its kernel.", bits=isa.PC_BITS)
FAULT_ADDRESS = _add(
    "FAULT_ADDRESS", 0x394, _READ, "The address accessed, or the operand of a `trap`. BUS_ERROR may leave it 0."
)


def identity(config: Config, build_hash: int = 0) -> dict[Register, int]:
    """The value of every constant register."""
    name = config.name.encode("ascii")
    if 8 * len(name) > PRESET.bits:
        raise ValueError(f"a preset's name has at most {PRESET.bits // 8} letters; got {config.name!r}")
    return {
        MAGIC: MAGIC_VALUE,
        INTERFACE_VERSION: INTERFACE_VERSION_VALUE,
        BYTECODE_VERSION: isa.BYTECODE_VERSION,
        BUILD_HASH: build_hash % (1 << BUILD_HASH.bits),
        PRESET: int.from_bytes(name, "little"),
        **{register: getattr(config, key) for key, register in CONFIG.items()},
    }


def read_config(read_word: Callable[[int], int]) -> Config:
    """The configuration of the device whose registers `read_word` reads."""
    name = PRESET.read(read_word).to_bytes(PRESET.bits // 8, "little").rstrip(b"\0").decode("ascii")
    return Config(name=name, **{key: register.read(read_word) for key, register in CONFIG.items()})
