"""Pointers as window offsets, parameters, and the constant bank."""

import numpy as np
import pytest

from baikal import ptx
from baikal.arch.faults import Cause
from baikal.arch.isa import CONSTANT_WORDS
from tests.ptx.running import assemble, faults, launch, model, opcodes, run, text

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


def read(way, space, distance):
    pointer = model().allocate(np.arange(100, 164, dtype=np.uint32)).address + distance
    return run(f"{_BOTH} {WAYS[way]} ld{space}.u32 result, [d0];", "", PARAMETERS, pointer, 64)


@pytest.mark.parametrize("space", ["", ".global"])
@pytest.mark.parametrize("way", WAYS)
def test_a_pointer_reaches_its_data_however_it_is_computed(way, space):
    assert read(way, space, 0) == [*range(100, 132)]


@pytest.mark.parametrize("space", ["", ".global"])
@pytest.mark.parametrize("way", WAYS)
def test_a_pointer_from_outside_the_window_faults_instead_of_aliasing(way, space):
    with faults(Cause.UNMAPPED):
        read(way, space, 1 << 32)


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
    names = [f"v{n}" for n in range(CONSTANT_WORDS + 1)]
    body = "".join(f"st.global.u32 [{name}], tid;" for name in names)
    with pytest.raises(ptx.LimitError, match="257 variables and strings are named; this kernel has room for 254"):
        assemble(text(body, f".global .u32 {', '.join(names)};"))


def test_dynamic_shared_memory_follows_the_static():
    before = ".extern .shared .align 32 .b8 dynamic[]; .shared .b8 unused[100];"
    source = text(".shared .b8 few[3]; st.shared.u8 [few], 1; mov.u32 result, dynamic;", before)
    assert launch(source)[0] == assemble(source).shared_bytes == 32


@pytest.mark.parametrize("shape", [(5, 3, 7), (32, 2, 2), (1, 1, 64), (33, 31, 1), (1024, 1, 1)])
@pytest.mark.parametrize("known", [True, False])
def test_thread_indices(shape, known):
    body = """mov.u32 r0, %tid.y; mov.u32 r1, %tid.z; mad.lo.u32 result, r1, 1024, r0;
        mad.lo.u32 result, result, 1024, tid;
        mad.lo.u32 r0, r1, %ntid.y, r0; mad.lo.u32 tid, r0, %ntid.x, tid;"""
    expected = [z << 20 | y << 10 | x for z, y, x in np.ndindex(shape[::-1])]
    # A cooperative launch takes the code that suits any block.
    assert launch(text(body), block=shape, cooperative=not known) == expected
