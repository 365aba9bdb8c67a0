from pathlib import Path

import pytest

from tests.programs.running import RECORDED_FLAGS, baikal, build, on_model


@pytest.fixture(scope="module")
def program():
    return build(Path(__file__).with_name("programs") / "grid_barrier.cu", *RECORDED_FLAGS, "-rdc=true")


def test_no_thread_passes_before_all_have_arrived(program):
    assert baikal("run", "--device", "rtl", program).stdout == "720 arrived, 0 early\n"


def test_it_traps_outside_a_cooperative_launch(program):
    assert on_model(program, "ordinary").stdout == "cudaErrorLaunchFailure\n"
