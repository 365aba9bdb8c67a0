"""The registers of the PCIe block itself, and the MSI-X message that they describe.

The core's `irq` is a level. The host arms it, and gets one message as soon as it is high, so no event is lost between
its last look and its wait.
"""

from typing import Any

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from baikal.arch import pcie
from baikal.hdl.bus import axi4_lite
from baikal.hdl.lib.streams import wire
from baikal.hdl.pcie import tlp


class Interrupts(wiring.Component):
    """The MSI-X table with its one vector, and the registers ARM_INTERRUPT and ERRORS."""

    bus: In(axi4_lite())
    irq: In(1)
    errors: In(len(pcie.Error))  # strobes
    settings: In(tlp.Settings)
    messages: Out(tlp.packets(tlp.Request))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bus, settings, messages = self.bus, self.settings, self.messages
        low = Signal(32, name="message_low")
        high = Signal(32, name="message_high")
        content = Signal(32, name="message_content")
        masked = Signal(init=1)
        armed = Signal()
        pending = Signal()
        errors = Signal.like(self.errors, name="past_errors")
        table = {pcie.MSIX_TABLE + 4 * number: word for number, word in enumerate((low, high, content, masked))}

        message = Signal.like(messages.p, reset_less=True)
        m.d.comb += messages.payload.eq(message)
        allowed = settings.bus_master & settings.msix_enabled & ~settings.msix_masked & ~masked
        with m.If(messages.valid):
            m.d.sync += messages.valid.eq(~messages.ready)
        with m.Elif(pending & allowed):
            m.d.sync += [messages.valid.eq(1), pending.eq(0), message.eq(0), message.last.eq(1)]
            m.d.sync += [message.header.write.eq(1), message.header.extent.address.eq(Cat(Const(0, 2), low[2:], high))]
            m.d.sync += [message.header.extent.dwords.eq(1), message.header.extent.first_enables.eq(0b1111)]
            m.d.sync += message.data.eq(content)
        with m.If(armed & self.irq):
            m.d.sync += [armed.eq(0), pending.eq(1)]

        # The completer makes one access at a time, and always takes the response.
        writes = wire(m, bus.awvalid & bus.wvalid, "writes")
        enabled = wire(m, Cat(lane.replicate(8) for lane in bus.wstrb), "enabled")
        ones = wire(m, bus.wdata & enabled, "ones")
        m.d.comb += [bus.awready.eq(writes), bus.wready.eq(writes), bus.arready.eq(1)]
        m.d.sync += [bus.bvalid.eq(writes), bus.rvalid.eq(bus.arvalid), errors.eq(errors | self.errors)]
        with m.If(writes), m.Switch(bus.awaddr):
            for offset, word in table.items():
                with m.Case(offset):
                    m.d.sync += word.eq(word & ~enabled | ones)
            with m.Case(pcie.ARM_INTERRUPT), m.If(ones[0]):
                m.d.sync += armed.eq(1)
            with m.Case(pcie.ERRORS):
                m.d.sync += errors.eq(errors & ~ones | self.errors)
        m.d.sync += bus.rdata.eq(0)
        with m.Switch(bus.araddr):
            for offset, word in (table | {pcie.MSIX_PENDING: pending, pcie.ERRORS: errors}).items():
                with m.Case(offset):
                    m.d.sync += bus.rdata.eq(word)
        return m
