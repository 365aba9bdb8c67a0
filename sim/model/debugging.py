"""The debug registers on the model, and watchpoints, which only the model has.

Everything here runs on the model's thread, between turns, and so finds the warps at rest. A command has therefore
always finished when its write returns.
"""

import numpy as np

from baikal.arch import isa
from baikal.arch import registers as reg
from baikal.arch.config import WARP_SIZE
from baikal.arch.monitor import DebugCommand, DebugSource, DebugStatus, Wait
from baikal.sim.model.dispatcher import Dispatcher
from baikal.sim.model.engine import scheduler
from baikal.sim.model.engine.native import array_at
from baikal.sim.model.engine.state import NO_BARRIER, WORD, Record
from baikal.sim.model.grid import Resident
from baikal.sim.model.registers import Registers


class DebugUnit:
    def __init__(self, registers: Registers, kernels: Dispatcher) -> None:
        self._values, self._stops, self._kernels = registers.values, registers.stops, kernels
        self._values[reg.DEBUG_STATUS] = 0

    def after_turn(self) -> None:
        self._values[reg.DEBUG_STATUS] = (DebugStatus.HALTING | DebugStatus.STOPPED) * self._kernels.halting

    def accept(self, command: DebugCommand) -> None:
        """With no command, it only shows the warp that has been selected."""
        values, kernels = self._values, self._kernels
        if command & DebugCommand.SET_BREAKPOINTS:
            table = self._stops.breakpoints
            table[values[reg.DEBUG_INDEX] % len(table)] = values[reg.DEBUG_BREAKPOINTS]
        if command & (DebugCommand.HALT_ALL | DebugCommand.RESUME_ALL):
            kernels.halting = bool(command & DebugCommand.HALT_ALL)
        if selected := kernels.find(values[reg.DEBUG_SM], values[reg.DEBUG_WARP]):
            job, resident = selected
            if command & (DebugCommand.HALT | DebugCommand.RESUME):
                resident.warp.held = bool(command & DebugCommand.HALT)
            if command & DebugCommand.STEP and _wait(resident.warp) is Wait.HALTED:
                kernels.step(job, resident, values[reg.CYCLES])
            if command & DebugCommand.PROBE:
                values[reg.DEBUG_VALUE] = int(self._probe(resident)) & 0xFFFF_FFFF
            values[reg.DEBUG_PC], values[reg.DEBUG_TICKET] = int(resident.warp.pc), job.ticket
            values[reg.DEBUG_INSTRUCTION] = int(resident.grid.code + resident.warp.pc * isa.INSTRUCTION_BYTES)
        values[reg.DEBUG_WAIT] = _wait(selected[1].warp) if selected else Wait.EMPTY
        self.after_turn()

    def _probe(self, resident: Resident) -> int:
        grid, block, warp, _ = resident
        index, lane = self._values[reg.DEBUG_INDEX], self._values[reg.DEBUG_LANE]
        match self._values[reg.DEBUG_SOURCE]:
            case DebugSource.REGISTER:
                return warp.registers[index % isa.NO_REGISTER, lane]
            case DebugSource.SHARED if index + 4 <= grid.shared_bytes:
                return array_at(int(block.shared + index), 1, WORD)[0]
            case DebugSource.PREDICATE:
                return warp.predicates[index & isa.TRUE]
            case DebugSource.OPERAND:
                operand = isa.Operand.from_bits(index % (1 << isa.Operand.as_shape().size))
                if operand.mode == isa.Mode.SPECIAL:
                    return scheduler.special(grid, block, warp, operand.index)
                if operand.mode == isa.Mode.THREAD:
                    return lane + warp.number * WARP_SIZE * (operand.index == isa.ThreadIndex.TID)
                return grid.constants[operand.index]
            case DebugSource.GROUP_PC:
                return warp.pcs[lane]
            case DebugSource.GROUP_THREADS:
                return sum(1 << int(other) for other in np.flatnonzero(warp.pcs == warp.pcs[lane]))
        return 0


def _wait(warp: Record) -> Wait:
    if not warp.live:
        return Wait.EMPTY
    if warp.barrier != NO_BARRIER or not warp.active:
        return Wait.BARRIER
    return Wait.PAGE if warp.parked else Wait.HALTED
