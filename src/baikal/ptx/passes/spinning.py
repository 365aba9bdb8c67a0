"""Tells a loop that may be waiting for another thread from one that ends by itself.

    while (atomicCAS(lock, 0, 1)) {}                          spins: its end depends on what it reads
    for (i = 0; i < n; i++) sum += atomicAdd(counter, 1);     ends by itself, whatever the other threads do

The test is a backward slice (Weiser, "Program slicing", 1981) from each of the loop's exits: the instructions of the
loop on which it depends, by data or by control, whether that exit is taken. NVIDIA's GPUs draw the same line. Their
warps are whole again after the second kind of loop, and code from before Volta relies on it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from baikal.arch.modifiers import Space
from baikal.ptx import flow, ir
from baikal.ptx.ir import Block, Instruction


def may_spin(loop: Sequence[Block]) -> bool:
    """`loop` is the blocks of a natural loop in their order, from its header to its latch."""
    own = (each for block in loop if block.loop is loop[0].loop for each in block.body)
    if any(each.op == "poll" and each.place.library for each in own):
        return True  # the library's `bra.yield`
    slicer, inside = _Slicer(loop), set(loop)
    exits = [block for block in loop if not inside.issuperset(block.successors)]
    return not exits or any(map(slicer.waits_at, exits))


def _sees_others(instruction: Instruction) -> bool:
    """Whether the result may tell of another thread. Stores are not followed, so a local variable's value may."""
    how = instruction.modifiers
    if instruction.op == "call":  # the library's arithmetic does not
        callee = ir.direct_callee(instruction)
        return not (callee and callee.library and callee.quiet)
    return instruction.op == "atom" or (
        instruction.op == "ld" and (how["volatile"] or how["space"] in (Space.LOCAL, Space.GENERIC))
    )


class _Slicer:
    def __init__(self, loop: Sequence[Block]) -> None:
        self._loop, self._header, self._latch = loop, loop[0], loop[-1]
        self._homes = {each: block for block in loop for each in block.instructions}

    def waits_at(self, leaving: Block) -> bool:
        """Whether it may depend on another thread when the loop is left from this block."""
        found = self._slice(self._branches_back_from(leaving.index, leaving, self._latch))
        if any(_sees_others(each) for each in found):
            return True
        # A plain load is usually a bound, which is read again in case a store has changed it. But if nothing in the
        # test carries on from round to round, then only a change in memory can end the loop.
        carried = [phi for phi in self._header.phis if phi in found]
        advances = self._slice(ir.definition(each) for phi in carried for each in phi.operands).intersection(carried)
        return not advances and any(each.op in ir.LOADS for each in found)

    def _slice(self, roots: Iterable[Instruction]) -> set[Instruction]:
        found: set[Instruction] = set()
        joins, pending = {self._header}, list(roots)
        while pending:
            instruction = pending.pop()
            if instruction in found or not (block := self._homes.get(instruction)):
                continue
            found.add(instruction)
            pending += map(ir.definition, instruction.operands)
            if instruction.op == "phi" and block not in joins:
                joins.add(block)
                pending += self._choosers(block)
        return found

    def _choosers(self, join: Block) -> list[Instruction]:
        """The branches that decide what a block's phis hold: for an inner loop's, how often it goes round."""
        if latches := flow.latches(join):
            first = self._header.index
            return [block.end for block in self._loop[join.index - first : latches[-1].index - first + 1]]
        return self._branches_back_from(join.index - 1, join)

    def _branches_back_from(self, index: int, *goals: Block) -> list[Instruction]:
        """The ends of the blocks from this one back to the first that lies on every way to the `goals`."""
        ends: list[Instruction] = []
        for position in range(index - self._header.index, -1, -1):
            ends.append(self._loop[position].end)
            if all(map(self._loop[position].dominates, goals)):
                break
        return ends
