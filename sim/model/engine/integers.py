"""One thread's integer instructions. A result carries the predicate that it sets in bit 32."""

from baikal.arch.isa import Op
from baikal.sim.model.engine.native import compiled
from baikal.sim.model.engine.state import COMPARE, DOT, FULL, INTEGER, LOGIC, SHIFT, extend, take

PREDICATE_BIT = 32


@compiled
def add(op: int, modifiers: int, a: int, b: int, c: int, pa: int) -> int:
    """`add`, `sub`, `mul` and `mad`."""
    if op == Op.MUL or op == Op.MAD:
        signed = modifiers & INTEGER.signed
        product = extend(a, 32, signed) * extend(b, 32, signed)
        a = (product >> 32 if modifiers & INTEGER.high else product) & FULL
    if op == Op.MUL:
        return a
    if op == Op.SUB:
        return a + (c ^ FULL) + (pa if modifiers & INTEGER.carry else 1)
    return a + c + (pa if modifiers & INTEGER.carry else 0)


@compiled
def extreme(op: int, modifiers: int, a: int, b: int) -> int:
    signed = modifiers & INTEGER.signed
    return a if (extend(a, 32, signed) < extend(b, 32, signed)) == (op == Op.MIN) else b


@compiled
def logic(op: int, modifiers: int, a: int, b: int) -> int:
    if modifiers & LOGIC.invert:
        b ^= FULL
    return a & b if op == Op.AND else a | b if op == Op.OR else a ^ b


@compiled
def shift(op: int, modifiers: int, a: int, b: int, c: int) -> int:
    count = c & 31 if modifiers & SHIFT.wrap else min(c, 32)
    if op == Op.SHL:
        return b << count & FULL
    if op == Op.SHR:
        return extend(a, 32, modifiers & SHIFT.signed) >> count & FULL
    return (b << 32 | a) >> (32 - count if modifiers & SHIFT.left else count) & FULL


@compiled
def combine(modifiers: int, pa: int, other: int) -> int:
    return (take(modifiers, COMPARE.table) >> (2 * pa + other) & 1) << PREDICATE_BIT


@compiled
def compare(modifiers: int, a: int, b: int, pa: int) -> int:
    """`setp`, of numbers that already have their signs."""
    if a == b and modifiers & COMPARE.chain:
        return combine(modifiers, pa, pa)
    relation = COMPARE.less if a < b else COMPARE.greater if a > b else COMPARE.equal
    return combine(modifiers, pa, 1 if modifiers & relation else 0)


@compiled
def dot(op: int, modifiers: int, a: int, b: int, c: int) -> int:
    width = 8 if op == Op.DP4A else 16
    if op == Op.DP2A and modifiers & DOT.high:
        b >>= 16
    for n in range(32 // width):
        c += extend(a >> width * n, width, modifiers & DOT.signed_a) * extend(b >> 8 * n, 8, modifiers & DOT.signed_b)
    return c & FULL


@compiled
def scan(op: int, a: int) -> int:
    """`popc`, `bfind` and `brev`."""
    ones, highest, reverse = 0, FULL, 0
    for position in range(32):
        if a >> position & 1:
            ones += 1
            highest = position
            reverse |= 1 << (31 - position)
    return ones if op == Op.POPC else highest if op == Op.BFIND else reverse


@compiled
def permute(a: int, b: int, c: int) -> int:
    result = 0
    for n in range(4):
        selector = c >> 4 * n
        byte = (b << 32 | a) >> 8 * (selector & 7) & 0xFF
        result |= (0xFF * (byte >> 7) if selector & 8 else byte) << 8 * n
    return result
