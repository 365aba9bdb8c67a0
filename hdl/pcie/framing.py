"""Between packets and frames, in which the payload follows straight on a prefix of three or four dwords.

The prefix is a TLP's header on a raw link, and a descriptor on AMD's. A transfer's first dword is its lowest.
"""

from collections.abc import Callable
from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.hdl.lib.streams import taken, wire
from baikal.hdl.pcie.tlp import DWORDS, TRANSFER_BITS, TRANSFER_DWORDS, packets

_SHORT_BITS = TRANSFER_BITS - 32


def frames(user: int = 0) -> stream.Signature:
    """`keep` has a bit for each dword. `user` is `user` bits that belong to the prefix."""
    fields = {"data": TRANSFER_BITS, "keep": TRANSFER_DWORDS, "last": 1, "poisoned": 1, "user": user}
    return stream.Signature(data.StructLayout(fields))


def prefix(user: int = 0) -> data.StructLayout:
    """`long` says that all four dwords count, and `dwords` how many the payload has."""
    return data.StructLayout({"words": TRANSFER_BITS, "long": 1, "dwords": DWORDS, "user": user})


class Unpacker(wiring.Component):
    """Takes a transfer a cycle. `measure(words)` gives a prefix's `long` and `dwords`.

    A frame that is shorter than its prefix says gives a poisoned packet. What a frame has beyond that is dropped.
    """

    def __init__(self, measure: Callable[[Any], tuple[Any, Any]], user: int = 0) -> None:
        self._measure = measure
        super().__init__({"i": In(frames(user)), "o": Out(packets(prefix(user)))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        frame, o = self.i.p, self.o
        transfer = Signal.like(o.payload, reset_less=True)
        carried = Signal(32, reset_less=True)
        left = Signal(DWORDS, reset_less=True)
        m.d.comb += o.payload.eq(transfer)
        advance = wire(m, o.ready | ~o.valid, "advance")
        kept = wire(m, sum(frame.keep), "kept")
        with m.If(o.ready):
            m.d.sync += o.valid.eq(0)
        with m.If(taken(self.i)):
            m.d.sync += carried.eq(frame.data[_SHORT_BITS:])

        with m.FSM():
            with m.State("PREFIX"):
                m.d.comb += self.i.ready.eq(advance)
                long, dwords = self._measure(frame.data)
                with m.If(taken(self.i)):
                    m.d.sync += [transfer.header.words.eq(frame.data), transfer.header.user.eq(frame.user)]
                    m.d.sync += [transfer.header.long.eq(long), transfer.header.dwords.eq(dwords), left.eq(dwords)]
                    m.d.sync += transfer.poisoned.eq(frame.poisoned | frame.last & (dwords > (frame.keep[-1] & ~long)))
                    m.next = "PAYLOAD"
                    with m.If(frame.last):
                        m.next = "CARRIED"
            with m.State("PAYLOAD"):
                m.d.comb += self.i.ready.eq(advance)
                with m.If(taken(self.i)):
                    ends = left <= TRANSFER_DWORDS
                    truncated = frame.last & (left > kept + ~transfer.header.long)
                    m.d.sync += transfer.data.eq(Mux(transfer.header.long, frame.data, Cat(carried, frame.data)))
                    m.d.sync += [o.valid.eq(1), transfer.last.eq(ends), left.eq(left - TRANSFER_DWORDS)]
                    m.d.sync += transfer.poisoned.eq(transfer.poisoned | frame.poisoned | truncated)
                    with m.If(ends & frame.last):
                        m.next = "PREFIX"
                    with m.Elif(ends):
                        m.next = "SURPLUS"
                    with m.Elif(frame.last):
                        m.next = "CARRIED"
            with m.State("CARRIED"), m.If(advance):
                m.d.sync += [o.valid.eq(1), transfer.last.eq(1), transfer.data[:32].eq(carried)]
                m.next = "PREFIX"
            with m.State("SURPLUS"):
                m.d.comb += self.i.ready.eq(1)
                with m.If(self.i.valid & frame.last):
                    m.next = "PREFIX"
        return m


class Packer(wiring.Component):
    """Gives a transfer a cycle, with a latency of 1."""

    def __init__(self, user: int = 0) -> None:
        super().__init__({"i": In(packets(prefix(user))), "o": Out(frames(user))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        i, o, header = self.i, self.o, self.i.p.header
        transfer = Signal.like(o.payload, reset_less=True)
        carried = Signal(_SHORT_BITS, reset_less=True)
        left = Signal(DWORDS, reset_less=True)
        long = Signal(reset_less=True)
        within = Signal()
        m.d.comb += o.payload.eq(Cat(transfer.data, transfer.keep, transfer.last, 0, transfer.user))
        with m.If(taken(i)):
            m.d.sync += carried.eq(i.p.data[32:])

        with m.If(o.ready | ~o.valid):
            m.d.sync += o.valid.eq(0)
            with m.If(within):
                needs_more = wire(m, long | (left >= TRANSFER_DWORDS), "needs_more")
                ends = wire(m, left <= TRANSFER_DWORDS, "ends")
                m.d.comb += i.ready.eq(needs_more)
                with m.If(i.valid | ~needs_more):
                    m.d.sync += transfer.data.eq(Mux(long, i.p.data, Cat(carried, i.p.data)))
                    m.d.sync += transfer.keep.eq(Mux(ends, Array([0b1111, 0b0001, 0b0011, 0b0111])[left[:2]], 0b1111))
                    m.d.sync += [
                        o.valid.eq(1),
                        transfer.last.eq(ends),
                        within.eq(~ends),
                        left.eq(left - TRANSFER_DWORDS),
                    ]
            with m.Elif(i.valid):
                bare = wire(m, header.dwords == 0, "bare")
                whole = wire(m, bare | ~header.long & (header.dwords == 1), "whole")
                m.d.comb += i.ready.eq(bare | ~header.long)
                m.d.sync += [
                    transfer.data.eq(Mux(header.long, header.words, Cat(header.words[:_SHORT_BITS], i.p.data))),
                    transfer.keep.eq(Mux(bare & ~header.long, 0b0111, 0b1111)),
                    transfer.user.eq(header.user),
                    left.eq(header.dwords - ~header.long),
                ]
                m.d.sync += [o.valid.eq(1), transfer.last.eq(whole), within.eq(~whole), long.eq(header.long)]
        return m
