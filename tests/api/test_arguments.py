"""What a kernel can be given, and what it is told when it cannot."""

import re

import numpy as np
import pytest

import baikal

X = np.arange(8, dtype=np.float32)
LINE = np.array((2.0, -3), np.dtype([("slope", "f4"), ("offset", "i2")], align=True))[()]


def read_only(array):
    array.flags.writeable = False
    return array


def test_arrays_numbers_and_structures(module):
    to = np.zeros((2, 4), np.float32)
    module["scale"](to, read_only(X.copy()), 3, np.int32(7), block=32)
    assert to.ravel().tolist() == [0, 3, 6, 9, 12, 15, 18, 0]

    point = np.complex64([5])
    module["apply"](LINE, point, 200, True, block=1)
    assert point.tolist() == [5 - 1400j]

    anything = np.array(0, np.int32)
    module["untyped"](anything, -5, block=1)
    assert anything == -5
    module["scale"](X[:0], None, 1.0, 0, block=1)


def test_views_that_overlap_do_so_on_the_device(module):
    x = X.copy()
    module["scale"](x, read_only(x[:]), 2.0, 8, block=8)
    module["scale"](x[4:], x, -1.0, 2, block=8)
    assert x.tolist() == [0, 2, 4, 6, 0, -2, 12, 14]


def test_arrays_larger_than_staging(gpu):
    contents = np.arange(9 << 20, dtype=np.uint32)
    buffer = gpu.allocate(contents)
    assert np.array_equal(buffer.read(), contents)
    buffer.free()


def test_a_buffer_stays_on_the_device(gpu, module):
    buffer = gpu.allocate(X.reshape(2, 4).T)
    module["scale"](buffer, buffer, 2.0, 8, block=8)
    module["scale"](buffer.address + 4, buffer.address + 4, 10.0, 1, block=1)
    assert buffer.read().tolist() == [[0, 80], [2, 10], [4, 12], [6, 14]]
    buffer.write(X)
    assert buffer.read().ravel().tolist() == X.tolist()
    with pytest.raises(baikal.ArgumentError, match=r"a buffer of float32 \(4, 2\) cannot take int32 \(8,\)"):
        buffer.write(X.astype(np.int32))
    buffer.free()
    buffer.free()
    with pytest.raises(baikal.ArgumentError, match="the buffer has been freed"):
        module["scale"](buffer, X, 1.0, 8, block=8)


def test_names_shapes_and_shared_memory(module):
    assert "shapes::fill<double, 2>(double*)" in module.kernels
    to = np.zeros((2, 2, 3, 4))
    module["shapes::fill<double, 2>"](to, grid=(1, 2), block=(4, 3, 2), shared_bytes=50 << 10)
    assert (to == 2).all()
    assert module["_Z5countv"].name == module["count()"].name == "count"
    with pytest.raises(baikal.ArgumentError, match=r"fill may mean shapes::fill<.*\) or shapes::fill<"):
        module["fill"]
    with pytest.raises(baikal.ArgumentError, match=r"the module has no kernel scal; it has .*count\(\)"):
        module["scal"]


@pytest.mark.parametrize(
    ("kernel", "arguments", "message"),
    [
        ("scale", (X, X, 1.0), "scale takes 4 arguments (float*, float const*, float, int), but was given 3"),
        ("scale", (X, np.zeros(8), 1.0, 8), "argument 2 (float const*) of scale needs an array of float32, not of f"),
        ("scale", (X.view(np.int32), X, 1.0, 8), "needs an array of float32, not of int32"),
        ("scale", (X, X[::2], 1.0, 4), "argument 2 (float const*) of scale is not C-contiguous"),
        ("scale", (X, X.astype(">f4"), 1.0, 8), "has the dtype >f4, which the device cannot read"),
        ("scale", (read_only(X + 1), X, 1.0, 8), "argument 1 (float*) of scale is a read-only array, but the kernel"),
        ("scale", (X, [1.0], 1.0, 1), "cannot be a list"),
        ("scale", (8, X, 1.0, 1), "is a pointer, but was given the number 8"),
        ("scale", (X, X, X, 1), "argument 3 (float) of scale is no pointer"),
        ("scale", (X, X, 1e39, 1), "cannot hold 1e+39"),
        ("scale", (X, X, np.float64(1), 1), "has 4 bytes, but the float64 given for it has 8"),
        ("scale", (X, X, np.int32(1), 1), "argument 3 (float) of scale cannot be a int32"),
        ("scale", (X, X, 1.0, 1.5), "argument 4 (int) of scale cannot be the float 1.5"),
        ("scale", (X, X, 1.0, 1 << 31), "cannot hold 2147483648"),
        ("poke", (np.int32([0]), np.int32([0])), "argument 2 (long long) of poke is no pointer"),
        ("apply", (LINE, X, -1, True), "argument 3 (unsigned char) of apply cannot hold -1"),
        ("apply", (b"short!", X, 1, True), "argument 1 (Line) of apply has 8 bytes, but the bytes given for it has 6"),
        ("apply", (X, X, 1, True), "argument 1 (Line) of apply is no pointer"),
        ("untyped", (X, 1 << 32), "argument 2 (.u32) of untyped cannot hold 4294967296"),
        ("untyped", (np.array([None]), 1), "has the dtype object"),
    ],
)
def test_a_wrong_argument_is_named(module, kernel, arguments, message):
    with pytest.raises(baikal.ArgumentError, match=re.escape(message)):
        module[kernel](*arguments, block=8)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"block": 0}, "block must be a whole number from 1 on, not 0"),
        ({"block": 1, "grid": 8 / 2}, "grid must be a whole number from 1 on, not 4.0"),
        ({"block": (1, 1, 1, 1)}, "block must have 1 to 3 dimensions, not 4"),
        ({"block": 2048}, "does not have 1 to 1024 threads"),
        ({"block": 1, "shared_bytes": 1 << 20}, "it needs 1,048,576 bytes of shared memory"),
        ({"block": 1, "grid": 1000, "cooperative": True}, "only 16 of its blocks fit at once"),
    ],
)
def test_a_launch_that_cannot_be_costs_nothing(gpu, module, shape, message):
    kept = gpu.allocate(X)
    with pytest.raises(baikal.ArgumentError, match=re.escape(message)):
        module["scale"](kept, X, 0.0, 8, **shape)
    assert kept.read().tolist() == X.tolist()
