// What the tables of entry points are made of. All that the headers of this folder declare is exported to them.
#pragma once

#include <pthread.h>
#include <string.h>

#include "contexts.h"
#include "protocol.h"

// Holds a mutex until the end of the enclosing block.
#define HOLD(mutex) \
    __attribute__((cleanup(let_go))) pthread_mutex_t *held_ = (pthread_mutex_lock(&(mutex)), &(mutex))
static inline void let_go(pthread_mutex_t **mutex) { pthread_mutex_unlock(*mutex); }

// Stores a result through a pointer that the program gave.
#define GIVE(pointer, value) ((pointer) ? (*(pointer) = (value), cudaSuccess) : cudaErrorInvalidValue)

// Somewhere to put a result that nobody wants.
#define ANY(type) (&(type){0})

#define LIST(...) __VA_ARGS__
#define TEXT(string) ((Bytes){string, strlen(string)})

// The first error of two steps. The second is taken only if the first succeeds.
#define THEN(first, second) ((first) ?: (second))

// Where an operation is queued, and whether its call may return before it has ended.
typedef struct {
    cudaStream_t stream;
    bool async;
} Order;

// errors.c
cudaError_t remember(cudaError_t status);
cudaError_t last_error(bool clear);
cudaError_t unsupported(const char *what);
const char *error_name(cudaError_t status);
const char *error_text(cudaError_t status);

// device.c
cudaError_t check_device(int device);
cudaError_t device_count(int *count);
cudaError_t device_properties(struct cudaDeviceProp *properties);
cudaError_t bus_id(char *text, int room);
cudaError_t device_by_bus_id(int *device, const char *text);
cudaError_t widest_linear_texture(size_t *width);
cudaError_t priority_range(int *least, int *greatest);
cudaError_t elapsed_milliseconds(float *milliseconds, cudaEvent_t start, cudaEvent_t end);

// registry.c
typedef struct {
    dim3 block;
    size_t dynamic_bytes;
} Shape;

typedef struct {
    uint64_t handle;
    size_t parameter_bytes, parameter_count;
    const struct {
        uint32_t offset, size;
    } *places;
    Shape accepted;  // by the driver, for the latest launch
} Function;

typedef enum { FUNCTION, VARIABLE, MANAGED_VARIABLE } SymbolKind;

void **register_module(const void *wrapper);
void register_symbol(void **module, const void *host, const char *name, SymbolKind kind);
void unregister_module(void **module);
cudaError_t map_managed_variables(void **module);
cudaError_t find_function(const void *host, Function *function);
cudaError_t function_name(const void *host, const char **name);
void accept_shape(const void *host, Shape shape);
cudaError_t set_function_attribute(const void *host, int attribute, int value);
cudaError_t find_variable(const void *host, void **address, size_t *size);

// launch.c
// A pointer to each of a kernel's arguments, or else the driver API's `extra`, which leads to them all in one buffer.
typedef struct {
    void **pointers, **extra;
} Arguments;

unsigned push_configuration(dim3 grid, dim3 block, size_t dynamic_bytes, cudaStream_t stream);
cudaError_t pop_configuration(dim3 *grid, dim3 *block, size_t *dynamic_bytes, cudaStream_t *stream);
cudaError_t pack_parameters(char *parameters, const Function *function, Arguments arguments);
cudaError_t launch(const void *host, dim3 grid, Shape shape, Arguments arguments, cudaStream_t stream,
                   bool cooperative);
cudaError_t launch_configured(const cudaLaunchConfig_t *config, const void *host, Arguments arguments,
                              cudaStream_t default_stream);
cudaError_t function_attributes(struct cudaFuncAttributes *attributes, const void *host);
cudaError_t check_function(const void *host);
cudaError_t occupancy(int *blocks, const void *host, int threads, size_t dynamic_bytes);
cudaError_t available_shared(size_t *dynamic_bytes, const void *host, int blocks, int threads);
cudaError_t parameter_place(const void *host, size_t index, size_t *offset, size_t *size);

// streams.c
cudaError_t create_stream(cudaStream_t *stream, unsigned flags, int priority);
cudaError_t destroy_stream(cudaStream_t stream);
cudaError_t create_event(cudaEvent_t *event, unsigned flags);
cudaError_t destroy_event(cudaEvent_t event);
cudaError_t start_worker(void);  // unless one is idle; a host function needs one
cudaError_t call_host(void *function, void *data, bool is_callback, cudaStream_t stream, cudaStream_t alias);
cudaError_t give_launch_attribute(Bytes reply, void *value);
// For rows that have an `attribute` and a `value`, which is a union of the same layout in both APIs.
#define GET_LAUNCH_ATTRIBUTE(request, handle) \
    ({ Bytes reply; THEN(request(handle, attribute, &reply), give_launch_attribute(reply, value)); })
#define SET_LAUNCH_ATTRIBUTE(request, handle) \
    (value ? request(handle, attribute, BYTES_OF(*value)) : cudaErrorInvalidValue)

// pools.c
cudaError_t check_pool_location(const struct cudaMemLocation *location, enum cudaMemAllocationType type);
cudaError_t check_pool_properties(const struct cudaMemPoolProps *properties);
cudaError_t pool_access(enum cudaMemAccessFlags *flags, cudaMemPool_t pool, const struct cudaMemLocation *location);
cudaError_t set_pool_access(cudaMemPool_t pool, const struct cudaMemAccessDesc *wishes, size_t count);
cudaError_t get_pool_attribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value);
cudaError_t set_pool_attribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, const void *value);
cudaError_t create_pool(cudaMemPool_t *pool, const struct cudaMemPoolProps *properties);
cudaError_t free_async(void *address, cudaStream_t stream);

// memory.c
typedef struct {
    char *base;
    size_t size;
    int kind;
    unsigned flags;
    int synchronous;  // whether blocking copies and fills of it must wait for their end, even on the device
    int access;
} Allocation;

cudaError_t allocate(void **address, size_t size, int kind, unsigned flags);
cudaError_t allocate_pitched(void **address, size_t *pitch, size_t width, size_t height);
cudaError_t allocate_3d(struct cudaPitchedPtr *pointer, struct cudaExtent extent);
cudaError_t release(void *address, int kind);  // waits for the device first
cudaError_t release_now(void *address, int kind);
cudaError_t find_range(const void *address, size_t size, Allocation *allocation);
void forget_allocations(void);
cudaError_t memory_info(size_t *free_bytes, size_t *total_bytes);
cudaError_t pointer_attributes(struct cudaPointerAttributes *attributes, const void *address);
cudaError_t host_flags(unsigned *flags, const void *address);
cudaError_t device_pointer(void **pointer, const void *address, unsigned flags);

// registered.c
cudaError_t register_host(void *address, size_t size, unsigned flags);
cudaError_t unregister_host(void *address);
cudaError_t unregister_all(void);
void *device_view(const void *address, size_t size);  // the alias if all of the range is registered, else the address
void registered_range(const void *address, void **base, size_t *size);

// managed.c
cudaError_t prefetch(const void *address, size_t size, struct cudaMemLocation location, unsigned flags,
                     cudaStream_t stream);
cudaError_t advise(const void *address, size_t size, enum cudaMemoryAdvise advice, struct cudaMemLocation location);
cudaError_t range_attribute(void *data, size_t data_size, enum cudaMemRangeAttribute attribute, const void *address,
                            size_t size);
cudaError_t range_attributes(void **data, size_t *data_sizes, enum cudaMemRangeAttribute *attributes, size_t count,
                             const void *address, size_t size);

// copies.c
typedef struct cudaPitchedPtr Pitched;
#define ROWS(address, pitch) ((Pitched){(void *)(address), pitch, 0, 0})
#define EXTENT(width, height) ((struct cudaExtent){width, height, 1})

cudaError_t copy(Pitched to, Pitched from, struct cudaExtent extent, enum cudaMemcpyKind kind, Order order);
cudaError_t check_graph_copy(Pitched to, Pitched from, struct cudaExtent extent, enum cudaMemcpyKind kind);
void run_graph_copy(const uint64_t words[9]);
cudaError_t resolve_symbol(const void *symbol, size_t offset, size_t size, bool to_symbol, enum cudaMemcpyKind kind,
                           Pitched *variable);
cudaError_t copy_symbol(const void *symbol, size_t offset, void *other, size_t size, bool to_symbol,
                        enum cudaMemcpyKind kind, Order order);
cudaError_t check_fill(Pitched to, struct cudaExtent extent);
uint32_t fill_pattern(uint32_t value, size_t element_bytes);
// The width counts elements.
cudaError_t fill(Pitched to, int value, size_t element_bytes, struct cudaExtent extent, Order order);

// copy_batches.c
cudaError_t copy_batch(void *const *to, const void *const *from, const size_t *sizes, size_t count,
                       const struct cudaMemcpyAttributes *attributes, const size_t *starts, size_t attribute_count,
                       cudaStream_t stream);
cudaError_t copy_3d_batch(size_t count, const struct cudaMemcpy3DBatchOp *copies, unsigned long long flags,
                          cudaStream_t stream);

// arrays.c
// One end of a copy: an array, at `position` with x in bytes, or else `memory`.
typedef struct {
    cudaArray_const_t array;
    struct cudaPos position;
    Pitched memory;
} Place;
#define IN_ARRAY(handle, x, y) ((Place){.array = handle, .position = {x, y, 0}})
#define IN_MEMORY(address, pitch) ((Place){.memory = ROWS(address, pitch)})

cudaError_t create_array(void *array, const struct cudaChannelFormatDesc *format, struct cudaExtent extent,
                         unsigned levels, unsigned flags);
cudaError_t destroy_array(const void *array);
cudaError_t array_info(struct cudaChannelFormatDesc *format, struct cudaExtent *extent, unsigned *flags,
                       cudaArray_const_t array);
cudaError_t locate(Place place, struct cudaExtent extent, Pitched *pointer);
cudaError_t copy_places(Place to, Place from, struct cudaExtent extent, enum cudaMemcpyKind kind, Order order);
cudaError_t resolve_3d(const struct cudaMemcpy3DParms *copy, Pitched *to, Pitched *from, struct cudaExtent *extent);
cudaError_t copy_3d(const struct cudaMemcpy3DParms *copy, Order order);
cudaError_t copy_array_run(Place start, void *other, size_t size, bool to_array, enum cudaMemcpyKind kind, Order order);
cudaError_t copy_between_runs(Place to, Place from, size_t size, enum cudaMemcpyKind kind, Order order);
cudaError_t create_texture(cudaTextureObject_t *texture, const struct cudaResourceDesc *resource,
                           const struct cudaTextureDesc *sampler, const struct cudaResourceViewDesc *view);
cudaError_t create_surface(cudaSurfaceObject_t *surface, const struct cudaResourceDesc *resource);
cudaError_t destroy_texture(uint64_t texture);  // or surface
cudaError_t texture_origin(uint64_t texture, struct cudaResourceDesc *resource, struct cudaTextureDesc *sampler);
