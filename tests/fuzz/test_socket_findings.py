"""A small case for each kind of request that once gave an internal error, ended the driver, or ran it out of memory."""

import struct

import pytest

from baikal.driver.errors import Error
from baikal.driver.loader import images
from baikal.driver.protocol import HEADER
from baikal.driver.protocol.records import Box, ChildNode, CopyArgs, EmptyNode, Extent, NodeKind
from baikal.driver.scheduling.streams import LEGACY
from baikal.driver.vm.managed import Advice
from tests.fuzz.requests import NUMBERS, WINDOW, message
from tests.fuzz.targets.socket import furnished

HEAP = WINDOW + (64 << 20)


def status(program, *request):
    return HEADER.unpack_from(program.send(message(*request)))[2]


def with_payload(name, payload):
    return HEADER.pack(len(payload), 100, NUMBERS[name], 0) + payload


def altered(data, old, new):
    assert data.count(old) == 1
    return data.replace(old, new)


MALFORMED = {
    "short": with_payload("attribute", b"abc"),
    "long": with_payload("attribute", b"abcde"),
    "bytes beyond the end": with_payload("refuse", struct.pack("<8xQ", 100) + b"x"),
    "bytes beyond any end": with_payload("refuse", struct.pack("<8xq", -1) + b"x"),
    "huge": HEADER.pack(1 << 60, 100, NUMBERS["refuse"], 0),
    "part of a handle": with_payload("redirect_capture", struct.pack("<Q8xQQ", LEGACY, 3, 0) + b"odd"),
    "no such kind": altered(message("set_node", 0, EmptyNode(), b""), bytes([NodeKind.EMPTY]), b"\x63"),
}


@pytest.mark.parametrize("data", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_message_ends_the_connection(data):
    with furnished() as (program, _):
        assert program.send(data) is None


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (("allocate", 1, 0, 0), Error.INVALID_VALUE),
        (("advise", HEAP + (4 << 20), 1, Advice.SET_ACCESSED_BY, 1), Error.INVALID_VALUE),
        (("next_host_call", 7), Error.INVALID_VALUE),
        (("copy", CopyArgs(Box(HEAP, 1), Box(HEAP, -1), Extent(1, 2)), LEGACY), Error.INVALID_VALUE),
        (("copy", CopyArgs(Box(HEAP), Box(HEAP, 0, 1), Extent(1, 1, 1 << 40)), LEGACY), Error.INVALID_VALUE),
        (("copy", CopyArgs(Box(HEAP, 2, 5), Box(HEAP, 2, 5), Extent(1, 2, 1 << 28)), LEGACY), Error.NOT_SUPPORTED),
        (("load_image", images._MARK, b"", 0), Error.INVALID_KERNEL_IMAGE),
        (("upload", HEAP, 16, 0, 16, 1, LEGACY), Error.INVALID_VALUE),
    ],
)
def test_a_request_is_refused(arguments, error):
    with furnished() as (program, _):
        assert status(program, *arguments) == error


@pytest.mark.parametrize("into_itself", [True, False], ids=["doubling", "nesting"])
def test_child_graphs_have_limits(into_itself):
    with furnished() as (program, objects):
        child, statuses = objects["graph"][0], []
        while not any(statuses) and len(statuses) < (10 if into_itself else 70):
            parent = child if into_itself else program.call("create_graph", 0)[0]
            statuses.append(status(program, "add_node", parent, [], ChildNode(child), b""))
            child = parent
        assert statuses[-1] == Error.NOT_SUPPORTED
        assert len(statuses) > 5
