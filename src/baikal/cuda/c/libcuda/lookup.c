// How a program finds the driver's functions, and what becomes of one that asks for NVIDIA's private ones.
#include "table.h"

#include <dlfcn.h>
#include <stdio.h>

#include "symbols.h"

static cudaError_t find_symbol(const char *name, void **address, int version, cuuint64_t flags,
                               CUdriverProcAddressQueryResult *verdict) {
    REQUIRE(name && address && version <= CUDA_VERSION && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM,
            cudaErrorInvalidValue);
    *address = NULL;
    *verdict = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    for (const Symbol *symbol = symbols; symbol->name; symbol++) {
        if (strcmp(symbol->name, name)) continue;
        bool wanted = !symbol->per_thread || flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
        if (wanted && symbol->version <= version) *address = symbol->address;
        *verdict = *address ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    return cudaSuccess;
}

ANY_TIME(cuGetProcAddress, (const char *name, void **address, int version, cuuint64_t flags),
         THEN(find_symbol(name, address, version, flags, ANY(CUdriverProcAddressQueryResult)),
              *address ? cudaSuccess : cudaErrorSymbolNotFound))
ANY_TIME(cuGetProcAddress_v2,
         (const char *name, void **address, int version, cuuint64_t flags, CUdriverProcAddressQueryResult *verdict),
         find_symbol(name, address, version, flags, verdict ?: ANY(CUdriverProcAddressQueryResult)))

// NVIDIA's compilers ask too, and work well without an answer. Its runtime cannot.
static void explain_refusal(const void *caller) {
    static const char *const compilers[] = {"libnvrtc", "libnvJitLink", "libnvvm", "libnvfatbin"};
    Dl_info found;
    const char *file = dladdr(caller, &found) && found.dli_fname ? basename(found.dli_fname) : "";
    for (size_t n = 0; n < LENGTH(compilers); n++)
        if (!strncmp(file, compilers[n], strlen(compilers[n]))) return;
    char why[512];
    snprintf(why, sizeof why,
             "holds NVIDIA's runtime%s%.200s, which works only with NVIDIA's driver; "
             "link it with -cudart shared, or with `baikal nvcc`",
             strstr(file, ".so") ? " in " : "", strstr(file, ".so") ? file : "");
    driver_refuse(TEXT(why));
}

CUresult cuGetExportTable(const void **table, const CUuuid *identity) {
    if (table) *table = NULL;
    explain_refusal(__builtin_return_address(0));
    return CUDA_ERROR_NOT_SUPPORTED;
}
