"""The steps that the f64 routines share. Each returns PTX, and keeps rare cases behind one branch.

An operand `a` is unpacked into `a_high`, `a_exponent` and the 53-bit significand `a_top:a_low`. A result is built in
`sign` (of which only the top bit counts), `exponent` and the words `x3:x2:x1:x0`. Once it is normalised, its leading
one is bit 20 of `x3`, and `x1:x0` is what rounding removes. Exponents are one less than in an f64: the leading one is
added to them.
"""

from collections.abc import Sequence

from baikal.ptx.library.forms import f32, when

SIGN = 0x80000000
INFINITY = 0x7FF00000
QUIET = 0x80000
"""These three are parts of a high word."""
LEADING_ONE = 1 << 20
BIAS = 1022
MAX_EXPONENT = 2045
X = ("x3", "x2", "x1", "x0")
Y = ("y3", "y2", "y1", "y0")

REGISTERS = f"""
    .reg .b32 x<4>, y<4>, sign, opposite, exponent, distance, t, outcome;
    .reg .b32 {", ".join(f"{x}_{part}" for x in "abc" for part in ("high", "low", "top", "exponent", "class"))};
    .reg .b64 wide;
    .reg .pred p, usual;
"""


def unless(predicate: str, label: str, text: str) -> str:
    return f"@{predicate} bra {label};\n{text}\n{label}:\n"


def split(x: str) -> str:
    return f"mov.b64 {{{x}_low, {x}_high}}, {x}; and.b32 {x}_top, {x}_high, {SIGN - 1};"


def unpack(x: str, *, subnormal: bool = False) -> str:
    """After `split`. With `subnormal`, a subnormal or zero is left as it is; otherwise its exponent becomes -1."""
    return f"""
        shr.u32 {x}_exponent, {x}_top, 20;
        sub.s32 {x}_exponent, {x}_exponent, 1;
        {when(subnormal, f"max.s32 {x}_exponent, {x}_exponent, 0;")}
        mad.lo.s32 {x}_top, {x}_exponent, {-LEADING_ONE}, {x}_top;
    """


def _stand_in(x: str) -> str:
    return f"""
        mov.b64 {{t, {x}_class}}, {x};
        min.u32 t, t, 1;
        or.b32 t, t, {x}_class;
        and.b32 t, t, {SIGN - 1};
        min.u32 {x}_class, t, 1;
        mul.lo.u32 {x}_class, {x}_class, 0x3f800000;
        setp.ge.u32 p, t, {INFINITY};
        @p sub.u32 {x}_class, t, {INFINITY - 0x7F800000};
        copysign.f32 {x}_class, {x}_high, {x}_class;
    """


def classify(operands: str) -> str:
    """Sets `a_class`... to f32 zeros, ones, infinities or NaNs, so that the hardware can work out the special cases."""
    return "".join(map(_stand_in, operands))


def is_one(predicate: str, x: str) -> str:
    return f"abs.f32 t, {x}; setp.eq.f32 {predicate}, t, {f32(1)};"


def special_result(operands: str) -> str:
    """Sets `d` to the zero, infinity or NaN that the f32 `outcome` is, or to the first of `operands` that is a NaN."""
    nans = (f"setp.nan.f32 p, {x}_class, {x}_class; @p or.b64 d, {x}, {QUIET << 32};" for x in reversed(operands))
    return f"""
        shr.u32 t, outcome, 3;
        and.b32 t, t, 0x700000;
        or.b32 t, t, outcome;
        setp.nan.f32 p, outcome, outcome;
        selp.b32 t, {SIGN | INFINITY | QUIET}, t, p;
        mov.b64 d, {{0, t}};
        {"".join(nans)}
    """


def normalise_subnormal(x: str) -> str:
    shift = f"""
        and.b64 wide, {x}, {(LEADING_ONE << 32) - 1};
        clz.b64 distance, wide;
        sub.u32 distance, distance, 11;
        shl.b64 wide, wide, distance;
        mov.b64 {{{x}_low, {x}_top}}, wide;
        neg.s32 {x}_exponent, distance;
    """
    return f"setp.ge.s32 p, {x}_exponent, 0;" + unless("p", f"{x}_normal", shift)


def regular_operands(operands: str, outcome: str, nan_order: str) -> str:
    """Unpacks and normalises `operands`, but returns if `outcome`, the operation on their classes, is not a one."""
    text = "mov.pred usual, 1;"
    for x in operands:
        text += f"{split(x)} {unpack(x)} setp.le.and.u32 usual, {x}_exponent, {MAX_EXPONENT}, usual;"
    rare = classify(operands) + outcome + is_one("p", "outcome")
    rare += unless("p", "subnormal", special_result(nan_order) + "ret;")
    return text + unless("usual", "unpacked", rare + "".join(map(normalise_subnormal, operands)))


def shift_right(to: Sequence[str], source: Sequence[str]) -> str:
    """Shifts four words by `distance`, or by 64 if that is less. Ones that drop out leave a one in the last bit."""
    exact = source[2:] == ("0", "0")
    collect = f"""
        selp.b32 lost, {source[3]}, 0, far;
        selp.b32 {to[3]}, {source[2]}, {source[3]}, far;
        shf.r.clamp.b32 t, 0, {to[3]}, distance;
        or.b32 lost, lost, t;
        min.u32 lost, lost, 1;
    """
    return f"""{{
        .reg .b32 lost;
        .reg .pred far;
        setp.gt.u32 far, distance, 32;
        @far sub.u32 distance, distance, 32;
        {when(not exact, collect)}
        selp.b32 {to[2]}, {source[1]}, {source[2]}, far;
        selp.b32 {to[1]}, {source[0]}, {source[1]}, far;
        selp.b32 {to[0]}, 0, {source[0]}, far;
        shf.r.clamp.b32 {to[3]}, {0 if exact else to[3]}, {to[2]}, distance;
        shf.r.clamp.b32 {to[2]}, {to[2]}, {to[1]}, distance;
        shf.r.clamp.b32 {to[1]}, {to[1]}, {to[0]}, distance;
        shr.u32 {to[0]}, {to[0]}, distance;
        {when(not exact, f"or.b32 {to[3]}, {to[3]}, lost;")}
    }}"""


def halve(x: str) -> str:
    """Takes an unpacked operand as the result, one place down, so that a sum still fits."""
    return f"""
        shr.u32 x3, {x}_top, 1;
        shf.r.clamp.b32 x2, {x}_low, {x}_top, 1;
        shl.b32 x1, {x}_low, 31;
        mov.b32 x0, 0;
        add.s32 exponent, {x}_exponent, 1;
    """


ACCUMULATE = f"""
    shr.s32 opposite, opposite, 31;
    {"".join(f"xor.b32 {y}, {y}, opposite;" for y in Y)}
    add.cc.u32 t, opposite, opposite;
    addc.cc.u32 x0, x0, y0;
    addc.cc.u32 x1, x1, y1;
    addc.cc.u32 x2, x2, y2;
    addc.u32 x3, x3, y3;
"""
"""Adds the words `y` to the result, or subtracts them if the top bit of `opposite` is set."""


def recover_cancelled(rounding: str) -> str:
    """After `ACCUMULATE`: shifts a one into `x3`, or returns zero."""
    return f"""
        setp.ne.u32 p, x3, 0;
        @p bra recovered;
        or.b32 t, x2, x1;
        or.b32 t, t, x0;
        setp.eq.u32 p, t, 0;
        {"or.b32" if rounding == "rm" else "native.and.invert"} t, sign, opposite;
        and.b32 t, t, {SIGN};
        mov.b64 d, {{0, t}};
        @p ret;
    recover:
        shr.u32 x3, x2, 11;
        shf.l.clamp.b32 x2, x1, x2, 21;
        shf.l.clamp.b32 x1, x0, x1, 21;
        shl.b32 x0, x0, 21;
        sub.s32 exponent, exponent, 21;
        setp.eq.u32 p, x3, 0;
        @p bra recover;
    recovered:
    """


NORMALISE = """
    native.bfind distance, x3;
    sub.u32 distance, 20, distance;
    shf.l.clamp.b32 x3, x2, x3, distance;
    shf.l.clamp.b32 x2, x1, x2, distance;
    shl.b32 x1, x1, distance;               // what x0 would shift in only counts as being zero or not
    sub.s32 exponent, exponent, distance;
"""

_OUT_OF_RANGE = f"""
    setp.gt.s32 p, exponent, 0;
    selp.b32 x3, {2 * LEADING_ONE - 1}, x3, p;
    selp.b32 x2, -1, x2, p;
    selp.b32 x1, -1, x1, p;
    neg.s32 distance, exponent;
    max.s32 distance, distance, 0;
    selp.b32 exponent, {MAX_EXPONENT}, 0, p;
    {shift_right(X, X)}
"""
LIMIT = f"setp.le.u32 usual, exponent, {MAX_EXPONENT};" + unless("usual", "in_range", _OUT_OF_RANGE)
"""Makes a result that is too small subnormal, and one that is too large a little less than infinity."""


def pack(rounding: str) -> str:
    """Rounds the result into `d`."""
    if rounding == "rn":
        carry = "and.b32 t, x2, 1; or.b32 t, t, x0; add.cc.u32 t, t, -1; addc.cc.u32 t, x1, 0x7fffffff;"
    elif rounding == "rz":
        carry = "add.cc.u32 t, 0, 0;"
    else:
        carry = f"""
            or.b32 x1, x1, x0;
            shr.s32 t, sign, 31;
            native.and{when(rounding == "rp", ".invert")} t, x1, t;
            add.cc.u32 t, t, -1;
        """
    return f"""
        and.b32 sign, sign, {SIGN};
        mad.lo.u32 exponent, exponent, {LEADING_ONE}, sign;
        {carry}
        addc.cc.u32 x2, x2, 0;
        addc.u32 x3, x3, exponent;
        mov.b64 d, {{x2, x3}};
    """
