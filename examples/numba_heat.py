"""Heat spreads along a rod, in Numba. One cooperative kernel takes all the steps, and a second sums the heat.

pip install "numba-cuda[cu13]"
baikal run python examples/numba_heat.py
"""

import sys

import numpy as np
from numba import cuda, float32

CELLS, STEPS, THREADS = 512, 20, 128
RATE = np.float32(0.25)
cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False  # four blocks are plenty for one SM


@cuda.jit
def diffuse(now, after):
    cell, grid = cuda.grid(1), cuda.cg.this_grid()
    left, right = max(cell - 1, 0), min(cell + 1, CELLS - 1)
    for _ in range(STEPS):
        after[cell] = now[cell] + RATE * (now[left] - now[cell] + now[right] - now[cell])
        grid.sync()
        now, after = after, now


@cuda.jit
def add_up(values, total):
    sums, thread = cuda.shared.array(THREADS, float32), cuda.threadIdx.x
    sums[thread] = values[cuda.grid(1)]
    half = THREADS // 2
    while half:
        cuda.syncthreads()
        if thread < half:
            sums[thread] += sums[thread + half]
        half //= 2
    if thread == 0:
        cuda.atomic.add(total, 0, sums[0])


def main():
    start = np.random.default_rng(1).uniform(0, 100, CELLS).astype(np.float32)
    rod, total = cuda.to_device(start), cuda.to_device(np.zeros(1, np.float32))
    diffuse[CELLS // THREADS, THREADS](rod, cuda.device_array_like(rod))
    add_up[CELLS // THREADS, THREADS](rod, total)

    expected = start
    for _ in range(STEPS):
        expected = np.convolve(np.pad(expected, 1, "edge"), [RATE, 1 - 2 * RATE, RATE], "valid")
    right = np.allclose(rod.copy_to_host(), expected) and np.isclose(total[0], start.sum())
    print(f"{'PASS' if right else 'FAIL'}: after {STEPS} steps the rod holds {total[0]:.1f} of {start.sum():.1f}")
    return not right


if __name__ == "__main__":
    sys.exit(main())
