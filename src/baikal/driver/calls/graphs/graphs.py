"""The graphs that a program builds and inspects."""

import struct
from collections.abc import Iterable

from baikal.driver.calls.events import Events
from baikal.driver.calls.graphs import dot
from baikal.driver.calls.graphs.conditionals import Conditionals
from baikal.driver.calls.graphs.graph import Conditional, Content, Graph, GraphAllocation, GraphFree, Node, children
from baikal.driver.calls.graphs.memory import GraphMemory
from baikal.driver.calls.launcher import Launcher
from baikal.driver.calls.transfers import Transfers
from baikal.driver.calls.values import MemoryOperations, Values
from baikal.driver.errors import CudaError, Error, require
from baikal.driver.handles import Handles
from baikal.driver.loader.modules import Modules
from baikal.driver.protocol.records import (
    NODE_KINDS,
    BatchArgs,
    ChildNode,
    ConditionalNode,
    CopyArgs,
    EmptyNode,
    EventRecord,
    EventWait,
    FillArgs,
    HostNode,
    KernelNode,
    LaunchArgs,
    LaunchAttributeValue,
    MemAllocNode,
    MemFreeNode,
    MemoryOperationsNode,
    NodeArgs,
    NodeKind,
)
from baikal.driver.scheduling import launch_attributes
from baikal.driver.scheduling.launch_attributes import Attribute
from baikal.driver.scheduling.work import HostFunction


class Graphs:
    """A context's graphs and nodes, by their handles. Each gets one only when the program first needs it."""

    def __init__(
        self,
        modules: Modules,
        launcher: Launcher,
        transfers: Transfers,
        events: Events,
        memory: GraphMemory,
        values: Values,
        conditionals: Conditionals,
    ) -> None:
        self._transfers, self._values, self._conditionals = transfers, values, conditionals
        self.handles, self.nodes = Handles[Graph](Error.INVALID_VALUE), Handles[Node](Error.INVALID_VALUE)
        self._modules, self._launcher, self._events, self._memory = modules, launcher, events, memory

    def graph_handle(self, graph: Graph) -> int:
        graph.handle = graph.handle or self.handles.add(graph)
        return graph.handle

    def node_handle(self, node: Node | None) -> int:
        if node is None:
            return 0
        node.handle = node.handle or self.nodes.add(node)
        return node.handle

    def node_handles(self, nodes: Iterable[Node]) -> list[int]:
        return [self.node_handle(node) for node in nodes]

    def find_nodes(self, handles: Iterable[int]) -> list[Node]:
        return [self.nodes[handle] for handle in handles]

    def content(self, args: NodeArgs, parameters: bytes, replaced: Node | None = None) -> Content:
        """The content of a node that the program has described, checked as far as it can be before it runs."""
        require(not replaced or replaced.kind == NODE_KINDS[type(args)])
        match args:
            case KernelNode():
                # Being cooperative is an attribute of the node, which outlasts a change of its parameters.
                old = replaced.content if replaced else None
                cooperative = isinstance(old, LaunchArgs) and old.cooperative
                launch = LaunchArgs(args.function, args.grid, args.block, args.dynamic_bytes, cooperative, parameters)
                self._launcher.describe(launch).release()
                return launch
            case CopyArgs():
                self._transfers.describe_copy(args)  # raises now what a launch would
                return args
            case FillArgs():
                self._transfers.describe_fill(args)
                return args
            case HostNode():
                return HostFunction(args.function, args.data)
            case ChildNode():
                return self.handles[args.graph].as_child()
            case EmptyNode():
                return None
            case EventWait() | EventRecord():
                self._events.handles[args.event]  # raises if there is no such event
                return args
            case MemoryOperationsNode():
                return self._values.read(parameters)
            case ConditionalNode():
                raise CudaError(Error.NOT_SUPPORTED, "a conditional node cannot be changed")
            case MemAllocNode() | MemFreeNode():
                raise CudaError(Error.NOT_SUPPORTED, "a node that allocates or frees memory cannot be changed")
        raise CudaError(Error.INVALID_VALUE)  # only a capture makes a batch's node

    def forget(self, content: Content) -> None:
        """If it has graphs, ends the handles of all that they hold, and releases their resources."""
        for child in children(content):
            release = child.take_resources()
            release()
            for graph in child.family():
                for node in graph.nodes:
                    if node.handle:
                        self.nodes.pop(node.handle)
                if graph.handle:
                    self.handles.pop(graph.handle)

    def create_graph(self, flags: int) -> int:
        require(not flags)
        return self.graph_handle(Graph())

    def clone_graph(self, original: int) -> int:
        self.handles[original].forbid_with_state("be cloned")
        return self.graph_handle(self.handles[original].clone())

    def destroy_graph(self, graph: int) -> None:
        require(not self.handles[graph].is_child)
        require(not self.handles[graph].is_capturing, Error.ILLEGAL_STATE)
        self.forget(self.handles[graph])

    def create_condition(self, graph: int, initial: int, flags: int) -> int:
        return self._conditionals.new_condition(self.handles[graph], initial, flags)

    def find_in_clone(self, original: int, clone: int) -> int:
        copy = self.handles[clone].copies.get(self.nodes[original])
        require(copy and copy in copy.graph.nodes)
        return self.node_handle(copy)

    def add_node(self, graph: int, predecessors: list[int], args: NodeArgs, parameters: bytes) -> int:
        target, after = self.handles[graph], self.find_nodes(predecessors)
        target.check_predecessors(after)  # before the content takes hold of anything
        content: Content
        match args:
            case MemAllocNode():
                content = self._memory.new_allocation(target, after, args.size_bytes)
            case MemFreeNode():
                content = self._memory.new_free(target, after, args.address)
            case ConditionalNode():
                content = self._conditionals.new_node(target, args)
            case _:
                content = self.content(args, parameters)
        return self.node_handle(target.add(content, after))

    def set_node(self, node: int, args: NodeArgs, parameters: bytes) -> None:
        found = self.nodes[node]
        old, found.content = found.content, self.content(args, parameters, found)
        for child in children(found.content):
            child.parent = found.graph
        self._discard(old)

    def node_attribute(self, node: int, attribute: int) -> LaunchAttributeValue:
        return launch_attributes.get(self._attributes(self.nodes[node]), attribute)

    def set_node_attribute(self, node: int, attribute: int, value: LaunchAttributeValue) -> None:
        found = self.nodes[node]
        self._set_attributes(found, launch_attributes.changed(self._attributes(found), attribute, value))

    def copy_node_attributes(self, node: int, source: int) -> None:
        require(self.nodes[node].kind == NodeKind.KERNEL)
        self._set_attributes(self.nodes[node], self._attributes(self.nodes[source]))

    def describe_node(self, node: int) -> tuple[NodeArgs, bytes]:
        """A node as the program would describe it, and what travels beside that: parameters, operations or bodies."""
        match content := self.nodes[node].content:
            case LaunchArgs():
                beside = content.parameters
            case MemoryOperations():
                beside = content.pack()
            case Conditional():
                beside = struct.pack(f"<{len(content.bodies)}Q", *map(self.graph_handle, content.bodies))
            case _:
                beside = b""
        return self._arguments(content), beside

    def destroy_node(self, node: int) -> None:
        self.nodes[node].graph.forbid_with_memory_nodes("lose a node")
        found = self.nodes.pop(node)
        found.graph.remove(found)
        self._discard(found.content)

    def change_edges(self, graph: int, sources: list[int], targets: list[int], present: bool) -> None:
        """Adds or removes all the edges, or none."""
        nodes, edges = self.handles[graph].nodes, list(zip(self.find_nodes(sources), self.find_nodes(targets)))
        for source, target in edges:
            require(source in nodes and target in nodes and (source in target.predecessors) != present)
            if source is target:
                raise CudaError(Error.INVALID_VALUE, "a graph's node cannot depend on itself")
        require(len(set(edges)) == len(edges))
        if not present:
            self.handles[graph].forbid_with_memory_nodes("lose an edge")
        for source, target in edges:
            if present:
                target.predecessors[source] = None
                target.graph.rewirings += 1
            else:
                del target.predecessors[source]

    def list_nodes(self, graph: int, only_roots: bool) -> list[int]:
        return self.node_handles(node for node in self.handles[graph].nodes if not (only_roots and node.predecessors))

    def list_edges(self, graph: int, targets: bool) -> list[int]:
        """The target of each edge, or else its source."""
        edges = ((source, target) for target in self.handles[graph].nodes for source in target.predecessors)
        return self.node_handles(target if targets else source for source, target in edges)

    def list_neighbours(self, node: int, successors: bool) -> list[int]:
        found = self.nodes[node]
        if successors:
            return self.node_handles(each for each in found.graph.nodes if found in each.predecessors)
        return self.node_handles(found.predecessors)

    def draw_graph(self, graph: int) -> bytes:
        return dot.draw(self.handles[graph], self._modules).encode()

    def _discard(self, content: Content) -> None:
        """Forgets what a node has had, and frees the conditions of the nodes that go with it for others."""
        nodes = (node for child in children(content) for graph in child.family() for node in graph.nodes)
        for each in (content, *(node.content for node in nodes)):
            if isinstance(each, Conditional):
                each.condition.in_use = False
        self.forget(content)

    def _arguments(self, content: Content) -> NodeArgs:
        match content:
            case LaunchArgs():
                stub = self._modules.functions[content.function].stub
                return KernelNode(content.function, content.grid, content.block, content.dynamic_bytes, stub)
            case CopyArgs() | FillArgs() | EventWait() | EventRecord() | BatchArgs():
                return content
            case HostFunction():
                return HostNode(content.function, content.data)
            case Graph():
                return ChildNode(self.graph_handle(content))
            case GraphAllocation():
                return MemAllocNode(content.size_bytes, content.address)
            case GraphFree():
                return MemFreeNode(content.allocation.address)
            case MemoryOperations():
                return MemoryOperationsNode()
            case Conditional():
                return ConditionalNode(content.condition.handle, content.type, len(content.bodies))
        return EmptyNode()

    def _attributes(self, node: Node) -> launch_attributes.Values:
        if not isinstance(node.content, LaunchArgs):
            raise CudaError(Error.INVALID_VALUE)
        return node.attributes | {Attribute.COOPERATIVE: LaunchAttributeValue(node.content.cooperative)}

    def _set_attributes(self, node: Node, values: launch_attributes.Values) -> None:
        assert isinstance(node.content, LaunchArgs)
        launch = node.content._replace(cooperative=bool(values[Attribute.COOPERATIVE].number))
        self._launcher.describe(launch).release()
        node.content, node.attributes = launch, values
