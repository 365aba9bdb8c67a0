// Virtual memory management: a reservation that grows piece by piece, two views of one piece, and access rights.

#include "driver.h"

int main() {
    usePrimary();
    CUfunction add = loadKernel(ADD, "add");
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE}, told;
    CUmemLocation device = properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemAccessDesc all = {device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemAccessDesc reading = {device, CU_MEM_ACCESS_FLAGS_PROT_READ};
    CUmemGenericAllocationHandle first, second, retained;
    CUdeviceptr base, start;
    size_t page, size;
    unsigned long long access;
    unsigned words[2] = {1, 2};
    int supported;
    MUST(cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 0));
    PRINT(supported);
    MUST(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    PRINT(page);
    TELL(cuMemAddressReserve(&base, 100, 0, 0, 0));
    TELL(cuMemAddressReserve(&base, page, 3, 0, 0));
    TELL(cuMemAddressReserve(&base, page, 0, 0, 1));
    TELL(cuMemCreate(&first, 4096, &properties, 0));
    TELL(cuMemCreate(&first, 0, &properties, 0));
    TELL(cuMemCreate(&first, size_t(1) << 44, &properties, 0));
    MUST(cuMemAddressReserve(&base, 5 * page, 4 * page, 0, 0));
    PRINT(base % (4 * page));
    MUST(cuMemCreate(&first, page, &properties, 0));
    MUST(cuMemCreate(&second, 2 * page, &properties, 0));
    MUST(cuMemGetAllocationPropertiesFromHandle(&told, first));
    PRINT(told.type * 10 + told.location.type);

    TELL(cuMemMap(base + 4096, page, 0, first, 0));
    TELL(cuMemMap(base, 2 * page, 0, first, 0));
    TELL(cuMemSetAccess(base, page, &all, 1));
    TELL(cuMemMap(base, page, 0, first, 0));
    TELL(cuMemMap(base, page, 0, first, 0));
    MUST(cuMemGetAccess(&access, &device, base));
    PRINT(access);
    TELL(cuMemcpyHtoD(base, words, 8));
    MUST(cuMemMap(base + page, 2 * page, 0, second, 0));
    MUST(cuMemMap(base + 4 * page, page, 0, first, 0));
    TELL(cuMemSetAccess(base, 5 * page, &all, 1));
    TELL(cuMemSetAccess(base, 3 * page, &all, 1));
    TELL(cuMemSetAccess(base + 4 * page, page, &reading, 1));
    MUST(cuMemGetAccess(&access, &device, base + 4 * page));
    PRINT(access);
    MUST(cuMemRetainAllocationHandle(&retained, (void*)(base + page + 8)));
    PRINT(retained == second);
    for (CUmemGenericAllocationHandle handle : {first, second, retained}) TELL(cuMemRelease(handle));

    // Across the joint between two pieces, and through the second view.
    MUST(cuMemsetD32(base + page - 8, 0, 4));
    MUST(cuMemcpyHtoD(base + page - 4, words, 8));
    MUST(launchAdd(add, base + page - 8, 10));
    PRINT(wordAt(base + page));
    PRINT(wordAt(base + 5 * page - 4));
    TELL(cuMemcpyHtoD(base + 3 * page - 4, words, 8));
    MUST(cuMemGetAddressRange(&start, &size, base + page + 8));
    printf("range: %d pages from page %d\n", int(size / page), int((start - base) / page));

    TELL(cuMemFree(base));
    TELL(cuMemAddressFree(base, 5 * page));
    TELL(cuMemUnmap(base + page, page));
    TELL(cuMemUnmap(base, 3 * page));
    TELL(cuMemcpyDtoH(words, base, 4));
    PRINT(wordAt(base + 5 * page - 4));
    TELL(cuMemAddressFree(base, page));
    MUST(launchAdd(add, base + 4 * page, 1));
    TELL(cuCtxSynchronize());
}
