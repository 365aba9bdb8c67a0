"""What an instruction asks of the lanes, decoded once for all of them."""

from amaranth.lib import data, enum

from baikal.arch.isa import Op
from baikal.arch.modifiers import Rounding
from baikal.hdl.arithmetic.decoder import Rule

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


RULES = (
    Rule(Op.MOV, logic=A),
    Rule(Op.ADD, logic=A, addend=1),
    Rule(Op.SUB, logic=A, addend=1, subtract=1),
    Rule(Op.MUL, product=1, carry=0),
    Rule(Op.MAD, product=1, addend=1),
    Rule(Op.MIN, choice=Choice.LESSER, carry=0),
    Rule(Op.MAX, choice=Choice.GREATER, carry=0),
    Rule(Op.AND, logic=A & B),
    Rule(Op.OR, logic=A | B),
    Rule(Op.XOR, logic=A ^ B),
    Rule(Op.SHL, shift=1, left=1, signed=0),
    Rule(Op.SHR, shift=1, left=0),
    Rule(Op.SHF, shift=1, signed=0),
    Rule(Op.SELP, choice=Choice.PREDICATE),
    Rule(Op.SETP, ftz=0, abs_a=0, unordered=0),
    Rule(Op.PLOP, predicates_only=1),
    Rule(Op.NARROW, choice=Choice.NARROW),
    Rule(Op.VOTE, logic=A & B),
    Rule(Op.DP4A, dot4=1, addend=1),
    Rule(Op.DP2A, dot2=1, addend=1),
    Rule(Op.MMA, addend=1),
    Rule(Op.FADD, floating=1, fused=1, without_b=1),
    Rule(Op.FMUL, floating=1, fused=1, without_c=1),
    Rule(Op.FMA, floating=1, fused=1),
    Rule(Op.FMIN, floating=1, choice=Choice.LESSER, abs_a=0),
    Rule(Op.FMAX, floating=1, choice=Choice.GREATER, abs_a=0),
    Rule(Op.FSETP, floating=1),
)
