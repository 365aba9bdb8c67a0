// Inline PTX: mma.sync m8n8k4 on half, in every layout and with every accumulator. All inputs are small integers.

#include <cuda_fp16.h>

#include <cstdio>

#define FOUR "{%0,%1,%2,%3}"
#define EIGHT "{%0,%1,%2,%3,%4,%5,%6,%7}"
#define MMA(layouts, d, c, D, C) \
    for (int i = 0; i < 8; i++) r[i] = #c[1] == '1' ? halves(i + 4) : __float_as_uint(number(i)); \
    asm volatile("mma.sync.aligned.m8n8k4." layouts "." #d ".f16.f16." #c " " D ", {%8,%9}, {%10,%11}, " C ";" \
                 : "+r"(r[0]), "+r"(r[1]), "+r"(r[2]), "+r"(r[3]), "+r"(r[4]), "+r"(r[5]), "+r"(r[6]), "+r"(r[7]) \
                 : "r"(halves(0)), "r"(halves(1)), "r"(halves(2)), "r"(halves(3))); \
    report(layouts " " #d " " #c, r);
#define ALL(layouts) \
    MMA(layouts, f16, f16, FOUR, FOUR) MMA(layouts, f32, f16, EIGHT, FOUR) MMA(layouts, f32, f32, EIGHT, EIGHT)

__device__ float number(unsigned i) { return int((threadIdx.x * 31 + i) * 2654435761u >> 28) - 8; }

__device__ unsigned halves(int i) {
    return __half_as_ushort(number(2 * i)) | __half_as_ushort(number(2 * i + 1)) << 16;
}

__device__ void report(const char* name, const unsigned* r) {
    unsigned hash = threadIdx.x;
    for (int i = 0; i < 8; i++) hash = (hash ^ hash >> 15 ^ r[i]) * 2654435761u;
    hash = __reduce_add_sync(~0u, hash);
    if (threadIdx.x == 0) printf("%s: %08x\n", name, hash);
}

__global__ void products() {
    unsigned r[8];
    ALL("row.col") ALL("row.row") ALL("col.col") ALL("col.row")
}

int main() {
    products<<<1, 32>>>();
    return cudaDeviceSynchronize();
}
