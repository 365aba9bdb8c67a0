// The forms of a row in the tables of entry points. It must be included first.
#pragma once

#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include "runtime.h"

#define EXPORT __attribute__((visibility("default")))
#define LIST(...) __VA_ARGS__

#define API(name, parameters, status) \
    EXPORT cudaError_t name parameters { return remember(status); }

// A function and its twin for `--default-stream per-thread`. They differ in what the null stream means.
#define ON_STREAM(name, parameters, status, meaning) \
    EXPORT cudaError_t name parameters {             \
        const cudaStream_t default_stream = meaning; \
        return remember(status);                     \
    }
#define TWINS(name, suffix, parameters, status)           \
    ON_STREAM(name, parameters, status, cudaStreamLegacy) \
    ON_STREAM(name##suffix, parameters, status, cudaStreamPerThread)
#define STREAM (stream ? stream : default_stream)

// Somewhere to put a result that nobody wants.
#define ANY(type) (&(type){0})
