"""A lane's products. No multiplication is wider than a DSP block, and each has registers on both sides."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Value

from baikal.hdl.arithmetic.floats import FRACTION_BITS
from baikal.hdl.arithmetic.gates import extended, only_if
from baikal.hdl.arithmetic.lane.operands import Operand, Operands
from baikal.hdl.arithmetic.timing import Staged, Stages, Timeline


def multiply(m: Module, control: Timeline, operands: Operands) -> Staged:
    """In cycle 4, the 64 bits of `a * b`, or the product of their significands."""
    s = Stages(m, "multiplier")

    def factor(name: str, operand: Operand, is_one: Any) -> tuple[Any, Any]:
        word = operand.word[1]
        hidden = ~operand.kind[1].tiny | is_one
        top = Mux(control[1].floating, hidden, extended(word[FRACTION_BITS:], control[1].signed))
        top = s.register(2, f"{name}_top", top, 33 - FRACTION_BITS)
        whole = s.wire(name, Cat(operand.flushed[2][:FRACTION_BITS], top[2]))
        return whole[:16], whole[16:].as_signed()

    a_low, a_high = factor("x", operands.a, 0)
    b_low, b_high = factor("y", operands.b, control[1].without_b)

    low = s.register(3, "low", a_low * b_low)
    high = s.register(3, "high", a_high * b_high, 32)
    left = s.register(3, "left", a_high * b_low)
    right = s.register(3, "right", a_low * b_high)

    middle = s.wire("middle", left[3] + right[3])
    upper = s.wire("upper", Cat(low[3][16:], high[3]) + middle, 48)
    return s.register(4, "product", Cat(low[3][:16], upper))


def dot(m: Module, control: Timeline, operands: Operands) -> Staged:
    """In cycle 5, the sum of the products of `dp4a` or `dp2a`, and otherwise 0."""
    s = Stages(m, "dot")
    now, a, b = control[1], operands.a.word[1], operands.b.word[1]
    b_bytes = [b.word_select(Const(index), 8) for index in range(4)]

    def term(name: str, enabled: Any, x: Value, y: Any) -> Any:
        factor = s.register(2, f"{name}_a", x)
        weight = s.register(2, f"{name}_b", only_if(enabled, extended(y, now.signed_b)))
        return s.register(3, name, factor[2] * weight[2])[3]

    evens, odds = [], []
    for index, half in enumerate((a[:16], a[16:])):
        # The term of the half's low byte also serves for the whole half.
        x = Mux(now.dot2, extended(half, now.signed_a), extended(half[:8], now.signed_a))
        y = Mux(now.dot2, Mux(now.high, b_bytes[2 + index], b_bytes[index]), b_bytes[2 * index])
        evens.append(term(f"even{index}", now.dot2 | now.dot4, x, s.wire(f"byte{index}", y)))
        odds.append(term(f"odd{index}", now.dot4, extended(half[8:], now.signed_a), b_bytes[2 * index + 1]))
    even, odd = s.register(4, "evens", evens[0] + evens[1]), s.register(4, "odds", odds[0] + odds[1])
    return s.register(5, "total", even[4] + odd[4], 32)
