from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from baikal.hdl.interfaces import memory_pipe, memory_ports
from baikal.hdl.memory.atomic_unit import atomic_port


class MemoryPipe(wiring.Component):
    def __init__(self, config):
        super().__init__({"sm": In(memory_pipe(config)), "memory": memory_ports(), "atomic": Out(atomic_port(config))})

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.sm.idle.eq(1)
        return m
