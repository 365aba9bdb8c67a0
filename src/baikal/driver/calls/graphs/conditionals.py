"""Conditional nodes and their handles, and the rules for a graph that has them.

A handle is the address of a word in the context's window. `cudaGraphSetConditional` is just a store to it, and the
front end's BRANCH commands read it.
"""

import enum
from collections.abc import Callable
from typing import NamedTuple

from baikal.arch.commands import CELL_BYTES
from baikal.driver.calls.graphs.graph import (
    MAX_CHILD_DEPTH,
    Condition,
    Conditional,
    ConditionalType,
    Graph,
    Node,
    Resource,
)
from baikal.driver.errors import CudaError, Error, require
from baikal.driver.hardware.gpu import Gpu
from baikal.driver.protocol.records import ConditionalNode, CopyArgs, NodeKind
from baikal.driver.vm.memory import Memory

ASSIGN_DEFAULT = 1
"""`cudaGraphCondAssignDefault`."""
MAX_CASES = 1 << 16

_MOST_BODIES = {ConditionalType.IF: 2, ConditionalType.WHILE: 1}
_IN_BODIES = (
    *(NodeKind.KERNEL, NodeKind.MEMCPY, NodeKind.MEMSET, NodeKind.BATCH),
    *(NodeKind.EMPTY, NodeKind.GRAPH, NodeKind.CONDITIONAL),
)


class InstantiateResult(enum.IntEnum):
    """Why a graph could not be instantiated, numbered as `cudaGraphInstantiateResult`."""

    SUCCESS = 0
    ERROR = 1
    INVALID_STRUCTURE = 2
    NODE_OPERATION_NOT_SUPPORTED = 3
    MULTIPLE_DEVICES_NOT_SUPPORTED = 4
    """NVIDIA's answer to a copy of pageable memory in a body."""
    CONDITIONAL_HANDLE_UNUSED = 5


class Flaw(NamedTuple):
    """What keeps a graph from being instantiated."""

    result: InstantiateResult
    explanation: str
    node: Node | None = None


class Conditionals:
    """Makes a context's conditions and conditional nodes."""

    def __init__(self, gpu: Gpu, memory: Memory) -> None:
        self._gpu, self._memory = gpu, memory

    def new_condition(self, graph: Graph, default: int, flags: int) -> int:
        """Returns the handle. Any node of the graph's whole family may use it."""
        require(not flags & ~ASSIGN_DEFAULT)
        self._gpu.require_sequencer("a conditional graph node")
        handle, root = self._memory.reserve_with(bytes(CELL_BYTES)), graph.enclosing()[-1]
        root.conditions[handle] = Condition(
            handle, self._memory.device_address(handle) or 0, default if flags else None
        )
        root.retain(Resource(lambda: self._memory.release(handle)))
        return handle

    def new_node(self, graph: Graph, args: ConditionalNode) -> Conditional:
        """The content of a node that is about to be added."""
        enclosing = graph.enclosing()
        condition = enclosing[-1].conditions.get(args.handle)
        if not condition or condition.in_use:
            raise CudaError(Error.INVALID_VALUE, "a conditional node needs an unused handle of its own graph")
        require(args.type in list(ConditionalType))
        kind = ConditionalType(args.type)
        require(0 < args.size <= _MOST_BODIES.get(kind, args.size))
        if args.size > MAX_CASES or len(enclosing) > MAX_CHILD_DEPTH:
            limits = f"more than {MAX_CASES:,} cases, or nested more than {MAX_CHILD_DEPTH} deep"
            raise CudaError(Error.NOT_SUPPORTED, f"a conditional node of {limits} is not supported")
        condition.in_use = True
        return Conditional(kind, condition, [Graph(is_child=True, is_body=True) for _ in range(args.size)])


def find_flaw(graph: Graph, is_pageable: Callable[[CopyArgs], bool]) -> Flaw | None:
    if not all(condition.in_use for condition in graph.conditions.values()):
        return Flaw(InstantiateResult.CONDITIONAL_HANDLE_UNUSED, "a graph has a conditional handle that no node uses")
    for member in graph.family():
        try:
            member.in_order()
        except CudaError as error:
            return Flaw(InstantiateResult.INVALID_STRUCTURE, str(error))
        for node in member.nodes if any(each.is_body for each in member.enclosing()) else ():
            if node.kind not in _IN_BODIES:
                explanation = f"a conditional node's body cannot have a {node.kind.name} node"
                return Flaw(InstantiateResult.NODE_OPERATION_NOT_SUPPORTED, explanation, node)
            if isinstance(node.content, CopyArgs) and is_pageable(node.content):
                explanation = "a conditional node's body cannot copy pageable memory"
                return Flaw(InstantiateResult.MULTIPLE_DEVICES_NOT_SUPPORTED, explanation, node)
    return None
