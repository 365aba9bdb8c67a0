"""Two passes that clean up after the others: dead-code elimination, and the merging of blocks."""

from __future__ import annotations

from baikal.ptx import flow, ir
from baikal.ptx.ir import Function, Instruction, Value

_REMOVABLE = ir.PURE | ir.PRODUCTS | {"read"}
_SUMS = frozenset(("add", "sub", "mad"))


def _removable(instruction: Instruction) -> bool:
    return instruction.op in _REMOVABLE or (instruction.op in ir.LOADS and not instruction.modifiers["volatile"])


def remove_dead_code(function: Function) -> None:
    """Dead-code elimination by mark and sweep over SSA (Cytron et al., 1991), with every branch taken to be live.

    Marking starts from what has an effect, so values that feed only each other round a loop go too. An atomic or a sum
    also loses a result that nothing reads.

        v1, p0 = add v0, 4
        v2 = mul v1, 3         ->      v1 = add v0, 4
        st v1, 0, 0, v0                st v1, 0, 0, v0
    """
    pending = [each for block in function.blocks for each in (*block.body, block.end) if not _removable(each)]
    live, used = set(pending), set()
    while pending:
        for operand in pending.pop().operands:
            if isinstance(operand, Value) and operand not in used:
                used.add(operand)
                if operand.definition not in live:
                    live.add(operand.definition)
                    pending.append(operand.definition)
    for block in function.blocks:
        block.phis = [phi for phi in block.phis if phi in live]
        block.body = [each for each in block.body if each in live]
        for instruction in block.body:
            if instruction.op == "atom" and used.isdisjoint(instruction.results):
                instruction.results = []
            elif len(instruction.results) == 2 and instruction.op in _SUMS and instruction.results[1] not in used:
                instruction.results.pop()


def straighten(function: Function) -> None:
    """Merges each block into its only predecessor, if that jumps to it: Muchnick's straightening.

    Longer blocks give `combine` and `schedule` more to work with. A jump to a block that only exits becomes an exit,
    so that threads end where they are and do not wait for each other first.

        L0:  v1 = add v0, 1            L0:  v1 = add v0, 1
             jump L1             ->         st v1, 0, 0, v0
        L1:  st v1, 0, 0, v0
    """
    for block in reversed(function.blocks):
        if block.end.op == "jump" and block.successors[0].only_exits:
            block.successors.pop().forget(block)
            block.end.become("exit", [])
    absorbed = set()
    for block in function.blocks:
        while block not in absorbed and block.end.op == "jump" and len(block.successors[0].predecessors) == 1:
            absorbed.add(tail := block.successors[0])
            for phi in tail.phis:
                phi.results[0].alias = phi.operands[0]
            if not block.body:
                block.rank = tail.rank
            block.body += tail.body
            block.take_end(tail)
    flow.analyse(function)
    function.settle()
