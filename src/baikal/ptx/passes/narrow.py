"""Address narrowing: turns each 64-bit address into the 32-bit window offset that an access takes.

The offset is the address's low half. Just dropping the high half would let a pointer from elsewhere, such as the host's
`malloc`, hit the device's data. So in general the whole address is computed, and a `check` at the access compares its
high half with the window's (see `checks`).

Most addresses need neither. They are an index added to an *anchor*: a variable, or a parameter that the driver has seen
to lie in the window. Such an address is followed back through sums, selections and phis, and computed in 32 bits:

    w1 = pointer w0                   v5 = add pointer[0], low(w2)
    w2 = pack.index v0, 0       ->    v4 = ld v5
    w3 = add64 w1, w2
    v3 = offset w3, 0
    v4 = ld v3

The 64-bit instructions stay, and `remove_dead_code` drops those that served only the address. In a loop that steps a
pointer, that leaves one 32-bit phi and one add. Either way the low half is exact, so a valid address always works. What
an anchor gives up is that an index of 4 GiB or more wraps round. So under memcheck it serves only the addresses whose
indices are known to be small (see `bounds`), and all others are checked.

An index added to any other base, such as a loaded pointer, lies between the two. The base's high half is compared once,
where the base is defined. The address is computed in 32 bits, and its `screen` checks all 64 only if that has failed.

PTX's types do not say which operand of a sum is the pointer. A sparse dataflow analysis (as in Wegman and Zadeck's
constant propagation) infers a `_Role` for each wide value. Where the roles leave it open, the address is checked.
"""

from __future__ import annotations

import enum
import functools
import operator
from collections import defaultdict
from collections.abc import Callable

from baikal.arch.kernel import ParameterPointer, ParameterWord
from baikal.ptx import ir
from baikal.ptx.ir import WIDE, Function, Instruction, Operand, Value, definition
from baikal.ptx.passes import bounds
from baikal.ptx.passes.checks import DIFFERS
from baikal.ptx.target import NEAR_BYTES, Variant

_MAX_INDICES = 4
"""How far back a base is looked for. Each access adds up its indices anew."""


class _Role(enum.IntFlag):
    """What a wide value may be. Roles only gain bits, so the analysis ends."""

    UNSEEN = 0
    """Nothing has reached it yet, as when it is fed by a loop's back edge."""
    INDEX = 1
    """Widened from 32 bits, or scaled by a product or a shift."""
    PARAMETER = 2
    """A parameter plus indices. It is taken for a pointer only if it is used as one."""
    POINTER = 4
    """A variable's address, or a parameter that has been through `cvta`, plus anything but another such."""
    UNKNOWN = 8


def _is_anchored(role: _Role) -> bool:
    return bool(role) and role in _Role.PARAMETER | _Role.POINTER


def _carries(base: _Role, other: _Role) -> bool:
    """Whether a sum has its anchor in the operand whose role is `base`."""
    return (_is_anchored(base) and other is _Role.INDEX) or (base is _Role.POINTER and _Role.POINTER not in other)


def _displaced(wide: Operand) -> tuple[Operand, int]:
    """A wide value as the sum of another and a constant below `ir.MAX_DISPLACEMENT`."""
    total = 0
    while (source := definition(wide)).op in ("add64", "pointer"):
        if source.op == "add64":
            amount = definition(source.operands[1])
            if amount.op != "pack" or amount.operands[1] != 0 or not isinstance(low := amount.operands[0], int):
                break
            if total + low >= ir.MAX_DISPLACEMENT:
                break
            total += low
        wide = source.operands[0]
    return wide, total


def _parameter_offset(word: Operand) -> int | None:
    """Where in the kernel's parameters a word comes from, be it by name or through their address."""
    if isinstance(word, ir.Input):
        return word.what.offset if isinstance(word.what, ParameterWord) else None
    load = definition(word)
    if load.op != "ld" or len(load.results) < 2 or not isinstance(total := load.operands[2], int):
        return None
    address = load.operands[0]
    while address is not ir.PARAMETERS:  # nvcc steps through a large struct in both directions
        source = definition(address)
        if source.op in ("add", "add64") and not source.modifiers:
            amount = source.operands[1]
            amount = pack.operands[0] if (pack := definition(amount)).op == "pack" else amount
            if not isinstance(amount, int):
                return None
            total += amount
        elif source.op not in ("offset", "pointer", "pack"):
            return None
        address = source.operands[0]
    assert isinstance(word, Value)
    return total % (1 << 32) + 4 * load.results.index(word)


def _parameter(pack: Instruction) -> int | None:
    """The offset of the eight bytes of the parameters that a `pack` joins, if it does."""
    low, high = map(_parameter_offset, pack.operands[:2])
    return low if low is not None and high == low + 4 else None


class _Roles:
    """The role of each wide value of a function."""

    def __init__(self, function: Function, variant: Variant) -> None:
        self._strays = variant.strays
        self._roles: dict[Operand, _Role] = {}
        wide = [each for each in function.instructions() if each.results and each.results[0].kind is WIDE]
        users: defaultdict[Operand, list[Instruction]] = defaultdict(list)
        for instruction in wide:
            for operand in instruction.operands:
                users[operand].append(instruction)
        pending, seen = wide[::-1], set()
        while pending:
            instruction = pending.pop()
            seen.add(instruction)
            result = instruction.results[0]
            if (new := self[result] | self._of_result(instruction)) != self[result]:
                self._roles[result] = new
                pending += [user for user in users[result] if user in seen]

    def __getitem__(self, wide: Operand) -> _Role:
        return self._roles.get(wide, _Role.UNSEEN)

    def _of_result(self, instruction: Instruction) -> _Role:
        """By what is known of the operands so far."""
        op, operands = instruction.op, [self[operand] for operand in instruction.operands]
        if op == "pack":
            return self._of_pack(instruction, operands[2:])
        if op in ("phi", "selp64"):
            return functools.reduce(operator.or_, operands)
        if _Role.UNSEEN in operands:
            return _Role.UNSEEN if ir.UNDEFINED not in instruction.operands else _Role.UNKNOWN
        if op == "pointer":
            return _Role.POINTER if _is_anchored(operands[0]) else _Role.UNKNOWN
        a, b = operands
        if b is _Role.INDEX:
            return a
        if op == "sub64":
            return _Role.UNKNOWN
        return b if a is _Role.INDEX or _carries(b, a) else a if _carries(a, b) else _Role.UNKNOWN

    def _of_pack(self, pack: Instruction, sources: list[_Role]) -> _Role:
        if pack.operands[1] is ir.WINDOW_HIGH:
            return _Role.POINTER
        if pack.modifiers["index"] and all(source in _Role.INDEX for source in sources):
            return _Role.INDEX
        offset = _parameter(pack)
        return _Role.UNKNOWN if offset is None or offset in self._strays else _Role.PARAMETER


def _rejoin_halves(function: Function) -> None:
    """A wide value that was passed to an inlined function as two words is itself again."""
    for instruction in function.instructions():
        if instruction.op == "pack":
            low, high = map(definition, instruction.operands[:2])
            if (low.op, high.op) == ("low", "high") and low.operands == high.operands:
                instruction.results[0].alias = low.operands[0]
    function.settle()


def _indexed(wide: Operand, roles: _Roles) -> tuple[Operand, list[Operand]]:
    """A wide value as the sum of a base and some indices."""
    indices: list[Operand] = []
    while (source := definition(wide)).op in ("add64", "pointer") and len(indices) < _MAX_INDICES:
        base, *added = sorted(source.operands, key=lambda operand: roles[operand] is _Role.INDEX)
        if added and roles[added[0]] is not _Role.INDEX:
            break
        wide, indices = base, indices + added
    return wide, indices


def _is_near(wide: Operand, roles: _Roles, variant: Variant) -> bool:
    """Whether an anchored address is known to lie close above its anchor. One that a loop steps is not."""
    base, indices = _indexed(wide, roles)
    return definition(base).op == "pack" and sum(bounds.most(each, variant) for each in indices) < NEAR_BYTES


def _checked(request: Instruction, roles: _Roles, suspect: Callable[[Value], Value] | None) -> list[Instruction]:
    """The code for an address that has no anchor. `suspect` gives the predicate that a base is outside the window;
    without it, every address is checked.

    A small displacement is added after the check, so that the fields of a structure share one.
    """
    code: list[Instruction] = []

    def emit(op: str, *operands: Operand, how: ir.Modifiers = ir.PLAIN) -> Value:
        code.append(Instruction(op, [result := Value()], [*operands], request.place, how))
        return result

    (wide, displacement), further = _displaced(request.operands[0]), request.operands[1]
    assert isinstance(further, int)
    halves, how = (emit("low", wide), emit("high", wide)), ir.modifiers(displacement=displacement + further)
    base, indices = _indexed(wide, roles)
    if suspect and indices and isinstance(base, Value):
        index = functools.reduce(functools.partial(emit, "add"), [emit("low", each) for each in reversed(indices)])
        offset = emit("add", emit("screen", emit("low", base), *halves, suspect(base), how=how), index)
    else:
        offset = emit("check", *halves, how=how)
    request.results[0].alias = emit("add", offset, displacement)
    return code


def narrow(function: Function, variant: Variant) -> None:
    requests = [each for block in function.blocks for each in block.body if each.op == "offset"]
    if not requests:
        return
    _rejoin_halves(function)
    roles = _Roles(function, variant)
    offsets: dict[Value, Value] = {}
    pending: list[Value] = []

    def offset_of(wide: Operand) -> Operand:
        """The 32-bit twin of an anchored value. The loop below gives it its definition, next to the wide one's."""
        while (source := definition(wide)).op == "pointer":
            wide = source.operands[0]
        if not isinstance(wide, Value) or not roles[wide]:
            return ir.UNDEFINED
        if wide not in offsets:
            offsets[wide] = Value()
            pending.append(wide)
        return offsets[wide]

    replaced: dict[Instruction, list[Instruction]] = {}
    unanchored = []
    for request in requests:
        address = request.operands[0]
        if _is_anchored(roles[address]) and (not variant.memcheck or _is_near(address, roles, variant)):
            request.results[0].alias, replaced[request] = offset_of(address), []
        else:
            unanchored.append(request)
    while pending:
        wide = pending.pop()
        source, result, low = wide.definition, [offsets[wide]], Value()
        op, operands, place = source.op, source.operands, source.place
        if op == "phi":
            code = [Instruction("phi", result, [*map(offset_of, operands)], place)]
        elif op == "selp64":
            code = [Instruction("selp", result, [*map(offset_of, operands[:2]), operands[2]], place)]
        elif op == "pack":
            offset = _parameter(source)
            anchor = operands[0] if offset is None else ir.given(ParameterPointer(offset))
            code = [Instruction("mov", result, [anchor], place)]
        else:
            base, index = operands if _carries(roles[operands[0]], roles[operands[1]]) else operands[::-1]
            code = [
                Instruction("low", [low], [index], place),
                Instruction(op.removesuffix("64"), result, [offset_of(base), low], place),
            ]
        replaced[source] = [source, *code]
    suspects: dict[Instruction, list[Instruction]] = {}

    def suspect(base: Value) -> Value:
        if (source := base.definition) not in suspects:
            high, outside = Value(), Value(ir.PREDICATE)
            suspects[source] = [
                Instruction("high", [high], [base], source.place),
                Instruction("setp", [outside], [high, ir.WINDOW_HIGH, 1], source.place, DIFFERS),
            ]
        return suspects[source][-1].results[0]

    replaced |= {request: _checked(request, roles, None if variant.memcheck else suspect) for request in unanchored}
    for block in function.blocks:
        body = [each for phi in block.phis for each in suspects.get(phi, ())]
        block.body = body + [
            each for old in block.body for each in (*replaced.get(old, (old,)), *suspects.get(old, ()))
        ]
        block.phis = [each for phi in block.phis for each in replaced.get(phi, (phi,))]
    function.settle()
