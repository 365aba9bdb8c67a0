"""The wide INT8 unit: in each read slot, one register of A times one of B, which is an 8 x 8 x 16 product.

Operands stream from the register file's ports straight into the multipliers, so the unit has no operand buffer and no
multiplexer before them. The order of the slots does the rest. For `imma32`:

    slot      0           1           2           3
    product   a0 * b0   + a2 * b1     a1 * b0   + a3 * b1       rows 0 to 7, and then rows 8 to 15
    result    c0 + even   c1 + odd    c2 + even   c3 + odd      12 cycles after its slot

An even slot's result takes the even column's sum as it is after the next slot. An odd slot's takes the odd column's, a
cycle late. A product of 16 terms is simply made twice.
"""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, wiring

from baikal.arch.config import WARP_SIZE, Config
from baikal.arch.isa import Op
from baikal.arch.modifiers import Product
from baikal.hdl.arithmetic.gates import add, extended
from baikal.hdl.arithmetic.int8_matrix.twin_dot import DUE, TERMS, TwinDot, entry
from baikal.hdl.arithmetic.side import Timing, side_port
from baikal.hdl.arithmetic.timing import Staged, Stages
from baikal.hdl.lib.checks import check, checking
from baikal.hdl.lib.idle import skipped_when_idle
from baikal.hdl.lib.ram import Ram
from baikal.hdl.lib.replicas import replicated
from baikal.hdl.lib.streams import delayed, register

QUAD = 4
LATENCY = DUE + 2


def _timing(*reads: str) -> Timing:
    results = tuple(LATENCY + slot for slot, read in enumerate(reads) if "c" in read)
    return Timing(len(reads), results, reads)


TIMINGS = {
    Op.MMA: Timing(2, (LATENCY + 1,), ("a0 b0 c0", "a0 b0 c0")),
    Op.IMMA16: _timing("a0 b0 c0", "a0 b0 c1", "a1 b0 c2", "a1 b0 c3"),
    Op.IMMA32: _timing("a0 b0 c0", "a2 b1 c1", "a1 b0 c2", "a3 b1 c3"),
    Op.IMMA64: _timing("a0 b0 -", "a2 b1 -", "e0 f0 c0", "e2 f1 c1", "a1 b0 -", "a3 b1 -", "e1 f0 c2", "e3 f1 c3"),
}


class _Control(data.Struct):
    signed_a: 1
    signed_b: 1
    continues: 1
    """The slot's products are added to those of the slot before."""
    odd: 1
    keeps: 1
    """The result is that of the slot before. This gives both columns of an `mma` one latency."""


class Int8Matrix(wiring.Component):
    def __init__(self, config: Config) -> None:
        super().__init__(side_port(config, wide=True).flip())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.datapath = skipped_when_idle(self._datapath(), self.valid, LATENCY)
        if checking():
            follows = delayed(m, self.valid, "was_valid", reset=True) & (delayed(m, self.slot, "last") == self.slot - 1)
            check(m, ~self.valid | (self.slot == 0) | follows, "the slots of a product of bytes had a gap")
        return m

    def _datapath(self) -> Module:
        m = Module()
        s = Stages(m, "operands")
        control = self._control(s)
        rows = self._factors(s, "row", self._words(s, 0, "a"), control[1].signed_a)
        columns = self._factors(s, "column", self._words(s, 1, "b"), control[1].signed_b)
        addends = self._addends(s, self._words(s, 2, "c"))
        is_signed = s.wire(
            "is_signed", Cat(0, *(control[cycle].signed_a | control[cycle].signed_b for cycle in range(1, DUE)))
        )

        results, late = Stages(m, "results"), control[DUE + 1]
        for thread in range(WARP_SIZE):
            quad, place = divmod(thread, QUAD)
            m.submodules[f"dot{thread}"] = dot = replicated(TwinDot)
            for ports, line in (
                (dot.row, rows[quad]),
                (dot.even, columns[2 * place]),
                (dot.odd, columns[2 * place + 1]),
            ):
                m.d.comb += [port.eq(factor) for port, factor in zip(ports, line, strict=True)]
            m.d.comb += [dot.is_signed.eq(is_signed), dot.continues.eq(control[DUE - 2].continues)]

            odd_sum = delayed(results.m, dot.odd_sum, f"odd_sum{thread}")
            total = results.wire(f"total{thread}", Mux(late.odd, odd_sum, dot.even_sum), 32)
            result = register(32, f"result{thread}")
            results.m.d.sync += result.eq(Mux(late.keeps, result, add(addends.word_select(thread, 32), total, 0)))
            m.d.comb += self.d[thread].eq(result)
        return m

    def _control(self, s: Stages) -> Staged:
        word, modifiers = Signal(_Control, name="decoded"), Product(self.modifiers[: Product.as_shape().size])
        s.m.d.comb += [
            word.signed_a.eq(modifiers.signed_a),
            word.signed_b.eq(modifiers.signed_b),
            word.continues.eq(Mux(self.op == Op.IMMA64, self.slot[:2] != 0, (self.op == Op.IMMA32) & self.slot[0])),
            word.odd.eq(self.slot[0]),
            word.keeps.eq((self.op == Op.MMA) & self.slot[0] & ~modifiers.odd),
        ]
        return s.register(1, "control", word)

    def _words(self, s: Stages, port: int, name: str) -> list[Any]:
        """Each thread's operand in cycle 1. A constant comes in by the flip-flops' set pins, and so takes no LUTs."""
        constant, words = self.constants[port], []
        for thread, word in enumerate(getattr(self, name)):
            ones = constant.value | Mux(constant.add_lane, Const(thread, 32), 0)
            merged = word | ones if checking() else Cat(Mux(one, 1, bit) for one, bit in zip(ones, word))
            words.append(delayed(s.m, merged, f"{name}{thread}"))
        return words

    def _factors(self, s: Stages, name: str, words: list[Any], is_signed: Any) -> list[list[Any]]:
        """The terms of each of eight rows or columns, each in the cycle in which its multipliers want it."""
        lines = []
        for line in range(WARP_SIZE // QUAD):
            factors = []
            for term in range(TERMS):
                byte, label = words[QUAD * line + term // 4][8 * (term % 4) :][:8], f"{name}{line}_{term}"
                factors.append(Staged(s.m, s.wire(label, extended(byte, is_signed)), 1, label)[entry(term)])
            lines.append(factors)
        return lines

    def _addends(self, s: Stages, words: list[Any]) -> Any:
        """`c` waits for its sum in a ring of LUT RAM, where a LUT does the work of 17 flip-flops."""
        ring, place = Ram(s.m, "addends", 32 * WARP_SIZE, 16), register(4, "place")
        s.m.d.sync += place.eq(place + 1)
        ring.write(1, delayed(s.m, (place + DUE + 1)[:4], "later_place"), Cat(words))
        return ring.peek(place)
