"""A function's statements in SSA form, before any of them is lowered: which statement reads the result of which.

Each statement becomes one instruction, whose `op` is its opcode and whose operands are the registers that it reads.
Copies vanish. The blocks are those that NVIDIA's assembler sees, which differ from ours in two ways: a guard makes no
branch, and a few instructions do, such as a division. Whatever is malformed is left for lowering to refuse.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from baikal.ptx import ir, literals, syntax
from baikal.ptx.errors import MalformedError
from baikal.ptx.lowering.builder import Builder
from baikal.ptx.lowering.scopes import ELEMENTS, Activation, Register, Registers, Scope, register_of
from baikal.ptx.passes.dead import straighten
from baikal.ptx.passes.ssa import construct_ssa
from baikal.ptx.syntax import Address, Declaration, Float, Integer, Label, Name, Pair, Statement, Targets, Vector

SYMBOL = ir.Input("symbol")
"""Stands for every name that is no register: a variable, a kernel's parameter, a special register."""

_NO_RESULT = frozenset(("bar", "barrier", "nanosleep", "stackrestore"))
"""Their first operand is a source, unless they reduce. That of a store, a `red` or a `cp` is an address."""
_FRACTION_BITS = {"f32": 23, "f64": 52}
_REMOVABLE = frozenset(
    ("add", "sub", "mul", "fma", "neg", "abs", "min", "max", "mov", "cvt", "selp", "setp", "phi", "guard")
)


def has_directed_rounding(statement: Statement) -> bool:
    """NVIDIA's assembler folds fewer such statements than those that round to nearest."""
    return not {"rz", "rm", "rp"}.isdisjoint(statement.modifiers)


def _ends_block(statement: Statement) -> bool:
    """Whether NVIDIA's assembler fuses nothing across a statement that is no branch."""
    opcode, modifiers = statement.opcode, statement.modifiers
    if opcode in ("call", "membar", "fence"):
        return True
    if opcode == "bfind":
        return "u64" in modifiers or "s64" in modifiers
    if opcode not in ("div", "rem", "rcp", "sqrt", "rsqrt"):
        return False
    if "approx" in modifiers or "full" in modifiers:
        return "f64" in modifiers and "ftz" not in modifiers
    return "u32" not in modifiers


def _literals_spare_branch(statement: Statement, sources: list[ir.Operand]) -> bool:
    """Whether ptxas makes no branch after all. A float's branch leads to the rare cases, so it must be normal."""
    if not (sources and all(isinstance(each, int) for each in sources)):
        return False
    kind, bits = statement.modifiers[-1] if statement.modifiers else "", sources[0]
    if kind not in _FRACTION_BITS or statement.opcode == "rsqrt":
        return True
    if statement.opcode == "div" or (kind == "f64" and has_directed_rounding(statement)):
        return False
    assert isinstance(bits, int)
    exponents = 1 << syntax.TYPE_BITS[kind] - 1 - _FRACTION_BITS[kind]
    negative, exponent = divmod(bits >> _FRACTION_BITS[kind], exponents)
    return 0 < exponent < exponents - 1 and not (negative and statement.opcode == "sqrt")


class Sketch:
    def __init__(self, unit: syntax.Unit, routine: syntax.Routine, body: syntax.Scope) -> None:
        self.function = ir.Function(routine.name)
        self.statements: dict[ir.Instruction, Statement] = {}
        self._builder, after = Builder(self.function), ir.Block()
        scope = Scope(Activation(unit, False, after))
        if not routine.entry:
            for declared in (*routine.results, *routine.parameters):
                self._declare(declared, scope)
        self._walk(body.items, Scope(scope.activation, scope))
        self._builder.enter(after)
        self._builder.finish("ret", self._read([Name(each.name) for each in routine.results], scope))
        construct_ssa(self.function)
        straighten(self.function)
        self._drop_dead_code()

    def _walk(self, items: list[syntax.Item], scope: Scope) -> None:
        for item in items:
            if isinstance(item, Label | Targets):
                scope.names[item.name] = ir.Block() if isinstance(item, Label) else item
        for item in items:
            if isinstance(item, Statement):
                (self._branch if item.opcode in ("bra", "brx", "ret", "exit", "trap") else self._add)(item, scope)
            elif isinstance(item, Declaration):
                self._declare(item, scope)
            elif isinstance(item, Label):
                if isinstance(block := scope.names[item.name], ir.Block) and not block.successors:
                    self._builder.enter(block)
            elif isinstance(item, syntax.Scope):
                self._walk(item.items, Scope(scope.activation, scope))

    @staticmethod
    def _declare(declared: Declaration, scope: Scope) -> None:
        """A variable in memory is taken for a register that nothing writes, since all that counts is that it varies."""
        if declared.count is None:
            scope.names.setdefault(declared.name, register_of(declared))
        else:
            scope.families[declared.name] = declared

    def _branch(self, statement: Statement, scope: Scope) -> None:
        names = [each.name for each in statement.operands[-1:] if isinstance(each, Name)]
        if names and isinstance(table := scope.find(names[0]), Targets):
            names = [*table.labels]
        found = [scope.activation.after] if statement.opcode == "ret" else map(scope.find, names)
        targets = dict.fromkeys(each for each in found if isinstance(each, ir.Block))
        sources, following = self._read([*statement.operands[:-1], statement.guard], scope), ir.Block()
        if statement.guard:
            targets[following] = None
        op = "jump" if statement.opcode == "bra" and len(targets) == 1 else "branch"
        self._builder.finish(op, sources, *targets, then=following)

    def _add(self, statement: Statement, scope: Scope) -> None:
        builder, operands = self._builder, statement.operands
        first = operands[0] if operands else None
        writes = not isinstance(first, Address) and (statement.opcode not in _NO_RESULT or "red" in statement.modifiers)
        written = [each for each in _parts(first, scope) if isinstance(each, Register)] if writes else []
        sources = self._read(list(operands[writes:]), scope, ("b32", *statement.types)[-1])
        if statement.opcode == "mov" and isinstance(first, Name) and len(written) == len(sources) == 1:
            results = sources
        else:
            results = [*builder.emit(statement.opcode, [ir.Value() for _ in written], sources)]
            self.statements[builder.block.body[-1]] = statement
        guard = self._read([statement.guard], scope)
        if guard and not written:
            builder.emit("await", [], guard)
        for register, result in zip(written, results):
            builder.write(register, builder("guard", result, builder.read(register), *guard) if guard else result)
        if _ends_block(statement) and not _literals_spare_branch(statement, sources):
            following = ir.Block()
            builder.finish("branch", [], following, then=following)

    def _read(self, operands: list[syntax.Operand | None], scope: Scope, kind: str = "b32") -> list[ir.Operand]:
        """A literal is its bits as a value of the type `kind`, which may be more than a word."""
        values: list[ir.Operand] = []
        for part in (part for operand in operands for part in _parts(operand, scope)):
            values.append(self._builder.read(part) if isinstance(part, Register) else SYMBOL)
            if isinstance(part, Integer | Float):
                with contextlib.suppress(MalformedError):
                    values[-1] = literals.bits_of(part, kind)
        return values

    def _drop_dead_code(self) -> None:
        """As `passes.dead` does, but by PTX's opcodes, and only for those that may read a product."""
        pending = [each for each in self.function.instructions() if each.op not in _REMOVABLE]
        live = set(pending)
        while pending:
            for operand in pending.pop().operands:
                if (source := ir.definition(operand)) not in live:
                    live.add(source)
                    pending.append(source)
        for block in self.function.blocks:
            block.phis, block.body = ([each for each in part if each in live] for part in (block.phis, block.body))


def _parts(operand: syntax.Operand | None, scope: Scope) -> Iterator[Register | Integer | Float | None]:
    """The registers and literals in an operand, and None for each other name."""
    if isinstance(operand, Name):
        found = scope.find(operand.name)
        if found is None and "." in operand.name:
            stem, _, element = operand.name.rpartition(".")
            found = scope.find(stem)  # a vector's element, or a video instruction's selector
            if isinstance(found, Registers) and ELEMENTS.get(element, 4) < len(found.parts):
                found = found.parts[ELEMENTS[element]]
        yield from found.parts if isinstance(found, Registers) else [found if isinstance(found, Register) else None]
    elif isinstance(operand, Integer | Float):
        yield operand
    elif isinstance(operand, Vector | Pair):
        for item in operand.items if isinstance(operand, Vector) else operand:
            yield from _parts(item, scope)
    elif isinstance(operand, Address):
        for item in (Name(operand.base or ""), *operand.rest):
            yield from _parts(item, scope)
