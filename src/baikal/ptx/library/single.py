"""What the hardware lacks of f32: correctly rounded division and square root, classification, and changes of sign.

Division and square root refine the special-function unit's estimate with fused multiply-adds. That is exact when
rounding to nearest away from the ends of the exponent range; everything else is scaled into that range by a routine.
"""

from baikal.ptx.library.forms import ROUNDING, Use, f32, form, routine, when
from baikal.ptx.syntax import Float

SMALLEST_NORMAL = f32(2.0**-126)
INFINITY = f32(float("inf"))
_EXACT_RESIDUALS = f32(2.0**-100)
"""From here up, what is left of an operand after subtracting a close product does not underflow."""


def round_single(rounding: str, ftz: bool) -> str:
    """Sets `d` from `sign` (a top bit), a biased `exponent`, and a `significand` with a one in bit 30 and a sticky bit.

    The hardware's conversion from an integer does the rounding. A subnormal borrows a leading one for it.
    """
    denormalise = """
        sub.s32 shift, 1, exponent;
        max.s32 shift, shift, 0;
        shr.u32 kept, significand, shift;
        shl.b32 shift, kept, shift;
        setp.ne.u32 p, shift, significand;
        selp.b32 significand, 0x40000001, 0x40000000, p;
        or.b32 significand, significand, kept;
    """
    convert = f"cvt.{rounding}.f32.s32 d, significand;"
    if rounding in ("rm", "rp"):
        other = "rp" if rounding == "rm" else "rm"
        convert += f"setp.ne.b32 p, sign, 0; @p cvt.{other}.f32.s32 d, significand;"
    return f"""{{
        .reg .b32 shift, kept;
        .reg .pred p;
        setp.gt.s32 p, exponent, 254;
        selp.b32 significand, 0x7fffffff, significand, p;
        {when(not ftz, denormalise)}
        min.s32 exponent, exponent, 254;
        max.s32 exponent, exponent, {-1 if ftz else 0};
        {convert}
        mad.lo.s32 d, exponent, 0x800000, d;
        sub.u32 d, d, {(127 + 30) << 23};
        {when(ftz, "setp.lt.s32 p, d, 0x800000; selp.b32 d, 0, d, p;")}
        or.b32 d, d, sign;
    }}"""


def round_to_odd(result: str, instruction: str) -> str:
    """Runs `instruction`, which has `{}` for its rounding and its result, so that an inexact result is odd.

    Rounding that again to at least two bits fewer gives what rounding once would.
    """
    return f"""{{
        .reg .b32 below, above, last;
        .reg .pred odd;
        {instruction.format("rm", "below")}
        {instruction.format("rp", "above")}
        and.b32 last, below, 1;
        setp.ne.b32 odd, last, 0;
        selp.b32 {result}, below, above, odd;
    }}"""


def _quotient(q: str, estimate: str, a: str, b: str) -> str:
    """Exact because `r` becomes the nearest reciprocal (Markstein). For a significand of all ones a plain Newton step
    ends in a tie that goes the wrong way; the square of the error, rounded up, breaks it.
    """
    return f"""{{
        .reg .f32 r, e;
        native.sfu.rcp r, {b};
        native.fma.rn.neg_a e, {b}, r, {f32(1)};
        fma.rp.f32 e, e, e, e;
        fma.rn.ftz.f32 r, r, e, r;
        mul.rn.ftz.f32 {estimate}, {a}, r;
        native.fma.rn.neg_a e, {b}, {estimate}, {a};
        fma.rn.f32 {q}, e, r, {estimate};
    }}"""


def _split(x: str) -> str:
    """Leaves the magnitude of a finite `x` other than zero in [1, 2), and its exponent in `x_exponent`."""
    return f"""
        abs.f32 {x}, {x};
        setp.lt.f32 p, {x}, {SMALLEST_NORMAL};
        @p mul.rn.f32 {x}, {x}, {f32(2.0**24)};
        shr.u32 {x}_exponent, {x}, 23;
        @p sub.s32 {x}_exponent, {x}_exponent, 24;
        and.b32 {x}, {x}, 0x7fffff;
        or.b32 {x}, {x}, 0x3f800000;
    """


@routine(".f32 d", ".f32 a, .f32 b")
def divide_f32(rounding: str, ftz: str) -> str:
    return f"""
        .reg .b32 x, y, x_exponent, y_exponent, q, sign, exponent, significand, residual;
        .reg .pred p, regular;
        mul.rn{when(ftz, ".ftz")}.f32 x, a, {f32(1)};
        mul.rn{when(ftz, ".ftz")}.f32 y, b, {f32(1)};

        // With a zero, an infinity or a NaN, only the class of the other operand matters.
        abs.f32 q, y;
        setp.gt.f32 regular, q, {f32(0)};
        setp.lt.and.f32 regular, q, {INFINITY}, regular;
        native.sfu.rcp q, y;
        @regular copysign.f32 q, y, {f32(1)};
        mul.rn.f32 d, x, q;
        abs.f32 q, x;
        setp.gt.and.f32 regular, q, {f32(0)}, regular;
        setp.lt.and.f32 regular, q, {INFINITY}, regular;
        @!regular ret;

        and.b32 sign, d, 0x80000000;
        {_split("x")}
        {_split("y")}
        {_quotient("q", "residual", "x", "y")}
        native.fma.rn.neg_a residual, y, q, x;
        shr.u32 exponent, q, 23;
        add.s32 exponent, exponent, x_exponent;
        sub.s32 exponent, exponent, y_exponent;
        and.b32 significand, q, 0x7fffff;
        mad.lo.u32 significand, significand, 128, 0x40000000;
        setp.gt.f32 p, residual, {f32(0)};
        @p add.u32 significand, significand, 1;
        setp.lt.f32 p, residual, {f32(0)};      // never for a power of two, which no other quotient rounds up to
        @p sub.u32 significand, significand, 1;
        {round_single(rounding, bool(ftz))}
    """


@form(f"div.{ROUNDING}.ftz?.f32 d, a, b")
def divide(use: Use) -> str:
    """A zero numerator is common, and needs no call: the estimate is then exact, sign and all.

    One comparison finds it. An estimate equals its numerator only for a zero, an infinity or a divisor of 1, since it
    is flushed, and is a NaN if the divisor is no ordinary number.
    """
    zero = "selp.f32 q, q, estimate, safe; setp.eq.or.f32 safe, a, estimate, safe;"
    general = f"call (q), {divide_f32(use.rounding, use.choice('ftz'))}, (a, b);"
    usual = f"""
        {_quotient("q", "estimate", "a", "b")}
        abs.f32 size, a;
        setp.ge.f32 safe, size, {_EXACT_RESIDUALS};
        abs.f32 size, q;
        setp.gt.and.f32 safe, size, {SMALLEST_NORMAL}, safe;
        {when(not isinstance(use.statement.operands[1], Float), zero)}
        @!safe
    """
    return f"""
        .reg .f32 a, b, q, estimate, size;
        .reg .pred safe;
        mov.f32 a, $1;
        mov.f32 b, $2;
        {when(use.rounding == "rn", usual)} {general}
        mov.f32 $0, q;
    """


@form(f"rcp.{ROUNDING}.ftz?.f32 d, a")
def reciprocal(use: Use) -> str:
    return f"div.{use.rounding}{use.keep('ftz')}.f32 $0, {f32(1)}, $1;"


def _root(s: str, a: str) -> str:
    return f"""{{
        .reg .f32 y, estimate, e;
        native.sfu.rsqrt y, {a};
        mul.rn.ftz.f32 estimate, {a}, y;
        mul.rn.f32 y, y, {f32(0.5)};
        native.fma.rn.neg_a e, estimate, estimate, {a};
        fma.rn.f32 {s}, e, y, estimate;
    }}"""


@routine(".f32 d", ".f32 a")
def square_root_f32(rounding: str, ftz: str) -> str:
    test, step = ("gt", 1) if rounding == "rp" else ("lt", -1)
    direct = f"native.fma.rn.neg_a x, d, d, x; setp.{test}.f32 p, x, {f32(0)}; @p add.s32 d, d, {step};"
    return f"""
        .reg .b32 x, special;
        .reg .pred p, small, regular;
        setp.lt.f32 small, a, {_EXACT_RESIDUALS};
        selp.f32 x, {f32(2.0**64)}, {f32(1)}, small;
        mul.rn{when(ftz, ".ftz")}.f32 x, a, x;
        native.sfu.sqrt special, x;
        {_root("d", "x")}
        setp.num.f32 regular, d, d;
        {when(rounding != "rn", direct)}
        @small mul.rn.f32 d, d, {f32(2.0**-32)};
        selp.b32 d, d, special, regular;
    """


@form(f"sqrt.{ROUNDING}.ftz?.f32 d, a")
def square_root(use: Use) -> str:
    general = f"call (s), {square_root_f32(use.rounding, use.choice('ftz'))}, (a);"
    usual = f"""
        {_root("s", "a")}
        setp.ge.f32 safe, s, {f32(2.0**-50)};   // zero, a subnormal and infinity have all given NaN
        @!safe
    """
    return f"""
        .reg .f32 a, s;
        .reg .pred safe;
        mov.f32 a, $1;
        {when(use.rounding == "rn", usual)} {general}
        mov.f32 $0, s;
    """


_CLASSES = "finite|infinite|number|notanumber|normal|subnormal"


@form(f"testp.{_CLASSES}.f32|f64 p, a")
def classify(use: Use) -> str:
    """As on NVIDIA's hardware, zero counts as normal."""
    bits = use.bits
    normal = 1 << (23 if bits == 32 else 52)
    infinity = (1 << bits - 1) - normal

    tests = {
        "finite": f"setp.lt.u{bits} $0, size, {infinity};",
        "infinite": f"setp.eq.u{bits} $0, size, {infinity};",
        "number": f"setp.le.u{bits} $0, size, {infinity};",
        "notanumber": f"setp.gt.u{bits} $0, size, {infinity};",
        "subnormal": f"sub.u{bits} size, size, 1; setp.lt.u{bits} $0, size, {normal - 1};",
        "normal": f"""
            setp.lt.u{bits} finite, size, {infinity};
            sub.u{bits} size, size, 1;
            setp.ge.and.u{bits} $0, size, {normal - 1}, finite;
        """,
    }
    return f"""
        .reg .b{bits} size;
        .reg .pred finite;
        mov.{use.type} size, $1;
        and.b{bits} size, size, {(1 << bits - 1) - 1};
        {tests[use.choice(_CLASSES)]}
    """


@form("copysign.f32|f64 d, a, b")
def copy_sign(use: Use) -> str:
    bits = use.bits
    return f"""
        .reg .b{bits} sign, size;
        mov.{use.type} sign, $1;
        mov.{use.type} size, $2;
        and.b{bits} sign, sign, {1 << bits - 1};
        and.b{bits} size, size, {(1 << bits - 1) - 1};
        or.b{bits} $0, sign, size;
    """


@form("min|max.ftz?.NaN?.xorsign.abs.f32 d, a, b")
def extreme_magnitude(use: Use) -> str:
    return f"""
        .reg .b32 a, b, sign, size;
        .reg .pred number;
        mov.f32 a, $1;
        mov.f32 b, $2;
        xor.b32 sign, a, b;
        and.b32 sign, sign, 0x80000000;
        and.b32 a, a, 0x7fffffff;
        and.b32 b, b, 0x7fffffff;
        {use.opcode}{use.keep("ftz|NaN")}.f32 size, a, b;
        setp.num.f32 number, size, size;
        @number or.b32 size, size, sign;
        mov.b32 $0, size;
    """
