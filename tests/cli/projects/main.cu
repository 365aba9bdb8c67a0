// Needs part.cu, and so separable compilation.
#include <cstdio>

extern __device__ int base;
__device__ int triple(int);

__global__ void show(int n) { printf("%d\n", triple(n) + base); }

int main() {
    show<<<1, 1>>>(5);
    return cudaDeviceSynchronize();
}
