"""A launch in progress: lays out the engine's state, decodes code as threads reach it, and words what goes wrong."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from baikal.arch import isa
from baikal.arch.commands import Launch
from baikal.arch.config import SHARED_GRANULE, WARP_SIZE, Config, warps_for
from baikal.arch.faults import Cause
from baikal.arch.registers import NO_SM
from baikal.errors import BaikalError
from baikal.sim.model import decoder
from baikal.sim.model.engine import scheduler
from baikal.sim.model.engine.native import engine
from baikal.sim.model.engine.state import BLOCK, EVENT, FULL, GRID, NO_BARRIER, WARP, Outcome

_FIRST_FETCH = 256
"""Instructions decoded at first. A launch does not say how long its code is."""


@dataclass
class FaultError(BaikalError):
    """What the fault registers would hold."""

    cause: Cause
    address: int = 0
    sm: int = NO_SM
    warp: int = 0
    lane: int = 0
    pc: int = 0
    detail: str = ""

    def __str__(self) -> str:
        place = f" at pc {self.pc}, warp slot {self.warp}, lane {self.lane}" if self.sm != NO_SM else ""
        return f"{self.cause.name} ({self.address:#x}){place}{': ' if self.detail else ''}{self.detail}"


class DeadlockError(BaikalError):
    """Threads wait for each other, and the hardware would hang."""


@functools.cache
def _junk() -> np.ndarray:
    words = np.arange(1, 4100, dtype=np.uint32) * 0x9E37_79B1
    return (words ^ words >> 15) * 0x85EB_CA6B


def junk(*shape: int) -> np.ndarray:
    """Words for what a program must not rely on: zeros would hide a missing write."""
    return np.resize(_junk(), shape)


@functools.lru_cache(maxsize=32)
def _decode(code: bytes, registers: int) -> np.recarray:
    return decoder.decode(code, registers)


class Grid:
    """`memory` is device memory, and `code` begins with the kernel's first instruction.

    With `logged`, the first so many instructions leave `events`, and the grid cannot run further.
    """

    def __init__(
        self,
        config: Config,
        launch: Launch,
        code: memoryview,
        constants: Sequence[int] | np.ndarray,
        memory: np.ndarray,
        *,
        start_clock: int = 0,
        logged: int = 0,
    ) -> None:
        per_sm = launch.threads and config.resident_blocks(launch.threads, launch.registers, launch.shared_bytes)
        if not per_sm or launch.threads > config.max_block_threads:
            raise FaultError(Cause.BLOCK_TOO_LARGE, sm=0)
        self._code, self._registers, self._memory = code, launch.registers, memory
        size = math.prod((launch.grid_x, launch.grid_y, launch.grid_z))
        self._lay_out(config, launch, min(size, per_sm * config.sms))
        self._events = np.recarray(logged, EVENT)

        self._record = np.zeros(1, GRID)
        self._state = state = self._record[0]
        state.size_x, state.size_y, state.size = launch.grid_x, launch.grid_y, min(size, np.iinfo(np.int64).max)
        state.threads, state.shared_bytes, state.local_bytes = launch.threads, launch.shared_bytes, launch.local_bytes
        state.memory, state.blocks, state.warps = memory.ctypes.data, self._blocks.ctypes.data, self._warps.ctypes.data
        state.resident, state.block_warps = self._warps.shape
        state.events = self._events.ctypes.data if logged else 0
        state.start_clock, state.beats, state.sms = start_clock, config.beats, config.sms
        state.constants = junk(isa.CONSTANT_WORDS)
        state.constants[: len(constants)] = constants

    def _lay_out(self, config: Config, launch: Launch, resident: int) -> None:
        self._shared = junk(resident, -(-launch.shared_bytes // SHARED_GRANULE) * SHARED_GRANULE // 4)
        self._blocks = np.zeros(resident, BLOCK)
        self._blocks["shared"] = self._shared.ctypes.data + self._shared.strides[0] * np.arange(resident)

        count = warps_for(launch.threads)
        self._warps = warps = np.zeros((resident, count), WARP)
        place, warps["number"] = np.indices(warps.shape)
        warps["sm"], warps["slot"] = place % config.sms, place // config.sms * count + warps["number"]
        warps["local_base"] = (
            launch.local_base + warps["sm"] * launch.local_stride + warps["slot"] * WARP_SIZE * launch.local_bytes
        )
        warps["registers"][:, :, : launch.registers] = junk(resident, count, launch.registers, WARP_SIZE)
        warps["predicates"] = junk(resident, count, isa.TRUE + 1)
        warps["predicates"][:, :, isa.TRUE] = FULL

    @property
    def warp_instructions(self) -> int:
        return int(self._state.retired)

    @property
    def clock(self) -> int:
        state = self._state
        return int(scheduler.clock(state.start_clock, state.retired, state.beats, state.sms))

    @property
    def events(self) -> np.ndarray:
        return self._events[: self.warp_instructions]

    def advance(self, warp_instructions: int, heap_bytes: int) -> bool:
        """Runs at most so many more instructions, and says whether the grid has ended.

        Raises FaultError or DeadlockError. After a fault, another call tries the instruction again.
        """
        state = self._state
        state.heap_bytes = min(heap_bytes, len(self._memory))
        state.pause_at = state.retired + warp_instructions
        if state.events:
            state.pause_at = min(state.pause_at, len(self._events))
        while (outcome := engine()(self._record.ctypes.data)) == Outcome.FETCH:
            self._fetch(int(state.fault_pc))
        if outcome == Outcome.FAULT:
            raise self._fault(Cause(int(state.fault_cause)))
        if outcome == Outcome.DEADLOCK:
            raise DeadlockError(self._describe_deadlock(state.fault_block))
        return outcome == Outcome.FINISHED

    def _fetch(self, pc: int) -> None:
        count = min(max(_FIRST_FETCH, 1 << pc.bit_length()), len(self._code) // isa.INSTRUCTION_BYTES)
        if pc >= count:
            raise self._fault(Cause.BUS_ERROR)
        self._program = _decode(bytes(self._code[: count * isa.INSTRUCTION_BYTES]), self._registers)
        self._state.program, self._state.decoded = self._program.ctypes.data, count

    def _fault(self, cause: Cause) -> FaultError:
        fields = {name: int(self._state[f"fault_{name}"]) for name in ("address", "sm", "warp", "lane", "pc")}
        fault = FaultError(cause, **fields)  # type: ignore[arg-type]
        if cause == Cause.ILLEGAL_INSTRUCTION:
            word = self._code[fault.pc * isa.INSTRUCTION_BYTES :][: isa.INSTRUCTION_BYTES]
            fault.detail = decoder.explain(word, self._registers)
        return fault

    def _describe_deadlock(self, place: int) -> str:
        block = self._blocks[place]
        waits: dict[str, list[int]] = {}
        for warp in self._warps[place]:
            if warp.live and warp.barrier != NO_BARRIER:
                arrived, expected = block.arrived[warp.barrier], block.expected[warp.barrier] or block.live_warps
                text = (
                    f"at pc {warp.pc - 1} for barrier {warp.barrier}, which {arrived} of {expected} warps have reached"
                )
                waits.setdefault(text, []).append(warp.number)
            lanes = [lane for lane in range(WARP_SIZE) if warp.waiting >> lane & 1]
            for pc, mask in sorted({(warp.pcs[lane], warp.awaited[lane]) for lane in lanes}):
                waits.setdefault(f"at pc {pc} for threads {mask:#010x}", []).append(warp.number)
        parts = (f"warp {', '.join(map(str, numbers))} waits {text}" for text, numbers in waits.items())
        return f"deadlock in block ({block.x}, {block.y}, {block.z}): {'; '.join(parts)}"
