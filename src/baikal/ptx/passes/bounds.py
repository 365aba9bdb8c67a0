"""An upper bound of an index, from the sizes of the block and the grid. It serves before `simplify` knows any bits.

v1 = mul %ctaid_x, 256      // may be set: 0x00ffff00, unless the grid is long
v2 = add v1, %tid           //             0x00ffffff
v3 = mul v2, 4              //             0x03fffffc
v4 = mul.high.signed v2, 4  //             0
w5 = pack.index v3, v4      // so this is below 64 MiB
"""

from __future__ import annotations

from baikal.arch.isa import Special
from baikal.ptx import ir
from baikal.ptx.ir import WORD_MASK, Instruction, Operand, Value, definition
from baikal.ptx.passes.bits import possible_ones
from baikal.ptx.target import MAX_SHORT_GRID, Variant

UNBOUNDED = 1 << 64
_DEPTH = 8
"""How many instructions back a bound is looked for."""


def most(wide: Operand, variant: Variant, depth: int = _DEPTH) -> int:
    """No wide value is greater, taken as unsigned."""
    source = definition(wide)
    if source.op == "pack":
        low, high = (_ones(half, variant, depth) for half in source.operands[:2])
        return high << 32 | low
    if source.op == "add64" and depth:
        return sum(most(each, variant, depth - 1) for each in source.operands)
    return UNBOUNDED


def _ones(word: Operand, variant: Variant, depth: int) -> int:
    """The bits that may be set."""
    if word is ir.given(Special.CTAID_X):
        return WORD_MASK if variant.long_grid else MAX_SHORT_GRID
    if word in (ir.given(Special.CTAID_Y), ir.given(Special.CTAID_Z)):
        return MAX_SHORT_GRID
    if not isinstance(word, Value):
        return ir.ones(word)
    source = word.definition
    if not depth or source.op not in ("add", "sub", "mul", "and", "shl", "shr") or word is not source.results[0]:
        return WORD_MASK
    operands: list[Operand] = [
        each if isinstance(each, int) else ir.Input(None, _ones(each, variant, depth - 1)) for each in source.operands
    ]
    if source.op == "sub":  # `%tid.x` takes away whole rows, of which a block of one dimension has none
        return ir.ones(operands[0]) if len(operands) == 2 and not ir.ones(operands[1]) else WORD_MASK
    return possible_ones(Instruction(source.op, [Value()], operands, source.place, source.modifiers))
