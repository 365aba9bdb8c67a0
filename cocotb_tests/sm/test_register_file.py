"""The register file: three reads and two writes in a cycle, against a list."""

import random

import cocotb
from cocotb.triggers import RisingEdge

from baikal.arch.config import PRESETS
from baikal.hdl.sm.layouts import OPERANDS
from baikal.hdl.sm.register_file import RegisterFile
from cocotb_tests.support import StreamDriver, StreamMonitor, cycle, run_bench, start

CONFIG = PRESETS["tiny"]
ROWS = (0, 1, CONFIG.rows // 2, CONFIG.rows - 1)
FULL = (1 << CONFIG.lanes) - 1


def write(row, beat, mask):
    return {"row": row, "beat": beat, "mask": mask, "data": [random.getrandbits(32) for _ in range(CONFIG.lanes)]}


def random_writes(count):
    return [write(random.choice(ROWS), n % CONFIG.beats, random.randint(0, FULL)) for n in range(count)]


@cocotb.test()
async def reads_see_the_writes_of_both_pipes(dut):
    await start(dut)
    log = []
    drivers = {name: StreamDriver(dut, name, stall=0.3) for name in ("arithmetic", "memory")}
    for name in drivers:
        StreamMonitor(dut, name, passive=True, callback=lambda item: log.append((cycle(), item)))
    drivers["memory"].extend(write(row, beat, FULL) for row in ROWS for beat in range(CONFIG.beats))
    await drivers["memory"].drained()
    for driver in drivers.values():
        driver.extend(random_writes(150))

    def expected(row, bank, lane, shown):
        visible = (item for when, item in reversed(log) if when <= shown - RegisterFile.LATENCY - 2)
        return next(w.data[lane] for w in visible if (w.row, w.beat) == (row, bank) and w.mask >> lane & 1)

    asked = {}
    for _ in range(200):
        rows = {operand: random.choice(ROWS) for operand in OPERANDS}
        for operand, row in rows.items():
            dut[operand].value = row
        await RisingEdge(dut.clk)
        asked[cycle()] = rows
        bank, lane = random.randrange(CONFIG.beats), random.randrange(CONFIG.lanes)
        if (then := cycle() - RegisterFile.LATENCY - bank) - 2 in asked:
            for operand, row in asked[then].items():
                assert int(dut[f"banks_{operand}{bank}{lane}"].value) == expected(row, bank, lane, cycle())


@cocotb.test()
async def the_pipes_write_side_by_side(dut):
    await start(dut)
    arithmetic, memory = StreamDriver(dut, "arithmetic"), StreamDriver(dut, "memory")
    arithmetic.extend(random_writes(64))
    memory.extend(random_writes(64))
    await memory.drained()
    assert memory.cycles == [when + 1 for when in arithmetic.cycles], "one wait puts the two in different banks"


def test_register_file():
    run_bench(RegisterFile(CONFIG), __file__)
