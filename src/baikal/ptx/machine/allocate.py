"""Gives each web a home: registers if there are any, else slots in local memory.

Functions are allocated after those that they call, from the lowest registers up. A call overwrites only the registers
that its callee has turned out to need, and what is live across it simply lies above those.

A predicate without a predicate register gets an ordinary one. Whatever is spilled stays so for all its life, and passes
through scratch registers when it is used.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from baikal.arch.isa import TRUE
from baikal.ptx import ir
from baikal.ptx.errors import LimitError
from baikal.ptx.ir import Function, Instruction, Value, aligned
from baikal.ptx.machine import liveness
from baikal.ptx.machine.webs import Web, Webs

VECTOR = 4
SCRATCH_REGISTERS = VECTOR + 2
"""For `c` or `d`, and for `a` and `b`."""
SCRATCH_PREDICATES = 2


class Home(NamedTuple):
    file: str
    """`r` for a register, `p` for a predicate register and `s` for a slot."""
    number: int

    def __str__(self) -> str:
        return f"{self.file}{self.number}"


class Usage(NamedTuple):
    """A count of registers and one of predicates."""

    registers: int
    predicates: int

    def including(self, other: Usage) -> Usage:
        return Usage(max(self.registers, other.registers), max(self.predicates, other.predicates))


class Allocation(NamedTuple):
    homes: dict[Value, Home]
    """A value that is never read has none."""
    usage: Usage
    scratch: Usage
    """The first scratch register and predicate."""
    slots: int


class _File:
    """Registers, each with a byte for every position that says whether it is taken there."""

    def __init__(self, first: int, limit: int, positions: int, clobbers: list[tuple[int, int]]) -> None:
        self._first, self._limit, self._positions, self._clobbers = first, limit, positions, clobbers
        self._taken: dict[int, bytearray] = {}
        self.top = first
        self.numbers: dict[Web, int] = {}

    def _row(self, number: int) -> bytearray:
        if number not in self._taken:
            self._taken[number] = bytearray(self._positions)
            for position, count in self._clobbers:
                self._taken[number][position] = number < count
        return self._taken[number]

    def _is_free(self, web: Web, number: int) -> bool:
        for lane in web.lanes:
            row = self._taken.get(number) or self._row(number)
            for start, end in lane:
                if row.find(1, start, end) >= 0:
                    return False
            number += 1
        return True

    def assign(self, web: Web) -> bool:
        width = len(web.lanes)
        choices = range(aligned(self._first, width), self._limit - width + 1, width)
        hinted = -1 if web.hint is None else self._first + web.hint
        for number in (hinted, *choices) if hinted in choices else choices:
            if self._is_free(web, number):
                for offset, lane in enumerate(web.lanes):
                    for start, end in lane:
                        self._taken[number + offset][start:end] = b"\1" * (end - start)
                self.numbers[web], self.top = number, max(self.top, number + width)
                return True
        return False


def _fill(webs: list[Web], file_of: Callable[[int], _File], limit: int, spilling_limit: int) -> tuple[_File, list[Web]]:
    """Returns the file, and the webs that did not fit it."""
    file = file_of(limit)
    if all(map(file.assign, sorted(webs, key=lambda web: (-len(web.lanes), web.start)))):
        return file, []
    file = file_of(spilling_limit)
    return file, [web for web in sorted(webs, key=lambda web: -web.density) if not file.assign(web)]


def _stack(webs: list[Web]) -> tuple[dict[Web, int], int]:
    """Slots for the webs, and how many that takes."""
    numbers, count = {}, 0
    occupied: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for web in sorted(webs, key=lambda web: web.start):
        width = len(web.lanes)
        if occupied[width] and occupied[width][0][0] <= web.start:
            numbers[web] = heapq.heappop(occupied[width])[1]
        else:
            numbers[web] = aligned(count, width)
            count = numbers[web] + width
        heapq.heappush(occupied[width], (web.end, numbers[web]))
    return numbers, count


def allocate(
    function: Function, reserved: Usage, budget: int, overwrites: Callable[[Instruction], Usage]
) -> Allocation:
    """`overwrites` tells what a call does to the registers. Arguments lie just above the `reserved` ones."""
    live = liveness.analyse(function)
    webs = Webs(function, live)
    calls = [(position, overwrites(call)) for position, call in live.calls]
    passing = (each for each in function.instructions() if each.op in ("enter", "call", "ret"))
    passed = reserved.registers + max((max(len(each.operands), len(each.results)) + 1 for each in passing), default=0)

    def predicate_file(limit: int) -> _File:
        return _File(reserved.predicates, limit, live.positions, [(at, usage.predicates) for at, usage in calls])

    def register_file(limit: int) -> _File:
        return _File(reserved.registers, limit, live.positions, [(at, usage.registers) for at, usage in calls])

    predicates, demoted = _fill(webs.of_kind(ir.PREDICATE), predicate_file, TRUE, TRUE - SCRATCH_PREDICATES)
    spilling_limit = (budget - SCRATCH_REGISTERS) // VECTOR * VECTOR
    registers, spilled = _fill(webs.of_kind(ir.WORD) + demoted, register_file, budget, spilling_limit)
    slots, slot_count = _stack(spilled)

    top = max(registers.top, passed)
    scratch = Usage(aligned(top, VECTOR), predicates.top)
    usage = Usage(
        scratch.registers + SCRATCH_REGISTERS if spilled else top,
        scratch.predicates + SCRATCH_PREDICATES if demoted else predicates.top,
    )
    if usage.registers > budget:
        raise LimitError(f"{function.name} needs {usage.registers} registers; a block this large has {budget}")
    homes = {
        value: Home(file, number + webs.places[value][1])
        for file, numbers in (("p", predicates.numbers), ("r", registers.numbers), ("s", slots))
        for web, number in numbers.items()
        for value in web.members
    }
    return Allocation(homes, usage, scratch, slot_count)
