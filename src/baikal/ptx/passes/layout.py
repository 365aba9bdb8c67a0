"""Orders the blocks so that threads meet again as early as they can.

A warp runs the threads at the lowest address. So every block comes after all that can reach it without going round a
loop, a loop's blocks lie together, and its one latch comes last: there the threads wait before they go round.
"""

from __future__ import annotations

import heapq

from baikal.ptx import flow
from baikal.ptx.ir import Block, Function


def shape_edges(function: Function) -> None:
    """Gives each loop one way in and one latch, and each edge into a phi a block in which to put copies."""
    joins = [block for block in function.blocks if len(block.predecessors) > 1]
    for header, latches in [(block, flow.latches(block)) for block in joins]:
        if latches:
            entries = [block for block in header.predecessors if not header.dominates(block)]
            joins.append(flow.funnel(header, entries, header.rank - 0.25))
            joins.append(flow.funnel(header, latches, max(latch.rank for latch in latches) + 0.25))
    for block in joins:
        for source in [each for each in block.predecessors if len(each.successors) > 1] if block.phis else ():
            flow.funnel(block, [source], source.rank + 0.5)
    flow.analyse(function)


def order_blocks(function: Function) -> None:
    flow.find_loops(function)
    blocks = function.blocks
    awaited = [sum(source.index < block.index for source in block.predecessors) for block in blocks]
    ready, order = [_priority(blocks[0])], []
    while ready:
        order.append(block := blocks[heapq.heappop(ready)[-1]])
        for successor in block.successors:
            if successor.index > block.index:
                awaited[successor.index] -= 1
                if not awaited[successor.index]:
                    heapq.heappush(ready, _priority(successor))
    for index, block in enumerate(order):
        block.index = index
    function.blocks = order


def _priority(block: Block) -> tuple[int, float, int]:
    """An open loop is finished first; otherwise the source's order holds."""
    opens_loop = block.loop is not None and block.loop.header is block
    return opens_loop - block.depth, block.rank, block.index
