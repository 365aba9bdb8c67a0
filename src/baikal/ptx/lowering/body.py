"""Walks a function's statements: scopes, guards, the library's templates, and the bodies of inlined functions."""

from __future__ import annotations

import re
from collections.abc import Iterator

from baikal.ptx import ir, library, syntax
from baikal.ptx.errors import LimitError, MalformedError, PtxError, UnsupportedError
from baikal.ptx.lowering import control, fusing, machine, special, templates
from baikal.ptx.lowering.builder import Builder
from baikal.ptx.lowering.context import LIBRARY, Context
from baikal.ptx.lowering.scopes import (
    ELEMENTS,
    Activation,
    Argument,
    Binding,
    Register,
    Registers,
    Scope,
    SpecialRegister,
    Storage,
    register_of,
)
from baikal.ptx.lowering.site import Lowering, Site, find_native
from baikal.ptx.syntax import Declaration, Label, Name, Statement, Targets

MAX_ARGUMENT_BYTES = 32 << 10
MAX_LOCAL_BYTES = 512 << 10
_SELECTOR = re.compile(r"\.[bh]\d+$")
_POLLING = frozenset(("atom", "mbarrier"))
"""A loop around the library's version of one of these may be waiting for another thread."""
_TEMPLATES = Activation(syntax.Unit(LIBRARY), True, None)


def statements(scope: syntax.Scope) -> Iterator[Statement]:
    for item in scope.items:
        if isinstance(item, Statement):
            yield item
        elif isinstance(item, syntax.Scope):
            yield from statements(item)


def check_argument(declared: Declaration) -> None:
    if declared.space not in ("reg", "param"):
        raise MalformedError(f"{declared.name} must be a .reg or a .param")
    if not 0 < declared.size_bytes <= MAX_ARGUMENT_BYTES:
        raise LimitError(f"{declared.name} must have 1 to {MAX_ARGUMENT_BYTES:,} bytes")


class Body:
    """Lowers the statements of one function, and of all that is inlined or expanded in it."""

    def __init__(self, context: Context, function: ir.Function) -> None:
        self.context, self.function, self.builder = context, function, Builder(function)
        self._frame: dict[Declaration, Storage] = {}

    def walk(self, items: list[syntax.Item], scope: Scope) -> None:
        file, in_library = scope.activation.unit.file, scope.activation.library
        line = 0
        self.context.count(len(items))
        try:
            for item in items:
                if isinstance(item, Label | Targets):
                    line = item.line if isinstance(item, Label) else line
                    if item.name in scope.names:
                        raise MalformedError(f"{item.name} is defined twice")
                    scope.names[item.name] = ir.Block() if isinstance(item, Label) else item
            for item in items:
                if isinstance(item, Statement):
                    line = item.line
                    if not in_library:
                        self.builder.place = ir.Place(file, line)
                    self._guarded(templates.substitute(item, scope.substitutes) if scope.substitutes else item, scope)
                elif isinstance(item, Declaration):
                    line = item.line
                    self.declare(item, scope)
                elif isinstance(item, Label):
                    block = scope.names[item.name]
                    assert isinstance(block, ir.Block)
                    self.builder.enter(block)
                elif isinstance(item, syntax.Scope):
                    self.walk(item.items, Scope(scope.activation, scope, substitutes=scope.substitutes))
        except PtxError as error:
            raise error if in_library else error.at(file, line) from None

    def declare(self, declared: Declaration, scope: Scope) -> Binding | None:
        if declared.name in (scope.names if declared.count is None else scope.families):
            raise MalformedError(f"{declared.name} is defined twice")
        binding: Binding
        if declared.count is not None:
            scope.families[declared.name] = declared
            return None
        if declared.space == "reg":
            binding = register_of(declared)
            if scope.activation.library and isinstance(binding, Register):
                self.builder.write(binding, ir.UNDEFINED)  # so that it is not taken to be live from the start
        elif declared.space == "param":
            check_argument(declared)
            self.context.count(declared.size_bytes // 4)
            binding = Argument(tuple(ir.Variable() for _ in range(0, declared.size_bytes, 4)), declared.scalar_bytes)
            for word in binding.words:
                self.builder.write(word, 0)
        elif declared.space == "local":
            binding = self.allocate(declared)
        elif declared.space == "shared" and scope.activation.library:
            binding = self.context.reserve_shared(declared)
        else:
            binding = self.context.storage(declared)
        scope.names[declared.name] = binding
        return binding

    def allocate(self, declared: Declaration) -> Storage:
        """Room in the function's frame. The copies of an inlined function are never active at once, and share it."""
        if declared in self._frame:
            return self._frame[declared]
        function = self.function
        offset = ir.aligned(function.frame_bytes, max(declared.alignment, 4))
        function.frame_bytes = offset + ir.aligned(declared.size_bytes, 4)
        function.frame_alignment = max(function.frame_alignment, declared.alignment)
        if function.frame_bytes > MAX_LOCAL_BYTES:
            raise LimitError(f"with {declared.name}, a thread has more than {MAX_LOCAL_BYTES:,} bytes of local memory")
        address = ir.Value()  # computed on entry, since a branch may pass the declaration by
        function.blocks[0].body.append(ir.Instruction("add", [address], [function.frame, offset], self.builder.place))
        return self._frame.setdefault(declared, Storage("local", address, declared.scalar_bytes))

    def lookup(self, scope: Scope, name: str) -> Binding:
        if (found := scope.find(name)) is not None:
            return found
        if name in special.READERS:
            return SpecialRegister(name)
        stem, _, element = name.rpartition(".")
        if isinstance(whole := scope.find(stem), Registers) and ELEMENTS.get(element, 4) < len(whole.parts):
            return whole.parts[ELEMENTS[element]]
        if (found := self.context.global_name(scope.activation.unit, name)) is not None:
            return found
        if "cluster" in name and name[0] == "%":
            raise UnsupportedError(f"the special register {name} is not supported")
        raise MalformedError(f"{name} is not declared")

    def _guarded(self, statement: Statement, scope: Scope) -> None:
        """A guard becomes a branch. If-conversion makes it a guard again, once registers have been chosen."""
        lower, types = find_native(statement.opcode, statement.modifiers, len(statement.operands))
        site, builder = Site(self, scope, statement, types), self.builder
        if statement.opcode == "native" and scope.activation.library:
            lower = machine.lower
        elif scope.activation.library and statement.mnemonic == "bra.yield":
            lower = control.yielding_branch
        after = None
        if statement.guard:
            taken, after = ir.Block(), ir.Block()
            condition = site.read(Name(statement.guard.name), "pred")
            successors = (after, taken) if statement.guard.negated else (taken, after)
            builder.finish("branch", [condition], *successors, then=taken)
        if self.context.watcher and not scope.activation.library:
            self.context.watcher.precede(builder, statement, scope)
        match self.context.fusions.get(id(statement)):
            case None:
                (lower or self._expand)(site)
            case fusing.Product() as product:
                self._keep_factors(site, product, lower or self._expand)
            case fusing.Fusion() as fusion:
                factors = dict[str, Binding](zip(fusing.FACTORS, fusion.term.product.factors))
                self._walk_template(site, fusing.template(statement, fusion), Scope(_TEMPLATES, names=factors))
        if self.context.watcher and not scope.activation.library:
            self.context.watcher.follow(builder, statement, scope)
        if after:
            builder.enter(after)

    def _keep_factors(self, site: Site, product: fusing.Product, lower: Lowering) -> None:
        """The product itself is computed only if it is needed, since an f64's is a call, which no pass removes."""
        factors, divides = [site.source(1), site.source(2)], site.statement.opcode == "div"
        if divides or product.fused < len(product.users) or self.context.watcher:
            lower(site)
        if divides:  # its template ends in a product, unless it has computed the quotient of literals
            last = ir.definition(quotient := site.source(0))
            factors = last.operands if last.op == "fmul" else [quotient, fusing.ONE["f32"]]
        for register, factor in zip(product.factors, factors):
            self.builder.write(register, factor)

    def _expand(self, site: Site) -> None:
        statement = site.statement
        predicates = frozenset(
            index
            for index, operand in enumerate(site.operands)
            if isinstance(operand, Name) and isinstance(found := site.scope.find(operand.name), Register)
            if found.bits == 1
        )
        text = library.expand(statement, predicates, self.context.units, self.context.variant.fills_shared)
        if text is None:
            count = len(site.operands)
            raise UnsupportedError(f"{statement.mnemonic} with {count} operand{'s' * (count != 1)} is not supported")
        self._walk_template(site, text, Scope(_TEMPLATES))

    def _walk_template(self, site: Site, text: str, scope: Scope) -> None:
        statement, builder = site.statement, self.builder
        for index, operand in enumerate(site.operands):
            if statement.opcode[0] == "v" and isinstance(operand, Name):  # the template sees to selector and sign
                operand = Name(_SELECTOR.sub("", operand.name), operand.negated and statement.opcode != "vmad")
            templates.bind(scope, f"${index}", operand, site.binding)
        place = builder.place
        if statement.opcode in _POLLING and not place.library:
            builder.emit("poll", [], [])
        builder.place = ir.Place(place.file, place.line, True)
        try:
            self.walk(templates.parse(text).items, scope)
        except MalformedError as error:
            raise error if place.library else site.malformed(f"its operands do not fit ({error.cause})") from None
        builder.place = place
