// A libcuda.so.1 that only explains. NVIDIA's runtime loads that library, and would otherwise run the program on an
// NVIDIA GPU if there is one, or else complain of an old driver.
#include <string.h>

#include "protocol.h"

__attribute__((constructor)) static void explain(void) {
    static const char why[] =
        "loads libcuda.so.1: it uses CUDA's driver API, which is not supported, or it holds NVIDIA's runtime; "
        "link it with -cudart shared, or with `baikal nvcc`";
    driver_refuse((Bytes){why, strlen(why)});
}
