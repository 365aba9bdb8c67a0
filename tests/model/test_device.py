"""The model as a driver sees it: registers, a queue of commands and an interrupt."""

import contextlib
import os
import select
import subprocess
import sys

import pytest

from baikal.arch import commands, encoding
from baikal.arch import registers as reg
from baikal.arch.commands import Flag
from baikal.arch.config import Config
from baikal.arch.faults import Cause
from baikal.arch.isa import Op
from baikal.arch.modifiers import Size
from baikal.arch.window import HEAP_BASE
from baikal.driver.transport import DeviceLostError
from baikal.sim import model
from baikal.sim.lockstep.notation import TID, write
from tests.model.machine import EXIT

CONFIG = Config.parse("tiny,sms=2")
QUEUE, RECORD, CODE, ENTRIES = 0x10000, 0x11000, 0x12000, 4
STORE_TID = [write(Op.ST, a=TID, c=TID, immediate=HEAP_BASE + 4032, modifiers={"size": Size.B32, "scale": 2}), EXIT]


class Host:
    def __init__(self, device):
        self.device, self.memory = device, device.memory.map
        self.set(reg.MEMORY_BASE, device.memory.bus_address)
        self.set(reg.QUEUE_BASE, QUEUE)
        self.set(reg.QUEUE_ENTRIES, ENTRIES)
        self.set(reg.HEAP_BYTES, 8192)
        self.set(reg.INTERRUPT_ENABLE, reg.Interrupt.COMPLETION | reg.Interrupt.FAULT)

    def get(self, register):
        return register.read(self.device.read)

    def set(self, register, value):
        register.write(self.device.write, value)

    def put(self, address, contents):
        self.memory[address : address + len(contents)] = contents

    def submit(self, entry):
        number = self.get(reg.DOORBELL)
        self.put(QUEUE + number % ENTRIES * commands.COMMAND_BYTES, entry)
        self.set(reg.DOORBELL, number + 1)

    def start(self, kind, flags=0, **fields):
        self.submit(kind(record=RECORD, flags=flags | Flag.INTERRUPT, **fields).pack())

    def launch(self, program, **fields):
        self.put(CODE, encoding.encode(program))
        self.start(commands.Launch, code=CODE, threads=64, registers=1, **fields)

    def wait(self):
        self.device.arm_interrupt()
        assert select.select([self.device], [], [], 120)[0]
        events = self.get(reg.INTERRUPT_STATUS)
        self.set(reg.INTERRUPT_STATUS, events)
        return events

    def abort(self):
        self.set(reg.CONTROL, reg.Control.ABORT)
        while self.get(reg.STATUS) & reg.Status.ABORTING:
            os.sched_yield()


@pytest.fixture
def host():
    with contextlib.closing(model.open_device(CONFIG, memory_bytes=1 << 20)) as device:
        yield Host(device)


def test_identity(host):
    assert host.get(reg.MAGIC) == reg.MAGIC_VALUE
    assert reg.read_config(host.device.read) == CONFIG


def test_fills_and_copies_go_round_the_ring(host):
    for n in range(ENTRIES):
        host.start(commands.Fill, destination=HEAP_BASE + 1, size_bytes=6, pattern=0x04030200 + n)
        assert host.wait() == reg.Interrupt.COMPLETION
        host.start(commands.Copy, Flag.DESTINATION_DIRECT, source=HEAP_BASE, destination=0x20003, size_bytes=8)
        assert host.wait() == reg.Interrupt.COMPLETION
        assert host.memory[0x20003:0x2000B] == bytes([0, n, 2, 3, 4, n, 2, 0])
    assert (host.get(reg.COMPLETED), host.get(reg.STATUS)) == (2 * ENTRIES, 0)


def test_a_launch_leaves_its_record(host):
    host.launch(STORE_TID, grid_x=3)
    assert host.wait() == reg.Interrupt.COMPLETION
    record = commands.Record.unpack(host.memory, RECORD)
    assert record.warp_instructions == host.get(reg.INSTRUCTIONS) == 3 * 2 * len(STORE_TID)
    assert record.ready <= record.start < record.end == host.get(reg.CYCLES)
    assert host.memory[4032:4288:4] == bytes(range(64))


def test_an_unmapped_access_is_replayed(host):
    host.set(reg.HEAP_BYTES, 4096)
    host.launch(STORE_TID)
    assert host.wait() == reg.Interrupt.FAULT
    assert [host.get(r) for r in (reg.FAULT_CAUSE, reg.FAULT_LANE, reg.FAULT_ADDRESS)] == [
        Cause.UNMAPPED,
        16,
        HEAP_BASE + 4096,
    ]
    host.set(reg.HEAP_BYTES, 8192)
    host.set(reg.CONTROL, reg.Control.REPLAY)
    assert host.wait() == reg.Interrupt.COMPLETION
    assert host.memory[4032:4288:4] == bytes(range(64))


@pytest.mark.parametrize(
    ("provoke", "cause"),
    [
        (lambda host: host.launch([write(Op.TRAP)]), Cause.TRAP),
        (lambda host: host.submit(bytes(commands.COMMAND_BYTES)), Cause.BAD_COMMAND),
        (lambda host: host.start(commands.Fill, destination=0, size_bytes=1, pattern=0), Cause.UNMAPPED),
        (lambda host: host.start(commands.Launch, code=1 << 30, threads=1, registers=1), Cause.BUS_ERROR),
        (lambda host: host.launch([write(Op.BRA)]), Cause.NONE),
    ],
)
def test_an_abort_mends_everything(host, provoke, cause):
    provoke(host)
    if cause:
        assert host.wait() == reg.Interrupt.FAULT
    assert (host.get(reg.FAULT_CAUSE), host.get(reg.STATUS)) == (cause, reg.Status.BUSY)
    host.abort()
    assert [host.get(r) for r in (reg.FAULT_CAUSE, reg.DOORBELL, reg.STATUS)] == [0, 0, 0]
    host.launch(STORE_TID)
    assert host.wait() == reg.Interrupt.COMPLETION


def test_a_deadlock_loses_the_device_and_says_why(host):
    with pytest.raises(DeviceLostError, match=r"deadlock in block \(0, 0, 0\)"):
        host.launch([write(Op.BAR, a=3 << 4), EXIT])
        host.wait()


def test_closing_stops_a_kernel(host):
    host.launch([write(Op.BRA)])
    host.device.close()
    with pytest.raises(DeviceLostError, match="closed"):
        host.get(reg.STATUS)


def test_once_compiled_the_model_needs_no_compiler(host):
    script = (
        "import subprocess, sys; from baikal.sim.model.engine import native; subprocess.run = None; native.engine();"
        " sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
