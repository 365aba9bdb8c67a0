"""Divergence analysis: where a warp's threads may be apart, and which loops must let the others run.

A value is uniform if it is the same in all of a warp's threads, and otherwise varying. Variation starts at the thread's
index and spreads along two kinds of dependence (Coutinho et al., "Divergence analysis and optimizations", 2011). By
data, what is computed from a varying value varies. By control, a branch on a varying value splits the warp, and then
the phis where its paths meet vary too.

The usual analysis takes threads to meet at a branch's post-dominator. Here they meet by address (see `layout`): some
may wait at the branch's farthest target while the others run through the blocks before it.

    L0:  p0 = setp %tid, 16           convergent; p0 varies
         branch p0, L1, L2
    L1:  jump L2                      divergent: threads may be waiting at L2
    L2:  v0 = phi 1, 2                convergent again; v0 varies, though its operands are constants

Threads that only exit do not count, so the `if (i >= n) return;` at the top of a kernel leaves the rest convergent. To
call a convergent block divergent costs a few instructions. The opposite would be a miscompile.
"""

from __future__ import annotations

import itertools

from baikal.arch.config import WARP_SIZE
from baikal.arch.isa import Special, ThreadIndex
from baikal.arch.modifiers import Space
from baikal.ptx import ir
from baikal.ptx.ir import Block, Function, Instruction, Operand
from baikal.ptx.passes.spinning import may_spin

COLLECTIVE = ir.PRODUCTS | {"shfl", "vote", "sync"}
_WAITS = COLLECTIVE | {"bar"}
_CLOCKS = (ir.given(Special.CLOCK_LO), ir.given(Special.CLOCK_HI))
_ROUNDS = 8


def _may_wait(instruction: Instruction) -> bool:
    """Whether this is a call from which threads may return at different times."""
    if instruction.op != "call":
        return False
    callee = ir.direct_callee(instruction)
    return not (callee and callee.quiet)


def _polls(instruction: Instruction) -> bool:
    """Whether a loop around this may be waiting for another thread. The library says so itself, with `poll`."""
    op = instruction.op
    if op == "call":
        return _may_wait(instruction)
    if instruction.place.library or op in ir.PURE:
        return op == "poll"
    return bool(
        op in ("poll", "fence")
        or (op == "ld" and instruction.modifiers["volatile"])
        or (op == "atom" and instruction.results)
        or (op == "read" and instruction.operands[0] in _CLOCKS)
    )


def mark_yields(function: Function) -> None:
    """Marks the back edge of each loop that may be waiting for another thread of its warp.

    The threads at the lowest address run. So those that spin on a lock would starve the one that holds it, further on,
    and the warp would deadlock (ElTantawy and Aamodt, "MIMD synchronization on SIMT architectures", 2016). A branch
    that `yields` lets the others run now and then.

        L1:  v1 = atom.cas v0, 0, 1            L1:  v1 = atom.cas v0, 0, 1
             branch p, L2, L3            ->         branch p, L2, L3
        L2:  jump L1                           L2:  jump.yields L1

    Why not mark every loop? Threads that have yielded are no longer sure to meet after it. So a loop must both look at
    what other threads do, and end by what it sees there (see `spinning`).
    """
    polling = [any(map(_polls, block.body)) for block in function.blocks]
    polls_before = [0, *itertools.accumulate(polling)]
    for block in function.blocks:
        for header in block.successors:
            if header.index <= block.index:
                # The blocks of an irreducible loop may lie anywhere in the function.
                natural = header.dominates(block)
                first, end = (header.index, block.index + 1) if natural else (0, len(polling))
                if polls_before[end] > polls_before[first] and (not natural or may_spin(function.blocks[first:end])):
                    block.end.modifiers = block.end.modifiers.but(yields=1)
    waits = any(each.op in _WAITS for block in function.blocks for each in block.body)
    function.quiet = not (any(polling) or waits)


def convergent_blocks(kernel: Function) -> set[Block]:
    """The blocks that all of a warp's live threads run together.

    A sweep carries facts forwards, and the next takes them round the loops. If they have not settled after `_ROUNDS`,
    no block is taken to be convergent.
    """
    varying: set[Operand] = set()
    divergent: set[Block] = set()
    for _ in range(_ROUNDS):
        found = len(varying), len(divergent)
        _sweep(kernel, varying, divergent)
        if found == (len(varying), len(divergent)):
            return set(kernel.blocks) - divergent
    return set()


def _sweep(kernel: Function, varying: set[Operand], divergent: set[Block]) -> None:
    """Adds to the varying values and the divergent blocks, in one walk in the order of the addresses."""
    meeting = 0  # the index of the farthest block at which threads may be waiting
    forks: set[Block] = set()  # the blocks whose threads may leave by different edges
    for block in kernel.blocks:
        if block.index < meeting:
            divergent.add(block)
        if block in divergent:
            varying.update(result for each in block.instructions for result in each.results)
            if block.end.modifiers["yields"] or any(each.op in _WAITS or _may_wait(each) for each in block.body):
                meeting = len(kernel.blocks)  # while these wait, the others may run on to anywhere
        else:
            mixed = any(source in divergent or source in forks for source in block.predecessors)
            for instruction in (*block.phis, *block.body):
                if (mixed and instruction.op == "phi") or _varies(instruction, varying):
                    varying.update(instruction.results)
            if any(map(_may_wait, block.body)):
                divergent.add(block)
        targets = [successor for successor in block.successors if not successor.only_exits]
        if block in divergent or (len(targets) > 1 and any(_is_varying(each, varying) for each in block.end.operands)):
            forks.add(block)
            meeting = max([meeting, *(target.index for target in targets)])
            for header in targets:
                if header.index <= block.index:  # some threads go round a loop without the others
                    divergent.update(kernel.blocks[header.index : block.index + 1])


def _is_varying(operand: Operand, varying: set[Operand]) -> bool:
    if isinstance(operand, ir.Input):
        return isinstance(operand.what, ThreadIndex) or operand in (ir.UNDEFINED, ir.STACK)
    return operand in varying


def _varies(instruction: Instruction, varying: set[Operand]) -> bool:
    """Whether the result may differ between the threads of a convergent block."""
    op, operands, how = instruction.op, instruction.operands, instruction.modifiers
    if op in ("atom", "call", "read", "ldm") or (
        op == "ld" and (how["space"] in (Space.LOCAL, Space.GENERIC) or how["volatile"])
    ):
        return True
    if op == "vote":
        return _is_varying(operands[0], varying)
    if op == "shr" and isinstance(operands[0], ir.Input) and isinstance(operands[1], int) and not how["wrap"]:
        # `%tid >> 5` is the warp's number, which is uniform.
        return _is_varying(operands[0], varying) and 1 << min(operands[1], 32) < WARP_SIZE
    return any(_is_varying(operand, varying) for operand in operands)
