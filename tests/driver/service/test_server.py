"""The driver's socket: who may use it, and what a program that breaks the protocol or leaves can harm."""

import contextlib
import os
import socket

import pytest

from baikal.arch.config import PRESETS
from baikal.driver import protocol
from baikal.driver.calls.attributes import DeviceAttribute
from baikal.driver.errors import Error
from baikal.driver.protocol import HEADER, Kind
from baikal.driver.scheduling.streams import LEGACY
from baikal.sim import model
from tests.driver.serving import serving
from tests.fuzz.requests import NUMBERS, message, results


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:
        server, _ = stack.enter_context(serving(model.open_device(PRESETS["tiny"], memory_bytes=128 << 20)))

        def connect():
            """The socket, or None if the driver has not given it device memory."""
            peer = stack.enter_context(socket.socket(socket.AF_UNIX))
            peer.connect(f"\0{server.socket_name}")
            _, files, _, _ = socket.recv_fds(peer, 64, 1)
            for file in files:
                os.close(file)
            return peer if files else None

        yield connect


def call(peer, name, *arguments):
    peer.sendall(message(name, *arguments))
    size, _, status, _ = HEADER.unpack(peer.recv(HEADER.size, socket.MSG_WAITALL))
    payload = peer.recv(size, socket.MSG_WAITALL) if size else b""
    return (status,) if status else (status, *results(name, payload))


def test_another_user_is_turned_away(connect, monkeypatch):
    assert connect()
    user = os.geteuid()
    monkeypatch.setattr(os, "geteuid", lambda: user + 1)
    assert connect() is None


def test_a_program_that_leaves_gives_everything_back(connect):
    first, second = connect(), connect()
    _, free_bytes, _ = call(second, "memory_info")
    assert call(first, "allocate", free_bytes, Kind.DEVICE, 0)[0] == Error.SUCCESS
    assert call(second, "allocate", 1, Kind.DEVICE, 0) == (Error.MEMORY_ALLOCATION,)
    for _ in range(6):
        assert call(first, "stage", protocol.STAGING_CHUNK_BYTES, 0, LEGACY)[0] == Error.SUCCESS
    first.close()
    assert call(second, "stage", protocol.STAGING_CHUNK_BYTES, 0, LEGACY)[0] == Error.SUCCESS
    assert call(second, "memory_info")[1] == free_bytes


def test_one_program_cannot_free_anothers_memory(connect):
    _, address = call(connect(), "allocate", 1, Kind.DEVICE, 0)
    assert call(connect(), "free", address, Kind.DEVICE) == (Error.INVALID_VALUE,)


def test_nonsense_ends_only_its_own_connection(connect, capsys):
    broken, sound = connect(), connect()
    broken.sendall(b"\xff" * HEADER.size)
    assert broken.recv(1) == b""
    assert call(sound, "attribute", DeviceAttribute.WARP_SIZE) == (Error.SUCCESS, 32)
    assert "does not speak this driver's protocol" in capsys.readouterr().err


def test_a_program_that_takes_no_replies_holds_up_no_other(connect):
    deaf, sound, count = connect(), connect(), 2000
    sound.settimeout(60)
    deaf.sendall((HEADER.pack(0, 100, NUMBERS["describe_device"], 0)) * count)
    reply_bytes = HEADER.size + HEADER.unpack(deaf.recv(HEADER.size, socket.MSG_PEEK))[0]
    assert call(sound, "attribute", DeviceAttribute.WARP_SIZE) == (Error.SUCCESS, 32)
    replies = deaf.recv(count * reply_bytes, socket.MSG_WAITALL)
    assert replies == replies[:reply_bytes] * count
