"""Judges hits against what there is to cover: the table, the holes, and waivers that are wider than they need be."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from cocotb_tests.coverage.waivers import source_line

THRESHOLDS = {"lines": 95, "toggles": 90}
"""In percent, with waivers."""


@dataclass
class Tally:
    total: int = 0
    covered: int = 0
    waived: int = 0

    def percent(self, *, waivers):
        """Rounded down to a tenth, so that nothing short of a threshold looks like it."""
        counted = self.total - self.waived * waivers
        return 1000 * self.covered // counted / 10 if counted else 100.0

    def cells(self):
        percents = [f"{self.percent(waivers=waivers):.1f}%" if self.total else "" for waivers in (False, True)]
        return [f"{self.total:,}", percents[0], f"{self.waived:,}", percents[1]]


@dataclass
class Report:
    tallies: dict = field(default_factory=lambda: defaultdict(lambda: {kind: Tally() for kind in THRESHOLDS}))
    holes: list = field(default_factory=list)
    """Triples of a file, a line and what is missing there."""
    idle_waivers: list = field(default_factory=list)
    wide_waivers: list = field(default_factory=list)
    """Each with how many covered lines or bits it also names."""

    def failures(self):
        low = [
            f"{block} has {tally.percent(waivers=True)}% of {kind}, and needs {THRESHOLDS[kind]}%"
            for block, kinds in sorted(self.tallies.items())
            for kind, tally in kinds.items()
            if tally.percent(waivers=True) < THRESHOLDS[kind]
        ]
        return low + [f"the waiver for {waiver} matches nothing" for waiver in self.idle_waivers]

    def warnings(self):
        return [f"the waiver for {waiver} also names {count} that are covered" for waiver, count in self.wide_waivers]

    def table(self):
        rows = [
            ["Block", *(head for kind in ("Lines", "Toggles") for head in (kind, "Covered", "Waived", "With waivers"))]
        ]
        rows += [
            [block, *kinds["lines"].cells(), *kinds["toggles"].cells()] for block, kinds in sorted(self.tallies.items())
        ]
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows]
        lines.insert(1, ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])])
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)

    def listed_holes(self):
        return [f"hdl/{file}:{line}: {text}" for file, line, text in sorted(self.holes)]


def judge(points, hits, waivers):
    """`points` maps each to the bits that count, and `hits` to those that rose and fell."""
    report, lines = Report(), defaultdict(list)
    named, hidden = set(), defaultdict(int)

    def waive(point, bits, covered):
        masks = {waiver: waiver.mask(point) & bits for waiver in waivers if waiver.file == point.file}
        waived = 0
        for waiver, mask in masks.items():
            named.update([waiver] if mask else [])
            hidden[waiver] += (mask & covered).bit_count()
            waived |= mask & ~covered
        return waived

    for point, bits in points.items():
        rose, fell = hits.get(point, (0, 0))
        covered = bits & rose & (-1 if point.kind == "arm" else fell)
        if point.kind != "signal":
            lines[point.block, point.file, point.line].append((point, covered, rose))
            continue
        waived = waive(point, bits, covered)
        _count(report.tallies[point.block]["toggles"], bits, covered, waived)
        if missing := bits & ~covered & ~waived:
            report.holes.append((point.file, point.line, f"{point.name}[{_ranges(missing)}] does not toggle"))

    for (block, file, line), choices in lines.items():
        missing = [_describe(point, rose) for point, covered, rose in choices if not covered]
        waived = waive(choices[0][0], 1, int(not missing))
        _count(report.tallies[block]["lines"], 1, int(not missing), waived)
        if missing and not waived:
            some = ", ".join(missing[:4]) + (f" and {len(missing) - 4} more" if missing[4:] else "")
            report.holes.append((file, line, f"`{source_line(file, line)}` misses {some}"))

    report.idle_waivers = [waiver for waiver in waivers if waiver not in named]
    report.wide_waivers = [(waiver, count) for waiver, count in hidden.items() if count]
    return report


def _count(tally, bits, covered, waived):
    tally.total += bits.bit_count()
    tally.covered += covered.bit_count()
    tally.waived += waived.bit_count()


def _describe(point, was_true):
    return f"{point.name} {'false' if was_true else 'true'}" if point.kind == "mux" else point.name


def _ranges(mask):
    runs = re.finditer("1+", f"{mask:b}"[::-1])
    return ",".join(f"{run.start()}-{run.end() - 1}" if len(run[0]) > 1 else f"{run.start()}" for run in runs)
