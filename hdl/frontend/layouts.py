"""What passes between the parts of the front end."""

from amaranth.lib import data, enum
from amaranth.utils import exact_log2

from baikal.arch import commands, isa
from baikal.arch.config import PRIORITIES, URGENT
from baikal.hdl import axi
from baikal.hdl.frontend.tickets import ENTRIES, Ticket
from baikal.hdl.interfaces import KERNEL_BITS, BlockIndex, KernelFault, KernelSetup

COMMAND_TRANSFERS = commands.COMMAND_BYTES // axi.DATA_BYTES
COMMAND_ADDRESS_BITS = 32 - exact_log2(commands.COMMAND_BYTES)
"""A command's address, without the bits that are always 0."""
BUS_PRIORITY = URGENT
"""The front end's own accesses are few, and commands of every priority wait for them."""


class Engine(enum.Enum, shape=3):
    NONE = 0
    DMA = 1
    KERNELS = 2
    BATCHES = 3
    SEQUENCER = 4
    POLLS = 5
    """The sequencer again, for a WAIT that has failed before."""


class Route(data.Struct):
    """The ready list that a command joins when it is released."""

    priority: range(PRIORITIES)
    engine: Engine


class CommandPart(data.Struct):
    """A part of what is kept on the chip for the command in a tracker entry: its body, or its first constants."""

    number: range(COMMAND_TRANSFERS)
    entry: range(ENTRIES)
    data: 8 * axi.DATA_BYTES


class Constants(data.Struct):
    entry: range(ENTRIES)
    kernel: KERNEL_BITS
    address: 32
    words: range(isa.CONSTANT_WORDS + 1)


class Launch(data.Struct):
    ticket: Ticket
    setup: KernelSetup
    """That of the first SM, but for its kernel slot."""
    local_stride: 32
    constants: 32
    constant_words: range(isa.CONSTANT_WORDS + 1)
    grid: BlockIndex
    invalidate_code: 1
    exclusive: 1


class Grid(data.Struct):
    """A kernel that the SMs know, and whose blocks may be dealt."""

    kernel: KERNEL_BITS
    priority: range(PRIORITIES)
    exclusive: 1
    size: BlockIndex


class Side(data.Struct):
    address: 32
    direct: 1
    pitch: 32


class DmaCommand(data.Struct):
    """A copy or a fill, of `rows` rows."""

    ticket: Ticket
    priority: range(PRIORITIES)
    destination: Side
    source: Side
    """For a fill, `address` is the pattern and `pitch` is 0."""
    size_bytes: 32
    rows: 32
    fill: 1


class SequencerCommand(data.Struct):
    """The fields of a BRANCH. The other commands have theirs in the same places: a team at `address`, and so on."""

    ticket: Ticket
    opcode: range(max(kind.opcode for kind in commands.SEQUENCER_COMMANDS) + 1)
    address: 32
    comparison: 2
    wide: 1
    value: 64
    target: COMMAND_ADDRESS_BITS
    unless: 1
    timer: 2


class Resumption(data.Struct):
    """The lowest of `queues`, which a command has suspended, is to go on: at `target`, if it `jumps`."""

    queues: commands.QUEUES
    jumps: 1
    target: COMMAND_ADDRESS_BITS


class CompletionFlags(data.Struct):
    """How a command's end is made known."""

    quiet: 1
    interrupt: 1
    host_call: 1


class Start(data.Struct):
    ticket: Ticket
    completion_flags: CompletionFlags


class End(data.Struct):
    ticket: Ticket
    warp_instructions: 64


class Incident(data.Struct):
    """All that the fault registers hold."""

    report: KernelFault
    sm: 8
    ticket: Ticket
