"""Induction-variable elimination: a loop counts once, and its addresses are computed from that count.

nvcc gives each array of a loop a pointer of its own, and each costs an `add` in every round. An access here can scale
an index and add a base for nothing, so this undoes that strength reduction (Aho et al., "Compilers", section 9.1.8).

    L1:  v1 = phi 0, v4                         L1:  v1 = phi 0, v4
         v2 = phi %x, v5                             v7 = ld.scale=2 v1, %x, 0
         v3 = phi %n, v6              ->             v4 = add v1, 1
         v7 = ld v2, 0, 0                            p0 = setp.ne v4, %n
         v4 = add v1, 1
         v5 = add v2, 4
         v6 = add v3, -1
         p0 = setp.ne v6, 0

An unrolled loop with a variable stride steps its pointer several times in a round. That becomes one step, and the
multiples of the stride are computed before the loop.

All of this is exact modulo 2^32. That is why only a test for equality moves to another variable, and only to one whose
step is the same or the opposite.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from baikal.arch.modifiers import MAX_SCALE
from baikal.ptx import ir
from baikal.ptx.ir import Block, Function, Instruction, Loop, Operand, Value
from baikal.ptx.passes.dead import remove_dead_code
from baikal.ptx.passes.sums import ZERO, Sum, Summer

MAX_STRIDES = 8
"""How many multiples of strides a loop may keep in registers."""
MAX_LEADERS = 4
"""How many of a loop's variables are tried as the one that stays."""
_RATIOS = (-1, *(1 << scale for scale in range(MAX_SCALE + 1)))


@dataclass(eq=False)
class _Variable:
    """An induction variable: a phi to which every round adds the same."""

    phi: Instruction
    first: Sum
    next: Value
    offsets: dict[Operand, Sum]
    """The phi and the loop's values that differ from it by something invariant, with that difference."""

    @property
    def step(self) -> Sum:
        return self.offsets[self.next]


class _Address(NamedTuple):
    """An access's address as `(variable << scale) + base`."""

    scale: int
    base: Sum


class _Index:
    """Where each instruction of a function stands, and who uses each value."""

    def __init__(self, function: Function) -> None:
        self.places: dict[Instruction, tuple[Block, int]] = {}
        self.users: defaultdict[Operand, list[Instruction]] = defaultdict(list)
        for block in function.blocks:
            for position, instruction in enumerate(block.instructions):
                self.places[instruction] = block, position
                for operand in instruction.operands:
                    self.users[operand].append(instruction)

    def precedes(self, first: Instruction, second: Instruction) -> bool:
        (block, position), (other, other_position) = self.places[first], self.places[second]
        return position < other_position if block is other else block.dominates(other)


class _LoopEditor:
    def __init__(self, loop: Loop, index: _Index) -> None:
        self._loop, self._index = loop, index
        preheader = min(loop.header.predecessors, key=lambda block: block.index)
        self._entry = loop.header.predecessors.index(preheader)
        self._summer = Summer(preheader)
        self._variables = [variable for phi in loop.header.phis if (variable := self._variable(phi))]

    def step_once(self) -> bool:
        """Takes each variable's addresses and its step from the phi itself. Says whether anything has changed."""
        room = MAX_STRIDES
        for variable in self._variables:
            stepping = variable.next.definition
            if variable.phi.results[0] in stepping.operands or not variable.step.terms:
                continue
            addresses = {user: self._address(user, variable) for user in self._users(variable)}
            bases = {address.base.terms for address in addresses.values() if address}
            if len(bases) < room and all(addresses.values()):
                room -= len(bases) + 1
                for access, address in addresses.items():
                    assert address
                    self._readdress(access, variable, address)
                stepping.become("add", [variable.phi.results[0], self._summer.value(variable.step, stepping.place)])
        return room < MAX_STRIDES

    def merge(self) -> bool:
        """Expresses as many variables as possible by one other. Says whether there were any."""
        movable = [each for each in self._variables if self._is_movable(each)]
        staying = [each for each in self._variables if each not in movable]
        choices = [(each, sign) for each in staying + movable for sign in ((1, -1) if each in movable else (1,))]
        plans = [
            ([each for each in movable if each is not leader and self._can_follow(each, leader, sign)], leader, sign)
            for leader, sign in choices[: 2 * MAX_LEADERS]
            if sign == 1 or self._can_follow(leader, leader, sign)
        ]
        followers, leader, sign = max(plans, key=lambda plan: len(plan[0]), default=([], None, 1))
        if not (followers and leader):
            return False
        if sign == -1:
            followers, leader = [*followers, leader], self._negative(leader)
        for follower in followers:
            self._follow(follower, leader)
        return True

    def _variable(self, phi: Instruction) -> _Variable | None:
        first, following = phi.operands[self._entry], phi.operands[1 - self._entry]
        offsets: dict[Operand, Sum] = {phi.results[0]: ZERO}
        for value in (found := list(offsets)):
            for user in self._index.users[value]:
                if user.op == "add" and not user.modifiers and len(user.results) == 1 and self._is_inside(user):
                    other = user.operands[user.operands[0] is value]
                    if self._is_invariant(other):
                        offsets[user.results[0]] = offsets[value] + Sum.of_multiple(other)
                        found.append(user.results[0])
        if not isinstance(following, Value) or offsets.get(following, ZERO) == ZERO or not self._is_invariant(first):
            return None
        return _Variable(phi, Sum.of(first), following, offsets)

    def _is_inside(self, instruction: Instruction) -> bool:
        loop = self._index.places[instruction][0].loop
        while loop and loop is not self._loop:
            loop = loop.parent
        return loop is not None

    def _is_invariant(self, operand: Operand) -> bool:
        source = ir.definition(operand)
        return operand is not ir.UNDEFINED and not (source in self._index.places and self._is_inside(source))

    def _users(self, variable: _Variable) -> Iterator[Instruction]:
        """What uses a variable, other than to step it. A use of its last value after the loop counts."""
        for value in variable.offsets:
            for user in self._index.users[value]:
                if not (user.results and user.results[0] in variable.offsets):
                    yield user

    def _address(self, access: Instruction, variable: _Variable) -> _Address | None:
        """None unless this is an access in the loop, whose address alone depends on the variable."""
        if access.op not in ir.ACCESSES or not self._is_inside(access):
            return None
        (a, b, offset, *data), scale = access.operands, access.modifiers["scale"]
        if any(each in variable.offsets for each in data):
            return None
        if a in variable.offsets and self._is_invariant(b):
            return _Address(scale, variable.offsets[a] * (1 << scale) + Sum.of(b) + Sum.of(offset))
        if b in variable.offsets and self._is_invariant(a):
            return _Address(0, variable.offsets[b] + Sum.of(a) * (1 << scale) + Sum.of(offset))
        return None

    def _bound(self, test: Instruction, variable: _Variable) -> Sum | None:
        """The value of the variable that a test for equality looks for, if this is one."""
        how = test.modifiers
        if test.op != "setp" or how["less"] != how["greater"] or how["chain"] or not self._is_inside(test):
            return None
        for tested, other in test.operands[:2], test.operands[1::-1]:
            if tested in variable.offsets and self._is_invariant(other):
                return Sum.of(other) - variable.offsets[tested]
        return None

    def _is_movable(self, variable: _Variable) -> bool:
        """Whether all its uses can move to another variable, and then need only the register that it gives up."""
        needed: set[object] = set()
        for user in self._users(variable):
            if address := self._address(user, variable):
                needed.add((address.scale, address.base.terms))
            elif self._bound(user, variable):
                needed.add(user)
            else:
                return False
        return len(needed) == 1

    def _can_follow(self, variable: _Variable, leader: _Variable, sign: int) -> bool:
        if not (ratio := _ratio(variable.step, leader.step * sign)):
            return False
        address = self._address(next(self._users(variable)), variable)
        return 0 < ratio << address.scale <= 1 << MAX_SCALE if address else abs(ratio) == 1

    def _follow(self, variable: _Variable, leader: _Variable) -> None:
        ratio = _ratio(variable.step, leader.step)
        origin = variable.first - leader.first * ratio  # so that variable = ratio * leader + origin
        for user in [*self._users(variable)]:
            if address := self._address(user, variable):
                scale = address.scale + ratio.bit_length() - 1
                self._readdress(user, leader, _Address(scale, address.base + origin * (1 << address.scale)))
            elif bound := self._bound(user, variable):
                value = self._latest(leader, user)
                wanted = (bound - origin) * ratio + leader.offsets[value]
                user.operands = [value, self._summer.value(wanted, user.place), user.operands[2]]

    def _readdress(self, access: Instruction, variable: _Variable, address: _Address) -> None:
        value = self._latest(variable, access)
        base = address.base - variable.offsets[value] * (1 << address.scale)
        access.operands[: ir.DATA] = value, self._summer.value(Sum(base.terms), access.place), base.constant
        access.modifiers = access.modifiers.but(scale=address.scale)

    def _latest(self, variable: _Variable, user: Instruction) -> Value:
        """Behind the step, a use of the phi would keep the old value alive beside the new one."""
        return variable.next if self._index.precedes(variable.next.definition, user) else variable.phi.results[0]

    def _negative(self, variable: _Variable) -> _Variable:
        """A new variable that runs the other way, for a count down cannot be an index."""
        value, following, place = Value(), Value(), variable.phi.place
        first, step = variable.first * -1, variable.step * -1
        operands: list[Operand] = [following, following]
        operands[self._entry] = self._summer.value(first, place)
        self._loop.header.phis.append(phi := Instruction("phi", [value], operands, place))
        beside = variable.next.definition
        stepping = Instruction("add", [following], [value, self._summer.value(step, place)], beside.place)
        block, _ = self._index.places[stepping] = self._index.places[beside]
        block.body.insert(block.body.index(beside), stepping)
        return _Variable(phi, first, following, {value: ZERO, following: step})


def _ratio(step: Sum, unit: Sum) -> int:
    """The factor from `unit` to `step`, if it is one that can be used, or else 0."""
    return next((ratio for ratio in _RATIOS if unit * ratio == step), 0)


def merge_induction_variables(function: Function) -> None:
    loops = [block.loop for block in function.blocks if block.loop and block.loop.header is block]
    outer = {loop.parent for loop in loops}
    innermost = [loop for loop in loops if loop not in outer]
    for edit in (_LoopEditor.step_once, _LoopEditor.merge) if innermost else ():
        index = _Index(function)
        if sum(edit(_LoopEditor(loop, index)) for loop in innermost):
            remove_dead_code(function)
