// Prints the rarer formats from a kernel and then from the host, and then shows which calls bring a kernel's output.
#include <cstdio>

__host__ __device__ void formats(double zero) {
    printf("%*d|%-*d|%.*f|%8.3s|\n", 6, 42, 6, 42, 2, 3.14159, "abcdef");
    printf("%a %E %G %#.0f % d\n", 0.75, 12345.678, 1e-10, 2.0, 7);
    printf("%f %f %f %g\n", 1 / zero, -1 / zero, -zero, 1e300);
    printf("%ld %lu %llX %hu %zu\n", -(1l << 40), ~0ul, 0xabcdef012345ull, 70000, sizeof zero);
    printf("%p %5c|%-5c|100%% привет, %s\n", (void *)0x1234, 'a', 'b', "мир");
}

__global__ void all_formats(double zero) { formats(zero); }

__global__ void say(char what) { printf("%c", what); }

int main() {
    int *device, value;
    cudaEvent_t event;
    cudaMalloc(&device, sizeof value);
    cudaEventCreate(&event);
    all_formats<<<1, 1>>>(0);
    cudaDeviceSynchronize();
    printf("--\n");
    formats(0);
    printf("--\n");

    say<<<1, 1>>>('a');
    cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost);
    printf("b");
    say<<<1, 1>>>('c');
    while (cudaStreamQuery(0) == cudaErrorNotReady) {}
    printf("d");
    say<<<1, 1>>>('e');
    cudaEventRecord(event);
    cudaEventSynchronize(event);
    printf("f");
    say<<<1, 1>>>('g');
    cudaDeviceReset();
    printf("h");
}
