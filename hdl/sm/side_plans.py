"""What the table of side units means for the scheduler: each opcode's read slots, and the write slots of its results.

A *write slot* is one register's turn at the banks' write ports, a bank a cycle. It is named by the cycle in which an
instruction for the lanes would have to issue to get it, so two results meet exactly if their write slots are equal.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from amaranth import Cat, Module, Signal

from baikal.arch.config import Config
from baikal.arch.isa import Op
from baikal.arch.opcodes import OPCODES
from baikal.hdl.arithmetic import ArithmeticPipe
from baikal.hdl.arithmetic.side import EARLIEST_RESULT, LATEST_RESULT, MOST_SLOTS, SideUnit
from baikal.hdl.arithmetic.side_units import side_units
from baikal.hdl.interfaces import takes_turns
from baikal.hdl.sm.layouts import OPERANDS, PART_BITS, ROUTE_BITS, Route


class Read(NamedTuple):
    """What one read port carries in one slot: a register of the group that a field of the instruction names."""

    field: str
    member: int
    is_last: bool


@dataclass(frozen=True)
class Plan:
    """One opcode's way through the side port."""

    route: int
    slots: list[list[Read]]
    period: int
    """Cycles from one slot to the next."""
    occupancy: int
    writes: list[int]
    """The write slot of each result, counted from the issue of the first slot."""

    @property
    def parts(self) -> int:
        """Part `n` reads slot `n` and announces result `n`, so there are as many as the more numerous of the two."""
        return max(len(self.slots), len(self.writes))


def routed_units(config: Config) -> dict[int, SideUnit]:
    """The side units by their routes."""
    units = dict(enumerate(side_units(config), Route.SIDE))
    if max(units) >> ROUTE_BITS:
        raise ValueError(f"{len(units)} side units need more than ROUTE_BITS = {ROUTE_BITS}")
    return units


def plans(config: Config) -> dict[Op, Plan]:
    """Of two units that list an opcode, the later has it."""
    return {op: _plan(config, route, unit, op) for route, unit in routed_units(config).items() for op in unit.timings}


def _plan(config: Config, route: int, unit: SideUnit, op: Op) -> Plan:
    timing, groups, period = unit.timings[op], OPCODES[op].groups, 1 if unit.wide else config.beats

    def read(port: str, text: str) -> Read:
        field, member = (port, 0) if text == "-" else (text[0], int(text[1:]))
        return Read(field, member, member == groups.get(field, 1) - 1)

    slots = [[read(port, text) for port, text in zip(OPERANDS, slot, strict=True)] for slot in timing.slots(op)]
    results, own_ports = timing.results, all(r.field == port for slot in slots for port, r in zip(OPERANDS, slot))
    for holds, complaint in (
        (not (unit.wide and takes_turns(config)), "is wide, which needs 8 lanes or more"),
        (len(slots) <= MOST_SLOTS, f"has more than {MOST_SLOTS} slots"),
        (unit.wide or own_ports, "is narrow, and has an operand on another's port"),
        (len(results) == groups.get("d", 1), "needs one result cycle for each register of d"),
        (results[0] >= max(EARLIEST_RESULT, len(slots) * period), "has a result too early"),
        (results[-1] <= LATEST_RESULT, f"has a result after cycle {LATEST_RESULT}"),
        (all(b - a >= period for a, b in pairwise(results)), "has results that overlap"),
    ):
        if not holds:
            raise ValueError(f"{op.name} on the side unit {unit.name} {complaint}")
    # A wide unit has its operands when the last bank has been read.
    lag = config.beats - 1 if unit.wide else 0
    return Plan(route, slots, period, timing.occupancy, [cycle + lag - ArithmeticPipe.LATENCY for cycle in results])


def by_op(m: Module, config: Config, op: Any, name: str, value: Callable[[Plan], int]) -> Signal:
    """A table from a side unit's opcode to a number that follows from its plan."""
    return _table(m, op, name, ((int(op), value(plan)) for op, plan in plans(config).items()))


def by_part(m: Module, config: Config, op: Any, part: Any, name: str, values: Callable[[Plan], list[int]]) -> Signal:
    """The same with a number for each part. Parts beyond the list have 0."""
    rows = ((op << PART_BITS | n, value) for op, plan in plans(config).items() for n, value in enumerate(values(plan)))
    return _table(m, Cat(part, op), name, rows)


def _table(m: Module, key: Any, name: str, rows: Iterable[tuple[int, int]]) -> Signal:
    keys: dict[int, list[int]] = {}
    for pattern, value in rows:
        keys.setdefault(value, []).append(pattern)
    found = Signal(max(1, max(keys, default=0).bit_length()), name=name)
    with m.Switch(Cat(key)):
        for value, patterns in keys.items():
            with m.Case(*patterns):
                m.d.comb += found.eq(value)
    return found
