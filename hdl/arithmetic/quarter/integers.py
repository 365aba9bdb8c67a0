"""The results that need no normalising: bit operations, and conversions to integers and 16-bit floats."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from baikal.arch.modifiers import Rounding
from baikal.hdl.arithmetic.floats import HALF_BIAS, Bfloat16, Float16, fraction_bits, rounds_away
from baikal.hdl.arithmetic.gates import only_if
from baikal.hdl.arithmetic.quarter.fixed import Fixed
from baikal.hdl.arithmetic.timing import Staged, Stages, Timeline

_HALF_INFINITY, _HALF_LARGEST, _HALF_NAN = 0x7C00, 0x7BFF, 0x7FFF


def bit_operations(m: Module, control: Timeline, a: Staged, b: Staged, selectors: Staged) -> Staged:
    """In cycle 3, the result of `popc`, `brev` or `prmt`, and otherwise 0."""
    s = Stages(m, "bits")
    # Six bits are what one rank of LUTs can count.
    counts = [s.register(2, f"ones{start}", _ones(a[1][start : start + 6]), 3)[2] for start in range(0, 32, 6)]
    ones = s.wire("ones", sum(counts[:3]) + sum(counts[3:]), 6)

    source, permuted = s.wire("source", Cat(a[1], b[1])), []
    for index in range(4):
        selector = selectors[1].word_select(Const(index), 4)
        byte = s.register(2, f"byte{index}", source.word_select(selector[:3], 8))[2]
        spreads = s.register(2, f"spreads{index}", selector[3])[2]
        permuted.append(Mux(spreads, only_if(byte[7], 0xFF), byte))

    now = control[2]
    result = only_if(now.count, ones) | only_if(now.reverse, a[2][::-1]) | only_if(now.permute, Cat(permuted))
    return s.register(3, "result", result)


def _ones(bits: Any) -> Value:
    """Each bit of the count is a truth table."""
    tables = (sum((row.bit_count() >> place & 1) << row for row in range(64)) for place in range(3))
    return Cat(Const(table, 64).bit_select(bits, 1) for table in tables)


def conversions(m: Module, control: Timeline, fixed: Fixed) -> Value:
    """In cycle 3, the result of `f2i` or `f2h`, and otherwise 0."""
    s = Stages(m, "conversions")
    now = control[3]
    return only_if(now.to_integer, _integer(s, now, fixed)) | only_if(now.to_half, _half(s, now, fixed))


def _integer(s: Stages, now: Any, fixed: Fixed) -> Value:
    integer, negative = Signal(32), fixed.negative[3]
    with s.m.If(fixed.kind[3].nan() | negative & ~now.signed):
        s.m.d.comb += integer.eq(0)
    with s.m.Elif(fixed.excess[3] != 0):
        s.m.d.comb += integer.eq(Mux(negative, 1 << 31, Mux(now.signed, (1 << 31) - 1, (1 << 32) - 1)))
    with s.m.Else():
        s.m.d.comb += integer.eq(fixed.number[3])
    return integer


def _half(s: Stages, now: Any, fixed: Fixed) -> Value:
    """The excess is one less than the exponent, to which the significand's leading one and its carry are added."""
    number, excess, kind, negative = fixed.number[3], fixed.excess[3], fixed.kind[3], fixed.negative[3]
    f16, bf16 = fraction_bits(Float16), fraction_bits(Bfloat16)
    exponent = s.wire("exponent", excess + Mux(now.bf16, number[bf16:][:2], number[f16:][:2]), 8)
    magnitude = Signal(15)
    with s.m.If(kind.nan()):
        s.m.d.comb += magnitude.eq(_HALF_NAN)
    with s.m.Elif(now.bf16):
        s.m.d.comb += magnitude.eq(Cat(number[:bf16], exponent))
    with s.m.Elif(excess >= 2 * HALF_BIAS):
        endless = kind.special | (now.rounding == Rounding.RN) | rounds_away(now.rounding, negative)
        s.m.d.comb += magnitude.eq(Mux(endless, _HALF_INFINITY, _HALF_LARGEST))
    with s.m.Else():
        s.m.d.comb += magnitude.eq(Cat(number[:f16], exponent))
    return Cat(magnitude, negative & ~kind.nan())
