// Scenarios for graphs that allocate. Each argument names one.
#include <cuda.h>

#include "scenarios.h"

constexpr size_t MIB = 1 << 20;

struct Allocator {
    cudaGraphExec_t executable;
    unsigned *base, *word;

    // The graph sets the last word of its allocation to `key`. With a `total`, it mixes that in and frees the memory.
    Allocator(size_t bytes, unsigned key, unsigned *total = nullptr) {
        cudaStream_t stream = cudaStreamPerThread;
        cudaGraph_t graph;
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        CHECK(cudaMallocAsync(&base, bytes, stream));
        word = base + bytes / sizeof *word - 1;
        set<<<1, 1, 0, stream>>>((int *)word, key);
        if (total) {
            mix<<<1, 1, 0, stream>>>(total, word, 0);
            CHECK(cudaFreeAsync(base, stream));
        }
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiate(&executable, graph));
        CHECK(cudaGraphDestroy(graph));
    }
};

static size_t footprint() {
    size_t bytes;
    CHECK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemCurrent, &bytes));
    return bytes;
}

static size_t freeBytes() {
    size_t bytes, total;
    CHECK(cudaMemGetInfo(&bytes, &total));
    return bytes;
}

static void only_launches_in_order_share_memory() {
    unsigned *totals = (unsigned *)flags(3);
    Allocator a(4 * MIB, 1, totals), b(4 * MIB, 2, totals + 1), c(3 * MIB, 3, totals + 2);
    cudaStream_t first = makeStream(), second = makeStream(), third = makeStream();
    cudaEvent_t event;
    Gate gate;
    gate.hold(first);
    CHECK(cudaGraphLaunch(a.executable, first));
    CHECK(cudaEventCreate(&event));
    CHECK(cudaEventRecord(event, first));
    CHECK(cudaStreamWaitEvent(third, event));
    CHECK(cudaGraphLaunch(c.executable, third));
    EXPECT(footprint() == 4 * MIB);
    CHECK(cudaGraphLaunch(b.executable, second));
    CHECK(cudaStreamSynchronize(second));
    EXPECT(footprint() == 8 * MIB);
    CHECK(cudaDeviceGraphMemTrim(0));
    EXPECT(footprint() == 4 * MIB);
    gate.open = true;
    finish();
    EXPECT(toHost(totals, 3) == std::vector<unsigned>({1, 2, 3}));
}

// Graphs take frames from each other in every order, but never from an allocation that is still to be read.
static void random_launches() {
    const int count = 6;
    unsigned *totals = (unsigned *)flags(count);
    cudaStream_t streams[] = {makeStream(), makeStream(), makeStream()}, keeping[count] = {};
    std::vector<Allocator> graphs;
    std::vector<unsigned> want(count);
    for (int n = 0; n < count; n++) graphs.emplace_back(n < 4 ? 4096 : 9000, n + 1, n % 2 ? totals + n : nullptr);
    for (int step = 0; step < 300; step++) {
        int n = randInt(0, count - 1);
        cudaStream_t stream = n % 2 ? streams[randInt(0, 2)] : streams[n / 2];
        if (keeping[n]) {
            mix<<<1, 1, 0, stream>>>(totals + n, graphs[n].word, 0);
            CHECK(cudaFreeAsync(graphs[n].base, stream));
        } else {
            CHECK(cudaGraphLaunch(graphs[n].executable, stream));
        }
        if (n % 2 || keeping[n]) want[n] = want[n] * 31 + n + 1;
        if (n % 2 == 0) keeping[n] = keeping[n] ? nullptr : stream;
        if (step % 50 == 49) CHECK(cudaDeviceGraphMemTrim(0));
    }
    finish();
    EXPECT(toHost(totals, count) == want);
}

static void a_launch_that_finds_no_memory_changes_nothing() {
    unsigned *total = (unsigned *)flags(1);
    Allocator small(8 * MIB, 1, total), large(12 * MIB, 2, total), kept(8 * MIB, 3);
    void *rest;
    CHECK(cudaMalloc(&rest, freeBytes() - 16 * MIB));
    CHECK(cudaGraphLaunch(small.executable, nullptr));
    CHECK(cudaGraphLaunch(kept.executable, nullptr));
    EXPECT(cudaGraphLaunch(large.executable, nullptr) == cudaErrorMemoryAllocation && cudaGetLastError());
    EXPECT(toHost(kept.word, 1)[0] == 3);
    CHECK(cudaFree(kept.base));
    CHECK(cudaGraphLaunch(large.executable, nullptr));
    EXPECT(toHost(total, 1)[0] == 31 + 2 && footprint() == 12 * MIB);
    CHECK(cudaFree(rest));
}

// Together they need more addresses than there are.
static void destroyed_graphs_give_everything_back() {
    unsigned *total = (unsigned *)flags(1), want = 0;
    size_t before = freeBytes();
    for (int n = 0; n < 40; n++) {
        Allocator graph(128 * MIB, n, total);
        CHECK(cudaGraphLaunch(graph.executable, nullptr));
        CHECK(cudaGraphExecDestroy(graph.executable));
        want = want * 31 + n;
        if (n % 8 == 7) finish();
    }
    CHECK(cudaDeviceGraphMemTrim(0));
    EXPECT(toHost(total, 1)[0] == want && freeBytes() == before);
}

static void through_the_driver_api() {
    static std::atomic<bool> destroyed;
    CUstream stream = makeStream();
    CUgraph graph;
    CUgraphNode allocation, fill;
    CUgraphExec executable;
    CUuserObject object;
    CUDA_MEM_ALLOC_NODE_PARAMS wanted = {{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE}}}, got;
    wanted.bytesize = 2 * MIB;
    EXPECT(!cuGraphCreate(&graph, 0) && !cuGraphAddMemAllocNode(&allocation, graph, nullptr, 0, &wanted));
    EXPECT(!cuGraphMemAllocNodeGetParams(allocation, &got) && got.dptr == wanted.dptr && got.bytesize == 2 * MIB);
    CUDA_MEMSET_NODE_PARAMS sevens = {wanted.dptr, 0, 7, 4, 2, 1};
    EXPECT(!cuGraphAddMemsetNode(&fill, graph, &allocation, 1, &sevens, nullptr));
    EXPECT(!cuUserObjectCreate(&object, nullptr, [](void *) { destroyed = true; }, 1, 1));
    EXPECT(!cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    EXPECT(!cuGraphInstantiate(&executable, graph, 0) && !cuGraphDestroy(graph) && !cuGraphLaunch(executable, stream));

    CUstreamAttrValue value = {.priority = -1};
    unsigned back[2] = {};
    CUdeviceptr to = (CUdeviceptr)back;
    CUmemcpyAttributes how = {CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    size_t size = sizeof back, start = 0;
    EXPECT(!cuStreamSetAttribute(stream, CU_STREAM_ATTRIBUTE_PRIORITY, &value));
    EXPECT(!cuMemcpyBatchAsync(&to, &wanted.dptr, &size, 1, &how, &start, 1, stream) && !cuStreamSynchronize(stream));
    EXPECT(back[0] == 7 && back[1] == 7 && !destroyed);
    EXPECT(!cuMemFree(wanted.dptr) && !cuGraphExecDestroy(executable) && !cuDeviceGraphMemTrim(0) && !footprint());
    while (!destroyed) std::this_thread::yield();
}

int main(int argc, char **argv) {
    for (int n = 1; n < argc; n++) {
        play(argv[n], {SCENARIO(only_launches_in_order_share_memory), SCENARIO(random_launches),
                       SCENARIO(a_launch_that_finds_no_memory_changes_nothing),
                       SCENARIO(destroyed_graphs_give_everything_back), SCENARIO(through_the_driver_api)});
        CHECK(cudaDeviceReset());
    }
}
