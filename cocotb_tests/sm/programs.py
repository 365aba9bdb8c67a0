"""Small programs that each make the threads of a warp diverge in one way."""

from baikal.arch.encoding import Condition, Instruction, register, small, special
from baikal.arch.isa import Op, ThreadIndex

LANE, TID = special(ThreadIndex.LANE), special(ThreadIndex.TID)
P0, P1 = Condition(0), Condition(1)
NOT_P0 = Condition(0, negate=True)
EXIT = Instruction(Op.EXIT)
_JUST_THE_TEST = 0b1010
"""The `table` of a comparison that ignores `pa`."""


def mov(d, a, **more):
    return Instruction(Op.MOV, d=d, a=a, **more)


def add(d, a, c, **more):
    return Instruction(Op.ADD, d=d, a=a, c=c, **more)


def below(pd, a, b, **more):
    return Instruction(Op.SETP, pd=pd, a=a, b=b, modifiers={"less": 1, "table": _JUST_THE_TEST}, **more)


def jump(target, op=Op.BRA, **more):
    return Instruction(op, a=small(target), **more)


def nothing(**more):
    return mov(7, small(0), **more)


DIVERGENT = {
    "if_else": [below(0, LANE, small(11)), jump(4, guard=P0), nothing(), jump(5), nothing(), nothing(join=True), EXIT],
    "loop": [
        Instruction(Op.AND, d=0, a=LANE, b=small(3)),
        add(0, register(0), small(-1), join=True),
        below(0, register(0), small(100)),
        jump(1, guard=P0),
        nothing(join=True),
        EXIT,
    ],
    "yielding_loop": [
        mov(0, LANE),
        add(0, register(0), small(-1), join=True),
        below(0, register(0), small(100)),
        jump(1, guard=P0, modifiers={"yields": 1}),
        nothing(join=True),
        EXIT,
    ],
    "jump_table": [
        Instruction(Op.AND, d=0, a=LANE, b=small(3)),
        add(0, register(0), small(3)),
        Instruction(Op.BRA, a=register(0)),
        *[nothing(join=True)] * 4,
        EXIT,
    ],
    "call_runs_first": [
        below(0, LANE, small(5)),
        jump(4, Op.CALL, guard=P0),
        nothing(join=True),
        EXIT,
        nothing(),
        jump(2, Op.RET),
    ],
    "sync_at_two_addresses": [
        below(0, LANE, small(9)),
        jump(5, guard=P0),
        jump(-1, Op.SYNC),
        nothing(join=True),
        EXIT,
        jump(-1, Op.SYNC),
        nothing(join=True),
        EXIT,
    ],
    "exit_ends_a_wait": [
        below(0, LANE, small(9)),
        jump(4, guard=P0),
        jump(-1, Op.SYNC, join=True),
        nothing(join=True),
        Instruction(Op.EXIT, join=True),
    ],
    "barrier_counts_live_threads": [
        below(0, TID, small(40)),
        Instruction(Op.EXIT, guard=NOT_P0),
        jump(0, Op.BAR, join=True),
        nothing(join=True),
        EXIT,
    ],
}
