"""Splits every wide value into two words."""

from __future__ import annotations

from baikal.ptx import ir
from baikal.ptx.ir import PREDICATE, WIDE, Function, Instruction, Operand, Value

_CARRY = ir.modifiers(carry=1)


def split(function: Function) -> None:
    pairs: dict[Operand, tuple[Value, Value]] = {}

    def halves(wide: Operand) -> tuple[Operand, Operand]:
        return pair(wide) if isinstance(wide, Value) else (wide, wide)

    def pair(wide: Value) -> tuple[Value, Value]:
        if wide not in pairs:
            pairs[wide] = Value(), Value()
        return pairs[wide]

    def expand(instruction: Instruction) -> list[Instruction]:
        op, operands, place = instruction.op, instruction.operands, instruction.place
        if op in ("low", "high"):
            instruction.results[0].alias = halves(operands[0])[op == "high"]
            return []
        if not instruction.results or instruction.results[0].kind is not WIDE:
            return [instruction]
        low, high = pair(instruction.results[0])
        if op in ("pack", "pointer"):
            low.alias, high.alias = operands[:2] if op == "pack" else halves(operands[0])
            return []
        condition = operands[2:] if op == "selp64" else []
        lows, highs = ([*words, *condition] for words in zip(*map(halves, operands[:2] if condition else operands)))
        if op in ("phi", "selp64"):
            return [Instruction(op[:4], [low], lows, place), Instruction(op[:4], [high], highs, place)]
        carry = Value(PREDICATE)
        return [
            Instruction(op[:3], [low, carry], lows, place),
            Instruction(op[:3], [high], [*highs, carry], place, _CARRY),
        ]

    for block in function.blocks:
        block.phis = [each for phi in block.phis for each in expand(phi)]
        block.body = [each for old in block.body for each in expand(old)]
    function.settle()
