"""Gathers the values that are to share a register, or to lie side by side: coalescing and vectors in one structure."""

from __future__ import annotations

import bisect
from collections.abc import Sequence

from baikal.ptx import ir
from baikal.ptx.ir import Function, Operand, Value
from baikal.ptx.machine.liveness import Liveness, Segment, frequency


class Web:
    """One, two or four aligned registers, each a lane in which its values take turns."""

    __slots__ = ("cost", "hint", "kind", "lanes", "members")

    def __init__(self, kind: ir.Kind, lanes: list[list[Segment]]) -> None:
        self.kind, self.lanes = kind, lanes
        self.members: list[Value] = []
        self.cost = 0
        self.hint: int | None = None
        """The word of a call's arguments or results that it had best be."""

    @property
    def start(self) -> int:
        return min(lane[0][0] for lane in self.lanes if lane)

    @property
    def end(self) -> int:
        return max(lane[-1][1] for lane in self.lanes if lane)

    @property
    def is_unused(self) -> bool:
        return len(self.lanes) == len(self.lanes[0]) == 1 and self.lanes[0][0][1] - self.lanes[0][0][0] == 1

    @property
    def density(self) -> float:
        """What it would cost to spill, for each position that it would free."""
        return self.cost / sum(end - start for lane in self.lanes for start, end in lane)


class Webs:
    def __init__(self, function: Function, liveness: Liveness) -> None:
        self.places: dict[Value, tuple[Web, int]] = {}
        """Each value's web and lane."""
        for value, segments in liveness.segments.items():
            web = Web(value.kind, [segments])
            web.members, web.cost = [value], liveness.costs[value]
            self.places[value] = web, 0
        copies: list[tuple[int, Value, Operand]] = []
        for block in function.blocks:
            for phi in block.phis:
                copies += [(frequency(by), phi.results[0], each) for by, each in zip(block.predecessors, phi.operands)]
            for instruction in (*block.body, block.end):
                if instruction.op in ir.ACCESSES:
                    self._line_up(instruction.results)
                    self._line_up(instruction.operands[ir.DATA :])
                elif instruction.op == "mov":
                    copies.append((frequency(block), instruction.results[0], instruction.operands[0]))
                elif instruction.op in ("enter", "call", "ret"):
                    self._hint(instruction.operands, 0)
                    self._hint(instruction.results, instruction.op == "call")
        for _, target, source in sorted(copies, key=lambda copy: -copy[0]):
            if isinstance(source, Value):
                self._coalesce(target, source)

    def of_kind(self, kind: ir.Kind) -> list[Web]:
        webs = dict.fromkeys(web for web, _ in self.places.values())
        return [web for web in webs if web.kind is kind and not web.is_unused]

    def _hint(self, words: Sequence[Operand], first: int) -> None:
        for number, word in enumerate(words, first):
            if isinstance(word, Value):
                self.places[word][0].hint = number

    def _line_up(self, words: Sequence[Operand]) -> None:
        values = [word for word in words if isinstance(word, Value)]
        if len(values) > 1 and len(self.places[values[0]][0].lanes) == 1:
            vector = Web(ir.WORD, [[] for _ in values])
            for lane, value in enumerate(values):
                self._merge(vector, self.places[value][0], lane)

    def _coalesce(self, first: Value, second: Value) -> None:
        places = self.places[first], self.places[second]
        (small, lane), (large, target) = sorted(places, key=lambda place: (len(place[0].lanes), len(place[0].members)))
        shift = target - lane
        if small is large or shift % len(small.lanes):
            return
        if not any(_overlap(mine, theirs) for mine, theirs in zip(small.lanes, large.lanes[shift:])):
            self._merge(large, small, shift)

    def _merge(self, large: Web, small: Web, shift: int) -> None:
        for mine, theirs in zip(small.lanes, large.lanes[shift:]):
            for segment in mine:
                bisect.insort(theirs, segment)
        for value in small.members:
            self.places[value] = large, self.places[value][1] + shift
        large.members += small.members
        large.cost += small.cost
        if large.hint is None and len(large.lanes) == 1:
            large.hint = small.hint


def _overlap(few: list[Segment], many: list[Segment]) -> bool:
    for start, end in few:
        after = bisect.bisect_left(many, (end, 0))
        if after and many[after - 1][1] > start:
            return True
    return False
