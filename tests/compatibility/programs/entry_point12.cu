// Without a version, a driver function is looked up as of the runtime's own.
#include <cstdio>

int main() {
    void *plain = nullptr, *versioned = nullptr;
    cudaGetDriverEntryPoint("cuCtxCreate", &plain, cudaEnableDefault);
    cudaGetDriverEntryPointByVersion("cuCtxCreate", &versioned, CUDART_VERSION, cudaEnableDefault);
    puts(plain && plain == versioned ? "PASS" : cudaGetErrorName(cudaGetLastError()));
}
