"""The registers of all the warps, in one bank for each beat.

Bank `b` holds the threads of beat `b`, and an instruction reads it `b` cycles after bank 0. So instructions issued in
different cycles never want the same bank at once, and both pipes get three operands in every cycle from three copies
with one read port each. Writes are skewed alike: the memory pipe writes whichever bank the arithmetic pipe does not.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.config import Config
from baikal.hdl.interfaces import vector
from baikal.hdl.ram import Ram
from baikal.hdl.sm import layouts
from baikal.hdl.sm.layouts import OPERANDS
from baikal.hdl.streams import delayed, flow

LANES_IN_WORD = 2
"""An UltraRAM is 72 bits wide."""
ULTRA_RAM_ROWS = 2048
"""Shallower files are left to block RAM."""


def banks(config: Config) -> wiring.Signature:
    """What every bank has read for each operand."""
    return wiring.Signature({operand: Out(vector(config)).array(config.beats) for operand in OPERANDS})


class RegisterFile(wiring.Component):
    """Bank `b` shows the rows `LATENCY + b` cycles after they are asked for, with writes up to two cycles before."""

    LATENCY = 2

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                **{operand: In(range(config.all_rows)) for operand in OPERANDS},
                "banks": Out(banks(config)),
                "arithmetic": In(flow(layouts.register_write(config))),
                "memory": In(stream.Signature(layouts.register_write(config))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += self.memory.ready.eq(~self.arithmetic.valid | (self.arithmetic.p.beat != self.memory.p.beat))
        rows = {operand: getattr(self, operand) for operand in OPERANDS}
        for bank in range(self._config.beats):
            if bank:
                rows = {operand: delayed(m, row, f"{operand}_row{bank}") for operand, row in rows.items()}
            self._bank(m, bank, rows)
        return m

    def _bank(self, m: Module, bank: int, rows: dict[str, Any]) -> None:
        config, arithmetic, memory = self._config, self.arithmetic, self.memory
        contested = Signal(name=f"arithmetic_writes{bank}")
        m.d.comb += contested.eq(arithmetic.valid & (arithmetic.p.beat == bank))
        memory_mask = Mux(memory.valid & (memory.p.beat == bank), memory.p.mask, 0)
        mask = delayed(m, Mux(contested, arithmetic.p.mask, memory_mask), f"write_mask{bank}")
        row = delayed(m, Mux(contested, arithmetic.p.row, memory.p.row), f"write_row{bank}")
        style = "ultra" if config.all_rows >= ULTRA_RAM_ROWS else None

        for first in range(0, config.lanes, LANES_IN_WORD):
            lanes = range(first, first + LANES_IN_WORD)
            ours, theirs = (Cat(port.p.data[lane] for lane in lanes) for port in (arithmetic, memory))
            value = delayed(m, Mux(contested, ours, theirs), f"write_data{bank}_{first}")
            for operand in OPERANDS:
                name = f"{operand}{bank}_{first}"
                ram = Ram(m, name, len(value), config.all_rows, style=style)
                ram.write(mask[lanes.start : lanes.stop], row, value, granularity=32)
                output = getattr(self.banks, operand)[bank]
                m.d.comb += Cat(output[lane] for lane in lanes).eq(delayed(m, ram.read(rows[operand]), f"{name}_data"))
