"""Puts a statement's operands in the place of `$0`, `$1`... in a template of the library."""

from __future__ import annotations

import functools
from collections.abc import Callable

from baikal.ptx import lexer, parser, syntax
from baikal.ptx.errors import MalformedError
from baikal.ptx.lowering.context import LIBRARY
from baikal.ptx.lowering.scopes import Binding, Registers, Scope
from baikal.ptx.syntax import SINK, Address, Integer, Name, Operand, Pair, Statement, Vector


@functools.lru_cache(maxsize=4096)
def parse(text: str) -> syntax.Scope:
    return parser.parse_body(LIBRARY, lexer.clean(LIBRARY, text), 1)


def bind(scope: Scope, key: str, operand: Operand, lookup: Callable[[str], Binding]) -> Operand:
    """Makes `key` and its parts stand for an operand. Its names are renamed, so that the template cannot hide them."""

    def part(index: int, item: Operand) -> Operand:
        return bind(scope, f"{key}_{index}", item, lookup)

    match operand:
        case Name(name, negated, offset) if operand != SINK:
            scope.names[key] = binding = lookup(name)
            if isinstance(binding, Registers):
                scope.names.update((f"{key}_{index}", each) for index, each in enumerate(binding.parts))
            operand = Name(key, negated, offset)
        case Vector(items):
            operand = Vector(tuple(part(index, item) for index, item in enumerate(items)))
        case Pair(first, second):
            operand = Pair(part(0, first), part(1, second))
        case Address(base, offset, rest):
            part(0, Name(base, False, offset) if base else Integer(offset))
            operand = Address(base and f"{key}_0", offset, tuple(part(*each) for each in enumerate(rest, 1)))
    scope.substitutes[key] = operand
    return operand


def substitute(statement: Statement, substitutes: dict[str, Operand]) -> Statement:
    opcode, modifiers, operands, guard, line = statement
    if guard and guard.name[0] == "$":
        found = _substituted(guard, substitutes)
        if not isinstance(found, Name):
            raise MalformedError("expected a predicate register")
        guard = found
    return Statement(opcode, modifiers, tuple(_substituted(each, substitutes) for each in operands), guard, line)


def _substituted(operand: Operand, substitutes: dict[str, Operand]) -> Operand:
    if isinstance(operand, Name):
        found = substitutes.get(operand.name, operand)
        if found is operand or not (operand.negated or operand.offset):
            return found
        if isinstance(found, Name):
            return Name(found.name, found.negated != operand.negated, found.offset + operand.offset)
        if isinstance(found, Integer):
            return Integer(int(not found.value) if operand.negated else found.value + operand.offset)
        raise MalformedError("expected a register or a number")
    match operand:
        case Vector(items):
            return Vector(tuple(_substituted(item, substitutes) for item in items))
        case Pair(first, second):
            return Pair(_substituted(first, substitutes), _substituted(second, substitutes))
        case Address(str(base), offset, rest):
            rest = tuple(_substituted(item, substitutes) for item in rest)
            match substitutes.get(base, Name(base)):
                case Name(name, _, more) | Address(name, more):
                    return Address(name, offset + more, rest)
                case Integer(more):
                    return Address(None, offset + more, rest)
            raise MalformedError("expected an address")
    return operand
