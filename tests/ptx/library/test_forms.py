"""Every spelling that the library claims assembles, what it does not claim is refused, and the hot forms stay short."""

import itertools
import random

import numpy as np
import pytest

from baikal import ptx
from baikal.ptx.library.forms import FORMS
from baikal.ptx.syntax import TYPE_BITS
from tests.ptx.library.kernels import evaluate
from tests.ptx.library.test_float_units import WITH, WITHOUT, device
from tests.ptx.running import CONFIG

VECTOR = "{x, x, x, x}"
SPELLED_OPERANDS = {"[a]": "[x]", "[d]": "[x]", "p": "p", "d|p": "x|p", "lut": "0x96", "size": "16", "q": "p", "N": "0"}
SPELLED_OPERANDS |= {"[a, b]": f"[x, {VECTOR}]", "[a, c]": f"[x, {VECTOR}]", "dPdx": VECTOR, "dPdy": VECTOR}
WITH_FRAGMENTS = ("ldmatrix", "mma", "wmma")
"""Their operands depend on their modifiers. The recordings and `test_wmma.py` cover them."""


def assemble(statement):
    """`x` has 64 bits, of which an instruction takes as many as it needs."""
    text = f"""
        .version 9.0
        .target sm_87
        .entry test(.param .u64 at)
        {{
            .reg .b64 x; .reg .pred p, q;
            ld.param.u64 x, [at]; ld.u64 x, [x]; setp.eq.u64 p, x, 0;
            {statement};
            @p st.u64 [x], x;
        }}
    """
    return ptx.assemble(ptx.link([ptx.Source("test.ptx", text)]), "test", CONFIG, (32, 1, 1))


def spell(form, modifiers):
    operands = [SPELLED_OPERANDS.get(operand, "x") for operand in form.operands if not operand.endswith("?")]
    if vector := next((int(each[1]) for each in modifiers if each in ("v2", "v4")), 0):
        operands[form.opcode == "sust"] = "{" + ", ".join("x" * vector) + "}"
    if form.opcode.startswith(("set", "bar")) and form.operands[-1] == "c":
        operands[-1] = "p"
    if form.opcode == "setp" and {"f16x2", "bf16x2"} & set(modifiers):
        operands[0] = "p|q"
    if form.opcode.startswith("v") and {"add", "min", "max"} & set(modifiers) and len(operands) == 3:
        operands.append("x")
    return ".".join([form.opcode, *modifiers]) + " " + ", ".join(operands)


def spellings(form, draw):
    """Every choice of every modifier comes up, but not with every other."""
    slots = [draw.sample(choices + [""] * optional, len(choices) + optional) for choices, optional in form.slots]
    for _, *modifiers in zip(range(max(map(len, slots), default=1)), *map(itertools.cycle, slots)):
        yield spell(form, [modifier for modifier in modifiers if modifier])


@pytest.mark.parametrize("limit", [1, pytest.param(len(TYPE_BITS), marks=pytest.mark.full)])
def test_every_form_assembles(limit):
    """`limit` spellings of each form. The greater one is all of them: no modifier has more choices than that."""
    draw = random.Random(1)
    for form in (each for each in FORMS if each.opcode not in WITH_FRAGMENTS):
        for statement in itertools.islice(spellings(form, draw), limit):
            assert assemble(statement).code, statement


@pytest.mark.parametrize(
    "statement",
    [
        "add.sat.bf16 x, x, x",
        "cvt.rn.f32.f16 x, x",
        "cp.async.cg.shared.global [x], [x], 8",
        "div.f64 x, x, x",
        "lop3.b32 x, x, x, x, x",
        "setp.eq.f16x2 p, x, x",
        "tex.2dms.v4.s32.s32 {x, x, x, x}, [x, {x, x, x, x}]",
        "tex.2d.v4.f32.f32 {x, x, x, x}, [x, {x, x}], x",
        "tex.1d.v4.f32.f32 {x, x, x, x}, [x, x, {x}]",
        "vadd.u32.u32.u32 x, x.b4, x",
        "vadd4.u32.u32.u32 x.h0, x, x, x",
        "vmad.u32.u32.u32.po x, -x, x, x",
    ],
)
def test_near_misses_are_refused_by_name(statement):
    with pytest.raises(ptx.UnsupportedError, match=f"test.ptx:8: {statement.split()[0]} "):
        assemble(statement)


COSTS = {
    "div.u32": ("u4", 2, 15),
    "div.s32": ("u4", 2, 23),
    "div.u64": ("u8", 2, 83),
    "div.rn.f32": ("f4", 2, 11),
    "sqrt.rn.f32": ("f4", 1, 6),
    "fma.rn.f16x2": ("f4", 3, 18),
    "add.rn.f64": ("f8", 2, 72),
    "mul.rn.f64": ("f8", 2, 51),
    "fma.rn.f64": ("f8", 3, 89),
    "div.rn.f64": ("f8", 2, 82),
    "sqrt.rn.f64": ("f8", 1, 75),
}
"""The operands' type, their number, and the instructions that a warp executes, as in docs/design/library.md."""
WITH_UNITS = {"fma.rn.f16x2": 2, "add.rn.f64": 1, "mul.rn.f64": 1, "fma.rn.f64": 1, "div.rn.f64": 28, "sqrt.rn.f64": 23}


@pytest.mark.parametrize("name", COSTS)
def test_cost(name):
    (dtype, count, quoted), draw = COSTS[name], np.random.default_rng(1)
    inputs = list(draw.uniform(1, 100, (count, 256)).astype(dtype))
    if count > 1 and dtype[0] == "f":
        inputs[0] *= draw.choice([-1, 1], 256)
    operands = ", ".join(f"$i{k}" for k in range(count))
    keep = "".join(f"st.volatile.global.b{8 * int(dtype[1])} [place], $i{k};" for k in range(count))
    for config, most in (WITHOUT, quoted), (WITH, WITH_UNITS.get(name, quoted)):
        bodies = f"{name} $o0, {operands};", ""
        costs = [evaluate(keep + body, inputs, [dtype], device=device(config)).warp_instructions for body in bodies]
        assert costs[0] - costs[1] <= 1.1 * most


def test_control_of_dependent_launches_has_nothing_to_do():
    assert assemble("griddepcontrol.wait; griddepcontrol.launch_dependents").code == assemble("mov.b64 x, x").code
