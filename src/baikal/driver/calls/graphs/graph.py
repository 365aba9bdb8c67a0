"""A graph as a plain structure, and what can be worked out from its shape."""

from __future__ import annotations

import enum
import graphlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from baikal.driver.calls.values import MemoryOperations
from baikal.driver.errors import CudaError, Error, require
from baikal.driver.protocol.records import (
    NODE_KINDS,
    BatchArgs,
    CopyArgs,
    EventRecord,
    EventWait,
    FillArgs,
    LaunchArgs,
    NodeKind,
)
from baikal.driver.scheduling import launch_attributes
from baikal.driver.scheduling.work import Action, HostFunction


@dataclass(eq=False)
class Resource:
    """Something that graphs keep alive by counting references: a user object, or the addresses of an allocation."""

    dispose: Action
    references: int = 0

    def release(self, count: int = 1) -> None:
        self.references -= count
        if not self.references:
            self.dispose()


@dataclass(eq=False)
class GraphAllocation:
    """The content of a node that allocates. Two may have one address, so each is known by its identity."""

    address: int
    size_bytes: int
    graph: Graph
    freed_by: set[Graph] = field(default_factory=set)


class GraphFree(NamedTuple):
    """The content of a node that frees."""

    allocation: GraphAllocation


class ConditionalType(enum.IntEnum):
    """Numbered as `cudaGraphConditionalNodeType`."""

    IF = 0
    WHILE = 1
    SWITCH = 2


@dataclass(eq=False)
class Condition:
    """The word that decides what one conditional node does."""

    handle: int
    """Its address, as kernels see it."""
    word: int
    """Where in device memory it is."""
    default: int | None
    """The value with which each launch begins, if any."""
    in_use: bool = False


class Conditional(NamedTuple):
    """The content of a conditional node."""

    type: ConditionalType
    condition: Condition
    bodies: list[Graph]


MAX_CHILD_NODES = 1 << 18
MAX_CHILD_DEPTH = 64


@dataclass(eq=False)
class Node:
    """A node of a graph: what it does, and which nodes it waits for."""

    graph: Graph
    content: Content
    predecessors: dict[Node, None] = field(default_factory=dict)
    """In the order in which the edges were added."""
    enabled: bool = True
    """Only an executable's nodes can be disabled. A capture of its launch clones them, and they stay so."""
    attributes: launch_attributes.Values = field(default_factory=lambda: launch_attributes.NODE_DEFAULTS)
    """Replaced, never changed."""
    handle: int = 0
    """0 until the program needs one."""

    @property
    def kind(self) -> NodeKind:
        return _KINDS[type(self.content)]


@dataclass(eq=False)
class Graph:
    """A CUDA graph. Dictionaries serve as ordered sets, since programs can see the order of nodes and edges."""

    nodes: dict[Node, None] = field(default_factory=dict)
    """In the order of their creation."""
    copies: dict[Node, Node] = field(default_factory=dict)
    """For a clone: what each node of the original, or of its children, has become."""
    is_child: bool = False
    is_body: bool = False
    """Whether it is the child of a conditional node."""
    parent: Graph | None = None
    conditions: dict[int, Condition] = field(default_factory=dict)
    """By handle. The outermost graph keeps those of its whole family."""
    is_capturing: bool = False
    resources: Counter[Resource] = field(default_factory=Counter)
    has_memory_nodes: bool = False
    instances: int = 0
    """The executables that were made from it, or last updated."""
    rewirings: int = 0
    """How many edges have been added between nodes that existed. Each outdates what was known of their order."""
    handle: int = 0

    def check_predecessors(self, nodes: list[Node]) -> None:
        require(len(set(nodes)) == len(nodes) and all(each in self.nodes for each in nodes))

    def add(self, content: Content, predecessors: Iterable[Node]) -> Node:
        self.check_predecessors(listed := list(predecessors))
        node = Node(self, content, dict.fromkeys(listed))
        self.nodes[node] = None
        for child in children(content):
            child.parent = self
        self.has_memory_nodes |= isinstance(content, GraphAllocation | GraphFree)
        return node

    def forbid_with_memory_nodes(self, what: str) -> None:
        if self.has_memory_nodes:
            raise CudaError(Error.NOT_SUPPORTED, f"a graph that allocates or frees memory cannot {what}")

    @property
    def has_conditions(self) -> bool:
        nodes = (node for graph in self.family() for node in graph.nodes)
        return self.is_body or bool(self.conditions) or any(isinstance(node.content, Conditional) for node in nodes)

    def forbid_with_state(self, what: str) -> None:
        """Refuses to duplicate a graph that has memory or conditions of its own."""
        self.forbid_with_memory_nodes(what)
        if self.has_conditions:
            raise CudaError(Error.NOT_SUPPORTED, f"a graph with conditional nodes, or a body of one, cannot {what}")

    def retain(self, resource: Resource, count: int = 1) -> None:
        self.resources[resource] += count
        resource.references += count

    def retain_like(self, other: Graph) -> None:
        """Retains every resource that `other` and its children have."""
        for graph in other.family():
            for resource, count in graph.resources.items():
                self.retain(resource, count)

    def take_resources(self) -> Action:
        """Takes its resources and its children's away, and returns the action that releases them."""
        held: Counter[Resource] = Counter()
        for graph in self.family():
            held.update(graph.resources)
            graph.resources.clear()

        def release() -> None:
            for resource, count in held.items():
                resource.release(count)

        return release

    def remove(self, node: Node) -> None:
        del self.nodes[node]
        for other in self.nodes:
            other.predecessors.pop(node, None)

    def clone(self, *, is_child: bool = False) -> Graph:
        clone = Graph(is_child=is_child, is_body=self.is_body, conditions=dict(self.conditions))
        for resource, count in self.resources.items():
            clone.retain(resource, count)
        for node in self.nodes:
            content = node.content
            if isinstance(content, Graph):
                content = content.clone(is_child=True)
            elif isinstance(content, Conditional):
                content = content._replace(bodies=[body.clone(is_child=True) for body in content.bodies])
            for child in children(content):
                clone.copies |= child.copies
            clone.copies[node] = copy = clone.add(content, ())
            copy.attributes, copy.enabled = node.attributes, node.enabled
        for node in self.nodes:
            clone.copies[node].predecessors = {clone.copies[each]: None for each in node.predecessors}
        return clone

    def as_child(self) -> Graph:
        """A clone for a child node to hold. Its size is limited, since a graph that is added to itself doubles."""
        self.forbid_with_state("be a child")
        levels = [[self]]
        while levels[-1]:
            levels.append([n.content for graph in levels[-1] for n in graph.nodes if isinstance(n.content, Graph)])
        if len(levels) - 1 > MAX_CHILD_DEPTH or sum(len(graph.nodes) for graph in self.family()) > MAX_CHILD_NODES:
            limits = f"more than {MAX_CHILD_NODES:,} nodes, or nested more than {MAX_CHILD_DEPTH} deep"
            raise CudaError(Error.NOT_SUPPORTED, f"a child graph of {limits} is not supported")
        return self.clone(is_child=True)

    def family(self) -> Iterator[Graph]:
        """This graph, and its children at every depth."""
        yield self
        for node in self.nodes:
            for child in children(node.content):
                yield from child.family()

    def enclosing(self) -> list[Graph]:
        """This graph, its parent, and so on to the outermost."""
        return [self, *self.parent.enclosing()] if self.parent else [self]

    def leaves(self) -> list[Node]:
        awaited = {each for node in self.nodes for each in node.predecessors}
        return [node for node in self.nodes if node not in awaited]

    def in_order(self) -> list[Node]:
        try:
            return list(graphlib.TopologicalSorter({node: node.predecessors for node in self.nodes}).static_order())
        except graphlib.CycleError:
            raise CudaError(Error.INVALID_VALUE, "a graph's dependencies form a cycle") from None


Content = (
    LaunchArgs
    | CopyArgs
    | FillArgs
    | HostFunction
    | Graph
    | None
    | EventWait
    | EventRecord
    | GraphAllocation
    | GraphFree
    | BatchArgs
    | MemoryOperations
    | Conditional
)
"""What a node does. None is an empty node."""

_KINDS: dict[type, NodeKind] = NODE_KINDS | {
    LaunchArgs: NodeKind.KERNEL,
    HostFunction: NodeKind.HOST,
    Graph: NodeKind.GRAPH,
    type(None): NodeKind.EMPTY,
    GraphAllocation: NodeKind.MEM_ALLOC,
    GraphFree: NodeKind.MEM_FREE,
    MemoryOperations: NodeKind.BATCH_MEM_OP,
    Conditional: NodeKind.CONDITIONAL,
}
"""The kind of each type of content. Those that are not listed here are kept as the protocol's own records."""


def children(content: Content) -> list[Graph]:
    if isinstance(content, Conditional):
        return content.bodies
    return [content] if isinstance(content, Graph) else []


def ancestry(nodes: Iterable[Node]) -> set[Node]:
    """These nodes, and all that they wait for."""
    found, unvisited = set(), list(nodes)
    while unvisited:
        if (node := unvisited.pop()) not in found:
            found.add(node)
            unvisited += node.predecessors
    return found
