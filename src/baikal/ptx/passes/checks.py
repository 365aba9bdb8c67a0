"""Expands the checks of addresses that `narrow` has placed, once no pass is left that would move or merge them.

    v2 = check v0, v1         ->      p0 = setp.less.greater v1, %window_high
    v3 = ld v2, 0, 0                  reject v0, v1, &__baikal_rejected, p0
                                      v3 = ld v0, 0, 0

A `screen` is a check that is needed only if its base lies outside the window. It goes on a path of its own, and with it
the arithmetic that nothing else needs, which is most of the 64-bit sum:

    v2, p1 = add v0, v4                   branch p0, L1, L2
    v3 = add.carry v1, 0, p1         L1:  v2, p1 = add v0, v4
    v5 = screen v0, v2, v3, p0   ->       v3 = add.carry v1, 0, p1
    v6 = ld v4, v5, 0                     ...the check of v2, v3...
                                     L2:  v6 = ld v4, v0, 0

Until here each was a value like any other. So accesses through one pointer share the first one's check, and a load that
is dropped takes its check with it. `machine.rejections` makes the code that reports a rejected address.
"""

from __future__ import annotations

from collections.abc import Container

from baikal.arch.kernel import SymbolAddress
from baikal.arch.services import REJECTED_SYMBOL
from baikal.ptx import ir
from baikal.ptx.ir import Block, Function, Instruction, Operand, Value
from baikal.ptx.passes.dead import remove_dead_code

DIFFERS = ir.modifiers(less=1, greater=1, table=ir.SECOND)
MAX_REPEATED = 16
"""The instructions that one screen repeats on its path. Any others stay where they are."""
_TABLE = ir.given(SymbolAddress(REJECTED_SYMBOL))
_REPEATABLE = ir.PURE - ir.CHECKS - {"phi"}


def expand_checks(function: Function) -> None:
    checks = [each for each in function.instructions() if each.op in ir.CHECKS]
    if not checks:
        return
    needed = _needed_anyway(function)
    blocks: list[Block] = []
    for block in function.blocks:
        body, block.body = block.body, []
        blocks.append(block)
        for instruction in body:
            if instruction.op == "screen":
                blocks += _fork(blocks[-1], instruction, needed)
            elif instruction.op == "check":
                blocks[-1].body += _rejection(instruction, instruction.operands)
            else:
                blocks[-1].body.append(instruction)
    for check in checks:
        check.results[0].alias = check.operands[0]
    function.set_blocks(blocks)
    function.settle()
    remove_dead_code(function)


def _rejection(check: Instruction, halves: list[Operand]) -> list[Instruction]:
    (low, high), outside = halves, Value(ir.PREDICATE)
    return [
        Instruction("setp", [outside], [high, ir.WINDOW_HIGH, 1], check.place, DIFFERS),
        Instruction("reject", [], [low, high, _TABLE, outside], check.place, check.modifiers),
    ]


def _needed_anyway(function: Function) -> set[Instruction]:
    """The instructions that something other than a screen's address depends on."""
    pending = [each for each in function.instructions() if each.op not in ir.PURE]
    needed = set(pending)
    while pending:
        user = pending.pop()
        for operand in (user.operands[0], user.operands[-1]) if user.op == "screen" else user.operands:
            if isinstance(operand, Value) and operand.definition not in needed:
                needed.add(operand.definition)
                pending.append(operand.definition)
    return needed


def _fork(block: Block, screen: Instruction, needed: Container[Instruction]) -> list[Block]:
    """Ends `block` with the screen's branch. Returns the path of the check, and the block in which the two meet."""
    _, low, high, suspect = screen.operands
    slow, after = Block(loop=block.loop), Block(loop=block.loop)
    copies: dict[Operand, Value] = {}
    room = MAX_REPEATED

    def repeated(operand: Operand) -> Operand:
        nonlocal room
        source = ir.definition(operand)
        if operand not in copies and room and source.op in _REPEATABLE and source not in needed:
            room -= 1
            operands, results = [*map(repeated, source.operands)], [Value(each.kind) for each in source.results]
            slow.body.append(Instruction(source.op, results, operands, screen.place, source.modifiers))
            copies.update(zip(source.results, results))
        return copies.get(operand, operand)

    halves = [repeated(low), repeated(high)]
    slow.body += _rejection(screen, halves)
    after.take_end(block)
    block.finish(Instruction("branch", [], [suspect], screen.place), slow, after)
    slow.finish(Instruction("jump", [], [], screen.place), after)
    return [slow, after]
