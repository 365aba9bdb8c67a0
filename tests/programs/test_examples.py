"""Every example passes its own check."""

from pathlib import Path

import pytest

from tests.programs.running import baikal

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.cu"))


@pytest.mark.full
@pytest.mark.parametrize("device", ["model", "rtl"])
@pytest.mark.parametrize("source", EXAMPLES, ids=lambda source: source.stem)
def test_example(source, device):
    result = baikal("run", "--device", device, source)
    assert result.returncode == 0, result.stderr
    assert "PASS" in result.stdout
