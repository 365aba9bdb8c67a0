"""The cocotb kit: its example as a user runs it, and a design that holds the core under other names."""

import shutil
import subprocess
import sys
from pathlib import Path

import cocotb
import numpy as np
import pytest
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, SimTimeoutError

import baikal
from baikal import kit
from baikal.arch import registers
from tests.boards.support import core_ports

EXAMPLE = Path(__file__).parents[2] / "examples" / "cocotb_bench"
NAMES = {"clk": "aclk", "rst": "reset", "irq": "gpu_irq", "s_axil": "control", "m_axi": "ddr"}
WIRING = dict(clock="aclk", reset="reset", interrupt="gpu_irq", registers="control", register_address=0xA000_0000)
WIRING |= dict(memories=[f"ddr{port}" for port in range(4)], memory_address=0x4000_0000)
SOURCE = "__global__ void twice(int *x) { x[threadIdx.x] *= 2; }"


def wrapper():
    """A top level whose register port has 32 address bits, as behind an interconnect."""
    declarations, connections = [], []
    for name, (is_input, bits) in core_ports().items():
        outer = next((name.replace(old, new) for old, new in NAMES.items() if name.startswith(old)), name)
        width = 32 if outer in ("control_awaddr", "control_araddr") else bits
        declarations.append(f"{'input' if is_input else 'output'} [{width - 1}:0] {outer}".replace("[0:0] ", ""))
        connections.append(f".{name}({outer}[{bits - 1}:0])" if width != bits else f".{name}({outer})")
    return f"module soc({', '.join(declarations)});\n  baikal gpu({', '.join(connections)});\nendmodule\n"


@cocotb.test(timeout_time=40, timeout_unit="us", expect_error=(SimTimeoutError, ExceptionGroup))
async def a_timeout_amid_a_kernel_ends_only_its_own_test(dut):
    """cocotb 2.1 reports, beside the timeout, that its own `resume` has swallowed the cancellation."""
    gpu = await kit.attach(dut, **WIRING)
    spin = (await gpu.load_cuda("__global__ void spin(volatile int *x) { while (!*x); }"))["spin"]
    await spin(np.zeros(1, np.int32), block=1)


@cocotb.test()
async def a_buffer_stays_on_the_device_while_the_memory_stalls(dut):
    gpu = await kit.attach(dut, **WIRING, stall=0.3)
    twice = (await gpu.load_cuda(SOURCE))["twice"]
    buffer = await gpu.call(gpu.device.allocate, np.arange(32, dtype=np.int32))
    for _ in range(2):
        counters = await twice(buffer, block=32)
    assert (await gpu.call(buffer.read)).tolist() == list(range(0, 128, 4))
    assert counters.events["write_beats"] == 8
    assert await gpu.registers.read_dword(0xA000_0000 + registers.MAGIC.offset) == registers.MAGIC_VALUE


@cocotb.test()
async def a_fault_is_an_exception_in_a_bench_with_its_own_reset(dut):
    Clock(dut.aclk, 10, "ns").start()
    for level in (1, 0):
        dut.reset.value = level
        await ClockCycles(dut.aclk, 16)
    gpu = await kit.attach(dut, **WIRING | {"reset": None})
    twice = (await gpu.load_cuda(SOURCE))["twice"]
    with pytest.raises(baikal.FaultError, match="twice"):
        await twice(None, block=32)


@cocotb.test()
async def a_missing_port_is_named(dut):
    with pytest.raises(baikal.BaikalError, match="soc has no port clk"):
        await kit.attach(dut)


@pytest.mark.full
def test_a_design_that_holds_the_core(tmp_path):
    (tmp_path / "soc.v").write_text(wrapper())
    kit.run(__file__, config="tiny", files=[tmp_path / "soc.v"], top="soc")


def test_the_manual_shows_the_example():
    code = (EXAMPLE / "test_scale.py").read_text().partition("\n\n")[2]
    assert f"```python\n{code}```" in (EXAMPLE.parents[1] / "docs/guide/own-design.md").read_text()


@pytest.mark.full
def test_the_example_passes_and_fails_with_a_wrong_kernel(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "my bench")
    [command] = (
        line for line in (folder / ".github/workflows/bench.yml").read_text().splitlines() if ": pytest" in line
    )

    def run():
        return subprocess.run([sys.executable, "-m", *command.split()[2:]], cwd=folder, capture_output=True, text=True)

    result = run()
    assert result.returncode == 0, result.stdout
    (folder / "scale.cu").write_text((folder / "scale.cu").read_text().replace("*=", "+="))
    result = run()
    assert result.returncode == 1
    assert "1 of 1 cocotb tests failed" in result.stdout
