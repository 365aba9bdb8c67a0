"""Integer arithmetic, logic, comparison and conversion."""

from __future__ import annotations

from baikal.ptx import ir
from baikal.ptx.ir import PLAIN, WIDE, WORD_MASK, Operand, Value
from baikal.ptx.lowering import wide
from baikal.ptx.lowering.builder import SIGNED
from baikal.ptx.lowering.site import Site, native
from baikal.ptx.syntax import TYPE_BITS, Pair

INTEGERS = "u16|u32|u64|s16|s32|s64"
BITS = "b16|b32|b64"
BOOLEAN = "and|or|xor"
_CARRIED = "u32|s32|u64|s64"
_UNSIGNED_TESTS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_TESTS = "eq|ne|lt|le|gt|ge|lo|ls|hi|hs"


def _sum(site: Site, op: str, a: Operand, b: Operand, bits: int) -> Operand:
    """`a + b` or `a - b`, with the carries that the statement asks for."""
    emit, carries_in = site.emit, site.statement.opcode[-1] == "c"
    if not carries_in and "cc" not in site:
        return emit(op + "64", a, b, kind=WIDE) if bits == 64 else emit(op, a, b)
    left, right = (emit.halves(a), emit.halves(b)) if bits == 64 else ([a], [b])
    words, carry = wide.ripple(emit, op, left, right, emit.read(emit.carry) if carries_in else None)
    if "cc" in site:
        emit.write(emit.carry, carry)
    return emit.pack(*words) if bits == 64 else words[0]


@native(f"add|sub.{INTEGERS} d, a, b", f"add|sub.cc.{_CARRIED} d, a, b", f"addc|subc.cc?.{_CARRIED} d, a, b")
def add(site: Site) -> None:
    site.put(_sum(site, site.statement.opcode[:3], site.source(1), site.source(2), site.bits))


def _product(site: Site) -> Operand:
    emit, half, signed = site.emit, site.choice("lo|hi|wide"), site.signed
    if site.bits == 64:
        a, b = site.source(1), site.source(2)
        return wide.low_product(emit, a, b) if half == "lo" else wide.high_product(emit, a, b, signed)
    if half == "lo":
        return emit("mul", site.source(1), site.source(2))
    a, b = site.extended(1), site.extended(2)
    if site.bits == 16:
        return emit("mul", a, b) if half == "wide" else emit("shr", emit("mul", a, b), 16)
    high = emit("mul", a, b, how=ir.modifiers(high=1, signed=signed))
    return high if half == "hi" else emit.index(emit("mul", a, b), high)


@native(
    f"mul.lo|hi.{INTEGERS} d, a, b",
    "mul.wide.u16|u32|s16|s32 d, a, b",
    f"mad.lo|hi.{INTEGERS} d, a, b, c",
    "mad.wide.u16|u32|s16|s32 d, a, b, c",
    f"mad.lo|hi.cc.{_CARRIED} d, a, b, c",
    f"madc.lo|hi.cc?.{_CARRIED} d, a, b, c",
)
def multiply(site: Site) -> None:
    bits = site.bits * (2 if "wide" in site else 1)
    kind, product = f"{site.type[0]}{bits}", _product(site)
    site.put(
        product if site.statement.opcode == "mul" else _sum(site, "add", product, site.source(3, kind), bits), kind
    )


@native(f"min|max.{INTEGERS} d, a, b")
def extreme(site: Site) -> None:
    emit, op, a, b = site.emit, site.statement.opcode, site.extended(1), site.extended(2)
    if site.bits == 64:
        site.put(emit("selp64", a, b, wide.compare(emit, "lt" if op == "min" else "gt", a, b, site.signed), kind=WIDE))
    else:
        site.put(emit(op, a, b, how=SIGNED if site.signed else PLAIN))


@native("neg.s16|s32|s64 d, a")
def negate(site: Site) -> None:
    site.put(_sum(site, "sub", site.emit.constant(0) if site.bits == 64 else 0, site.source(1), site.bits))


@native("abs.s16|s32|s64 d, a")
def absolute(site: Site) -> None:
    emit, a = site.emit, site.extended(1)
    if site.bits == 64:
        negated = emit("sub64", emit.constant(0), a, kind=WIDE)
        site.put(emit("selp64", negated, a, emit.compare("lt", emit.high(a), 0, signed=True), kind=WIDE))
    else:
        site.put(emit("max", a, emit("sub", 0, a), how=SIGNED))


@native(f"and|or|xor.pred|{BITS} d, a, b", f"not.pred|{BITS} d, a")
def logic(site: Site) -> None:
    emit, op, a = site.emit, site.statement.opcode, site.source(1)
    if site.bits == 1:
        site.put(emit.logic(ir.NOT_FIRST, a) if op == "not" else emit.logic(ir.TABLES[op], a, site.source(2)))
        return
    if op == "not":
        op, b = "xor", emit.constant(-1) if site.bits == 64 else WORD_MASK
    else:
        b = site.source(2)
    if site.bits == 64:
        low, high = (emit(op, *pair) for pair in zip(emit.halves(a), emit.halves(b)))
        site.put(emit.index(low, high, a, b))
    else:
        site.put(emit(op, a, b))


@native(f"cnot.{BITS} d, a")
def logical_not(site: Site) -> None:
    emit, a = site.emit, site.extended(1)
    result = emit("selp", 1, 0, emit.compare("eq", emit("or", *emit.halves(a)) if site.bits == 64 else a, 0))
    site.put(emit.widen(result, False) if site.bits == 64 else result)


@native(f"shl.{BITS} d, a, b")
def shift_left(site: Site) -> None:
    a, count = site.source(1), site.source(2, "u32")
    site.put(wide.shift_left(site.emit, a, count) if site.bits == 64 else site.emit("shl", a, count))


@native(f"shr.{BITS}|{INTEGERS} d, a, b")
def shift_right(site: Site) -> None:
    emit, a, count, how = site.emit, site.extended(1), site.source(2, "u32"), SIGNED if site.signed else PLAIN
    site.put(wide.shift_right(emit, a, count, how) if site.bits == 64 else emit("shr", a, count, how=how))


@native("shf.l|r.clamp|wrap.b32 d, a, b, c")
def funnel_shift(site: Site) -> None:
    how = ir.modifiers(left="l" in site, wrap="wrap" in site)
    site.put(site.emit("shf", site.source(1), site.source(2), site.source(3), how=how))


@native("prmt.b32 d, a, b, c", "popc|brev.b32 d, a")
def bits(site: Site) -> None:
    site.put(site.emit(site.statement.opcode, *(site.source(index) for index in range(1, len(site.operands)))))


@native("clz.b32 d, a")
def leading_zeros(site: Site) -> None:
    site.put(site.emit("sub", 31, site.emit("bfind", site.source(1))))


@native("dp4a.u32|s32.u32|s32 d, a, b, c", "dp2a.lo|hi.u32|s32.u32|s32 d, a, b, c")
def dot(site: Site) -> None:
    how = ir.modifiers(signed_a=site.types[0] == "s32", signed_b=site.signed, high="hi" in site)
    site.put(site.emit(site.statement.opcode, site.source(1), site.source(2), site.source(3), how=how))


@native(f"selp.{BITS}|{INTEGERS}|f32|f64 d, a, b, c")
def select(site: Site) -> None:
    operands = site.source(1), site.source(2), site.source(3, "pred")
    site.put(site.emit("selp64", *operands, kind=WIDE) if site.bits == 64 else site.emit("selp", *operands))


def put_test(site: Site, outcome: Value) -> None:
    """Sets the `p` or `p|q` of a `setp`."""
    emit, destination, boolean = site.emit, site.operands[0], site.choice(BOOLEAN)
    other = site.source(3, "pred") if boolean else 1
    results: list[Operand] = [outcome]
    if isinstance(destination, Pair):
        results.append(emit.logic(ir.NOT_FIRST, outcome))
    for item, result in zip(destination if isinstance(destination, Pair) else (destination,), results):
        site.write(item, emit.logic(ir.TABLES[boolean], result, other) if boolean else result, "pred")


@native(
    f"setp.{_TESTS}.{INTEGERS} p, a, b",
    f"setp.{_TESTS}.{BOOLEAN}.{INTEGERS} p, a, b, c",
    f"setp.eq|ne.{BITS} p, a, b",
    f"setp.eq|ne.{BOOLEAN}.{BITS} p, a, b, c",
)
def compare(site: Site) -> None:
    test = site.choice(_TESTS)
    signed = site.signed and test not in ("eq", "ne", *_UNSIGNED_TESTS)
    test, kind = _UNSIGNED_TESTS.get(test, test), f"{'us'[signed]}{site.bits}"
    a, b = site.extended(1, kind), site.extended(2, kind)
    outcome = wide.compare(site.emit, test, a, b, signed) if site.bits == 64 else site.emit.compare(test, a, b, signed)
    put_test(site, outcome)


@native(f"cvt.u8|s8|{INTEGERS}.u8|s8|{INTEGERS} d, a")
def convert(site: Site) -> None:
    emit, to = site.emit, site.types[0]
    size, register = TYPE_BITS[to], site.destination(site.operands[0])
    value = site.extended(1) if size > site.bits else site.source(1)
    if size == 64 != site.bits:
        value = emit.widen(value, site.signed)
    elif size != 64 == site.bits:
        value = emit.low(value)
    if register and size < register.bits:
        value = emit.extract(value, 0, size, to[0] == "s")
    site.put(value, to)
