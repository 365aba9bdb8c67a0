"""Folds constants and branches, and computes each value only once, in a walk down the dominator tree."""

from __future__ import annotations

from baikal.ptx import flow, ir
from baikal.ptx.ir import Block, Function, Instruction, Operand, Value
from baikal.ptx.passes import algebra
from baikal.ptx.passes.bits import possible_ones
from baikal.ptx.passes.ssa import only_operand, remove_trivial_phis

_ROUNDS = 3
"""A branch that folds can make more things constant, but seldom twice running."""
_Known = dict[tuple[object, ...], tuple[Block, list[Value]]]


def simplify(function: Function) -> None:
    for _ in range(_ROUNDS):
        if not _walk(function):
            break
        flow.analyse(function)
    remove_trivial_phis(function)


def _walk(function: Function) -> bool:
    """Returns whether an edge has gone."""
    opaque = {ir.resolve(operand) for block in function.blocks for phi in block.phis for operand in phi.operands}
    known: _Known = {}
    pruned, reached = False, set[Block]()
    for block in sorted(function.blocks, key=lambda block: block.dominated.start):
        if reached and reached.isdisjoint(block.predecessors):  # what has been cut off may define a value by itself
            continue
        reached.add(block)
        block.phis = [phi for phi in block.phis if _keeps_phi(phi)]
        block.body = [each for each in block.body if _keeps(each, block, known, opaque)]
        pruned |= _fold_end(block)
    return pruned


def _keeps_phi(phi: Instruction) -> bool:
    ir.settle(phi)
    result = phi.results[0]
    if len(set(phi.operands)) == 1:
        result.alias = only_operand(phi)
    else:
        possible = 0
        for operand in phi.operands:
            possible |= ir.ones(operand)
        result.ones = possible
    return result.alias is None


def _keeps(instruction: Instruction, block: Block, known: _Known, opaque: algebra.Opaque) -> bool:
    ir.settle(instruction)
    results = instruction.results
    if instruction.op in algebra.RULES and (equal := algebra.fold(instruction, opaque)):
        return _replace(results, equal)
    if not results:
        return True
    results[0].ones = possible_ones(instruction)
    if instruction.op not in ir.PURE:
        return True
    if results[0].ones == 0 and len(results) == 1:
        return _replace(results, [0])
    key = instruction.op, instruction.modifiers, len(results), *instruction.operands
    if (earlier := known.get(key)) and earlier[0].dominates(block):
        return _replace(results, [*earlier[1]])
    known[key] = block, results
    return True


def _replace(results: list[Value], equal: list[Operand]) -> bool:
    for result, operand in zip(results, equal):
        result.alias = operand
    return False


def _fold_end(block: Block) -> bool:
    end = block.end
    ir.settle(end)
    if end.op not in ("branch", "switch"):
        return False
    if end.op == "branch" and (opposite := algebra.negated(end.operands[0])) is not None:
        end.operands, block.successors = [opposite], block.successors[::-1]
    if not isinstance(choice := end.operands[0], int):
        return False
    kept = block.successors[end.modifiers["table"][choice] if end.op == "switch" else 1 - choice]
    for successor in block.successors:
        if successor is not kept:
            successor.forget(block)
    block.end, block.successors = Instruction("jump", [], [], end.place), [kept]
    return True
