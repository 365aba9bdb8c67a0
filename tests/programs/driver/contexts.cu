// Initialisation, the device, the primary context and created ones, each thread's stack, what a context takes with it
// when it ends, and a fault.

#define CUDA_ENABLE_DEPRECATED
#include <cudaProfiler.h>

#include <thread>

#include "driver.h"

static CUcontext current() {
    CUcontext context;
    MUST(cuCtxGetCurrent(&context));
    return context;
}

static bool primaryIsActive() {
    unsigned flags;
    int active;
    MUST(cuDevicePrimaryCtxGetState(0, &flags, &active));
    return active;
}

static void beforeAnyContext() {
    int n;
    CUdevice device;
    CUdeviceptr address;
    CUcontext context;
    CUstream stream;
    CUevent event;
    CUmodule module;
    char name[8];
    TELL(cuDeviceGetCount(&n));
    TELL(cuCtxGetCurrent(&context));
    TELL(cuMemAlloc(&address, 4));
    TELL(cuDriverGetVersion(&n));
    TELL(cuDriverGetVersion(nullptr));
    TELL(cuInit(1));
    TELL(cuInit(0));
    TELL(cuDeviceGet(&device, 99));
    TELL(cuDeviceGet(nullptr, 0));
    TELL(cuDeviceGetAttribute(&n, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0));
    PRINT(n);
    TELL(cuDeviceGetAttribute(&n, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 99));
    TELL(cuDeviceGetAttribute(&n, CUdevice_attribute(9999), 0));
    TELL(cuDeviceGetName(name, sizeof name, 0));
    PRINT(strnlen(name, sizeof name));
    TELL(cuDeviceCanAccessPeer(&n, 0, 0));
    PRINT(n);
    PRINT(current() == nullptr);
    TELL(cuMemAlloc(&address, 4));
    TELL(cuMemFree(0));
    TELL(cuStreamCreate(&stream, 0));
    TELL(cuStreamSynchronize(nullptr));
    TELL(cuEventCreate(&event, 0));
    TELL(cuModuleLoadData(&module, ADD));
    TELL(cuCtxSynchronize());
    TELL(cuCtxGetDevice(&device));
    TELL(cuCtxPopCurrent(&context));
    TELL(cuCtxPushCurrent(nullptr));
    TELL(cuCtxSetCurrent(nullptr));
    TELL(cuCtxDestroy(nullptr));
    TELL(cuProfilerStart());
    TELL(cuDevicePrimaryCtxRelease(0));
    TELL(cuDevicePrimaryCtxReset(0));
    TELL(cuCtxCreate(&context, nullptr, 0x1000, 0));
    TELL(cuCtxCreate(&context, nullptr, CU_CTX_SCHED_SPIN | CU_CTX_SCHED_YIELD, 0));
    TELL(cuCtxCreate(&context, nullptr, 0, 99));
}

static void primaryContext() {
    CUcontext primary, again;
    CUdeviceptr address;
    unsigned flags;
    size_t limit;
    CUfunc_cache preference;
    PRINT(primaryIsActive());
    TELL(cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_BLOCKING_SYNC));
    MUST(cuDevicePrimaryCtxRetain(&primary, 0));
    MUST(cuDevicePrimaryCtxRetain(&again, 0));
    PRINT(primary == again && primaryIsActive() && !current());
    MUST(cuCtxSetCurrent(primary));
    MUST(cuCtxGetFlags(&flags));
    PRINT(flags);
    TELL(cuCtxSetFlags(CU_CTX_SCHED_YIELD));
    MUST(cuCtxGetFlags(&flags));
    PRINT(flags);
    MUST(cuCtxGetApiVersion(nullptr, &flags));
    PRINT(flags);
    TELL(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 2048));
    MUST(cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE));
    PRINT(limit);
    TELL(cuCtxGetLimit(&limit, CUlimit(99)));
    TELL(cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_L1));
    MUST(cuCtxGetCacheConfig(&preference));
    PRINT(preference);
    TELL(cuCtxSetCacheConfig(CUfunc_cache(9)));
    TELL(cuProfilerStart());
    TELL(cuProfilerStop());
    TELL(cuCtxDestroy(primary));

    address = zeros(4);
    TELL(cuDevicePrimaryCtxReset(0));
    PRINT(primaryIsActive());
    PRINT(current() == primary);
    TELL(cuCtxSynchronize());
    MUST(cuDevicePrimaryCtxRetain(&again, 0));
    PRINT(primary == again);
    TELL(cuMemFree(address));
    MUST(cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE));
    PRINT(limit);
    MUST(cuCtxGetFlags(&flags));
    PRINT(flags);
    MUST(cuCtxGetCacheConfig(&preference));
    PRINT(preference);
    for (int n = 0; n < 3; n++) {
        TELL(cuDevicePrimaryCtxRelease(0));
        PRINT(primaryIsActive());
    }
    TELL(cuMemAlloc(&address, 4));
    MUST(cuCtxSetCurrent(nullptr));
}

static void createdContexts() {
    CUcontext primary = usePrimary(), first, second, popped;
    CUdeviceptr kept = zeros(4);
    CUfunction add = loadKernel(ADD, "add");
    unsigned long long identities[2];
    unsigned flags;
    MUST(cuCtxCreate(&first, nullptr, CU_CTX_SCHED_SPIN, 0));
    MUST(cuCtxGetFlags(&flags));
    PRINT(flags);
    CUdeviceptr lost = zeros(4);
    CUfunction other = loadKernel(ADD, "add");
    CUstream stream;
    MUST(cuStreamCreate(&stream, 0));
    MUST(cuCtxCreate(&second, nullptr, 0, 0));
    MUST(cuCtxGetId(first, &identities[0]));
    MUST(cuCtxGetId(nullptr, &identities[1]));
    PRINT(identities[0] != identities[1]);
    MUST(cuStreamGetCtx(stream, &popped));
    PRINT(popped == first);
    MUST(cuPointerGetAttribute(&popped, CU_POINTER_ATTRIBUTE_CONTEXT, lost));
    PRINT(popped == first);
    MUST(cuCtxPopCurrent(&popped));
    PRINT(popped == second && current() == first);

    std::thread([&] {
        PRINT(current() == nullptr);
        TELL(cuStreamSynchronize(stream));
        TELL(launchAdd(other, lost, 1));
        MUST(cuCtxPushCurrent(first));
        TELL(launchAdd(other, lost, 1));
        PRINT(wordAt(lost));
        MUST(cuCtxPopCurrent(nullptr));
    }).join();

    TELL(cuCtxDestroy(second));
    PRINT(current() == first);
    TELL(cuCtxDestroy(first));
    PRINT(current() == primary);
    TELL(cuMemFree(lost));
    MUST(launchAdd(add, kept, 2));
    PRINT(wordAt(kept));

    MUST(cuCtxCreate(&first, nullptr, 0, 0));
    TELL(cuCtxAttach(&second, 1));
    TELL(cuCtxAttach(&second, 0));
    TELL(cuCtxDetach(second));
    PRINT(current() == first);
    TELL(cuCtxDetach(first));
    PRINT(current() == primary);

    MUST(cuCtxCreate(&first, nullptr, 0, 0));
    std::thread([&] { MUST(cuCtxDestroy(first)); }).join();
    TELL(cuMemAlloc(&lost, 4));
    TELL(cuCtxPopCurrent(&popped));
    MUST(cuCtxSetCurrent(nullptr));
    PRINT(current() == nullptr);
    MUST(cuDevicePrimaryCtxRelease(0));
}

// What names its context, or belongs to none, needs no current one.
static void withoutCurrentContext() {
    usePrimary();
    CUmodule module;
    CUfunction add;
    CUstream stream;
    CUevent event;
    CUlibrary library;
    CUkernel kernel;
    CUgraph graph;
    CUdeviceptr out = zeros(4), variable;
    void* pinned;
    unsigned word = 1;
    int value;
    MUST(cuModuleLoadData(&module, ADD));
    MUST(cuModuleGetFunction(&add, module, "add"));
    MUST(cuStreamCreate(&stream, 0));
    MUST(cuEventCreate(&event, 0));
    MUST(cuMemAllocHost(&pinned, 4));
    MUST(cuCtxSetCurrent(nullptr));
    TELL(cuMemcpyHtoD(out, &word, 4));
    TELL(cuMemcpyHtoDAsync(out, &word, 4, stream));
    TELL(cuMemsetD32Async(out, 0, 1, stream));
    TELL(launchAdd(add, out, 1, stream));
    TELL(cuEventRecord(event, stream));
    TELL(cuEventSynchronize(event));
    TELL(cuModuleGetFunction(&add, module, "add"));
    TELL(cuModuleGetGlobal(&variable, nullptr, module, "offset"));
    TELL(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_NUM_REGS, add));
    TELL(cuOccupancyMaxActiveBlocksPerMultiprocessor(&value, add, 32, 0));
    TELL(cuPointerGetAttribute(&value, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, out));
    TELL(cuMemGetAddressRange(&variable, nullptr, out));
    TELL(cuMemHostGetDevicePointer(&variable, pinned, 0));
    TELL(cuMemHostGetFlags(&word, pinned));
    TELL(cuGraphCreate(&graph, 0));
    TELL(cuLibraryLoadData(&library, ADD, nullptr, nullptr, 0, nullptr, nullptr, 0));
    TELL(cuLibraryGetKernel(&kernel, library, "add"));
    TELL(cuLibraryGetGlobal(&variable, nullptr, library, "offset"));
    TELL(cuKernelGetAttribute(&value, CU_FUNC_ATTRIBUTE_NUM_REGS, kernel, 0));
    TELL(cuKernelGetFunction(&add, kernel));
    TELL(launchAdd(CUfunction(kernel), out, 1, stream));
    TELL(cuStreamSynchronize(stream));
    TELL(cuMemFree(out));
    TELL(cuMemFreeHost(pinned));
    TELL(cuEventDestroy(event));
    TELL(cuStreamDestroy(stream));
    TELL(cuModuleUnload(module));
    MUST(cuDevicePrimaryCtxRelease(0));
}

static void fault() {
    CUcontext context;
    CUdeviceptr address;
    CUdevice device;
    MUST(cuCtxCreate(&context, nullptr, 0, 0));
    MUST(launchAdd(loadKernel(ADD, "add"), 16, 1));
    TELL(cuCtxSynchronize());
    TELL(cuMemAlloc(&address, 4));
    TELL(cuDeviceGet(&device, 0));
    TELL(cuCtxGetDevice(&device));
    TELL(cuCtxDestroy(context));
}

int main() {
    beforeAnyContext();
    primaryContext();
    createdContexts();
    withoutCurrentContext();
    fault();
}
