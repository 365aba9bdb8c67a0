// Kernels for the debugger. The argument chooses one.
#include <cstdio>
#include <cstring>

// It could recur, so it is not inlined.
__device__ __noinline__ int triple(int x, volatile int *zero) { return *zero ? triple(x, zero) ^ *zero : 3 * x; }

__global__ void diverge(volatile int *out) {
    if (threadIdx.x % 2) {
        out[threadIdx.x] = triple(threadIdx.x, out); // odd
        out[64 + threadIdx.x] = 1; // after
    } else {
        out[128 + threadIdx.x] = 2; // even
        __threadfence();
    }
    __syncthreads();
    out[256 + threadIdx.x] = 3;
}

__global__ void overrun(int *out, int beyond) {
    __shared__ volatile int words[32];
    words[threadIdx.x] = 100 + threadIdx.x;
    words[threadIdx.x + beyond] = 7;
}

__global__ void deadlock(int *) {
    if (threadIdx.x < 32) asm volatile("bar.sync 1, 64;");
    else asm volatile("bar.sync 2, 64;");
}

__global__ void endless(volatile int *flag) {
    while (!*flag) {}
}

int main(int, char **argv) {
    auto chosen = [&](const char *name) { return !strcmp(argv[1], name); };
    int *out, result = 0;
    cudaMalloc(&out, 4096);
    cudaMemset(out, 0, 4096);
    if (chosen("diverge")) diverge<<<1, 64>>>(out);
    if (chosen("overrun")) overrun<<<1, 32>>>(out, 2);
    if (chosen("deadlock")) deadlock<<<1, 64>>>(out);
    if (chosen("endless")) endless<<<1, 1>>>(out);
    cudaError_t status = cudaMemcpy(&result, out + 35, 4, cudaMemcpyDeviceToHost);
    printf("%s %d\n", cudaGetErrorName(status), result);
}
