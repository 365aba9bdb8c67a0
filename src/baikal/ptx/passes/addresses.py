"""Addressing-mode selection: folds arithmetic into an access, whose address is `(a << scale) + b + offset`.

As in LLVM's matcher of addressing modes, the address is a sum of terms. One term after another is replaced by the terms
that it was computed from, for as long as the sum still fits those fields.

    v1 = shl v0, 2
    v2 = add %base, v1       ->      v4 = ld.scale=2 v0, %base, 16
    v3 = add v2, 16
    v4 = ld v3, 0, 0
"""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from baikal.arch.modifiers import MAX_SCALE
from baikal.ptx import ir
from baikal.ptx.ir import WORD_MASK, Function, Instruction, Operand

_STEPS = 12


class _Term(NamedTuple):
    operand: Operand
    scale: int


def fold_addresses(function: Function) -> None:
    carried = {
        operand
        for block in function.blocks
        for phi in block.phis
        for source, operand in zip(block.predecessors, phi.operands)
        if block.dominates(source)
    }
    for block in function.blocks:
        for instruction in block.body:
            if instruction.op in ir.ACCESSES:
                _fold(instruction, carried)


def _parts(term: _Term) -> list[_Term] | None:
    """The terms of which this one is the sum."""
    source = ir.definition(term.operand)
    if source.op not in ("add", "or", "shl") or source.modifiers:
        return None
    a, b = source.operands
    if source.op == "shl":
        return [_Term(a, term.scale + b)] if isinstance(b, int) else None
    if source.op == "or" and ir.ones(a) & ir.ones(b):
        return None
    return [_Term(a, term.scale), _Term(b, term.scale)]


def _fits(terms: list[_Term]) -> bool:
    """Only `a` is scaled, and only `a` can be a special register."""
    first = [scale for operand, scale in terms if scale or ir.is_special(operand)]
    return len(terms) <= 2 and len(first) <= 1 and max(first, default=0) <= MAX_SCALE


def _fold(access: Instruction, carried: Container[Operand]) -> None:
    """The values that go round a loop are left whole: using their parts would keep the last round's alive."""
    offset, terms = 0, [_Term(operand, 0) for operand in access.operands[: ir.DATA]]
    for _ in range(_STEPS):
        offset += sum(operand << scale for operand, scale in terms if isinstance(operand, int))
        terms = [term for term in terms if not isinstance(term.operand, int)]
        choices = [
            [*terms[:index], *terms[index + 1 :], *parts]
            for index, term in enumerate(terms)
            if term.operand not in carried and (parts := _parts(term))
        ]
        fitting = (each for each in choices if _fits([term for term in each if not isinstance(term.operand, int)]))
        if (expanded := next(fitting, None)) is None:
            break
        terms = expanded
    offset += sum(operand << scale for operand, scale in terms if isinstance(operand, int))
    terms = [term for term in terms if not isinstance(term.operand, int)]
    terms.sort(key=lambda term: (not term.scale, not ir.is_special(term.operand)))
    (a, scale), (b, _) = [*terms, _Term(0, 0), _Term(0, 0)][:2]
    access.operands[: ir.DATA] = a, b, offset & WORD_MASK
    access.modifiers = access.modifiers.but(scale=scale)
