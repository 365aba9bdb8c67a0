// Copies and fills of up to three dimensions. The device cannot reach pageable memory, which goes by way of staging.
#include <string.h>
#include <sys/param.h>

#include "runtime.h"

// One end of a copy.
typedef struct {
    char *address;
    size_t pitch, slice;
    int kind;  // of its allocation, or 0 for pageable memory
} End;

typedef cudaError_t Move(End to, End from, size_t width, size_t height, cudaStream_t stream);

static bool is_empty(struct cudaExtent extent) { return !extent.width || !extent.height || !extent.depth; }

static bool host_reaches(End end) { return end.kind != KIND_DEVICE && end.kind != KIND_INTERNAL; }

static End at(End end, size_t x, size_t y, size_t z) {
    end.address += x + y * end.pitch + z * end.slice;
    return end;
}

static cudaError_t check(End *end, Pitched pointer, struct cudaExtent extent, bool on_device) {
    REQUIRE(extent.width <= pointer.pitch || extent.height * extent.depth == 1, cudaErrorInvalidPitchValue);
    REQUIRE(pointer.ptr && (extent.depth == 1 || extent.height <= pointer.ysize), cudaErrorInvalidValue);
    *end = (End){pointer.ptr, pointer.pitch, pointer.pitch * pointer.ysize, 0};
    if (!on_device && !in_window(pointer.ptr)) return cudaSuccess;

    REQUIRE(MAX(MAX(extent.height, extent.depth), pointer.ysize) < WINDOW_BYTES, cudaErrorInvalidValue);
    unsigned __int128 rows = (extent.depth - 1) * pointer.ysize + extent.height - 1;
    unsigned __int128 span = rows * pointer.pitch + extent.width;
    Allocation allocation;
    TRY(find_range(pointer.ptr, MIN(span, WINDOW_BYTES), &allocation));
    end->kind = allocation.kind;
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

cudaError_t copy(Pitched to_pointer, Pitched from_pointer, struct cudaExtent extent, enum cudaMemcpyKind kind,
                 Order order) {
    End to, from;
    REQUIRE((unsigned)kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
    TRY(connect_driver());
    if (is_empty(extent)) return cudaSuccess;
    TRY(check(&to, to_pointer, extent, kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice));
    TRY(check(&from, from_pointer, extent, kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice));
    if (!to.kind) return in_chunks(from.kind ? download : on_host, to, from, extent, order.stream);

    // Which copies wait, and when, is as CUDA documents it.
    if (from.kind) {
        TRY(post_copy(to.address, to.pitch, to.slice, from.address, from.pitch, from.slice, extent.width, extent.height,
                      extent.depth, order.stream));
    } else {
        if (!order.async) TRY(driver_synchronize_stream(order.stream));
        TRY(in_chunks(upload, to, from, extent, order.stream));
    }
    bool must_wait = !order.async && (host_reaches(to) || host_reaches(from));
    return must_wait ? driver_synchronize_stream(order.stream) : cudaSuccess;
}

cudaError_t copy_symbol(const void *symbol, size_t offset, void *other, size_t size, bool to_symbol,
                        enum cudaMemcpyKind kind, Order order) {
    void *base;
    size_t symbol_size;
    TRY(find_variable(symbol, &base, &symbol_size));
    REQUIRE(offset <= symbol_size && size <= symbol_size - offset, cudaErrorInvalidValue);
    REQUIRE(kind != cudaMemcpyHostToHost && kind != (to_symbol ? cudaMemcpyDeviceToHost : cudaMemcpyHostToDevice),
            cudaErrorInvalidMemcpyDirection);
    Pitched variable = ROWS((char *)base + offset, size), memory = ROWS(other, size);
    return copy(to_symbol ? variable : memory, to_symbol ? memory : variable, EXTENT(size, 1), kind, order);
}

cudaError_t fill(Pitched pointer, int value, struct cudaExtent extent, Order order) {
    End to;
    if (is_empty(extent)) return connect_driver();
    cudaError_t status = check(&to, pointer, extent, true);
    TRY(status == cudaErrorInvalidPitchValue ? cudaErrorInvalidValue : status);
    unsigned pattern = (uint8_t)value * 0x01010101u;
    TRY(post_fill(to.address, to.pitch, to.slice, pattern, extent.width, extent.height, extent.depth, order.stream));
    return !order.async && host_reaches(to) ? driver_synchronize_stream(order.stream) : cudaSuccess;
}
