"""Text for people: the listing of a kernel, and a function at any stage of its assembly."""

from __future__ import annotations

import enum
from collections.abc import Iterable

from baikal.arch import encoding, kernel
from baikal.arch.kernel import Kernel
from baikal.ptx import ir
from baikal.ptx.machine.steps import Code, Label


def listing(assembled: Kernel) -> str:
    """A `>` marks each instruction before which the warp looks for threads to join."""
    stack = " and a stack" * assembled.recursive
    lines = [
        f"{assembled.name}: {assembled.registers} registers, {assembled.shared_bytes} bytes of shared memory,"
        f" {assembled.local_bytes} bytes of local memory{stack}",
        *(f"  c[{index}] = {_constant(constant)}" for index, constant in enumerate(assembled.constants)),
    ]
    places = {line.pc: f"// {line}" for line in assembled.lines}
    for pc, instruction in enumerate(encoding.decode(assembled.code)):
        lines.append(f"{pc:#7x} {'>' if instruction.join else ' '} {instruction!s:<64} {places.get(pc, '')}".rstrip())
    return "\n".join(lines) + "\n"


def _constant(constant: object) -> str:
    match constant:
        case kernel.Literal(value):
            return f"{value:#x}"
        case kernel.ParameterWord(offset):
            return f"parameter[{offset}]"
        case kernel.ParameterPointer(offset):
            return f"pointer[{offset}]"
        case kernel.SymbolAddress(name, addend):
            return f"&{name}" + f"{addend:+}" * bool(addend)
        case enum.Enum():
            return f"%{constant.name.lower()}"
        case ir.Function():
            return constant.name
    return f"%{constant}"


class _Names:
    """Numbers values, blocks and labels in the order in which they appear."""

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}

    def __call__(self, thing: object) -> str:
        if isinstance(thing, ir.Value):
            thing = ir.resolve(thing)
        if isinstance(thing, ir.Input):
            return _constant(thing.what)
        if isinstance(thing, int):
            return str(thing) if thing < 1024 else f"{thing:#x}"
        if isinstance(thing, ir.Value | ir.Block | Label):
            prefix = thing.kind.value if isinstance(thing, ir.Value) else "L"
            return f"{prefix}{self._numbers.setdefault(thing, len(self._numbers))}"
        return str(thing)

    def each(self, things: Iterable[object]) -> str:
        return ", ".join(map(self, things))


def _mnemonic(op: str, modifiers: ir.Modifiers) -> str:
    return ".".join([op, *(name if value == 1 else f"{name}={value}" for name, value in modifiers.items())])


def function_text(function: ir.Function) -> str:
    name, lines = _Names(), [f"{function.name}:"]
    for block in function.blocks:
        lines.append(f"{name(block)}:" + f"  // from {name.each(block.predecessors)}" * bool(block.predecessors))
        for each in block.instructions if block.end.op else block.body:
            operands = [*each.operands, *(block.successors if each is block.end else ())]
            results = f"{name.each(each.results)} = " * bool(each.results)
            lines.append(f"    {results}{_mnemonic(each.op, each.modifiers)} {name.each(operands)}".rstrip())
    return "\n".join(lines) + "\n"


def code_text(function: ir.Function, code: Code) -> str:
    name, lines = _Names(), [f"{function.name}:"]
    for step in code:
        if isinstance(step, Label):
            lines.append(f"{name(step)}:")
            continue
        guard = "" if step.guard is None else f"@{'!' * step.negated}{name(step.guard)} "
        fields = ", ".join(f"{key}={name(field)}" for key, field in step.fields.items())
        lines.append(f"    {guard}{_mnemonic(step.op, step.modifiers)} {fields}".rstrip())
    return "\n".join(lines) + "\n"
