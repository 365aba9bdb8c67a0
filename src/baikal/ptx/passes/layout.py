"""Block placement, which on this hardware decides where a warp's threads reconverge.

There is no reconvergence stack. Of a warp's ready threads, those at the lowest address run, and they pick up the others
on reaching theirs: the min-PC policy (Collange, "Stack-less SIMT reconvergence at low cost", 2011). That works only if
a join lies after all the blocks that lead to it, and nvcc often puts a rare path at the end of the function:

    L0:  branch p, L2, L1             L0:  branch p, L2, L1
    L1:  ...the rest...         ->    L2:  ...rare...
    L2:  ...rare...                        jump L1
         jump L1                      L1:  ...the rest...

On the left, the threads that skip L2 would run all the rest alone, and the others would run it again. So the order is
a topological one of the graph without its back edges. A loop's blocks lie together and its one latch comes last, where
the threads wait for each other before they go round.
"""

from __future__ import annotations

import heapq

from baikal.ptx import flow
from baikal.ptx.ir import Block, Function


def shape_edges(function: Function) -> None:
    """Gives each loop a preheader and one latch, as LLVM's LoopSimplify does, and splits the critical edges into phis.

    A phi becomes a copy at the end of each predecessor. Before a branch, that copy would also run for the threads that
    go the other way.

        L1:  v1 = phi 0, v2               L1:  v1 = phi 0, v2
             branch p, L1, L2       ->         branch p, L3, L2
                                          L3:  jump L1

    A new block's fractional rank puts it between its neighbours in the source's order.
    """
    joins = [block for block in function.blocks if len(block.predecessors) > 1]
    for header, latches in [(block, flow.latches(block)) for block in joins]:
        if latches:
            entries = [block for block in header.predecessors if not header.dominates(block)]
            joins.append(flow.funnel(header, entries, header.rank - 0.25))
            joins.append(flow.funnel(header, latches, max(latch.rank for latch in latches) + 0.25))
    for block in joins:
        if block.phis:
            for source in [each for each in block.predecessors if len(each.successors) > 1]:
                flow.funnel(block, [source], source.rank + 0.5)
    flow.analyse(function)


def order_blocks(function: Function) -> None:
    """Sorts the blocks by Kahn's algorithm: a block is ready once all its forward predecessors have been placed."""
    flow.find_loops(function)
    blocks = function.blocks
    awaited = [sum(source.index < block.index for source in block.predecessors) for block in blocks]
    ready, order = [_priority(blocks[0])], []
    while ready:
        _, _, index = heapq.heappop(ready)
        order.append(block := blocks[index])
        for successor in block.successors:
            if successor.index > block.index:
                awaited[successor.index] -= 1
                if not awaited[successor.index]:
                    heapq.heappush(ready, _priority(successor))
    function.set_blocks(order)


def _priority(block: Block) -> tuple[int, float, int]:
    """The least goes first. A loop that has been entered is finished first; otherwise the source's order holds."""
    opens_loop = block.loop is not None and block.loop.header is block
    entered_loops = block.depth - 1 if opens_loop else block.depth
    return -entered_loops, block.rank, block.index
