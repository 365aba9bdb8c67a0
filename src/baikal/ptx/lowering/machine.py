"""`native.OP.MODIFIERS`, by which the library names an instruction of the machine."""

from __future__ import annotations

import enum
import functools

from amaranth.lib import data

from baikal.arch.isa import Op
from baikal.arch.opcodes import OPCODES
from baikal.ptx import ir
from baikal.ptx.errors import UnsupportedError
from baikal.ptx.lowering import memory
from baikal.ptx.lowering.site import Item, Site

_ACCESSES = {"atom": memory.atomic, "ldm": memory.load_matrices}
"""These take an address in brackets, and PTX's modifiers."""


@functools.cache
def _decode(name: str, words: tuple[str, ...]) -> tuple[tuple[str, ...], ir.Modifiers]:
    if name not in ir.ARITHMETIC & ir.PURE | ir.GROUPS.keys() | ir.PRODUCTS | {"trap"} or name == "plop":
        raise UnsupportedError(f"native.{name} is not supported")
    opcode = OPCODES[Op[name.upper()]]
    known: dict[str, tuple[str, int]] = {}
    for field, member in data.Layout.cast(opcode.modifiers):
        choices = member.shape if isinstance(member.shape, enum.EnumMeta) else None
        known |= {each.name.lower(): (field, each.value) for each in choices} if choices else {field: (field, 1)}  # type: ignore[var-annotated]
    return opcode.fields, ir.modifiers(**dict(known[word] for word in words))


def lower(site: Site) -> None:
    """A group is a vector of words, or a 64-bit value. `fold` is written like `sfu`.

    The predicates of `add`, `sub` and `mad` are left out, and so are `pa` and the table of a comparison.
    """
    name, *words = site.modifiers
    if name in _ACCESSES:
        _ACCESSES[name](site)
        return
    fields, modifiers = _decode("sfu" if name == "fold" else name, tuple(words))
    if name == "trap":
        site.emit.finish("trap", [site.source(0)])
        return
    sizes, operands = ir.GROUPS.get(name, {}), list[ir.Operand]()
    sources = [field for field in fields if field not in ("d", "pd", "pa") or (name == "selp" and field == "pa")]
    for index, field in enumerate(sources, 1):
        if field in sizes:
            operands += site.words(*_parts(site, index, sizes[field]))
        else:
            operands.append(site.source(index, "pred" if field == "pa" else "b32"))
    if "d" not in fields:
        site.put(site.emit(name, *operands, 1, how=modifiers.but(table=ir.SECOND), kind=ir.PREDICATE), "pred")
    elif "d" in sizes:
        items, kind = _parts(site, 0, sizes["d"])
        site.scatter(items, [*site.emit.emit(name, [ir.Value() for _ in range(sizes["d"])], operands, modifiers)], kind)
    else:
        site.put(site.emit(name, *operands, how=modifiers), "b32")


def _parts(site: Site, index: int, words: int) -> tuple[tuple[Item, ...], str]:
    """The parts of an operand that is a group, and their type."""
    items = site.items(site.operands[index])
    if len(items) not in (words, words // 2):
        raise site.malformed(f"expected an operand of {32 * words} bits")
    return items, "b32" if len(items) == words else "f64"
