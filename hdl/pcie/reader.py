"""Reads host memory. Each request has a tag and 256 bytes of buffer; tags are given and answered in a ring.

Completions may come in any order and in any number of pieces. A burst fails, with SLVERR, if a completion of it is
poisoned, malformed or unsuccessful, if the last has not come `timeout_cycles` after it became the oldest, or if bus
mastering is off. A completion that nobody expects fails the next burst that is answered. The tag of a late request is
left out of the ring until its completion has come after all, so that it cannot be taken for another's.
"""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.pcie import Error
from baikal.hdl import axi
from baikal.hdl.lib.masks import only
from baikal.hdl.lib.ram import Ram
from baikal.hdl.lib.streams import delayed, stage, taken, wire
from baikal.hdl.pcie import bursts, tlp
from baikal.hdl.pcie.bursts import BYTE_BITS

TAGS = 32
"""As many as a function may use without extended tags."""
TIMEOUT_CYCLES = 1 << 22
"""17 ms at 250 MHz, inside the range that the specification recommends."""
_TAG_BITS = (TAGS - 1).bit_length()
_SHORT_TRANSFERS = tlp.MIN_PAYLOAD_BYTES // tlp.TRANSFER_BYTES
_PLACE = range(axi.MAX_BURST_TRANSFERS)
_TRANSFERS = range(axi.MAX_BURST_TRANSFERS + 1)


class _Entry(data.Struct):
    id: bursts.Id
    transfers: _TRANSFERS
    """None if the tag was left out."""
    first: range(_SHORT_TRANSFERS)
    """The low bits of its address in transfers."""
    ends: 1
    """It is the last of its burst."""


class Reader(wiring.Component):
    """The requester's read side: turns bursts on `ar` into memory read requests, and their completions into `r`."""

    ar: In(bursts.BURSTS)
    r: Out(bursts.READ_TRANSFERS)
    requests: Out(tlp.packets(tlp.Request))
    completions: In(tlp.packets(tlp.Completion))
    settings: In(tlp.Settings)
    errors: Out(len(Error))  # strobes

    def __init__(self, timeout_cycles: int = TIMEOUT_CYCLES) -> None:
        self._timeout_cycles = timeout_cycles
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        self._entries = Ram(m, "entries", _Entry, TAGS)
        m.submodules.buffer = buffer = memory.Memory(shape=tlp.TRANSFER_BITS, depth=TAGS * len(_PLACE), init=[])
        # Sets of tags: those that await a completion, those whose burst fails, and those that have timed out.
        self._pending = Signal(TAGS, name="pending")
        self._failed = Signal(TAGS, name="failed")
        self._late = Signal(TAGS, name="late")
        self._head = Signal(_TAG_BITS + 1, name="head")
        self._tail = Signal(_TAG_BITS + 1, name="tail")
        self._flags = {error: Signal(name=str(error.name).lower()) for error in Error}
        m.d.sync += self.errors.eq(Cat(self._flags.values()))

        given, asked = self._ask(m)
        ended, spoilt = self._receive(m, buffer.write_port(), asked)
        expired = self._answer(m, buffer.read_port())
        m.d.sync += [
            self._pending.eq(self._pending & ~ended & ~expired | asked),
            self._failed.eq((self._failed | given | spoilt | expired) & ~asked),
            self._late.eq((self._late | expired) & ~ended),
        ]
        return m

    def _ask(self, m: Module) -> tuple[Any, Any]:
        """Returns the tag that enters the ring in this cycle, and the same if a request goes out for it."""
        burst, tag = self.ar.p, self._tail[:_TAG_BITS]
        second_half = Signal()
        possible = delayed(m, self.settings.bus_master & ~self._late.all(), "possible", reset=True)
        skips = wire(m, possible & self._late.bit_select(tag, 1), "skips")
        halves = wire(m, ~second_half & ~self.settings.long_reads & (burst.len >= _SHORT_TRANSFERS), "halves")
        transfers = wire(
            m,
            Mux(halves, _SHORT_TRANSFERS - 1, Mux(second_half, burst.len % _SHORT_TRANSFERS, burst.len)) + 1,
            "transfers",
        )
        full = (self._tail ^ self._head) == TAGS
        gives = wire(m, self.ar.valid & ~full & ~self.requests.valid, "gives")
        asks = wire(m, gives & ~skips & possible, "asks")

        entry = Signal(_Entry)
        request = Signal.like(self.requests.p, reset_less=True)
        m.d.comb += [entry.id.eq(burst.id), entry.transfers.eq(Mux(skips, 0, transfers)), entry.first.eq(burst.start)]
        m.d.comb += [entry.ends.eq(~halves), self.requests.payload.eq(request)]
        self._entries.write(gives, tag, entry)
        m.d.sync += self._tail.eq(self._tail + gives)
        with m.If(gives & ~skips):
            m.d.comb += self.ar.ready.eq(~halves)
            m.d.comb += self._flags[Error.BUS_MASTERING_OFF].eq(~self.settings.bus_master)
            m.d.sync += second_half.eq(halves)
        with m.If(self.requests.valid):
            m.d.sync += self.requests.valid.eq(~self.requests.ready)
        with m.Else():
            extent = request.header.extent
            m.d.sync += [self.requests.valid.eq(asks), request.eq(0), request.last.eq(1), request.header.tag.eq(tag)]
            m.d.sync += extent.address[BYTE_BITS:].eq(burst.start + second_half * _SHORT_TRANSFERS)
            m.d.sync += extent.dwords.eq(transfers * tlp.TRANSFER_DWORDS)
            m.d.sync += [extent.first_enables.eq(0b1111), extent.last_enables.eq(0b1111)]
        # The sets follow a cycle later. No completion is so quick, and `_answer` waits for it.
        entering = delayed(m, tag, "entering")
        given, asked = (delayed(m, flag, name, reset=True) for flag, name in ((gives, "gave"), (asks, "asked")))
        return only(entering, TAGS, given), wire(m, only(entering, TAGS, asked), "asked_tags")

    def _receive(self, m: Module, store: Any, asked: Any) -> tuple[Any, Any]:
        """Returns the tag whose request ends in this cycle, and the one whose data turns out bad."""
        incoming, header = self.completions, self.completions.p.header
        received = Ram(m, "received", _TRANSFERS, TAGS)
        begun = Signal(TAGS, reset_less=True)
        entry = self._entries.peek(header.tag[:_TAG_BITS])
        before = Mux(begun.bit_select(header.tag[:_TAG_BITS], 1), received.peek(header.tag[:_TAG_BITS]), 0)

        # A packet's first transfer waits until the last of the one before has left its marks.
        transfer = delayed(m, incoming.p, "transfer")
        valid = delayed(m, taken(incoming), "arrived", reset=True)
        fresh = Signal(init=1)
        m.d.comb += incoming.ready.eq(~(valid & transfer.last))
        tag = transfer.header.tag[:_TAG_BITS]
        place = Signal(_TRANSFERS, reset_less=True)
        left = Signal(_TRANSFERS, reset_less=True)
        address = Signal(range(_SHORT_TRANSFERS), reset_less=True)
        expected = Signal(reset_less=True)
        was_late = Signal(reset_less=True)
        with m.If(valid):
            m.d.sync += place.eq(place + 1)
        with m.If(taken(incoming)):
            m.d.sync += fresh.eq(incoming.p.last)
            with m.If(fresh):
                ours = ~header.foreign & (header.tag < TAGS)
                m.d.sync += [place.eq(before), left.eq(entry.transfers - before), address.eq(entry.first + before)]
                m.d.sync += expected.eq(ours & self._pending.bit_select(header.tag[:_TAG_BITS], 1))
                m.d.sync += was_late.eq(ours & self._late.bit_select(header.tag[:_TAG_BITS], 1))

        size_bytes, failed = Cat(Const(0, 2), transfer.header.dwords), transfer.header.failed
        fits = (size_bytes[:BYTE_BITS] == 0) & (size_bytes != 0) & (size_bytes <= transfer.header.byte_count)
        follows = transfer.header.byte_count == left * tlp.TRANSFER_BYTES
        sound = wire(m, fits & follows & (transfer.header.lower_address == address * tlp.TRANSFER_BYTES), "sound")
        closes = wire(m, valid & transfer.last, "closes")
        counts = wire(m, closes & expected & sound, "counts")
        m.d.comb += [store.en.eq(valid & expected & sound), store.addr.eq(Cat(place[:-1], tag))]
        m.d.comb += store.data.eq(transfer.data)
        received.write(counts, tag, place + 1)
        m.d.sync += begun.eq((begun | only(tag, TAGS, counts)) & ~asked)

        flags = self._flags
        with m.If(closes & ~was_late):
            m.d.comb += flags[Error.UNEXPECTED_COMPLETION].eq(~expected)
            m.d.comb += flags[Error.FAILED_COMPLETION].eq(expected & failed)
            m.d.comb += flags[Error.MALFORMED_COMPLETION].eq(expected & ~failed & ~sound)
            m.d.comb += flags[Error.POISONED_COMPLETION].eq(expected & transfer.poisoned)
        final = failed | (size_bytes >= transfer.header.byte_count) & (sound | was_late)
        ends = delayed(m, closes & (expected | was_late) & final, "ends", reset=True)
        spoils = delayed(m, closes & expected & (failed | ~sound | transfer.poisoned), "spoils", reset=True)
        closed = delayed(m, tag, "closed")
        return wire(m, only(closed, TAGS, ends), "ended_tags"), only(closed, TAGS, spoils)

    def _answer(self, m: Module, load: Any) -> Any:
        """Returns the tag that expires in this cycle."""
        tag = self._head[:_TAG_BITS]
        entry = self._entries.peek(tag)
        present = self._head != delayed(m, self._tail, "settled_tail", reset=True)
        waits = wire(m, present & self._pending.bit_select(tag, 1), "waits")
        waited = Signal(range(self._timeout_cycles + 1))
        m.d.sync += waited.eq(Mux(waits, waited + 1, 0))
        expires = self._flags[Error.LATE_COMPLETION]
        m.d.comb += expires.eq(waits & (waited == self._timeout_cycles))

        place = Signal(_PLACE)
        # A completion has come that nobody expected, so the next transfer on `r` fails.
        suspect = Signal()
        source = self.r.signature.create(path=("source",))
        transfer = Signal.like(self.r.p, reset_less=True)
        m.d.comb += [source.valid.eq(present & ~waits & (entry.transfers != 0)), load.addr.eq(Cat(place, tag))]
        m.d.comb += [self.r.payload.eq(transfer), self.r.p.data.eq(load.data), load.en.eq(0)]
        with m.If(present & (entry.transfers == 0)):
            m.d.sync += self._head.eq(self._head + 1)
        with stage(m, source, self.r):
            last = place + 1 == entry.transfers
            bad = self._failed.bit_select(tag, 1) | suspect
            m.d.comb += load.en.eq(1)
            m.d.sync += [
                transfer.id.eq(entry.id),
                transfer.last.eq(last & entry.ends),
                suspect.eq(0),
                place.eq(place + 1),
            ]
            m.d.sync += transfer.resp.eq(Mux(bad, axi.Response.SLVERR, axi.Response.OKAY))
            with m.If(last):
                m.d.sync += [self._head.eq(self._head + 1), place.eq(0)]
        with m.If(self._flags[Error.UNEXPECTED_COMPLETION]):
            m.d.sync += suspect.eq(1)
        return wire(m, only(tag, TAGS, expires), "expired_tags")
