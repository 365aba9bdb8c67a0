"""The records that the engine works on. Python makes them and hands over their addresses."""

import enum
from collections import namedtuple
from typing import Any

import numpy as np
from amaranth.lib import data

from baikal.arch import isa, modifiers, monitor, pages
from baikal.arch.config import WARP_SIZE
from baikal.sim.model.engine.native import compiled

Record = Any
"""An element of an array of one of the types below."""

FULL = 0xFFFF_FFFF
BYTE, HALF, WORD, LONG = map(np.dtype, (np.uint8, np.uint16, np.uint32, np.int64))
MOST_WRITTEN = 4
"""Registers that one instruction may write."""
ROW_A, ROW_B, ROW_C, ROW_D, ROWS = range(isa.NO_REGISTER + 1, isa.NO_REGISTER + 6)
"""Beyond the registers, a warp has a row for each operand that is not one, and for a result in the making."""


class Outcome(enum.IntEnum):
    """Why the engine has returned."""

    PAUSED = 0
    """It has run as many instructions as it was asked to, or no warp can run."""
    FETCH = 1
    """The instruction at `fault_pc` has not been decoded yet."""
    FAULT = 2
    """The `fault_` fields name a warp. Its instruction has had no effect, and it is parked."""
    TRACE_FULL = 3
    """`events` has no room for another turn."""
    STOPPED = 4
    """A warp has come to a breakpoint, or has written watched memory."""


def record(integers: str, **arrays: tuple[Any, ...]) -> np.dtype:
    fields = [(name, np.int64) for name in integers.split()] + [(name, *shape) for name, shape in arrays.items()]
    return np.dtype((np.record, np.dtype(fields, align=True)))


INSTRUCTION = record(
    "op join modifiers immediate d pd a_mode a b_mode b c_mode c guard guard_flip pa pa_flip pb pb_flip written"
)
"""`_flip` is FULL for a negated predicate; `written` counts the registers from `d`."""

WARP = record(
    "number slot sm local_base pc active live yielded waiting barrier parked held backward_branches",
    pcs=(np.int64, WARP_SIZE),
    depths=(np.int64, WARP_SIZE),
    awaited=(np.int64, WARP_SIZE),
    predicates=(np.int64, isa.TRUE + 1),
    addresses=(np.int64, WARP_SIZE),
    registers=(np.uint32, (ROWS, WARP_SIZE)),
)
"""`number` counts within the block. The active threads are at `pc`, the others at their `pcs`. A waiting thread wants
the threads in its `awaited`. `barrier` is the one at which the whole warp waits, or NO_BARRIER. A `parked` warp tries
its instruction again once that is cleared. One that is `held` runs only when the debugger steps it."""
NO_BARRIER = -1

BLOCK = record(
    "number x y z live_warps shared",
    arrived=(np.int64, isa.BARRIERS),
    expected=(np.int64, isa.BARRIERS),
)
"""A place for a block, which is free while it has no live warps."""

EVENT = record(
    "block warp pc active executing predicate",
    values=(np.uint32, (MOST_WRITTEN, WARP_SIZE)),
)
"""One instruction of one warp, with its destinations as they were afterwards."""

TALLY = record("warps threads lines fewest_lines rounds fewest_rounds")
"""How often an instruction has run. An access also counts the lines of global memory that it has touched, or its rounds
in shared memory, and the fewest that so many bytes could have taken."""

STOPS = record(
    "watches written sm slot lane pc",
    starts=(np.int64, monitor.WATCHPOINTS),
    ends=(np.int64, monitor.WATCHPOINTS),
    breakpoints=(np.int64, monitor.BREAKPOINT_WORDS),
)
"""The debugger's table of breakpoints, the window offsets that it watches, and who has `written` any."""

GRID = record(
    "size_x size_y size threads shared_bytes local_bytes local_base local_stride"  # the launch
    " memory memory_bytes directory program decoded blocks resident warps block_warps"  # arrays and their sizes
    " code stops stepping tallies events event_capacity warp_slots usable_warp_slots"
    " may_start started running turn retired pause_at start_clock beats sms"  # progress
    " fault_cause fault_block fault_warp fault_lane fault_pc fault_address fault_page"
    " hook hook_argument seen_warp seen_pc seen_executing seen_waiting seen_a seen_b seen_c",
    constants=(np.uint32, isa.CONSTANT_WORDS),
    bank_loads=(np.int64, WARP_SIZE),
    byte_factors=(np.int32, (16 + 8, 64)),
    float_factors=(np.float64, (16 + 8, 16)),
    factor_powers=(np.int64, (16 + 8, 16)),
)
"""One launch. `events` is the trace, or 0 if none is kept, and likewise `tallies` and `stops`.

`warp_slots` has a byte for each of the `MAX_WARP_SLOTS` of each SM, which is set while a warp of any grid holds it.
`running` counts blocks. `fault_block` and `fault_warp` index `warps`, and `fault_page` is as a PAGE_FAULT register.

`hook` is a `Watch`'s, or 0. The `seen_` fields tell it of an instruction: which warp and threads execute it, which were
waiting before, and its operands' rows. `fault_block` is set for every turn, so it gives the hook the block's place too.

The `factor` arrays are room for the rows and columns of a matrix product.
"""


def _masks(layout: type[data.Struct]) -> Any:
    """Where each field of a layout lies."""
    masks = {name: (1 << f.width) - 1 << f.offset for name, f in data.Layout.cast(layout) if name != "unused"}
    return namedtuple(layout.__name__, masks)(**masks)


INTEGER = _masks(modifiers.Integer)
LOGIC = _masks(modifiers.Logic)
SHIFT = _masks(modifiers.Shift)
COMPARE = _masks(modifiers.Compare)
DOT = _masks(modifiers.Dot)
PRODUCT = _masks(modifiers.Product)
HALF_PRODUCT = _masks(modifiers.HalfProduct)
FLOAT = _masks(modifiers.Float)
HALVES = _masks(modifiers.Half)
HALF_COMPARE = _masks(modifiers.HalfCompare)
DOUBLE = _masks(modifiers.Double)
CONVERT = _masks(modifiers.Convert)
APPROXIMATE = _masks(modifiers.Approximate)
ACCESS = _masks(modifiers.Access)
MATRICES = _masks(modifiers.Matrices)
EXCHANGE = _masks(modifiers.Exchange)
BRANCH = _masks(modifiers.Branch)
BARRIER = _masks(modifiers.Barrier)
ENTRY = _masks(pages.Entry)


@compiled
def take(bits: Any, mask: int) -> Any:
    """The value of the field under `mask`, in an integer or in each of an array."""
    return (bits & mask) // (mask & -mask)


@compiled
def extend(value: int, width: int, signed: int) -> int:
    """The number in the low bits of `value`."""
    value &= (1 << width) - 1
    return value - (value >> (width - 1) << width) if signed else value


@compiled
def read(warp: Record, row: int, lane: int) -> int:
    return np.int64(warp.registers[row, lane])  # type: ignore[return-value]


@compiled
def lowest(mask: int) -> int:
    """The first thread of a mask that is not empty."""
    lane = 0
    while not mask >> lane & 1:
        lane += 1
    return lane


@compiled
def report(grid: Record, warp: Record, cause: int, lane: int, address: int) -> None:
    """Records a fault of the instruction that the warp is at."""
    grid.fault_cause = cause
    grid.fault_warp = warp.number
    grid.fault_lane = lane
    grid.fault_pc = warp.pc
    grid.fault_address = address
