"""Moves arithmetic out of the loops in which it does not change."""

from __future__ import annotations

from collections import Counter

from baikal.ptx import ir
from baikal.ptx.ir import Block, Function, Instruction, Loop

MAX_HOISTED = 12
"""From one loop. Each takes a register for as long as the loop runs."""


def hoist(function: Function) -> None:
    homes: dict[Instruction, int] = {}
    hoisted: Counter[Loop] = Counter()
    for block in function.blocks:
        homes.update(dict.fromkeys(block.phis, block.index))
        kept: list[Instruction] = []
        for instruction in block.body:
            target = block
            if block.loop and instruction.op in ir.PURE and all(r.kind is ir.WORD for r in instruction.results):
                ready = max(homes.get(ir.definition(operand), 0) for operand in instruction.operands)
                while (loop := target.loop) and ready < loop.header.index and hoisted[loop] < MAX_HOISTED:
                    preheader, latch = _ends(loop)
                    if not target.dominates(latch):
                        break
                    hoisted[loop] += 1
                    target = preheader
            homes[instruction] = target.index
            (kept if target is block else target.body).append(instruction)
        block.body = kept


def _ends(loop: Loop) -> tuple[Block, Block]:
    preheader, latch = sorted(loop.header.predecessors, key=lambda block: block.index)
    return preheader, latch
