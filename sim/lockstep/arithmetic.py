"""Random instructions of the arithmetic pipe, drawn from the instruction table."""

import enum
from collections.abc import Iterator
from typing import Any

from amaranth.lib import data

from baikal.arch import isa
from baikal.arch.config import WARP_SIZE
from baikal.arch.encoding import IMMEDIATE, ZERO, Condition, Instruction, Source, constant, register, small, special
from baikal.arch.isa import Op, Special
from baikal.arch.opcodes import OPCODES, Unit
from baikal.sim.lockstep.notation import compare, write
from baikal.sim.lockstep.operands import OperandPicker

_FLOAT = "rounding ftz sat neg_a abs_a"
_HALF = "rounding sat relu neg_a abs_a bf16 high"
_COMPARE = "less equal greater chain table"
_MEANINGFUL = {
    Op.ADD: "carry",
    Op.SUB: "carry",
    Op.MUL: "signed high",
    Op.MIN: "signed",
    Op.MAX: "signed",
    Op.SHL: "wrap",
    Op.SHR: "signed wrap",
    Op.SHF: "left wrap",
    Op.SETP: f"{_COMPARE} signed",
    Op.PLOP: "table",
    Op.DP4A: "signed_a signed_b",
    Op.FADD: f"{_FLOAT} neg_c abs_c",
    Op.FMUL: _FLOAT,
    Op.FMA: f"{_FLOAT} neg_c abs_c",
    Op.FMIN: "ftz nan",
    Op.FMAX: "ftz nan",
    Op.FSETP: f"{_COMPARE} unordered ftz abs_a",
    Op.I2F: "rounding signed",
    Op.F2I: "rounding ftz signed",
    Op.FRND: "rounding ftz",
    Op.F2H: "rounding bf16",
    Op.H2F: "high",
    Op.HADD: f"{_HALF} ftz neg_c abs_c",
    Op.HMUL: f"{_HALF} ftz",
    Op.HFMA: f"{_HALF} ftz neg_c abs_c",
    Op.HMIN: "ftz nan bf16 high",
    Op.HMAX: "ftz nan bf16 high",
    Op.HSETP: f"{_COMPARE} unordered ftz abs_a bf16 high",
    Op.HPACK: _HALF,
    Op.DMUL: "rounding neg_a abs_a",
    Op.DSETP: "less equal greater unordered abs_a table",
    Op.D2F: "rounding ftz",
}
"""For opcodes that share a layout of modifiers, those that each defines."""

_PRODUCTS = [op for op, opcode in OPCODES.items() if opcode.unit is Unit.MATRIX]
_OPS = [op for op, opcode in OPCODES.items() if opcode.unit in (Unit.LANES, Unit.QUARTER, Unit.DOUBLE)]
_TIMES_ONE: dict[str, Any] = {"b": IMMEDIATE, "immediate": 0x3FF0_0000}
_FAVOURED = 3 * [Op.FMA, Op.FADD, Op.FMUL, Op.MAD, Op.SETP, Op.XOR]


def modifiers_of(op: Op) -> dict[str, list[int]]:
    """The values that each of an opcode's modifiers can have."""
    return {
        name: list(field.shape if isinstance(field.shape, enum.EnumMeta) else range(1 << field.width))
        for name, field in data.Layout.cast(OPCODES[op].modifiers)
        if field.width and name in _MEANINGFUL.get(op, name).split()
    }


_MODIFIERS = {op: modifiers_of(op) for op in OPCODES}


def instruction(pick: OperandPicker, op: Op, **fixed: Any) -> Instruction:
    """An instruction with all else left to chance."""
    fields: dict[str, Any] = {"guard": pick.guard(), "immediate": pick.word()}
    for name in reversed(OPCODES[op].fields):  # sources first, so that they do not see this one's results as recent
        if name in isa.FURTHER_SOURCES:  # the caller puts these in the immediate
            continue
        if name in OPCODES[op].groups:
            count = OPCODES[op].groups[name]
            fields[name] = pick.destination(count) if name == "d" else pick.group(count)
        elif name in "abc":
            fields[name] = pick.source(specials=name == "a")
        elif name in ("pa", "pb"):
            fields[name] = pick.predicate()
        elif name == "d":
            fields[name] = pick.destination()
        elif name == "pd":
            fields[name] = isa.TRUE if "d" in OPCODES[op].fields and pick.chance(0.6) else pick.predicate_destination()
    modifiers = fields["modifiers"] = {name: pick.random.choice(choices) for name, choices in _MODIFIERS[op].items()}
    if "sat" in modifiers:
        modifiers["sat"] = pick.chance(0.1)  # it hides most results
    return Instruction(op, **fields | fixed)


def anything(pick: OperandPicker) -> Iterator[Instruction]:
    ops = [op for op in _OPS if OPCODES[op].needs in pick.plan.config.units]
    yield instruction(pick, pick.random.choice(ops + _FAVOURED))


def product(pick: OperandPicker) -> Iterator[Instruction]:
    """A few in a row. A warp that is not whole has lanes whose registers nothing has ever set."""
    ops = [op for op in _PRODUCTS if OPCODES[op].needs in pick.plan.config.units]
    if not ops:
        yield from anything(pick)
        return
    for op in pick.random.choices(ops, k=pick.random.randint(1, 3)):
        sizes = OPCODES[op].groups
        fixed: dict[str, Any] = {"guard": Condition(pick.plan.whole_warp)} if pick.plan.threads % WARP_SIZE else {}
        fixed |= {name: _fragment(pick, sizes[name]) for name in "abc" if name in sizes}
        if "e" in sizes:
            fixed["immediate"] = sum(pick.data(sizes[name]).number << at for name, at in isa.FURTHER_SOURCES.items())
        yield instruction(pick, op, **fixed, d=pick.destination(sizes.get("d", 1)))


def _fragment(pick: OperandPicker, size: int) -> Source:
    others = (ZERO, small(pick.random.randrange(-128, 128)), IMMEDIATE, constant(0))
    return pick.random.choice(others) if pick.chance(0.1) else pick.data(size)


def near_miss(pick: OperandPicker) -> Iterator[Instruction]:
    """Operands that are equal or nearly so: sums cancel, and comparisons tie."""
    a, b, near = pick.data(), pick.data(), pick.plan.scratch[0]
    op = pick.random.choice((Op.FMA, Op.FMA, Op.FADD, Op.FSETP, Op.SETP, Op.FMIN, Op.FMAX, Op.SUB, Op.NARROW))
    yield write(Op.FMUL, near, a=a, b=b) if op == Op.FMA else write(Op.MOV, near, a=a)
    yield write(Op.XOR, near, a=register(near), b=pick.random.choice((0, 1, 3, 1 << pick.random.randrange(32))))
    *others, last = (name for name in "abc" if name in OPCODES[op].fields)
    operands = {"b": a} if op == Op.NARROW else dict(zip(others, (a, b)))
    yield instruction(pick, op, **operands, **{last: register(near)})


def near_miss_of_doubles(pick: OperandPicker) -> Iterator[Instruction]:
    """A result is taken from what it was rounded from, or compared with it."""
    if OPCODES[Op.DFMA].needs not in pick.plan.config.units:
        yield from anything(pick)
        return
    a, b, near = pick.data(2), pick.data(2), pick.data(2)
    op = pick.random.choice((Op.DFMA, Op.DFMA, Op.DADD, Op.DSETP))
    yield instruction(pick, Op.DMUL, d=near.number, a=a, **{"b": b} if op == Op.DFMA else _TIMES_ONE)
    yield instruction(pick, op, a=a, c=near, **{"b": b} if op == Op.DFMA else {})


def placement(pick: OperandPicker) -> Iterator[Instruction]:
    """The special values that may differ between two right devices can only be held to their bounds."""
    config = pick.plan.config
    bounds = {Special.WARP_SLOT: config.all_warps, Special.SM: config.sms, Special.CLOCK_HI: 256}
    which, bound = pick.random.choice(list(bounds.items()))
    yield compare(pick.predicate_destination(), special(which), "less", bound)
