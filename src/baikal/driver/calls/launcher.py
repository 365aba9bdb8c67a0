"""Checks a launch, and turns it into a command with its constant words."""

import functools
import math
import struct
from collections import Counter

from baikal.arch import commands
from baikal.arch.config import WARP_SIZE, Config, warps_for
from baikal.arch.isa import CONSTANT_WORDS
from baikal.arch.kernel import Kernel, Launch, SymbolAddress, reciprocal
from baikal.arch.services import PRINTF_SYMBOL
from baikal.arch.window import WINDOW_BYTES
from baikal.driver import limits
from baikal.driver.allocator import round_up
from baikal.driver.calls.constants import constant_words, strays
from baikal.driver.calls.services import MAX_LOCAL_BYTES, Services
from baikal.driver.errors import CudaError, Error
from baikal.driver.loader.modules import Function, Modules
from baikal.driver.names import demangle
from baikal.driver.protocol import MAX_BLOCK_Z, MAX_GRID_X, MAX_GRID_YZ
from baikal.driver.protocol.records import Dim3, LaunchArgs
from baikal.driver.scheduling.streams import Streams
from baikal.driver.scheduling.work import Action, Operation
from baikal.driver.vm.memory import Memory
from baikal.ptx.target import MAX_SHORT_GRID, NEAR_BYTES

_VECTOR_BYTES = 16
_WORKSPACE = struct.pack("<2I", 8, 0)
"""What `grid.sync()` expects: its own size, and the barrier's word."""


class Launcher:
    """A context's kernel launches. Describing one is apart from submitting it, so that graphs can use the same code."""

    def __init__(self, config: Config, memory: Memory, streams: Streams, modules: Modules, services: Services) -> None:
        self._config, self._memory, self._streams = config, memory, streams
        self._modules, self._services = modules, services
        self._launches = 0
        self._local_regions: dict[int, int] = {}
        """The address for each size of a thread's local memory."""
        self._local_users: Counter[int] = Counter()
        self._facts = functools.lru_cache(maxsize=256)(self._facts_of_shape)

    def launch(self, launch: LaunchArgs, stream: int) -> None:
        self._streams.submit(self._streams.find(stream), self.describe(launch))

    def describe(self, launch: LaunchArgs) -> Operation:
        """The operation for a launch. It may run many times, though not twice at once, and must then be released."""
        function, grid, block, dynamic_bytes, cooperative, parameters = launch
        found = self._modules.functions[function]
        kernel = self._build(found, self._check(found, grid, block, dynamic_bytes, cooperative), launch)
        code, symbols = self._modules.load_code(found.module, kernel), self._symbols(found, kernel)
        local_bytes = kernel.local_bytes + (self._services.stack_bytes if kernel.recursive else 0)
        self._launches += 1
        facts = self._facts(grid, block, dynamic_bytes, local_bytes) | {Launch.GRID_ID: self._launches}
        releases: list[Action] = []

        def borrow(contents: bytes) -> int:
            address = self._memory.reserve_with(contents)
            releases.append(lambda: self._memory.release(address))
            return address

        try:
            local_base = self._local_memory(local_bytes, releases) if local_bytes else 0
            if cooperative:
                facts[Launch.GRID_WORKSPACE] = borrow(_WORKSPACE)
            if any(constant is Launch.PARAMETERS for constant in kernel.constants):
                facts[Launch.PARAMETERS] = borrow(parameters)
            words = constant_words(kernel, facts, symbols, parameters)
            if overflow := words[CONSTANT_WORDS:]:
                words[0] = self._memory.offset(borrow(struct.pack(f"<{len(overflow)}I", *overflow)))
                del words[CONSTANT_WORDS:]
        except CudaError:
            for release in releases:
                release()
            raise

        command = commands.Launch(
            flags=commands.Flag.EXCLUSIVE.value if cooperative else 0,
            code=code,
            grid_x=grid.x,
            grid_y=grid.y,
            grid_z=grid.z,
            threads=math.prod(block),
            registers=kernel.registers,
            constant_words=len(words),
            shared_bytes=self._reachable_shared_bytes(kernel, dynamic_bytes),
            local_bytes=local_bytes,
            local_base=local_base,
            local_stride=self._local_stride(local_bytes),
        )
        constants, prints = struct.pack(f"<{len(words)}I", *words), PRINTF_SYMBOL in symbols
        return Operation(command, kernel, constants, prints, origin=launch, symbols=symbols, releases=releases)

    def _reachable_shared_bytes(self, kernel: Kernel, dynamic_bytes: int) -> int:
        """The size of shared memory beyond which an access faults.

        Except under memcheck it is rounded up, since NVIDIA's compiler may load three words as a vector of four.
        """
        size_bytes = kernel.shared_bytes + dynamic_bytes
        if self._memory.memcheck:
            return size_bytes - (0 if dynamic_bytes else kernel.shared_padding_bytes)
        return round_up(size_bytes, _VECTOR_BYTES)

    def _check(self, function: Function, grid: Dim3, block: Dim3, dynamic_bytes: int, cooperative: bool) -> Kernel:
        def refuse(why: str, error: Error = Error.INVALID_VALUE) -> CudaError:
            return CudaError(error, f"kernel {demangle(function.entry.name)} was not launched: {why}")

        threads, most = math.prod(block), self._modules.max_threads(function)
        if not (min(grid) and grid.x <= MAX_GRID_X and max(grid.y, grid.z) <= MAX_GRID_YZ):
            raise refuse(f"a grid of {grid} is not from (1, 1, 1) to {MAX_GRID_X, MAX_GRID_YZ, MAX_GRID_YZ}")
        if not (0 < threads <= most and block.z <= MAX_BLOCK_Z):
            rule = f"1 to {most} threads, with at most {MAX_BLOCK_Z} along z"
            raise refuse(f"a block of {block} does not have {rule}{limits.block_threads(self._config, threads)}")
        if function.entry.required_block not in (None, block):
            raise refuse(f"it requires a block of {function.entry.required_block}, not {block}")

        assemble = self._modules.general_kernel if cooperative else self._modules.assemble
        kernel = assemble(function, block)
        static_bytes = kernel.static_shared_bytes
        allowed = min(static_bytes + self._modules.max_dynamic_bytes(function, kernel), self._config.open_shared_bytes)
        if (needed := static_bytes + dynamic_bytes) > allowed:
            remedy = limits.shared_memory(self._config, needed)
            raise refuse(f"it needs {needed:,} bytes of shared memory, and may have {allowed:,}: {remedy}")
        if cooperative:
            resident = self._config.sms * self._modules.resident_blocks(kernel, threads, dynamic_bytes)
            if math.prod(grid) > resident:
                remedy = limits.resident_blocks(self._config, resident // self._config.sms, math.prod(grid))
                raise refuse(f"only {resident} of its blocks fit at once; {remedy}", Error.COOPERATIVE_LAUNCH_TOO_LARGE)
        return kernel

    def _build(self, function: Function, usual: Kernel, launch: LaunchArgs) -> Kernel:
        """The build that suits a launch's parameters, grid and shared memory, which is nearly always the usual one.

        Without a stray parameter the assembler may take another for the pointer, so that one is looked at in turn.
        """
        kernel, variant = usual, self._modules.variant
        fills_shared = usual.shared_bytes + launch.dynamic_bytes > self._config.open_shared_bytes
        long_grid = variant.memcheck and launch.grid.x > MAX_SHORT_GRID
        wanted = variant._replace(fills_shared=fills_shared, long_grid=long_grid)
        # Under memcheck not even a small index may wrap round the end of the window.
        allowed = range(self._memory.window, self._memory.window + WINDOW_BYTES - NEAR_BYTES * variant.memcheck)
        while (found := strays(kernel, launch.parameters, allowed)) or variant != wanted:
            variant = wanted._replace(strays=tuple(sorted((*variant.strays, *found))))
            if launch.cooperative:  # as many blocks must fit as the program has been promised
                threads = math.prod(launch.block)
                warps = warps_for(threads) * self._modules.resident_blocks(usual, threads, launch.dynamic_bytes)
                variant = variant._replace(registers=self._config.max_registers(warps * WARP_SIZE))
            kernel, wanted = self._modules.assemble(function, launch.block, variant), variant
        return kernel

    def _facts_of_shape(self, grid: Dim3, block: Dim3, dynamic_bytes: int, local_bytes: int) -> dict[Launch, int]:
        return {
            **dict(zip((Launch.NTID_X, Launch.NTID_Y, Launch.NTID_Z), block)),
            **dict(zip((Launch.NCTAID_X, Launch.NCTAID_Y, Launch.NCTAID_Z), grid)),
            Launch.PER_NTID_X: reciprocal(block.x),
            Launch.PER_NTID_XY: reciprocal(block.x * block.y),
            Launch.WINDOW_HIGH: self._memory.window // WINDOW_BYTES,
            Launch.GRID_WORKSPACE: 0,
            Launch.OVERFLOW: 0,
            Launch.DYNAMIC_SHARED_BYTES: dynamic_bytes,
            Launch.LOCAL_BYTES: local_bytes,
            Launch.SMS: self._config.sms,
            Launch.WARP_SLOTS: self._config.all_warps,
        }

    def _symbols(self, function: Function, kernel: Kernel) -> dict[str, int]:
        names = (constant.name for constant in kernel.constants if isinstance(constant, SymbolAddress))
        return {name: function.module.variables.get(name) or self._services.address(name) for name in names}

    def _local_memory(self, thread_bytes: int, releases: list[Action]) -> int:
        """The window offset of a kernel's local memory.

        It is indexed by warp slot, and no two kernels hold the same slot at once. So all whose threads need the same
        amount can share one region.
        """
        if thread_bytes > MAX_LOCAL_BYTES:
            why = f"a thread needs {thread_bytes:,} bytes of local memory and stack, and may have {MAX_LOCAL_BYTES:,}"
            raise CudaError(Error.INVALID_VALUE, why)
        if thread_bytes not in self._local_regions:
            for unused in [size for size in self._local_regions if not self._local_users[size]]:
                self._memory.release(self._local_regions.pop(unused))
            self._local_regions[thread_bytes] = self._memory.reserve(
                self._local_stride(thread_bytes) * self._config.sms, private=True
            )
        self._local_users[thread_bytes] += 1
        releases.append(lambda: self._local_users.subtract([thread_bytes]))
        return self._memory.offset(self._local_regions[thread_bytes])

    def _local_stride(self, thread_bytes: int) -> int:
        return self._config.all_warps * WARP_SIZE * thread_bytes
