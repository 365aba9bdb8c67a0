"""Makes a failing program small, by delta debugging over its launch and its steps."""

from collections.abc import Callable, Iterator

from baikal.arch.config import WARP_SIZE
from baikal.sim.lockstep.generator import Program
from baikal.sim.lockstep.paging import Paging
from baikal.sim.lockstep.program import steps_of


def shrink(program: Program, fails: Callable[[Program], bool], most_tries: int = 300) -> Program:
    tries = 0

    def attempt(candidate: Program) -> bool:
        nonlocal program, tries
        tries += 1
        if failed := tries <= most_tries and fails(candidate):
            program = candidate
        return failed

    def narrow() -> None:
        while any(map(attempt, _smaller_launches(program))):
            pass

    narrow()
    steps = list(steps_of(program.body))
    size = len(steps)
    while size > 1:
        size = -(-min(size, len(steps)) // 2)
        for start in reversed(range(0, len(steps), max(size, 1))):
            attempt(program.changed(omitted=program.omitted.union(steps[start : start + size])))
        steps = [step for step in steps if step not in program.omitted]
    narrow()
    return program


def _smaller_launches(program: Program) -> Iterator[Program]:
    x, y, z = program.grid
    if program.paging != Paging.LARGE:
        yield program.changed(paging=Paging.LARGE)
    for blocks in dict.fromkeys((1, x * y * z // 2)):
        if 0 < blocks < x * y * z:
            yield program.changed(grid=(blocks, 1, 1))
    for warps in dict.fromkeys((1, program.threads // WARP_SIZE // 2)):
        if 0 < warps * WARP_SIZE < program.threads:
            yield program.changed(threads=warps * WARP_SIZE)
