"""Runs the programs of one seed after another on both devices."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from baikal.errors import BaikalError
from baikal.sim.lockstep import reference
from baikal.sim.lockstep.compare import Difference, compare
from baikal.sim.lockstep.generator import Program, generate
from baikal.sim.lockstep.hardware import Hardware
from baikal.sim.lockstep.shrink import shrink


@dataclass
class DifferenceError(BaikalError):
    """The RTL and the model disagree on a program. The message is the reproducer."""

    program: Program
    difference: Difference

    def __str__(self) -> str:
        program, launch = self.program, self.program.launch
        listing = (
            f"{'>' if pc == self.difference.pc else ' '}{pc:4} {'join' * instruction.join:4} {instruction}"
            for pc, instruction in enumerate(program.code)
        )
        return "\n".join(
            [
                f"the RTL differs from the model on seed {program.seed}: {self.difference.text}",
                f"grid {program.grid} of {launch.threads} threads, {launch.registers} registers,"
                f" {launch.shared_bytes} bytes shared, {launch.local_bytes} local"
                + ", with the heap mapped as it faults"
                * program.paged,
                *listing,
            ]
        )


def check(hardware: Hardware, first_seed: int, warp_instructions: int) -> Iterator[int]:
    """Yields how many warp instructions each program has had compared, until there have been enough.

    Raises DifferenceError, with the program made as small as it will go.
    """
    for seed in itertools.count(first_seed):
        if warp_instructions <= 0:
            return
        program = reference.shortened(generate(seed, hardware.config))
        compared, difference = _run(hardware, program)
        if difference:
            raise _reproducer(hardware, program, difference)
        warp_instructions -= compared
        yield compared


def _run(hardware: Hardware, program: Program) -> tuple[int, Difference | None]:
    model = reference.run(program)
    length = len(model.path.pc)
    return 0 if model.fault else length, compare(program, model, hardware.run(program, length))


def _reproducer(hardware: Hardware, program: Program, difference: Difference) -> DifferenceError:
    error = DifferenceError(program, difference)

    def fails(candidate: Program) -> bool:
        if found := _run(hardware, candidate)[1]:
            error.program, error.difference = candidate, found
        return found is not None

    shrink(program, fails)
    return error
