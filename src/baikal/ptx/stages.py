"""What a stage of the assembler is, and the state that one stage hands to the next. `assembler` has the list."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from baikal.ptx import ir, lowering, printing
from baikal.ptx.machine.generate import Generator
from baikal.ptx.machine.operands import Bank
from baikal.ptx.machine.steps import Code, MachineFunction
from baikal.ptx.module import Module
from baikal.ptx.passes.frames import callees_first
from baikal.ptx.target import Target
from baikal.ptx.verify import Invariant


@dataclass
class Job:
    """One kernel on its way through the stages, with the functions that it may call."""

    module: Module
    name: str
    target: Target
    watcher: lowering.Watcher | None

    program: ir.Program = field(init=False)
    """The intermediate form, from `lower` on."""
    bank: Bank = field(init=False)
    """The constant bank, from `legalise` on."""
    generator: Generator = field(init=False)
    machine: dict[ir.Function, MachineFunction] = field(default_factory=dict)
    """Each function's machine code, from `allocate` on. Later stages change this, and no longer `program`."""

    def text(self, function: ir.Function) -> str:
        """A function as it now stands."""
        if function in self.machine:
            return printing.code_text(function, self.machine[function].code)
        return printing.function_text(function)


class Stage(NamedTuple):
    """A step of the pipeline. It has the name of the function that does its work."""

    name: str
    run: Callable[[Job], None]
    ensures: Invariant
    """What holds from here on, which the verifier then checks."""
    reorders: bool = False
    """Whether it moves instructions out of their statements' order. Code for the debugger goes without."""


def on_job(run: Callable[[Job], None], ensures: Invariant = Invariant.NONE, *, reorders: bool = False) -> Stage:
    """A stage that needs the whole program, or the target."""
    return Stage(run.__name__, run, ensures, reorders)


def on_functions(
    run: Callable[[ir.Function], None], ensures: Invariant = Invariant.NONE, *, reorders: bool = False
) -> Stage:
    """A pass that changes one function of the intermediate form in place. It has seen a function's callees before."""

    def run_on_each(job: Job) -> None:
        for function in callees_first(job.program):
            run(function)

    return Stage(run.__name__, run_on_each, ensures, reorders)


def on_code(run: Callable[[Code], Code], ensures: Invariant = Invariant.NONE) -> Stage:
    """A pass that rewrites one function's machine code."""

    def run_on_each(job: Job) -> None:
        for function in job.machine.values():
            function.code = run(function.code)

    return Stage(run.__name__, run_on_each, ensures)
