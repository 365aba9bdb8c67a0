"""Runs under `baikal run`: cuFFT against NumPy, on shapes drawn from the seed and the count that the arguments give."""

import ctypes
import math
import random
import sys

import numpy as np

runtime, cufft = ctypes.CDLL("libcudart.so.13"), ctypes.CDLL("libcufft.so.12")
TYPES = {"C2C": 0x29, "R2C": 0x2A, "C2R": 0x2C}
DOUBLE = 0x40
GUARD = 77


def on_device(array):
    """A copy in pinned memory, which the device can use."""
    address = ctypes.c_void_p()
    assert not runtime.cudaMallocHost(ctypes.byref(address), ctypes.c_size_t(array.nbytes))
    copy = np.frombuffer((ctypes.c_char * array.nbytes).from_address(address.value), array.dtype)
    copy[:] = array
    return copy


def layout(shape, batch):
    """Random arguments for cuFFT's advanced layout, and the place of each element."""
    embed = [size + random.randrange(3) for size in shape]
    if random.randrange(3):
        stride = random.choice((1, 1, 2, 3))
        distance = stride * math.prod(embed) + random.randrange(3)
    else:
        stride, distance = batch, 1
    within = np.arange(math.prod(embed)).reshape(embed)[tuple(map(slice, shape))]
    places = np.add.outer(np.arange(batch) * distance, within * stride)
    return ((ctypes.c_int * len(embed))(*embed), stride, distance), places


def check(sizes, kind, is_double):
    batch, axes, direction = random.randint(1, 3), range(1, len(sizes) + 1), random.choice((-1, 1))
    signal = numbers.standard_normal((batch, *sizes))
    if kind == "C2C":
        given = signal + 1j * numbers.standard_normal(signal.shape)
        want = np.fft.fftn(given, axes=axes) if direction < 0 else np.fft.ifftn(given, axes=axes, norm="forward")
    else:
        spectrum = np.fft.rfftn(signal, axes=axes)
        given, want = (signal, spectrum) if kind == "R2C" else (spectrum, signal * math.prod(sizes))

    # In place, the two random layouts may overlap in any way. A C2R of several dimensions is tried only out of place.
    in_place = (len(sizes) == 1 or kind != "C2R") and random.randrange(2)
    (in_layout, in_places), (out_layout, out_places) = layout(given.shape[1:], batch), layout(want.shape[1:], batch)
    room = np.full(2 * max(in_places.max(), out_places.max()) + 2, GUARD, "f8" if is_double else "f4")
    source = on_device(room)
    target = source if in_place else on_device(room)

    def viewed(memory, like):
        return memory.view(f"c{2 * memory.itemsize}") if np.iscomplexobj(like) else memory

    viewed(source, given)[in_places] = given
    before = viewed(target, want).copy()
    plan, n = ctypes.c_int(), (ctypes.c_int * len(sizes))(*sizes)
    code = TYPES[kind] | DOUBLE * is_double
    assert not cufft.cufftPlanMany(ctypes.byref(plan), len(sizes), n, *in_layout, *out_layout, code, batch)
    assert not cufft.cufftXtExec(plan, *(ctypes.c_void_p(each.ctypes.data) for each in (source, target)), direction)
    assert not runtime.cudaDeviceSynchronize()
    assert not cufft.cufftDestroy(plan)

    got, case = viewed(target, want), (sizes, kind, is_double, batch, in_place, in_layout[1:], out_layout[1:])
    error = np.linalg.norm(got[out_places] - want) / np.linalg.norm(want)
    assert error < 8 * np.finfo(room.dtype).eps, (case, error)
    before[out_places] = got[out_places]
    assert np.array_equal(before, got), (case, "it wrote between the elements")


def random_sizes():
    if (rank := random.choice((1, 1, 2, 3))) > 1:
        return [random.randint(1, 40 if rank == 2 else 18) for _ in range(rank)]
    smooth = math.prod(random.choices((2, 2, 2, 2, 3, 3, 5, 7, 11, 13), k=random.randint(1, 6)))
    return [smooth if smooth < 20_000 and random.randrange(2) else random.randint(1, 1500)]


seed, count = map(int, sys.argv[1:])
random.seed(seed)
numbers = np.random.default_rng(seed)
for _ in range(count):
    check(random_sizes(), random.choice(list(TYPES)), random.randrange(5) == 0)
print(count, "transforms agree")
