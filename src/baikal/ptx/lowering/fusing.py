"""Chooses the products that are fused into the sums that use them, as NVIDIA's assembler does.

PTX lets a `mul` and an `add` or `sub` that name no rounding mode become one `fma`, and does not say when. That rounds
once and not twice, so the choice shows in the results. The rules are those of recordings (docs/design/assembler.md):

1. A product is a candidate if all its users are such sums, of its type and with its `.ftz`. Copies and negations in
   between do not count. The sums must be in the product's block, unless one of its factors is a constant.
2. A sum takes a candidate that has no other user; of two, its first operand. Packed halves skip this step.
3. The other sums, in order, each take the candidate that has fewer users, or else the first. The one that is passed
   over stays fused where it has been, and is no candidate from then on.

    p = mul a, b                  q = mul c, d
    q = mul c, d                  s = fma a, b, q
    s = add p, q         ->       t = fma -a, b, q
    t = sub q, p

It works on statements, because an f64 or a half is no longer recognisable once the library has expanded it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from baikal.ptx import ir, syntax
from baikal.ptx.lowering.scopes import Register
from baikal.ptx.lowering.sketch import SYMBOL, Sketch, has_directed_rounding
from baikal.ptx.syntax import TYPE_BITS, Statement

_TYPES = frozenset(("f16", "f16x2", "bf16", "bf16x2", "f32", "f64"))
ONE = {"f16": 0x3C00, "bf16": 0x3F80, "f32": 0x3F80_0000, "f64": 0x3FF0 << 48}
"""A product with 1 or -1 of these types is a copy or a negation."""
_HALF_SIGNS = {"f16": 0x8000, "f16x2": 0x8000_8000, "bf16": 0x8000, "bf16x2": 0x8000_8000}
_OPAQUE = "neg.bf16x2"
"""The one negation that ptxas does not look through."""
_PLAIN_QUOTIENT = "div.approx.ftz.f32"
_QUOTIENTS = (_PLAIN_QUOTIENT, "div.approx.f32", "div.full.ftz.f32", "div.full.f32")
FACTORS = ("first", "second")
"""What a `template` calls the product's factors."""


@dataclass(eq=False)
class Product:
    """A `mul`, or an approximate `div`, whose last step is one."""

    statement: Statement
    block: ir.Block | None
    """Where its sums must be. None if they may be anywhere."""
    users: list[ir.Instruction] = field(default_factory=list)
    fused: int = 0
    """Into how many of them."""
    factors: tuple[Register, Register] = field(init=False)
    """Where lowering keeps them for the sums, since the program's own registers may change before those."""

    def __post_init__(self) -> None:
        bits = TYPE_BITS[self.statement.modifiers[-1]]
        self.factors = Register(bits), Register(bits)


class Term(NamedTuple):
    """A value that is a product, or its negation."""

    product: Product
    negated: bool = False


class Fusion(NamedTuple):
    """What a sum becomes: its source `position`, which is 0 or 1, is `term`."""

    term: Term
    position: int


Plan = dict[int, Product | Fusion]
"""By the `id` of a statement, because two statements can be equal."""


def _is(statement: Statement, opcodes: tuple[str, ...], operands: int, *optional: str) -> bool:
    """Whether it is one of some floating-point instructions, with no modifiers but those that are named."""
    if statement.opcode not in opcodes or len(statement.operands) != operands or not statement.modifiers:
        return False
    *others, kind = statement.modifiers
    return kind in _TYPES and all(each in optional for each in others) and not (kind == "f64" and others)


def _is_sum(statement: Statement) -> bool:
    return _is(statement, ("add", "sub"), 3, "ftz", "sat")


def _is_product(statement: Statement) -> bool:
    if statement.opcode == "div":
        return statement.mnemonic in _QUOTIENTS and len(statement.operands) == 3
    return _is(statement, ("mul",), 3, "ftz")


def _format(statement: Statement) -> tuple[str, bool]:
    return statement.modifiers[-1], "ftz" in statement.modifiers


class _Constants:
    """What NVIDIA's assembler knows of values before the kernel runs. It is shown each statement in turn."""

    def __init__(self) -> None:
        self._literals: set[ir.Operand] = set()
        self._banked: set[ir.Operand] = {SYMBOL}
        self._signs_of_ones: dict[ir.Operand, int] = {}

    def is_literal(self, operand: ir.Operand) -> bool:
        return isinstance(operand, int) or operand in self._literals

    def is_constant(self, operand: ir.Operand) -> bool:
        """A literal, or what an instruction can read from a constant bank."""
        return self.is_literal(operand) or operand in self._banked

    def sign_if_one(self, operand: ir.Operand, kind: str) -> int:
        """1 or -1 if the operand is known to be that, else 0."""
        if kind not in ONE:
            return 0
        if isinstance(operand, int):
            return {ONE[kind]: 1, ONE[kind] | 1 << TYPE_BITS[kind] - 1: -1}.get(operand, 0)
        return self._signs_of_ones.get(operand, 0)

    def see(self, instruction: ir.Instruction, statement: Statement) -> None:
        op, operands, modifiers = instruction.op, instruction.operands, set(statement.modifiers)
        folds = op in ("neg", "abs", "cvt", "mov") or (op == "mul" and modifiers & {"f32", "f64"})
        if folds and not has_directed_rounding(statement):
            if all(map(self.is_literal, operands)):
                self._literals.update(instruction.results)
            if op == "cvt" and len(operands) == 1 and "sat" not in modifiers and modifiers:  # as for `__half(1.0)`
                self._signs_of_ones |= dict.fromkeys(
                    instruction.results, self.sign_if_one(operands[0], statement.modifiers[-1])
                )
        banked = (op in ("neg", "abs") and statement.mnemonic != _OPAQUE) or (
            op == "ld" and modifiers & {"param", "const"}
        )
        if banked and all(map(self.is_constant, operands)):
            self._banked.update(instruction.results)


class _Products:
    """Finds a function's products, their users, and its sums."""

    def __init__(self, sketch: Sketch) -> None:
        self.terms: dict[ir.Operand, Term] = {}
        self.sums: dict[ir.Instruction, tuple[Statement, ir.Block]] = {}
        self._constants, passing = _Constants(), set()
        for block in sketch.function.blocks:
            for instruction in block.body:
                if (statement := sketch.statements.get(instruction)) is None:
                    continue
                self._constants.see(instruction, statement)
                if len(instruction.results) != 1 or len(instruction.operands) != len(statement.operands) - 1:
                    continue
                if term := self._passed_on(instruction, statement):
                    self.terms[instruction.results[0]] = term
                    passing.add(instruction)
                elif _is_sum(statement):
                    self.sums[instruction] = statement, block
                elif _is_product(statement) and self._multiplies(instruction, statement):
                    home = None if self._has_constant_factor(instruction, statement) else block
                    self.terms[instruction.results[0]] = Term(Product(statement, home))
        for instruction in sketch.function.instructions():
            for operand in instruction.operands:
                if operand in self.terms and instruction not in passing:
                    self.terms[operand].product.users.append(instruction)

    def _passed_on(self, instruction: ir.Instruction, statement: Statement) -> Term | None:
        """The result, if the statement only copies or negates a product."""
        if statement.mnemonic == _OPAQUE:
            return None
        if _is(statement, ("mul",), 3, "ftz"):
            source, factor = sorted(instruction.operands, key=self._constants.is_literal)
            sign = self._constants.sign_if_one(factor, statement.modifiers[-1])
        elif _is(statement, ("neg",), 2, "ftz") or _is(statement, ("cvt",), 2, "ftz", "f32"):
            source, sign = instruction.operands[0], -1 if statement.opcode == "neg" else 1
        else:
            return None
        if not sign or (term := self.terms.get(source)) is None:
            return None
        kind, flushes = _format(term.product.statement)
        if set(statement.types) != {kind} or ("ftz" in statement.modifiers and not (flushes and kind == "f32")):
            return None
        return Term(term.product, term.negated != (sign < 0))

    def _multiplies(self, instruction: ir.Instruction, statement: Statement) -> bool:
        """Whether a multiplication is left once the obvious has been folded."""
        first, second = (self._constants.sign_if_one(each, statement.modifiers[-1]) for each in instruction.operands)
        if statement.opcode == "div":
            return not (first and statement.mnemonic == _PLAIN_QUOTIENT)
        return not (first or second or self._constants.is_literal(instruction.results[0]))

    def _has_constant_factor(self, instruction: ir.Instruction, statement: Statement) -> bool:
        """Most divisions scale both operands first, by a factor that depends on the divisor."""
        (first, second), known = instruction.operands, self._constants
        if statement.opcode == "mul":
            return known.is_constant(first) or known.is_constant(second)
        return known.is_literal(second) or (known.is_constant(first) and statement.mnemonic == _PLAIN_QUOTIENT)

    def is_candidate(self, product: Product) -> bool:
        if len(set(product.users)) < len(product.users):  # it is added to itself
            return False
        return all(
            (found := self.sums.get(user))
            and _format(found[0]) == _format(product.statement)
            and product.block in (None, found[1])
            for user in product.users
        )


def plan(unit: syntax.Unit, routine: syntax.Routine, body: syntax.Scope, statements: list[Statement]) -> Plan:
    """The sums of a function that become an `fma`, and their products. `statements` are all those of `body`."""
    if not (any(map(_is_product, statements)) and any(map(_is_sum, statements))):
        return {}
    found, chosen = _Products(Sketch(unit, routine, body)), Plan()
    candidates = {each for each in {term.product for term in found.terms.values()} if found.is_candidate(each)}
    for only_user in (True, False):
        for instruction, (statement, _) in sorted(found.sums.items(), key=lambda item: item[1][1].rank):
            if id(statement) in chosen or (only_user and statement.modifiers[-1].endswith("x2")):
                continue
            terms = ((found.terms.get(operand), position) for position, operand in enumerate(instruction.operands))
            offers = [Fusion(term, position) for term, position in terms if term and term.product in candidates]
            offers.sort(key=lambda offer: len(offer.term.product.users))
            if not offers or (only_user and len(offers[0].term.product.users) > 1):
                continue
            product = offers[0].term.product
            product.fused += 1
            chosen[id(statement)], chosen[id(product.statement)] = offers[0], product
            candidates.difference_update(offer.term.product for offer in offers[1:])
    return chosen


def template(statement: Statement, fusion: Fusion) -> str:
    """The `fma` that takes a sum's place, in the manner of the library's templates."""
    kind, subtracts = statement.modifiers[-1], statement.opcode == "sub"
    bits = TYPE_BITS[kind]

    def signed(name: str, source: str, negates: bool) -> str:
        if negates and kind in _HALF_SIGNS:  # `neg` would go through f32
            return f"xor.b{bits} {name}, {source}, {_HALF_SIGNS[kind]};"
        return f"{'neg' if negates else 'mov'}.{f'b{bits}' if kind in _HALF_SIGNS else kind} {name}, {source};"

    return f"""
        .reg .b{bits} a, c;
        {signed("a", FACTORS[0], fusion.term.negated != (subtracts and fusion.position == 1))}
        {signed("c", f"${2 - fusion.position}", subtracts and fusion.position == 0)}
        fma.rn.{".".join(statement.modifiers)} $0, a, {FACTORS[1]}, c;
    """
