"""Several texts as one module, as after -rdc=true."""

import struct

import pytest

from baikal import ptx
from tests.ptx.running import HEADER, assemble, launch, text

DECLARED = ".extern .func (.reg .b32 y) scaled(.reg .b32 x);"
CALLER = text("call (result), scaled, (tid);", DECLARED)


def scaled(linkage, factor):
    return f"{HEADER}{linkage} .func (.reg .b32 y) scaled(.reg .b32 x) {{ mul.lo.u32 y, x, {factor}; }}"


def test_a_visible_definition_wins_over_a_weak_one():
    assert launch(CALLER, linked=[scaled(".weak", 2), scaled(".visible", 3)])[5] == 15


def test_two_visible_definitions():
    with pytest.raises(ptx.LinkError, match=r"c\.ptx:4: scaled is also defined in b\.ptx"):
        assemble(CALLER, scaled(".visible", 2), scaled(".visible", 3))


def test_a_private_function_is_not_found_from_outside():
    with pytest.raises(ptx.LinkError, match=r"a\.ptx:6: scaled is called but not defined \(in kernel test\)"):
        assemble(CALLER, scaled("", 2))


def test_an_undefined_variable():
    with pytest.raises(ptx.LinkError, match="table is declared but not defined"):
        assemble(text("ld.global.u32 result, [table];", ".extern .global .u32 table;"))


def test_private_variables_of_one_name_stay_apart():
    first = text("ld.const.u32 r0, [$str]; call (result), scaled, (r0);", DECLARED + ".const .u32 $str = 6;")
    second = scaled(".global .u32 $str = 7; .visible", "x").replace(
        "mul.lo.u32 y, x,", "ld.u32 y, [$str]; mul.lo.u32 y, y,"
    )
    assert launch(first, linked=[second])[0] == 42


def test_initialisers_with_addresses():
    variables = ".global .f32 x[2][2] = {{1.5}, {0f40000000, -2}}; .global .u64 pointers[] = {generic(x) + 8, 5};"
    module = ptx.link([ptx.Source("a", HEADER + variables)])
    assert module.variables["x"].image(int) == struct.pack("<4f", 1.5, 0, 2, -2)
    assert module.variables["pointers"].image({"x": 0x7F00_0000_1000}.get) == struct.pack("<2Q", 0x7F00_0000_1008, 5)
