"""The sizes of the memory pipe, and what passes between its stages."""

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Value
from amaranth.lib import data, enum
from amaranth.utils import exact_log2

from baikal.arch import isa
from baikal.arch.config import PRIORITIES, WARP_SIZE, Config
from baikal.arch.modifiers import Atomic, Size, Space
from baikal.hdl import axi
from baikal.hdl.interfaces import LOCAL_BITS, memory_tag, used_ports, vector

LINE_BYTES = 128
OFFSET_BITS = exact_log2(LINE_BYTES)
LINE_BITS = 32 - OFFSET_BITS
PIECES = LINE_BYTES // axi.DATA_BYTES
"""A piece is the part of a line that one AXI beat carries."""
PIECE_BITS = exact_log2(axi.DATA_BYTES)
PIECE_WORDS = axi.DATA_BYTES // 4
STORE_LINES = 64
"""Lines in the store buffer."""
COUNT_BITS = 10
"""Fills and stores are numbered in order. The numbers wrap, and those in use at once lie close together."""
OPERAND_WORDS = 512
RESULT_BEATS = 32
Priority = range(PRIORITIES)


@dataclass(frozen=True)
class Geometry:
    """A row is a word of every bank, and there is a bank for every lane."""

    config: Config

    @property
    def lanes(self) -> int:
        return self.config.lanes

    @property
    def bank_bits(self) -> int:
        return exact_log2(self.lanes)

    @property
    def groups(self) -> int:
        """Pieces in a row. Each has its own group of banks."""
        return self.lanes // PIECE_WORDS

    @property
    def line_rows(self) -> int:
        return PIECES // self.groups

    @property
    def cache_lines(self) -> int:
        return self.config.l1_bytes // LINE_BYTES

    @property
    def window(self) -> int:
        """L1 lines that may be allocated ahead of the beat that uses the banks. One beat can need `lanes` of them."""
        return max(self.lanes, min(self.config.misses, self.cache_lines // 2))

    @property
    def ports(self) -> int:
        return used_ports(self.config)

    @property
    def port_pieces(self) -> int:
        """Pieces of the store buffer that may wait at one port."""
        return min(128, self.window * PIECES)

    @property
    def region_lines(self) -> int:
        """The banks hold shared memory from line 0 and the L1 from this line."""
        return max(self.config.shared_bytes // LINE_BYTES, self.cache_lines, STORE_LINES)

    @property
    def row_bits(self) -> int:
        return exact_log2(2 * self.region_lines * self.line_rows)

    @property
    def queue_beats(self) -> int:
        return max(128, 16 * self.config.misses)

    @property
    def operand_slots(self) -> int:
        """Instructions with data that each queue can hold."""
        return OPERAND_WORDS // 2 // (4 * self.config.beats)


class Kind(enum.Enum, shape=3):
    LOAD = 0
    STORE = 1
    ATOMIC = 2
    SHUFFLE = 3
    FENCE = 4


def reached(count: Any, target: Any) -> Value:
    """Whether a wrapping count has come to `target`."""
    return ~(count - target)[COUNT_BITS - 1]


def since(count: Any, earlier: Any) -> Value:
    return (count - earlier)[:COUNT_BITS]


def port_of(line: Any, ports: int) -> Value:
    """The port that serves a line. Upper bits take part so that a power-of-two stride still uses every port."""
    bits = exact_log2(ports)
    return Cat(line[bit : 6 * bits : bits].xor() for bit in range(bits))


def size_mask(size: Any) -> Value:
    """The address bits that must be zero."""
    return Cat(size > bit for bit in range(Size.B128))


def destination(geometry: Geometry) -> data.StructLayout:
    config = geometry.config
    return data.StructLayout({"row": range(config.all_rows), "tag": memory_tag(config)})


def command(geometry: Geometry) -> data.StructLayout:
    """What the banks are to do for one beat."""
    return data.StructLayout(
        {
            "kind": Kind,
            "size": Size,
            "signed": 1,
            "atomic": Atomic,
            "acquire": 1,
            "beat": range(geometry.config.beats),
            "last": 1,
            "mask": geometry.lanes,
            "writes": 1,
            "destination": destination(geometry),
            "far": 1,  # whether it takes the queue that may wait for device memory
            "operands": range(geometry.operand_slots),
        }
    )


def place(geometry: Geometry) -> data.StructLayout:
    """A lane's bytes in the banks. For `shfl`, the word is the number of the thread to read."""
    return data.StructLayout({"offset": OFFSET_BITS, "line": range(geometry.region_lines), "in_device": 1})


def queued(geometry: Geometry) -> data.StructLayout:
    """A beat in a queue. A place `in_device` has no line yet."""
    return data.StructLayout(
        {
            "places": data.ArrayLayout(place(geometry), geometry.lanes),
            "command": command(geometry),
            "mixed": 1,  # a far beat with lanes in shared memory
            "epoch": COUNT_BITS,  # the mixed beats before this one
        }
    )


def access(geometry: Geometry) -> data.StructLayout:
    """What translation needs to know of a beat besides its addresses."""
    config = geometry.config
    return data.StructLayout(
        {
            "kind": Kind,
            "space": Space,
            "size": Size,
            "volatile": 1,
            "beat": range(config.beats),
            "last": 1,
            "far": 1,
            "warp": range(config.all_warps),
            "pc": isa.PC_BITS,
            "kernel": range(config.kernels),
            "priority": Priority,
            "local_line": LINE_BITS,
            "local_pieces": LOCAL_BITS - PIECE_BITS,
        }
    )


def lookup(geometry: Geometry) -> data.StructLayout:
    """A beat on its way to the coalescer. `mask` has the lanes that are in device memory or `faulty`."""
    lanes = geometry.lanes
    return data.StructLayout(
        {
            "addresses": vector(geometry.config),
            "mask": lanes,
            "local": lanes,
            "faulty": lanes,
            "access": access(geometry),
        }
    )


def span(geometry: Geometry) -> data.StructLayout:
    """The lanes of a beat that share a line. A beat with no such lanes has one empty span."""
    return data.StructLayout({"mask": geometry.lanes, "pieces": PIECES, "ends_beat": 1})


def coalesced(geometry: Geometry) -> data.StructLayout:
    """A span, with what is true of its lowest lane, and where in the line every lane is."""
    offsets = data.ArrayLayout(OFFSET_BITS, geometry.lanes)
    fields = {"address": 32, "thread": range(WARP_SIZE), "local": 1, "faulty": 1, "offsets": offsets}
    return data.StructLayout({**fields, "span": span(geometry), "access": access(geometry)})


def translated(geometry: Geometry) -> data.StructLayout:
    fields = {"line": LINE_BITS, "kind": Kind, "volatile": 1, "priority": Priority, "ends_instruction": 1}
    return data.StructLayout({**fields, "span": span(geometry)})


class Outcome(data.Struct):
    """One for each far instruction."""

    cancelled: 1


def writer(geometry: Geometry) -> data.StructLayout:
    return data.StructLayout({"kernel": range(geometry.config.kernels), "writes": 1})


class Progress(data.Struct):
    """How many L1 lines and store buffer lines have been allocated."""

    fills: COUNT_BITS
    stores: COUNT_BITS


def resolved(geometry: Geometry) -> data.StructLayout:
    """Completes a far beat: each lane's line of the L1 or, unless it is a load, of the store buffer."""
    lines = data.ArrayLayout(range(max(geometry.cache_lines, STORE_LINES)), geometry.lanes)
    return data.StructLayout({"lines": lines, "progress": Progress, "cancelled": 1})


def job(geometry: Geometry) -> data.StructLayout:
    """A beat that has everything it needs."""
    places = data.ArrayLayout(place(geometry), geometry.lanes)
    return data.StructLayout({"places": places, "command": command(geometry), "progress": Progress})


def fetch(geometry: Geometry) -> data.StructLayout:
    """A line to read into the L1. If it `waits`, then not before `stores` have landed."""
    fields = {"line": LINE_BITS, "priority": Priority, "slot": range(geometry.cache_lines)}
    return data.StructLayout({**fields, "waits": 1, "stores": COUNT_BITS})


def store(geometry: Geometry) -> data.StructLayout:
    """Describes line `slot` of the store buffer. If it is `cached`, the L1 has that line too."""
    copy = data.StructLayout({"slot": range(geometry.cache_lines), "cached": 1})
    fields = {"line": LINE_BITS, "priority": Priority, "pieces": PIECES}
    return data.StructLayout({**fields, "slot": range(STORE_LINES), "copy": copy})


def fill(geometry: Geometry) -> data.StructLayout:
    """A piece for a group of banks. The row counts from the start of the L1."""
    words = data.ArrayLayout(32, PIECE_WORDS)
    return data.StructLayout({"words": words, "row": range(geometry.cache_lines * geometry.line_rows)})


def staged(geometry: Geometry) -> data.StructLayout:
    """Bytes for one bank of the store buffer."""
    return data.StructLayout({"word": 32, "strobes": 4, "row": range(STORE_LINES * geometry.line_rows)})


def operand_write(geometry: Geometry) -> data.StructLayout:
    return data.StructLayout({"words": vector(geometry.config), "address": range(OPERAND_WORDS)})


def result(geometry: Geometry) -> data.StructLayout:
    """A beat whose registers are in the result buffer."""
    fields = {"beat": range(geometry.config.beats), "mask": geometry.lanes, "last_word": 2, "last": 1}
    return data.StructLayout({**fields, "destination": destination(geometry)})


def result_write(geometry: Geometry) -> data.StructLayout:
    """For each lane in `mask`, a value and which of its registers it is."""
    words = data.ArrayLayout(2, geometry.lanes)
    fields = {"values": vector(geometry.config), "words": words, "mask": geometry.lanes}
    return data.StructLayout({**fields, "entry": range(RESULT_BEATS)})
