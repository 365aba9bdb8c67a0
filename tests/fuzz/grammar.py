"""Small PTX modules of every kind of statement and declaration, most of them valid."""

import functools
import re

from baikal.ptx.library.forms import FORMS
from baikal.ptx.lowering import NATIVE, special
from baikal.ptx.syntax import TYPE_BITS
from tests.fuzz.mutations import EDGES
from tests.instructions.families import FAMILIES
from tests.instructions.tables import PRED

_REGISTERS = ".reg .b32 r<4>; .reg .b64 d<2>; .reg .b16 h<2>; .reg .pred p<2>;"
_LOAD = "ld.global.v4.u32 {r0, r1, r2, r3}, [d1]; mov.b32 {h0, h1}, r0; setp.lt.u32 p0|p1, r1, r2;"
_STORE = "@p0 st.global.v4.u32 [d1], {r0, r1, r2, r3}; @p1 st.v2.u16 [d0], {h0, h1};"

DECLARATIONS = """\
.global .align 8 .u32 table[2][3] = {{1, 2}, {0x10, -(3 << 2), 010}};
.visible .const .f32 scale[] = {1.5, 0f40000000, 2e3};
.global .attribute(.managed) .u64 pointers[] = {generic(table) + 4, twice, 0};
.weak .global .u8 packed[4] = {1, 0xff(table), 0xff00(table + 1), 0xff00(twice)};
.extern .shared .align 16 .b8 dynamic[]; .shared .v2 .f16 tile[16];
.func (.reg .b32 y) twice(.reg .b32 x) { add.u32 y, x, x; ret; }
.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
.extern .func (.param .b64 address) malloc(.param .b64 size);
.alias other, twice; .pragma "nounroll"; .section .debug_info { .b8 1 }
.file 1 "kernel.cu"
"""
_FUNCTION = ".func (.reg .b32 y, .param .align 8 .b8 out[8]) helper(.reg .b64 x, .param .b8 in[8])"
_PIECES = """\
top: {statement} {statement} @p0 bra top;
@!p1 bra skip; {statement} skip:
@p0 bra b; a: {statement} @p1 bra c; b: {statement} @p0 bra a; c:
ways: .branchtargets a, b, a; brx.idx r0, ways; a: {statement} b:
@p0 {statement}
@p1 exit; @p0 ret; {statement} @p0 trap;
call (r1), twice, (r0); call.uni (r2), other, (7);
.param .b8 in[8], out[8]; st.param.v2.b32 [in], {r0, r1}; call (r2, out), helper, (d0, in); ld.param.u8 h0, [out+5];
kind: .callprototype (.reg .b32 _) _ (.reg .b32 _); mov.u64 d0, twice; call (r3), d1, (r0), kind;
.param .b64 size, address; st.param.b64 [size], d0; call (address), malloc, (size); ld.param.b64 d0, [address];
.local .align 16 .b8 frame[32]; mov.u64 d0, frame; st.local.v2.u64 [frame+16], {d0, d1}; ld.local.u8 r0, [d0+3];
alloca.u64 d0, d1, 16; stacksave.u32 r0; stackrestore.u32 r0;
.shared .u32 cell; atom.shared.add.u32 r0, [cell], r1; bar.sync 0; ld.shared.b32 r1, [tile+4]; mov.u32 r2, dynamic;
.global .u32 counter = 5; cvta.global.u64 d0, counter; ld.const.f32 r0, [scale+4]; ld.u64 d1, [pointers];
.reg .v2 .u32 pair; .reg .b128 wide; mov.v2.u32 pair, {r0, 7}; mov.b128 wide, {d0, d1}; mov.u32 r1, pair.y;
mov.u32 r0, {special}; mov.u64 d0, {special};
.loc 1 7 0
""".splitlines()
_ATTRIBUTES = ("", "", "", ".maxntid 64, 1, 1", ".reqntid 32", ".maxnreg 16 .minnctapersm 2", ".maxntid 1024")
_LITERALS = (*map(str, EDGES), "-1", "1.5", "0f7fc00000", "0d7ff0000000000000", "1e999", "WARP_SZ")


@functools.cache
def _forms():
    return [*FORMS, *(each.form for forms in NATIVE.values() for each in forms)]


@functools.cache
def _recorded():
    return [form for family in FAMILIES.values() for form in family()]


@functools.cache
def words():
    """All the tokens that mean something, and some that nearly do."""
    modifiers = {f".{choice}" for form in _forms() for choices, _ in form.slots for choice in choices}
    found = tokens(" ".join([_REGISTERS, DECLARATIONS, _FUNCTION, *_PIECES, *_ATTRIBUTES, "test heap _ | ! ~ * / % #"]))
    return [
        sorted({word for word in found if word.strip()} | {'"', "/*", "\\", "\0", "²", "$0", "<", ".tex", ".v4"}),
        sorted(modifiers | {f".{name}" for name in TYPE_BITS}),
        sorted({form.opcode for form in _forms()}),
        sorted(special.READERS),
        _LITERALS,
    ]


def tokens(text):
    return re.findall(r"\.?[\w$%:]+|\s+|.", text)


def module(chance):
    def body(first):
        statements = (piece(chance) for _ in range(chance.choice([1, 1, 2, 4])))
        return "\n".join(["{", _REGISTERS, first, _LOAD, *statements, _STORE, "}"])

    kernel = body("ld.param.u64 d1, [heap]; ld.u64 d0, [d1];")
    parts = [".version 9.0\n.target sm_87\n.address_size 64"]
    if "helper" in kernel:
        parts += [_FUNCTION, body("mov.u64 d1, x; ld.param.u64 d0, [in]; st.param.u64 [out], d0; mov.u32 y, 1;")]
    parts += [f".visible .entry test(.param .u64 heap, .param .b8 more[12]) {chance.choice(_ATTRIBUTES)}", kernel]
    if chance.random() < 0.2 or re.search("twice|malloc|tile|pointers", "".join(parts)):
        parts.insert(1, DECLARATIONS)
    return "\n".join(parts)


def piece(chance):
    """Some statements in a scope of their own."""
    text = chance.choice(_PIECES) if chance.random() < 0.35 else "{statement}"
    text = re.sub("{special}", lambda _: chance.choice(words()[3]), text)
    return "{ " + re.sub("{statement}", lambda _: _statement(chance), text) + "\n}"


def operand(chance):
    match chance.randrange(12):
        case 0:
            return chance.choice(_LITERALS)
        case 1:
            return "{" + ", ".join(operand(chance) for _ in range(chance.choice([0, 1, 2, 2, 4]))) + "}"
        case 2:
            return chance.choice(
                ["_", "!p0", "p0|p1", "r0|p0", "r0+4", "-r0", "[d0]", "[r0+-1]", "[8]", "heap", "test"]
            )
    return chance.choice(["r0", "r1", "r2", "r3", "d0", "d0", "d1", "d1", "h0", "p0"])


def _statement(chance):
    return _from_recording(chance) if chance.random() < 0.6 else _from_syntax(chance)


def _from_recording(chance):
    form = chance.choice(_recorded())
    types = {f"o{k}": t for k, t in enumerate(form.results)} | {f"i{k}": t for k, t in enumerate(form.table.columns)}

    def register(match):
        if (kind := types.get(match[1])) is PRED:
            return f"p{chance.randrange(2)}"
        if match[1][0] == "i" and chance.random() < 0.15:
            return chance.choice(_LITERALS[: len(EDGES)])
        stem = {2: "h", 4: "r", 8: "d"}[kind.size] if kind else "r" if match[1] == "m" else "d"
        return f"{stem}{chance.randrange(4 if stem == 'r' else 2)}"

    return re.sub(r"\$(\w+)", register, form.ptx)


def _from_syntax(chance):
    def vector(count):
        return "{" + ", ".join(f"d{chance.randrange(2)}" for _ in range(count)) + "}"

    def spelled(name):
        if chance.random() < 0.15:
            return operand(chance)
        if name[0] == "[":
            return f"[d0, {vector(chance.choice([1, 2, 4]))}]" if "," in name else f"[d1+{chance.choice(EDGES[:9])}]"
        if form.opcode in ("mma", "wmma", "ldmatrix", "tex", "tld4") and name[0] in "abcd":
            return vector(chance.choice([1, 2, 4, 4, 8]))
        return "p0" if name[0] in "pq" else f"d{chance.randrange(2)}"

    form = chance.choice(_forms())
    modifiers = [chance.choice(choices) for choices, optional in form.slots if not optional or chance.random() < 0.4]
    names = [name for name in form.operands if not name.endswith("?") or chance.random() < 0.4]
    return f"{'.'.join([form.opcode, *modifiers])} {', '.join(map(spelled, names))};"
