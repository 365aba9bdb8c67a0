"""The arithmetic pipe: one decoder, and the lanes that it steers."""

from typing import Any

from amaranth import Module
from amaranth.lib import wiring

from baikal.arch.config import Config
from baikal.hdl.arithmetic.control import LANE_SETTINGS, Control, decode
from baikal.hdl.arithmetic.lane import Lane
from baikal.hdl.arithmetic.timing import LATENCY, Stages
from baikal.hdl.emit import replicated
from baikal.hdl.interfaces import arithmetic_pipe


class ArithmeticPipe(wiring.Component):
    """Takes a beat in every cycle, and has its results in registers `LATENCY` cycles later."""

    LATENCY = LATENCY

    def __init__(self, config: Config) -> None:
        self._lanes = config.lanes
        super().__init__(arithmetic_pipe(config).flip())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        s = Stages(m, "decoder")
        control = s.register(1, "control", decode(s.m, Control, LANE_SETTINGS, self.op, self.modifiers))
        for index in range(self._lanes):
            lane = m.submodules[f"lane{index}"] = replicated(Lane)
            m.d.comb += [lane.control[cycle].eq(control[cycle]) for cycle in range(1, LATENCY)]
            m.d.comb += [getattr(lane, name).eq(getattr(self, name)[index]) for name in ("a", "b", "c", "pa", "pb")]
            m.d.comb += [self.d[index].eq(lane.d), self.pd[index].eq(lane.pd)]
        return m
