"""Compares a graph with an executable's own copy, to find what an update changes."""

import enum

from baikal.driver.calls.graphs.graph import Conditional, Content, Graph, Node
from baikal.driver.calls.values import MemoryOperations
from baikal.driver.protocol.records import LaunchArgs
from baikal.driver.scheduling.launch_attributes import Attribute


class UpdateResult(enum.IntEnum):
    """How an update of an executable went, numbered as `cudaGraphExecUpdateResult`."""

    SUCCESS = 0
    ERROR_TOPOLOGY_CHANGED = 2
    ERROR_NODE_TYPE_CHANGED = 3
    ERROR_NOT_SUPPORTED = 6
    ERROR_ATTRIBUTES_CHANGED = 8


class MismatchError(Exception):
    """A graph differs from an executable in more than its nodes' parameters."""

    def __init__(self, result: UpdateResult, node: Node | None = None, predecessor: Node | None = None) -> None:
        self.result, self.node, self.predecessor = result, node, predecessor


def pair(ours: Graph, theirs: Graph, node_priorities: bool) -> dict[Node, Content]:
    """Pairs the nodes of two graphs of one shape, and returns the new content of each of ours.

    As in CUDA, order decides: the leaves are paired in the order of their creation, and then the predecessors of each
    pair in the order of their edges. The shapes differ if that would give some node two partners. With
    `node_priorities`, the kernels' priorities must be the same too.
    """
    our_leaves, their_leaves = ours.leaves(), theirs.leaves()
    if len(ours.nodes) != len(theirs.nodes):
        raise MismatchError(UpdateResult.ERROR_TOPOLOGY_CHANGED)
    if len(our_leaves) != len(their_leaves):
        raise MismatchError(UpdateResult.ERROR_TOPOLOGY_CHANGED, their_leaves[-1] if their_leaves else None)
    partners, taken = dict(zip(our_leaves, their_leaves)), set(their_leaves)
    changes: dict[Node, Content] = {}
    for node in reversed(ours.in_order()):
        other = partners[node]
        if len(node.predecessors) != len(other.predecessors):
            raise MismatchError(UpdateResult.ERROR_TOPOLOGY_CHANGED, other)
        for our_predecessor, their_predecessor in zip(node.predecessors, other.predecessors):
            if our_predecessor not in partners and their_predecessor not in taken:
                partners[our_predecessor] = their_predecessor
                taken.add(their_predecessor)
            elif partners.get(our_predecessor) is not their_predecessor:
                raise MismatchError(UpdateResult.ERROR_TOPOLOGY_CHANGED, other, their_predecessor)
        changes |= changes_of(node, other, node_priorities)
    return changes


def changes_of(node: Node, other: Node, node_priorities: bool) -> dict[Node, Content]:
    """The changes that make `node` do what `other` does."""
    old, new = node.content, other.content
    if node.kind != other.kind:
        raise MismatchError(UpdateResult.ERROR_NODE_TYPE_CHANGED, other)
    changes = {node: new}
    match old, new:
        case LaunchArgs() as old, LaunchArgs() as new:
            same_priority = node.attributes[Attribute.PRIORITY] == other.attributes[Attribute.PRIORITY]
            if (node_priorities and not same_priority) or old.cooperative != new.cooperative:
                raise MismatchError(UpdateResult.ERROR_ATTRIBUTES_CHANGED, other)
        case MemoryOperations(ours), MemoryOperations(theirs):
            if [each.kind for each in ours] != [each.kind for each in theirs]:
                raise MismatchError(UpdateResult.ERROR_NOT_SUPPORTED, other)
        case Graph() as old, Graph() as new:
            changes = pair(old, new, node_priorities)
        case Conditional() as old, Conditional() as new:
            if (old.type, len(old.bodies)) != (new.type, len(new.bodies)):
                raise MismatchError(UpdateResult.ERROR_NOT_SUPPORTED, other)
            changes = {node: old._replace(condition=new.condition)}
            for our_body, their_body in zip(old.bodies, new.bodies):
                changes |= pair(our_body, their_body, node_priorities)
    return changes
