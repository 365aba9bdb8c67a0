// The forms of a row in the tables of entry points.
#pragma once

#include <cuda_runtime_api.h>

#include "runtime.h"

#define API(name, parameters, status) \
    cudaError_t name parameters { return remember(status); }

// A function and its twin for `--default-stream per-thread`. They differ in what the null stream means.
#define ON_STREAM(name, parameters, status, meaning) \
    cudaError_t name parameters {                    \
        const cudaStream_t default_stream = meaning; \
        return remember(status);                     \
    }
#define TWINS(name, suffix, parameters, status)           \
    ON_STREAM(name, parameters, status, cudaStreamLegacy) \
    ON_STREAM(name##suffix, parameters, status, cudaStreamPerThread)
#define STREAM (stream ? stream : default_stream)
