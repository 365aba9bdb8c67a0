"""The programs and the instruction forms give NVIDIA's results whatever the memory's timing and the power-up state."""

import pytest

from tests.instructions.families import FAMILIES
from tests.instructions.test_recordings import check_program
from tests.programs.test_programs import PROGRAMS, case, check

DRAWS = range(3)
"""Added to `--seed`."""
LONG = ("api/many_calls", "libraries/cublas_products", "libraries/cublas_solvers")
"""Each takes a minute or more, so it runs under one seed."""


@pytest.fixture
def memory(draw, pytestconfig):
    return f"--memory=random:{pytestconfig.option.seed + draw}"


@pytest.mark.parametrize(
    ("name", "draw"),
    [
        case(name, draw, quick=(name, draw) == ("core/sgemm_tiled", 0))
        for name in PROGRAMS
        for draw in (DRAWS[:1] if name in LONG else DRAWS)
    ],
)
def test_program(name, memory):
    check(name, memory)


@pytest.mark.full
@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("family", FAMILIES)
def test_family(family, memory):
    check_program(family, list(FAMILIES[family]()), "rtl", memory)
