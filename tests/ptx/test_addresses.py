"""Pointers as window offsets, parameters, and the constant bank."""

import numpy as np
import pytest

import baikal
from baikal import ptx
from baikal.arch.faults import Cause
from baikal.arch.isa import CONSTANT_WORDS
from tests.ptx.running import CONFIG, assemble, launch, model, opcodes, run, text

PARAMETERS = ".param .u64 x, .param .u64 y"
_BOTH = "ld.param.u64 d0, [x]; ld.param.u64 d1, [y]; mul.wide.u32 d2, tid, 4;"
WAYS = {
    "sum": "add.u64 d0, d2, d0;",
    "cvta": "cvta.to.global.u64 d0, d0; add.u64 d0, d0, d1; add.u64 d0, d0, d2; sub.u64 d0, d0, 64;",
    "ambiguous": "add.u64 d0, d1, d0; add.u64 d0, d0, d2; add.u64 d0, d0, -64;",
    "compressed": "shr.u64 d0, d0, 4; shl.b64 d0, d0, 4; add.u64 d0, d0, d1; add.u64 d0, d0, d2; sub.u64 d0, d0, d1;",
    "halves": "mov.b64 {r0, r1}, d0; cvt.u64.u32 d3, r0; cvt.u64.u32 d4, r1; shl.b64 d4, d4, 32; add.u64 d0, d3, d4;"
    "add.u64 d0, d0, d2;",
    "stored": ".local .u64 cell; st.local.u64 [cell], d0; ld.local.u64 d3, [cell]; add.u64 d0, d3, d2;",
    "selected": "setp.ne.u64 p0, d1, 0; selp.b64 d0, d0, 0, p0; add.u64 d0, d0, d2;",
    "loop": "mov.u32 r0, tid; top: setp.eq.u32 p0, r0, 0; @p0 bra end; add.u64 d0, d0, 4; sub.u32 r0, r0, 1;"
    "bra top; end:",
}


DATA = np.arange(100, 164, dtype=np.uint32)
GIB = 1 << 30

in_both_builds = pytest.mark.parametrize("memcheck", [False, True])


def model_for(memcheck):
    return model() if memcheck else model(memcheck=False)


def read(body, x, y, memcheck, space=""):
    source = text(f"{_BOTH} {body} ld{space}.u32 result, [d0];", "", PARAMETERS)
    return launch(source, x % 2**64, y % 2**64, device=model_for(memcheck))


def rejects(address, why=""):
    return pytest.raises(
        baikal.FaultError,
        match=f"illegal address {address % 2**64:#x}: {why}",
        check=lambda error: error.cause == Cause.UNMAPPED,
    )


@pytest.mark.parametrize(("memcheck", "space"), [(False, ""), (False, ".global"), (True, "")])
@pytest.mark.parametrize("way", WAYS)
def test_a_pointer_reaches_its_data_however_it_is_computed(way, memcheck, space):
    assert read(WAYS[way], model_for(memcheck).allocate(DATA).address, 64, memcheck, space) == [*range(100, 132)]


@in_both_builds
@pytest.mark.parametrize("way", WAYS)
def test_a_pointer_from_outside_the_window_faults_instead_of_aliasing(way, memcheck):
    pointer = model_for(memcheck).allocate(DATA).address + 4 * GIB
    with rejects(pointer, "no memory lies there: 4,29.* bytes after the .*-byte allocation"):
        read(WAYS[way], pointer, 64, memcheck)


_INDEX = "add.u64 d0, d0, d1; add.u64 d0, d0, d2;"
BIASED = {
    "sum": _INDEX,
    "cvta": f"cvta.to.global.u64 d0, d0; {_INDEX}",
    "scaled": f"shr.s64 d1, d1, 2; shl.b64 d1, d1, 2; {_INDEX}",
    "loaded": f".local .u64 at; st.local.u64 [at], d0; ld.local.u64 d0, [at]; cvta.to.global.u64 d0, d0; {_INDEX}",
    "difference": "neg.s64 d1, d1; sub.u64 d0, d0, d1; add.u64 d0, d0, d2;",
}


@pytest.mark.parametrize("bias", [4096, 72_000_000, -4 * GIB, 0x7F00 << 32])
@pytest.mark.parametrize("way", BIASED)
def test_only_the_final_address_has_to_be_valid(way, bias):
    pointer = model(memcheck=False).allocate(DATA).address
    assert read(BIASED[way], pointer - bias, bias, False) == [*range(100, 132)]


@pytest.mark.parametrize("base", [0, 0x5555 << 32])
@pytest.mark.parametrize("way", BIASED)
def test_no_index_carries_a_null_or_host_pointer_into_an_allocation(way, base):
    index = model(memcheck=False).allocate(DATA).address % (4 * GIB)
    with rejects(base + index, "from a null pointer, or one that is not to device memory"):
        read(BIASED[way], base, index, False)


@pytest.mark.parametrize("displacement", [8, -8, 2 * GIB - 4, -2 * GIB])
def test_a_displacement_is_part_of_the_address(displacement):
    body = f"ld.param.u64 d0, [x]; xor.b64 d0, d0, 1; ld.global.u32 result, [d0+{displacement}];"
    source, pointer = text(body, "", PARAMETERS), model().allocate(DATA).address
    assert launch(source, pointer - displacement ^ 1, 0)[0] == 100
    with rejects(displacement):
        launch(source, 1, 0)


@pytest.mark.parametrize("operand", ["{}", "r0"])
def test_a_small_number_is_no_window_offset(operand):
    offset = model().allocate(DATA).address % (4 * GIB)
    with rejects(offset):
        run(f"mov.u32 r0, {offset}; ld.global.u32 result, [{operand.format(offset)}];")


def test_memcheck_catches_an_index_of_4_gib():
    pointer = model().allocate(DATA).address
    with rejects(pointer + 4 * GIB):
        read(BIASED["cvta"], pointer, 4 * GIB, True)


@pytest.mark.parametrize(
    ("index", "is_small"),
    [
        ("mul.wide.s32 d1, i, 4;", True),
        ("mul.wide.u32 d1, i, 1024;", False),
        ("mov.u32 r0, %ctaid.y; shl.b32 r0, r0, 8; add.u32 r0, r0, i; mul.wide.s32 d1, r0, 16;", True),
        ("sub.u32 r0, i, 1; mul.wide.u32 d1, r0, 4;", False),
        ("add.u32 r0, i, -1; mul.wide.u32 d1, r0, 4;", False),
        ("ld.param.u32 r0, [y]; mul.wide.u32 d1, r0, 4;", False),
        ("ld.param.u32 r0, [y]; and.b32 r0, r0, 255; mul.wide.u32 d1, r0, 4;", True),
        ("ld.param.u64 d1, [y];", False),
    ],
)
def test_memcheck_adds_no_code_where_the_index_is_known_to_be_small(index, is_small):
    start = ".reg .b32 i; mov.u32 i, %ctaid.x; mad.lo.u32 i, i, 32, tid; ld.param.u64 d0, [x];"
    source = text(
        f"{start} {index} cvta.to.global.u64 d0, d0; add.u64 d0, d0, d1; ld.u32 result, [d0];", "", PARAMETERS
    )
    for block in (32,), (24,):
        checked, usual = (assemble(source, block=block, variant=ptx.Variant(memcheck=each)) for each in (True, False))
        assert (checked.code == usual.code) == is_small


def test_memcheck_catches_a_small_index_that_would_wrap_round_the_window():
    pointer = model().allocate(DATA).address
    end = (pointer // (4 * GIB) + 1) * 4 * GIB
    with rejects(pointer + 4 * GIB):
        read(f"add.u64 d0, d0, {pointer % (4 * GIB) + 64};", end - 64, 0, True)


def test_memcheck_catches_an_index_that_a_long_grid_takes_to_4_gib():
    pointer, last = model().allocate(DATA).address, 4 * GIB // 16384
    body = f"""ld.param.u64 d0, [x]; mov.u32 r0, %ctaid.x; mul.wide.u32 d1, r0, 16384; add.u64 d0, d0, d1;
        setp.eq.u32 p0, r0, {last}; @p0 ld.u32 result, [d0];"""
    with rejects(pointer + 4 * GIB):
        launch(text(body, "", PARAMETERS), pointer, 0, block=1, grid=last + 1)


def test_a_fault_names_the_nearest_allocation():
    with baikal.Device("model", CONFIG, cached=False) as device:
        pointer = device.allocate(np.zeros(65_536, np.uint8)).address
        with rejects(pointer - 512, f"512 bytes before the 65,536-byte allocation at {pointer:#x}"):
            launch(text("ld.param.u64 d0, [x]; ld.u32 result, [d0+-512];", "", PARAMETERS), pointer, 0, device=device)


def test_a_thread_with_a_bad_pointer_stops_those_that_wait_for_it():
    body = f"""{_BOTH} setp.eq.u32 p0, tid, 7; selp.b64 d0, d1, d0, p0; xor.b64 d0, d0, 1; setp.eq.u32 p1, tid, 7;
        top: ld.u32 result, [d0]; setp.eq.u32 p2, result, 0; selp.u32 r0, 0, 1, p2; vote.sync.any.pred p3, p1, -1;
        @p3 bra top;"""
    with pytest.raises(baikal.FaultError, match=r"address 0x123400005678: .*\n +by thread \(7, 0, 0\)"):
        run(body, "", PARAMETERS, model().allocate(DATA).address ^ 1, 0x1234_0000_5679)


def test_a_null_pointer_that_is_not_used_does_not_fault():
    """Its check is neither hoisted out of the loop nor kept for the load that nothing reads."""
    body = f"""{_BOTH} ld.u32 r0, [d0+4];
        top: setp.eq.u64 p0, d1, 0; @p0 bra end; ld.u32 result, [d0]; sub.u64 d1, d1, 1; bra top; end:"""
    assert launch(text(body, "", PARAMETERS), 0, 0, device=model(memcheck=False)) == [0] * 32


def test_the_fields_of_a_loaded_pointer_share_one_check():
    body = """ld.param.u64 d0, [x]; ld.u64 d0, [d0]; add.u64 d1, d0, 16; ld.u32 r0, [d0+4]; ld.u32 r1, [d1+4];
        add.u32 result, r0, r1;"""
    assert len(assemble(text(body, "", PARAMETERS)).rejections) == 1


_TABLE = """ld.param.u64 d0, [x]; mad.wide.u32 d0, tid, 16, d0; ld.v2.u64 {d0, d1}, [d0];
    top: cvt.u64.u32 d2, result; add.u64 d2, d2, d1; shl.b64 d2, d2, 2; add.u64 d2, d0, d2; ld.u32 r0, [d2+8];
    add.u32 result, result, 1; setp.lt.u32 p0, r0, 104; @p0 bra top; activemask.b32 r0; add.u32 result, result, r0;"""
"""Each thread has a pointer and an index of its own, and counts the words from there until it has read 104."""


def test_some_threads_of_a_warp_may_have_biased_pointers():
    device = model(memcheck=False)
    pointer, biases = device.allocate(DATA).address, [0, 1 << 40, 0, -(1 << 33)] * 8
    table = np.array([(pointer - 4 * bias, bias) for bias in biases], np.int64)
    assert launch(text(_TABLE, "", PARAMETERS), table, 0, device=device) == [3 + 0xFFFFFFFF & 0xFFFFFFFF] * 32
    table[5] = 0, pointer % (4 * GIB) // 4
    with rejects(pointer % (4 * GIB) + 8):
        launch(text(_TABLE, "", PARAMETERS), table, 0, device=device)


def test_an_index_into_a_loaded_pointer_costs_one_branch():
    body = "ld.param.u64 d0, [x]; ld.u64 d0, [d0]; mad.wide.s32 d0, tid, 4, d0; ld.u32 result, [d0];"
    found = opcodes(body, "", PARAMETERS)
    assert found[:3] == ["ld", "setp", "bra"]
    assert found[found.index("call") :][:3] == ["call", "ld", "st"]


@pytest.mark.parametrize("load", ["ld.param.u64 d0, [d0+8];", "add.s64 d0, d0, 12; ld.param.u64 d0, [d0+-4];"])
def test_a_pointer_in_a_structure_of_parameters_needs_no_check(load):
    body = f"mov.b64 d0, view; {load} mad.wide.u32 d0, tid, 4, d0; ld.u32 result, [d0];"
    kernel = assemble(text(body, "", ".param .align 8 .b8 view[16]"))
    assert (kernel.rejections, sorted(kernel.anchors)) == ((), [0, 16])


@pytest.mark.parametrize(("space", "register", "kind"), [("shared", "r", "u32"), ("local", "d", "u64")])
def test_a_pointer_that_steps_below_its_array_compares_as_less(space, register, kind):
    body = f""".{space} .u32 array[4]; mov.{kind} {register}0, array; add.{kind} {register}1, {register}0, 12;
        top: st.{space}.u32 [{register}1], tid; add.u32 result, result, 1; sub.{kind} {register}1, {register}1, 4;
        setp.ge.{kind} p0, {register}1, {register}0; @p0 bra top;"""
    assert run(body) == [4] * 32


def test_a_shared_variable_is_aligned_in_both_its_addresses():
    body = """.shared .b8 first; .shared .align 4096 .b8 tile[16]; st.shared.u8 [first], 0; mov.u32 r0, tile;
        cvta.shared.u64 d0, tile; cvt.u32.u64 r1, d0; or.b32 r0, r0, r1; and.b32 result, r0, 4095;"""
    assert run(body) == [0] * 32


def test_a_pointer_that_is_only_passed_on_keeps_its_high_half():
    body = f"{_BOTH} cvta.to.global.u64 d0, d0; add.u64 d0, d0, d2; mov.b64 {{_, result}}, d0;"
    assert run(body, "", PARAMETERS, 0x1234_FFFF_FFF8, 0)[:4] == [0x1234, 0x1234, 0x1235, 0x1235]


def test_base_index_and_offset_cost_nothing():
    body = "ld.param.u64 d0, [x]; add.s32 r0, tid, 5; mad.wide.s32 d0, r0, 8, d0; ld.u32 result, [d0+4];"
    assert opcodes(body, "", PARAMETERS) == ["ld"]


def test_a_parameter_by_its_address():
    values = np.arange(7, 39, dtype=np.uint32).tobytes()
    start = "mov.b64 d0, table; ld.param.u32 r0, [d0+8];"
    assert opcodes(start + "mov.u32 result, r0;", "", ".param .align 4 .b8 table[128]") == []
    body = start + "mad.wide.u32 d0, tid, 4, d0; ld.param.u32 r1, [d0]; add.u32 result, r0, r1;"
    assert run(body, "", ".param .align 4 .b8 table[128]", values) == [*range(16, 48)]


def test_more_parameters_and_literals_than_the_bank_holds():
    count = 2 * CONSTANT_WORDS
    body = "".join(
        f"ld.param.u32 r0, [table+{4 * n}]; mad.lo.u32 result, result, {1000 + n}, {5000 + n};"
        "xor.b32 result, result, r0;"
        for n in range(count)
    )
    body += "ld.param.u64 d0, [last]; ld.global.u32 r0, [d0]; add.u32 result, result, r0;"
    expected = 0
    for n in range(count):
        expected = (expected * (1000 + n) + 5000 + n ^ n) % 2**32
    arguments = np.arange(count, dtype=np.uint32).tobytes(), np.uint32([1])
    assert run(body, "", f".param .u32 table[{count}], .param .u64 last", *arguments)[0] == expected + 1


def test_more_variables_than_the_bank_holds():
    count = CONSTANT_WORDS + 20
    variables = "".join(f".global .u32 v{n} = {n * n};" for n in range(count))
    body = "".join(f"ld.global.u32 r0, [v{n}]; add.u32 result, result, r0;" for n in range(count))
    assert launch(text(body, variables), device=model(memcheck=False))[0] == sum(n * n for n in range(count))


def test_dynamic_shared_memory_follows_the_static():
    """The addresses of shared variables start at 1024."""
    before = ".extern .shared .align 32 .b8 dynamic[]; .shared .b8 unused[100];"
    source = text(".shared .b8 few[3]; st.shared.u8 [few], 1; mov.u32 result, dynamic;", before)
    assert launch(source)[0] - 1024 == assemble(source).shared_bytes == 32


@pytest.mark.parametrize("shape", [(5, 3, 7), (32, 2, 2), (1, 1, 64), (33, 31, 1), (1024, 1, 1)])
@pytest.mark.parametrize("known", [True, False])
def test_thread_indices(shape, known):
    body = """mov.u32 r0, %tid.y; mov.u32 r1, %tid.z; mad.lo.u32 result, r1, 1024, r0;
        mad.lo.u32 result, result, 1024, tid;
        mad.lo.u32 r0, r1, %ntid.y, r0; mad.lo.u32 tid, r0, %ntid.x, tid;"""
    expected = [z << 20 | y << 10 | x for z, y, x in np.ndindex(shape[::-1])]
    # A cooperative launch takes the code that suits any block.
    assert launch(text(body), block=shape, cooperative=not known) == expected
