"""Measures cuBLAS on the RTL, against the hand-written kernels of this folder and the memory's bandwidth.

python benchmarks/cublas.py [f32] [f16] [s8] [memory]
"""

import math
import sys

from baikal.benchmarks import suite

PRODUCTS = {
    "f32": ("sgemm_tiled", (256, 256, 256)),
    "f16": ("hgemm_mma", (128, 128, 128)),
    "s8": ("igemm_mma", (512, 256, 512)),
}
"""For each type, the benchmark that does the same work, and its shape."""
RAGGED = (250, 130, 76)
"""It divides no tile, and its columns are not aligned to 16 bytes."""
BYTES_A_CYCLE = 51.2
"""The reference memory's."""
STREAMS = {"axpy": ((1 << 19,), 12), "gemv": ((1024, 512), 4), "gemv_t": ((512, 1024), 4)}
"""For each call that the memory bounds, its shape and the bytes that it moves for an element."""


def cycles(name: str, *arguments: object) -> int:
    """Those of all its kernels."""
    operations = suite.operations_of(name, (), list(map(str, arguments)))
    return sum(each["end"] - each["start"] for each in operations if each["kind"] == "kernel")


def ragged_rate(kind: str, square: int, ragged: int) -> float:
    """The ragged product's multiply-adds a cycle as a share of the square one's, from the cycles of each."""
    _, shape = PRODUCTS[kind]
    return math.prod(RAGGED) / ragged / (math.prod(shape) / square)


def products(kind: str) -> None:
    peer, shape = PRODUCTS[kind]
    square, ragged = cycles("cublas", kind, *shape), cycles("cublas", kind, *RAGGED)
    rate = ragged_rate(kind, square, ragged)
    print(f"{kind} {shape}: {square:,} cycles, {square / cycles(peer):.1%} of those of {peer}")
    print(f"{kind} {RAGGED}: {ragged:,} cycles, {rate:.0%} of that rate")


def bandwidth(call: str, taken: int) -> float:
    """The share of the memory's that a call reaches in so many cycles."""
    shape, size_bytes = STREAMS[call]
    return math.prod(shape) * size_bytes / taken / BYTES_A_CYCLE


def share_of_bandwidth(call: str) -> float:
    return bandwidth(call, cycles("cublas", call, *STREAMS[call][0]))


def memory() -> None:
    for call, (shape, _) in STREAMS.items():
        print(f"{call} {shape}: {share_of_bandwidth(call):.0%} of the memory's bandwidth")


if __name__ == "__main__":
    choices = [*PRODUCTS, "memory"]
    if unknown := set(sys.argv[1:]) - set(choices):
        sys.exit(f"there is no part {min(unknown)!r}; choose from {', '.join(choices)}")
    for part in sys.argv[1:] or choices:
        memory() if part == "memory" else products(part)
