"""Allocates a program's functions, callees first, and puts their code together."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from baikal.arch.isa import TRUE
from baikal.arch.services import Trap
from baikal.ptx import ir
from baikal.ptx.ir import Function, Instruction, Program, aligned
from baikal.ptx.machine import branches, spill
from baikal.ptx.machine.allocate import Home, Usage, allocate
from baikal.ptx.machine.linear import Linear
from baikal.ptx.machine.steps import Code, Field, Label, Step
from baikal.ptx.passes.frames import call_groups

Observer = Callable[[str, Function, Code], None]


class Generated(NamedTuple):
    code: Code
    registers: int
    local_bytes: int
    has_stack: bool


class Generator:
    def __init__(self, program: Program, budget: int, observe: Observer) -> None:
        self._program, self._budget, self._observe = program, budget, observe
        self._fixed: dict[ir.Input, Field] = {function.address: Label() for function in program.functions}
        self._fixed[ir.FUNCTION_TABLE] = Label()
        self._reserved = self._reserve()
        self._usage: dict[Function, Usage] = {}
        """With that of all that a function calls."""
        self._local_ends: dict[Function, int] = {}
        self._code: dict[Function, Code] = {}

    def _reserve(self) -> Usage:
        functions = self._program.functions
        written = {each.operands[0] for function in functions for each in function.instructions() if each.op == "write"}
        if any(function.recursive or function.allocates for function in functions):
            written.add(ir.STACK)
        registers = [each for each in (ir.STACK, ir.EXCHANGE) if each in written]
        self._fixed |= {each: Home("r", number) for number, each in enumerate(registers)}
        self._fixed[ir.BALLOT] = Home("p", 0)
        return Usage(len(registers), int(ir.BALLOT in written))

    def run(self) -> Generated:
        for group in call_groups(self._program):
            callees = [callee for function in group for callee in function.callees if callee not in group]
            usage, end = self._reserved, self._program.local_bytes
            for callee in callees:
                usage, end = usage.including(self._usage[callee]), max(end, self._local_ends[callee])
            for function in group:
                own, end = self._function(function, end)
                usage = usage.including(own)
            self._usage |= dict.fromkeys(group, usage)
            self._local_ends |= dict.fromkeys(group, end)
        kernel = self._program.functions[0]
        local_bytes, place = self._local_ends[kernel], kernel.blocks[0].end.place
        code: Code = []
        if stack := self._fixed.get(ir.STACK):
            code.append(Step("mov", {"d": stack, "a": local_bytes}, place))
        for function in self._program.functions:
            code += [self._label(function.address), *self._code[function]][function is kernel :]
        code += [self._label(ir.FUNCTION_TABLE)] if self._program.table else []
        for entry in self._program.table:
            code.append(
                Step(
                    "bra" if entry else "trap", {"a": self._fixed[entry.address] if entry else int(Trap.PROGRAM)}, place
                )
            )
        return Generated(code, max(1, self._usage[kernel].registers), local_bytes, stack is not None)

    def _label(self, address: ir.Input) -> Label:
        label = self._fixed[address]
        assert isinstance(label, Label)
        return label

    def _overwrites(self, caller: Function, call: Instruction) -> Usage:
        """A function that has not been allocated yet may call the caller again, and so overwrites everything."""
        callee = getattr(call.operands[0], "what", None)
        usage = Usage(self._reserved.registers + len(call.operands) + 1, 0)
        for each in [callee] if isinstance(callee, Function) else caller.callees:
            usage = usage.including(self._usage.get(each, Usage(self._budget, TRUE)))
        return usage

    def _function(self, function: Function, local_end: int) -> tuple[Usage, int]:
        """Static slots start at `local_end`. Returns the function's own usage, and where they end."""
        allocation = allocate(function, self._reserved, self._budget, lambda call: self._overwrites(function, call))
        slot_bytes = aligned(4 * allocation.slots)
        stack_bytes = function.frame_bytes + slot_bytes if function.recursive else 0

        def shown(stage: str, code: Code) -> Code:
            self._observe(stage, function, code)
            return code

        code = shown("allocate", Linear(allocation, self._fixed, self._reserved.registers, stack_bytes).write(function))
        if allocation.usage.predicates > allocation.scratch.predicates:
            code = spill.demote_predicates(code, allocation)
        if slot_bytes:
            base, offset = (self._fixed[ir.STACK], -stack_bytes) if function.recursive else (0, local_end)
            code = spill.spill_registers(code, allocation, base, offset)
        code = shown("thread_jumps", branches.thread_jumps(shown("spill", code)))
        self._code[function] = shown("convert_branches", branches.convert_branches(code))
        return allocation.usage, local_end + (0 if function.recursive else slot_bytes)
