// The connection to the driver, beneath the stubs that are generated from its table of requests.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <driver_types.h>
#include <surface_types.h>
#include <texture_types.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

#define TRY(call)                       \
    do {                                \
        cudaError_t status_ = (call);   \
        if (status_) return status_;    \
    } while (0)

#define REQUIRE(condition, error)       \
    do {                                \
        if (!(condition)) return error; \
    } while (0)

typedef struct {
    const void *data;
    size_t size;
} Bytes;

#define BYTES_OF(object) ((Bytes){&(object), sizeof(object)})

typedef struct {
    uint32_t number;
    Bytes words, contents[3];
} Request;

// Gives a socket whose other end is a driver's, or else says why it cannot.
const char *reach_driver(int *driver);

// Connects on first use: a program may call from a static constructor, before any of ours has run.
cudaError_t connect_driver(void);
bool connected(void);

// Sends a request without waiting, unless it may fail: then it is a call. It may if it names a stream or an event that
// is not known to exist, or if the driver has said so.
cudaError_t post(Request request, const void *const *handles, size_t count);

// Now and then, waits until the stream's backlog is short enough. It holds up only the calling thread.
cudaError_t pace(cudaStream_t stream);

// For a stream or an event that is destroyed.
void forget_handle(const void *handle);

// Waits for the reply, while other threads go on. The caller frees `rest`, which is what follows the results.
cudaError_t call(Request request, uint64_t *results, size_t count, Bytes *rest);

// Whether the driver's latest reply told of a capture or of a sticky error.
bool cautious(void);

// Whether an address lies in the context's window, where device pointers point.
bool in_window(const void *address);

// If set, it is called before each request and after each reply.
extern void (*_Atomic around_requests)(void);

// Makes the pages from `place` on those of the pinned or managed memory at `address`, which is mostly the same.
cudaError_t map_memory(void *place, const void *address, size_t size);
void unmap_window(void *address, size_t size);

void *staging(size_t offset);

// Starts a new context, without the old one's mappings or its sticky error.
cudaError_t reset_context(void);

// Changes with each reset, which ends everything that was learnt from the driver. It is never 0.
unsigned context_epoch(void);
