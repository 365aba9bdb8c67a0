// The driver API's errors.
#include "table.h"

CUresult translate(cudaError_t status) {
    switch (status) {
    case cudaErrorInvalidConfiguration:
    case cudaErrorInvalidPitchValue:
    case cudaErrorInvalidChannelDescriptor:
    case cudaErrorInvalidMemcpyDirection:
    case cudaErrorInvalidFilterSetting:
    case cudaErrorInvalidNormSetting: return CUDA_ERROR_INVALID_VALUE;
    case cudaErrorInvalidDeviceFunction: return CUDA_ERROR_INVALID_HANDLE;
    default: return (CUresult)status;
    }
}

static const char *name_of(CUresult status) {
    switch (status) {
#define ERROR(name) \
    case name: return #name;
#include "driver_error_names.inc"
    default: return NULL;
    }
}

static const char *text_of(CUresult status) {
    const char *text = error_text((cudaError_t)status);
    return name_of(status) && text != error_name((cudaError_t)status) ? text : name_of(status);
}

ANY_TIME(cuGetErrorName, (CUresult status, const char **name),
         THEN(GIVE(name, name_of(status)), *name ? cudaSuccess : cudaErrorInvalidValue))
ANY_TIME(cuGetErrorString, (CUresult status, const char **text),
         THEN(GIVE(text, text_of(status)), *text ? cudaSuccess : cudaErrorInvalidValue))
