// What the tables of the graph APIs are made of.
#pragma once

#include "runtime.h"

typedef cudaGraph_t Graph;
typedef cudaGraphNode_t Node;
typedef cudaGraphExec_t Executable;
typedef cudaGraphEdgeData Edge;

enum { MAX_PARAMETER_BYTES = 32764 };

// What a node does, as the driver's `graphs/templates.py` reads it.
typedef struct {
    int kind;
    uint64_t words[10];
    size_t parameter_bytes;
    char parameters[MAX_PARAMETER_BYTES];
} Content;

#define SENT(content) \
    (content).kind, BYTES_OF((content).words), ((Bytes){(content).parameters, (content).parameter_bytes})
#define NODES(array, count) ((Bytes){array, (count) * sizeof(cudaGraphNode_t)})
#define LISTED(request, nodes, edges, count) ({ Bytes found; THEN(request, give_nodes(found, nodes, edges, count)); })

// Rows for a kind of node, which can be added, set in a graph and set in an executable. `make` fills in `content`.
#define WITH_CONTENT(make, request) ({ Content content; THEN(make, request); })
#define ADD_NODE(make, edges)              \
    THEN(check_nodes(after, edges, count), \
         WITH_CONTENT(make, driver_add_node(graph, NODES(after, count), SENT(content), node)))
// Whoever adds a node that allocates learns its address.
#define ADD_ANY_NODE(make, edges) \
    THEN(ADD_NODE(make, edges),   \
         (int)p->type == cudaGraphNodeTypeMemAlloc ? tell_address(*node, &p->alloc.dptr) : cudaSuccess)
#define ADD(name, parameters, make) \
    API(name, (Node *node, Graph graph, const Node *after, size_t count, LIST parameters), ADD_NODE(make, NULL))
#define SET(name, parameters, make) \
    API(name, (Node node, LIST parameters), WITH_CONTENT(make, driver_set_node(node, SENT(content))))
#define SET_EXECUTABLE(name, parameters, make)                     \
    API(name, (Executable executable, Node node, LIST parameters), \
        WITH_CONTENT(make, driver_set_executable_node(executable, node, SENT(content))))
#define KIND(prefix, kind, setter, suffix, parameters, make)     \
    ADD(prefix##Add##kind##Node##suffix, parameters, make)       \
    SET(prefix##kind##NodeSet##setter##suffix, parameters, make) \
    SET_EXECUTABLE(prefix##Exec##kind##NodeSet##setter##suffix, parameters, make)

// graphs.c
cudaError_t check_nodes(const Node *nodes, const Edge *edges, size_t count);
cudaError_t give_nodes(Bytes found, Node *nodes, Edge *edges, size_t *count);
cudaError_t list_edges(Graph graph, Node *from, Node *to, Edge *edges, size_t *count);
cudaError_t change_edges(Graph graph, const Node *from, const Node *to, const Edge *edges, size_t count, bool present);
cudaError_t instantiate_with(Executable *executable, Graph graph, cudaGraphInstantiateParams *parameters);
cudaError_t update_executable(Executable executable, Graph graph, cudaGraphExecUpdateResultInfo *info);
cudaError_t capture_info(cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *identity,
                         Graph *graph, const Node **nodes, const Edge **edges, size_t *count);
cudaError_t create_user_object(cudaUserObject_t *object, void *data, cudaHostFn_t destroy, unsigned count,
                               unsigned flags);
cudaError_t set_graph_memory_attribute(int attribute, const void *value);
cudaError_t draw_graph(Graph graph, const char *path);

// nodes.c
cudaError_t kernel_content(Content *content, const struct cudaKernelNodeParams *parameters);
cudaError_t copy_content(Content *content, Pitched to, Pitched from, struct cudaExtent extent,
                         enum cudaMemcpyKind kind);
cudaError_t copy_3d_content(Content *content, const struct cudaMemcpy3DParms *parameters);
cudaError_t symbol_content(Content *content, const void *symbol, size_t offset, void *other, size_t size,
                           bool to_symbol, enum cudaMemcpyKind kind);
cudaError_t fill_content(Content *content, const struct cudaMemsetParams *parameters);
cudaError_t host_content(Content *content, const struct cudaHostNodeParams *parameters);
cudaError_t handle_content(Content *content, enum cudaGraphNodeType kind, const void *handle);
cudaError_t allocation_content(Content *content, const struct cudaMemAllocNodeParams *parameters);
cudaError_t any_content(Content *content, const struct cudaGraphNodeParams *parameters);

cudaError_t node_kind(cudaGraphNode_t node, enum cudaGraphNodeType *kind);
cudaError_t kernel_parameters(cudaGraphNode_t node, struct cudaKernelNodeParams *parameters);
cudaError_t copy_parameters(cudaGraphNode_t node, struct cudaMemcpy3DParms *parameters);
cudaError_t fill_parameters(cudaGraphNode_t node, struct cudaMemsetParams *parameters);
cudaError_t host_parameters(cudaGraphNode_t node, struct cudaHostNodeParams *parameters);
cudaError_t allocation_parameters(cudaGraphNode_t node, struct cudaMemAllocNodeParams *parameters);
cudaError_t tell_address(cudaGraphNode_t node, void *address);  // of its allocation
cudaError_t node_handle(cudaGraphNode_t node, enum cudaGraphNodeType kind, void *handle);
