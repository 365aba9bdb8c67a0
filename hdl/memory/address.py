"""One lane's address: the sum, the space that it lies in, and its place in the banks."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from baikal.arch import window
from baikal.arch.modifiers import MAX_SCALE, Shuffle, Size
from baikal.hdl.interfaces import SHARED_BITS
from baikal.hdl.lib.dsp import W, Z, dsp
from baikal.hdl.lib.streams import delayed, wire
from baikal.hdl.memory import layouts
from baikal.hdl.memory.geometry import OFFSET_BITS, SECTOR_BITS, Geometry

APERTURE_BITS = exact_log2(window.APERTURE_BYTES)
_MULTIPLIER_BITS = 26
"""The widest unsigned number that a DSP block's signed 27-bit input takes."""


def formula(geometry: Geometry) -> data.StructLayout:
    """How all the lanes of a beat form their addresses. `factor` is `1 << scale`."""
    fields = {"scale": 3, "factor": MAX_SCALE + 1, "immediate": 32}
    return data.StructLayout({**fields, "shuffle": Shuffle, "beat": range(geometry.config.beats)})


def spaces(geometry: Geometry) -> data.StructLayout:
    """What the addresses of a beat mean."""
    flags = dict.fromkeys(("shuffles", "generic", "all_shared", "all_local"), 1)
    shared = {"shared_line": SHARED_BITS - OFFSET_BITS, "shared_bytes": SHARED_BITS}
    return data.StructLayout({**flags, **shared, "size_mask": int(Size.B128), "beat": range(geometry.config.beats)})


class Address(wiring.Component):
    """One lane's address generation unit: `(a << scale) + b + immediate`, and what that address means."""

    LATENCY = 2
    """`spaces` comes this many cycles after the operands, and the outputs follow it combinationally."""

    def __init__(self, geometry: Geometry, lane: int) -> None:
        self._lane = Const(lane, geometry.bank_bits)
        super().__init__(
            {
                "a": In(32),
                "b": In(32),
                "formula": In(formula(geometry)),
                "spaces": In(spaces(geometry)),
                "address": Out(32),
                "place": Out(layouts.place(geometry.shared_lines)),
                "local": Out(1),
                "faulty": Out(1),  # misaligned, or beyond the shared memory
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        address = self._add(m)
        where = self.spaces
        source = delayed(m, self._source(m), "source", self.LATENCY)
        aperture = address[APERTURE_BITS:]
        in_shared_aperture = aperture == (window.SHARED_BASE >> APERTURE_BITS)
        in_local_aperture = aperture == (window.LOCAL_BASE >> APERTURE_BITS)
        shared = wire(m, where.all_shared | (where.generic & in_shared_aperture), "shared")
        beyond = (
            ((address[:SHARED_BITS] | where.size_mask) >= where.shared_bytes)
            | address[SHARED_BITS:APERTURE_BITS].any()
            | (where.all_shared & aperture.any())
        )
        # Local memory is interleaved, a sector of each thread in turn, so that a warp's accesses to it coalesce.
        interleaved = Cat(address[:SECTOR_BITS], self._lane, where.beat)
        m.d.comb += [
            self.address.eq(address),
            self.local.eq(where.all_local | (where.generic & in_local_aperture)),
            self.faulty.eq((address & where.size_mask).any() | (shared & beyond)),
            self.place.offset.eq(Mux(where.shuffles, source << 2, Mux(self.local, interleaved, address))),
            self.place.line.eq(Mux(where.shuffles, 0, address[OFFSET_BITS:SHARED_BITS] + where.shared_line)),
            self.place.in_device.eq(~shared & ~where.shuffles),
        ]
        return m

    def _add(self, m: Module) -> Value:
        """The address, two cycles later, from two DSP blocks: in LUTs, the shift and two sums would take four a bit.

        The multiplier shifts as many bits of `a` as it can take. The rest come in as a third term.
        """
        m.submodules.base = base = dsp(multiplies=False, operand_registers=0, addend_registers=0)
        m.submodules.total = total = dsp(z=Z.CASCADE, w=W.C, operand_registers=0)
        top = (self.a[_MULTIPLIER_BITS:] << self.formula.scale)[: 32 - _MULTIPLIER_BITS]
        m.d.comb += [
            base.a.eq(self.b),
            base.c.eq(self.formula.immediate),
            total.a.eq(self.a[:_MULTIPLIER_BITS]),
            total.b.eq(self.formula.factor),
            total.c.eq(top << _MULTIPLIER_BITS),
            total.cascade_in.eq(base.cascade_out),
        ]
        return wire(m, total.p[:32], "sum")

    def _source(self, m: Module) -> Value:
        """The thread that this lane reads in a shuffle."""
        thread = Cat(self._lane, self.formula.beat)
        mode = self.formula.shuffle
        distance = self.a[: len(thread)]
        # Counting down from a thread is counting up from its complement.
        flip = (mode == Shuffle.UP).replicate(len(thread))
        moved = wire(m, (thread ^ flip) + distance, "moved")
        leaves_warp = moved[-1]
        shifted = Mux(leaves_warp, thread, moved[:-1] ^ flip)
        indexed = distance ^ Mux(mode == Shuffle.BFLY, thread, 0)
        return Mux(mode.matches(Shuffle.UP, Shuffle.DOWN), shifted, indexed)
