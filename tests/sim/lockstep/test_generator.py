"""The programs cover the instruction set, and their results are defined."""

import functools
from collections import defaultdict

import numpy as np
import pytest

from baikal.arch.config import Config
from baikal.arch.encoding import Instruction
from baikal.arch.isa import FURTHER_SOURCES, Mode, Op
from baikal.arch.modifiers import Atomic, Size, Space
from baikal.arch.opcodes import OPCODES
from baikal.sim.lockstep import generate, reference
from baikal.sim.lockstep.arithmetic import modifiers_of
from baikal.sim.lockstep.compare import compare
from baikal.sim.lockstep.program import link, steps_of
from baikal.sim.lockstep.prologue import prologue
from baikal.sim.model import grid

CONFIG = Config.parse("tiny,lanes=8,matrix_loads=1,float_atomics=1")
SEEDS = range(24)


@functools.cache
def example(seed):
    program = reference.shortened(generate(seed, CONFIG))
    return program, reference.run(program).path


def executed(seeds=SEEDS):
    for program, path in map(example, seeds):
        yield from (program.code[pc] for pc in np.unique(path.pc[path.executing != 0]))


def unseen(seen):
    """The opcodes and values of modifiers that are not in `seen`. The accesses count together."""
    accesses = (Op.LD, Op.ST, Op.ATOM, Op.LDM)
    ops = [op for op, row in OPCODES.items() if row.needs in CONFIG.units and op != Op.TRAP]  # which never retires
    missing = [op for op in ops if op not in seen]
    for op in ops:
        wanted = {(name, value) for name, values in modifiers_of(op).items() for value in values if value}
        found = set().union(*(seen.get(each, ()) for each in (accesses if op in accesses else [op])))
        missing += [(op, *each) for each in wanted - found - {("scale", 5), ("scale", 6), ("scale", 7)}]
    return missing


def test_a_seed_is_a_program():
    assert generate(5, CONFIG).bytecode == generate(5, CONFIG).bytecode != generate(6, CONFIG).bytecode


def test_every_opcode_and_every_value_of_every_modifier_is_executed():
    seen = defaultdict(set)
    for seed in range(200):
        for instruction in executed([seed]):
            seen[instruction.op].update(instruction.modifiers.items())
        if not unseen(seen):
            break
    assert not unseen(seen)


def test_every_kind_of_access_and_operand_is_executed():
    instructions = list(executed())
    accesses = {(i.op, i.modifiers["space"], i.modifiers["size"]) for i in instructions if "space" in i.modifiers}
    assert accesses >= {(op, space, size) for op in (Op.LD, Op.ST) for space in Space for size in Size}
    assert {i.modifiers["atomic"] for i in instructions if i.op == Op.ATOM} == set(Atomic)
    assert {i.a.mode for i in instructions} == set(Mode)


def test_threads_part_and_programs_stay_short():
    paths = [path for _, path in map(example, SEEDS)]
    assert max(len(path.pc) for path in paths) <= reference.MOST_INSTRUCTIONS
    assert {*np.bitwise_count(np.concatenate([path.active for path in paths]))} == set(range(1, 33))


@pytest.mark.parametrize("seed", SEEDS[:12])
def test_results_depend_neither_on_timing_nor_on_power_up_state(seed, monkeypatch):
    """Even with steps left out. The second run has other junk, and other blocks side by side."""
    program = example(seed)[0]
    stride, most_omitted = [(1, 0), (4, 99), (7, 198)][seed % 3]
    program = program.changed(omitted=frozenset(list(steps_of(program.body))[::stride][:most_omitted]))
    first = reference.run(program)
    monkeypatch.setattr(grid, "_junk", lambda: np.arange(7, 1000, dtype=np.uint32) * 0x0123_4567)
    monkeypatch.setattr(grid, "_blank", grid._blank.__wrapped__)
    monkeypatch.setattr(Config, "resident_blocks", lambda *_: 1)
    second = reference.run(program)
    assert compare(program, first, second) is None


def test_the_prologue_sets_registers_that_only_the_further_sources_read():
    """Shrinking can leave such a product as their only reader, and unset registers differ between the devices."""
    plan = next(plan for seed in SEEDS if len((plan := generate(seed, CONFIG).plan).quads) >= 3)
    first, e, f = plan.quads[:3]
    product = Instruction(Op.IMMA64, d=first, immediate=e << FURTHER_SOURCES["e"] | f << FURTHER_SOURCES["f"])
    assert {i.d for i in link(prologue(plan, [product])) if i.op == Op.LD} == {first, e, f}
