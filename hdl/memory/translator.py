"""Turns each span's address into a line of device memory, and judges its instruction.

Nothing after this stage acts on an instruction before its `outcome` is known, so one that faults has had no effect.
The window maps linearly, in `_map`: that is the place of a TLB, which gets one line in every cycle.
"""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.faults import Cause
from baikal.arch.modifiers import Space
from baikal.arch.window import HEAP_BASE
from baikal.hdl.interfaces import LOCAL_BITS, Fault, memory_verdict
from baikal.hdl.memory import layouts
from baikal.hdl.memory.intake import APERTURE_BITS
from baikal.hdl.memory.layouts import LINE_BITS, OFFSET_BITS, PIECE_BITS, Geometry, Kind, size_mask
from baikal.hdl.streams import delayed, flow, wire


class Translator(wiring.Component):
    LATENCY = 2

    def __init__(self, geometry: Geometry) -> None:
        super().__init__(
            {
                "i": In(flow(layouts.coalesced(geometry))),
                "local_bytes": In(LOCAL_BITS),
                "heap_bytes": In(32),
                "o": Out(flow(layouts.translated(geometry))),
                "outcome": Out(flow(layouts.Outcome)),
                "verdict": Out(flow(memory_verdict(geometry.config))),  # a cycle before the others
                "fault": Out(flow(Fault)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        line, mapped = self._map(m, delayed(m, self._window_line(), "window_line"))
        checked = delayed(m, self._check(m), "checked")
        valid, item = delayed(m, self.i.valid, "valid", reset=True), delayed(m, self.i.p, "item")
        access = item.access

        cause, earlier_cause = Signal(Cause), Signal(Cause)
        with m.If((earlier_cause != Cause.NONE) | (item.span.mask == 0)):
            m.d.comb += cause.eq(earlier_cause)
        with m.Else():
            m.d.comb += cause.eq(Mux((checked == Cause.NONE) & ~mapped, Cause.UNMAPPED, checked))
        ends = wire(m, item.span.ends_beat & (access.last | ~access.far), "ends")
        with m.If(valid):
            m.d.sync += earlier_cause.eq(Mux(ends, Cause.NONE, cause))

        judged = wire(m, valid & access.far & ends, "judged")
        m.d.comb += [
            self.verdict.valid.eq(judged & (access.kind != Kind.FENCE) & cause.matches(Cause.NONE, Cause.UNMAPPED)),
            self.verdict.p.warp.eq(access.warp),
            self.verdict.p.park.eq(cause != Cause.NONE),
        ]
        _send(m, self.outcome, "outcome", judged, cancelled=cause != Cause.NONE)
        span = {"line": line, "span": item.span, "ends_instruction": ends}
        _send(m, self.o, "span", valid & access.far, kind=access.kind, volatile=access.volatile, **span)

        # The report waits for the verdict: were it long before, the host could replay a warp that has yet to park.
        fault = Signal(Fault, reset_less=True)
        with m.If(earlier_cause == Cause.NONE):
            m.d.sync += [fault.cause.eq(cause), fault.address.eq(item.address), fault.lane.eq(item.thread)]
            m.d.sync += [fault.warp.eq(access.warp), fault.pc.eq(access.pc)]
        m.d.sync += self.fault.valid.eq(valid & ends & (cause != Cause.NONE))
        m.d.comb += self.fault.p.eq(fault)
        return m

    def _window_line(self) -> Any:
        item = self.i.p
        interleaved = Cat(item.thread, item.address[PIECE_BITS:LOCAL_BITS])[OFFSET_BITS - PIECE_BITS :]
        return Mux(item.local, item.access.local_line + interleaved, item.address[OFFSET_BITS:])[:LINE_BITS]

    def _check(self, m: Module) -> Any:
        """The faults that no mapping can mend."""
        item, cause = self.i.p, Signal(Cause, name="checking")
        beyond = (item.address[:APERTURE_BITS] >= self.local_bytes) | (
            (item.access.space == Space.LOCAL) & item.address[APERTURE_BITS:].any()
        )
        with m.If((item.address & size_mask(item.access.size)).any()):
            m.d.comb += cause.eq(Cause.MISALIGNED)
        with m.Elif(item.faulty):
            m.d.comb += cause.eq(Cause.SHARED_RANGE)
        with m.Elif(item.local & (beyond | (item.access.kind == Kind.ATOMIC))):
            m.d.comb += cause.eq(Cause.LOCAL_RANGE)
        return cause

    def _map(self, m: Module, window_line: Any) -> tuple[Any, Any]:
        """The line of device memory, and whether there is one."""
        line = wire(m, window_line - (HEAP_BASE >> OFFSET_BITS), "line")
        return line[:LINE_BITS], ~line[-1] & (line[:LINE_BITS] < self.heap_bytes[OFFSET_BITS:])


def _send(m: Module, port: Any, name: str, valid: Any, **fields: Any) -> None:
    m.d.sync += port.valid.eq(valid)
    m.d.comb += [port.p[field].eq(delayed(m, value, f"{name}_{field}")) for field, value in fields.items()]
