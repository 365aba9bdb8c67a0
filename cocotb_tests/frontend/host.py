"""The host's side of the front end, as far as a bench needs it: registers, a ring of commands, and their records."""

import dataclasses
import logging

from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp

from baikal.arch import registers as reg
from baikal.arch.commands import COMMAND_BYTES, RECORD_BYTES, Record
from baikal.arch.registers import Control, Status
from cocotb_tests.support import cycle, stall_axi

RING = 0xFC0
"""The ring crosses a page edge."""
ENTRIES = 8
RECORDS = 0x1800
FREE = 0x2000
"""Device memory from here on is the bench's."""

FAULT_REGISTERS = [register for register in reg.REGISTERS if register.name.startswith("FAULT_")]


class Registers:
    def __init__(self, dut, prefix, stall=0.0):
        logging.getLogger(f"cocotb.{dut._name}.{prefix}").setLevel(logging.WARNING)
        self.bus = AxiLiteMaster(AxiLiteBus.from_prefix(dut, prefix), dut.clk, dut.rst)
        stall_axi(self.bus, stall)

    async def read(self, register):
        answer = await self.bus.read(register.offset, reg.WORD_BYTES * len(register.words))
        assert answer.resp == AxiResp.OKAY
        return int.from_bytes(answer.data, "little")

    async def write(self, register, value):
        data = int(value).to_bytes(reg.WORD_BYTES * len(register.words), "little")
        assert (await self.bus.write(register.offset, data)).resp == AxiResp.OKAY

    async def poll(self, register, condition, timeout=20_000):
        deadline = cycle() + timeout
        while not condition(value := await self.read(register)):
            assert cycle() < deadline, f"{register.name} is still {value:#x} after {timeout} cycles"
        return value


class Host(Registers):
    def __init__(self, dut, prefix, memory, stall=0.0):
        super().__init__(dut, prefix, stall)
        self.memory = memory
        self.submitted = 0

    async def set_up(self):
        await self.write(reg.MEMORY_BASE, self.memory.base)
        await self.write(reg.QUEUE_BASE, RING)
        await self.write(reg.QUEUE_ENTRIES, ENTRIES)

    async def submit(self, *commands):
        """Takes commands, or their bytes. A command whose `record` is 0 is given a place for it."""
        for command in commands:
            place = self.submitted % ENTRIES
            if not isinstance(command, bytes):
                command = dataclasses.replace(command, record=command.record or RECORDS + place * RECORD_BYTES).pack()
            self.memory.put(RING + place * COMMAND_BYTES, command)
            self.submitted += 1
        await self.write(reg.DOORBELL, self.submitted)

    def record(self, number):
        return Record.unpack(self.memory.contents, RECORDS + number % ENTRIES * RECORD_BYTES)

    async def finish(self):
        """Waits for every command, and returns the record of the last."""
        await self.poll(reg.COMPLETED, lambda completed: completed == self.submitted)
        record = self.record(self.submitted - 1)
        assert self.memory.open == 0
        assert await self.read(reg.STATUS) == await self.read(reg.FAULT_CAUSE) == 0
        return record

    async def run(self, *commands):
        await self.submit(*commands)
        return await self.finish()

    async def fault(self):
        """Waits for a fault, and returns its registers by the last word of their names."""
        await self.poll(reg.FAULT_CAUSE, bool)
        return {register.name.removeprefix("FAULT_").lower(): await self.read(register) for register in FAULT_REGISTERS}

    async def abort(self):
        await self.write(reg.CONTROL, Control.ABORT)
        assert await self.poll(reg.STATUS, lambda status: status != Status.BUSY | Status.ABORTING) == 0
        assert self.memory.open == 0
        bursts, self.submitted = self.memory.bursts, 0
        for register in (reg.DOORBELL, reg.COMPLETED, reg.INTERRUPT_STATUS, *FAULT_REGISTERS):
            assert await self.read(register) == 0, register.name
        assert self.memory.bursts == bursts
