// Copies and fills of up to three dimensions. The device cannot reach pageable memory, which goes by way of staging.
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "captures.h"
#include "connection.h"
#include "copies.h"
#include "memory.h"
#include "protocol.h"
#include "registered.h"
#include "registry.h"
#include "streams.h"

// One end of a copy.
typedef struct {
    char *address;
    size_t pitch, slice;
    int kind;  // of its allocation, or 0 for pageable memory
    bool synchronous;
} End;

typedef cudaError_t Move(End to, End from, size_t width, size_t height, cudaStream_t stream);

static bool is_empty(struct cudaExtent extent) { return !extent.width || !extent.height || !extent.depth; }

// Whether a blocking copy or fill with this end returns only once it has ended.
static bool is_awaited(End end) {
    return end.synchronous || !end.kind || end.kind == KIND_HOST || end.kind == KIND_MANAGED;
}

static Box box_of(End end) { return (Box){.address = end.address, .pitch = end.pitch, .slice_bytes = end.slice}; }

static End end_of(Box box) { return (End){.address = box.address, .pitch = box.pitch, .slice = box.slice_bytes}; }

static End at(End end, size_t x, size_t y, size_t z) {
    end.address += x + y * end.pitch + z * end.slice;
    return end;
}

static cudaError_t check(End *end, Pitched pointer, struct cudaExtent extent, bool on_device, int access) {
    REQUIRE(extent.width <= pointer.pitch || extent.height * extent.depth == 1, cudaErrorInvalidPitchValue);
    REQUIRE(pointer.ptr && (extent.depth == 1 || extent.height <= pointer.ysize), cudaErrorInvalidValue);
    *end = (End){pointer.ptr, pointer.pitch, pointer.pitch * pointer.ysize, 0};
    REQUIRE(MAX(MAX(extent.height, extent.depth), pointer.ysize) < WINDOW_BYTES, cudaErrorInvalidValue);
    unsigned __int128 rows = (extent.depth - 1) * pointer.ysize + extent.height - 1;
    unsigned __int128 span = rows * pointer.pitch + extent.width;
    end->address = alias_of(pointer.ptr, MIN(span, WINDOW_BYTES));
    if (!on_device && !in_window(end->address)) return cudaSuccess;

    AllocationInfo allocation;
    TRY(find_range(end->address, MIN(span, WINDOW_BYTES), &allocation));
    REQUIRE(allocation.access >= access, cudaErrorInvalidValue);
    end->kind = allocation.kind;
    end->synchronous = allocation.synchronous;
    return cudaSuccess;
}

static void move_rows(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width, size_t height) {
    for (size_t y = 0; y < height; y++) memmove(to + y * to_pitch, from + y * from_pitch, width);
}

static cudaError_t upload(End to, End from, size_t width, size_t height, cudaStream_t stream) {
    size_t staged;
    TRY(driver_stage(width * height, to.address, stream, &staged));
    move_rows(staging(staged), width, from.address, from.pitch, width, height);
    return post_upload(to.address, to.pitch, staged, width, height, stream);
}

static cudaError_t download(End to, End from, size_t width, size_t height, cudaStream_t stream) {
    size_t staged;
    TRY(driver_download(from.address, from.pitch, width, height, stream, &staged));
    move_rows(to.address, to.pitch, staging(staged), width, width, height);
    return post_unstage(staged);
}

static bool is_small(struct cudaExtent extent) {
    return extent.depth == 1 && extent.width <= SMALL_COPY_BYTES / extent.height;
}

// The source is read before the stream's earlier work has ended. Only a host function could still write it.
static cudaError_t upload_small(End to, End from, size_t width, size_t height, Order order) {
    char rows[width * height];
    if (!order.async && has_workers()) TRY(driver_synchronize_stream(order.stream));
    move_rows(rows, width, from.address, from.pitch, width, height);
    return (order.async ? driver_write : driver_write_and_wait)(to.address, to.pitch, width,
                                                                (Bytes){rows, sizeof rows}, order.stream);
}

static cudaError_t download_small(End to, End from, size_t width, size_t height, cudaStream_t stream) {
    Bytes rows;
    TRY(driver_read(from.address, from.pitch, width, height, stream, &rows));
    move_rows(to.address, to.pitch, rows.data, width, width, height);
    free((void *)rows.data);
    return cudaSuccess;
}

static cudaError_t on_host(End to, End from, size_t width, size_t height, cudaStream_t stream) {
    TRY(driver_synchronize_stream(stream));
    move_rows(to.address, to.pitch, from.address, from.pitch, width, height);
    return cudaSuccess;
}

static cudaError_t in_chunks(Move *move, End to, End from, struct cudaExtent extent, cudaStream_t stream) {
    size_t most = move == on_host ? SIZE_MAX : STAGING_CHUNK_BYTES;
    size_t width = MIN(extent.width, most), height = MIN(extent.height, most / width);
    for (size_t z = 0; z < extent.depth; z++)
        for (size_t y = 0; y < extent.height; y += height)
            for (size_t x = 0; x < extent.width; x += width)
                TRY(move(at(to, x, y, z), at(from, x, y, z), MIN(width, extent.width - x),
                         MIN(height, extent.height - y), stream));
    return cudaSuccess;
}

static cudaError_t check_ends(End *to, End *from, Pitched to_pointer, Pitched from_pointer, struct cudaExtent extent,
                              enum cudaMemcpyKind kind) {
    bool both = kind == cudaMemcpyDeviceToDevice;
    TRY(check(to, to_pointer, extent, both || kind == cudaMemcpyHostToDevice, ACCESS_READ_WRITE));
    return check(from, from_pointer, extent, both || kind == cudaMemcpyDeviceToHost, ACCESS_READ);
}

cudaError_t copy(Pitched to_pointer, Pitched from_pointer, struct cudaExtent extent, enum cudaMemcpyKind kind,
                 Order order) {
    End to, from;
    REQUIRE((unsigned)kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    TRY(connect_driver());
    if (is_empty(extent)) return cudaSuccess;
    TRY(check_ends(&to, &from, to_pointer, from_pointer, extent, kind));
    COPYING(destination, to_pointer.ptr);
    COPYING(source, from_pointer.ptr);

    // Which copies wait, and when, is as CUDA documents it.
    bool pageable = !to.kind || !from.kind;
    if (!pageable || (order.async && is_captured(order.stream))) {
        if (pageable) TRY(start_worker());
        TRY(post_copy((CopyArgs){.destination = box_of(to), .source = box_of(from), .extent = extent}, order.stream));
    } else if (!to.kind) {
        Move *move = !from.kind ? on_host : is_small(extent) ? download_small : download;
        return in_chunks(move, to, from, extent, order.stream);
    } else if (is_small(extent)) {
        return upload_small(to, from, extent.width, extent.height, order);
    } else {
        if (!order.async) TRY(driver_synchronize_stream(order.stream));
        TRY(in_chunks(upload, to, from, extent, order.stream));
    }
    bool must_wait = !order.async && (is_awaited(to) || is_awaited(from));
    return must_wait ? driver_synchronize_stream(order.stream) : cudaSuccess;
}

// In a graph, a copy with pageable memory at either end is a host function, which calls `run_graph_copy`.
cudaError_t check_graph_copy(Pitched to_pointer, Pitched from_pointer, struct cudaExtent extent,
                             enum cudaMemcpyKind kind) {
    End to, from;
    REQUIRE((unsigned)kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    TRY(THEN(connect_driver(), check_ends(&to, &from, to_pointer, from_pointer, extent, kind)));
    return in_window(to_pointer.ptr) && in_window(from_pointer.ptr) ? cudaSuccess : start_worker();
}

// Makes a graph's copy of pageable memory, on a worker thread. It returns no status: it can fail only if the context
// has a sticky error, which the program learns when it next waits.
void run_graph_copy(CopyArgs args) {
    const cudaStream_t stream = (cudaStream_t)INTERNAL_STREAM;
    End to = end_of(args.destination), from = end_of(args.source);
    Move *move = in_window(to.address) ? upload : in_window(from.address) ? download : on_host;
    if (!in_chunks(move, to, from, args.extent, stream)) driver_synchronize_stream(stream);
}

cudaError_t resolve_symbol(const void *symbol, size_t offset, size_t size, bool to_symbol, enum cudaMemcpyKind kind,
                           Pitched *variable) {
    void *base;
    size_t symbol_size;
    TRY(find_variable(symbol, &base, &symbol_size));
    REQUIRE(offset <= symbol_size && size <= symbol_size - offset, cudaErrorInvalidValue);
    REQUIRE(kind != cudaMemcpyHostToHost && kind != (to_symbol ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice),
            cudaErrorInvalidMemcpyDirection);
    return GIVE(variable, ROWS((char *)base + offset, size));
}

cudaError_t copy_symbol(const void *symbol, size_t offset, void *other, size_t size, bool to_symbol,
                        enum cudaMemcpyKind kind, Order order) {
    Pitched variable, memory = ROWS(other, size);
    TRY(resolve_symbol(symbol, offset, size, to_symbol, kind, &variable));
    return copy(to_symbol ? variable : memory, to_symbol ? memory : variable, EXTENT(size, 1), kind, order);
}

static cudaError_t check_filled(End *to, Pitched pointer, struct cudaExtent extent) {
    cudaError_t status = check(to, pointer, extent, true, ACCESS_READ_WRITE);
    return status == cudaErrorInvalidPitchValue ? cudaErrorInvalidValue : status;
}

cudaError_t check_fill(Pitched *pointer, struct cudaExtent extent) {
    End to;
    TRY(check_filled(&to, *pointer, extent));
    pointer->ptr = to.address;
    return cudaSuccess;
}

uint32_t fill_pattern(uint32_t value, size_t element_bytes) {
    uint32_t mask = UINT32_MAX >> (32 - 8 * element_bytes);
    return (value & mask) * (UINT32_MAX / mask);
}

cudaError_t fill(Pitched pointer, int value, size_t element_bytes, struct cudaExtent extent, Order order) {
    End to;
    if (is_empty(extent)) return connect_driver();
    uintptr_t alignment = (uintptr_t)pointer.ptr | (extent.height > 1 ? pointer.pitch : 0);
    REQUIRE(extent.width < WINDOW_BYTES && alignment % element_bytes == 0, cudaErrorInvalidValue);
    extent.width *= element_bytes;
    TRY(check_filled(&to, pointer, extent));
    COPYING(destination, pointer.ptr);
    FillArgs args = {.destination = box_of(to),
                     .pattern = fill_pattern(value, element_bytes),
                     .extent = extent,
                     .element_bytes = element_bytes};
    TRY(post_fill(args, order.stream));
    return !order.async && is_awaited(to) ? driver_synchronize_stream(order.stream) : cudaSuccess;
}
