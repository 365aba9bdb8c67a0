"""Brings what has no register of its own kind through the scratch registers."""

from __future__ import annotations

from baikal.arch.modifiers import Atomic, Size, Space
from baikal.arch.opcodes import registers_for
from baikal.ptx import ir
from baikal.ptx.machine.allocate import VECTOR, Allocation, Home
from baikal.ptx.machine.steps import Code, Field, Step

_NOT_ZERO = ir.modifiers(less=1, greater=1, table=ir.SECOND)
_SCRATCH = {"c": 0, "d": 0, "a": VECTOR, "b": VECTOR + 1}


def _lives_in(field: Field | None, files: str) -> bool:
    return isinstance(field, Home) and field.file in files


def demote_predicates(code: Code, allocation: Allocation) -> Code:
    """Only a branch has a guard yet, and it has no other predicate."""
    first, second = (Home("p", allocation.scratch.predicates + offset) for offset in range(2))
    rewritten: Code = []
    for step in code:
        after: Code = []
        if isinstance(step, Step):
            fields = step.fields
            if step.guard and _lives_in(step.guard, "rs"):
                rewritten.append(Step("setp", {"pd": first, "a": step.guard}, step.place, _NOT_ZERO))
                step.guard = first
            for name, scratch in ("pa", first), ("pb", second):
                if _lives_in(fields.get(name), "rs"):
                    rewritten.append(Step("setp", {"pd": scratch, "a": fields[name]}, step.place, _NOT_ZERO))
                    fields[name] = scratch
            if _lives_in(fields.get("pd"), "rs"):
                after.append(Step("selp", {"d": fields["pd"], "a": 1, "b": 0, "pa": first}, step.place))
                fields["pd"] = first
        rewritten += [step, *after]
    return rewritten


def _width(step: Step, name: str) -> int:
    if step.op not in ir.ACCESSES or name in "ab":
        return 1
    pair = name == "c" and step.op == "atom" and step.modifiers["atomic"] == Atomic.CAS
    return registers_for(step.modifiers["size"]) << pair


def spill_registers(code: Code, allocation: Allocation, base: Field, offset: int) -> Code:
    """The slots start at the local address `base + offset`."""

    def transfer(step: Step, name: str, slot: Field, register: Field) -> Step:
        assert isinstance(slot, Home)
        how = ir.modifiers(space=Space.LOCAL, size=Size.B32 + _width(step, name).bit_length() - 1)
        address = {"a": base, "immediate": offset + 4 * slot.number & ir.WORD_MASK}
        op, data = ("st", "c") if name == "d" else ("ld", "d")
        return Step(op, {**address, data: register}, step.place, how)

    rewritten: Code = []
    for step in code:
        if not isinstance(step, Step):
            rewritten.append(step)
            continue
        fields, copies = step.fields, step.op == "mov" and "d" in step.fields
        if copies and _lives_in(fields["a"], "s") and _lives_in(fields["d"], "r"):
            rewritten.append(transfer(step, "a", fields["a"], fields["d"]))
        elif copies and _lives_in(fields["a"], "r") and _lives_in(fields["d"], "s"):
            rewritten.append(transfer(step, "d", fields["d"], fields["a"]))
        else:
            after: Code = []
            for name, position in _SCRATCH.items():
                if _lives_in(fields.get(name), "s"):
                    slot, fields[name] = fields[name], Home("r", allocation.scratch.registers + position)
                    (after if name == "d" else rewritten).append(transfer(step, name, slot, fields[name]))
            rewritten += [step, *after]
    return rewritten
