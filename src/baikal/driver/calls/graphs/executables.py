"""Instantiated graphs. Each is a private copy of its graph, and a plan that is made again after any change.

A launch that is queued keeps the plan that it had, so a change affects only later ones.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass, field

from baikal.driver.calls.batches import Batches
from baikal.driver.calls.events import Events
from baikal.driver.calls.graphs.conditionals import InstantiateResult, find_flaw
from baikal.driver.calls.graphs.graph import Content, Graph, Node
from baikal.driver.calls.graphs.graphs import Graphs
from baikal.driver.calls.graphs.listing import CommandList
from baikal.driver.calls.graphs.memory import GraphMemory
from baikal.driver.calls.graphs.plan import Plan
from baikal.driver.calls.graphs.updates import MismatchError, UpdateResult, changes_of, pair
from baikal.driver.calls.launcher import Launcher
from baikal.driver.calls.transfers import Transfers
from baikal.driver.calls.values import NOWHERE, MemoryOperations, Values
from baikal.driver.errors import CudaError, Error, require
from baikal.driver.handles import Handles
from baikal.driver.hardware.gpu import Gpu
from baikal.driver.protocol.records import BatchArgs, CopyArgs, EventRecord, FillArgs, LaunchArgs, NodeArgs, NodeKind
from baikal.driver.protocol.replies import UpdateInfo
from baikal.driver.scheduling.streams import Streams, Waiting, host_call
from baikal.driver.scheduling.work import HostFunction, Operation, Work, latest


class InstantiateFlag(enum.IntEnum):
    """The bits of `cudaGraphInstantiateFlags`."""

    AUTO_FREE_ON_LAUNCH = 1
    UPLOAD = 2
    DEVICE_LAUNCH = 4
    USE_NODE_PRIORITY = 8


@dataclass(eq=False)
class Executable:
    """An instantiated graph: a private copy of it, and that copy's commands in device memory."""

    graph: Graph
    template: Graph
    """The graph that it was made from, or last updated from."""
    flags: int
    plan: Plan | None = None
    running: list[Work] = field(default_factory=list)
    """The end of its latest launch."""

    @property
    def node_priorities(self) -> bool:
        """Whether its kernels run at their nodes' priorities, which an update then may not change."""
        return bool(self.flags & InstantiateFlag.USE_NODE_PRIORITY)


class Executables:
    """A context's executable graphs: their making, their updates and their launches."""

    def __init__(
        self,
        device: Gpu,
        streams: Streams,
        events: Events,
        launcher: Launcher,
        transfers: Transfers,
        graphs: Graphs,
        batches: Batches,
        values: Values,
        memory: GraphMemory,
    ) -> None:
        self._device, self._streams, self._events = device, streams, events
        self._launcher, self._transfers, self._graphs = launcher, transfers, graphs
        self._batches, self._values, self._memory = batches, values, memory
        self._handles = Handles[Executable](Error.INVALID_VALUE)

    def instantiate(self, graph: int, flags: int) -> int:
        require(not flags & ~sum(InstantiateFlag))
        if flags & InstantiateFlag.DEVICE_LAUNCH:
            raise CudaError(Error.NOT_SUPPORTED, "launching a graph from the device is not supported")
        template = self._graphs.handles[graph]
        if template.instances:
            template.forbid_with_state("have two executables")
        if template.is_child:
            template.forbid_with_state("be instantiated by itself")
        if flaw := find_flaw(template, self._transfers.is_pageable):
            raise CudaError(Error.INVALID_VALUE, flaw.explanation)
        executable = Executable(template.clone(), template, flags)
        try:
            self._plan(executable, priority=0)
        except CudaError:
            self._graphs.forget(executable.graph)
            raise
        template.instances += 1
        return self._handles.add(executable)

    def explain_instantiation(self, graph: int) -> tuple[InstantiateResult, int]:
        """Why `instantiate` has failed, and at which node."""
        flaw = find_flaw(self._graphs.handles[graph], self._transfers.is_pageable)
        return (flaw.result, self._graphs.node_handle(flaw.node)) if flaw else (InstantiateResult.ERROR, 0)

    def destroy_executable(self, executable: int) -> None:
        found = self._handles.pop(executable)
        self._drop_plan(found)
        self._streams.after(found.running, found.graph.take_resources())
        found.template.instances -= 1

    def executable_flags(self, executable: int) -> int:
        return self._handles[executable].flags

    def prepare_graph(self, executable: int, stream: int) -> None:
        self._plan(self._handles[executable], self._streams.find(stream).chain.priority)

    def launch_graph(self, executable: int, stream: int) -> Waiting[None]:
        """Queues an executable. Only one with memory nodes may have to wait, and its launch is never posted."""
        found, target = self._handles[executable], self._streams.find(stream)
        if target.capture:
            if found.graph.has_conditions:
                self._streams.uncaptured(stream)
            target.capture.add(target, found.graph.as_child())
            return
        sharers = []
        if found.graph.has_memory_nodes:
            free_first = bool(found.flags & InstantiateFlag.AUTO_FREE_ON_LAUNCH)
            sharers = yield from self._memory.prepare(found.graph, target, free_first=free_first)
        plan = self._plan(found, target.chain.priority)
        if NOWHERE in plan.watched.values():
            raise CudaError(Error.INVALID_VALUE, "a graph waits for a value in memory that has been freed")
        self._streams.advance(target, latest([*self._streams.predecessors(target), *found.running, *sharers]))
        for part in plan.parts:
            if isinstance(part, CommandList):
                self._streams.append(target, Work(part.operations, list_address=part.address, helpers=part.helpers))
                found.running = target.frontier
            elif isinstance(part, EventRecord):
                self._events.record_event(part.event, stream, 0)
            else:
                self._events.wait_event(stream, part.event, 0)
        if found.graph.has_memory_nodes:
            self._memory.launched(found.graph, found.running)

    def set_executable_node(self, executable: int, node: int, args: NodeArgs, parameters: bytes) -> None:
        found, copy = self._find(executable, node)
        content = self._graphs.content(args, parameters, copy)
        try:
            wanted = Node(copy.graph, content, attributes=copy.attributes)
            self._update(found, changes_of(copy, wanted, found.node_priorities))
            if isinstance(content, Graph):
                found.graph.retain_like(content)
        except MismatchError:
            raise CudaError(Error.INVALID_VALUE) from None
        finally:
            self._graphs.forget(content)

    def update_executable(self, executable: int, graph: int) -> UpdateInfo:
        """Makes an executable do what a graph of the same shape does. A mismatch is a result, not an error."""
        found, template = self._handles[executable], self._graphs.handles[graph]
        if template.instances and template is not found.template:
            template.forbid_with_memory_nodes("have two executables")
        try:
            changes = pair(found.graph, template, found.node_priorities)
            if template.conditions and (flaw := find_flaw(template, self._transfers.is_pageable)):
                raise MismatchError(UpdateResult.ERROR_NOT_SUPPORTED, flaw.node)
            self._update(found, changes)
        except MismatchError as error:
            node, predecessor = self._graphs.node_handle(error.node), self._graphs.node_handle(error.predecessor)
            return UpdateInfo(error.result, node, predecessor)
        release = found.graph.take_resources()
        found.graph.retain_like(template)
        found.graph.conditions = dict(template.conditions)
        self._streams.after(found.running, release)
        found.template.instances -= 1
        found.template = template
        template.instances += 1
        return UpdateInfo(UpdateResult.SUCCESS)

    def enable_node(self, executable: int, node: int, enabled: int) -> None:
        if self.node_enabled(executable, node) != bool(enabled):
            found, copy = self._find(executable, node)
            copy.enabled = bool(enabled)
            self._drop_plan(found)

    def node_enabled(self, executable: int, node: int) -> bool:
        _, copy = self._find(executable, node)
        require(copy.kind in (NodeKind.KERNEL, NodeKind.MEMCPY, NodeKind.MEMSET))
        return copy.enabled

    def close(self) -> None:
        for executable in self._handles.values():
            self._drop_plan(executable)

    def _find(self, executable: int, node: int) -> tuple[Executable, Node]:
        found, original = self._handles[executable], self._graphs.nodes[node]
        require(original in found.graph.copies)
        return found, found.graph.copies[original]

    def _update(self, executable: Executable, changes: dict[Node, Content]) -> None:
        for node, content in changes.items():
            node.content = content
        self._drop_plan(executable)

    def _plan(self, executable: Executable, priority: int) -> Plan:
        plan = executable.plan
        if plan and plan.priority == priority and not self._values.have_moved(plan.watched):
            return plan
        self._drop_plan(executable)
        executable.plan = Plan(
            self._device, executable.graph, priority, self._describe, node_priorities=executable.node_priorities
        )
        return executable.plan

    def _drop_plan(self, executable: Executable) -> None:
        if executable.plan:
            self._streams.after(executable.running, executable.plan.release)
            executable.plan = None

    def _describe(self, content: Content) -> list[Operation]:
        match content:
            case LaunchArgs():
                return [self._launcher.describe(content)]
            case CopyArgs():
                return self._transfers.describe_copy(content)
            case FillArgs():
                return self._transfers.describe_fill(content)
            case BatchArgs():
                return [self._batches.describe(content)]
            case MemoryOperations():
                return self._values.describe(content)
            case HostFunction():
                return [host_call(content)]
        return []
