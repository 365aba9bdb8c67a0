"""Bit fields, bit counts at 64 bits, byte permutations and three-input logic."""

from functools import cache
from itertools import product

from baikal.ptx.library.forms import Use, form, routine, when


@form("popc.b64 d, a")
def count_ones(use: Use) -> str:
    return ".reg .b32 lo, hi; mov.b64 {lo, hi}, $1; popc.b32 lo, lo; popc.b32 hi, hi; add.u32 $0, lo, hi;"


@form("brev.b64 d, a")
def reverse(use: Use) -> str:
    return ".reg .b32 lo, hi; mov.b64 {lo, hi}, $1; brev.b32 lo, lo; brev.b32 hi, hi; mov.b64 $0, {hi, lo};"


@form("clz.b64 d, a")
def count_leading_zeros(use: Use) -> str:
    return ".reg .b32 top; bfind.u64 top, $1; sub.u32 $0, 63, top;"


@form("bfind.shiftamt?.u32|s32|u64|s64 d, a")
def find_top_bit(use: Use) -> str:
    bits = use.bits
    text = f".reg .b{bits} a, sign; .reg .b32 lo, hi, top; .reg .pred none; mov.b{bits} a, $1;"
    if use.signed:
        text += f"shr.s{bits} sign, a, {bits - 1}; xor.b{bits} a, a, sign;"
    if bits == 32:
        text += "native.bfind top, a;"
    else:  # a word without ones gives -1, which `or` leaves alone
        text += "mov.b64 {lo, hi}, a; native.bfind lo, lo; native.bfind hi, hi; or.b32 hi, hi, 32; max.s32 top, lo, hi;"
    if "shiftamt" in use:
        text += f"setp.lt.s32 none, top, 0; @!none sub.u32 top, {bits - 1}, top;"
    return text + "mov.b32 $0, top;"


def _extend(kind: str, value: str, length: str) -> str:
    """`$0` becomes the low `length` bits of `value`, extended. `length` is at most the width of `kind`."""
    bits = kind[1:]
    if kind[0] == "u":
        return f"""
            .reg .b{bits} mask;
            shl.b{bits} mask, -1, {length};
            not.b{bits} mask, mask;
            and.b{bits} $0, {value}, mask;
        """
    return f"""
        .reg .b32 unused;
        .reg .b{bits} aligned;
        sub.u32 unused, {bits}, {length};
        shl.b{bits} aligned, {value}, unused;
        shr.{kind} $0, aligned, unused;
    """


@form("bfe.u32|s32|u64|s64 d, a, b, c")
def extract_field(use: Use) -> str:
    return f"""
        .reg .b32 position, length;
        .reg .b{use.bits} field;
        and.b32 position, $2, 0xff;
        and.b32 length, $3, 0xff;
        min.u32 length, length, {use.bits};
        shr.{use.type} field, $1, position;
        {_extend(use.type, "field", "length")}
    """


@form("bfi.b32|b64 f, a, b, c, d")
def insert_field(use: Use) -> str:
    kind = use.type
    return f"""
        .reg .b32 position, length;
        .reg .{kind} mask, field, rest;
        and.b32 position, $3, 0xff;
        and.b32 length, $4, 0xff;
        shl.{kind} mask, -1, length;
        not.{kind} mask, mask;
        shl.{kind} mask, mask, position;
        shl.{kind} field, $1, position;
        and.{kind} field, field, mask;
        not.{kind} mask, mask;
        and.{kind} rest, $2, mask;
        or.{kind} $0, field, rest;
    """


@form("szext.clamp|wrap.u32|s32 d, a, b")
def extend(use: Use) -> str:
    limit = "and.b32 length, $2, 31;" if "wrap" in use else "min.u32 length, $2, 32;"
    return f".reg .b32 length; {limit} {_extend(use.type, '$1', 'length')}"


@form("bmsk.clamp|wrap.b32 d, a, b")
def bit_mask(use: Use) -> str:
    limit = 31 if "wrap" in use else -1
    return f"""
        .reg .b32 position, length, mask;
        and.b32 position, $1, {limit};
        and.b32 length, $2, {limit};
        shl.b32 mask, -1, length;
        not.b32 mask, mask;
        shl.b32 $0, mask, position;
    """


@routine(".b32 position", ".b32 mask, .b32 base, .b32 offset")
def nth_one() -> str:
    """Mirrors a downward search, and then finds the longest run of low bits that holds too few ones."""
    halvings = "".join(
        f"""
        add.u32 longer, position, {step};
        shl.b32 low, -1, longer;
        not.b32 low, low;
        and.b32 low, mask, low;
        popc.b32 low, low;
        setp.lt.u32 short, low, wanted;
        selp.b32 position, longer, position, short;
        """
        for step in (16, 8, 4, 2, 1)
    )
    return f"""
        .reg .b32 wanted, longer, low;
        .reg .pred down, here, short;
        setp.lt.s32 down, offset, 0;
        setp.eq.s32 here, offset, 0;
        @down brev.b32 mask, mask;
        @down sub.u32 base, 31, base;
        selp.b32 low, 1, -1, here;
        shl.b32 low, low, base;
        and.b32 mask, mask, low;
        abs.s32 wanted, offset;
        max.u32 wanted, wanted, 1;
        mov.b32 position, 0;
        {halvings}
        @down sub.u32 position, 31, position;
        popc.b32 low, mask;
        setp.lt.u32 short, low, wanted;
        selp.b32 position, -1, position, short;
    """


@form("fns.b32 d, mask, base, offset")
def find_nth_one(use: Use) -> str:
    return f"call ($0), {nth_one()}, ($1, $2, $3);"


_SELECTORS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}
_PERMUTE_MODES = "|".join(_SELECTORS)


@form(f"prmt.b32.{_PERMUTE_MODES} d, a, b, c")
def permute(use: Use) -> str:
    """One `prmt` picks the selector of the default mode out of four, and a second applies it."""
    selectors = _SELECTORS[use.choice(_PERMUTE_MODES)]
    return f"""
        .reg .b32 selector;
        and.b32 selector, $3, 3;
        mad.lo.u32 selector, selector, 0x22, 0x10;
        prmt.b32 selector, {selectors[1] << 16 | selectors[0]}, {selectors[3] << 16 | selectors[2]}, selector;
        prmt.b32 $0, $1, $2, selector;
    """


@cache
def _circuits() -> dict[int, tuple[str, ...]]:
    """For each truth table, a short list of instructions that leaves it in the register `t<table>`."""
    best: dict[int, tuple[str, ...]] = dict.fromkeys((0xF0, 0xCC, 0xAA, 0xFF), ())
    while len(best) < 256:
        for (x, first), (y, second) in product(list(best.items()), repeat=2):
            for invert, z in ("", y), (".invert", y ^ 0xFF):
                for gate, table in ("and", x & z), ("or", x | z), ("xor", x ^ z):
                    if table not in best or len(first) + len(second) + 1 < len(best[table]):
                        best[table] = (*first, *second, f"native.{gate}{invert} t{table}, t{x}, t{y};")
    return best


@form("lop3.b32 d, a, b, c, lut", "lop3.and|or.b32 d|p, a, b, c, lut, q")
def logic(use: Use) -> str | None:
    table = use.literal(4)
    if table is None or not 0 <= table < 256:
        return None
    boolean = use.keep("and|or")
    return f"""
        .reg .b32 t<256>;
        mov.b32 t{0xF0}, $1;
        mov.b32 t{0xCC}, $2;
        mov.b32 t{0xAA}, $3;
        mov.b32 t{0xFF}, -1;
        {" ".join(_circuits()[table])}
        mov.b32 $0{when(boolean, "_0")}, t{table};
        {when(boolean, f"setp.ne{boolean}.b32 $0_1, t{table}, 0, $5;")}
    """
