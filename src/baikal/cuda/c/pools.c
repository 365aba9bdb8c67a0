// Stream-ordered allocation.
#include "runtime.h"

// The three policies are ints, and the rest are 64 bits wide.
static bool is_int(enum cudaMemPoolAttr attribute) { return attribute < cudaMemPoolAttrReleaseThreshold; }

cudaError_t get_pool_attribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value) {
    uint64_t answer;
    TRY(driver_pool_attribute(pool, attribute, &answer));
    return is_int(attribute) ? GIVE((int *)value, answer) : GIVE((uint64_t *)value, answer);
}

cudaError_t set_pool_attribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, const void *value) {
    REQUIRE(value, cudaErrorInvalidValue);
    return driver_set_pool_attribute(pool, attribute, is_int(attribute) ? !!*(int *)value : *(uint64_t *)value);
}

cudaError_t create_pool(cudaMemPool_t *pool, const struct cudaMemPoolProps *properties) {
    REQUIRE(properties && properties->allocType != cudaMemAllocationTypeInvalid, cudaErrorInvalidValue);
    if (properties->allocType != cudaMemAllocationTypePinned || properties->handleTypes ||
        properties->location.type != cudaMemLocationTypeDevice)
        return unsupported("a memory pool that is shared, or not of device memory");
    TRY(check_device(properties->location.id));
    return driver_create_pool(properties->maxSize, pool);
}

cudaError_t free_async(void *address, cudaStream_t stream) {
    TRY(driver_free_async(address, stream));
    disown(address);
    forget_allocations();
    return cudaSuccess;
}
