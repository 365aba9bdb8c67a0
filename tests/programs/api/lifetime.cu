// The runtime outside main and across cudaDeviceReset: a static object that allocates and frees, variables that
// start afresh, and the last-error slot after a fault.

#include "../support.h"

__device__ int counter = 5;

__global__ void bump(int* out) { *out = ++counter; }

struct Early {
    Early() {
        void* p;
        SHOW("cudaMalloc before main", cudaMalloc(&p, 64));
        SHOW("cudaFree before main", cudaFree(p));
    }
} early;

static void showCounter() {
    int* d = deviceZeros<int>(1);
    bump<<<1, 1>>>(d);
    printf("counter %d\n", toHost(d, 1)[0]);
}

int main() {
    showCounter();
    showCounter();
    int *old, value = 0;
    CHECK(cudaMalloc(&old, 64 << 20));
    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    SHOW("reset", cudaDeviceReset());
    SHOW("free of an allocation from before", cudaFree(old));
    cudaGetLastError();
    size_t stack;
    CHECK(cudaDeviceGetLimit(&stack, cudaLimitStackSize));
    printf("stack %zu\n", stack);
    showCounter();
    int* variable;
    CHECK(cudaGetSymbolAddress((void**)&variable, counter));
    SHOW("free of a variable", cudaFree(variable));
    cudaGetLastError();

    int* d = deviceZeros<int>(1);
    bump<<<1, 1>>>(&value);
    SHOW("a kernel given a host pointer", cudaDeviceSynchronize());
    SHOW("cudaGetLastError", cudaGetLastError());
    SHOW("cudaGetLastError again", cudaGetLastError());
    SHOW("cudaPeekAtLastError", cudaPeekAtLastError());
    SHOW("cudaGetDevice", cudaGetDevice(&value));
    SHOW("cudaDeviceGetAttribute", cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 0));
    SHOW("copy to the device", cudaMemcpy(d, &value, 4, cudaMemcpyHostToDevice));
    SHOW("cudaFree(nullptr)", cudaFree(nullptr));
    return 0;
}
