"""A graph as a plain structure, and what can be worked out from its shape."""

from __future__ import annotations

import enum
import graphlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from baikal.driver.batches import Batching
from baikal.driver.errors import CudaError, Error, require
from baikal.driver.events import EventRecord, EventWait
from baikal.driver.launcher import Launching
from baikal.driver.transfers import Copying, Filling
from baikal.driver.work import HostFunction

MAX_CHILD_NODES = 1 << 18
MAX_CHILD_DEPTH = 64


@dataclass(eq=False)
class Node:
    graph: Graph
    content: Content
    predecessors: dict[Node, None] = field(default_factory=dict)
    """In the order in which the edges were added."""
    enabled: bool = True
    handle: int = 0
    """0 until the program needs one."""

    @property
    def kind(self) -> Kind:
        return KINDS[type(self.content)]


@dataclass(eq=False)
class Graph:
    nodes: dict[Node, None] = field(default_factory=dict)
    """In the order of their creation."""
    copies: dict[Node, Node] = field(default_factory=dict)
    """For a clone: what each node of the original, or of its children, has become."""
    borrowed: bool = False
    """Whether it belongs to a node or to a capture, so that the program may not destroy it."""
    handle: int = 0

    def add(self, content: Content, predecessors: Iterable[Node]) -> Node:
        listed = list(predecessors)
        node = Node(self, content, dict.fromkeys(listed))
        require(len(node.predecessors) == len(listed) and all(each in self.nodes for each in listed))
        self.nodes[node] = None
        return node

    def remove(self, node: Node) -> None:
        del self.nodes[node]
        for other in self.nodes:
            other.predecessors.pop(node, None)

    def clone(self, *, borrowed: bool = False) -> Graph:
        clone = Graph(borrowed=borrowed)
        for node in self.nodes:
            content = node.content
            if isinstance(content, Graph):
                content = content.clone(borrowed=True)
                clone.copies |= content.copies
            clone.copies[node] = clone.add(content, ())
        for node in self.nodes:
            clone.copies[node].predecessors = {clone.copies[each]: None for each in node.predecessors}
        return clone

    def as_child(self) -> Graph:
        """A clone for a node to hold. A graph that is added to itself doubles, so this has limits."""
        levels = [[self]]
        while levels[-1]:
            levels.append([n.content for graph in levels[-1] for n in graph.nodes if isinstance(n.content, Graph)])
        if len(levels) - 1 > MAX_CHILD_DEPTH or sum(len(graph.nodes) for graph in self.family()) > MAX_CHILD_NODES:
            limits = f"more than {MAX_CHILD_NODES:,} nodes, or nested more than {MAX_CHILD_DEPTH} deep"
            raise CudaError(Error.NOT_SUPPORTED, f"a child graph of {limits} is not supported")
        return self.clone(borrowed=True)

    def family(self) -> Iterator[Graph]:
        """This graph, and its children at every depth."""
        yield self
        for node in self.nodes:
            if isinstance(node.content, Graph):
                yield from node.content.family()

    def leaves(self) -> list[Node]:
        awaited = {each for node in self.nodes for each in node.predecessors}
        return [node for node in self.nodes if node not in awaited]

    def in_order(self) -> list[Node]:
        try:
            return list(graphlib.TopologicalSorter({node: node.predecessors for node in self.nodes}).static_order())
        except graphlib.CycleError:
            raise CudaError(Error.INVALID_VALUE, "a graph's dependencies form a cycle") from None


Content = Launching | Copying | Filling | HostFunction | Graph | EventWait | EventRecord | Batching | None


class Kind(enum.IntEnum):
    """Numbered as `cudaGraphNodeType`."""

    KERNEL = 0
    MEMCPY = 1
    MEMSET = 2
    HOST = 3
    GRAPH = 4
    EMPTY = 5
    WAIT_EVENT = 6
    EVENT_RECORD = 7
    BATCH = 0x100
    """Our own."""


KINDS: dict[type, Kind] = dict(
    zip((Launching, Copying, Filling, HostFunction, Graph, type(None), EventWait, EventRecord, Batching), Kind)
)


def ancestry(nodes: Iterable[Node]) -> set[Node]:
    """These nodes, and all that they wait for."""
    found, unvisited = set(), list(nodes)
    while unvisited:
        if (node := unvisited.pop()) not in found:
            found.add(node)
            unvisited += node.predecessors
    return found
