"""Makes the threads of each shuffle, vote and matrix product meet.

Where all of a warp's live threads are known to be together, the hardware's instruction is all that is needed.
Elsewhere `bra.diverged` finds out. Threads that are apart publish their values in a reserved register, wait for their
partners, read, and wait again; so two instructions at different addresses, with different registers, can meet.
All the threads of a product come to the same instruction, so it only needs a `sync` before it.
"""

from __future__ import annotations

from baikal.arch.isa import Special
from baikal.ptx import ir
from baikal.ptx.ir import Block, Function, Instruction, Operand, Value
from baikal.ptx.passes.dead import remove_dead_code
from baikal.ptx.passes.divergence import COLLECTIVE, united_blocks


def converge(function: Function) -> None:
    if not any(each.op in COLLECTIVE for block in function.blocks for each in block.body):
        return
    united = united_blocks(function) if function.is_kernel else set()
    blocks: list[Block] = []
    for block in function.blocks:
        together, body, block.body = block in united, block.body, []
        blocks.append(block)
        present: list[Value] = []  # masks of the threads that are running here, which need not wait for each other
        whole = together  # whether no thread can be missing from a product
        for instruction in body:
            if instruction.op == "mma" and not whole:
                blocks[-1].body.append(Instruction("sync", [], [ir.WORD_MASK], instruction.place))
            if instruction.op in COLLECTIVE | {"call", "bar"}:
                whole = together or instruction.op == "mma"
            if instruction.op == "read" and instruction.operands[0] is ir.given(Special.ACTIVE):
                present += instruction.results
            elif instruction.op in ("call", "bar", "sync"):
                present = []
            if instruction.op in ("shfl", "vote") and not together and _members(instruction) not in present:
                present = []
                blocks += _fork(blocks[-1], instruction)
            elif instruction.op != "sync" or not together:
                if instruction.op == "shfl":
                    instruction.operands.pop()
                blocks[-1].body.append(instruction)
    for index, block in enumerate(blocks):
        block.index = index
    function.blocks = blocks
    remove_dead_code(function)  # the masks of shuffles that need not wait


def _members(collective: Instruction) -> Operand:
    return collective.operands[-1 if collective.op == "shfl" else 0]


def _fork(block: Block, collective: Instruction) -> list[Block]:
    """Ends `block` with the test. Returns the two ways, and the block in which they meet."""
    op, (result,), place, how = collective.op, collective.results, collective.place, collective.modifiers
    fast, slow, after = (Block(loop=block.loop) for _ in range(3))
    direct: list[Operand]
    indirect: list[Operand]
    if op == "shfl":
        value, amount, members = collective.operands
        direct, indirect, reserved = [value, amount], [ir.EXCHANGE, amount], ir.EXCHANGE
    else:
        members, value = collective.operands
        direct, indirect, reserved = [members, value], [members, ir.BALLOT], ir.BALLOT
    quick, late = Value(), Value()
    fast.body = [Instruction(op, [quick], direct, place, how)]
    slow.body = [
        Instruction("write", [], [reserved, value], place),
        Instruction("sync", [], [members], place),
        Instruction(op, [late], indirect, place, how),
        Instruction("sync", [], [members], place),
    ]
    after.phis = [Instruction("phi", [result], [quick, late], place)]
    after.end, after.successors = block.end, block.successors
    for successor in after.successors:
        successor.predecessors[successor.predecessors.index(block)] = after
    block.finish(Instruction("diverged", [], [], place), slow, fast)
    for way in fast, slow:
        way.finish(Instruction("jump", [], [], place), after)
    return [fast, slow, after]
