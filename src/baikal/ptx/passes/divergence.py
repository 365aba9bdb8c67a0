"""Where a warp's threads may be apart, and which loops must let the others run.

Both follow from the order of the blocks: after a branch that splits a warp, some threads may wait at its farthest
target while the others run through the blocks before it.
"""

from __future__ import annotations

import itertools

from baikal.arch.config import WARP_SIZE
from baikal.arch.isa import Special, ThreadIndex
from baikal.arch.modifiers import Space
from baikal.ptx import ir
from baikal.ptx.ir import Block, Function, Instruction, Operand

COLLECTIVE = frozenset(("shfl", "vote", "sync", "mma"))
_WAITS = COLLECTIVE | {"bar"}
_CLOCKS = (ir.given(Special.CLOCK_LO), ir.given(Special.CLOCK_HI))
_ROUNDS = 8


def _may_wait(instruction: Instruction) -> bool:
    """Whether this is a call from which threads may return at different times."""
    if instruction.op != "call":
        return False
    callee = getattr(instruction.operands[0], "what", None)
    return not (isinstance(callee, Function) and callee.quiet)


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
    """A loop that cannot be waiting never yields, and so its threads are sure to meet again after it."""
    polling = [any(map(_polls, block.body)) for block in function.blocks]
    polls_before = [0, *itertools.accumulate(polling)]
    for block in function.blocks:
        for header in block.successors:
            if header.index <= block.index:
                first, last = (header.index, block.index + 1) if header.dominates(block) else (0, -1)
                if polls_before[last] > polls_before[first]:
                    block.end.modifiers = block.end.modifiers.but(yields=1)
    waits = any(each.op in _WAITS for block in function.blocks for each in block.body)
    function.quiet = not (any(polling) or waits)


def united_blocks(kernel: Function) -> set[Block]:
    """The blocks that all of a warp's live threads run together."""
    varying: set[Operand] = set()
    apart: set[Block] = set()
    for _ in range(_ROUNDS):
        found = len(varying), len(apart)
        _sweep(kernel, varying, apart)
        if found == (len(varying), len(apart)):
            return set(kernel.blocks) - apart
    return set()


def _sweep(kernel: Function, varying: set[Operand], apart: set[Block]) -> None:
    meeting = 0
    forks: set[Block] = set()
    for block in kernel.blocks:
        if block.index < meeting:
            apart.add(block)
        if block in apart:
            varying.update(result for each in block.instructions for result in each.results)
            if block.end.modifiers["yields"] or any(each.op in _WAITS or _may_wait(each) for each in block.body):
                meeting = len(kernel.blocks)
        else:
            mixed = any(source in apart or source in forks for source in block.predecessors)
            for instruction in (*block.phis, *block.body):
                if (mixed and instruction.op == "phi") or _varies(instruction, varying):
                    varying.update(instruction.results)
            if any(map(_may_wait, block.body)):
                apart.add(block)
        targets = [successor for successor in block.successors if not successor.only_exits]
        if block in apart or (len(targets) > 1 and any(_differs(each, varying) for each in block.end.operands)):
            forks.add(block)
            meeting = max([meeting, *(target.index for target in targets)])
            for header in targets:
                if header.index <= block.index:
                    apart.update(kernel.blocks[header.index : block.index + 1])


def _differs(operand: Operand, varying: set[Operand]) -> bool:
    if isinstance(operand, ir.Input):
        return isinstance(operand.what, ThreadIndex) or operand in (ir.UNDEFINED, ir.STACK)
    return operand in varying


def _varies(instruction: Instruction, varying: set[Operand]) -> bool:
    op, operands, how = instruction.op, instruction.operands, instruction.modifiers
    if op in ("atom", "call", "read") or (
        op == "ld" and (how["space"] in (Space.LOCAL, Space.GENERIC) or how["volatile"])
    ):
        return True
    if op == "vote":
        return _differs(operands[0], varying)
    if op == "shr" and isinstance(operands[0], ir.Input) and isinstance(operands[1], int) and not how["wrap"]:
        return _differs(operands[0], varying) and 1 << min(operands[1], 32) < WARP_SIZE
    return any(_differs(operand, varying) for operand in operands)
