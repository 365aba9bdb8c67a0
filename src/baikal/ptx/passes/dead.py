"""Removes what has no effect, and joins blocks that always follow each other."""

from __future__ import annotations

from baikal.ptx import flow, ir
from baikal.ptx.ir import Function, Instruction, Value

_REMOVABLE = ir.PURE | {"read", "mma"}


def _removable(instruction: Instruction) -> bool:
    return instruction.op in _REMOVABLE or (instruction.op == "ld" and not instruction.modifiers["volatile"])


def remove_dead_code(function: Function) -> None:
    pending = [each for block in function.blocks for each in (*block.body, block.end) if not _removable(each)]
    live, used = set(pending), set()
    while pending:
        for operand in pending.pop().operands:
            if isinstance(operand, Value) and operand not in used:
                used.add(operand)
                if operand.definition not in live:
                    live.add(operand.definition)
                    pending.append(operand.definition)
    for block in function.blocks:
        block.phis = [phi for phi in block.phis if phi in live]
        block.body = [each for each in block.body if each in live]
        for instruction in block.body:
            if instruction.op == "atom" and used.isdisjoint(instruction.results):
                instruction.results = []
            elif len(instruction.results) == 2 and instruction.op in ir.PURE and instruction.results[1] not in used:
                instruction.results.pop()


def straighten(function: Function) -> None:
    """Also ends threads where they are, rather than at a block that only exits."""
    for block in reversed(function.blocks):
        if block.end.op == "jump" and block.successors[0].only_exits:
            block.successors.pop().forget(block)
            block.end.become("exit", [])
    absorbed = set()
    for block in function.blocks:
        while block not in absorbed and block.end.op == "jump" and len(block.successors[0].predecessors) == 1:
            absorbed.add(tail := block.successors[0])
            for phi in tail.phis:
                phi.results[0].alias = phi.operands[0]
            if not block.body:
                block.rank = tail.rank
            block.body += tail.body
            block.end, block.successors = tail.end, tail.successors
            for successor in block.successors:
                successor.predecessors[successor.predecessors.index(tail)] = block
    flow.analyse(function)
    function.settle()
