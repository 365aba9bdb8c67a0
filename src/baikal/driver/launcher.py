"""Checks a launch, and turns it into a command with its constant words."""

import functools
import math
import struct
from collections.abc import Mapping

from baikal.arch import services
from baikal.arch.commands import Flag, Launch
from baikal.arch.config import WARP_SIZE, Config
from baikal.arch.kernel import Constant, Kernel, Literal, ParameterPointer, ParameterWord, SymbolAddress, reciprocal
from baikal.arch.kernel import Launch as Fact
from baikal.arch.window import WINDOW_BYTES
from baikal.driver.errors import CudaError, Error, require
from baikal.driver.faults import readable
from baikal.driver.memory import Memory
from baikal.driver.modules import Function, Modules, Shape
from baikal.driver.protocol import MAX_BLOCK_Z, MAX_GRID_X, MAX_GRID_YZ
from baikal.driver.queue import Work
from baikal.driver.services import MAX_LOCAL_BYTES, Services
from baikal.driver.streams import Streams

_PRINTF = SymbolAddress(services.PRINTF_SYMBOL)
_WORKSPACE = struct.pack("<2I", 8, 0)
"""What `grid.sync()` expects: its own size, and the barrier's word."""


class Launcher:
    def __init__(self, config: Config, memory: Memory, streams: Streams, modules: Modules, services: Services) -> None:
        self._config, self._memory, self._streams = config, memory, streams
        self._modules, self._services = modules, services
        self._launches = 0
        self._local_address = self._local_bytes = 0

    def launch(
        self,
        function: int,
        grid_x: int,
        grid_y: int,
        grid_z: int,
        block_x: int,
        block_y: int,
        block_z: int,
        dynamic_bytes: int,
        cooperative: int,
        stream: int,
        parameters: bytes,
    ) -> None:
        found, target = self._modules.functions[function], self._streams.find(stream)
        grid, block = (grid_x, grid_y, grid_z), (block_x, block_y, block_z)
        kernel = self._check(found, grid, block, dynamic_bytes, cooperative)
        local_bytes = kernel.local_bytes + (self._services.stack_bytes if kernel.recursive else 0)
        local_base, local_stride = self._local_memory(local_bytes)
        symbols = self._symbols(found, kernel)

        facts = self._facts(grid, block) | {Fact.DYNAMIC_SHARED_BYTES: dynamic_bytes, Fact.LOCAL_BYTES: local_bytes}
        borrowed = {Fact.GRID_WORKSPACE: self._memory.reserve_with(_WORKSPACE)} if cooperative else {}
        if Fact.PARAMETERS in kernel.constants:
            borrowed[Fact.PARAMETERS] = self._memory.reserve_with(parameters)
        facts |= borrowed
        words = [_word(constant, facts, symbols, parameters) % WINDOW_BYTES for constant in kernel.constants]

        code, fresh = self._modules.load_code(found.module, kernel)
        command = Launch(
            record=0,
            flags=Flag.INVALIDATE_CODE if fresh else 0,
            code=code,
            grid_x=grid_x,
            grid_y=grid_y,
            grid_z=grid_z,
            threads=math.prod(block),
            registers=kernel.registers,
            constant_words=len(words),
            shared_bytes=kernel.shared_bytes + dynamic_bytes,
            local_bytes=local_bytes,
            local_base=local_base,
            local_stride=local_stride,
        )
        work = Work(command, kernel, struct.pack(f"<{len(words)}I", *words))
        work.afterwards += [functools.partial(self._memory.release, address) for address in borrowed.values()]
        if _PRINTF in kernel.constants:
            work.exclusive = True
            work.afterwards.append(self._services.collect_output)
        self._streams.submit(target, work)

    def _check(self, function: Function, grid: Shape, block: Shape, dynamic_bytes: int, cooperative: int) -> Kernel:
        def refuse(why: str, error: Error = Error.INVALID_VALUE) -> CudaError:
            return CudaError(error, f"kernel {readable(function.entry.name)} was not launched: {why}")

        threads, most = math.prod(block), self._modules.max_threads(function)
        if not (min(grid) and grid[0] <= MAX_GRID_X and max(grid[1:]) <= MAX_GRID_YZ):
            raise refuse(f"a grid of {grid} is not from (1, 1, 1) to {MAX_GRID_X, MAX_GRID_YZ, MAX_GRID_YZ}")
        if not (0 < threads <= most and block[2] <= MAX_BLOCK_Z):
            raise refuse(f"a block of {block} does not have 1 to {most} threads, with at most {MAX_BLOCK_Z} along z")
        if function.entry.required_block not in (None, block):
            raise refuse(f"it requires a block of {function.entry.required_block}, not {block}")

        kernel = (self._modules.general_kernel if cooperative else self._modules.assemble)(function, block)
        shared_bytes = kernel.shared_bytes + dynamic_bytes
        allowed = min(
            kernel.shared_bytes + self._modules.max_dynamic_bytes(function, kernel), self._config.shared_bytes
        )
        if shared_bytes > allowed:
            raise refuse(f"it needs {shared_bytes:,} bytes of shared memory, and may have {allowed:,}")
        if cooperative:
            resident = self._config.sms * self._config.resident_blocks(threads, kernel.registers, shared_bytes)
            if math.prod(grid) > resident:
                raise refuse(f"only {resident} of its blocks fit at once", Error.COOPERATIVE_LAUNCH_TOO_LARGE)
        return kernel

    def _facts(self, grid: Shape, block: Shape) -> dict[Fact, int]:
        self._launches += 1
        return {
            **dict(zip((Fact.NTID_X, Fact.NTID_Y, Fact.NTID_Z), block)),
            **dict(zip((Fact.NCTAID_X, Fact.NCTAID_Y, Fact.NCTAID_Z), grid)),
            Fact.PER_NTID_X: reciprocal(block[0]),
            Fact.PER_NTID_XY: reciprocal(block[0] * block[1]),
            Fact.WINDOW_HIGH: self._memory.window // WINDOW_BYTES,
            Fact.GRID_WORKSPACE: 0,
            Fact.GRID_ID: self._launches,
            Fact.SMS: self._config.sms,
            Fact.WARP_SLOTS: self._config.warps,
        }

    def _symbols(self, function: Function, kernel: Kernel) -> dict[str, int]:
        names = (constant.name for constant in kernel.constants if isinstance(constant, SymbolAddress))
        return {name: function.module.variables.get(name) or self._services.address(name) for name in names}

    def _local_memory(self, thread_bytes: int) -> tuple[int, int]:
        """The base, and the stride from SM to SM. Kernels run one at a time, so they share one region."""
        require(thread_bytes <= MAX_LOCAL_BYTES)
        if not thread_bytes:
            return 0, 0
        stride = self._config.warps * WARP_SIZE * thread_bytes
        if (needed := stride * self._config.sms) > self._local_bytes:
            if self._local_bytes:
                self._streams.when_idle(functools.partial(self._memory.release, self._local_address))
                self._local_bytes = 0
            self._local_address, self._local_bytes = self._memory.reserve(needed), needed
        return self._memory.offset(self._local_address), stride


def _word(constant: Constant, facts: Mapping[Fact, int], symbols: Mapping[str, int], parameters: bytes) -> int:
    """A number whose low 32 bits are the constant's word."""
    match constant:
        case Literal(value):
            return value
        case ParameterWord(offset):
            return int.from_bytes(parameters[offset : offset + 4], "little")
        case ParameterPointer(offset):
            pointer = int.from_bytes(parameters[offset : offset + 8], "little")
            return pointer if pointer // WINDOW_BYTES == facts[Fact.WINDOW_HIGH] else 0
        case SymbolAddress(name, addend):
            return symbols[name] + addend
    return facts[constant]
