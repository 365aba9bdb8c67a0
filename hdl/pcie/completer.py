"""Serves the host's requests, in order and a dword at a time, over AXI4-Lite.

A read is answered in pieces that end at multiples of 128 bytes, which suits every Max Payload Size. A dword with no
byte enabled is not accessed, so a zero-length read has no side effect and still waits for all earlier writes. A
poisoned write is dropped; an error response ends a read with Completer Abort; anything else that needs an answer gets
Unsupported Request.
"""

from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from baikal.arch import pcie, registers
from baikal.hdl.bus import axi4_lite
from baikal.hdl.lib.ram import Ram
from baikal.hdl.lib.streams import taken, wire
from baikal.hdl.pcie import tlp
from baikal.hdl.pcie.tlp import TRANSFER_DWORDS, Kind, Status, Target

_PIECE_DWORDS = tlp.MIN_PAYLOAD_BYTES // 4
_LOWEST = [((mask & -mask) or 1).bit_length() - 1 for mask in range(16)]
_ABOVE_HIGHEST = [4 - (mask or 1).bit_length() for mask in range(16)]
"""By a dword's byte enables: the bytes below the lowest that is enabled, and those above the highest."""


class Completer(wiring.Component):
    """`own` has the registers from `pcie.OWN_OFFSET` on, and `core` those before."""

    requests: In(tlp.packets(tlp.HostRequest))
    answers: Out(tlp.packets(tlp.Answer))
    aperture: Out(axi4_lite(pcie.APERTURE_BYTES))
    core: Out(axi4_lite())
    own: Out(axi4_lite())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        transfer, request = self.requests.p, self.requests.p.header
        extent, writes = request.extent, request.kind == Kind.WRITE
        address = Signal(range(pcie.APERTURE_BYTES), reset_less=True)
        done = Signal(tlp.DWORDS, reset_less=True)
        final = Signal(reset_less=True)
        enables = Signal(4, reset_less=True)
        answer = Signal(tlp.Answer, reset_less=True)
        access = _Access(m, self, address, enables, transfer.data.word_select(done[:2], 32))

        piece = Ram(m, "piece", tlp.TRANSFER_BITS, _PIECE_DWORDS // TRANSFER_DWORDS)
        stores = Signal()
        sent = Signal(range(_PIECE_DWORDS // TRANSFER_DWORDS), reset_less=True)
        piece.write(stores << answer.dwords[:2], answer.dwords[2:], access.result.replicate(4), granularity=32)
        m.d.comb += [self.answers.p.header.eq(answer), self.answers.p.data.eq(piece.peek(sent))]
        m.d.comb += self.answers.p.last.eq(answer.dwords[: _PIECE_DWORDS.bit_length()] <= (sent + 1) * TRANSFER_DWORDS)

        with m.FSM():
            with m.State("IDLE"), m.If(self.requests.valid):
                m.d.sync += [address.eq(extent.address), done.eq(0), sent.eq(0), answer.eq(_first_answer(m, request))]
                with m.If((request.target != Target.NONE) & (writes | (request.kind == Kind.READ))):
                    m.next = "PREPARE"
                with m.Elif(writes | (request.kind == Kind.OTHER_POSTED)):
                    m.next = "DISCARD"
                with m.Else():
                    m.d.sync += answer.status.eq(Status.UNSUPPORTED_REQUEST)
                    m.next = "ANSWER"
            with m.State("PREPARE"), m.If(self.requests.valid):
                ends = wire(m, done + 1 == extent.dwords, "ends")
                chosen = Mux(done == 0, extent.first_enables, Mux(ends, extent.last_enables, 0b1111))
                m.d.sync += [final.eq(ends), enables.eq(chosen)]
                m.next = "BEGIN"
                with m.If(writes & transfer.poisoned):
                    m.next = "DISCARD"
            with m.State("BEGIN"):
                m.d.comb += access.begin.eq(1)
                m.next = "ACCESS"
            with m.State("ACCESS"), m.If(access.ended):
                m.d.sync += [address.eq(address + 4), done.eq(done + 1)]
                m.next = "PREPARE"
                with m.If(writes):
                    with m.If(final):
                        m.next = "DISCARD"
                    with m.Else():
                        m.d.comb += self.requests.ready.eq(done[:2].all())
                with m.Elif(access.failed):
                    m.d.sync += [answer.status.eq(Status.COMPLETER_ABORT), answer.dwords.eq(0)]
                    m.next = "ANSWER"
                with m.Else():
                    m.d.comb += stores.eq(1)
                    m.d.sync += answer.dwords.eq(answer.dwords + 1)
                    with m.If(final | address[2 : exact_log2(tlp.MIN_PAYLOAD_BYTES)].all()):
                        m.next = "ANSWER"
            with m.State("ANSWER"):
                m.d.comb += self.answers.valid.eq(1)
                with m.If(self.answers.ready):
                    m.d.sync += sent.eq(sent + 1)
                with m.If(taken(self.answers) & self.answers.p.last):
                    m.d.sync += answer.byte_count.eq(answer.byte_count - 4 * answer.dwords + answer.lower_address[:2])
                    m.d.sync += [answer.lower_address.eq(0), answer.dwords.eq(0), sent.eq(0)]
                    m.next = "PREPARE"
                    with m.If(final | (answer.status != Status.SUCCESSFUL)):
                        m.next = "DISCARD"
            with m.State("DISCARD"):
                m.d.comb += self.requests.ready.eq(1)
                with m.If(self.requests.valid & transfer.last):
                    m.next = "IDLE"
        return m


def _first_answer(m: Module, request: Any) -> Any:
    """Successful, with no dwords yet."""
    answer = Signal(tlp.Answer, name="first_answer")
    extent = request.extent
    skipped = Array(_LOWEST)[extent.first_enables]
    spared = Array(_ABOVE_HIGHEST)[Mux(extent.dwords == 1, extent.first_enables, extent.last_enables)]
    m.d.comb += [answer.transaction.eq(request.transaction), answer.locked.eq(request.kind == Kind.LOCKED_READ)]
    with m.If(request.kind == Kind.OTHER):
        m.d.comb += answer.byte_count.eq(4)
    with m.Else():
        m.d.comb += answer.byte_count.eq(Cat(Const(0, 2), extent.dwords) - (skipped + spared))
        m.d.comb += answer.lower_address.eq(extent.address | skipped)
    return answer


class _Access:
    """One access at a time, on the bus that the request's target and `address` choose."""

    def __init__(self, m: Module, completer: Completer, address: Signal, enables: Signal, value: Any) -> None:
        self.begin = Signal(name="begin")
        self.ended = Signal(name="ended")
        self.failed = Signal(name="failed")
        self.result = Signal(32, name="result", reset_less=True)
        request = completer.requests.p.header
        in_aperture = request.target == Target.APERTURE
        is_own = address[: exact_log2(registers.SPACE_BYTES)] >= pcie.OWN_OFFSET
        given = Signal(32, reset_less=True)
        m.d.sync += [given.eq(value), self.ended.eq(self.begin & (enables == 0)), self.failed.eq(0), self.result.eq(0)]

        choices = in_aperture, ~in_aperture & ~is_own, ~in_aperture & is_own
        for bus, chosen in zip((completer.aperture, completer.core, completer.own), choices, strict=True):
            m.d.comb += [bus.awaddr.eq(address), bus.araddr.eq(address), bus.wdata.eq(given), bus.wstrb.eq(enables)]
            m.d.comb += [bus.bready.eq(1), bus.rready.eq(1)]
            for channel, kind in (("aw", Kind.WRITE), ("w", Kind.WRITE), ("ar", Kind.READ)):
                valid, ready = getattr(bus, f"{channel}valid"), getattr(bus, f"{channel}ready")
                m.d.sync += valid.eq(valid & ~ready | self.begin & chosen & (enables != 0) & (request.kind == kind))
            with m.If(bus.bvalid):
                m.d.sync += self.ended.eq(1)
            with m.If(bus.rvalid):
                m.d.sync += [self.ended.eq(1), self.failed.eq(bus.rresp != 0), self.result.eq(bus.rdata)]
