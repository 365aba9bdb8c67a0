"""The code that gives a value to all that a program goes on to use, and to nothing else."""

from collections.abc import Iterator, Sequence

from baikal.arch.encoding import Condition, Instruction, Source, constant, register, special
from baikal.arch.isa import Mode, Op, Special
from baikal.arch.modifiers import Size, Space
from baikal.arch.opcodes import OPCODES
from baikal.sim.lockstep.notation import TID, compare, write
from baikal.sim.lockstep.plan import TABLE_BYTES, LaunchWord, Plan, Region
from baikal.sim.lockstep.program import Label, Part, to

_QUAD_BYTES = 16


def prologue(plan: Plan, body: Sequence[Instruction]) -> Iterator[Part]:
    read = {source.number for i in body for source in _sources(i) if source.mode == Mode.REGISTER}
    tested = {condition.number for i in body for condition in (i.guard, i.pa, i.pb)}
    spaces = {i.modifiers.get("space") for i in body}
    block, warp, offset, _ = plan.scratch

    yield write(Op.MAD, block, a=special(Special.CTAID_Z), b=constant(LaunchWord.GRID_Y))
    yield write(Op.ADD, block, a=special(Special.CTAID_Y), c=register(block))
    yield write(Op.MUL, block, a=register(block), b=constant(LaunchWord.GRID_X))
    yield write(Op.ADD, block, a=special(Special.CTAID_X), c=register(block))
    if spaces & {Space.SHARED, Space.GENERIC}:
        yield from _fill_shared(plan)

    yield write(Op.MAD, offset, a=register(block), b=constant(LaunchWord.THREADS), c=TID)
    yield write(Op.AND, offset, a=register(offset), b=TABLE_BYTES // 2 // _QUAD_BYTES - 1)
    first = plan.quads[0]
    for n, quad in enumerate(plan.quads):
        if quad == first or read.intersection(range(quad, quad + 4)):
            yield _quad(Op.LD, quad, Space.GLOBAL, offset, plan.table.start + n * 601 * _QUAD_BYTES)
    for n, predicate in enumerate(plan.predicates):
        if predicate in tested:
            yield compare(predicate, register(first + n % 4), "less", register(first + (n + 1 + n // 4 % 3) % 4))
    if plan.whole_warp in tested:
        yield compare(plan.whole_warp, TID, "less", constant(LaunchWord.WHOLE_WARP_THREADS))
    if spaces & {Space.LOCAL, Space.GENERIC}:
        for start in range(plan.local.start, plan.local.end, _QUAD_BYTES):
            yield Instruction(Op.ST, c=register(first), immediate=start, modifiers=_access(Space.LOCAL))

    if regions := [region for region in (plan.shared, *plan.globals) if region.base in read]:
        yield write(Op.SHR, warp, a=TID, c=5)
        yield write(Op.MAD, block, a=register(block), b=1 << plan.warp_bits, c=register(warp))
    for region in regions:
        yield from _base(region, warp if region.space == Space.SHARED else block)


def _sources(i: Instruction) -> tuple[Source, ...]:
    return (i.a, i.b, i.c, i.e, i.f) if "e" in OPCODES[i.op].fields else (i.a, i.b, i.c)


def _access(space: Space) -> dict[str, int]:
    return {"space": space, "size": Size.B128, "scale": 4}


def _quad(op: Op, quad: int, space: Space, index: int, start: int) -> Instruction:
    value = {"d": quad} if op == Op.LD else {"c": register(quad)}
    return write(op, a=register(index), immediate=start, modifiers=_access(space), **value)


def _fill_shared(plan: Plan) -> Iterator[Part]:
    index, quad, again, done = plan.scratch[2], plan.quads[0], Label(), Label()
    yield write(Op.MOV, index, a=TID)
    yield again
    yield compare(plan.test, register(index), "less", plan.shared.size_bytes // _QUAD_BYTES)
    yield to(done, guard=Condition(plan.test, negate=True))
    yield _quad(Op.LD, quad, Space.GLOBAL, index, plan.table.start + TABLE_BYTES // 2)
    yield _quad(Op.ST, quad, Space.SHARED, index, plan.shared.start)
    yield write(Op.ADD, index, a=register(index), c=constant(LaunchWord.THREADS))
    yield to(again)
    yield done
    yield write(Op.BAR)


def _base(region: Region, owner: int) -> Iterator[Part]:
    assert region.base is not None
    yield write(Op.SHL, region.base, b=register(owner), c=region.grain)
    yield write(Op.ADD, region.base, a=register(region.base), c=region.start + region.bias)
