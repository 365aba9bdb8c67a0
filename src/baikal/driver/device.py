"""A device as the driver sees it: what it says it is, and how its memory is divided.

From the bottom: the heap, which the window maps; staging, through which pageable memory is copied; code; the queue.
"""

from baikal.arch import isa, pages, registers
from baikal.arch.registers import Register
from baikal.arch.window import HEAP_BASE, WINDOW_BYTES
from baikal.driver.allocator import Allocator
from baikal.driver.protocol import ALLOCATION_ALIGNMENT
from baikal.driver.transport import Transport
from baikal.errors import BaikalError

MIB = 1 << 20
CLOCK_HERTZ = 250_000_000
"""The clock that the reference memory stands for. Events turn cycles into time with it."""

STAGING_BYTES = 32 * MIB
CODE_BYTES = 30 * MIB
QUEUE_BYTES = 10 * MIB
BURST_BYTES = 256
_MAPPING_STEP = 2 * MIB


class Device:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.memory = transport.memory
        self._check_identity()
        self.config = registers.read_config(transport.read)

        usable_bytes = min(self.memory.size_bytes, WINDOW_BYTES - HEAP_BASE) // _MAPPING_STEP * _MAPPING_STEP
        heap_bytes = usable_bytes - STAGING_BYTES - CODE_BYTES - QUEUE_BYTES
        if heap_bytes <= 0:
            raise BaikalError(f"the device's {self.memory.size_bytes // MIB} MiB of memory leave none for programs")
        self.heap = Allocator(HEAP_BASE, heap_bytes, ALLOCATION_ALIGNMENT)
        """Of window offsets. The others hand out addresses in device memory."""
        self.staging = Allocator(heap_bytes, STAGING_BYTES, BURST_BYTES)
        self.code = Allocator(heap_bytes + STAGING_BYTES, CODE_BYTES, BURST_BYTES)
        self.queue_base = usable_bytes - QUEUE_BYTES

        self._mapped_bytes = 0
        self.write(registers.MEMORY_BASE, self.memory.bus_address)
        self._directory = usable_bytes - pages.DIRECTORY_BYTES
        self.store(self._directory, bytes(pages.DIRECTORY_BYTES))
        self.write(registers.PAGE_DIRECTORY, self._directory)

    def read(self, register: Register) -> int:
        return register.read(self.transport.read)

    def write(self, register: Register, value: int) -> None:
        register.write(self.transport.write, int(value))

    def load(self, address: int, size_bytes: int) -> bytes:
        self.memory.invalidate(address, size_bytes)
        return self.memory.map[address : address + size_bytes]

    def store(self, address: int, data: bytes) -> None:
        self.memory.map[address : address + len(data)] = data
        self.memory.flush(address, len(data))

    def map_heap(self, end: int) -> None:
        """Lets the device reach the heap up to a window offset. What was never allocated stays unmapped, and faults."""
        while self._mapped_bytes < end - HEAP_BASE:
            entry = pages.page_entry(self._mapped_bytes).to_bytes(pages.ENTRY_BYTES, "little")
            self.store(self._directory + pages.directory_offset(HEAP_BASE + self._mapped_bytes), entry)
            self._mapped_bytes += _MAPPING_STEP

    def _check_identity(self) -> None:
        if (magic := self.read(registers.MAGIC)) != registers.MAGIC_VALUE:
            raise BaikalError(f"the device is not a Baikal: its MAGIC register reads {magic:#010x}")
        for register, ours in (
            (registers.INTERFACE_VERSION, registers.INTERFACE_VERSION_VALUE),
            (registers.BYTECODE_VERSION, isa.BYTECODE_VERSION),
        ):
            if (theirs := self.read(register)) != ours:
                raise BaikalError(f"the device's {register.name} is {theirs}, but this driver needs {ours}")
