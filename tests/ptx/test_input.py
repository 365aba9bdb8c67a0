"""What the assembler reads, and how it refuses the rest."""

import random
import re

import pytest

from baikal import ptx
from baikal.ptx import flow, lexer, parser
from tests.ptx.generator import Program
from tests.ptx.running import BODY_LINE, CONFIG, HEADER, assemble, launch, run, text

DOUBLED = [2 * tid for tid in range(32)]
DOUBLE = text("add.u32\tresult, tid, tid; // удвоить\n/* ×2\n */")


@pytest.mark.parametrize(
    "source",
    [
        DOUBLE.replace("\n", "\r\n"),
        b"\xef\xbb\xbf" + DOUBLE.encode(),
        DOUBLE.encode("cp1251", errors="replace") + b"\0",
        DOUBLE.replace("result,", "итог,").replace("result;", "итог;"),
        DOUBLE.replace("9.0", "6.4").replace("sm_87", "sm_70, debug, texmode_independent"),
    ],
    ids=["crlf", "byte-order mark", "not utf-8", "cyrillic", "old"],
)
def test_encodings_and_versions(source):
    assert launch(source) == DOUBLED


def test_the_dialects_of_other_compilers():
    source = """
        .version 8.4
        .target sm_90a
        .address_size 64
        .common .global .align 8 .u64 environment;
        .extern .shared .align 16 .b8 global_smem[];
        .visible .entry test(.param .u64 .ptr .global .align 1 test_param_0)
        .reqntid 32, 1, 1
        .minnctapersm 1
        {
            .reg .pred %p<2>;
            .reg .b32 %r<4>;
            .reg .b64 %rd<4>;
            .loc 1 7 0
        $L__func_begin0:
            ld.param.u64 %rd1, [test_param_0];
            mov.u32 %r1, %tid.x;
            .loc 1 8 4, function_name $L__info_string0, inlined_at 1 9 2
            mul.wide.u32 %rd2, %r1, 4;
            add.s64 %rd3, %rd1, %rd2;
            mov.pred %p1, -1;
            .pragma "nounroll";
            { .reg .b32 r; shl.b32 r, %r1, (WARP_SZ >> 5); @%p1 st.global.b32 [ %rd3 + 0 ], { r }; }
            ret;
        $L__func_end0:
        }
        .file 1 "/a {folder}/kernel.py"
        .section .debug_abbrev { .b8 1 .b64 $L__func_begin0 }
    """
    assert launch(source, cooperative=True) == DOUBLED


def test_vector_registers_and_shadowing():
    body = """
        .reg .v2 .u32 pair; .reg .v4 .u32 where; .local .align 8 .b8 cell[8];
        mov.v4.u32 where, %tid; mov.v2.u32 pair, {where.x, 7}; st.local.v2.u32 [cell], pair;
        { .reg .b32 tid; ld.local.u32 tid, [cell+4]; mad.lo.u32 result, pair.x, tid, where.y; }
    """
    assert run(body) == [7 * tid for tid in range(32)]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("-7 / 2U >> 60", 7),
        ("~7 >> 60", 15),
        ("-7 % 5", 4),
        ("-1 < 0U ? 3 : 1.5 < 2.5 && !0", 1),
        ("(.s64)~7 >> 62", -1),
    ],
)
def test_constant_expressions_know_their_signs(expression, value):
    assert run(f"mov.u32 result, {expression};")[0] == value % 2**32


def test_an_integer_beyond_the_range_of_f32_is_infinity():
    huge, infinity = (assemble(text(f"mov.f32 result, {each};")) for each in (hex(2**128 - 1), "0f7F800000"))
    assert huge.code == infinity.code


def test_any_number_but_zero_is_a_true_predicate():
    assert run("mov.pred p0, 2; selp.u32 result, 1, 0, p0;")[0] == 1


def test_elements_of_arrays_and_numbered_variables():
    before = """.global .u16 odd[] = {1, 3, 5, 7}; .shared .u32 cell<2>;
        .func (.reg .b32 y) pick(.param .u32 pair[2], .reg .b32 n) { ld.param.u32 y, pair[n]; }"""
    body = """.shared .u32 words[33]; .param .u32 pair[2]; .target sm_87
        and.b32 r0, tid, 1; ld.global.u16 r1, odd[r0+2]; st.u32 words[tid+1], r1; st.shared.u32 [cell1], 100;
        mov.u32 r2, words[1]; mad.lo.u32 r2, tid, 4, r2; ld.shared.u32 r1, [r2]; ld.shared.u32 r3, [cell1];
        st.param.u32 pair[0], r3; st.param.u32 pair[1], r1; call (result), pick, (pair, r0);"""
    assert run(body, before) == [100, 7] * 16


def test_a_jump_table_with_one_target():
    body = """table: .branchtargets end<1>, end0; mov.u32 result, 5; setp.lt.u32 p0, tid, 2; @p0 bra end0;
        mov.u32 result, 9; and.b32 r0, tid, 1; brx.idx r0, table; end0:"""
    assert run(body)[:4] == [5, 5, 9, 9]


def test_a_template_does_not_capture_the_names_of_its_operands():
    assert run(".reg .b32 a, b, q; mov.u32 b, tid; mov.u32 a, 3; div.u32 q, b, a; mov.u32 result, q;") == [
        tid // 3 for tid in range(32)
    ]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("add.u32 r0, r1 r2;", "expected ',' or ';', found 'r2'"),
        ("add.u32 r0, r1, nobody;", "nobody is not declared"),
        ("add.u32 r0, r1, r99;", "r99 is not declared"),
        ("add.u32 7, r1, r2;", "add.u32: the destination is not a register"),
        ("add.u64 d0, d1, tid;", "add.u64: tid is not a 64-bit value"),
        ("add.u64 r0, d1, d2;", "add.u64: the destination cannot hold a .u64"),
        ("add.u32 r0, -r1, r2;", "add.u32: r1 cannot be negated"),
        ("div.u32 r0, -r1, r2;", "div.u32: its operands do not fit"),
        ("@result add.u32 r0, r1, r2;", "add.u32: result is not a predicate"),
        ("bra nowhere;", "nowhere is not declared"),
        ("bra r0;", "bra: expected a label"),
        ("twice: twice:", "twice is defined twice"),
        ("ld.global.v2.u32 {r0}, [d0];", "expected an operand with 2 elements, found 1"),
        ("ld.global.u32 r0, d0;", "expected an address in brackets"),
        ("ld.param.u32 r0, [results+8];", "offset 8 is outside results"),
        ("st.param.u32 [results], r0;", "a kernel's parameter cannot be written"),
        (".shared .u32 cell; ld.global.u32 r0, [cell];", "cell is a .shared variable"),
        ("tex.grad.1d.v4.f32.f32 {r0, r1, r2, r3}, [d0, {r4}], [d1], {r5};", "its operands do not fit"),
        ("bar.sync 16;", "there is no barrier 16"),
        ("mov.u32 r0, 1 / 0;", "division by zero"),
        ("mov.f64 d0, 1.0 / 0.0;", "division by zero"),
        ("mov.f64 d0, 1.0 + 2;", "'+' needs integers, or two floating-point numbers"),
        ("mov.u64 d0, r0[1];", "r0 is not an array"),
        (".local .u32 a[2]; mov.u64 d0, a[p0];", "p0 cannot be an index"),
        (".shared .u32 a<2>[2];", "a<2> cannot be an array or have an initialiser"),
        ("/* open", "this comment never ends"),
    ],
)
def test_malformed_text_gets_its_file_line_and_cause(body, cause):
    with pytest.raises(ptx.MalformedError, match=rf"^a\.ptx:{BODY_LINE}: .*{re.escape(cause)}"):
        assemble(text(body))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "a.ptx:1: expected .version"),
        ("\x7fELF\x02", "a.ptx:1: expected .version"),
        (".version 9.0\n", "a.ptx: the .target directive is missing"),
        (".version 10.0\n.target sm_87", "a.ptx:1: PTX 10.0 is newer than 9.x"),
        (HEADER.replace("64", "32"), "a.ptx:3: only .address_size 64 is supported"),
        (HEADER + ".entry test() {", "a.ptx:4: this '{' is never closed"),
        (HEADER, "there is no kernel test"),
    ],
)
def test_bad_files(source, message):
    with pytest.raises(ptx.PtxError, match=f"^{re.escape(message)}"):
        assemble(source)


@pytest.mark.parametrize(
    "statement",
    [
        *("setmaxnreg.inc.sync.aligned.u32 64;", "add.rn.u32 r0, r0, r0;", "add.u32 r0, r0;"),
        *("native.mov r0, 1;", "bra.yield on; on: ret;"),  # only the library may use its extensions
    ],
)
def test_an_unsupported_instruction_fails_only_its_own_kernel(statement):
    source = DOUBLE + f"\n.entry other() {{ .reg .b32 r0;\n{statement} }}"
    module = ptx.link([ptx.Source("a.ptx", source)])
    with pytest.raises(ptx.UnsupportedError) as caught:
        ptx.assemble(module, "other", CONFIG)
    line = DOUBLE.count("\n") + 3
    assert re.fullmatch(
        rf"a\.ptx:{line}: {statement.split()[0]} .* not supported \(in kernel other\)", str(caught.value)
    )
    assert launch(source) == DOUBLED


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("{" * 100_000, f"braces are nested more than {lexer.MAX_NESTING} deep"),
        (f"mov.u32 r0, {'(' * 100_000}1;", f"an expression is nested more than {lexer.MAX_NESTING} deep"),
        (";" * parser.MAX_STATEMENTS, "a function has more than 500,000 statements"),
        (".local .b8 heap[1 << 20];", "more than 524,288 bytes of local memory"),
        (".param .b8 argument[1 << 30];", "argument must have 1 to 32,768 bytes"),
        (".shared .b64 tile[1 << 30];", "the limit is 4 GiB"),
        (".shared .b8 a<40000>, b<40000>;", "with b<40000>, more than 65,536 variables and labels are numbered"),
        (f"mov.u32 r0, {'0 ? 1 : ' * 100_000}1;", f"an expression is nested more than {lexer.MAX_NESTING} deep"),
    ],
    ids=range(8),
)
def test_limits(body, cause):
    with pytest.raises(ptx.LimitError, match=cause):
        assemble(text(body))


def test_the_limit_on_values_that_cross_blocks(monkeypatch):
    monkeypatch.setattr(flow, "MAX_CROSSINGS", 1000)
    loads = "".join(f"@p0 ld.global.u32 r{n}, [d0]; add.u32 result, result, r{n};" for n in range(50))
    with pytest.raises(ptx.LimitError, match="live across blocks more than 1,000 times"):
        assemble(text(f"top: setp.ne.u32 p0, result, tid; {loads} @p0 bra top;"))


def test_a_block_that_the_device_cannot_hold():
    with pytest.raises(ptx.LimitError, match="1 to 1,024 threads, not 64x32x1"):
        assemble(DOUBLE, block=(64, 32))


@pytest.mark.parametrize("seed", range(3))
def test_damaged_text_raises_nothing_but_our_errors(seed):
    chance, refused = random.Random(seed), 0
    tokens = re.findall(r"[\w$%]+|\s+|.", Program(seed, 12).text)
    places = [index for index, token in enumerate(tokens) if token.strip()]
    for _ in range(60):
        damaged = tokens.copy()
        oddity = chance.choice(("", "_", "1.5", "{}", "[r0]", "p0|p1", "!p0", "r0+4", "%clock64"))
        damaged[chance.choice(places)] = chance.choice((oddity, tokens[chance.choice(places)]))
        try:
            assemble("".join(damaged))
        except ptx.PtxError:
            refused += 1
    assert refused > 20
