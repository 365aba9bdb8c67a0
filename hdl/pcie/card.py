"""The top level of a PCIe card."""

from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import Out, connect

from baikal.hdl.pcie.endpoint import Endpoint, expose, outer_members


class Card(wiring.Component):
    """A core behind a link's `adapter`. `busy` is the core's."""

    def __init__(self, core: wiring.Component, adapter: wiring.Component) -> None:
        self._core = core
        self._endpoint = Endpoint(adapter)
        super().__init__(outer_members(adapter.signature) | {"busy": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.core = core = self._core
        m.submodules.pcie = endpoint = self._endpoint
        expose(m, self, endpoint, self.signature.members)
        connect(m, endpoint.registers, core.s_axil)
        for ours, theirs in zip(endpoint.ports, core.m_axi, strict=True):
            connect(m, ours, theirs)
        m.d.comb += [endpoint.irq.eq(core.irq), self.busy.eq(core.busy)]
        return m
