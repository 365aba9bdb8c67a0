// For compute_90. One kernel uses an instruction that compute capability 8.7 lacks; no status is checked.
#include <cstdio>

extern "C" __global__ void clustered(int *out) {
    asm volatile("barrier.cluster.arrive;");
    *out = 1;
}

extern "C" __global__ void plain(int *out) { *out += 42; }

int main() {
    int *out;
    cudaMallocHost(&out, sizeof *out);
    *out = 0;
    for (int n = 0; n < 3; n++) clustered<<<1, 1>>>(out);
    std::puts(cudaGetErrorName(cudaGetLastError()));
    plain<<<1, 1>>>(out);
    cudaDeviceSynchronize();
    std::printf("%d\n", *out);
    return 0;
}
