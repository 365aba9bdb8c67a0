"""Compares cuBLAS's products of random shapes with NumPy's.

    baikal run python random_products.py TYPE SEED [CUDA_MAJOR]

Shapes, steps and addresses are multiples of a grain of 1, 2, 4 or 16 elements, since the library picks its kernel by
them. The elements are small whole numbers, so every result is exact, and what lies between the columns must not change.
"""

import ctypes
import sys
from ctypes import byref, c_longlong, c_size_t, c_void_p

import numpy as np

TYPES = {  # the factors, the result and alpha, each with its cudaDataType; and the cublasComputeType_t
    "f32": ((np.float32, 0), (np.float32, 0), np.float32, 68),
    "tf32": ((np.float32, 0), (np.float32, 0), np.float32, 77),
    "f16": ((np.float16, 2), (np.float32, 0), np.float32, 68),
    "s8": ((np.int8, 3), (np.int32, 10), np.int32, 72),
    "f64": ((np.float64, 1), (np.float64, 1), np.float64, 70),
    "c32": ((np.complex64, 4), (np.complex64, 4), np.complex64, 68),
}
ANY = 33, 150
BYTES = [  # the operations, the grain, and the ranges of n and k. With the wide INT8 unit, all reach `drain_by_rows`
    (0, 0, 1, (33, 48), (33, 64)),  # the lowest tile, whose few threads must load lines of 128 single bytes
    (1, 0, 1, (33, 48), (65, 96)),  # the same with a slab of 96 terms, and lines of as many
    (0, 1, 2, (97, 144), (65, 96)),  # the largest tile
    (1, 1, 4, (145, 200), (129, 200)),  # two tiles down, and several slabs
]
CUDA = sys.argv[3] if len(sys.argv) > 3 else 13
runtime, cublas = ctypes.CDLL(f"libcudart.so.{CUDA}"), ctypes.CDLL(f"libcublas.so.{CUDA}")


def address(array):
    return array.ctypes.data_as(c_void_p)


class Batch:
    """Column-major matrices with gaps between them, on the host and on the device."""

    def __init__(self, random, dtype, count, rows, columns, grain):
        self.ld = rows + grain * int(random.integers(3))
        self.step, skipped = self.ld * columns + grain * int(random.integers(3)), grain * int(random.integers(2))
        real, imaginary = random.integers(-3, 4, (2, skipped + count * self.step))
        self.whole = (real + 1j * imaginary if np.issubdtype(dtype, np.complexfloating) else real).astype(dtype)
        strides = [self.whole.itemsize * step for step in (self.step, 1, self.ld)]
        self.matrices = np.lib.stride_tricks.as_strided(self.whole[skipped:], (count, rows, columns), strides)
        self.base = c_void_p()
        assert runtime.cudaMalloc(byref(self.base), c_size_t(self.whole.nbytes)) == 0
        assert runtime.cudaMemcpy(self.base, address(self.whole), c_size_t(self.whole.nbytes), 1) == 0
        self.pointer = c_void_p(self.base.value + skipped * self.whole.itemsize)

    def arguments(self, code):
        return self.pointer, code, self.ld, c_longlong(self.step)

    def under(self, operation):
        exact = self.matrices.astype(np.complex128)
        return (exact, exact.mT, exact.mT.conj())[operation]

    def on_device(self):
        copy = np.empty_like(self.whole)
        assert runtime.cudaMemcpy(address(copy), self.base, c_size_t(copy.nbytes), 2) == 0
        return copy


def check(handle, name, random, transa, transb, grain, ranges=(ANY, ANY, ANY), *, is_vector=False):
    (factor, factor_code), (result, result_code), scale, compute = TYPES[name]
    m, n, k = (grain * int(random.integers(*each) // grain + 1) for each in ranges)
    n, count = 1 if is_vector else n, int(random.integers(1, 3))
    a = Batch(random, factor, count, *((k, m) if transa else (m, k)), grain)
    b = Batch(random, factor, count, *((n, k) if transb else (k, n)), grain)
    c = Batch(random, result, count, m, n, grain)
    alpha, beta = (np.array(each, scale) for each in [(1, 0), (2, -1)][random.integers(2)])
    print(f"{name}: {count} of {m} x {n} x {k}, operations {transa} and {transb}, grain {grain}, alpha {alpha}")
    status = cublas.cublasGemmStridedBatchedEx(
        *(handle, transa, transb, m, n, k, address(alpha), *a.arguments(factor_code), *b.arguments(factor_code)),
        *(address(beta), *c.arguments(result_code), count, compute, -1),
    )
    assert status == 0
    want = alpha * a.under(transa) @ b.under(transb) + beta * c.under(0)
    c.matrices[:] = want if np.iscomplexobj(c.whole) else want.real
    np.testing.assert_array_equal(c.on_device(), c.whole)


def main(name, seed):
    handle, random = c_void_p(), np.random.default_rng(int(seed))
    assert cublas.cublasCreate_v2(byref(handle)) == 0
    grains = random.permutation([4, 4, 16, 16] if name == "s8" else [1, 2, 16, 16]).tolist()
    for (transa, transb), grain in zip([(0, 0), (1, 0), (0, 2), (2, 1)], grains):
        check(handle, name, random, transa, transb, grain)
    for transa, grain in zip((0, 2), grains):
        check(handle, name, random, transa, 0, grain, is_vector=True)
    for transa, transb, grain, n, k in BYTES if name == "s8" else ():
        check(handle, name, random, transa, transb, grain, (ANY, n, k))
    print("all agree")


if __name__ == "__main__":
    main(*sys.argv[1:3])
