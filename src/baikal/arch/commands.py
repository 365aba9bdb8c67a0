"""The commands of the queue, and the record that each leaves.

Command number `n` is the `COMMAND_BYTES` at `QUEUE_BASE + COMMAND_BYTES * (n % QUEUE_ENTRIES)`. Commands run in order,
one at a time. A command's entry and its constants belong to the device from the doorbell until COMPLETED has passed it:
they may be read at any time, so no earlier command may write them.

Each class below is the only statement of its layout: packing, the hardware's parser and the reference page follow
`fields`. Every bit that no field claims is reserved, and must be zero.
"""

import dataclasses
import enum
import operator
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from baikal.arch import isa

COMMAND_BYTES = 64
RECORD_BYTES = 32


class BadCommandError(ValueError):
    """Bytes that the device would refuse with BAD_COMMAND, or a value that its field cannot hold."""


class Opcode(enum.IntEnum):
    LAUNCH = 0x01
    COPY = 0x02
    FILL = 0x03
    TIMESTAMP = 0x04


class Flag(enum.IntFlag):
    INTERRUPT = 1
    """Raise the COMPLETION interrupt once the record is in memory."""
    SOURCE_DIRECT = 2
    """`source` is an address in device memory, not a window offset."""
    DESTINATION_DIRECT = 4
    """`destination` is an address in device memory, not a window offset."""
    INVALIDATE_CODE = 8
    """Empty the instruction caches before this launch starts."""


class Field(NamedTuple):
    name: str
    offset: int
    """In bytes. A field is little-endian."""
    bits: int
    alignment: int
    doc: str

    @property
    def size_bytes(self) -> int:
        return next(size for size in (1, 2, 4, 8) if 8 * size >= self.bits)

    @property
    def mask(self) -> int:
        """The bits that a value may have."""
        return (1 << self.bits) - self.alignment


def _at(offset: int, bits: int, doc: str, *, alignment: int = 1, default: Any = dataclasses.MISSING) -> Any:
    return dataclasses.field(default=default, metadata={"place": (offset, bits, alignment, doc)})


@dataclass(frozen=True, kw_only=True)
class Command:
    """Byte 0 is the opcode. Bytes 2, 3 and 8 to 15 are kept for a queue, a priority and the commands to wait for."""

    opcode: ClassVar[Opcode]
    flags: int = _at(1, len(Flag), "See the flags.", default=0)
    record: int = _at(4, 32, "Where in device memory the completion record goes.", alignment=RECORD_BYTES)

    def pack(self) -> bytes:
        codec = _CODECS[self.opcode]
        values = codec.values(self)
        if any(map(operator.and_, values, codec.forbidden)):
            field, value = next((f, v) for f, v in zip(fields(type(self)), values, strict=True) if v & ~f.mask)
            raise BadCommandError(f"{field.name} takes {field.bits}-bit multiples of {field.alignment}; got {value:#x}")
        return codec.format.pack(self.opcode, *values)


@dataclass(frozen=True, kw_only=True)
class Launch(Command):
    """Runs a grid of blocks, x fastest. A grid with no blocks ends at once."""

    opcode = Opcode.LAUNCH
    code: int = _at(16, 32, "Where in device memory the first instruction is.", alignment=256)
    constants: int = _at(20, 32, "Where in device memory the constant words are.", alignment=16, default=0)
    grid_x: int = _at(24, 32, "Blocks along x.", default=1)
    grid_y: int = _at(28, 16, "Blocks along y.", default=1)
    grid_z: int = _at(30, 16, "Blocks along z.", default=1)
    threads: int = _at(32, 11, "Threads in a block.")
    registers: int = _at(34, 8, "Registers of a thread.")
    constant_words: int = _at(
        36, isa.CONSTANT_WORDS.bit_length(), f"Words for the constant bank, at most {isa.CONSTANT_WORDS}.", default=0
    )
    shared_bytes: int = _at(40, 18, "Shared memory of a block.", default=0)
    local_bytes: int = _at(44, 20, "Local memory of a thread.", alignment=16, default=0)
    local_base: int = _at(48, 32, "The window offset of the first SM's local memory.", alignment=512, default=0)
    local_stride: int = _at(
        52, 32, "From one SM's local memory to the next: `32 * warps * local_bytes` or more.", alignment=512, default=0
    )


@dataclass(frozen=True, kw_only=True)
class Copy(Command):
    """Copies between ranges that do not overlap. It parks, perhaps half done, where a range leaves the heap."""

    opcode = Opcode.COPY
    destination: int = _at(16, 32, "The first byte written.")
    size_bytes: int = _at(20, 32, "How many bytes; it may be 0.")
    source: int = _at(24, 32, "The first byte read.")


@dataclass(frozen=True, kw_only=True)
class Fill(Command):
    """Writes a repeating pattern. It parks like a copy."""

    opcode = Opcode.FILL
    destination: int = _at(16, 32, "The first byte written.")
    size_bytes: int = _at(20, 32, "How many bytes; it may be 0.")
    pattern: int = _at(24, 32, "Byte `n` of the range gets byte `n % 4` of this. Repeat a shorter pattern to fill it.")


@dataclass(frozen=True, kw_only=True)
class Timestamp(Command):
    """Only writes its record."""

    opcode = Opcode.TIMESTAMP


COMMANDS: dict[int, type[Command]] = {kind.opcode: kind for kind in (Launch, Copy, Fill, Timestamp)}


def fill_pattern(value: int, size_bytes: int) -> int:
    """`Fill.pattern` for a value of 1, 2 or 4 bytes."""
    return int.from_bytes(value.to_bytes(size_bytes, "little") * (4 // size_bytes), "little")


def fields(kind: type[Command]) -> tuple[Field, ...]:
    """All but the opcode, in the order of their offsets."""
    return tuple(Field(field.name, *field.metadata["place"]) for field in dataclasses.fields(kind))


def reserved_bits(kind: type[Command]) -> int:
    """The bits that must be zero, with the command read as one little-endian number."""
    used = sum(field.mask << 8 * field.offset for field in fields(kind)) | 0xFF
    return (1 << 8 * COMMAND_BYTES) - 1 - used


def unpack(entry: bytes) -> Command:
    """The command in an entry of the ring. It refuses exactly what the hardware refuses."""
    kind = COMMANDS.get(entry[0])
    if kind is None:
        raise BadCommandError(f"unknown opcode {entry[0]:#04x}")
    codec = _CODECS[kind.opcode]
    if int.from_bytes(entry, "little") & codec.reserved:
        raise BadCommandError(f"a {kind.opcode.name} command has reserved bits set")
    _, *values = codec.format.unpack(entry)
    command = kind(**dict(zip(codec.names, values, strict=True)))
    if isinstance(command, Launch) and command.constant_words > isa.CONSTANT_WORDS:
        raise BadCommandError(f"{command.constant_words} constant words are more than {isa.CONSTANT_WORDS}")
    return command


class _Codec(NamedTuple):
    format: struct.Struct
    names: list[str]
    values: Callable[[Command], tuple[int, ...]]
    forbidden: tuple[int, ...]
    reserved: int


def _codec(kind: type[Command]) -> _Codec:
    text, end = "<B", 1
    for field in fields(kind):
        text += f"{field.offset - end}x" + {1: "B", 2: "H", 4: "I"}[field.size_bytes]
        end = field.offset + field.size_bytes
    names = [field.name for field in fields(kind)]
    return _Codec(
        struct.Struct(f"{text}{COMMAND_BYTES - end}x"),
        names,
        operator.attrgetter(*names),
        tuple(~field.mask for field in fields(kind)),
        reserved_bits(kind),
    )


_CODECS = {kind.opcode: _codec(kind) for kind in COMMANDS.values()}
_RECORD = struct.Struct("<4Q")


class Record(NamedTuple):
    """What the device writes when a command has ended: four 64-bit numbers. The times are values of CYCLES."""

    ready: int
    """When the command was submitted and the one before it had ended."""
    start: int
    """When its engine took it."""
    end: int
    """When its writes had landed."""
    warp_instructions: int
    """Executed by this command."""

    def pack(self) -> bytes:
        return _RECORD.pack(*self)

    @classmethod
    def unpack(cls, memory: bytes | memoryview, offset: int = 0) -> "Record":
        return cls._make(_RECORD.unpack_from(memory, offset))
