// Each kind of allocation and the attributes of its pointers, copies of one to three dimensions, fills of each width,
// and pools.

#include "driver.h"

static void showBytes(const char* what, CUdeviceptr address, size_t size) {
    std::vector<uint8_t> bytes(size);
    MUST(cuMemcpyDtoH(bytes.data(), address, size));
    printf("%s:", what);
    for (uint8_t byte : bytes) printf(" %02x", byte);
    printf("\n");
}

// The attribute's status, its value relative to `origin`, and how many bytes were written.
static void showAttribute(const char* name, CUpointer_attribute attribute, CUdeviceptr address, uint64_t origin = 0) {
    uint64_t low = 0, high = ~0ull;
    CUresult status = cuPointerGetAttribute(&low, attribute, address);
    cuPointerGetAttribute(&high, attribute, address);
    if (status)
        printf("  %s: %s\n", name, nameOf(status));
    else
        printf("  %s: %lld in %d bytes\n", name, (long long)(low - origin), 8 - __builtin_popcountll(low ^ high) / 8);
}
#define ATTRIBUTE(name, ...) showAttribute(#name, CU_POINTER_ATTRIBUTE_##name, __VA_ARGS__)

static void showPointer(const char* what, CUdeviceptr base, CUcontext context) {
    printf("%s\n", what);
    ATTRIBUTE(CONTEXT, base + 8, uint64_t(context));
    ATTRIBUTE(MEMORY_TYPE, base + 8);
    ATTRIBUTE(HOST_POINTER, base + 8, base);
    ATTRIBUTE(IS_MANAGED, base + 8);
    ATTRIBUTE(DEVICE_ORDINAL, base + 8);
    ATTRIBUTE(RANGE_START_ADDR, base + 8, base);
    ATTRIBUTE(RANGE_SIZE, base + 8);
    ATTRIBUTE(MAPPED, base + 8);
    ATTRIBUTE(ACCESS_FLAGS, base + 8);
    ATTRIBUTE(SYNC_MEMOPS, base + 8);
}

static void allocations(CUcontext context) {
    CUdeviceptr device, managed, alias, base;
    void *pinned, *nothing;
    size_t size, pitch, total;
    unsigned flags;
    alignas(4096) static unsigned plain[2048];
    TELL(cuMemAlloc(&device, 0));
    TELL(cuMemAlloc(nullptr, 4));
    TELL(cuMemAlloc(&device, size_t(1) << 50));
    TELL(cuMemAllocHost(&nothing, 0));
    TELL(cuMemHostAlloc(&nothing, 0, 0));
    TELL(cuMemHostAlloc(&pinned, 64, 0x100));
    TELL(cuMemAllocManaged(&managed, 0, CU_MEM_ATTACH_GLOBAL));
    TELL(cuMemAllocManaged(&managed, 64, 0));
    TELL(cuMemAllocPitch(&device, &pitch, 100, 3, 3));
    TELL(cuMemAllocPitch(&device, &pitch, 0, 3, 4));
    MUST(cuMemAllocPitch(&device, &pitch, 100, 3, 4));
    PRINT(pitch);
    MUST(cuMemGetInfo(&size, &total));
    PRINT(0 < size && size < total);
    MUST(cuMemHostAlloc(&pinned, 100, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
    MUST(cuMemHostGetFlags(&flags, pinned));
    PRINT(flags);
    MUST(cuMemAllocManaged(&managed, 200, CU_MEM_ATTACH_GLOBAL));
    showPointer("device", device, context);
    showPointer("pinned", CUdeviceptr(pinned), context);
    showPointer("managed", managed, context);
    showPointer("plain", CUdeviceptr(plain), context);
    MUST(cuMemHostRegister(plain, sizeof plain, CU_MEMHOSTREGISTER_DEVICEMAP));
    showPointer("registered", CUdeviceptr(plain), context);
    TELL(cuMemHostRegister(plain, 64, 0));

    CUfunction add = loadKernel(ADD, "add");
    MUST(cuMemHostGetDevicePointer(&alias, plain, 0));
    MUST(launchAdd(add, alias, 1));
    *(unsigned*)managed = 20;
    MUST(launchAdd(add, managed, 2));
    MUST(cuCtxSynchronize());
    PRINT(plain[3]);
    PRINT(*(unsigned*)managed);
    MUST(cuMemHostUnregister(plain));
    TELL(cuMemHostUnregister(plain));
    TELL(cuMemHostGetDevicePointer(&alias, plain, 0));
    TELL(cuMemHostGetDevicePointer(&alias, pinned, 1));
    TELL(cuMemAdvise(managed, 200, CU_MEM_ADVISE_SET_READ_MOSTLY, {CU_MEM_LOCATION_TYPE_DEVICE, 0}));
    MUST(cuMemRangeGetAttribute(&flags, 4, CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, managed, 200));
    PRINT(flags);

    unsigned long long identities[2];
    MUST(cuPointerGetAttribute(&identities[0], CU_POINTER_ATTRIBUTE_BUFFER_ID, device));
    MUST(cuPointerGetAttribute(&identities[1], CU_POINTER_ATTRIBUTE_BUFFER_ID, managed));
    PRINT(identities[0] != identities[1]);
    TELL(cuPointerGetAttribute(identities, CUpointer_attribute(99), device));
    TELL(cuPointerSetAttribute(&(flags = 1), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, device));
    ATTRIBUTE(SYNC_MEMOPS, device);
    ATTRIBUTE(IS_HW_DECOMPRESS_CAPABLE, managed);
    ATTRIBUTE(IS_LEGACY_CUDA_IPC_CAPABLE, managed);
    ATTRIBUTE(IS_GPU_DIRECT_RDMA_CAPABLE, managed);
    ATTRIBUTE(ALLOWED_HANDLE_TYPES, managed);
    CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                    CU_POINTER_ATTRIBUTE_HOST_POINTER, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    int ordinal;
    void* answers[] = {&flags, &alias, &nothing, &ordinal};
    TELL(cuPointerGetAttributes(4, wanted, answers, CUdeviceptr(plain)));
    printf("%u %llu %d %d\n", flags, alias, nothing == plain, ordinal);
    MUST(cuMemGetAddressRange(&base, &size, device + 600));
    PRINT(base == device && size == 3 * pitch);
    TELL(cuMemGetAddressRange(&base, &size, CUdeviceptr(plain)));

    MUST(cuMemGetAddressRange(&base, &size, CUdeviceptr(pinned) + 1));
    PRINT(size);
    TELL(cuMemHostGetDevicePointer(&alias, (void*)managed, 0));
    TELL(cuMemHostGetDevicePointer(&alias, (void*)device, 0));
    TELL(cuMemHostGetFlags(&flags, (void*)managed));
    TELL(cuMemHostRegister(pinned, 64, 0));
    TELL(cuMemcpyDtoD(device, CUdeviceptr(pinned), 4));
    TELL(cuMemcpyHtoD(device, (void*)managed, 4));
    TELL(cuMemFree(device + 4));
    TELL(cuMemFreeHost((void*)device));
    TELL(cuMemFree(0));
    TELL(cuMemFreeHost(nullptr));
    TELL(cuMemFree(device));
    TELL(cuMemFree(device));
    TELL(cuMemFree(managed));
    TELL(cuMemFreeHost(pinned));
}

static void fills() {
    CUdeviceptr d = zeros(8);
    MUST(cuMemsetD8(d + 1, 0xa1, 3));
    MUST(cuMemsetD16(d + 6, 0xb2c3, 3));
    MUST(cuMemsetD32Async(d + 16, 0x01020304, 3, nullptr));
    showBytes("rows", d, 32);
    MUST(cuMemsetD8Async(d, 0, 32, nullptr));
    MUST(cuMemsetD2D8(d, 16, 0x11, 1, 2));
    MUST(cuMemsetD2D16(d + 2, 16, 0x2233, 2, 2));
    MUST(cuMemsetD2D32(d + 8, 16, 0x44556677, 1, 2));
    showBytes("rectangles", d, 32);
    TELL(cuMemsetD16(d + 1, 0, 1));
    TELL(cuMemsetD32(d + 2, 0, 1));
    TELL(cuMemsetD32(d, 0, 9));
    TELL(cuMemsetD32(0, 0, 0));
    TELL(cuMemsetD8(0, 0, 1));
    TELL(cuMemsetD2D32(d, 6, 0, 1, 2));
    TELL(cuMemsetD2D32(d, 4, 0, 2, 2));
}

static void copies() {
    uint8_t host[64], back[64] = {};
    for (int n = 0; n < 64; n++) host[n] = n;
    CUdeviceptr a = zeros(16), b = zeros(16);
    MUST(cuMemcpyHtoD(a, host, 64));
    MUST(cuMemcpyDtoD(b + 1, a + 10, 3));
    MUST(cuMemcpy(b + 5, CUdeviceptr(host + 40), 2));
    MUST(cuMemcpyAsync(b + 7, a + 63, 1, nullptr));
    showBytes("linear", b, 8);
    TELL(cuMemcpyHtoD(a, host, 65));
    TELL(cuMemcpyHtoD(CUdeviceptr(back), host, 4));
    TELL(cuMemcpyHtoD(a, nullptr, 4));
    TELL(cuMemcpyHtoD(0, nullptr, 0));
    TELL(cuMemcpyDtoH(back, 0, 4));

    CUDA_MEMCPY2D flat = {1, 2, CU_MEMORYTYPE_HOST,   host,    0, nullptr, 8,
                          2, 1, CU_MEMORYTYPE_DEVICE, nullptr, b, nullptr, 6, 3, 2};
    MUST(cuMemsetD8(b, 0xff, 64));
    MUST(cuMemcpy2D(&flat));
    showBytes("rectangle", b, 18);
    flat.dstPitch = 2;
    TELL(cuMemcpy2D(&flat));
    flat.dstPitch = 4;
    TELL(cuMemcpy2DUnaligned(&flat));
    flat.dstXInBytes = flat.dstY = flat.dstPitch = 0;
    TELL(cuMemcpy2D(&flat));
    flat.dstPitch = 6;
    flat.srcMemoryType = CUmemorytype(0);
    TELL(cuMemcpy2D(&flat));
    TELL(cuMemcpy2D(nullptr));

    CUDA_MEMCPY3D box = {1, 1, 1, 0, CU_MEMORYTYPE_DEVICE, nullptr, a, nullptr, nullptr, 4, 4};
    box.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    box.dstDevice = b;
    box.dstPitch = box.dstHeight = box.WidthInBytes = box.Height = box.Depth = 2;
    MUST(cuMemcpy3DAsync(&box, nullptr));
    showBytes("box", b, 8);
    box.dstHeight = 1;
    TELL(cuMemcpy3D(&box));
    box.dstHeight = 0;
    TELL(cuMemcpy3D(&box));
    box.Depth = 0;
    TELL(cuMemcpy3D(&box));
}

static void pools() {
    CUmemoryPool pool, standard, found;
    CUmemPoolProps properties = {CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUdeviceptr a, b;
    cuuint64_t used;
    MUST(cuDeviceGetDefaultMemPool(&standard, 0));
    MUST(cuMemPoolCreate(&pool, &properties));
    MUST(cuMemAllocAsync(&a, 256, nullptr));
    MUST(cuMemAllocFromPoolAsync(&b, 1024, pool, nullptr));
    MUST(cuMemsetD32Async(b, 42, 1, nullptr));
    PRINT(wordAt(b));
    MUST(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
    PRINT(used);
    ATTRIBUTE(MEMPOOL_HANDLE, a + 4, uint64_t(standard));
    ATTRIBUTE(MEMPOOL_HANDLE, b, uint64_t(pool));
    ATTRIBUTE(CONTEXT, b);
    MUST(cuMemGetMemPool(&found, &properties.location, CU_MEM_ALLOCATION_TYPE_PINNED));
    PRINT(found == standard);
    TELL(cuMemFreeAsync(a, nullptr));
    TELL(cuMemFree(b));
    TELL(cuMemPoolDestroy(standard));
    TELL(cuMemPoolDestroy(pool));
}

int main() {
    allocations(usePrimary());
    fills();
    copies();
    pools();
}
