"""Writes host memory.

A TLP cannot have holes, so a burst is cut into runs of whole transfers, no longer than Max Payload Size, and into
single dwords for the transfers that are not whole. A run leaves when all of it is here. A burst is answered when the
link has sent its last TLP, so whatever follows the response, be it a read, an interrupt or a register's value, follows
the data too. While bus mastering is off nothing is sent, and the response is SLVERR.
"""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from baikal.hdl import axi
from baikal.hdl.lib.fifo import Fifo
from baikal.hdl.lib.streams import stage, taken, wire
from baikal.hdl.pcie import bursts, tlp
from baikal.hdl.pcie.bursts import BYTE_BITS

_OPEN_BURSTS = 32
_BUFFERED_TRANSFERS = 4 * axi.MAX_BURST_TRANSFERS
_RUNS = 16
_SHORT_TRANSFERS = tlp.MIN_PAYLOAD_BYTES // tlp.TRANSFER_BYTES
_COUNT_BITS = (2 * (_OPEN_BURSTS + 1) * axi.MAX_BURST_TRANSFERS * tlp.TRANSFER_DWORDS).bit_length()
"""Enough to order all the TLPs of the bursts that await their response."""


class _Run(data.Struct):
    burst: bursts.Burst
    """The run's own address and length."""
    strobes: axi.DATA_BYTES
    whole: 1
    """If not, it has one transfer, and `strobes` apply."""
    ends: 1


class _Debt(data.Struct):
    """A write response that is owed to the core."""

    id: bursts.Id
    failed: 1
    issued: _COUNT_BITS
    """How many TLPs must have been sent."""


class Writer(wiring.Component):
    """`aw` is taken with its burst's last transfer."""

    aw: In(bursts.BURSTS)
    w: In(bursts.WRITE_TRANSFERS)
    b: Out(bursts.WRITE_RESPONSES)
    requests: Out(tlp.packets(tlp.Request))
    sent: In(1)
    settings: In(tlp.Settings)
    refused: Out(1)  # strobe

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.transfers = transfers = Fifo(
            tlp.TRANSFER_BITS, _BUFFERED_TRANSFERS + 1, buffered=True, pushes_back=False
        )
        m.submodules.runs = runs = Fifo(_Run, _RUNS + 1, buffered=True, pushes_back=False)
        m.submodules.debts = debts = Fifo(_Debt, _OPEN_BURSTS + 1, buffered=True, pushes_back=False)
        issued = Signal(_COUNT_BITS)
        self._cut(m, transfers, runs)
        self._send(m, transfers, runs, debts, issued)
        self._respond(m, debts, issued)
        return m

    def _cut(self, m: Module, transfers: Fifo, runs: Fifo) -> None:
        burst, transfer = self.aw.p, self.w.p
        run = runs.i.p
        # The burst's transfers in its earlier runs, and in the present one.
        before = Signal(range(axi.MAX_BURST_TRANSFERS))
        held = Signal(range(axi.MAX_BURST_TRANSFERS))
        whole = wire(m, transfer.strb.all(), "whole")
        # A transfer that is not whole waits a cycle, in which the run before it is closed.
        interrupts = wire(m, ~whole & (held != 0), "interrupts")
        closes = ~whole | transfer.last | ~self.settings.long_writes & (held == _SHORT_TRANSFERS - 1)
        m.d.comb += [
            transfers.i.p.eq(transfer.data),
            run.burst.id.eq(burst.id),
            run.burst.start.eq(burst.start + before),
            run.burst.len.eq(held - interrupts),
            run.strobes.eq(transfer.strb),
            run.whole.eq(whole | interrupts),
            run.ends.eq(transfer.last & ~interrupts),
        ]
        with m.If(self.aw.valid & self.w.valid & transfers.room & runs.room):
            m.d.comb += [self.w.ready.eq(~interrupts), transfers.i.valid.eq(~interrupts), self.aw.ready.eq(run.ends)]
            m.d.sync += held.eq(held + 1)
            with m.If(closes):
                m.d.comb += runs.i.valid.eq(1)
                m.d.sync += [held.eq(0), before.eq(Mux(run.ends, 0, before + held + ~interrupts))]

    def _send(self, m: Module, transfers: Fifo, runs: Fifo, debts: Fifo, issued: Signal) -> None:
        """A step is a transfer of a whole run, or a dword of any other."""
        run = runs.o.p
        debt = debts.i.p
        step = Signal(range(axi.MAX_BURST_TRANSFERS))
        dword = step[:2]
        enables = wire(m, Mux(run.whole, 0b1111, run.strobes.word_select(dword, 4)), "enables")
        final = wire(m, step == Mux(run.whole, run.burst.len, tlp.TRANSFER_DWORDS - 1), "final")
        ends_tlp = wire(m, final | ~run.whole, "ends_tlp")
        # A TLP that has begun is finished, whatever happens to bus mastering.
        was_allowed = Signal()
        failed = Signal()
        allowed = wire(m, Mux(run.whole & (step != 0), was_allowed, self.settings.bus_master), "allowed")
        issues = wire(m, allowed & (enables != 0), "issues")

        request = Signal.like(self.requests.p, reset_less=True)
        extent = request.header.extent
        m.d.comb += self.requests.payload.eq(request)
        m.d.comb += [debt.id.eq(run.burst.id), debt.failed.eq(failed | ~allowed), debt.issued.eq(issued + issues)]
        with m.If(self.requests.ready):
            m.d.sync += self.requests.valid.eq(0)
        with m.If(runs.o.valid & debts.room & (self.requests.ready | ~self.requests.valid)):
            m.d.comb += [
                transfers.o.ready.eq(run.whole | final),
                runs.o.ready.eq(final),
                debts.i.valid.eq(final & run.ends),
            ]
            m.d.sync += [
                step.eq(Mux(final, 0, step + 1)),
                issued.eq(issued + (issues & ends_tlp)),
                was_allowed.eq(allowed),
                failed.eq(debt.failed & ~debts.i.valid),
                self.requests.valid.eq(issues),
            ]
            m.d.sync += [request.eq(0), request.header.write.eq(1), request.header.tracked.eq(1)]
            m.d.sync += [request.data.eq(transfers.o.p), request.last.eq(ends_tlp), extent.first_enables.eq(enables)]
            m.d.sync += extent.address[BYTE_BITS:].eq(run.burst.start)
            with m.If(run.whole):
                m.d.sync += [
                    extent.dwords.eq((run.burst.len + 1) * tlp.TRANSFER_DWORDS),
                    extent.last_enables.eq(0b1111),
                ]
            with m.Else():
                m.d.sync += [extent.dwords.eq(1), extent.address[2:BYTE_BITS].eq(dword)]
                m.d.sync += request.data[:32].eq(transfers.o.p.word_select(dword, 32))

    def _respond(self, m: Module, debts: Fifo, issued: Signal) -> None:
        debt = debts.o.p
        sent = Signal.like(issued, name="sent_count")
        # A hard block drops what it holds when bus mastering ends, and never reports it as sent.
        m.d.sync += sent.eq(Mux(self.settings.bus_master, sent + (self.sent & (sent != issued)), issued))
        doubtful = Signal()
        m.d.sync += doubtful.eq(~self.settings.bus_master | doubtful & (debts.level != 0))

        source = self.b.signature.create(path=("source",))
        m.d.comb += source.valid.eq(debts.o.valid & ~(sent - debt.issued)[_COUNT_BITS - 1])
        m.d.comb += debts.o.ready.eq(taken(source))
        with stage(m, source, self.b):
            m.d.sync += self.b.p.id.eq(debt.id)
            m.d.sync += self.b.p.resp.eq(Mux(debt.failed | doubtful, axi.Response.SLVERR, axi.Response.OKAY))
        m.d.comb += self.refused.eq(taken(self.b) & (self.b.p.resp != axi.Response.OKAY))
