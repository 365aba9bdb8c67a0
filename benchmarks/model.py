"""Measures the functional model's speed on the kernel of sgemm_tiled.cu, without its start-up.

python benchmarks/model.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from baikal import ptx
from baikal.arch.config import DEFAULT_PRESET, PRESETS
from baikal.sim import model

SOURCE = Path(__file__).with_name("sgemm_tiled.cu")
SIZE, TILE, THREADS = 256, 128, 256
RUNS = 5


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "sgemm_tiled.ptx")
        subprocess.run([sys.executable, "-m", "baikal", "nvcc", "-ptx", SOURCE, "-o", text], check=True)
        module = ptx.link([ptx.Source(text.name, text.read_bytes())])
    [name] = module.kernels
    kernel = ptx.assemble(module, name, PRESETS[DEFAULT_PRESET], (THREADS, 1, 1))

    heap = model.Heap()
    a, b = np.random.default_rng(0).integers(-9, 10, (2, SIZE, SIZE)).astype(np.float32)
    arguments = [heap.allocate(a), heap.allocate(b), product := heap.allocate(a.nbytes), SIZE]
    rates = []
    for _ in range(RUNS):
        start = time.thread_time()
        run = model.run(kernel, heap, arguments, grid=(SIZE // TILE, SIZE // TILE), block=THREADS)
        rates.append(run.warp_instructions / (time.thread_time() - start))
    if not np.array_equal(heap.view(product, np.float32, a.size), (a @ b).ravel()):
        sys.exit("the product is wrong")
    print(f"{run.warp_instructions:,} warp instructions; median of {RUNS} runs: {np.median(rates):,.0f} a CPU second")


if __name__ == "__main__":
    main()
