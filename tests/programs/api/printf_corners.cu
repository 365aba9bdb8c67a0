// The rarer formats of device printf, and which calls bring its output to the host.

#include "../support.h"

__global__ void formats(double zero, const char* null) {
    printf("%*d|%-*d|%.*f|%8.3s|\n", 6, 42, 6, 42, 2, 3.14159, "abcdef");
    printf("%a %E %G %#.0f % d\n", 0.75, 12345.678, 1e-10, 2.0, 7);
    printf("%f %f %f %g\n", 1 / zero, -1 / zero, -zero, 1e300);
    printf("%ld %lu %llX %hu\n", -1l << 40, ~0ul, 0xabcdef012345ull, 70000);
    printf("%p %p\n", (void*)0x1234, null);
    printf("%5c|%-5c|100%%\n", 'a', 'b');
    printf("привет, %s\n", "мир");
}

__global__ void say(const int what) { printf("kernel %d\n", what); }

int main() {
    int *d = deviceZeros<int>(1), value = 0;
    cudaStream_t stream;
    cudaEvent_t event;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaEventCreate(&event));
    formats<<<1, 1>>>(0, nullptr);
    finish();

    say<<<1, 1>>>(1);
    CHECK(cudaMemcpy(&value, d, sizeof value, cudaMemcpyDeviceToHost));
    printf("after a copy to the host\n");
    say<<<1, 1, 0, stream>>>(2);
    CHECK(cudaStreamSynchronize(stream));
    printf("after a stream's synchronization\n");
    say<<<1, 1>>>(3);
    CHECK(cudaEventRecord(event));
    CHECK(cudaEventSynchronize(event));
    printf("after an event's synchronization\n");
    say<<<1, 1>>>(4);
    CHECK(cudaDeviceReset());
    printf("after a reset\n");
    return 0;
}
