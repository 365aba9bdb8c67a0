"""What the device shows of its kernels: counts of events, what each warp waits for, and the debugger's controls."""

import enum
import struct

from amaranth.lib import data

from baikal.arch import isa


class Wait(enum.IntEnum):
    EMPTY = 0
    """The slot holds no warp."""
    FETCH = 1
    """The next instruction is on its way from the instruction cache."""
    CODE = 2
    """It has missed that cache."""
    RESULT = 3
    """The instruction needs an arithmetic result."""
    LOAD = 4
    """It needs a result from the memory pipe: of a load, an atomic or a shuffle."""
    ISSUE = 5
    """It is ready for the lanes, a side unit or the control unit."""
    MEMORY_PIPE = 6
    """It is ready for the memory pipe, which is busy or full."""
    ADDRESS = 7
    """A global or local access is being translated, or a fence is draining."""
    BRANCH = 8
    """The control unit is choosing where and with which threads the warp goes on."""
    BARRIER = 9
    """Every live thread waits in a `bar` or `sync`."""
    PAGE = 10
    """An access is parked until its page is mapped."""
    HALTED = 11
    """The debugger holds the warp before its next instruction."""


STALLS = tuple(wait for wait in Wait if wait not in (Wait.EMPTY, Wait.HALTED))

BUSY_UNITS = {
    "lanes": "the lanes were taking an instruction. With two pipes, one pipe that is always busy gives half",
    "quarter": "the quarter-rate units were occupied",
    "f64": "the f64 unit was occupied",
    "matrix": "a matrix unit was occupied",
}

EVENTS = {
    "arithmetic_cycles": "Cycles in which the lanes were taking an instruction, or a side unit was occupied.",
    **{
        f"stall_{wait.name.lower()}": f"Other cycles, in which the observed warp waited for {wait.name}."
        for wait in STALLS
    },
    "warp_cycles": "Resident warps, summed over the cycles.",
    "warp_instructions": "Instructions issued. A replayed one counts again.",
    "thread_instructions": "The threads that executed them.",
    "thread_operations": "Those on the lanes or a side unit: no accesses, shuffles or control instructions.",
    "lines": "The 128-byte lines that global and local accesses touched, each once for a run of adjacent threads.",
    "lines_loaded": "Those of loads and atomics.",
    "l1_misses": "Lines fetched into the L1.",
    "tlb_misses": "Walks of the page table.",
    "shared_beats": "Beats of shared accesses in which some thread took part.",
    "shared_conflicts": "Further rounds that they took, because lanes met in a bank.",
    "l1_conflicts": "The same for global, local and generic accesses.",
    "read_beats": "Transfers of 16 bytes that the memory pipe read from device memory.",
    "write_beats": "Transfers that it wrote.",
    **{f"{unit}_cycles": f"Cycles in which {what}." for unit, what in BUSY_UNITS.items()},
}
"""What every SM counts. The device keeps the sum over its SMs."""

COUNT_BITS = 48
SNAPSHOT_FIELDS = ("cycle", "kernel_cycles", *EVENTS)
SNAPSHOT = struct.Struct(f"<{len(SNAPSHOT_FIELDS)}Q")
"""The low `COUNT_BITS` of CYCLES, of KERNEL_CYCLES and of each event's total, as they stood in one cycle."""
SNAPSHOT_BYTES = 256
SNAPSHOTS = 4096
SAMPLES = 1024


class Sample(data.Struct):
    pc: isa.PC_BITS
    wait: 4
    unused: 32 - isa.PC_BITS - 4
    ticket: 32


class DebugCommand(enum.IntFlag):
    HALT = 1
    """Hold the selected warp before its next instruction."""
    RESUME = 2
    """Undo HALT."""
    STEP = 4
    """Let the selected warp fetch once, even at a breakpoint or while halted."""
    HALT_ALL = 8
    """Hold every warp of every SM, and withdraw a STEP that has not been used."""
    RESUME_ALL = 16
    """Undo HALT_ALL, or the stop at a breakpoint or a fault."""
    PROBE = 32
    """Read DEBUG_SOURCE of the selected warp into DEBUG_VALUE. Ignored unless STOPPED."""
    SET_BREAKPOINTS = 64
    """Write DEBUG_BREAKPOINTS to word DEBUG_INDEX of every SM's table."""


class DebugStatus(enum.IntFlag):
    HALTING = 1
    """Some SM holds all its warps: at a breakpoint, a fault or HALT_ALL."""
    STOPPED = 2
    """Every SM does, and has finished all the instructions that it had begun."""
    PROBING = 4
    """DEBUG_VALUE is not there yet."""
    MAY_JOIN = 8
    """If the selected warp's instruction is marked `join`, its next fetch only chooses its threads."""


class DebugSource(enum.IntEnum):
    REGISTER = 0
    """Register DEBUG_INDEX of thread DEBUG_LANE."""
    SHARED = 1
    """The word at address DEBUG_INDEX of the block's shared memory. A bad address faults like a load."""
    PREDICATE = 2
    """Predicate DEBUG_INDEX, with a bit for each thread."""
    OPERAND = 3
    """What DEBUG_INDEX means as an instruction's operand `a`: a constant, or a special value such as ACTIVE."""
    GROUP_PC = 4
    """The program counter of the threads that were set aside with DEBUG_LANE as their lowest."""
    GROUP_THREADS = 5
    """The mask of those threads."""


WATCHPOINTS = 8
"""Only the model has any."""
BREAKPOINT_WORDS = 512
"""An instruction's bit in the table is its address in device memory, counted in instructions, modulo the bits."""
