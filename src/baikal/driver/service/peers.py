"""Who is at the other end of a socket. An abstract socket has no permissions, so each end must check that itself."""

import os
import socket
import struct
from typing import NamedTuple

_CREDENTIALS = struct.Struct("iII")
"""Linux's `struct ucred`: the process, its user and its group."""


class Peer(NamedTuple):
    pid: int
    is_ours: bool
    """Whether it has our user."""


def peer_of(connection: socket.socket) -> Peer:
    pid, user, _ = _CREDENTIALS.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
    return Peer(pid, user == os.geteuid())
