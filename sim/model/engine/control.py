"""Which threads run: `opcodes.DIVERGENCE`, jumps, waits and barriers."""

import numpy as np

from baikal.arch.config import WARP_SIZE
from baikal.arch.isa import BARRIERS, DEPTH_BITS, PC_BITS, YIELD_PERIOD, Op
from baikal.sim.model.engine.native import compiled
from baikal.sim.model.engine.state import BARRIER, BRANCH, FULL, NO_BARRIER, Record, lowest, read

PC_MASK = (1 << PC_BITS) - 1
_DEPTH_MASK = (1 << DEPTH_BITS) - 1


@compiled
def _move(warp: Record, threads: int, pc: int) -> None:
    for lane in range(WARP_SIZE):
        if threads >> lane & 1:
            warp.pcs[lane] = pc & PC_MASK


@compiled
def _choose(warp: Record) -> None:
    """Leaves no thread active if none can run. Every thread's address must be in `pcs`."""
    ready = warp.live & ~warp.waiting
    if ready & ~warp.yielded:
        ready &= ~warp.yielded
    else:
        warp.yielded = 0
    best, active = -1, 0
    for lane in range(WARP_SIZE):
        if ready >> lane & 1:
            urgency = warp.depths[lane] << PC_BITS | PC_MASK - warp.pcs[lane]
            if urgency > best:
                best, active = urgency, 0
            if urgency == best:
                active |= 1 << lane
    warp.active = active
    if active:
        warp.pc = PC_MASK - (best & PC_MASK)


@compiled
def join(warp: Record) -> None:
    """Choosing twice running gives the same threads, so this need not know whether the warp has just chosen."""
    if warp.active != warp.live:
        _move(warp, warp.active, warp.pc)
        _choose(warp)


@compiled
def agreeing(warp: Record, executing: int, a: int) -> int:
    """The threads whose operand is that of the first."""
    first, same = read(warp, a, lowest(executing)), 0
    for lane in range(WARP_SIZE):
        if read(warp, a, lane) == first:
            same |= 1 << lane
    return same & executing


@compiled
def _jump(warp: Record, instruction: Record, executing: int, target: int) -> None:
    if instruction.op != Op.BRA:
        for lane in range(WARP_SIZE):
            if executing >> lane & 1:
                warp.depths[lane] = warp.depths[lane] + (1 if instruction.op == Op.CALL else -1) & _DEPTH_MASK
    elif instruction.modifiers & BRANCH.diverged and warp.active == warp.live:
        return
    elif instruction.modifiers & BRANCH.yields:
        warp.backward_branches += 1
        if warp.backward_branches % YIELD_PERIOD == 0:
            warp.yielded |= executing
    _move(warp, executing, target)


@compiled
def _wait(warp: Record, executing: int, mask: int) -> bool:
    """Whether these were the last threads that the others wanted. A waiting thread stays at its instruction."""
    _move(warp, executing, warp.pc)
    warp.waiting |= executing
    met = 0
    for lane in range(WARP_SIZE):
        if executing >> lane & 1:
            warp.awaited[lane] = mask
        if warp.waiting >> lane & 1 and warp.awaited[lane] == mask:
            met |= 1 << lane
    if mask & warp.live & ~met:
        return False
    warp.waiting &= ~met
    for lane in range(WARP_SIZE):
        warp.pcs[lane] += met >> lane & 1
    return True


@compiled
def _open_barriers(block: Record, warps: np.ndarray) -> None:
    for barrier in range(BARRIERS):
        expected = block.expected[barrier] if block.expected[barrier] else block.live_warps
        if block.arrived[barrier] and block.arrived[barrier] >= expected:
            block.arrived[barrier] = 0
            for number in range(len(warps)):
                if warps[number].barrier == barrier:
                    warps[number].barrier = NO_BARRIER


@compiled
def steer(
    block: Record, warps: np.ndarray, warp: Record, instruction: Record, executing: int, retry: bool, a: int
) -> None:
    """Executes a control instruction whose operand has the value `a`. With `retry` the other threads stay at it."""
    op = instruction.op
    _move(warp, warp.active, warp.pc if retry else warp.pc + 1)
    _move(warp, executing, warp.pc + 1)
    if not executing:
        pass
    elif op == Op.EXIT:
        warp.live &= ~executing
        warp.waiting = 0
        if not warp.live:
            block.live_warps -= 1
            _open_barriers(block, warps)
    elif op != Op.SYNC and op != Op.BAR:
        _jump(warp, instruction, executing, a)
    elif _wait(warp, executing, a if op == Op.SYNC else FULL) and op == Op.BAR:
        barrier = a % BARRIERS
        block.arrived[barrier] += 1
        block.expected[barrier] = a // BARRIERS
        if not instruction.modifiers & BARRIER.arrive:
            warp.barrier = barrier
        _open_barriers(block, warps)
    _choose(warp)
