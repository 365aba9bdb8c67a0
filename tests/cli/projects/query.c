// Needs no CUDA compiler, only the runtime.
#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void) {
    struct cudaDeviceProp properties;
    return cudaGetDeviceProperties(&properties, 0) || puts(properties.name) < 0;
}
