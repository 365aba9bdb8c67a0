"""The records that the checker works on, and its table of findings.

Time counts the instructions that the checker has seen, over all launches. So an old record needs no clearing: it is
known by its time.
"""

import enum

import numpy as np

from baikal.arch.config import WARP_SIZE
from baikal.arch.isa import BARRIERS
from baikal.sim.model.engine.native import array_at, compiled
from baikal.sim.model.engine.state import Record, record

BLOCK_WARPS = 32
MOST_FINDINGS = 256
"""Different ones in one turn of a kernel. More are dropped, and found when they come again."""
PUBLISHERS = 1 << 16
"""Blocks whose numbers differ by a multiple of this share one entry of `published`, which can only hide a race."""
TAILS = 16
NOWHERE = -1


class Kind(enum.IntEnum):
    """A kind of finding."""

    SHARED_RACE = 0
    GLOBAL_RACE = 1
    UNSET_SHARED = 2
    UNSET_GLOBAL = 3
    SPLIT_BARRIER = 4
    SKIPPED_BARRIER = 5
    OUTSIDE_MASK = 6
    ABSENT_SOURCE = 7
    SHARED_GAP = 8
    OUTSIDE_HEAP_BLOCK = 9


class Strength(enum.IntEnum):
    """How an access counts in a race. PTX calls volatile, relaxed, acquiring and releasing accesses strong."""

    PLAIN = 0
    STRONG = 1
    CONDITIONAL = 2
    """A compare-and-swap, minimum or maximum. A plain read is the usual way to guess whether one is needed."""
    COVERED = 3
    """A plain write that a strong one has followed. It is kept in place of a read, since other strong accesses race
    with it and not with its successor."""


class Byte(enum.IntEnum):
    """What is known of a byte of memory."""

    SET = 0
    UNSET = 1
    FORBIDDEN = 2


ACCESS_RECORD = np.dtype((np.record, np.dtype([("time", np.int64), ("block", np.uint32), ("who", np.uint32)])))
"""A past access. `who` is its pc, thread and `Strength`, packed, since there are three of these for each word."""
WRITE, READ, OTHER_READ, CELL_RECORDS = range(4)
"""A cell has the last write, the last read, and the last read before that by somebody else."""

HISTORY = record("cells split words")
"""The past of some memory. A word has one cell until part of it is accessed, which sets its byte in `split`; from then
on each of its bytes has one. The cells of the first bytes lie together, so that the rest stay untouched pages."""

CLOCKS = record(
    "block started fenced acquired",
    known=(np.int64, (BLOCK_WARPS, BLOCK_WARPS)),
    at_fence=(np.int64, (BLOCK_WARPS, BLOCK_WARPS)),
    met=(np.int64, (BLOCK_WARPS, WARP_SIZE, WARP_SIZE)),
    released=(np.int64, BLOCK_WARPS),
    barriers=(np.int64, (BARRIERS, BLOCK_WARPS)),
    waits_at=(np.int64, BLOCK_WARPS),
    arrival=(np.int64, 2),
    passed=(np.int64, (BLOCK_WARPS, 2)),
    tail=(np.int64, (BLOCK_WARPS, WARP_SIZE)),
    exits=(np.int64, (TAILS, 4)),
)
"""What is known of one resident block, whose number is `block` - 1. `ordering` and `meetings` explain the rest."""

FINDING = record("kind count address pc thread block writes other_pc other_thread other_block other_writes")
"""The first of `count` that have the same kind and the same two instructions."""

RUN = record("time bytes", history=(HISTORY, 1))
"""What all launches share. `bytes` has a `Byte` for each byte of device memory."""

LAUNCH = record(
    "run grid checks first_block started clocks published found findings shared_bytes heap heap_bytes",
    shared=(HISTORY, 1),
)
"""Blocks are numbered from `first_block`, so that a history tells kernels apart. `shared` is divided equally among the
resident blocks, and `shared_bytes` has a `Byte` for each byte of any one. `heap` is a window offset."""


@compiled
def finding(launch: Record, kind: Kind, pc: int, other_pc: int) -> Record:
    """Counts one, and returns its entry. The caller fills that in if its count is 1."""
    table = array_at(launch.findings, MOST_FINDINGS + 1, FINDING)
    place = 0
    while place < launch.found and (table[place].kind, table[place].pc, table[place].other_pc) != (
        kind.value,
        pc,
        other_pc,
    ):
        place += 1
    entry = table[place]
    if place == launch.found:
        entry.kind, entry.pc, entry.other_pc, entry.count = kind.value, pc, other_pc, 0
        launch.found = min(place + 1, MOST_FINDINGS)
    entry.count += 1
    return entry


@compiled
def note(launch: Record, kind: Kind, block: int, thread: int, pc: int, other_thread: int, other_pc: int) -> Record:
    """Counts a finding within one block."""
    entry = finding(launch, kind, pc, other_pc)
    if entry.count == 1:
        entry.block, entry.thread, entry.other_block, entry.other_thread = block, thread, block, other_thread
    return entry
