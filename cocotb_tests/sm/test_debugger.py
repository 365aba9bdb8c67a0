"""When the debugger says that an SM has stopped. tests/driver/debugging tries the rest of it, in the whole core."""

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge

from baikal.arch.config import PRESETS
from baikal.arch.monitor import DebugCommand
from baikal.hdl.sm.debugger import QUIET_CYCLES, Debugger
from cocotb_tests.support import run_bench, start, until

AT_REST = {"memory_idle": 1, "missing": 0, "asks_valid": 0, "resume_valid": 0, "i_valid": 0}


@cocotb.test()
@cocotb.parametrize(sign=list(AT_REST))
async def any_sign_of_work_puts_off_the_stop(dut, sign):
    await start(dut)
    for name, level in AT_REST.items():
        dut[name].value = level ^ (name == sign)
    dut.host_controls_command.value = DebugCommand.HALT_ALL.value
    await RisingEdge(dut.clk)
    dut.host_controls_command.value = 0
    await ClockCycles(dut.clk, 2 * QUIET_CYCLES)
    assert dut.host_halting.value and not dut.host_stopped.value

    dut[sign].value = AT_REST[sign]
    assert await until(dut, lambda: dut.host_stopped.value, QUIET_CYCLES + 5) >= QUIET_CYCLES


def test_debugger():
    run_bench(Debugger(PRESETS["tiny"]), __file__)
