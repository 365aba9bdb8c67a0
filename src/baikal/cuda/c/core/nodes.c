// Between the structures in which a program describes a graph's node, and the protocol's records.
#include <cuda.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "arrays.h"
#include "copies.h"
#include "device.h"
#include "errors.h"
#include "launch.h"
#include "nodes.h"
#include "pools.h"
#include "protocol.h"
#include "registry.h"
#include "streams.h"

static cudaError_t describe(Content *content, NodeArgs args) {
    content->args = args;
    content->parameter_bytes = 0;
    return cudaSuccess;
}

static Box box_of(Pitched end) { return (Box){end.ptr, .pitch = end.pitch, .slice_bytes = end.pitch * end.ysize}; }

cudaError_t kernel_content(Content *content, const struct cudaKernelNodeParams *p) {
    Function function;
    REQUIRE(p, cudaErrorInvalidValue);
    TRY(find_function(p->func, &function));
    REQUIRE(function.parameter_bytes <= sizeof content->parameters, cudaErrorInvalidValue);
    KernelNode kernel = {function.handle, .grid = p->gridDim, .block = p->blockDim, .dynamic_bytes = p->sharedMemBytes};
    content->args = (NodeArgs){cudaGraphNodeTypeKernel, .kernel = kernel};
    content->parameter_bytes = function.parameter_bytes;
    return pack_parameters(content->parameters, &function, (Arguments){p->kernelParams, p->extra});
}

cudaError_t copy_content(Content *content, Pitched to, Pitched from, struct cudaExtent extent,
                         enum cudaMemcpyKind kind) {
    REQUIRE(extent.width && extent.height && extent.depth, cudaErrorInvalidValue);
    TRY(check_graph_copy(to, from, extent, kind));
    CopyArgs args = {.destination = box_of(to), .source = box_of(from), .extent = extent};
    return describe(content, (NodeArgs){cudaGraphNodeTypeMemcpy, .memcpy = args});
}

cudaError_t copy_3d_content(Content *content, const struct cudaMemcpy3DParms *parameters) {
    Pitched to, from;
    struct cudaExtent extent;
    TRY(resolve_3d(parameters, &to, &from, &extent));
    return copy_content(content, to, from, extent, parameters->kind);
}

cudaError_t symbol_content(Content *content, const void *symbol, size_t offset, void *other, size_t size,
                           bool to_symbol, enum cudaMemcpyKind kind) {
    Pitched variable, memory = ROWS(other, size);
    TRY(resolve_symbol(symbol, offset, size, to_symbol, kind, &variable));
    return copy_content(content, to_symbol ? variable : memory, to_symbol ? memory : variable, EXTENT(size, 1), kind);
}

cudaError_t fill_content(Content *content, const struct cudaMemsetParams *p) {
    REQUIRE(p && p->width && p->width < WINDOW_BYTES && p->height, cudaErrorInvalidValue);
    size_t size = p->elementSize, pitch = p->height > 1 ? p->pitch : 0;
    REQUIRE((size == 1 || size == 2 || size == 4) && !(((uintptr_t)p->dst | pitch) % size), cudaErrorInvalidValue);
    Pitched to = ROWS(p->dst, pitch);
    TRY(check_fill(&to, EXTENT(p->width * size, p->height)));
    FillArgs args = {.destination = {.address = to.ptr, .pitch = p->pitch},
                     .pattern = fill_pattern(p->value, size),
                     .extent = EXTENT(p->width * size, p->height),
                     .element_bytes = size};
    return describe(content, (NodeArgs){cudaGraphNodeTypeMemset, .memset = args});
}

cudaError_t host_content(Content *content, const struct cudaHostNodeParams *p) {
    REQUIRE(p && p->fn, cudaErrorInvalidValue);
    TRY(start_worker());
    return describe(content, (NodeArgs){cudaGraphNodeTypeHost, .host = {.function = p->fn, .data = p->userData}});
}

// Describes a node that has at most one parameter: a graph, an event or an address.
cudaError_t handle_content(Content *content, enum cudaGraphNodeType kind, void *handle) {
    switch (kind) {
    case cudaGraphNodeTypeGraph: return describe(content, (NodeArgs){kind, .graph = {handle}});
    case cudaGraphNodeTypeWaitEvent: return describe(content, (NodeArgs){kind, .wait_event = {handle}});
    case cudaGraphNodeTypeEventRecord: return describe(content, (NodeArgs){kind, .event_record = {handle}});
    case cudaGraphNodeTypeMemFree: return describe(content, (NodeArgs){kind, .mem_free = {handle}});
    default: return describe(content, (NodeArgs){cudaGraphNodeTypeEmpty});
    }
}

cudaError_t allocation_content(Content *content, const struct cudaMemAllocNodeParams *p) {
    REQUIRE(p && (p->accessDescs || !p->accessDescCount), cudaErrorInvalidValue);
    TRY(check_pool_properties(&p->poolProps));
    for (size_t n = 0; n < p->accessDescCount; n++) TRY(check_device(p->accessDescs[n].location.id));
    return describe(content, (NodeArgs){cudaGraphNodeTypeMemAlloc, .mem_alloc = {.size_bytes = p->bytesize}});
}

// Takes an array of `CUstreamBatchMemOpParams`, which the driver reads as it is.
cudaError_t operations_content(Content *content, const void *operations, unsigned count, unsigned flags) {
    size_t size_bytes = count * sizeof(MemoryOperation);
    REQUIRE((operations || !count) && size_bytes <= sizeof content->parameters && !flags, cudaErrorInvalidValue);
    content->args = (NodeArgs){CU_GRAPH_NODE_TYPE_BATCH_MEM_OP};
    content->parameter_bytes = size_bytes;
    if (count) memcpy(content->parameters, operations, size_bytes);
    return cudaSuccess;
}

// Reads `cudaGraphNodeParams`. Each member of its union begins like the older structure for that kind, hence the casts.
cudaError_t any_content(Content *content, const struct cudaGraphNodeParams *p) {
    REQUIRE(p, cudaErrorInvalidValue);
    switch (p->type) {
    case cudaGraphNodeTypeKernel: return kernel_content(content, (const void *)&p->kernel);
    case cudaGraphNodeTypeMemcpy: return copy_3d_content(content, &p->memcpy.copyParams);
    case cudaGraphNodeTypeMemset: return fill_content(content, (const void *)&p->memset);
    case cudaGraphNodeTypeHost: return host_content(content, (const void *)&p->host);
    case cudaGraphNodeTypeEmpty: return handle_content(content, p->type, NULL);
    case cudaGraphNodeTypeWaitEvent: return handle_content(content, p->type, p->eventWait.event);
    case cudaGraphNodeTypeEventRecord: return handle_content(content, p->type, p->eventRecord.event);
    case cudaGraphNodeTypeMemAlloc: return allocation_content(content, (const void *)&p->alloc);
    case cudaGraphNodeTypeMemFree: return handle_content(content, p->type, p->free.dptr);
    case cudaGraphNodeTypeGraph:
        if (p->graph.ownership) return unsupported("moving a graph into a node");
        return handle_content(content, p->type, p->graph.graph);
    case cudaGraphNodeTypeConditional: {
        ConditionalNode node = {p->conditional.handle, p->conditional.type, p->conditional.size};
        return describe(content, (NodeArgs){p->type, .conditional = node});
    }
    default: return unsupported("a graph node for a semaphore");
    }
}

static cudaError_t fetch(cudaGraphNode_t node, Content *content) {
    Bytes parameters;
    TRY(driver_describe_node(node, &content->args, &parameters));
    content->parameter_bytes = content->args.kind == cudaGraphNodeTypeKernel ? parameters.size : 0;
    memcpy(content->parameters, parameters.data, content->parameter_bytes);
    free((void *)parameters.data);
    return cudaSuccess;
}

static cudaError_t fetch_of_kind(cudaGraphNode_t node, enum cudaGraphNodeType kind, Content *content) {
    TRY(fetch(node, content));
    return content->args.kind == (int)kind ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t node_kind(cudaGraphNode_t node, enum cudaGraphNodeType *kind) {
    Content content;
    return THEN(fetch(node, &content), GIVE(kind, content.args.kind));
}

// A copy of a kernel node's arguments. The program is given pointers into it, which must last until the node changes.
typedef struct {
    cudaGraphNode_t node;
    uint64_t function;
    void **pointers;
    char *values;
} Lent;

static void **lend(cudaGraphNode_t node, const Function *function, const char *values) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *lent;
    HOLD(lock);
    Lent **found = tfind(&(Lent){node}, &lent, by_first_pointer), *entry = found ? *found : calloc(1, sizeof *entry);
    if (!entry) abort();
    if (entry->function != function->handle) {
        void **pointers = realloc(entry->pointers, (function->parameter_count + 1) * sizeof *pointers);
        *entry = (Lent){node, function->handle, pointers, realloc(entry->values, function->parameter_bytes + 1)};
        if (!entry->pointers || !entry->values || !tsearch(entry, &lent, by_first_pointer)) abort();
    }
    memcpy(entry->values, values, function->parameter_bytes);
    for (size_t n = 0; n < function->parameter_count; n++)
        entry->pointers[n] = entry->values + function->places[n].offset;
    return entry->pointers;
}

cudaError_t kernel_parameters(cudaGraphNode_t node, struct cudaKernelNodeParams *parameters) {
    Content content;
    Function function;
    TRY(fetch_of_kind(node, cudaGraphNodeTypeKernel, &content));
    KernelNode kernel = content.args.kernel;
    TRY(find_function(kernel.stub, &function));
    return GIVE(parameters, ((struct cudaKernelNodeParams){.func = kernel.stub,
                                                           .gridDim = kernel.grid,
                                                           .blockDim = kernel.block,
                                                           .sharedMemBytes = kernel.dynamic_bytes,
                                                           .kernelParams = lend(node, &function, content.parameters)}));
}

static Pitched pitched(Box box, Extent extent) {
    size_t rows = box.pitch && box.slice_bytes ? box.slice_bytes / box.pitch : extent.height;
    return (Pitched){.ptr = box.address, .pitch = box.pitch, .xsize = extent.width, .ysize = rows};
}

// Describes a copy node. Its ends come back as plain pointers, even if it was made from arrays or symbols.
cudaError_t copy_parameters(cudaGraphNode_t node, struct cudaMemcpy3DParms *parameters) {
    Content content;
    TRY(fetch_of_kind(node, cudaGraphNodeTypeMemcpy, &content));
    CopyArgs args = content.args.memcpy;
    return GIVE(parameters, ((struct cudaMemcpy3DParms){.dstPtr = pitched(args.destination, args.extent),
                                                        .srcPtr = pitched(args.source, args.extent),
                                                        .extent = args.extent,
                                                        .kind = cudaMemcpyDefault}));
}

cudaError_t fill_parameters(cudaGraphNode_t node, struct cudaMemsetParams *parameters) {
    Content content;
    TRY(fetch_of_kind(node, cudaGraphNodeTypeMemset, &content));
    FillArgs args = content.args.memset;
    return GIVE(parameters, ((struct cudaMemsetParams){.dst = args.destination.address,
                                                       .pitch = args.destination.pitch,
                                                       .value = args.pattern >> (32 - 8 * args.element_bytes),
                                                       .elementSize = args.element_bytes,
                                                       .width = args.extent.width / args.element_bytes,
                                                       .height = args.extent.height}));
}

cudaError_t host_parameters(cudaGraphNode_t node, struct cudaHostNodeParams *parameters) {
    Content content;
    TRY(fetch_of_kind(node, cudaGraphNodeTypeHost, &content));
    HostNode host = content.args.host;
    return GIVE(parameters, ((struct cudaHostNodeParams){.fn = (cudaHostFn_t)host.function, .userData = host.data}));
}

cudaError_t allocation_parameters(cudaGraphNode_t node, struct cudaMemAllocNodeParams *parameters) {
    Content content;
    TRY(fetch_of_kind(node, cudaGraphNodeTypeMemAlloc, &content));
    MemAllocNode args = content.args.mem_alloc;
    struct cudaMemPoolProps pool = {.allocType = cudaMemAllocationTypePinned, .location = {cudaMemLocationTypeDevice}};
    return GIVE(parameters, ((struct cudaMemAllocNodeParams){pool, .bytesize = args.size_bytes, .dptr = args.address}));
}

cudaError_t tell_address(cudaGraphNode_t node, void *address) {
    Content content;
    TRY(fetch_of_kind(node, cudaGraphNodeTypeMemAlloc, &content));
    return GIVE((void **)address, content.args.mem_alloc.address);
}

// Gives a conditional node's bodies, or a node's memory operations. The array lasts until it is asked for again.
cudaError_t lend_array(cudaGraphNode_t node, int kind, void **array, size_t *size_bytes) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *lent;
    NodeArgs args;
    Bytes contents;
    TRY(driver_describe_node(node, &args, &contents));
    if (args.kind != kind) return free((void *)contents.data), cudaErrorInvalidValue;
    HOLD(lock);
    Lent **found = tfind(&(Lent){node}, &lent, by_first_pointer), *entry = found ? *found : calloc(1, sizeof *entry);
    if (!entry) abort();
    *entry = (Lent){node, .values = realloc(entry->values, contents.size + 1)};
    if (!entry->values || !tsearch(entry, &lent, by_first_pointer)) abort();
    *array = memcpy(entry->values, contents.data, *size_bytes = contents.size);
    free((void *)contents.data);
    return cudaSuccess;
}

// Fills in the members of `cudaGraphNodeParams` that adding its node has decided.
cudaError_t tell_outputs(cudaGraphNode_t node, struct cudaGraphNodeParams *p) {
    if (p->type == cudaGraphNodeTypeMemAlloc) return tell_address(node, &p->alloc.dptr);
    if (p->type != cudaGraphNodeTypeConditional) return cudaSuccess;
    return lend_array(node, p->type, (void **)&p->conditional.phGraph_out, ANY(size_t));
}

// Gives the one parameter of a node that `handle_content` has described.
cudaError_t node_handle(cudaGraphNode_t node, enum cudaGraphNodeType kind, void *handle) {
    Content content;
    TRY(fetch_of_kind(node, kind, &content));
    switch (kind) {
    case cudaGraphNodeTypeGraph: return GIVE((cudaGraph_t *)handle, content.args.graph.graph);
    case cudaGraphNodeTypeWaitEvent: return GIVE((cudaEvent_t *)handle, content.args.wait_event.event);
    case cudaGraphNodeTypeEventRecord: return GIVE((cudaEvent_t *)handle, content.args.event_record.event);
    case cudaGraphNodeTypeMemFree: return GIVE((void **)handle, content.args.mem_free.address);
    default: return cudaErrorInvalidValue;
    }
}
