#include <cassert>
#include <cstdio>

struct Line {
    float slope;
    short offset;
};

__device__ int launches = 40;

__global__ void scale(float *to, const float *from, float factor, int count) {
    int n = blockIdx.x * blockDim.x + threadIdx.x;
    if (n < count) to[n] = from[n] * factor;
}

__global__ void count() { launches++; }

__global__ void poke(int *at, long long index) { at[index] = 7; }

__global__ void apply(Line line, float2 *points, unsigned char times, bool negate) {
    points->y = (line.slope * points->x + line.offset) * times * (negate ? -1 : 1);
}

__global__ void say(int value) {
    printf("value %d\n", value);
    assert(value > 0);
}

__global__ void spin(volatile int *flag) {
    while (!*flag) {}
}

namespace shapes {
template <typename T, int value>
__global__ void fill(T *to) {
    extern __shared__ int room[];
    int place = ((blockIdx.y * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    ((volatile int *)room)[place] = value;
    to[place] = ((volatile int *)room)[place];
}
template __global__ void fill<int, 1>(int *);
template __global__ void fill<double, 2>(double *);
}  // namespace shapes

extern "C" __global__ void untyped(void *to, int value) { *(int *)to = value; }
