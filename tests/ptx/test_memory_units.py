"""`ldmatrix` and float atomics give NVIDIA's bits with their units and without, and are illegal without."""

import re

import numpy as np
import pytest

import baikal
from baikal.arch import encoding
from baikal.arch.config import PRESETS
from baikal.arch.faults import Cause
from baikal.arch.isa import Op
from baikal.arch.modifiers import Atomic
from baikal.ptx import assembler
from tests.instructions.families import FAMILIES
from tests.instructions.test_recordings import check_program
from tests.ptx.running import assemble, faults, text

WITH, WITHOUT = PRESETS["kv260"], PRESETS["tiny"]
TILE = ".shared .align 16 .b8 tile[1024];"
MATRICES = """
    mov.u32 r0, tile; mad.lo.u32 r0, tid, 16, r0;
    ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {r1, result}, [r0 + 512];
"""
SUM = "atom.shared.add.f32 result, [tile], 0f3f800000;"


@pytest.mark.full
@pytest.mark.parametrize("device", ["model", "rtl"])
@pytest.mark.parametrize(
    ("family", "names"),
    [("matrix", r"ldmatrix.*"), ("memory", r"(atom|red).*add\.f32.*"), ("rare", r"atom.*add\.f32.*")],
)
def test_the_recordings_without_the_units(family, names, device):
    """With them, tests/instructions runs these forms among the rest of their families."""
    forms = [form for form in FAMILIES[family]() if re.fullmatch(names, form.name)]
    assert forms
    check_program(family, forms, device, "--config", str(WITHOUT))


def accesses(body, config):
    code = encoding.decode(assemble(text(body, TILE), config=config).code)
    return [each for each in code if Op.LD <= each.op < Op.BRA and each.op != Op.ST]


def test_with_its_unit_each_is_one_instruction():
    [load], [atomic] = accesses(MATRICES, WITH), accesses(SUM, WITH)
    assert (load.op, load.modifiers["transposed"], load.immediate) == (Op.LDM, 1, 512)
    assert (atomic.op, atomic.modifiers["atomic"]) == (Op.ATOM, Atomic.FADD)


@pytest.mark.parametrize("body", [MATRICES, SUM], ids=["ldm", "fadd"])
@pytest.mark.parametrize("kind", ["model", pytest.param("rtl", marks=pytest.mark.full)])
def test_without_its_unit_each_is_illegal_and_not_emitted(kind, body, monkeypatch):
    results = np.zeros(32, "u4")
    with baikal.Device(kind, WITHOUT, cached=False) as device:
        device.load_ptx(text(body, TILE))["test"](results, block=32)
        target_for, units = assembler.target_for, WITH.units
        monkeypatch.setattr(assembler, "target_for", lambda *given: target_for(*given)._replace(units=units))
        with faults(Cause.ILLEGAL_INSTRUCTION):
            device.load_ptx(text(body + "add.u32 result, result, 1;", TILE))["test"](results, block=32)
