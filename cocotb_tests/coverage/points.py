"""Finds what coverage counts in Amaranth's netlists, under names that are the same in every build and instance."""

import contextlib
import dataclasses
import sys
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple
from unittest import mock

from amaranth import Fragment

from cocotb_tests.amaranth_private import Assign, SignalDict, Switch, ir, nir, tracer

PACKAGE = "baikal.hdl."
HELPERS = {"lib/masks.py", "lib/ram.py", "lib/streams.py", "arithmetic/gates.py", "arithmetic/timing.py"}
"""What these build belongs to the line that calls them."""


class Point(NamedTuple):
    kind: str
    """`arm` of a choice, which must be taken; `mux`, which must go both ways; or `signal`, whose bits must toggle."""
    home: str
    """The file of the component. Files are named from hdl/."""
    component: str
    file: str
    line: int
    name: str

    @property
    def block(self):
        return block_of(self.home)


def block_of(file):
    return file.removesuffix(".py").partition("/")[0]


@dataclass
class Circuit:
    """The top of a design, or a replicated component."""

    name: str
    netlist: nir.Netlist
    points: list
    """For each module of the netlist, a dict from its points to dicts from bit to net."""


@contextlib.contextmanager
def elaborating(visit):
    """Calls `visit` with each `Circuit` that `hdl.emit` makes meanwhile, before that is written out."""
    build_netlist = ir.build_netlist

    def build(fragment, *, ports, name):
        owners = list(_owners(fragment, None))
        netlist = build_netlist(fragment, ports=ports, name=name)
        modules = zip(owners, netlist.modules, _driven_signals(netlist), strict=True)
        visit(Circuit(name, netlist, [owner.points(netlist, *rest) if owner else {} for owner, *rest in modules]))
        return netlist

    with mock.patch.object(ir, "build_netlist", build), mock.patch.object(tracer, "get_src_loc", _source_line):
        yield


def _file_of(module_name):
    return module_name.removeprefix(PACKAGE).replace(".", "/") + ".py" if module_name.startswith(PACKAGE) else None


def _source_line(src_loc_at=0):
    """The innermost line of hdl/ that is running. There is none inside one of Amaranth's own components."""
    frame = sys._getframe(1)
    while frame and (file := _file_of(frame.f_globals.get("__name__", ""))) != "emit.py":
        if file and file not in HELPERS:
            return file, frame.f_lineno
        frame = frame.f_back
    return _NOWHERE


_NOWHERE = ("", 0)


@dataclass(frozen=True)
class _Owner:
    """The component of hdl/ that a module is, or has as a part at `path`: a FIFO from Amaranth's library, say."""

    fragment: Fragment
    home: str
    component: str
    path: str = ""
    added_at: tuple = _NOWHERE

    def of_part(self, fragment, name, place):
        if "awake" in self.fragment.domains and name == "pipeline":  # `skipped_when_idle` adds this level to a build
            return dataclasses.replace(self, fragment=fragment)
        added_at = self.added_at if place == _NOWHERE else place
        return dataclasses.replace(self, fragment=fragment, path=f"{self.path}{name}.", added_at=added_at)

    def points(self, netlist, module, signals):
        found, seen = {}, Counter()
        for kind, place, name, fields in (*_choices(netlist, module), *self._signals(netlist, signals)):
            place = self.added_at if place == _NOWHERE else place
            repeat = seen[kind, place, name]
            seen[kind, place, name] += 1
            for field, nets in fields.items():
                full_name = f"{self.path}{name}{f'#{repeat}' if repeat else ''}{field}"
                found[Point(kind, self.home, self.component, *place, full_name)] = nets
        return found

    def _signals(self, netlist, signals):
        places = SignalDict()
        for statements in self.fragment.statements.values():
            for assignment in _assignments(statements):
                for signal in assignment.lhs._lhs_signals():
                    is_late = assignment.src_loc == _NOWHERE  # as `m.next` is
                    places.setdefault(signal, signal.src_loc if is_late else assignment.src_loc)
        for signal, nets in signals:
            if signal in places:
                yield "signal", places[signal], signal.name, _by_field(netlist, signal, nets)
            else:
                memory = netlist.cells[netlist.cells[nets[0].cell].memory]
                yield "signal", memory.src_loc, f"{memory.name}__read", _by_field(netlist, signal, nets)


def _owners(fragment, outer):
    """One for each module of the netlist, in its order. Modules of a bench, or of a slot's core, have none."""
    makers = (type(origin).elaborate for origin in fragment.origins or ())
    maker = next((maker for maker in makers if not maker.__module__.startswith("amaranth.")), None)
    if maker:
        home = _file_of(maker.__module__)
        outer = home and _Owner(fragment, home, maker.__qualname__.removesuffix(".elaborate"))
    yield outer
    for part, name, place in fragment.subfragments:
        if type(part) is Fragment:
            yield from _owners(part, outer and outer.of_part(part, name or "part", place))


def _assignments(statements):
    for statement in statements:
        if isinstance(statement, Assign):
            yield statement
        elif isinstance(statement, Switch):
            for _, inner, _ in statement.cases:
                yield from _assignments(inner)


def _driven_signals(netlist):
    """For each module, the signals that its logic drives, with those nets. Other names of a net are aliases."""
    names = {}
    for late, net in netlist.connections.items():
        if net.is_cell:
            names.setdefault(net, netlist.late_to_signal[late][0])
    copies = _copies(netlist)
    modules = [{} for _ in netlist.modules]
    for net, signal in names.items():
        source = copies.get(net, net)
        if source.is_const or (source != net and source in names) or not signal.name:
            continue
        cell = netlist.cells[source.cell]
        if not isinstance(cell, nir.Top | nir.Instance):
            modules[cell.module_idx].setdefault(id(signal), (signal, []))[1].append(net)
    return [list(signals.values()) for signals in modules]


def _copies(netlist):
    """A signal that is assigned field by field is a cell, some of whose bits may be plain copies of other nets."""
    found = {}
    for index, cell in enumerate(netlist.cells):
        if isinstance(cell, nir.AssignmentList):
            sources = list(cell.default)
            for each in cell.assignments:
                width = len(each.value)
                sources[each.start : each.start + width] = each.value if each.cond == 1 else [None] * width
            found |= {nir.Net.from_cell(index, bit): net for bit, net in enumerate(sources) if net is not None}
    return found


def _by_field(netlist, signal, nets):
    """Bits count from the start of their innermost field, which keeps its name when another changes its width."""
    left, found = set(nets), {}
    for path, field in sorted(netlist.signal_fields[signal].items(), key=lambda item: -len(item[0])):
        for bit, net in enumerate(field.value):
            if net in left:
                left.remove(net)
                found.setdefault("".join(f".{step}" for step in path), {})[bit] = net
    return found


def _choices(netlist, module):
    """The arms of If, Switch, FSM and indexing by a value, and every Mux. The reset that Amaranth adds is no choice."""
    for index in module.cells:
        cell = netlist.cells[index]
        if isinstance(cell, nir.Operator) and cell.operator == "m":
            yield "mux", cell.src_loc, "mux", {"": {0: cell.inputs[0][0]}}
        elif isinstance(cell, nir.PriorityMatch) and not _is_reset(netlist, cell):
            for bit, match in enumerate(cell.inputs):
                place = netlist.cells[match.cell].src_loc if match.is_cell else None
                name = "arm" if match.is_cell else "else"
                yield "arm", place or cell.src_loc, name, {"": {0: nir.Net.from_cell(index, bit)}}


def _is_reset(netlist, choice):
    if len(choice.inputs) != 1 or not choice.inputs[0].is_cell:
        return False
    start, _ = netlist.top.ports_i["rst"]
    return netlist.cells[choice.inputs[0].cell].value == (nir.Net.from_cell(0, start),)
