"""Divides the graph into kernels. Each stores one value, its root, and computes its other members in registers.

The pass goes from the outputs backwards. A value joins the kernel of its readers if they need each of its elements just
once, and is otherwise the root of a new kernel. Views and conversions are so cheap that they join every reader.

A kernel may have one anchor, a product or a window that sets its loops. Or it may reduce rows, as often as it likes,
with a warp for each row: that makes one kernel of a softmax or a layer normalisation, however the model spells it.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from baikal.onnx.compiler.formulas import FORMULAS
from baikal.onnx.compiler.graph import VIEWS, Graph, Shape, Value, describe
from baikal.onnx.compiler.passes.layouts import Layout
from baikal.onnx.errors import printable

TILED = ("MatMul", "IntConv")
"""Anchors that choose which thread makes which element. The rest of their kernel is an epilogue."""
_ANCHORS = (*TILED, "DirectConv", "Pool", "Reduce")
_MOST_INPUTS = 72
"""Of all of a kernel's members. It bounds the kernel's parameters, and the depth of its expression."""
_SHORTEST_SHARED_ROW = 24
"""A shorter row would leave too many of a warp's threads idle, so one thread reduces it."""
_MANY_ROWS = 256
"""So many strided rows get a thread each instead of a warp, since neighbouring threads then read neighbours."""


class Rows(NamedTuple):
    """A step between a full shape and the one that reducing some of its axes leaves."""

    full: Shape
    reduced: Shape
    widens: bool


class Move(NamedTuple):
    """A step into a primitive that renumbers its input."""

    reader: Value
    position: int


Route = tuple[Rows | Move, ...]
"""The steps from a member's elements to the root's. Two readers with the same route want the same element."""


@dataclass(eq=False)
class Kernel:
    root: Value
    members: list[Value] = field(default_factory=list)
    """From the root backwards."""
    anchor: Value | None = None
    rows: Rows | None = None
    route: Route = ()
    """That of the anchor, or of the elements of the rows."""

    @property
    def reads(self) -> list[Value]:
        return list(dict.fromkeys(x for each in self.members for x in each.inputs if x not in self.members))

    @property
    def name(self) -> str:
        """That of its chief member."""
        reductions = (each for each in reversed(self.members) if each.op == "Reduce")
        others = (each for each in self.members if each.op not in (*VIEWS, "Output"))
        return (self.anchor or next(reductions, None) or next(others, self.root)).name


class _Use(NamedTuple):
    kernel: Kernel
    route: Route
    need: str = ""
    """`stored`, or `factor`: stored, or a view that a GEMM can read through."""


def fuse(graph: Graph, layouts: dict[Value, Layout]) -> list[Kernel]:
    """The kernels, in an order in which they can run."""
    values = graph.values()
    rows_of, kernels = _row_values(values, layouts), []
    uses: dict[Value, dict[_Use, None]] = defaultdict(dict)
    for value in reversed(values):
        if not value.inputs or not value.size:
            continue
        own = list(uses[value])
        if not own or not _joins(value, own, rows_of.get(value)):
            kernels.append(Kernel(value))
            own = [_Use(kernels[-1], ())]
            _claim(value, own[0], rows_of.get(value))
        for use in own:
            if value not in use.kernel.members:
                use.kernel.members.append(value)
            for position, each in enumerate(value.inputs):
                uses[each][_use_of_input(value, position, use, value in rows_of)] = None
    return kernels[::-1]


def listing(graph: Graph, kernels: list[Kernel]) -> str:
    numbers, lines = graph.numbers(), []
    for n, kernel in enumerate(kernels):
        lines += [
            f"kernel {n}: {printable(kernel.name)}",
            *(f"    {describe(x, numbers)}" for x in kernel.members[::-1]),
        ]
    return "\n".join(lines)


def is_reversible(route: Route) -> bool:
    """Whether each element leads to exactly one of the root's."""
    return all(isinstance(step, Move) and step.reader.op in ("Reshape", "Transpose") for step in route)


def _row_values(values: list[Value], layouts: dict[Value, Layout]) -> dict[Value, Rows]:
    """The reductions that a warp shares, and what is computed from them for each row."""
    found = {}
    for value in values:
        if value.op == "Reduce":
            [x], axes = value.inputs, value.options.axes
            innermost = next(axis for axis in reversed(layouts[x].order) if x.shape[axis] > 1)
            if x.size // value.size >= _SHORTEST_SHARED_ROW and (innermost in axes or value.size < _MANY_ROWS):
                found[value] = Rows(x.shape, value.shape, widens=False)
        elif value.op in FORMULAS and (
            rows := [found[x] for x in value.inputs if x in found and x.shape == value.shape]
        ):
            found[value] = rows[0]
    return found


def _joins(value: Value, uses: list[_Use], rows: Rows | None) -> bool:
    needs = {use.need for use in uses}
    if "stored" in needs:
        return False
    if "factor" in needs:
        return value.op == "Patches" or (value.op == "Reshape" and value.inputs[0].op not in VIEWS)
    if any(sum(len(each.inputs) for each in use.kernel.members) > _MOST_INPUTS for use in uses):
        return False
    widens = value.op == "Cast" and value.dtype.itemsize >= value.inputs[0].dtype.itemsize
    if value.op in (*VIEWS, "Dequantize") or widens:
        return True
    return len(uses) == 1 and _claim(value, uses[0], rows)


def _claim(value: Value, use: _Use, rows: Rows | None) -> bool:
    """Gives the kernel the loops that the value needs, unless it has others or would compute an element twice."""
    kernel, route = use.kernel, use.route
    is_repeated = any(map(_repeats, route))
    if rows and (is_repeated or value.op == "Reduce"):
        route = _prefixed(rows, route)
        if kernel.anchor or not is_reversible(route[1:] if route[:1] == (rows,) else route):
            return False
        if kernel.rows and (kernel.rows, kernel.route) != (rows, route):
            return False
        kernel.rows, kernel.route = rows, route
    elif is_repeated:
        return False
    elif value.op in _ANCHORS:
        if kernel.anchor or kernel.rows or (value.op in TILED and not is_reversible(route)):
            return False
        kernel.anchor, kernel.route = value, route
    return True


def _repeats(step: Rows | Move) -> bool:
    if isinstance(step, Rows):
        return step.widens
    reader = step.reader
    grows = reader.size > reader.inputs[step.position].size
    return reader.op in ("DirectConv", "Pool") or (grows and reader.op != "Concat")


def _use_of_input(value: Value, position: int, use: _Use, is_by_rows: bool) -> _Use:
    shape = value.inputs[position].shape
    if value.op in FORMULAS:
        route = use.route if shape == value.shape else _prefixed(Rows(value.shape, shape, widens=True), use.route)
    elif value.op == "Reduce" and is_by_rows:
        route = _prefixed(Rows(shape, value.shape, widens=False), use.route)
    else:
        route = (Move(value, position), *use.route)
    need = {"MatMul": "factor", "IntConv": "stored", "Patches": "stored"}.get(value.op, use.need)
    return _Use(use.kernel, route, need)


def _prefixed(step: Rows, route: Route) -> Route:
    """Reducing rows and broadcasting over them cancel, so that `x - mean(x)` reads `x` by one route."""
    return route[1:] if route[:1] == (step._replace(widens=not step.widens),) else (step, *route)
