"""The simulated core and the model behind the same registers: they must answer alike."""

import contextlib
import random
import select

import pytest

from baikal.arch import registers as reg
from baikal.arch.commands import COMMAND_BYTES, Copy, Fill, Flag, Launch, Record, Timestamp
from baikal.arch.config import PRESETS
from baikal.arch.encoding import Instruction, encode, small
from baikal.arch.faults import Cause
from baikal.arch.isa import Op
from baikal.arch.registers import Access, Control
from baikal.arch.window import HEAP_BASE
from baikal.sim import model, rtl

pytestmark = pytest.mark.full

MIB = 1 << 20
HEAP_BYTES = 9 * MIB
RING, RECORD, CODE, MEMORY_BYTES = HEAP_BYTES, HEAP_BYTES + 0x1000, HEAP_BYTES + 0x2000, 10 * MIB
ENTRIES = 4
PATIENCE_SECONDS = 600


class Queue:
    def __init__(self, device):
        self.device = device
        self.memory = device.memory.map
        self.write(reg.MEMORY_BASE, device.memory.bus_address)
        self.write(reg.HEAP_BYTES, HEAP_BYTES)
        self.write(reg.QUEUE_BASE, RING)
        self.write(reg.QUEUE_ENTRIES, ENTRIES)
        self.write(reg.INTERRUPT_ENABLE, reg.Interrupt.COMPLETION | reg.Interrupt.FAULT)

    def read(self, register):
        return register.read(self.device.read)

    def write(self, register, value):
        register.write(self.device.write, int(value))

    def put(self, offset, data):
        self.memory[offset : offset + len(data)] = data

    def run(self, entry):
        """Returns when the command has completed or faulted."""
        number = self.read(reg.DOORBELL)
        self.put(RING + number % ENTRIES * COMMAND_BYTES, entry)
        self.act(reg.DOORBELL, number + 1)

    def act(self, register, value):
        self.write(reg.INTERRUPT_STATUS, self.read(reg.INTERRUPT_STATUS))
        self.write(register, value)
        self.device.arm_interrupt()
        assert select.select([self.device], [], [], PATIENCE_SECONDS)[0]

    def abort(self):
        self.write(reg.CONTROL, Control.ABORT)
        while self.read(reg.STATUS):
            pass

    def registers(self):
        """All that two devices must agree on."""
        own = [reg.BUILD_HASH, reg.CYCLES, reg.INSTRUCTIONS]
        own += [reg.FAULT_ADDRESS] if self.read(reg.FAULT_CAUSE) == Cause.BUS_ERROR else []
        return {register.name: self.read(register) for register in reg.REGISTERS if register not in own}


@contextlib.contextmanager
def queue_of(kind):
    with contextlib.closing(kind.open_device(PRESETS["tiny"], memory_bytes=MEMORY_BYTES)) as device:
        yield Queue(device)


@pytest.fixture
def both():
    with queue_of(rtl) as first, queue_of(model) as second:
        yield first, second


def entry(kind, flags=0, **fields):
    return kind(record=RECORD, flags=Flag.INTERRUPT | flags, **fields).pack()


def kernel(**changes):
    return entry(Launch, Flag.INVALIDATE_CODE, **{"code": CODE, "threads": 33, "registers": 1} | changes)


def test_registers_keep_the_same_bits(both):
    for queue in both:
        for register in reg.REGISTERS:
            if register is not reg.DOORBELL and register.access is not Access.STROBE:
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
            queue.run(entry(Fill, Flag.DESTINATION_DIRECT, destination=low, size_bytes=size // 8, pattern=size**2))
        for command, instructions in ((entry(Timestamp), 0), (kernel(grid_y=0), 0), (kernel(grid_x=3, grid_z=2), 24)):
            queue.run(command)
            assert Record.unpack(queue.memory, RECORD).warp_instructions == instructions
        assert (queue.read(reg.COMPLETED), queue.read(reg.INSTRUCTIONS)) == (43, 24)
    assert both[0].memory[:HEAP_BYTES] == both[1].memory[:HEAP_BYTES]
    assert both[0].registers() == both[1].registers()


def test_faults_read_alike(both):
    end = HEAP_BASE + HEAP_BYTES
    for cause, command in [
        (Cause.BAD_COMMAND, bytes(COMMAND_BYTES)),
        (Cause.UNMAPPED, entry(Copy, destination=HEAP_BASE, source=5, size_bytes=9)),
        (Cause.UNMAPPED, entry(Fill, destination=end - 300, size_bytes=301, pattern=0)),
        (Cause.BUS_ERROR, entry(Fill, Flag.DESTINATION_DIRECT, destination=MEMORY_BYTES, size_bytes=1, pattern=0)),
        (Cause.BUS_ERROR, Timestamp(record=MEMORY_BYTES).pack()),
        (Cause.BUS_ERROR, kernel(constants=MEMORY_BYTES, constant_words=1)),
        (Cause.BLOCK_TOO_LARGE, kernel(threads=0)),
        (Cause.BLOCK_TOO_LARGE, kernel(shared_bytes=PRESETS["tiny"].shared_bytes + 1)),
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
        queue.write(reg.HEAP_BYTES, 0x1000)
        queue.run(entry(Fill, destination=HEAP_BASE + 0xF01, size_bytes=0x200, pattern=0x04030201))
        queue.write(reg.HEAP_BYTES, 0x2000)
        queue.act(reg.CONTROL, Control.REPLAY)
        assert queue.memory[0xF00:0x1102] == b"\0" + b"\1\2\3\4" * 0x80 + b"\0"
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
