"""The scheduler's nouns.

An `Operation` says what the device is to do, and a `Work` is one submission of it. They are apart so that a graph can
describe its operations once and submit them many times. A `Chain` is work that runs in order, as a stream's does. Each
chain has an `Owner`, which is a context.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from baikal.arch.commands import Command, Record
from baikal.arch.kernel import Kernel
from baikal.driver.errors import Error
from baikal.driver.protocol.records import CopyArgs

Action = Callable[[], object]

MAX_LIST_COMMANDS = 2048
"""The longest list for a device without a sequencer, which could otherwise overwrite records that are unread."""


class HostFunction(NamedTuple):
    """A function that the program is to run in a stream's order. The numbers are addresses in the program."""

    function: int
    data: int
    stream: int | None = None
    """For a stream callback, the handle that it is given. A callback is also called after an error."""
    copy: CopyArgs | None = None
    """If there is no function: a copy of pageable memory, which the library is to make."""


@dataclass(eq=False)
class Operation:
    """One command, but for its priority, its predecessors and the address of its constants, which `Ring` fills in."""

    command: Command
    kernel: Kernel | None = None
    constants: bytes = b""
    prints: bool = False
    host_function: HostFunction | None = None
    origin: Any = None
    """The arguments that it was described from. A stream capture keeps these, and fault messages read them."""
    symbols: Mapping[str, int] = field(default_factory=dict)
    """The addresses of the variables that its kernel names."""
    releases: list[Action] = field(default_factory=list)
    """These give back the memory that it needs."""
    watched: int = 0
    """For a WAIT, the pointer to its word."""

    def release(self) -> None:
        """Gives back its memory. Whoever holds the operation calls this once it will not run again."""
        while self.releases:
            self.releases.pop()()


class AddressSpace(Protocol):
    """What this layer needs of a context's virtual memory, which lies a layer above it."""

    window: int
    """The address at which the program sees offset 0."""
    memcheck: bool

    def activate(self) -> None:
        """Makes the idle device use this page table."""

    def deactivate(self) -> None:
        """Called before the idle device passes to another context."""

    def describe(self, offset: int) -> str:
        """Says, for a fault's message, where an offset lies that the device could not reach."""

    def load(self, address: int, size_bytes: int) -> bytes:
        """Reads one of the driver's own structures."""


class Owner:
    """A context, as the scheduler and the streams see it.

    Through its methods they call the layers above. Here those do nothing, which suits work that needs no
    context; `service.owner.ContextOwner` is the owner of a program's work.
    """

    def __init__(self, memory: AddressSpace | None = None) -> None:
        self.memory = memory
        self.error = Error.SUCCESS
        """CUDA's sticky error: once it is set, the owner has no work and takes none."""
        self.pending = 0
        """How much of its work has been submitted and has not ended."""
        self.max_cycles: int | None = None
        """A watchdog for each of its kernels, while it is being reset."""

    def before_work(self, work: Work) -> None:
        """Readies memory for work that is about to be submitted. It may move pages, and add to `work.waits`."""

    def after_wait(self) -> None:
        """Called when a wait of the program's is over, so that the program may now use managed memory."""

    def serve_page_faults(self) -> bool:
        """Called when the device waits for pages. True if it has supplied them and told the device to replay."""
        return False

    def collect_output(self) -> None:
        """Empties the `printf` buffer. Called after kernels have printed, while none that prints is on the device."""

    def call_host(self, function: HostFunction, returned: Action) -> None:
        """Has the program run a function, and calls `returned` when that has returned."""


@dataclass(eq=False)
class Chain:
    """Work that runs in order. It holds a hardware queue only while it has work on the device."""

    owner: Owner
    priority: int = 0
    is_internal: bool = False
    """Whether it is the internal stream's, which makes the copies of pageable memory that a running graph waits for.

    So that this cannot deadlock, the chain may take the last hardware queue, and pass other owners that wait.
    """
    is_housekeeping: bool = False
    """Whether its work is the driver's own and no stream's: the scrub, or the clearing of a card's frames."""
    backlog: deque[Work] = field(default_factory=deque)
    """Work that has been submitted, and that the device has not been given yet."""


@dataclass(eq=False)
class Work:
    """One submission: a single operation, or a command list that a graph has prepared.

    It goes through three states. Submitted, it is in its chain's backlog. Placed, it is in a ring and has a `ticket`.
    Then it is `done`, whether it has ended or been dropped after a fault.

    A list's commands lie in order at `list_address`, complete with priorities, constants and `after`. The list starts
    behind a timestamp, which its roots must name, and ends when all of it has. Without a sequencer it has at most
    `MAX_LIST_COMMANDS`. Its commands name no tickets, and only host calls have the INTERRUPT flag. Others may be QUIET.

    A list for a team begins with a TAKE, at which the helper queues start. The chain's own queue, the leader, starts at
    the second command, which makes the team's memory ready for them.
    """

    operations: Sequence[Operation]
    waits: Sequence[Work] = ()
    """Submitted work that must end first, besides the earlier work of its chain."""
    list_address: int | None = None
    afterwards: list[Action] = field(default_factory=list)
    """Called when the work is done."""
    helpers: int = 0
    """How many more queues to run the list on, if they are free."""
    is_for_team: bool = field(init=False)
    first_tickets: Sequence[int] = ()
    """For each queue that runs it, the ticket of its first operation there."""
    chain: Chain = field(init=False)
    serial: int = field(init=False)
    """Grows with each submission."""
    ticket: int | None = None
    """The hardware's name for its last command: a queue, and a number in that queue."""
    done: bool = False
    record: Record | None = None
    """What the device wrote when its last command ended. It stays None if the work is dropped."""

    def __post_init__(self) -> None:
        self.is_for_team = self.helpers > 0

    @property
    def host_function(self) -> HostFunction | None:
        """The function, if the work is nothing but one host function.

        Such work never goes to the device, and what waits for it stays in the backlog. A function may take any time,
        and in a hardware queue it would keep that queue from other streams.
        """
        return self.operations[0].host_function if self.list_address is None else None

    @property
    def prints(self) -> bool:
        return any(operation.prints for operation in self.operations)

    @property
    def polls(self) -> bool:
        return any(operation.watched for operation in self.operations)

    @property
    def first_kernel(self) -> Kernel | None:
        return next((operation.kernel for operation in self.operations if operation.kernel), None)


def latest(works: Sequence[Work]) -> list[Work]:
    """The fewest of these whose end implies that of all: the last unfinished one of each chain."""
    last: dict[Chain, Work] = {}
    for work in works:
        if not work.done and work.serial >= last.get(work.chain, work).serial:
            last[work.chain] = work
    return list(last.values())
