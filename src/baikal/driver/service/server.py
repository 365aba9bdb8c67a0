"""The driver's one loop: programs that connect, their requests, and the device's interrupt.

The socket is in Linux's abstract namespace, so it leaves no file behind. Each end checks that the other has its user.
"""

import contextlib
import math
import secrets
import select
import socket
import time
from pathlib import Path

from baikal.arch import registers
from baikal.driver.names import demangle
from baikal.driver.scheduling.observer import TICK_SECONDS
from baikal.driver.scheduling.work import Work
from baikal.driver.service import status
from baikal.driver.service.connection import Connection
from baikal.driver.service.peers import peer_of
from baikal.driver.service.session import Shared
from baikal.support import progress

_WATCH_SECONDS = 0.1
_HUNG_UP = select.POLLHUP | select.POLLERR


class Server:
    """An event loop in one thread, so that nothing in the driver needs a lock.

    Each turn serves the interrupt, reads the requests that have come, gives the device what they have submitted, and
    resumes the requests whose wait is over. Requests that arrive together thus share one doorbell.
    """

    def __init__(self, shared: Shared, device_name: str | None = None) -> None:
        """With the name of its device, it answers `baikal smi` too."""
        self.socket_name = f"baikal-{secrets.token_hex(16)}"
        self._shared = shared
        self._connections: dict[int, Connection] = {}
        self._on_terminal = progress.on_terminal()
        is_wanted = self._on_terminal or bool(progress.log_seconds())
        self._shows_progress = is_wanted and not any(each.debugs for each in shared.scheduler.observers)
        self._watched: Work | None = None
        self._silence_seconds = (progress.log_seconds() or progress.LOG_SECONDS) if self._shows_progress else 0
        self._silent_from = math.inf
        """The time at which the programs count as silent, if nothing happens before."""
        self._next_watch = 0.0
        self._progress = contextlib.ExitStack()
        self._activity = ""
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(f"\0{self.socket_name}")
        self._listener.listen()
        self._programs: dict[int, status.Status] = {}
        self._status = status.Listener(self.socket_name, lambda: self._describe(device_name)) if device_name else None
        self._next_tick = 0.0

    def admit(self, peer: socket.socket) -> None:
        """Gives the program at the other end a context, if it is our user's."""
        pid, is_ours = peer_of(peer)
        if is_ours:
            self._programs[peer.fileno()] = {"name": _program_name(pid), "pid": pid}
            self._connections[peer.fileno()] = Connection(self._shared, peer, _program_name(pid))
        else:
            peer.close()

    def serve(self, until: int | None = None) -> None:
        """Returns when the file descriptor `until` becomes readable or, without one, when no program is left."""
        scheduler, interrupt = self._shared.scheduler, self._shared.gpu.transport.fileno()
        asking = [self._status.socket.fileno()] if self._status else []
        ending = [] if until is None else [until]
        while ending or self._connections:
            events = self._wait(*ending, interrupt, self._listener.fileno(), *asking)
            self._notice_silence(bool(events))
            if interrupt in events:
                scheduler.serve_interrupt()
            for descriptor, connection in list(self._connections.items()):
                if descriptor in events and (events[descriptor] & _HUNG_UP or not connection.exchange()):
                    self._connections.pop(descriptor).close()
            if until in events:
                return
            if self._listener.fileno() in events:
                self.admit(self._listener.accept()[0])
            scheduler.flush()
            if self._status and asking[0] in events:
                self._status.answer()
            if scheduler.observers and time.monotonic() >= self._next_tick and scheduler.running:
                for observer in scheduler.observers:
                    observer.tick()
                self._next_tick = time.monotonic() + TICK_SECONDS
            if self._shows_progress and time.monotonic() >= self._next_watch:
                self._watch()
            while ready := [connection for connection in self._connections.values() if connection.can_resume]:
                self._hide_progress()
                ready[0].resume()
                scheduler.flush()

    def close(self) -> None:
        """Hangs up on every program. It leaves the device alone, which may have been lost."""
        self._hide_progress()
        self._listener.close()
        if self._status:
            self._status.close()
        for connection in self._connections.values():
            connection.peer.close()

    def _describe(self, device_name: str) -> status.Status:
        work = self._shared.scheduler.running
        kernel = work.first_kernel if work else None
        return status.describe(self._shared.gpu, device_name) | {
            "programs": [self._programs[descriptor] for descriptor in self._connections],
            "kernel": demangle(kernel.name) if kernel else None,
        }

    def _watch(self) -> None:
        """A terminal shows progress only while a program waits, so that it does not mix with what the program prints.

        A log also hears of one kernel that goes on and on, since the program may be polling memory for it.
        """
        self._next_watch = time.monotonic() + _WATCH_SECONDS
        work, before = self._shared.scheduler.running, self._watched
        self._watched = work
        is_awaited = any(connection.is_blocked for connection in self._connections.values())
        if not work or not (is_awaited or (work is before and not self._on_terminal)):
            self._hide_progress()
            return
        if not self._activity:
            self._progress.enter_context(progress.Progress(lambda: self._activity))
        name = demangle(kernel.name) if (kernel := work.first_kernel) else ""
        if self._on_terminal:
            self._activity = f"cycle {self._shared.gpu.read(registers.CYCLES):,}, {name or 'copying'}"
        else:
            self._activity = f"waiting for {f'kernel {name}' if name else 'a copy'}"

    def _notice_silence(self, is_broken: bool) -> None:
        if is_broken and self._silence_seconds:
            self._silent_from = time.monotonic() + self._silence_seconds
        elif time.monotonic() >= self._silent_from:
            self._silent_from = math.inf
            for connection in self._connections.values():
                connection.explain_silence()

    def _hide_progress(self) -> None:
        self._progress.close()
        self._activity = ""

    def _wait(self, *others: int) -> dict[int, int]:
        poll = select.poll()
        for descriptor in others:
            poll.register(descriptor, select.POLLIN)
        for descriptor, connection in self._connections.items():
            poll.register(descriptor, connection.awaited_event)
        scheduler = self._shared.scheduler
        seconds = TICK_SECONDS if scheduler.observers else _WATCH_SECONDS if self._shows_progress else 0
        if not scheduler.running:
            seconds = self._silence_seconds if self._silent_from < math.inf else 0
        return dict(poll.poll(1000 * seconds or None))


def _program_name(pid: int) -> str:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/exe").readlink().name
    return "program"
