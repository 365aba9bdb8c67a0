// What the programs of the driver API share.
#pragma once
#include <cuda.h>

#include "../support.h"

inline const char* nameOf(CUresult status) {
    const char* name = "no name";
    cuGetErrorName(status, &name);
    return name;
}

#define MUST(call)                                              \
    do {                                                        \
        CUresult status_ = (call);                              \
        if (status_ != CUDA_SUCCESS) {                          \
            printf("line %d: %s\n", __LINE__, nameOf(status_)); \
            exit(1);                                            \
        }                                                       \
    } while (0)

// Prints a call and the name of its status.
#define TELL(call) printf("%s: %s\n", #call, nameOf(call))
// Prints an expression and its value.
#define PRINT(value) printf("%s = %lld\n", #value, (long long)(value))

// add(out, step) adds step + offset to each thread's word.
inline const char ADD[] = R"(
.version 8.0
.target sm_75
.address_size 64
.visible .global .align 4 .u32 offset = 100;
.visible .global .attribute(.managed) .align 4 .u32 launches;
.visible .entry add(.param .u64 out, .param .u32 step) {
    .reg .b32 r<5>;
    .reg .b64 a<3>;
    ld.param.u64 a0, [out];
    ld.param.u32 r0, [step];
    mov.u32 r1, %tid.x;
    mad.wide.u32 a1, r1, 4, a0;
    ld.u32 r2, [a1];
    ld.global.u32 r3, [offset];
    add.u32 r2, r2, r0;
    add.u32 r2, r2, r3;
    st.u32 [a1], r2;
    red.global.add.u32 [launches], 1;
    ret;
}
.visible .entry idle() .maxntid 128 { ret; }
)";

inline CUcontext usePrimary() {
    CUcontext context;
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
    return context;
}

inline CUfunction loadKernel(const char* ptx, const char* name) {
    CUmodule module;
    CUfunction function;
    MUST(cuModuleLoadData(&module, ptx));
    MUST(cuModuleGetFunction(&function, module, name));
    return function;
}

inline CUdeviceptr zeros(size_t words) {
    CUdeviceptr address;
    MUST(cuMemAlloc(&address, 4 * words));
    MUST(cuMemsetD32(address, 0, words));
    MUST(cuCtxSynchronize());
    return address;
}

inline CUresult launchAdd(CUfunction add, CUdeviceptr out, unsigned step, CUstream stream = nullptr) {
    void* arguments[] = {&out, &step};
    return cuLaunchKernel(add, 1, 1, 1, 4, 1, 1, 0, stream, arguments, nullptr);
}

inline unsigned wordAt(CUdeviceptr address) {
    unsigned word;
    MUST(cuMemcpyDtoH(&word, address, sizeof word));
    return word;
}
