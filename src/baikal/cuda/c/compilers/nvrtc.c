// NVRTC's cubin is the PTX from which it was made.
#include "nvidia.h"

typedef enum { SUCCESS, INTERNAL_ERROR = 11 } Result;
typedef struct Program *Program;

Result nvrtcGetPTXSize(Program program, size_t *size);
Result nvrtcGetPTX(Program program, char *text);

#define NVRTC(...) CALL_ORIGINAL("nvrtc", INTERNAL_ERROR, __VA_ARGS__)

// There is no cubin, and its size is 0, for a virtual architecture and with -dlto.
Result nvrtcGetCUBINSize(Program program, size_t *size) {
    Result result = NVRTC(nvrtcGetCUBINSize, program, size);
    return result || !*size ? result : NVRTC(nvrtcGetPTXSize, program, size);
}

Result nvrtcGetCUBIN(Program program, char *cubin) {
    size_t size;
    Result result = nvrtcGetCUBINSize(program, &size);
    return result || !size ? result : NVRTC(nvrtcGetPTX, program, cubin);
}
