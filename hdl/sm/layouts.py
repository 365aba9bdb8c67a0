"""What passes between the stages of the SM.

A *beat* is the share of a warp that passes through a pipe in one cycle. A *part* is one pass of the whole warp: most
instructions have one, a wide store has one for each register, and a side unit's has one for each read slot or for each
result, whichever are more. A *row* is one register of all the threads of a warp.
"""

from amaranth.lib import data, enum, wiring
from amaranth.lib.wiring import Out

from baikal.arch import isa
from baikal.arch.config import PRIORITIES, WARP_SIZE, Config
from baikal.hdl.interfaces import SHARED_BITS, BlockIndex, memory_tag, vector
from baikal.hdl.monitor.ports import Position

OPERANDS = "abc"
PART_BITS = 3
ROUTE_BITS = 3


class Route(enum.IntEnum):
    """Where an instruction goes from issue."""

    PIPE_A = 0
    """Also a control instruction whose operand may differ between threads."""
    PIPE_B = 1
    """Until it is issued, this means that either pipe has it."""
    MEMORY = 2
    CONTROL = 3
    SIDE = 4
    """The first side unit. The others follow."""


class Action(enum.Enum, shape=4):
    """What an instruction asks of the control unit."""

    NONE = 0
    CHOOSE = 1
    """Not an instruction: stands in for one marked `join` until the warp has chosen its threads."""
    JUMP = 2
    CALL = 3
    RETURN = 4
    EXIT = 5
    SYNC = 6
    BARRIER = 7
    TRAP = 8
    ILLEGAL = 9


def launch(config: Config) -> data.StructLayout:
    """A warp that starts, and what it has been given."""
    return data.StructLayout(
        {
            "warp": range(config.all_warps),
            "threads": WARP_SIZE,
            "block_slot": range(config.all_blocks),
            "block_warps": range(WARP_SIZE + 1),
            "first_row": range(config.all_rows),
            "kernel": range(config.kernels),
            "priority": range(PRIORITIES),
            "code": 32,
            "context": WarpContext,
        }
    )


class WarpContext(data.Struct):
    """What a warp's special operands and memory accesses need to know of it."""

    block: BlockIndex
    warp_in_block: 5
    shared_base: SHARED_BITS
    local_base: 32


def home(config: Config) -> data.StructLayout:
    """Where a warp's registers and constants are."""
    return data.StructLayout({"first_row": range(config.all_rows), "kernel": range(config.kernels)})


def resume(config: Config) -> data.StructLayout:
    """Where a warp goes on after it has chosen its threads."""
    return data.StructLayout(
        {"warp": range(config.all_warps), "pc": isa.PC_BITS, "active": WARP_SIZE, "live": WARP_SIZE, "diverged": 1}
    )


def asked(config: Config) -> data.StructLayout:
    """The instruction that a warp asks the cache for."""
    return data.StructLayout({"warp": range(config.all_warps), "position": Position})


def fetched(config: Config) -> data.StructLayout:
    return data.StructLayout(
        {
            "warp": range(config.all_warps),
            "pc": isa.PC_BITS,
            "word": isa.Word,
            "may_join": 1,  # other threads are set aside, and the warp has not just chosen
        }
    )


class Decoded(data.Struct):
    """An instruction, and what the instruction table says of it."""

    word: isa.Word
    pc: isa.PC_BITS
    action: Action
    route: ROUTE_BITS
    awaits_translation: 1
    """The warp's next instruction waits for the translation of this one's address."""
    last_part: 2
    """For a pipe. A side unit's parts follow from its plan."""
    writes_register: 1
    writes_predicate: 1


class Spans(data.Struct):
    """Each field as an aligned group of registers: the bits in which its members differ, so 0, 1 or 3."""

    d: 2
    a: 2
    b: 2
    c: 2
    e: 2
    f: 2
    has_e: 1
    has_f: 1


def decoded(config: Config) -> data.StructLayout:
    return data.StructLayout({"warp": range(config.all_warps), "instruction": Decoded})


def tag(config: Config) -> data.StructLayout:
    """A warp, and one of its entries on the scoreboard. An instruction in flight is named this way."""
    return memory_tag(config)


def source_rows(config: Config) -> data.StructLayout:
    return data.StructLayout(dict.fromkeys(OPERANDS, range(config.all_rows)))


def issued(config: Config) -> data.StructLayout:
    """One part of an instruction."""
    return data.StructLayout(
        {
            "instruction": Decoded,
            "tag": tag(config),
            "kernel": range(config.kernels),
            "part": PART_BITS,
            "last": 1,
            "source_rows": source_rows(config),
            "destination_row": range(config.all_rows),
        }
    )


class OperandSource(data.Struct):
    """How to make an operand: from the register that was read, or from one value for the whole warp."""

    from_register: 1
    add_lane: 1
    """Adds to `value` each thread's number in its warp."""
    value: 32


def prepared(config: Config) -> data.StructLayout:
    """A part with everything that it needs but its registers."""
    return data.StructLayout(
        {
            "issued": issued(config),
            "executing": WARP_SIZE,
            "pa": WARP_SIZE,
            "pb": WARP_SIZE,
            "shared_base": SHARED_BITS,
            "local_base": 32,
            **dict.fromkeys(OPERANDS, OperandSource),
        }
    )


def beat(config: Config) -> data.StructLayout:
    """The share of a part that goes into a pipe in one cycle. Its operands travel beside it."""
    return data.StructLayout({"part": prepared(config), "beat": range(config.beats), "last": 1})


def register_write(config: Config) -> data.StructLayout:
    return data.StructLayout(
        {"row": range(config.all_rows), "beat": range(config.beats), "mask": config.lanes, "data": vector(config)}
    )


def results(threads: int) -> wiring.Signature:
    """What a pipe or a side unit gives in a cycle."""
    return wiring.Signature({"d": Out(data.ArrayLayout(32, threads)), "pd": Out(threads)})


def predicate_write(config: Config) -> data.StructLayout:
    """The beats of one predicate, put together."""
    return data.StructLayout({"warp": range(config.all_warps), "index": 4, "mask": WARP_SIZE, "value": WARP_SIZE})


def control_event(config: Config) -> data.StructLayout:
    """A control instruction, reduced to one operand and the threads that execute it."""
    return data.StructLayout(
        {
            "warp": range(config.all_warps),
            "pc": isa.PC_BITS,
            "action": Action,
            "modifiers": 2,
            "value": 32,  # operand `a` of the lowest executing thread
            "threads": WARP_SIZE,  # the executing threads that agree with it
            "split": 1,  # some do not
        }
    )


def arrival(config: Config) -> data.StructLayout:
    """A whole warp reaches a barrier, or ends."""
    return data.StructLayout(
        {
            "warp": range(config.all_warps),
            "exits": 1,
            "waits": 1,
            "barrier": range(isa.BARRIERS),
            "expected": 6,  # warps; 0 stands for all that are live
        }
    )
