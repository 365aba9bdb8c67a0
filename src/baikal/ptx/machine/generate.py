"""Allocates a program's functions, callees first, and links their code into one kernel.

This is interprocedural register allocation, bottom-up over the call graph (Chow, "Minimizing register usage penalty at
procedure calls", 1988). There is no fixed set of saved registers: a call overwrites just what its callee has turned out
to use, and the caller keeps its live values above that.

    division routine     r0..r5
    kernel               r0..r5 between calls; a value that is live across the call gets r6 or higher

Spill areas are stacked in local memory in the same way. The linked code is the kernel, its functions, the table of
jumps for indirect calls, and the stubs of `rejections`.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

from baikal.arch.isa import TRUE
from baikal.arch.kernel import Rejection
from baikal.arch.services import Trap
from baikal.ptx import ir
from baikal.ptx.ir import Function, Instruction, Program, aligned
from baikal.ptx.machine.allocate import Home, RegisterFile, Usage, allocate
from baikal.ptx.machine.linear import Linear
from baikal.ptx.machine.rejections import add_stubs
from baikal.ptx.machine.steps import Code, Field, Label, MachineFunction, Step
from baikal.ptx.passes.frames import call_groups


class Generated(NamedTuple):
    """A linked kernel, and what each of its threads needs."""

    code: Code
    registers: int
    local_bytes: int
    has_stack: bool
    rejections: tuple[Rejection, ...]


class Generator:
    """What the functions of one kernel share: the reserved registers, their labels, and what each call overwrites."""

    def __init__(self, program: Program, budget: int) -> None:
        self._program, self._budget = program, budget
        self._labels = {function: Label() for function in program.functions}
        self._table = Label()
        self._fixed: dict[ir.Input, Field] = {function.address: label for function, label in self._labels.items()}
        self._fixed[ir.FUNCTION_TABLE] = self._table
        self._reserved = self._reserve()
        self._usage: dict[Function, Usage] = {}
        """The registers that a function uses, with those of all that it calls."""
        self._local_ends: dict[Function, int] = {}
        """Where its spill area ends in local memory, likewise."""

    def _reserve(self) -> Usage:
        """Gives the lowest registers to the stack pointer and to the slow path of shuffles and votes, if they occur."""
        functions = self._program.functions
        written = {each.operands[0] for function in functions for each in function.instructions() if each.op == "write"}
        if any(function.recursive or function.allocates for function in functions):
            written.add(ir.STACK)
        registers = [each for each in (ir.STACK, ir.EXCHANGE) if each in written]
        self._fixed |= {each: Home(RegisterFile.GENERAL, number) for number, each in enumerate(registers)}
        self._fixed[ir.BALLOT] = Home(RegisterFile.PREDICATE, 0)
        return Usage(len(registers), int(ir.BALLOT in written))

    def allocate(self) -> dict[Function, MachineFunction]:
        """Each function's code, in which spilled values are still named by their spill words."""
        machine: dict[Function, MachineFunction] = {}
        for group in call_groups(self._program):
            callees = [callee for function in group for callee in function.callees if callee not in group]
            usage, local_end = self._reserved, self._program.local_bytes
            for callee in callees:
                usage = usage.including(self._usage[callee])
                local_end = max(local_end, self._local_ends[callee])
            for function in group:
                machine[function], local_end = self._function(function, local_end)
                usage = usage.including(machine[function].allocation.usage)
            self._usage |= dict.fromkeys(group, usage)
            self._local_ends |= dict.fromkeys(group, local_end)
        return machine

    def _overwrites(self, caller: Function, call: Instruction) -> Usage:
        """What a call clobbers. A callee that has not been allocated yet is recursive, and so clobbers everything."""
        callee = ir.direct_callee(call)
        usage = Usage(self._reserved.registers + len(call.operands) + 1, 0)
        for each in [callee] if callee else caller.callees:
            usage = usage.including(self._usage.get(each, Usage(self._budget, TRUE)))
        return usage

    def _function(self, function: Function, local_end: int) -> tuple[MachineFunction, int]:
        """Allocates one function. A static spill area starts at `local_end`, whose new value is returned too."""
        allocation = allocate(function, self._reserved, self._budget, functools.partial(self._overwrites, function))
        spill_bytes = aligned(4 * allocation.spill_words)
        base: Field
        if function.recursive:
            stack_bytes = function.frame_bytes + spill_bytes
            base, offset = self._fixed[ir.STACK], -stack_bytes
        else:
            stack_bytes = 0
            base, offset = 0, local_end
            local_end += spill_bytes
        code = Linear(allocation, self._fixed, self._reserved.registers, stack_bytes).write(function)
        return MachineFunction(code, allocation, self._fixed, self._reserved, base, offset), local_end

    def link(self, machine: dict[Function, MachineFunction]) -> Generated:
        kernel, *functions = self._program.functions
        local_bytes, place = self._local_ends[kernel], kernel.blocks[0].end.place
        code: Code = []
        if stack := self._fixed.get(ir.STACK):
            code.append(Step("mov", {"d": stack, "a": local_bytes}, place))
        code += machine[kernel].code  # nothing calls it, and a label would make its first instruction a `join`
        for function in functions:
            code += [self._labels[function], *machine[function].code]
        if self._program.table:
            code.append(self._table)
        for entry in self._program.table:
            if entry:
                code.append(Step("bra", {"a": self._labels[entry]}, place))
            else:
                code.append(Step("trap", {"a": int(Trap.PROGRAM)}, place))
        stubbed = add_stubs(code)
        registers = max(1, self._usage[kernel].registers, stubbed.registers)
        return Generated(stubbed.code, registers, local_bytes, stack is not None, stubbed.rejections)
