"""The device's hardware queues, which chains borrow, and the ring of records in which it reports ended commands."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from baikal.arch import registers
from baikal.arch.commands import QUEUES, RECORD_BYTES, Record, split_ticket
from baikal.arch.config import URGENT
from baikal.arch.registers import Control, Status
from baikal.driver.hardware.gpu import Gpu
from baikal.driver.scheduling import ring
from baikal.driver.scheduling.ring import Ring
from baikal.driver.scheduling.work import Chain, Operation, Work, latest

_RECORDS = QUEUES * ring.MAX_COMMANDS
"""One for every command that can be on the device, so that no record is overwritten before it has been read. A loop can
write more, so a device with a sequencer is also given a RECORD_LIMIT."""
MAX_HELPERS = 8
"""With the leader, a queue for each kernel slot of the default configuration."""
_COUNT_MODULUS = 1 << 32
_ABORT_POLL_SECONDS = 0.001


class Completion(NamedTuple):
    """A command that has ended."""

    work: Work
    operation: Operation | None
    """None for a command that the driver has added, such as the timestamp behind a list."""
    record: Record

    @property
    def ends_work(self) -> bool:
        return self.record.ticket == self.work.ticket


class HardwareQueues:
    """All the work that is on the device.

    A program may have any number of streams, and the device has `QUEUES` queues. So a chain takes a queue with its
    first work, and gives it back when its last has ended. Two chains never share one: the second would wait for work
    that it does not depend on. For a wide graph a chain also borrows helper queues, as far as they can be spared.
    """

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._records = gpu.queue_base + ring.AREA_BYTES
        self._start_afresh()
        gpu.write(registers.QUEUE_BASE, gpu.queue_base)
        gpu.write(registers.RECORD_BASE, self._records)
        gpu.write(registers.RECORD_ENTRIES, _RECORDS)

    @property
    def idle(self) -> bool:
        return not self._held

    @property
    def oldest(self) -> Work | None:
        heads = filter(None, (each.oldest for each in self._held.values()))
        return min(heads, key=lambda work: work.serial, default=None)

    @property
    def works(self) -> list[Work]:
        return [work for each in self._held.values() for work in each.works]

    def has_work_of(self, chain: Chain) -> bool:
        return chain in self._held

    def held_by(self, chain: Chain) -> int:
        return (chain in self._held) + len(self._helpers.get(chain, ()))

    def has_room(self, work: Work) -> bool:
        """Whether the work's chain has a queue with room for it, or may take a free queue.

        A chain must leave one queue free for each higher priority and one for the internal stream. Long work of low
        priority then cannot keep urgent work off the device.
        """
        if held := self._held.get(work.chain):
            return held.has_room(work)
        return self._spare(work.chain) > 0

    def place(self, work: Work) -> None:
        """Writes work into its chain's queue. All that it waits for must have been placed, or be done."""
        chain = work.chain
        if chain not in self._held:
            self._held[chain] = self._free.pop()
        others = [other for other in latest(work.waits) if other.chain is not chain]
        helpers = self._borrow_helpers(chain, work.helpers) if work.helpers else []
        self._held[chain].place(work, [other.ticket for other in others if other.ticket is not None], helpers)
        for each in (self._held[chain], *helpers):
            self._unrung[each] = None

    def ring_doorbells(self) -> None:
        """Tells the device of all that has been placed.

        The queue that was written first holds the roots of a graph, and is rung last. So the host is done with a graph
        before its first node runs, and the graph's cycles do not depend on the host's speed.
        """
        for each in reversed(self._unrung):
            each.ring_doorbell()
        self._unrung.clear()

    def operation(self, ticket: int) -> Operation | None:
        """What a command does that has started, and whose work has not ended."""
        return self._ring_of(ticket).operation(ticket)

    def completions(self) -> Iterator[Completion]:
        """Reads the new records. Work whose last command has ended leaves its queue, and gets that record."""
        for _ in range((self._gpu.read(registers.COMPLETED) - self._records_read) % _COUNT_MODULUS):
            address = self._records + self._records_read % _RECORDS * RECORD_BYTES
            record = Record.unpack(self._gpu.load(address, RECORD_BYTES))
            self._records_read += 1
            source = self._ring_of(record.ticket)
            if not (work := source.oldest):
                continue
            completion = Completion(work, source.operation(record.ticket), record)
            if completion.ends_work:
                source.pop().record = record
                if work.is_for_team:
                    self._return_helpers(work)
                if not source.oldest:
                    self._free.append(self._held.pop(work.chain))
            yield completion
        if self._records_read - self._read_at_limit >= _RECORDS // 2:
            self._set_record_limit()

    def abort(self) -> None:
        """Stops the device, which empties every queue and numbers its tickets afresh."""
        self._gpu.write(registers.CONTROL, Control.ABORT)
        while self._gpu.read(registers.STATUS) & Status.ABORTING:
            time.sleep(_ABORT_POLL_SECONDS)
        self._start_afresh()

    def _spare(self, chain: Chain) -> int:
        """How many of the free queues a chain may take."""
        return len(self._free) - (0 if chain.is_internal else URGENT - chain.priority + 1)

    def _borrow_helpers(self, chain: Chain, wanted: int) -> list[Ring]:
        """Those that the chain has, and more, but a third of the spare queues stays for other streams."""
        helpers = self._helpers.setdefault(chain, [])
        more = min(min(wanted, MAX_HELPERS) - len(helpers), 2 * self._spare(chain) // 3)
        helpers += [self._free.pop() for _ in range(more)]
        return helpers[:wanted]

    def _return_helpers(self, work: Work) -> None:
        helpers = self._helpers.pop(work.chain, [])
        for helper in helpers:
            if helper.oldest is work:
                helper.pop()
        self._free += [helper for helper in helpers if not helper.oldest]
        if busy := [helper for helper in helpers if helper.oldest]:
            self._helpers[work.chain] = busy

    def _set_record_limit(self) -> None:
        """Lets the device fill the ring with records that have not been read, and no more. 0 would set no limit."""
        self._read_at_limit = self._records_read
        if self._gpu.has_sequencer:
            modulus = 1 << registers.RECORD_LIMIT.bits
            self._gpu.write(registers.RECORD_LIMIT, (self._records_read + _RECORDS) % modulus or modulus - 1)

    def _ring_of(self, ticket: int) -> Ring:
        index, _ = split_ticket(ticket)
        return self._rings[index]

    def _start_afresh(self) -> None:
        self._rings = [Ring(self._gpu, index) for index in range(QUEUES)]
        self._free = self._rings[::-1]
        self._held: dict[Chain, Ring] = {}
        self._helpers: dict[Chain, list[Ring]] = {}
        self._unrung: dict[Ring, None] = {}
        """An ordered set."""
        self._records_read = 0
        self._set_record_limit()
