// What a program may ask and set of a kernel and of the device's limits, and cudaLaunchKernelEx.
// Nothing printed depends on the size of the device.

#include "../support.h"

__constant__ int scale[100] = {3};

__global__ void __launch_bounds__(96) reverse(int* out, int offset) {
    __shared__ int fixed[33];
    extern __shared__ int pool[];
    fixed[threadIdx.x] = threadIdx.x * scale[0];
    pool[threadIdx.x] = offset;
    __syncthreads();
    out[threadIdx.x] = fixed[31 - threadIdx.x] + pool[31 - threadIdx.x];
}

__global__ void staticOnly(char* out) {
    __shared__ char bytes[37];
    bytes[threadIdx.x] = threadIdx.x;
    __syncthreads();
    out[threadIdx.x] = bytes[36 - threadIdx.x];
}

__global__ void useHeap(int* out) {
    void* p = malloc(64);
    *out = p != nullptr;
    free(p);
    printf("heap %d\n", *out);
}

static void notAKernel() {}

static void showOccupancy(const char* what, int threads, size_t dynamic) {
    int blocks = -1;
    cudaError_t status = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reverse, threads, dynamic);
    printf("occupancy, %s: %s, %s\n", what, cudaGetErrorName(status), status ? "-" : blocks ? "some" : "none");
}

int main() {
    int *d = deviceZeros<int>(32), value, grid, block;
    cudaFuncAttributes a;
    CHECK(cudaFuncGetAttributes(&a, staticOnly));
    printf("staticOnly: shared %zu, largest dynamic %d, threads %d\n", a.sharedSizeBytes, a.maxDynamicSharedSizeBytes,
           a.maxThreadsPerBlock);
    CHECK(cudaFuncGetAttributes(&a, reverse));
    printf("reverse: shared %zu, constant %zu, local %zu, threads %d, PTX %d, carveout %d, has registers %d\n",
           a.sharedSizeBytes, a.constSizeBytes, a.localSizeBytes, a.maxThreadsPerBlock, a.ptxVersion,
           a.preferredShmemCarveout, a.numRegs > 0);
    SHOW("attributes into null", cudaFuncGetAttributes(nullptr, reverse));
    SHOW("attributes of a host function", cudaFuncGetAttributes(&a, notAKernel));
    SHOW("launch of a host function", cudaLaunchKernel((void*)notAKernel, 1, 1, nullptr));
    SHOW("launch of null", cudaLaunchKernel((void*)nullptr, 1, 1, nullptr));
    SHOW("carveout 101", cudaFuncSetAttribute(reverse, cudaFuncAttributePreferredSharedMemoryCarveout, 101));
    SHOW("carveout 50", cudaFuncSetAttribute(reverse, cudaFuncAttributePreferredSharedMemoryCarveout, 50));
    SHOW("attribute 3", cudaFuncSetAttribute(reverse, cudaFuncAttribute(3), 1));

    showOccupancy("64 threads", 64, 0);
    showOccupancy("no threads", 0, 0);
    showOccupancy("beyond the launch bounds", 128, 0);
    showOccupancy("2048 threads", 2048, 0);
    showOccupancy("more shared memory than allowed", 64, 50000);
    CHECK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, reverse));
    printf("best block is within the launch bounds: %d\n", grid > 0 && block > 0 && block <= 96);

    SHOW("opt in", cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 50000));
    showOccupancy("after opting in", 64, 50000);
    cudaLaunchConfig_t config = {1, 32, 50000};
    SHOW("launch with it", cudaLaunchKernelEx(&config, reverse, d, 1000));
    printf("first element %d\n", toHost(d, 32)[0]);
    SHOW("lower the limit", cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 1000));
    SHOW("the same launch", cudaLaunchKernelEx(&config, reverse, d, 2000));

    SHOW("device attribute 0", cudaDeviceGetAttribute(&value, cudaDeviceAttr(0), 0));
    SHOW("device attribute 9999", cudaDeviceGetAttribute(&value, cudaDeviceAttr(9999), 0));
    size_t size;
    CHECK(cudaDeviceGetLimit(&size, cudaLimitStackSize));
    printf("stack %zu\n", size);
    CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 2001));
    CHECK(cudaDeviceGetLimit(&size, cudaLimitStackSize));
    printf("stack after asking for 2001: %zu\n", size);
    SHOW("stack of 1 MiB", cudaDeviceSetLimit(cudaLimitStackSize, 1 << 20));
    CHECK(cudaDeviceGetLimit(&size, cudaLimitMallocHeapSize));
    printf("heap %zu\n", size);
    SHOW("limit 99", cudaDeviceGetLimit(&size, cudaLimit(99)));
    SHOW("L2 fetch granularity", cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, 32));
    cudaGetLastError();
    useHeap<<<1, 1>>>(d);
    finish();
    SHOW("heap size after its use", cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
    SHOW("printf size after its use", cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 16 << 20));
    return 0;
}
