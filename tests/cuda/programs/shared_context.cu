// What holds because a process's contexts all live in one of the driver's.
#include "../../programs/driver/driver.h"

static size_t freeBytes() {
    size_t available, total;
    MUST(cuMemGetInfo(&available, &total));
    return available;
}

static void anEndedContextLeavesNothing() {
    size_t before = freeBytes();
    CUcontext context;
    CUdeviceptr address;
    CUarray array;
    CUstream stream;
    CUevent event;
    CUDA_ARRAY_DESCRIPTOR shape = {2048, 1024, CU_AD_FORMAT_FLOAT, 1};
    void* pinned;
    std::vector<char> plain(3 << 20, 7);
    MUST(cuCtxCreate(&context, nullptr, 0, 0));
    MUST(cuMemAlloc(&address, 8 << 20));
    MUST(cuMemAllocHost(&pinned, 4 << 20));
    MUST(cuMemHostRegister(plain.data(), plain.size(), 0));
    MUST(cuArrayCreate(&array, &shape));
    MUST(cuStreamCreate(&stream, 0));
    MUST(cuEventCreate(&event, 0));
    CUfunction add = loadKernel(ADD, "add");
    MUST(launchAdd(add, address, 1, stream));
    PRINT(freeBytes() < before);
    MUST(cuCtxDestroy(context));
    PRINT(freeBytes() == before && plain[1 << 20] == 7);
    TELL(cuStreamQuery(stream));
    TELL(cuEventQuery(event));
    TELL(launchAdd(add, address, 1));
    TELL(cuCtxDestroy(context));
    TELL(cuCtxSetCurrent(CUcontext(&shape)));
}

static void mappedMemoryIsGivenBack() {
    size_t before = freeBytes(), size = 4 << 20;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr base;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    MUST(cuMemAddressReserve(&base, size, 0, 0, 0));
    MUST(cuMemCreate(&handle, size, &properties, 0));
    MUST(cuMemMap(base, size, 0, handle, 0));
    MUST(cuMemRelease(handle));
    TELL(cuMemRelease(handle));
    PRINT(freeBytes() == before - size);
    MUST(cuMemUnmap(base, size));
    MUST(cuMemAddressFree(base, size));
    PRINT(freeBytes() == before);
    MUST(cuMemCreate(&handle, size, &properties, 0));
}

static void aFaultReachesAllAndANewContextIsClean(size_t initially) {
    CUcontext context;
    MUST(cuCtxCreate(&context, nullptr, 0, 0));
    MUST(launchAdd(loadKernel(ADD, "add"), 16, 1));
    MUST(cuCtxDestroy(context));
    TELL(cuCtxSynchronize());
    SHOW("the runtime", cudaDeviceSynchronize());
    MUST(cuCtxCreate(&context, nullptr, 0, 0));
    PRINT(freeBytes() == initially);
    CUdeviceptr out = zeros(4);
    MUST(launchAdd(loadKernel(ADD, "add"), out, 1));
    MUST(cuDevicePrimaryCtxReset(0));
    PRINT(wordAt(out));
    usePrimary();
    TELL(cuCtxSynchronize());
}

int main() {
    usePrimary();
    size_t initially = freeBytes();
    anEndedContextLeavesNothing();
    mappedMemoryIsGivenBack();
    aFaultReachesAllAndANewContextIsClean(initially);
}
