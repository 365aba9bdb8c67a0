"""A short way to write the instructions that the generator does not leave to chance."""

from typing import Any

from baikal.arch import encoding
from baikal.arch.encoding import Instruction, Source, special
from baikal.arch.isa import Op, ThreadIndex

LANE, TID = special(ThreadIndex.LANE), special(ThreadIndex.TID)
_THE_TEST = 0b1010
"""The `table` of a comparison that ignores `pa`."""


def write(op: Op, d: int | None = None, **fields: Any) -> Instruction:
    """An operand may be a number; at most one may be too large for a small operand."""
    for name in "abc":
        if isinstance(value := fields.get(name), int):
            if -128 <= value < 128:
                fields[name] = encoding.small(value)
            else:
                fields[name], fields["immediate"] = encoding.IMMEDIATE, value & 0xFFFF_FFFF
    return Instruction(op, **fields) if d is None else Instruction(op, d, **fields)


def compare(pd: int, a: Source | int, relation: str, b: Source | int) -> Instruction:
    return write(Op.SETP, pd=pd, a=a, b=b, modifiers={relation: 1, "table": _THE_TEST})
