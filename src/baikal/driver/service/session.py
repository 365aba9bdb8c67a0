"""What the driver keeps for one program: its context, and what outlasts a reset of it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from baikal.driver.calls.attributes import attributes
from baikal.driver.calls.batches import Batches
from baikal.driver.calls.events import Events
from baikal.driver.calls.graphs import Captures, Conditionals, Executables, GraphMemory, Graphs, UserObjects
from baikal.driver.calls.host_calls import HostCalls
from baikal.driver.calls.launcher import Launcher
from baikal.driver.calls.pools import Pools, SpareBlocks
from baikal.driver.calls.services import Services
from baikal.driver.calls.textures import Textures
from baikal.driver.calls.transfers import Transfers
from baikal.driver.calls.values import Values
from baikal.driver.errors import Error, Log, RefusalError, require
from baikal.driver.hardware.gpu import Gpu
from baikal.driver.loader.images import Images
from baikal.driver.loader.modules import Modules
from baikal.driver.profiling.snapshots import Snapshots
from baikal.driver.scheduling.scheduler import Scheduler
from baikal.driver.scheduling.streams import Streams, Waiting
from baikal.driver.service.owner import ContextOwner
from baikal.driver.transports.base import clock_hertz
from baikal.driver.vm.managed import Managed
from baikal.driver.vm.mappings import Mappings
from baikal.driver.vm.memory import Memory
from baikal.driver.vm.migration import Migration
from baikal.driver.vm.pager import Home


@dataclass(frozen=True)
class Shared:
    """The part of an open driver that all its programs have in common. `host.driver.open_driver` makes it."""

    gpu: Gpu
    scheduler: Scheduler
    log: Log
    kernel_cache: Path | None = None
    memcheck: bool = False
    snapshots: Snapshots | None = None
    """None if the device has no counters."""


class Context:
    """Each attribute is a part that serves requests, as `handlers.py` assigns them."""

    def __init__(self, shared: Shared, session: Session, window: int) -> None:
        gpu, scheduler = shared.gpu, shared.scheduler
        self.session = session
        self.host_calls = session.host_calls
        paging = scheduler.statistics.paging
        self.memory = Memory(
            gpu, window, session.home, paging, shared.log, memcheck=shared.memcheck, observers=scheduler.observers
        )
        self.services = Services(self.memory, shared.log, session.write)
        migration, spare_blocks = Migration(gpu, self.memory, shared.log), SpareBlocks(self.memory)
        owner = ContextOwner(scheduler, self.memory, migration, spare_blocks, self.services, self.host_calls)
        self.streams = Streams(scheduler, owner)

        self.events = Events(self.streams, clock_hertz(gpu.transport))
        self.managed = Managed(self.memory, self.streams, migration)
        self.mappings = Mappings(self.memory)
        self.graph_memory = GraphMemory(self.memory, self.streams)
        self.pools = Pools(self.memory, self.streams, self.graph_memory, spare_blocks)
        self.transfers = Transfers(gpu, self.memory, self.streams)
        self.batches = Batches(gpu, self.memory, self.streams)
        self.textures = Textures(self.memory, self.streams)
        self.images = Images()
        self.modules = Modules(
            gpu, self.memory, self.streams, self.images, shared.log, session.program, shared.kernel_cache
        )
        self.launcher = Launcher(gpu.config, self.memory, self.streams, self.modules, self.services)
        self.values = Values(gpu, self.memory, self.streams)
        conditionals = Conditionals(gpu, self.memory)
        self.graphs = Graphs(
            self.modules, self.launcher, self.transfers, self.events, self.graph_memory, self.values, conditionals
        )
        self.user_objects = UserObjects(self.graphs, self.host_calls)
        self.captures = Captures(self.streams, self.graphs)
        self.executables = Executables(
            gpu,
            self.streams,
            self.events,
            self.launcher,
            self.transfers,
            self.graphs,
            self.batches,
            self.values,
            self.graph_memory,
        )

    @property
    def forbids_posting(self) -> bool:
        """Whether calls can fail that otherwise cannot: any during a capture, and a graph's launch if it allocates."""
        return bool(self.streams.capturing) or self.graph_memory.in_use

    def close(self) -> None:
        holders = self.executables, self.graph_memory, self.pools, self.transfers, self.modules, self.mappings
        for part in (self.streams, *holders, self.memory):
            part.close()


class Session:
    """One program, from its connection to its end. `cudaDeviceReset` gives it a new context.

    What the program holds directly outlasts that: its worker threads, the file of its managed memory, and output that
    it has yet to print.
    """

    def __init__(self, shared: Shared, program: str) -> None:
        self.program = program
        self.host_calls = HostCalls()
        self.home = Home()
        self.context = Context(shared, self, window=0)
        self.output: dict[int, bytearray] = {}
        """What kernels have printed since the program last waited, by file descriptor."""
        self._shared = shared
        self._attributes = attributes(shared.gpu.config, clock_hertz(shared.gpu.transport))

    def write(self, descriptor: int, text: bytes) -> None:
        self.output.setdefault(descriptor, bytearray()).extend(text)

    def open(self, window: int) -> tuple[int, int]:
        self._renew(window)
        return self._shared.gpu.staging.start, self._shared.gpu.staging.size_bytes

    def describe_device(self) -> tuple[int, bytes]:
        gpu = self._shared.gpu
        return gpu.private_frames.total_bytes, f"Baikal {gpu.config}".encode()

    def attribute(self, attribute: int) -> int:
        require(attribute in self._attributes)
        return self._attributes[attribute]

    def reset(self) -> Waiting[None]:
        """Serves `cudaDeviceReset`: lets the work end, or stops it, and starts a new context."""
        owner = self.context.streams.owner
        self._shared.scheduler.hurry(owner)
        yield lambda: not owner.pending
        self._renew(self.context.memory.window)

    def check_health(self) -> None:
        """Fails, as nearly every request does, if there is a sticky error."""

    def refuse_in_capture(self) -> None:
        """Fails, by its flag in the protocol, if a capture forbids the calling thread its unsafe calls."""

    def refuse(self, why: bytes) -> None:
        raise RefusalError(Error.NOT_SUPPORTED, f"{self.program} {why.decode(errors='replace')}")

    def begin_range(self, number: int, name: bytes) -> None:
        self._shared.scheduler.mark((self, number), name.decode(errors="replace"))

    def end_range(self, number: int) -> None:
        self._shared.scheduler.mark((self, number), None)

    def close(self) -> None:
        try:
            self.context.close()
        finally:  # the device may have been lost
            self.home.close()

    def _renew(self, window: int) -> None:
        self.context.close()
        self.context = Context(self._shared, self, window)
