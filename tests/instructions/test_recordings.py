"""Every form gives what NVIDIA silicon gave."""

import re
from pathlib import Path

import numpy as np
import pytest

from baikal.support import cache
from tests.instructions.families import FAMILIES, TARGETS
from tests.instructions.generate import program
from tests.instructions.recordings import recorded
from tests.instructions.tables import PRED
from tests.programs.running import baikal, build
from tests.ptx.library.kernels import PREDICATE, assert_same, evaluate

GOLDEN = Path(__file__).parent / "golden"
QUICK_STRIDE = 4


def needs_only_ptx(form):
    return not (form.setup or form.guard)


def check_without_nvcc(family, form):
    """Stricter than the programs: a NaN's bits count too, and so does division by zero."""
    inputs, expected = recorded(family, form.name)
    inputs = [column.astype(bool if t is PRED else f"u{t.size}") for column, t in zip(inputs, form.table.columns)]
    found = evaluate(form.ptx, inputs, [PREDICATE if t is PRED else f"u{t.size}" for t in form.results]).results
    for got, want in zip(found, expected):
        assert_same(form.name, inputs, got.astype(np.uint64), want.astype(np.uint64))


@pytest.mark.parametrize("start", [0, *(pytest.param(k, marks=pytest.mark.full) for k in range(1, QUICK_STRIDE))])
@pytest.mark.parametrize("family", [family for family in FAMILIES if family != "memory"])
def test_forms_on_the_model(family, start):
    forms = [form for form in FAMILIES[family]() if needs_only_ptx(form)][start::QUICK_STRIDE]
    assert forms
    for form in forms:
        check_without_nvcc(family, form)


def check_program(family, forms, device, *options):
    """The compiler's cache goes by path, so the source is kept in the cache too: then all tests share one build."""
    name, text = f"{family}.cu", program(family, forms)
    source = cache.cached("forms", [name, text], lambda folder: (folder / name).write_text(text), doing="") / name
    flags = [f"-{option}=compute_{TARGETS[family]}" for option in ("arch", "code") if family in TARGETS]
    result = baikal("run", "--device", device, *options, build(source, *flags), "check", GOLDEN / f"{family}.bin")
    count = len(forms)
    assert (result.returncode, result.stdout) == (0, f"{count} of {count} forms match\n"), result.stderr


@pytest.mark.full
@pytest.mark.parametrize("device", ["model", "rtl"])
@pytest.mark.parametrize("family", FAMILIES)
def test_family(family, device):
    check_program(family, list(FAMILIES[family]()), device)


@pytest.mark.parametrize(
    ("family", "device", "names"),
    [
        ("f64", "rtl", r"(fma|div|sqrt)\.rn\.f64"),
        ("memory", "rtl", r"atom.*add\.f32|cp.*16.*"),
    ],
)
def test_sample(family, device, names):
    forms = [form for form in FAMILIES[family]() if re.fullmatch(names, form.name)]
    check_program(family, forms, device)
