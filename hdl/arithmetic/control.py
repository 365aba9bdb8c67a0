"""What an instruction asks of the lanes, decoded once for all of them."""

from collections.abc import Mapping
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, enum

from baikal.arch.isa import Op
from baikal.arch.modifiers import Rounding
from baikal.arch.opcodes import OPCODES

A, B, ONES = 0b1010, 0b1100, 0b1111
"""Truth tables of the bitwise unit, indexed by `2 * b + a`."""


class Choice(enum.Enum, shape=3):
    """How a lane picks the truth table of its bitwise unit."""

    FIXED = 0
    LESSER = 1
    GREATER = 2
    PREDICATE = 3
    NARROW = 4


class Control(data.Struct):
    """All zeros makes every unit give 0, so that the lane can OR their results."""

    logic: 4
    choice: Choice
    product: 1
    addend: 1
    subtract: 1
    shift: 1
    dot4: 1
    dot2: 1
    predicates_only: 1
    floating: 1
    """The operands are f32."""
    fused: 1
    """The result is that of the FMA."""
    without_b: 1
    without_c: 1

    # Modifiers, under their own names.
    signed: 1
    high: 1
    carry: 1
    invert: 1
    left: 1
    wrap: 1
    less: 1
    equal: 1
    greater: 1
    unordered: 1
    chain: 1
    table: 4
    signed_a: 1
    signed_b: 1
    rounding: Rounding
    ftz: 1
    sat: 1
    neg_a: 1
    abs_a: 1
    neg_c: 1
    abs_c: 1
    nan: 1


_FUSED = {"floating": 1, "fused": 1}
LANE_SETTINGS: dict[Op, dict[str, Any]] = {
    Op.MOV: {"logic": A},
    Op.ADD: {"logic": A, "addend": 1},
    Op.SUB: {"logic": A, "addend": 1, "subtract": 1},
    Op.MUL: {"product": 1, "carry": 0},
    Op.MAD: {"product": 1, "addend": 1},
    Op.MIN: {"choice": Choice.LESSER, "carry": 0},
    Op.MAX: {"choice": Choice.GREATER, "carry": 0},
    Op.AND: {"logic": A & B},
    Op.OR: {"logic": A | B},
    Op.XOR: {"logic": A ^ B},
    Op.SHL: {"shift": 1, "left": 1, "signed": 0},
    Op.SHR: {"shift": 1, "left": 0},
    Op.SHF: {"shift": 1, "signed": 0},
    Op.SELP: {"choice": Choice.PREDICATE},
    Op.SETP: {"ftz": 0, "abs_a": 0},
    Op.PLOP: {"predicates_only": 1},
    Op.NARROW: {"choice": Choice.NARROW},
    Op.VOTE: {"logic": A & B},
    Op.DP4A: {"dot4": 1, "addend": 1},
    Op.DP2A: {"dot2": 1, "addend": 1},
    Op.FADD: {**_FUSED, "without_b": 1},
    Op.FMUL: {**_FUSED, "without_c": 1},
    Op.FMA: _FUSED,
    Op.FMIN: {"floating": 1, "choice": Choice.LESSER, "abs_a": 0},
    Op.FMAX: {"floating": 1, "choice": Choice.GREATER, "abs_a": 0},
    Op.FSETP: {"floating": 1},
}


def decode(m: Module, layout: Any, settings: Mapping[Op, Mapping[str, Any]], op: Any, modifiers: Any) -> Any:
    """The `layout` that holds an instruction's modifiers by name, overridden by its `settings`; 0 for other opcodes."""
    control = Signal(layout, name="decoded")
    with m.Switch(op):
        for opcode, fixed in settings.items():
            fields = data.Layout.cast(OPCODES[opcode].modifiers)
            given = fields(modifiers[: fields.size])
            values = {name: given[name] for name, field in fields if field.width} | dict(fixed)
            with m.Case(opcode):
                m.d.comb += [control[name].eq(value) for name, value in values.items()]
    return control
