// The driver API: loads PTX text, launches its kernel and reads the result. Any C++ compiler will do, with -lcuda.
#include <cstdio>
#include <cstdlib>

#include <cuda.h>

static const char SQUARES[] = R"(
.version 8.0
.target sm_87
.address_size 64

.visible .entry squares(.param .u64 out) {
    .reg .u32 n, square;
    .reg .u64 address;
    mov.u32 n, %tid.x;
    mul.lo.u32 square, n, n;
    ld.param.u64 address, [out];
    mad.wide.u32 address, n, 4, address;
    st.u32 [address], square;
}
)";

static void check(CUresult status) {
    if (status == CUDA_SUCCESS) return;
    const char* name;
    cuGetErrorName(status, &name);
    fprintf(stderr, "%s\n", name);
    exit(1);
}

int main() {
    CUcontext context;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));

    CUmodule module;
    CUfunction squares;
    check(cuModuleLoadData(&module, SQUARES));
    check(cuModuleGetFunction(&squares, module, "squares"));

    unsigned result[8];
    CUdeviceptr out;
    void* arguments[] = {&out};
    check(cuMemAlloc(&out, sizeof result));
    check(cuLaunchKernel(squares, 1, 1, 1, 8, 1, 1, 0, nullptr, arguments, nullptr));
    check(cuMemcpyDtoH(result, out, sizeof result));
    check(cuDevicePrimaryCtxRelease(0));

    bool right = true;
    for (unsigned n = 0; n < 8; n++) {
        printf("%u ", result[n]);
        right &= result[n] == n * n;
    }
    puts(right ? "PASS" : "FAIL");
    return !right;
}
