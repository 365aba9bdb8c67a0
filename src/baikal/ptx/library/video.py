"""The video instructions. Their operands carry selectors, as in `r1.b0`, which the assembler strips from `$0`...

The scalar ones follow what an H100 gives where that is not what the manual says: a merge into `.h1` takes the upper
half of the result; saturation before a merge has no lower limit, and into a `.u32` no upper one; a sum is cut to 32
bits before a second operation; and `vmad` takes every word as signed.
"""

import re

from baikal.ptx.library.forms import Use, form, integer_range, when
from baikal.ptx.syntax import Name

_WORD = "u32|s32"
_TESTS = "eq|ne|lt|le|gt|ge"
_PART_BITS = {"b": 8, "h": 16}


def _selector(use: Use, index: int) -> str:
    operand = use.statement.operands[index]
    found = isinstance(operand, Name) and re.search(r"\.([bh]\d+)$", operand.name)
    return found[1] if found else ""


def _field(use: Use, index: int) -> tuple[int, int]:
    """The position and the width of what a scalar instruction selects."""
    selector = _selector(use, index)
    return (int(selector[1:]) * _PART_BITS[selector[0]], _PART_BITS[selector[0]]) if selector else (0, 32)


def _has_scalar_selectors(use: Use) -> bool:
    return all(re.fullmatch(r"b[0-3]|h[01]|", _selector(use, index)) for index in range(3))


def _long_sources(use: Use) -> str:
    text = ".reg .b32 word; .reg .b64 a, b, c, t; .reg .pred p;"
    for index, (name, kind) in enumerate(zip("ab", use.types[-2:]), 1):
        position, bits = _field(use, index)
        text += f"bfe.{kind} word, ${index}, {position}, {bits}; cvt.s64.{kind} {name}, word;"
    return text


def _primary(use: Use, bits: int) -> str:
    """`t` from `a` and `b`, which are signed and have room to spare."""
    kind = f"s{bits}"
    match operation := use.opcode[1:].rstrip("24"):
        case "absdiff":
            return f"sub.{kind} t, a, b; abs.{kind} t, t;"
        case "avrg":
            return f"add.{kind} t, a, b; setp.ge.{kind} p, t, 0; @p add.{kind} t, t, 1; shr.{kind} t, t, 1;"
        case "set":
            return f"setp.{use.choice(_TESTS)}.{kind} p, a, b; selp.{kind} t, 1, 0, p;"
        case "shl" | "shr":
            limit = "min.u32 word, b, 32;" if "clamp" in use else "and.b32 word, b, 31;"
            return limit + ("shl.b64" if operation == "shl" else "shr.s64") + " t, a, word;"
    return f"{operation}.{kind} t, a, b;"


def _saturate(use: Use, kind: str, bits: int, signed: bool) -> str:
    low, high = integer_range(bits, signed)
    return when("sat" in use, f"max.{kind} t, t, {low}; min.{kind} t, t, {high};")


def _saturate_scalar(use: Use, bits: int) -> str:
    signed = use.types[0] == "s32"
    if use.opcode in ("vshl", "vshr"):
        return f"bfe.s64 t, t, 0, 34; {_saturate(use, 's64', 32, signed)} cvt.s64.s32 t, t;"
    if bits < 32:
        return f"min.u64 t, t, {integer_range(bits, signed)[1]};"
    return _saturate(use, "s64", 32, signed) if signed else "max.s64 t, t, 0;"


@form(
    f"vadd|vsub|vabsdiff|vmin|vmax.{_WORD}.{_WORD}.{_WORD}.sat?.add|min|max? d, a, b, c?",
    f"vshl|vshr.{_WORD}.{_WORD}.u32.sat?.clamp|wrap.add|min|max? d, a, b, c?",
    f"vset.{_WORD}.{_WORD}.{_TESTS}.add|min|max? d, a, b, c?",
)
def scalar(use: Use) -> str | None:
    second, merges = use.choice("add|min|max"), bool(_selector(use, 0))
    if not _has_scalar_selectors(use) or len(use.statement.operands) != 3 + bool(second) + merges:
        return None
    to, (position, bits) = use.types[0], _field(use, 0)
    text = _long_sources(use) + _primary(use, 64) + when("sat" in use, _saturate_scalar(use, bits))
    if merges:
        return text + when(_selector(use, 0) == "h1", "shr.u64 t, t, 16;") + f"bfi.b32 $0, t, $3, {position}, {bits};"
    text += when(use.opcode in ("vadd", "vsub"), "cvt.s64.s32 t, t;")
    text += when(second, f"cvt.s64.{to} c, $3; {second}.{to[0]}64 t, t, c;")
    return text + "cvt.u32.u64 $0, t;"


@form(f"vmad.{_WORD}.{_WORD}.{_WORD}.po?.sat?.shr7|shr15? d, a, b, c")
def multiply_add(use: Use) -> str | None:
    a, b, c = (isinstance(operand, Name) and operand.negated for operand in use.statement.operands[1:])
    if not _has_scalar_selectors(use) or _selector(use, 0) or ("po" in use) + (a != b) + c > 1:
        return None
    signed = "s32" in use.types[1:] or a != b or c
    kind = "s" if signed else "u"
    return f"""
        {_long_sources(use)}
        mul.wide.s32 t, a, b;
        {when(a != b, "neg.s64 t, t;")}
        {"not" if c else "mov"}.b32 word, $3;
        cvt.s64.s32 c, word;
        add.s64 t, t, c;
        add.s64 t, t, {int(c or "po" in use)};
        shr.{kind}64 t, t, {use.choice("shr7|shr15", "shr0")[3:]};
        {_saturate(use, f"{kind}64", 32, signed)}
        cvt.u32.u64 $0, t;
    """


def _packed_forms(lanes: int) -> tuple[str, str]:
    opcodes = "|".join(f"v{operation}{lanes}" for operation in ("add", "sub", "avrg", "absdiff", "min", "max"))
    return (
        f"{opcodes}.{_WORD}.{_WORD}.{_WORD}.sat|add? d, a, b, c",
        f"vset{lanes}.{_WORD}.{_WORD}.{_TESTS}.add? d, a, b, c",
    )


@form(*_packed_forms(2), *_packed_forms(4))
def packed(use: Use) -> str | None:
    lanes = int(use.opcode[-1])
    bits = 32 // lanes
    defaults = ("h10", "h10", "h32") if lanes == 2 else ("b3210", "b3210", "b7654")
    mask, *sources = (_selector(use, index) or default for index, default in enumerate(defaults))
    letter = defaults[0][0]
    if not re.fullmatch(f"{letter}[0-{lanes - 1}]+", mask) or not all(
        re.fullmatch(f"{letter}[0-{2 * lanes - 1}]{{{lanes}}}", source) for source in sources
    ):
        return None
    text = ".reg .b32 a, b, t, d; .reg .pred p; mov.b32 d, $3;"
    for lane in sorted(set(map(int, mask[1:]))):
        for name, kind, source in zip("ab", use.types[-2:], sources):
            operand, part = divmod(int(source[-1 - lane]), lanes)
            text += f"bfe.{kind} {name}, ${1 + operand}, {part * bits}, {bits};"
        text += _primary(use, 32) + _saturate(use, "s32", bits, use.types[0] == "s32")
        text += "add.u32 d, d, t;" if "add" in use else f"bfi.b32 d, t, d, {lane * bits}, {bits};"
    return text + "mov.b32 $0, d;"
