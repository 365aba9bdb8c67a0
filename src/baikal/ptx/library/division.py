"""Integer division and remainder. As on NVIDIA's hardware, a zero divisor makes both all ones."""

from baikal.ptx.library.forms import Use, form, routine

_DIVIDE_U32 = """
    .reg .b32 z, t;
    .reg .pred more;
    cvt.rp.f32.u32 z, b;
    native.sfu.rcp z, z;
    add.u32 z, z, 0x0ffffffe;           // times 2^32, less two units, so that z stays below 2^32 / b
    cvt.rzi.u32.f32 z, z;
    neg.s32 minus_b, b;
    mul.lo.u32 t, minus_b, z;           // a Newton step, after which q falls short by at most 2
    mad.hi.u32 z, z, t, z;
    mul.hi.u32 q, a, z;
    mad.lo.u32 r, minus_b, q, a;
"""


def _corrections(bits: int) -> str:
    return (
        2
        * f"""
        setp.ge.u{bits} more, r, b;
        @more add.u{bits} q, q, 1;
        @more add.u{bits} r, r, minus_b;
    """
    )


@routine(".u64 q, .u64 r", ".u64 a, .u64 b")
def divide_u64() -> str:
    """The same method as at 32 bits, with a second Newton step."""
    return f"""
        .reg .b32 estimate;
        .reg .b64 z, t, minus_b;
        .reg .pred more;
        cvt.rp.f32.u64 estimate, b;
        native.sfu.rcp estimate, estimate;
        add.u32 estimate, estimate, 0x1ffffffe;
        cvt.rzi.u64.f32 z, estimate;
        neg.s64 minus_b, b;
        {2 * "mul.lo.u64 t, minus_b, z; mad.hi.u64 z, z, t, z;"}
        mul.hi.u64 q, a, z;
        mad.lo.u64 r, minus_b, q, a;
        {_corrections(64)}
    """


def _by_constant(divisor: int, bits: int, dividend_bits: int) -> str:
    """Multiplies by a reciprocal that is rounded up (Granlund and Montgomery)."""
    kind, shift = f"u{bits}", divisor.bit_length() - 1
    if divisor == 1 << shift:
        return f"shr.{kind} q, a, {shift}; and.b{bits} r, a, {divisor - 1};"
    factor = (1 << bits + shift) // divisor + 1
    if (factor * divisor - (1 << bits + shift)) << dividend_bits <= 1 << bits + shift:
        quotient = f"mul.hi.{kind} q, a, {factor};"
    else:  # the factor needs one bit more than a register has
        factor = (1 << bits + shift + 1) // divisor + 1 - (1 << bits)
        quotient = f"mul.hi.{kind} q, a, {factor}; sub.{kind} r, a, q; shr.{kind} r, r, 1; add.{kind} q, q, r;"
    return f"{quotient} shr.{kind} q, q, {shift}; mad.lo.{kind} r, q, {(1 << bits) - divisor}, a;"


def _unsigned(use: Use, bits: int) -> str:
    """`q` and `r` from the magnitudes `a` and `b`."""
    if divisor := (use.literal(2) or 0) % (1 << use.bits):
        magnitude = min(divisor, (1 << use.bits) - divisor) if use.signed else divisor
        return _by_constant(magnitude, bits, use.bits - use.signed)
    if bits == 64:
        return f"call (q, r), {divide_u64()}, (a, b);"
    return _DIVIDE_U32 + _corrections(32)


@form("div|rem.u16|u32|u64|s16|s32|s64 d, a, b")
def divide(use: Use) -> str:
    bits = max(use.bits, 32)
    result = "q" if use.opcode == "div" else "r"
    text = f".reg .b{bits} a, b, minus_b, q, r, sign; .reg .pred zero;"
    for name, operand in ("a", "$1"), ("b", "$2"):
        text += f"cvt.{use.type[0]}{bits}.{use.type} {name}, {operand};"
    if use.signed:
        text += f"xor.b{bits} sign, a, {'b' if result == 'q' else 0};"
        text += f"shr.s{bits} sign, sign, {bits - 1}; abs.s{bits} a, a; abs.s{bits} b, b;"
    text += _unsigned(use, bits)
    if use.signed:
        text += f"xor.b{bits} {result}, {result}, sign; sub.s{bits} {result}, {result}, sign;"
    return text + f"setp.eq.b{bits} zero, b, 0; selp.b{use.bits} $0, -1, {result}, zero;"
