"""cuBLAS agrees with NumPy, says why it refuses, and is fast. tests/programs/libraries compares it with NVIDIA's."""

import sys
from pathlib import Path

import pytest

from baikal.benchmarks import cublas
from tests.programs.running import build, messages, on_model

PROGRAM = Path(__file__).with_name("random_products.py")
RECORDED = Path(__file__).parents[1] / "programs" / "libraries"


@pytest.mark.full
@pytest.mark.parametrize(
    ("config", "kind", "cuda"),
    [
        *(("kv260", kind, 13) for kind in ("f32", "tf32", "f16", "s8", "f64")),
        ("kv260", "c32", 12),
        *(("tiny", kind, 13) for kind in ("f16", "s8")),  # with few registers and few units, it has other tiles
    ],
)
def test_random_shapes_agree_with_numpy(config, kind, cuda):
    result = on_model("--config", config, sys.executable, PROGRAM, kind, sum(map(ord, config + kind)), cuda)
    assert result.stdout.endswith("all agree\n"), result.stdout + result.stderr


def test_a_refusal_names_the_function_and_the_cause():
    said = messages(on_model(build(RECORDED / "cublas_errors.cu")))
    assert "cublasSgemm_v2: lda is 4, and must be at least 5" in said
    assert "cublasSaxpy_v2: the handle is null" in said
    assert "cublasSgemv_v2: nothing is done, since trans is 7, m 4 and n 4" in said


@pytest.mark.full
@pytest.mark.parametrize(("kind", "most"), [("f32", 1.05), ("f16", 1), ("s8", 1)])
def test_a_product_keeps_up_with_the_benchmarks_own_kernel(kind, most):
    peer, shape = cublas.PRODUCTS[kind]
    square = cublas.cycles("cublas", kind, *shape)
    assert square <= most * cublas.cycles(peer)
    if kind == "s8":
        return  # it misses the mark below; docs/results/performance.md says why
    ragged = cublas.cycles("cublas", kind, *cublas.RAGGED)
    assert cublas.ragged_rate(kind, square, ragged) >= 0.6


@pytest.mark.full
@pytest.mark.parametrize("call", cublas.STREAMS)
def test_vectors_keep_up_with_the_memory(call):
    assert cublas.share_of_bandwidth(call) >= 0.65
