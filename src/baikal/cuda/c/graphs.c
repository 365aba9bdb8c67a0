// The table of the graph API and of stream capture.
#include "table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "graphs.h"

typedef cudaGraph_t Graph;
typedef cudaGraphNode_t Node;
typedef cudaGraphExec_t Executable;
typedef cudaGraphEdgeData Edge;

static cudaError_t check_nodes(const Node *nodes, const Edge *edges, size_t count) {
    REQUIRE(nodes || !count, cudaErrorInvalidValue);
    for (size_t n = 0; edges && n < count; n++)
        if (memcmp(&edges[n], &(Edge){0}, sizeof *edges)) return unsupported("a graph edge with ports or a type");
    return cudaSuccess;
}

// Fills an array of `*count` from a reply, which it frees. Without an array it only counts.
static cudaError_t give_nodes(Bytes found, Node *nodes, Edge *edges, size_t *count) {
    size_t total = found.size / sizeof *nodes;
    if (nodes && count) {
        total = MIN(total, *count);
        memset(nodes, 0, *count * sizeof *nodes);
        memcpy(nodes, found.data, total * sizeof *nodes);
        if (edges) memset(edges, 0, *count * sizeof *edges);
    }
    free((void *)found.data);
    return GIVE(count, total);
}

#define LISTED(request, nodes, edges, count) ({ Bytes found; THEN(request, give_nodes(found, nodes, edges, count)); })

static cudaError_t list_edges(Graph graph, Node *from, Node *to, Edge *edges, size_t *count) {
    REQUIRE(count && !from == !to, cudaErrorInvalidValue);
    size_t room = from ? *count : 0;
    TRY(LISTED(driver_list_edges(graph, false, &found), from, edges, &room));
    return LISTED(driver_list_edges(graph, true, &found), to, NULL, count);
}

static cudaError_t change_edges(Graph graph, const Node *from, const Node *to, const Edge *edges, size_t count,
                                bool present) {
    TRY(THEN(check_nodes(from, edges, count), check_nodes(to, NULL, count)));
    return driver_change_edges(graph, NODES(from, count), NODES(to, count), present);
}

static cudaError_t instantiate_with(Executable *executable, Graph graph, cudaGraphInstantiateParams *parameters) {
    REQUIRE(parameters, cudaErrorInvalidValue);
    cudaError_t status = driver_instantiate(graph, parameters->flags, executable);
    parameters->errNode_out = NULL;
    parameters->result_out = status ? cudaGraphInstantiateError : cudaGraphInstantiateSuccess;
    return status;
}

static cudaError_t update(Executable executable, Graph graph, cudaGraphExecUpdateResultInfo *info) {
    int verdict;
    TRY(GIVE(info, (cudaGraphExecUpdateResultInfo){cudaGraphExecUpdateError}));
    TRY(driver_update_executable(executable, graph, &verdict, &info->errorNode, &info->errorFromNode));
    info->result = verdict;
    return verdict ? cudaErrorGraphExecUpdateFailure : cudaSuccess;
}

// The arrays that it lends last until the thread asks again.
static cudaError_t capture_info(cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *identity,
                                Graph *graph, const Node **nodes, const Edge **edges, size_t *count) {
    static _Thread_local void *lent_nodes, *lent_edges;
    Bytes found;
    TRY(driver_describe_capture(stream, (int *)status, identity ?: ANY(unsigned long long), graph ?: ANY(Graph),
                                &found));
    if (count) *count = found.size / sizeof **nodes;
    if (!nodes) return free((void *)found.data), cudaSuccess;
    free(lent_nodes);
    free(lent_edges);
    *nodes = lent_nodes = (void *)found.data;
    lent_edges = edges ? calloc(found.size / sizeof **nodes + 1, sizeof **edges) : NULL;
    if (edges) *edges = lent_edges;
    return cudaSuccess;
}

// Graphs and their edges

API(cudaGraphCreate, (Graph *graph, unsigned flags), driver_create_graph(flags, graph))
API(cudaGraphClone, (Graph *clone, Graph original), driver_clone_graph(original, clone))
API(cudaGraphDestroy, (Graph graph), driver_destroy_graph(graph))
API(cudaGraphDestroyNode, (Node node), driver_destroy_node(node))
API(cudaGraphNodeFindInClone, (Node *node, Node original, Graph clone), driver_find_in_clone(original, clone, node))
API(cudaGraphAddDependencies, (Graph graph, const Node *from, const Node *to, const Edge *edges, size_t count),
    change_edges(graph, from, to, edges, count, true))
API(cudaGraphRemoveDependencies, (Graph graph, const Node *from, const Node *to, const Edge *edges, size_t count),
    change_edges(graph, from, to, edges, count, false))
API(cudaGraphGetNodes, (Graph graph, Node *nodes, size_t *count),
    LISTED(driver_list_nodes(graph, false, &found), nodes, NULL, count))
API(cudaGraphGetRootNodes, (Graph graph, Node *nodes, size_t *count),
    LISTED(driver_list_nodes(graph, true, &found), nodes, NULL, count))
API(cudaGraphGetEdges, (Graph graph, Node *from, Node *to, Edge *edges, size_t *count),
    list_edges(graph, from, to, edges, count))
API(cudaGraphNodeGetDependencies, (Node node, Node *nodes, Edge *edges, size_t *count),
    LISTED(driver_list_neighbours(node, false, &found), nodes, edges, count))
API(cudaGraphNodeGetDependentNodes, (Node node, Node *nodes, Edge *edges, size_t *count),
    LISTED(driver_list_neighbours(node, true, &found), nodes, edges, count))

// Nodes. Each kind can be added, set in a graph and set in an executable. `make` fills in `content`

#define WITH_CONTENT(make, request) ({ Content content; THEN(make, request); })
#define ADD_NODE(make, edges)              \
    THEN(check_nodes(after, edges, count), \
         WITH_CONTENT(make, driver_add_node(graph, NODES(after, count), SENT(content), node)))
#define ADD(name, parameters, make) \
    API(name, (Node *node, Graph graph, const Node *after, size_t count, LIST parameters), ADD_NODE(make, NULL))
#define SET(name, parameters, make) \
    API(name, (Node node, LIST parameters), WITH_CONTENT(make, driver_set_node(node, SENT(content))))
#define SET_EXECUTABLE(name, parameters, make)                     \
    API(name, (Executable executable, Node node, LIST parameters), \
        WITH_CONTENT(make, driver_set_executable_node(executable, node, SENT(content))))
#define KIND(kind, setter, suffix, parameters, make)                \
    ADD(cudaGraphAdd##kind##Node##suffix, parameters, make)         \
    SET(cudaGraph##kind##NodeSet##setter##suffix, parameters, make) \
    SET_EXECUTABLE(cudaGraphExec##kind##NodeSet##setter##suffix, parameters, make)

KIND(Kernel, Params, , (const struct cudaKernelNodeParams *p), kernel_content(&content, p))
KIND(Memset, Params, , (const struct cudaMemsetParams *p), fill_content(&content, p))
KIND(Host, Params, , (const struct cudaHostNodeParams *p), host_content(&content, p))
KIND(Memcpy, Params, , (const struct cudaMemcpy3DParms *p), copy_3d_content(&content, p))
KIND(Memcpy, Params, 1D, (void *to, const void *from, size_t size, enum cudaMemcpyKind kind),
     copy_content(&content, ROWS(to, size), ROWS(from, size), EXTENT(size, 1), kind))
KIND(Memcpy, Params, ToSymbol, (const void *to, const void *from, size_t size, size_t offset, enum cudaMemcpyKind kind),
     symbol_content(&content, to, offset, (void *)from, size, true, kind))
KIND(Memcpy, Params, FromSymbol, (void *to, const void *from, size_t size, size_t offset, enum cudaMemcpyKind kind),
     symbol_content(&content, from, offset, to, size, false, kind))
KIND(EventRecord, Event, , (cudaEvent_t event), handle_content(&content, cudaGraphNodeTypeEventRecord, event))
KIND(EventWait, Event, , (cudaEvent_t event), handle_content(&content, cudaGraphNodeTypeWaitEvent, event))
ADD(cudaGraphAddChildGraphNode, (Graph child), handle_content(&content, cudaGraphNodeTypeGraph, child))
SET_EXECUTABLE(cudaGraphExecChildGraphNodeSetParams, (Graph child),
               handle_content(&content, cudaGraphNodeTypeGraph, child))
API(cudaGraphAddEmptyNode, (Node *node, Graph graph, const Node *after, size_t count),
    ADD_NODE(handle_content(&content, cudaGraphNodeTypeEmpty, NULL), NULL))
API(cudaGraphAddNode,
    (Node *node, Graph graph, const Node *after, const Edge *edges, size_t count, struct cudaGraphNodeParams *p),
    ADD_NODE(any_content(&content, p), edges))
SET(cudaGraphNodeSetParams, (struct cudaGraphNodeParams *p), any_content(&content, p))
SET_EXECUTABLE(cudaGraphExecNodeSetParams, (struct cudaGraphNodeParams *p), any_content(&content, p))

API(cudaGraphNodeGetType, (Node node, enum cudaGraphNodeType *kind), node_kind(node, kind))
API(cudaGraphKernelNodeGetParams, (Node node, struct cudaKernelNodeParams *p), kernel_parameters(node, p))
API(cudaGraphMemcpyNodeGetParams, (Node node, struct cudaMemcpy3DParms *p), copy_parameters(node, p))
API(cudaGraphMemsetNodeGetParams, (Node node, struct cudaMemsetParams *p), fill_parameters(node, p))
API(cudaGraphHostNodeGetParams, (Node node, struct cudaHostNodeParams *p), host_parameters(node, p))
API(cudaGraphChildGraphNodeGetGraph, (Node node, Graph *child), node_handle(node, cudaGraphNodeTypeGraph, child))
API(cudaGraphEventRecordNodeGetEvent, (Node node, cudaEvent_t *event),
    node_handle(node, cudaGraphNodeTypeEventRecord, event))
API(cudaGraphEventWaitNodeGetEvent, (Node node, cudaEvent_t *event),
    node_handle(node, cudaGraphNodeTypeWaitEvent, event))

// Executables

API(cudaGraphInstantiate, (Executable *executable, Graph graph, unsigned long long flags),
    driver_instantiate(graph, flags, executable))
API(cudaGraphInstantiateWithFlags, (Executable *executable, Graph graph, unsigned long long flags),
    driver_instantiate(graph, flags, executable))
TWINS(cudaGraphInstantiateWithParams, _ptsz, (Executable *executable, Graph graph, cudaGraphInstantiateParams *p),
      ((void)default_stream, instantiate_with(executable, graph, p)))
API(cudaGraphExecDestroy, (Executable executable), (forget_handle(executable), driver_destroy_executable(executable)))
API(cudaGraphExecGetFlags, (Executable executable, unsigned long long *flags),
    driver_executable_flags(executable, flags))
API(cudaGraphExecUpdate, (Executable executable, Graph graph, cudaGraphExecUpdateResultInfo *info),
    update(executable, graph, info))
API(cudaGraphNodeSetEnabled, (Executable executable, Node node, unsigned enabled),
    driver_enable_node(executable, node, enabled))
API(cudaGraphNodeGetEnabled, (Executable executable, Node node, unsigned *enabled),
    driver_node_enabled(executable, node, enabled))
TWINS(cudaGraphUpload, _ptsz, (Executable executable, cudaStream_t stream), driver_prepare_graph(executable, STREAM))
TWINS(cudaGraphLaunch, _ptsz, (Executable executable, cudaStream_t stream), post_launch_graph(executable, STREAM))

// Capture

TWINS(cudaStreamBeginCapture, _ptsz, (cudaStream_t stream, enum cudaStreamCaptureMode mode),
      driver_begin_capture(STREAM, mode, NULL, NODES(NULL, 0)))
TWINS(cudaStreamBeginCaptureToGraph, _ptsz,
      (cudaStream_t stream, Graph graph, const Node *after, const Edge *edges, size_t count,
       enum cudaStreamCaptureMode mode),
      THEN(graph ? check_nodes(after, edges, count) : cudaErrorInvalidValue,
           driver_begin_capture(STREAM, mode, graph, NODES(after, count))))
TWINS(cudaStreamEndCapture, _ptsz, (cudaStream_t stream, Graph *graph),
      driver_end_capture(STREAM, graph ? (*graph = NULL, graph) : ANY(Graph)))
TWINS(cudaStreamIsCapturing, _ptsz, (cudaStream_t stream, enum cudaStreamCaptureStatus *status),
      capture_info(STREAM, status, NULL, NULL, NULL, NULL, NULL))
TWINS(cudaStreamGetCaptureInfo, _ptsz,
      (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *identity, Graph *graph,
       const Node **nodes, const Edge **edges, size_t *count),
      capture_info(STREAM, status, identity, graph, nodes, edges, count))
TWINS(cudaStreamUpdateCaptureDependencies, _ptsz,
      (cudaStream_t stream, Node *after, const Edge *edges, size_t count, unsigned flags),
      THEN(check_nodes(after, edges, count), driver_redirect_capture(STREAM, NODES(after, count), flags)))
API(cudaThreadExchangeStreamCaptureMode, (enum cudaStreamCaptureMode *mode),
    mode ? driver_exchange_capture_mode(*mode, (int *)mode) : cudaErrorInvalidValue)
