from amaranth import Module
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.hdl import axi


def atomic_port(config):
    return wiring.Signature({"request": Out(stream.Signature(data.StructLayout({"address": 32})))})


class AtomicUnit(wiring.Component):
    def __init__(self, config):
        clients = In(atomic_port(config)).array(config.sms)
        super().__init__({"clients": clients, "memory": Out(axi.signature()), "idle": Out(1)})

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.idle.eq(1)
        return m
