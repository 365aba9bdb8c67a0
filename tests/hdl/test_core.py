"""The simulated core and the model behind the same registers: they must answer alike."""

import contextlib
import random
import select

import pytest

from baikal.arch import commands, pages
from baikal.arch import registers as reg
from baikal.arch.commands import COMMAND_BYTES, Copy, Fill, Flag, HostCall, Launch, List, Record, Timestamp
from baikal.arch.config import PRESETS
from baikal.arch.encoding import Instruction, encode, small
from baikal.arch.faults import Cause
from baikal.arch.isa import Op
from baikal.arch.registers import Access, Control
from baikal.arch.window import HEAP_BASE
from baikal.sim import model, rtl

pytestmark = pytest.mark.full

CONFIG = PRESETS["kv260"]
MIB = 1 << 20
HEAP_BYTES, MEMORY_BYTES = 10 * MIB, 11 * MIB
DIRECTORY, RECORD, CODE, LIST, RINGS = (HEAP_BYTES + at for at in (0, 0x4000, 0x5000, 0x6000, 0x7000))
QUEUE = 11
PATIENCE_SECONDS = 600


class Queue:
    def __init__(self, device):
        self.device = device
        self.memory = device.memory.map
        self.write(reg.MEMORY_BASE, device.memory.bus_address)
        self.write(reg.PAGE_DIRECTORY, DIRECTORY)
        self.write(reg.QUEUE_BASE, RINGS)
        self.write(reg.RECORD_BASE, RECORD)
        self.write(reg.RECORD_ENTRIES, 1)
        self.places = self.submitted = 0
        for address in range(0, HEAP_BYTES, pages.LARGE_PAGE_BYTES):
            self.map(address, pages.page_entry(address))
        self.write(reg.INTERRUPT_ENABLE, reg.Interrupt.COMPLETION | reg.Interrupt.FAULT)

    def read(self, register):
        return register.read(self.device.read)

    def write(self, register, value):
        register.write(self.device.write, int(value))

    def put(self, offset, data):
        self.memory[offset : offset + len(data)] = data

    def map(self, offset, entry):
        self.put(DIRECTORY + pages.directory_offset(HEAP_BASE + offset), entry.to_bytes(pages.ENTRY_BYTES, "little"))

    def run(self, *entries, count=None):
        """Returns at the first interrupt."""
        for entry in entries:
            self.put(RINGS + commands.entry_offset(QUEUE, self.places), entry)
            self.places += 1
        self.submitted += count or len(entries)
        self.act(reg.DOORBELL, commands.ticket(QUEUE, self.submitted))

    def act(self, register, value):
        self.write(reg.INTERRUPT_STATUS, self.read(reg.INTERRUPT_STATUS))
        self.write(register, value)
        self.device.arm_interrupt()
        assert select.select([self.device], [], [], PATIENCE_SECONDS)[0]

    def abort(self):
        self.write(reg.CONTROL, Control.ABORT)
        self.places = self.submitted = 0
        self.rest()

    def rest(self):
        while self.read(reg.STATUS) or self.read(reg.INVALIDATING):
            pass

    def registers(self):
        """All that two devices must agree on."""
        own = [
            reg.BUILD_HASH,
            reg.FAULT_WARP,
            reg.CYCLES,
            reg.INSTRUCTIONS,
            reg.INVALIDATING,
            reg.PORT_COUNTER,
            *reg.PAGE_FAULTS,
        ]
        details = [reg.FAULT_THREAD, reg.FAULT_PC, reg.FAULT_BLOCK, reg.FAULT_ADDRESS]
        cause = self.read(reg.FAULT_CAUSE)
        own += {Cause.BUS_ERROR: [*details, reg.FAULT_TICKET], Cause.BLOCK_TOO_LARGE: details}.get(cause, [])
        if not cause:
            self.rest()
        return {register.name: self.read(register) for register in reg.REGISTERS if register not in own}


@contextlib.contextmanager
def queue_of(kind):
    with contextlib.closing(kind.open_device(CONFIG, memory_bytes=MEMORY_BYTES)) as device:
        yield Queue(device)


@pytest.fixture
def both():
    with queue_of(rtl) as first, queue_of(model) as second:
        yield first, second


def entry(kind, flags=0, **fields):
    return kind(flags=Flag.INTERRUPT | flags, **fields).pack()


def kernel(**changes):
    return entry(Launch, Flag.INVALIDATE_CODE, **{"code": CODE, "threads": 33, "registers": 1} | changes)


def test_registers_keep_the_same_bits(both):
    for queue in both:
        for register in reg.REGISTERS:
            if register.access not in (Access.STROBE, Access.POST):
                for offset in register.words:
                    queue.device.write(offset, 0xFFFF_FFFF)
    assert both[0].registers() == both[1].registers()


def test_commands_have_the_same_effect(both):
    for queue in both:
        rng = random.Random(1)
        queue.put(0, rng.randbytes(0x8000))
        queue.put(CODE, encode([Instruction(Op.MOV, d=0), Instruction(Op.EXIT)]))
        for _ in range(20):
            low, high, size = rng.randrange(0x2000), 0x4000 + rng.randrange(0x2000), rng.randrange(0x2000)
            queue.run(entry(Copy, Flag.SOURCE_DIRECT, destination=HEAP_BASE + high, source=low, size_bytes=size))
            rows = {"size_bytes": size % 50, "rows": size % 7, "destination_pitch": 50 + size % 99}
            queue.run(entry(Fill, Flag.DESTINATION_DIRECT, destination=low, pattern=size**2, **rows))
            queue.run(entry(Copy, destination=HEAP_BASE + low, source=HEAP_BASE + high, source_pitch=size % 70, **rows))
        for command, instructions in ((entry(Timestamp), 0), (kernel(grid_y=0), 0), (kernel(grid_x=3, grid_z=2), 24)):
            queue.run(command)
            assert Record.unpack(queue.memory, RECORD).warp_instructions == instructions
        assert (queue.read(reg.COMPLETED), queue.read(reg.INSTRUCTIONS)) == (63, 24)
    assert both[0].memory[:HEAP_BYTES] == both[1].memory[:HEAP_BYTES]
    assert both[0].registers() == both[1].registers()


def test_faults_read_alike(both):
    end = HEAP_BASE + HEAP_BYTES
    for cause, command in [
        (Cause.BAD_COMMAND, bytes(COMMAND_BYTES)),
        (Cause.UNMAPPED, entry(Copy, destination=HEAP_BASE, source=5, size_bytes=9)),
        (Cause.UNMAPPED, entry(Fill, destination=end - 300, size_bytes=301, pattern=0)),
        (Cause.BUS_ERROR, entry(Fill, Flag.DESTINATION_DIRECT, destination=MEMORY_BYTES, size_bytes=1, pattern=0)),
        (Cause.BUS_ERROR, List(address=MEMORY_BYTES, count=1).pack()),
        (Cause.BUS_ERROR, kernel(constants=MEMORY_BYTES, constant_words=1)),
        (Cause.BLOCK_TOO_LARGE, kernel(threads=0)),
        (Cause.BLOCK_TOO_LARGE, kernel(shared_bytes=CONFIG.shared_bytes + 1)),
        (Cause.TRAP, kernel(threads=32)),
    ]:
        for queue in both:
            queue.put(CODE, encode([Instruction(Op.MOV, d=0), Instruction(Op.TRAP, a=small(7))]))
            queue.run(command)
            assert queue.read(reg.FAULT_CAUSE) == cause
        assert both[0].registers() == both[1].registers(), cause.name
        for queue in both:
            queue.abort()
        assert both[0].registers() == both[1].registers()


def test_a_parked_fill_is_replayed(both):
    for queue in both:
        edge = pages.LARGE_PAGE_BYTES
        queue.map(edge, 0)
        queue.run(entry(Fill, destination=HEAP_BASE + edge - 0xFF, size_bytes=0x200, pattern=0x03020104))
        queue.map(edge, pages.page_entry(edge))
        queue.act(reg.CONTROL, Control.REPLAY)
        assert queue.memory[edge - 0x100 : edge + 0x102] == b"\0" + b"\1\2\3\4" * 0x80 + b"\0"
    assert both[0].registers() == both[1].registers()


def test_a_list_with_a_host_call(both):
    for queue in both:
        fill = entry(Fill, destination=HEAP_BASE, size_bytes=1, pattern=7)
        queue.put(LIST, Timestamp(flags=Flag.QUIET).pack() + entry(HostCall) + fill)
        for launch in range(2):
            queue.put(0, b"\0")
            queue.run(List(address=LIST, count=3).pack(), count=3)
            call = Record.unpack(queue.memory, RECORD).ticket
            queue.rest()
            assert (call, queue.memory[0]) == (commands.ticket(QUEUE, 3 * launch + 1), 0)
            queue.act(reg.RELEASE, call)
            assert (Record.unpack(queue.memory, RECORD).ticket, queue.memory[0]) == (call + 1, 7)
    assert both[0].registers() == both[1].registers()


@pytest.mark.parametrize(("skew", "bytes_per_cycle"), [(0, 25), (0x47, 20.5)])
def test_copy_rate_with_the_reference_memory(skew, bytes_per_cycle):
    size = 4 * MIB
    with queue_of(rtl) as queue:
        queue.put(0, random.Random(1).randbytes(size))
        queue.run(entry(Copy, destination=HEAP_BASE + size + skew, source=HEAP_BASE, size_bytes=size))
        record = Record.unpack(queue.memory, RECORD)
        assert queue.memory[size + skew : 2 * size + skew] == queue.memory[:size]
    print(f"{size} bytes in {record.end - record.start} cycles")
    assert size / (record.end - record.start) >= bytes_per_cycle
