"""The host's side of the front end, as far as a bench needs it: registers, rings of commands, and their records."""

import logging

from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp

from baikal.arch import commands
from baikal.arch import registers as reg
from baikal.arch.commands import QUEUES, RECORD_BYTES, Flag, List, Record
from baikal.arch.registers import Control, Status
from cocotb_tests.support import cycle, stall_axi

RINGS = 0xFC0
RECORDS = RINGS + QUEUES * commands.RING_ENTRIES * commands.COMMAND_BYTES
RECORD_ENTRIES = 128
FREE = 0x44000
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
    """`records` holds those that `collect` has read, by ticket and in their order."""

    def __init__(self, dut, prefix, memory, stall=0.0):
        super().__init__(dut, prefix, stall)
        self.memory = memory
        self._forget()

    def _forget(self):
        self.numbers, self._places = [0] * QUEUES, [0] * QUEUES
        self.records, self._awaited = {}, set()

    async def set_up(self):
        await self.write(reg.MEMORY_BASE, self.memory.base)
        await self.write(reg.QUEUE_BASE, RINGS)
        await self.write(reg.RECORD_BASE, RECORDS)
        await self.write(reg.RECORD_ENTRIES, RECORD_ENTRIES)

    def place(self, command, queue=0):
        """Puts a command, or its bytes, into a ring, and returns its ticket: for a list, that of its last command."""
        entry = command if isinstance(command, bytes) else command.pack()
        self.memory.put(RINGS + commands.entry_offset(queue, self._places[queue]), entry)
        self._places[queue] += 1
        self.numbers[queue] += command.count if isinstance(command, List) else 1
        ticket = commands.ticket(queue, self.numbers[queue] - 1)
        if not entry[1] & Flag.QUIET:
            self._awaited.add(ticket)
        return ticket

    async def submit(self, *work, queue=0):
        """Returns the ticket of the last command."""
        tickets = [self.place(command, queue) for command in work]
        await self.write(reg.DOORBELL, commands.ticket(queue, self.numbers[queue]))
        return tickets[-1] if tickets else None

    async def collect(self):
        for number in range(len(self.records), await self.read(reg.COMPLETED)):
            record = Record.unpack(self.memory.contents, RECORDS + number % RECORD_ENTRIES * RECORD_BYTES)
            assert record.ticket not in self.records and record.ready < record.start <= record.end
            self.records[record.ticket] = record
        return self.records

    async def wait(self, ticket, timeout=20_000):
        deadline = cycle() + timeout
        while ticket not in await self.collect():
            assert cycle() < deadline, f"no record of {ticket:#x}; FAULT_CAUSE is {await self.read(reg.FAULT_CAUSE)}"
        return self.records[ticket]

    async def finish(self):
        """Waits for every command."""
        for ticket in sorted(self._awaited):
            await self.wait(ticket)
        self._awaited.clear()
        await self.poll(reg.STATUS, lambda status: status == 0, timeout=500)
        assert self.memory.open == await self.read(reg.FAULT_CAUSE) == 0

    async def run(self, *work, queue=0):
        """Returns the record of the last command."""
        ticket = await self.submit(*work, queue=queue)
        await self.finish()
        return self.records[ticket]

    async def fault(self):
        """Waits for a fault, and returns its registers by the last word of their names."""
        await self.poll(reg.FAULT_CAUSE, bool)
        return {register.name.removeprefix("FAULT_").lower(): await self.read(register) for register in FAULT_REGISTERS}

    async def abort(self):
        await self.write(reg.CONTROL, Control.ABORT)
        assert await self.poll(reg.STATUS, lambda status: status != Status.BUSY | Status.ABORTING) == 0
        assert self.memory.open == 0
        bursts = self.memory.bursts
        self._forget()
        for register in (reg.COMPLETED, reg.INTERRUPT_STATUS, *FAULT_REGISTERS):
            assert await self.read(register) == 0, register.name
        assert self.memory.bursts == bursts
