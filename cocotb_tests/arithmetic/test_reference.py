"""The benches' reference against NVIDIA's recordings, for the floating-point forms that are one instruction."""

import re

import numpy as np
import pytest

from baikal.arch.isa import Op
from baikal.arch.modifiers import Rounding
from baikal.arch.opcodes import OPCODES
from cocotb_tests.arithmetic.reference import expected
from tests.instructions import recordings

_DIRECTED = r"(\.(?P<rounding>r[nzmp]))?"
_WHOLE = r"\.(?P<rounding>r[nzmp])i(?P<ftz>\.ftz)?"
_FLOAT = _DIRECTED + r"(?P<ftz>\.ftz)?(?P<sat>\.sat)?(?P<nan>\.NaN)?\.f32"
FORMS = {
    "(add|(?P<neg_c>sub))" + _FLOAT: Op.FADD,
    "mul" + _FLOAT: Op.FMUL,
    "fma" + _FLOAT: Op.FMA,
    "min" + _FLOAT: Op.FMIN,
    "max" + _FLOAT: Op.FMAX,
    rf"cvt{_DIRECTED}\.f32\.(u|(?P<signed>s))32": Op.I2F,
    rf"cvt{_WHOLE}\.(u|(?P<signed>s))32\.f32": Op.F2I,
    rf"cvt{_WHOLE}\.f32\.f32": Op.FRND,
    rf"cvt{_DIRECTED}(?P<ftz>\.ftz)?\.(?P<bf16>b)?f16\.f32": Op.F2H,
    r"cvt\.f32\.f16": Op.H2F,
}


@pytest.mark.parametrize(("pattern", "op"), FORMS.items(), ids=[op.name for op in FORMS.values()])
def test_reference_gives_the_recorded_bits(pattern, op):
    family = "convert" if pattern.startswith("cvt") else "f32"
    matches = [match for name in recordings.names(family) if (match := re.fullmatch(pattern, name))]
    assert matches
    for match in matches:
        given = {key: text for key, text in match.groupdict().items() if text}
        fields = {key: Rounding[text.upper()] if key == "rounding" else 1 for key, text in given.items()}
        inputs, (want,) = recordings.recorded(family, match[0])
        modifiers = np.full_like(want, OPCODES[op].modifiers.const(fields).as_bits())
        got = expected(op, modifiers, **dict(zip(OPCODES[op].fields[1:], inputs)))["d"]
        np.testing.assert_array_equal(got, want, match[0])
