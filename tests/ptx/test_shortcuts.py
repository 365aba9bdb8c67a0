"""The two ways in which long texts are read quickly give what the parser gives token by token."""

import random
import re

import pytest

from baikal import ptx
from baikal.ptx import checking, declarations, lexer, parser
from tests.ptx.running import HEADER

PLAIN = [
    ".reg .pred %p<3>;",
    ".reg .b64 %SP, %SPL;",
    ".local .align 16 .b8 __local_depot0[32];",
    '.pragma "nounroll";',
    "$L__BB0_2:",
    "ld.param.u64 %rd1, [k_param_0+8];",
    "@!%p1 bra $L__BB0_2;",
    "fma.rn.f32 %f1, %f2, 0f3F800000, %f1;",
    "mov.u32 %r1, %tid.x;",
    "ld.global.nc.L1::no_allocate.v2.u32 {%r1, _}, [%rd1+-16];",
    "add.s32 %r1, %r1, -1;",
    "and.b32 %r1, %r1, 0x1fU;",
    "ret;",
    "{ .param .b64 param0; call.uni (retval0),\nvprintf, ( param0, 1 ); }",
    "call f, ( );",
    "setp.eq.and.u32 %p1, %r1, 0, !%p2;",
    "shfl.sync.up.b32 %r1|%p1, %r2, 1, 0, -1;",
]
WORDS = [*" \n,;:.|+-![]()<>@%$_0189eUx", "::", "WARP_SZ", ".reg", "0f", "call", '""', "{}"]


def test_only_what_the_parser_takes_is_plain():
    chance, plain = random.Random(1), 0
    assert checking._plain().fullmatch(lexer.clean("", " ".join(PLAIN)))
    for _ in range(20_000):
        body = lexer.clean("", " ".join(chance.sample(PLAIN, 2)))
        for _ in range(chance.randint(1, 2)):
            start = chance.randrange(len(body))
            if not re.search("[{}]", body[start : (end := start + chance.choice([0, 1, 1, 3]))]):
                body = body[:start] + chance.choice(["", chance.choice(WORDS)]) + body[end:]
        if checking._plain().fullmatch(body):
            plain += 1
            assert {each.opcode for each in checking.statements(parser.parse_body("", body, 1))} <= checking._OPCODES
    assert 2000 < plain < 18_000


def outcome(declaration):
    try:
        return ptx.link([ptx.Source("a.ptx", f"{HEADER}.global .u8 other;\n.global {declaration};")]).variables
    except ptx.PtxError as error:
        return str(error)


@pytest.mark.parametrize("kind", ["b8", "s16", "u64", "f16", "f32", "f64", "b128", "v4 .u32"])
@pytest.mark.parametrize("odd", ["7", "300", "0x10U", "1.5", "0f40490FDB", "-1", "1+2", "other", "WARP_SZ", "09", ""])
def test_a_long_row_is_read_as_a_short_one_is(kind, odd, monkeypatch):
    row = f"{{1, 2, {odd}, 4}}"
    forms = [f"t[] = {row}", f"t[3] = {row}", f"t[9] = {row}", f"t[][6] = {{{row}, {{5, 6}}, {row}}}", "t[] = {1, 2,}"]
    expected = [outcome(f".{kind} {form}") for form in forms]
    monkeypatch.setattr(declarations, "_LONG_ROW", 1)
    assert [outcome(f".{kind} {form}") for form in forms] == expected
