"""Computes addresses in 32 bits, as offsets into the window.

An address is followed back through sums, selections and phis to the pointers that it comes from. Only there is a high
half compared with the window's; a pointer from outside becomes 0, and so faults when it is used. Where it is not clear
which operand of a sum is the pointer, the sum itself is computed in 64 bits and checked.
"""

from __future__ import annotations

from collections import defaultdict

from baikal.ptx import ir
from baikal.ptx.ir import WIDE, Function, Instruction, Operand, Value

_INDEX, _POINTER = 1, 2
_UNKNOWN = _INDEX | _POINTER
_Roles = dict[Operand, int]
"""What each wide value may be."""


def _role(instruction: Instruction, roles: _Roles) -> int:
    """0 while nothing is known of the operands."""
    op, operands = instruction.op, [roles.get(operand, 0) for operand in instruction.operands]
    if op == "pointer":
        return _POINTER
    if op == "pack":
        return _INDEX if instruction.modifiers["index"] and max(operands[2:], default=0) <= _INDEX else _UNKNOWN
    if op in ("phi", "selp64"):
        joined = 0
        for role in operands:
            joined |= role
        return joined
    a, b = operands
    if not (a and b):
        return 0
    if op == "sub64":
        return a if b == _INDEX else _UNKNOWN
    return _POINTER if _POINTER in (a, b) else max(a, b)


def _roles(function: Function) -> _Roles:
    wide = [each for each in function.instructions() if each.results and each.results[0].kind is WIDE]
    users: defaultdict[Operand, list[Instruction]] = defaultdict(list)
    for instruction in wide:
        for operand in instruction.operands:
            users[operand].append(instruction)
    roles: _Roles = {}
    pending, seen = wide[::-1], set()
    while pending:
        seen.add(instruction := pending.pop())
        old = roles.get(result := instruction.results[0], 0)
        if (new := old | _role(instruction, roles)) != old:
            roles[result] = new
            pending += [user for user in users[result] if user in seen]
    return roles


def _base(instruction: Instruction, roles: _Roles) -> int | None:
    """Which operand of a sum or a difference is the pointer. What was shifted may be just its upper part."""
    a, b = (roles.get(operand, _UNKNOWN) for operand in instruction.operands)
    if _POINTER not in (a, b) and any(ir.definition(each).modifiers["shifted"] for each in instruction.operands):
        return None
    if b == _INDEX != a:
        return 0
    if instruction.op == "sub64" or a == b:
        return None
    return 0 if a == _POINTER else 1


def narrow(function: Function) -> None:
    requests = [each for block in function.blocks for each in block.body if each.op == "offset"]
    if not requests:
        return
    roles = _roles(function)
    offsets: dict[Value, Value] = {}
    pending: list[Value] = []

    def offset_of(wide: Operand) -> Operand:
        while (source := ir.definition(wide)).op == "pointer":
            wide = source.operands[0]
        if not isinstance(wide, Value):
            return ir.UNDEFINED
        if wide not in offsets:
            offsets[wide] = Value()
            pending.append(wide)
        return offsets[wide]

    for request in requests:
        request.results[0].alias = offset_of(request.operands[0])
    added: dict[Instruction, list[Instruction]] = {}
    while pending:
        wide = pending.pop()
        source, result, low, high = wide.definition, [offsets[wide]], Value(), Value()
        op, operands, place = source.op, source.operands, source.place
        if op == "phi":
            code = [Instruction("phi", result, [*map(offset_of, operands)], place)]
        elif op == "selp64":
            code = [Instruction("selp", result, [*map(offset_of, operands[:2]), operands[2]], place)]
        elif op != "pack" and (base := _base(source, roles)) is not None:
            code = [
                Instruction("low", [low], [operands[1 - base]], place),
                Instruction(op[:3], result, [offset_of(operands[base]), low], place),
            ]
        else:
            code = [
                Instruction("low", [low], [wide], place),
                Instruction("high", [high], [wide], place),
                Instruction("narrow", result, [low, high, ir.WINDOW_HIGH], place),
            ]
        added[source] = code
    for block in function.blocks:
        block.phis = [each for phi in block.phis for each in (phi, *added.get(phi, ()))]
        block.body = [each for old in block.body if old.op != "offset" for each in (old, *added.get(old, ()))]
    function.settle()
