"""What `baikal synth` finds: area, logic depth and the estimated delay of the slowest paths."""

import dataclasses
import json
import math
import re
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field
from typing import Any, Self

from baikal.tools import cells
from baikal.tools.cells import RESOURCES
from baikal.tools.netlist import Arrival, Netlist

FAST_NS = 4.0
"""The period of 250 MHz, the fastest clock that a build aims at."""
_REPORTED_PATHS = 12

_Ends = list[tuple[str, list[int]]]


@dataclass(frozen=True)
class Report:
    lut: int
    ff: int
    dsp: int
    bram36: float
    uram: int
    lut_levels: int
    input_levels: int
    output_levels: int
    blocks: dict[str, dict[str, float]]
    """Each block with all below it. Logic belongs to the block of a register that it feeds."""
    paths: list[dict[str, Any]]
    """The deepest, one for each register or port at which they end."""
    ns: float = 0
    """The estimated delay of the slowest path."""
    paths_over_4_ns: int = 0
    """The flip-flops, RAMs and output ports at which such a path ends."""
    slowest: list[dict[str, Any]] = field(default_factory=list)
    """One for each register or port at which they end: all that exceed 4 ns, and at least a dozen."""

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self), indent=2) + "\n"

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))

    def __str__(self) -> str:
        rows = {"total": {resource: getattr(self, resource) for resource in RESOURCES}, **self.blocks}
        width = max(map(len, rows))
        lines = [" " * width + "".join(f"{resource:>8}" for resource in RESOURCES)]
        lines += [name.ljust(width) + "".join(f"{row[key]:8g}" for key in RESOURCES) for name, row in rows.items()]
        lines += [
            "",
            f"LUT levels: {self.lut_levels} ({self.input_levels} from inputs, {self.output_levels} to outputs)",
            *(f"{path['levels']:6.2f}  {path['from']} -> {path['to']}" for path in self.paths),
            "",
            f"Slowest path: {self.ns:.2f} ns, estimated; {self.paths_over_4_ns} exceed {FAST_NS} ns",
        ]
        for path in self.slowest[:_REPORTED_PATHS]:
            start, end = (f"{path[key]}  {path[f'{key}_line'] or ''}".rstrip() for key in ("from", "to"))
            lines += [f"{path['ns']:6.2f}  from {start}", f"{'':6}    to {end}"]
        return "\n".join(lines)


def measure(netlist: Netlist, submodules: Set[str], source_line: Callable[[str], str | None]) -> Report:
    """`submodules` are the names of the design's blocks, and `source_line` says where a signal was made."""
    ends, starts = [*netlist.sinks, *netlist.outputs], netlist.sources | netlist.inputs
    depths = netlist.arrivals(dict.fromkeys(starts, 0), lambda gate: gate.levels)
    input_depths = netlist.arrivals(dict.fromkeys(netlist.inputs, 0), lambda gate: gate.levels)
    times = netlist.arrivals({net: cells.CLOCK_NS + start.ns for net, start in starts.items()}, lambda gate: gate.ns)

    def deep(levels: float, net: int, end: str) -> dict[str, Any]:
        return {"levels": levels, "from": starts[_way(depths, net)[0]].name, "to": end}

    def slow(ns: float, net: int, end: str) -> dict[str, Any]:
        first, *rest = _way(times, net)
        start, through = starts[first].name, dict.fromkeys(netlist.names[net] for net in rest if net in netlist.names)
        lines = {"from_line": source_line(start), "to_line": source_line(end)}
        levels = sum(netlist.gates[net].levels for net in rest)
        return {"ns": ns, "levels": levels, "from": start, "to": end, **lines, "through": list(through)}

    deepest, slowest = _worst_of_each_kind(depths, ends), _worst_of_each_kind(times, ends)
    reported = max(_REPORTED_PATHS, sum(ns > FAST_NS for ns, _, _ in slowest))
    return Report(
        **netlist.area(),
        lut_levels=math.ceil(_longest(depths, ends)),
        input_levels=math.ceil(_longest(input_depths, ends)),
        output_levels=math.ceil(_longest(depths, netlist.outputs)),
        blocks=netlist.area_of_blocks(submodules),
        paths=[deep(*path) for path in deepest[:_REPORTED_PATHS]],
        ns=_longest(times, ends),
        paths_over_4_ns=sum(ns > FAST_NS for ns, _, _ in _latest(times, ends)),
        slowest=[slow(*path) for path in slowest[:reported]],
    )


def _latest(reached: dict[int, Arrival], ends: _Ends) -> Iterator[tuple[float, int, str]]:
    """For each end, the length of the longest path to it, that path's last net, and the end's name."""
    for name, nets in ends:
        if latest := max(((reached[net].length, net) for net in nets if net in reached), default=None):
            yield round(latest[0], 2), latest[1], name


def _longest(reached: dict[int, Arrival], ends: _Ends) -> float:
    return max((length for length, _, _ in _latest(reached, ends)), default=0)


def _worst_of_each_kind(reached: dict[int, Arrival], ends: _Ends) -> list[tuple[float, int, str]]:
    """Ends whose names differ only in numbers are of one kind."""
    worst = {re.sub(r"\d+", "", name): (length, net, name) for length, net, name in sorted(_latest(reached, ends))}
    return sorted(worst.values(), reverse=True)


def _way(reached: dict[int, Arrival], last: int) -> list[int]:
    nets = [last]
    while (previous := reached[nets[-1]].previous) >= 0:
        nets.append(previous)
    return nets[::-1]
