// Copies and fills of up to three dimensions.
#pragma once

#include "protocol.h"

// Where an operation is queued, and whether its call may return before it has ended.
typedef struct {
    cudaStream_t stream;
    bool async;
} Order;

typedef struct cudaPitchedPtr Pitched;
#define ROWS(address, pitch) ((Pitched){(void *)(address), pitch, 0, 0})
#define EXTENT(width, height) ((struct cudaExtent){width, height, 1})

cudaError_t copy(Pitched to, Pitched from, struct cudaExtent extent, enum cudaMemcpyKind kind, Order order);
cudaError_t check_graph_copy(Pitched to, Pitched from, struct cudaExtent extent, enum cudaMemcpyKind kind);
void run_graph_copy(CopyArgs args);
cudaError_t resolve_symbol(const void *symbol, size_t offset, size_t size, bool to_symbol, enum cudaMemcpyKind kind,
                           Pitched *variable);
cudaError_t copy_symbol(const void *symbol, size_t offset, void *other, size_t size, bool to_symbol,
                        enum cudaMemcpyKind kind, Order order);
// For a graph's node. Registered memory gets the address by which the device knows it.
cudaError_t check_fill(Pitched *to, struct cudaExtent extent);
uint32_t fill_pattern(uint32_t value, size_t element_bytes);
// The width counts elements.
cudaError_t fill(Pitched to, int value, size_t element_bytes, struct cudaExtent extent, Order order);
