"""Feeds one pipe: turns a part into `config.beats` beats, each with its three operands for every lane."""

from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from baikal.arch.config import Config
from baikal.hdl.interfaces import vector
from baikal.hdl.sm import layouts
from baikal.hdl.sm.layouts import OPERANDS
from baikal.hdl.sm.register_file import banks
from baikal.hdl.streams import delayed, flow, wire


def beats(config: Config) -> wiring.Signature:
    return wiring.Signature(
        {"valid": Out(1), "p": Out(layouts.beat(config)), **{operand: Out(vector(config)) for operand in OPERANDS}}
    )


class Collector(wiring.Component):
    """Beat `b` takes bank `b` of `banks` `1 + b` cycles after `i`, and is on `o` in the next cycle."""

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "i": In(flow(layouts.prepared(config))),
                "banks": In(banks(config)),
                "o": Out(beats(config)),
                "next_kernel": Out(range(config.kernels)),  # of the beat that will be on `o` in the next cycle
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config = self._config
        busy = Signal()
        part = Signal(layouts.prepared(config), reset_less=True)
        beat = Signal(range(config.beats), reset_less=True)
        last = wire(m, beat == config.beats - 1, "last")
        with m.If(self.i.valid):
            m.d.sync += [busy.eq(1), part.eq(self.i.p), beat.eq(0)]
        with m.Elif(last):
            m.d.sync += busy.eq(0)
        with m.Else():
            m.d.sync += beat.eq(beat + 1)

        m.d.sync += self.o.valid.eq(busy)
        m.d.comb += self.next_kernel.eq(part.issued.kernel)
        m.d.comb += self.o.p.eq(delayed(m, Cat(part, beat, last), "sent"))
        for name in OPERANDS:
            uniform = wire(m, part[name], f"{name}_uniform")
            for lane in range(config.lanes):
                registered = Array(bank[lane] for bank in getattr(self.banks, name))[beat]
                thread = Cat(Const(lane, exact_log2(config.lanes)), beat)
                operand = Signal(32, name=f"{name}{lane}", reset_less=True)
                with m.If(busy):
                    m.d.sync += operand.eq(
                        Mux(uniform.from_register, registered, uniform.value | Mux(uniform.add_lane, thread, 0))
                    )
                m.d.comb += getattr(self.o, name)[lane].eq(operand)
        return m
