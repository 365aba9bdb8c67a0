"""Branches, returns and traps."""

from __future__ import annotations

from baikal.arch.services import Trap
from baikal.ptx import ir
from baikal.ptx.lowering.site import Site, native
from baikal.ptx.syntax import Name, Operand, Targets


def _label(site: Site, operand: Operand) -> ir.Block:
    if isinstance(operand, Name) and isinstance(block := site.binding(operand.name), ir.Block):
        return block
    raise site.malformed("expected a label")


@native("bra.uni? target")
def branch(site: Site) -> None:
    """`.uni` is only a promise, and is ignored."""
    site.emit.finish("jump", [], _label(site, site.operands[0]))


def yielding_branch(site: Site) -> None:
    """`bra.yield`, which only the library may use."""
    site.emit.emit("poll", [], [])
    branch(site)


@native("brx.idx.uni? index, targets")
def branch_by_table(site: Site) -> None:
    emit, name = site.emit, site.operands[1]
    if not (isinstance(name, Name) and isinstance(targets := site.binding(name.name), Targets)):
        raise site.malformed("expected the name of a .branchtargets list")
    site.body.context.count(len(targets.labels))
    numbers: dict[ir.Block, int] = {}
    table = tuple(numbers.setdefault(_label(site, Name(label)), len(numbers)) for label in targets.labels)
    if len(numbers) == 1:  # only a jump's edge is known to have room for its successor's copies
        emit.finish("jump", [], *numbers)
        return
    index = emit("min", site.source(0), len(table) - 1)
    emit.block.finish(ir.Instruction("switch", [ir.Value()], [index], emit.place, ir.modifiers(table=table)), *numbers)
    emit.start(ir.Block())


@native("ret.uni?", "exit")
def leave(site: Site) -> None:
    after = site.scope.activation.after
    if after and site.statement.opcode == "ret":
        site.emit.finish("jump", [], after)
    else:
        site.emit.finish("exit", [])


@native("trap", "brkpt")
def trap(site: Site) -> None:
    site.emit.finish("trap", [int(Trap.PROGRAM)])
