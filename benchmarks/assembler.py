"""Measures how fast the assembler is, and that its time and memory grow in step with the kernel.

    python benchmarks/assembler.py [INSTRUCTIONS...]

Each kernel repeats a piece of the kind that nvcc emits. The time runs from the text to the bytes, with no cache.
"""

import sys
import time
import tracemalloc

from baikal import ptx
from baikal.arch.config import DEFAULT_PRESET, PRESETS

SIZES = (2_500, 25_000)
BLOCK = (256,)

_STEP = """
    mad.lo.s32 %i{n}, %s{n}, 3, %thread;
    and.b32 %j{n}, %i{n}, 4095;
    mul.wide.s32 %offset{n}, %j{n}, 4;
    add.s64 %address{n}, %base, %offset{n};
    ld.global.f32 %x{n}, [%address{n}+8];
    fma.rn.f32 %y{n}, %x{n}, %sum, 0f3f800000;
    mul.f32 %sum, %y{n}, %x{n};
    shr.u32 %k{n}, %i{n}, 3;
    xor.b32 %s{next}, %k{n}, %s{n};
    st.global.f32 [%address{n}], %sum;
"""
_TEST = "setp.lt.s32 %p{n}, %s{next}, %limit;"
SHAPES = {
    "straight": _STEP,
    "branches": _STEP
    + _TEST
    + "@%p{n} bra skip{n}; add.f32 %sum, %sum, %x{n}; add.s32 %s{next}, %s{next}, 1; skip{n}:",
    "loops": "top{n}:" + _STEP + "add.s32 %s{n}, %s{n}, 1;" + _TEST + "@%p{n} bra top{n};",
}


def kernel(piece: str, instructions: int) -> str:
    count = instructions // piece.count(";")
    return f"""
        .version 9.0
        .target sm_87
        .address_size 64
        .entry measured(.param .u64 data, .param .u32 limit)
        {{
            .reg .b32 %thread, %limit, %sum, {", ".join(f"%{name}<{count + 1}>" for name in "ijksxy")};
            .reg .b64 %base, %offset<{count}>, %address<{count}>;
            .reg .pred %p<{count}>;
            ld.param.u64 %base, [data];
            ld.param.u32 %limit, [limit];
            mov.u32 %thread, %tid.x;
            mov.u32 %s0, %ctaid.x;
            mov.f32 %sum, 0f00000000;
            {"".join(piece.format(n=n, next=n + 1) for n in range(count))}
        }}
    """


def assemble(text: str) -> None:
    ptx.assemble(ptx.link([ptx.Source("measured.ptx", text)]), "measured", PRESETS[DEFAULT_PRESET], BLOCK)


def main(sizes: list[int]) -> None:
    assemble(kernel(_STEP, 100))
    print(f"{'kernel':<10}{'instructions':>14}{'a CPU second':>14}{'peak MB':>10}")
    for name, piece in SHAPES.items():
        for size in sizes:
            text = kernel(piece, size)
            started = time.process_time()
            assemble(text)
            rate = text.count(";") / (time.process_time() - started)
            tracemalloc.start()
            assemble(text)
            peak_bytes = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"{name:<10}{size:>14,}{rate:>14,.0f}{peak_bytes / 1e6:>10.1f}", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or list(SIZES))
