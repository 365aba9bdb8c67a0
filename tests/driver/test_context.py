"""Corners of the calls that need no CUDA program: the tests call a context's parts directly, on the model."""

import pytest

from baikal.driver.calls.graphs.capture import Mode
from baikal.driver.errors import CudaError
from baikal.driver.protocol import Kind
from baikal.driver.protocol.records import Box, Extent, FillArgs
from baikal.driver.scheduling.streams import LEGACY
from baikal.driver.vm.hints import Location
from baikal.driver.vm.managed import Attribute
from baikal.driver.vm.memory import Attachment
from tests.driver.stateful.machines import GatedContext


@pytest.fixture
def machine():
    machine = GatedContext()
    yield machine
    machine.teardown()


def test_disabled_node_stays_disabled_when_its_launch_is_captured(machine):
    context = machine.context
    data, graph = context.memory.allocate(8, Kind.HOST, 0), context.graphs.create_graph(0)
    fills = [FillArgs(Box(data + offset), 0x01010101, Extent(4)) for offset in (0, 4)]
    disabled, _ = (context.graphs.add_node(graph, [], fill, b"") for fill in fills)
    inner = context.executables.instantiate(graph, 0)
    context.executables.enable_node(inner, disabled, 0)

    stream = context.streams.create_stream(0, 0)
    context.captures.begin_capture(stream, Mode.RELAXED, 0, [])
    machine.finish(context.executables.launch_graph(inner, stream))
    outer = context.executables.instantiate(context.captures.end_capture(stream), 0)
    machine.finish(context.executables.launch_graph(outer, stream))
    machine.finish(context.streams.synchronize())
    assert context.memory.load(data, 8) == b"\0\0\0\0\1\1\1\1"


def test_refused_prefetch_is_not_reported_as_the_last(machine):
    context = machine.context
    data = context.memory.allocate(8, Kind.MANAGED, Attachment.GLOBAL)
    context.streams.destroy_stream(gone := context.streams.create_stream(0, 0))
    context.managed.prefetch(data, 8, Location.HOST, LEGACY)
    with pytest.raises(CudaError):
        context.managed.prefetch(data, 8, Location.DEVICE, gone)
    assert context.managed.range_attribute(data, 8, Attribute.LAST_PREFETCH_LOCATION) == [Location.HOST]
