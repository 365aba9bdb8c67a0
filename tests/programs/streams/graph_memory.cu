// Graphs that allocate: captured and explicit nodes, memory that outlasts its graph and the four ways to free it,
// graphs that share memory in one stream but not in two, the footprint, and what such a graph forbids.

#define SEED 7207u
#include "../support.h"

constexpr int N = 256;
constexpr size_t BYTES = N * sizeof(int), LARGE = 64 << 20;

__global__ void number(int* out, int first) { out[threadIdx.x] = first + threadIdx.x; }

__global__ void gather(int* sum, const int* in) { sum[threadIdx.x] += in[N - 1 - threadIdx.x]; }

static cudaStream_t stream;
static int* sum;

static void showSum(const char* what) {
    finish();
    auto got = toHost(sum, N);
    printf("%s: first=%d last=%d checksum=%08x\n", what, got[0], got[N - 1], checksum(got));
    CHECK(cudaMemset(sum, 0, BYTES));
    finish();
}

template <class Body>
static cudaGraph_t capture(Body body) {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    body();
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph, unsigned long long flags = 0) {
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph, flags));
    return executable;
}

// Adds `first + 0..N` backwards to `sum`, by way of a temporary.
static cudaGraph_t withTemporary(size_t bytes, int first) {
    return capture([=] {
        int* temporary;
        CHECK(cudaMallocAsync(&temporary, bytes, stream));
        int* end = temporary + bytes / sizeof(int) - N;
        number<<<1, N, 0, stream>>>(end, first);
        gather<<<1, N, 0, stream>>>(sum, end);
        CHECK(cudaFreeAsync(temporary, stream));
    });
}

static cudaGraph_t producer(int** kept, size_t bytes, int first) {
    return capture([=] {
        CHECK(cudaMallocAsync(kept, bytes, stream));
        number<<<1, N, 0, stream>>>(*kept, first);
    });
}

static void showFootprint(const char* what) {
    uint64_t values[4];
    for (int n = 0; n < 4; n++) CHECK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttributeType(n), &values[n]));
    printf("%s: used=%lu (most %lu) reserved=%lu (most %lu)\n", what, values[0] / LARGE, values[1] / LARGE,
           values[2] / LARGE, values[3] / LARGE);
}

static void footprint() {
    int* kept;
    cudaGraph_t graphs[] = {withTemporary(LARGE, 100), withTemporary(LARGE, 2000), producer(&kept, LARGE, 30000)};
    cudaGraphExec_t a = instantiate(graphs[0]), b = instantiate(graphs[1]), c = instantiate(graphs[2]);
    for (cudaGraph_t graph : graphs) CHECK(cudaGraphDestroy(graph));
    showFootprint("instantiated");
    for (cudaGraphExec_t each : {a, b, a, b}) CHECK(cudaGraphLaunch(each, stream));
    showFootprint("two graphs in one stream");
    showSum("their sum");
    CHECK(cudaGraphLaunch(c, stream));
    showFootprint("one that keeps its memory");
    for (cudaGraphExec_t each : {a, b}) CHECK(cudaGraphLaunch(each, stream));
    showFootprint("the two again");
    gather<<<1, N, 0, stream>>>(sum, kept);
    showSum("all three");
    CHECK(cudaDeviceGraphMemTrim(0));
    showFootprint("trimmed");
    CHECK(cudaFree(kept));
    showFootprint("freed");
    CHECK(cudaDeviceGraphMemTrim(0));
    showFootprint("trimmed again");
    uint64_t zero = 0, one = 1;
    SHOW("high mark to 1", cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &one));
    SHOW("current to 0", cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrUsedMemCurrent, &zero));
    cudaGetLastError();
    CHECK(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrUsedMemHigh, &zero));
    showFootprint("one mark reset");
    CHECK(cudaGraphLaunch(a, stream));
    for (cudaGraphExec_t each : {a, b, c}) CHECK(cudaGraphExecDestroy(each));
    showSum("after trimming");
}

static void twoStreams() {
    cudaStream_t other;
    CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    int* first = sum;
    cudaGraphExec_t a = instantiate(withTemporary(BYTES, 1));
    sum = deviceZeros<int>(N);
    cudaGraphExec_t b = instantiate(withTemporary(BYTES, 5000));
    finish();
    for (int round = 0; round < 6; round++) {
        CHECK(cudaGraphLaunch(a, stream));
        CHECK(cudaGraphLaunch(b, round % 3 ? other : stream));
    }
    showSum("second stream");
    sum = first;
    showSum("first stream");
}

static void outlasting() {
    int* kept;
    cudaGraph_t graph = producer(&kept, BYTES, 7);
    cudaGraphExec_t make = instantiate(graph);
    cudaGraphExec_t use = instantiate(capture([=] {
        gather<<<1, N, 0, stream>>>(sum, kept);
        CHECK(cudaFreeAsync(kept, stream));
    }));
    CHECK(cudaGraphLaunch(make, stream));
    SHOW("launch before the free", cudaGraphLaunch(make, stream));
    CHECK(cudaGraphLaunch(use, stream));
    SHOW("launch that frees again", cudaGraphLaunch(use, stream));
    CHECK(cudaGraphLaunch(make, stream));
    gather<<<1, N, 0, stream>>>(sum, kept);
    CHECK(cudaFreeAsync(kept, stream));
    SHOW("cudaFreeAsync again", cudaFreeAsync(kept, stream));
    SHOW("cudaFree again", cudaFree(kept));
    cudaGetLastError();
    showSum("freed by a graph and by a stream");

    CHECK(cudaGraphExecDestroy(make));
    make = instantiate(graph, cudaGraphInstantiateFlagAutoFreeOnLaunch);
    for (int round = 0; round < 3; round++) {
        CHECK(cudaGraphLaunch(make, stream));
        gather<<<1, N, 0, stream>>>(sum, kept);
    }
    CHECK(cudaGraphExecDestroy(make));
    CHECK(cudaGraphExecDestroy(use));
    CHECK(cudaGraphDestroy(graph));
    showSum("freed at each launch");
    printf("outlasts its graph: %d\n", toHost(kept, N)[N - 1]);
    SHOW("cudaFree", cudaFree(kept));
}

static void updated() {
    cudaGraph_t first = withTemporary(BYTES, 10), second = withTemporary(4 * BYTES, 600);
    cudaGraphExec_t executable = instantiate(first), another;
    cudaGraphExecUpdateResultInfo info;
    CHECK(cudaGraphLaunch(executable, stream));
    SHOW("update", cudaGraphExecUpdate(executable, second, &info));
    SHOW("instantiate the old graph", cudaGraphInstantiate(&another, first, 0));
    SHOW("instantiate the new graph", cudaGraphInstantiate(&another, second, 0));
    cudaGetLastError();
    CHECK(cudaGraphDestroy(first));
    CHECK(cudaGraphDestroy(second));
    CHECK(cudaGraphLaunch(executable, stream));
    showSum("before and after");
}

static void explicitNodes() {
    cudaGraph_t graph, other;
    cudaGraphNode_t a, freeA, b, c, node;
    cudaGraphExec_t executable, second;
    cudaMemAllocNodeParams wanted = {}, got;
    wanted.poolProps.allocType = cudaMemAllocationTypePinned;
    wanted.poolProps.location.type = cudaMemLocationTypeDevice;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphCreate(&other, 0));
    SHOW("no bytes", cudaGraphAddMemAllocNode(&node, other, nullptr, 0, &wanted));
    wanted.bytesize = LARGE;
    CHECK(cudaGraphAddMemAllocNode(&a, graph, nullptr, 0, &wanted));
    void *address = wanted.dptr, *freed;
    SHOW("free what cudaMalloc gave", cudaGraphAddMemFreeNode(&node, graph, nullptr, 0, sum));
    SHOW("free the middle", cudaGraphAddMemFreeNode(&node, graph, &a, 1, (char*)address + 512));
    CHECK(cudaGraphAddMemFreeNode(&freeA, graph, &a, 1, address));
    SHOW("free twice", cudaGraphAddMemFreeNode(&node, graph, &freeA, 1, address));
    SHOW("free in another graph too", cudaGraphAddMemFreeNode(&node, other, nullptr, 0, address));
    CHECK(cudaGraphAddMemAllocNode(&b, graph, &a, 1, &wanted));
    printf("same address beside the free: %d\n", wanted.dptr == address);
    CHECK(cudaGraphAddMemFreeNode(&node, other, nullptr, 0, wanted.dptr));
    SHOW("free in its own graph too", cudaGraphAddMemFreeNode(&node, graph, &b, 1, wanted.dptr));
    cudaGraphNodeParams any = {cudaGraphNodeTypeMemAlloc};
    any.alloc.poolProps = wanted.poolProps;
    any.alloc.bytesize = LARGE;
    CHECK(cudaGraphAddNode(&c, graph, &freeA, nullptr, 1, &any));
    printf("same address behind the free: %d\n", any.alloc.dptr == address);

    cudaGraphNodeType kinds[2];
    CHECK(cudaGraphNodeGetType(a, &kinds[0]));
    CHECK(cudaGraphNodeGetType(freeA, &kinds[1]));
    CHECK(cudaGraphMemAllocNodeGetParams(a, &got));
    CHECK(cudaGraphMemFreeNodeGetParams(freeA, &freed));
    printf("kinds=%d,%d bytes=%zu type=%d location=%d addresses=%d,%d\n", kinds[0], kinds[1], got.bytesize,
           got.poolProps.allocType, got.poolProps.location.type, got.dptr == address, freed == address);

    CHECK(cudaGraphAddEmptyNode(&node, graph, &c, 1));
    SHOW("set a node", cudaGraphNodeSetParams(c, &any));
    SHOW("destroy a node", cudaGraphDestroyNode(node));
    SHOW("remove an edge", cudaGraphRemoveDependencies(graph, &c, &node, nullptr, 1));
    SHOW("as a child", cudaGraphAddChildGraphNode(&node, other, nullptr, 0, graph));
    SHOW("clone", cudaGraphClone(&other, graph));
    executable = instantiate(graph);
    SHOW("instantiate twice", cudaGraphInstantiate(&second, graph, 0));
    CHECK(cudaGraphExecDestroy(executable));
    SHOW("instantiate anew", cudaGraphInstantiate(&second, graph, 0));

    int* pooled;
    CHECK(cudaMallocAsync(&pooled, BYTES, stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    SHOW("capture the free of a pool's block", cudaFreeAsync(pooled, stream));
    SHOW("end", cudaStreamEndCapture(stream, &graph));
}

int main() {
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    sum = deviceZeros<int>(N);
    finish();
    footprint();
    twoStreams();
    outlasting();
    updated();
    explicitNodes();
}
