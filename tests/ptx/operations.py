"""Integer instructions as Python expressions, from the PTX manual, for programs whose results must be known.

A row is `mnemonic, kinds, expression`. The kinds are those of the result and of the operands `a`, `b` and `c`:
a size in bits, 1 for a predicate, or `n` for the count of a shift. The expression may overflow its size.
"""

import operator

TESTS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
BOOLEANS = {"and": "&", "or": "|", "xor": "^"}


def signed(value, bits):
    value &= (1 << bits) - 1
    return value - (value >> bits - 1 << bits)


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _integers(bits, sign):
    kind, n = f"{sign}{bits}", bits
    a, b = (f"signed({name}, {n})" if sign == "s" else name for name in "ab")
    yield f"add.{kind}", (n, n, n), "a + b"
    yield f"sub.{kind}", (n, n, n), "a - b"
    yield f"mul.lo.{kind}", (n, n, n), "a * b"
    yield f"mul.hi.{kind}", (n, n, n), f"{a} * {b} >> {n}"
    yield f"mad.lo.{kind}", (n, n, n, n), "a * b + c"
    yield f"mad.hi.{kind}", (n, n, n, n), f"({a} * {b} >> {n}) + c"
    yield f"min.{kind}", (n, n, n), f"min({a}, {b})"
    yield f"max.{kind}", (n, n, n), f"max({a}, {b})"
    yield f"shr.{kind}", (n, n, "n"), f"{a} >> min(b, {n})"
    if bits < 64:
        yield f"mul.wide.{kind}", (2 * n, n, n), f"{a} * {b}"
        yield f"mad.wide.{kind}", (2 * n, n, n, 2 * n), f"{a} * {b} + c"
    if sign == "s":
        yield f"neg.{kind}", (n, n), "-a"
        yield f"abs.{kind}", (n, n), f"abs({a})"
    for test, symbol in TESTS.items():
        yield f"setp.{test}.{kind}", (1, n, n), f"{a} {symbol} {b}"
    for boolean, symbol in BOOLEANS.items():
        yield f"setp.lt.{boolean}.{kind}", (1, n, n, 1), f"({a} < {b}) {symbol} c"
    for to in 16, 32, 64:
        yield f"cvt.u{to}.{kind}", (to, n), a
    yield f"cvt.{sign}{bits}.{sign}8", (n, 16), "signed(a, 8)" if sign == "s" else "a & 255"
    yield f"cvt.{sign}8.{kind}", (32, n), "signed(a, 8)" if sign == "s" else "a & 255"


def _bits(n):
    kind = "pred" if n == 1 else f"b{n}"
    for boolean, symbol in BOOLEANS.items():
        yield from 2 * [(f"{boolean}.{kind}", (n, n, n), f"a {symbol} b")]
    yield f"not.{kind}", (n, n), "~a"
    yield from 3 * [(f"mov.{kind}", (n, n), "a")]
    if n > 1:
        yield from 2 * [(f"shl.{kind}", (n, n, "n"), f"a << min(b, {n})")]
        yield from 2 * [(f"selp.{kind}", (n, n, n, 1), "a if c else b")]
        yield f"cnot.{kind}", (n, n), "a == 0"


OPERATIONS = [
    *(row for bits in (16, 32, 32, 64) for sign in "us" for row in _integers(bits, sign)),
    *(row for bits in (1, 1, 16, 32, 32, 64) for row in _bits(bits)),
    ("shf.l.wrap.b32", (32, 32, 32, "n"), "(b << 32 | a) << (c & 31) >> 32"),
    ("shf.l.clamp.b32", (32, 32, 32, "n"), "(b << 32 | a) << min(c, 32) >> 32"),
    ("shf.r.wrap.b32", (32, 32, 32, "n"), "(b << 32 | a) >> (c & 31)"),
    ("shf.r.clamp.b32", (32, 32, 32, "n"), "(b << 32 | a) >> min(c, 32)"),
    ("popc.b32", (32, 32), "a.bit_count()"),
    ("clz.b32", (32, 32), "32 - a.bit_length()"),
    ("dp4a.u32.s32", (32, 32, 32, 32), "c + sum((a >> n & 255) * signed(b >> n, 8) for n in range(0, 32, 8))"),
    ("div.u32", (32, 32, 32), "a // b if b else -1"),
    ("div.s32", (32, 32, 32), "quotient(signed(a, 32), signed(b, 32)) if b else -1"),
    ("rem.u64", (64, 64, 64), "a % b if b else -1"),
]
ATOMICS = {"add": operator.add, "and": operator.and_, "xor": operator.xor, "max": max, "exch": lambda _, new: new}
