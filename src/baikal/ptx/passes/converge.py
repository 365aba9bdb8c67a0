"""Reconvergence for warp collectives: makes the threads of each shuffle, vote and matrix product meet.

Since Volta, PTX's `shfl.sync` and `vote.sync` wait for the threads in their mask, which may arrive at another
instruction, with other registers. The machine's `shfl` and `vote` do not wait, and read one register of every thread.
In a convergent block (see `divergence`) that is the same thing, and a `sync` is dropped. Elsewhere the code finds out
when it runs:

    v1 = shfl v0, 1, mask      ->           diverged L2, L1
                                       L1:  v2 = shfl v0, 1              // the whole warp is here
                                            jump L3
                                       L2:  write %exchange, v0          // a reserved register, the same everywhere
                                            sync mask                    // until all have written
                                            v3 = shfl %exchange, 1
                                            sync mask                    // until all have read
                                            jump L3
                                       L3:  v1 = phi v2, v3

All the threads of a matrix product come to the same instruction, so it only needs a `sync` before it. A function other
than the kernel may be called by any threads, so none of its blocks counts as convergent.
"""

from __future__ import annotations

from baikal.arch.isa import Special
from baikal.ptx import ir
from baikal.ptx.ir import Block, Function, Instruction, Operand, Value
from baikal.ptx.passes.dead import remove_dead_code
from baikal.ptx.passes.divergence import COLLECTIVE, convergent_blocks


def converge(function: Function, *, explicit: bool = False) -> None:
    """With `explicit`, threads meet at a `sync` even where they need not, so that a tool sees each mask."""
    if not any(each.op in COLLECTIVE for block in function.blocks for each in block.body):
        return
    convergent = convergent_blocks(function) if function.is_kernel else set()
    blocks: list[Block] = []
    for block in function.blocks:
        together = block in convergent
        body, block.body = block.body, []
        blocks.append(block)
        present: list[Value] = []  # masks of the threads that are running here, which need not wait for each other
        whole = together  # whether no thread can be missing from a product
        for instruction in body:
            if instruction.op in ir.PRODUCTS and not whole:
                blocks[-1].body.append(Instruction("sync", [], [ir.WORD_MASK], instruction.place))
            if instruction.op in COLLECTIVE | {"call", "bar"}:
                whole = together or instruction.op in ir.PRODUCTS
            if instruction.op == "read" and instruction.operands[0] is ir.given(Special.ACTIVE):
                present += instruction.results
            elif instruction.op in ("call", "bar", "sync"):
                present = []
            if explicit and instruction.op in ("shfl", "vote"):
                blocks[-1].body.append(Instruction("sync", [], [_members(instruction)], instruction.place))
            if instruction.op in ("shfl", "vote") and not together and _members(instruction) not in present:
                present = []
                blocks += _fork(blocks[-1], instruction)
            elif instruction.op != "sync" or not together or explicit:
                if instruction.op == "shfl":
                    instruction.operands.pop()  # the mask, which the machine's instruction does not take
                blocks[-1].body.append(instruction)
    function.set_blocks(blocks)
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
    after.take_end(block)
    block.finish(Instruction("diverged", [], [], place), slow, fast)
    for way in fast, slow:
        way.finish(Instruction("jump", [], [], place), after)
    return [fast, slow, after]
