// Baikal's one addition to the CUDA runtime: batches of events for the accelerator slots.
#pragma once

#include <cuda_runtime_api.h>

// Events, one after another, in memory that a kernel could use. Both fields are multiples of 16.
typedef struct {
    const void *address;
    size_t event_bytes;  // checked against what the core takes or gives
} BaikalEvents;

typedef struct {
    BaikalEvents inputs[4];  // one for each input stream of the core; the rest are zero
    BaikalEvents results;
    size_t events;
    unsigned slot;
    unsigned chained;         // how many of the following slots the events go on through
    unsigned timeout_cycles;  // how long a core may owe results and give none; 0 means 100,000
} BaikalBatch;

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define baikalSlotLaunch baikalSlotLaunch_ptsz
#endif

// Queues a batch on a stream, or adds it to the graph that the stream is capturing.
#ifdef __cplusplus
extern "C"
#endif
cudaError_t baikalSlotLaunch(const BaikalBatch *batch, cudaStream_t stream);
