// The connection to the driver, beneath the stubs that are generated from its table of requests.
#pragma once

#include "common.h"

// A request as a stub hands it over: a structure of arguments, and the contents of those that have a variable size.
typedef struct {
    uint32_t number;
    Bytes arguments, tails[2];
} Request;

// Connects on first use: a program may call from a static constructor, before any of ours has run.
cudaError_t connect_driver(void);
bool connected(void);

// Sends a request without waiting for a reply. If it might fail, it is sent as a `call` instead, so that the program
// gets the error at once. That is so if one of `handles` is not known to exist, or if `posting_forbidden`.
cudaError_t post(Request request, const void *const *handles, size_t count);

// Now and then, waits until the stream's backlog is short enough. It holds up only the calling thread.
cudaError_t pace(cudaStream_t stream);

// Tells `post` that a stream, an event or an executable graph no longer exists.
void forget_handle(const void *handle);

// Waits for the reply, while other threads go on. Whatever follows the `size` bytes of results is put in
// `tail`, whose data the caller frees.
cudaError_t call(Request request, void *results, size_t size, Bytes *tail);

// Whether the driver's latest reply told of a capture, of a graph with memory nodes or of a sticky error.
bool posting_forbidden(void);

// Whether an address lies in the context's window, where device pointers point.
bool in_window(const void *address);

// If set, `before` is called ahead of each request. `after` follows its reply, and gets what `before` has returned and
// whether the context had any work left.
typedef struct {
    uint64_t (*before)(bool waits);
    void (*after)(uint64_t asked, bool is_idle);
} RequestHooks;
extern const RequestHooks *_Atomic request_hooks;

// Starts a detached thread that takes none of the program's signals.
bool start_thread(void *(*body)(void *));

// Maps the pinned or managed memory at `address` into the program at `place`. They differ only for registered memory.
cudaError_t map_memory(void *place, const void *address, size_t size);
void unmap_window(void *address, size_t size);

// The address in the program of a place in staging, the buffer through which pageable memory is copied.
void *staging(size_t offset);

// Starts a new context, without the old one's mappings or its sticky error.
cudaError_t reset_context(void);

// A number that changes with each reset, and so tells whether a remembered answer of the driver's is stale. Never 0.
unsigned context_epoch(void);
