"""A driver in a thread of the test, where its state can be looked at."""

import contextlib
import socket
import threading

from baikal.driver.device import Device
from baikal.driver.errors import Log
from baikal.driver.queue import Queue
from baikal.driver.server import Server
from baikal.driver.session import Shared
from baikal.driver.statistics import Statistics


@contextlib.contextmanager
def serving(transport):
    """The server, and what its programs share. It closes the transport."""
    with contextlib.ExitStack() as stack:
        device, log = Device(stack.enter_context(contextlib.closing(transport))), Log()
        shared = Shared(device, Queue(device, log, Statistics(detailed=False)), log)
        server = stack.enter_context(contextlib.closing(Server(shared)))
        stop, stopped = map(stack.enter_context, socket.socketpair())

        def serve():
            try:
                server.serve(stopped.fileno())
            except BaseException:
                server.close()  # or its programs would wait for ever
                raise

        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop.close)
        yield server, shared
