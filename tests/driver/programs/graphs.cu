// Scenarios for graphs. One that needs concurrency hangs without it.
#include "../../programs/streams/graphs.h"
#include "scenarios.h"

__device__ unsigned symbol[4];

static cudaGraphNode_t addMix(cudaGraph_t graph, Nodes after, unsigned *to, const unsigned *from, unsigned key) {
    return addKernel(graph, after, mix, to, from, key);
}

// Each step waits for whatever last touched the two words that it uses.
static void random_graph(int steps) {
    const int count = 20;
    auto want = randInts<unsigned>(count, 0, 999);
    unsigned *words = toDevice(want);
    cudaGraph_t graph = makeGraph();
    Nodes last(count);
    std::vector<std::pair<int, int>> order;
    for (int step = 0; step < steps; step++) {
        int to = randInt(0, count - 1), from = randInt(0, count - 1);
        Nodes after;
        if (last[to]) after.push_back(last[to]);
        if (last[from] && last[from] != last[to]) after.push_back(last[from]);
        last[to] = last[from] = addMix(graph, after, words + to, words + from, step);
        order.push_back({to, from});
    }
    cudaGraphExec_t executable = instantiate(graph);
    finish();
    for (int priority : {0, -2}) {  // the second launch must follow the first, though its stream is more urgent
        CHECK(cudaGraphLaunch(executable, makeStream(priority)));
        for (int step = 0; step < steps; step++)
            want[order[step].first] = want[order[step].first] * 31 + want[order[step].second] + step;
    }
    CHECK(cudaGraphExecDestroy(executable));
    finish();
    EXPECT(toHost(words, count) == want);
}

static void random_dependencies() { random_graph(150); }

static void longer_than_a_list() { random_graph(2200); }

static void chain() {
    unsigned *word = deviceZeros<unsigned>(1);
    cudaGraph_t graph = makeGraph();
    Nodes after;
    for (int step = 0; step < 200; step++) after = {addMix(graph, after, word, word, step)};
    cudaGraphExec_t executable = instantiate(graph);
    finish();
    CHECK(cudaGraphLaunch(executable, 0));
}

static void branches_overlap() {
    volatile int *flag = flags(1);
    cudaGraph_t graph = makeGraph();
    addKernel(graph, {}, await, flag, 1);
    addKernel(graph, {}, set, flag, 1);
    CHECK(cudaGraphLaunch(instantiate(graph), 0));
}

static void a_host_node_holds_up_only_its_branch() {
    static volatile int *seen;
    CHECK(cudaMallocHost((void **)&seen, sizeof *seen));
    *seen = 0;
    cudaGraph_t graph = makeGraph();
    cudaHostNodeParams wait = {[](void *) { while (*seen != 20) std::this_thread::yield(); }};
    Nodes held(1), other;
    CHECK(cudaGraphAddHostNode(held.data(), graph, nullptr, 0, &wait));
    for (int n = 1; n <= 20; n++) {
        held = {addKernel(graph, held, set, seen, 100 + n)};
        other = {addKernel(graph, other, set, seen, n)};
    }
    CHECK(cudaGraphLaunch(instantiate(graph), 0));
    finish();
    EXPECT(*seen == 120);
}

static void children_and_clones() {
    unsigned *words = toDevice(std::vector<unsigned>{0, 0});
    cudaGraph_t child = makeGraph(), parent = makeGraph(), outer = makeGraph(), inner, clone;
    cudaGraphNode_t step = addMix(child, {}, words, words + 1, 2), first, second, empty, copy;
    cudaGraphNode_t before = addMix(parent, {}, words, words + 1, 1);
    CHECK(cudaGraphAddChildGraphNode(&first, parent, &before, 1, child));
    CHECK(cudaGraphAddEmptyNode(&empty, parent, &first, 1));
    CHECK(cudaGraphAddChildGraphNode(&second, parent, &empty, 1, child));
    CHECK(cudaGraphDestroyNode(step));  // the parent has copies of its own
    CHECK(cudaGraphChildGraphNodeGetGraph(second, &inner));
    EXPECT(cudaGraphDestroy(inner) == cudaErrorInvalidValue);
    size_t count = 1;
    CHECK(cudaGraphGetNodes(inner, &step, &count));
    addMix(inner, {step}, words, words + 1, 3);

    CHECK(cudaGraphClone(&clone, parent));
    CHECK(cudaGraphNodeFindInClone(&copy, second, clone));
    addMix(clone, {copy}, words, words + 1, 4);
    CHECK(cudaGraphAddChildGraphNode(&copy, outer, nullptr, 0, clone));
    cudaGraphExec_t executable = instantiate(parent);
    addMix(child, {}, words, words + 1, 7);
    CHECK(cudaGraphExecChildGraphNodeSetParams(executable, first, child));
    EXPECT(cudaGraphExecChildGraphNodeSetParams(executable, second, child) == cudaErrorInvalidValue);
    CHECK(cudaGraphLaunch(instantiate(outer), 0));
    CHECK(cudaGraphLaunch(executable, 0));
    unsigned want = 0;
    for (unsigned key : {1, 2, 2, 3, 4, 1, 7, 2, 3}) want = want * 31 + key;
    EXPECT(toHost(words, 1)[0] == want);
    cudaGetLastError();
}

static void pageable_memory_is_read_at_each_launch() {
    unsigned *words = deviceZeros<unsigned>(2), in, between, out = 0;
    cudaStream_t stream = makeStream();
    cudaGraph_t graph;
    finish();
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemsetAsync(words, 0, 4, stream));
    CHECK(cudaMemcpyAsync(words + 1, &in, 4, cudaMemcpyHostToDevice, stream));
    mix<<<1, 1, 0, stream>>>(words, words + 1, 5);
    CHECK(cudaMemcpyToSymbolAsync(symbol, words, 4, 8, cudaMemcpyDeviceToDevice, stream));
    cudaStreamCaptureStatus status;
    const cudaGraphNode_t *frontier;
    size_t count;
    cudaGraphNode_t node;
    CHECK(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &frontier, nullptr, &count));
    CHECK(cudaGraphAddMemcpyNodeFromSymbol(&node, graph, frontier, count, &between, symbol, 4, 8, cudaMemcpyDefault));
    CHECK(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies));
    CHECK(cudaMemcpyAsync(&out, &between, 4, cudaMemcpyHostToHost, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    cudaGraphExec_t executable = instantiate(graph);
    for (in = 10; in < 13; in++) {
        CHECK(cudaGraphLaunch(executable, stream));
        CHECK(cudaStreamSynchronize(stream));
        EXPECT(out == in + 5);
    }
}

static void nodes_give_back_their_parameters() {
    uint16_t *cells = deviceZeros<uint16_t>(24);
    cudaGraph_t graph = makeGraph();
    cudaGraphNode_t fill, copy, found[3];
    cudaMemsetParams filling = {cells + 1, 8, 0xBEEF, 2, 2, 3}, back;
    CHECK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &filling));
    CHECK(cudaGraphAddMemcpyNode1D(&copy, graph, &fill, 1, cells + 12, cells, 24, cudaMemcpyDeviceToDevice));
    CHECK(cudaGraphMemsetNodeGetParams(fill, &back));
    EXPECT(!memcmp(&back, &filling, sizeof back));
    cudaMemcpy3DParms copying;
    EXPECT(cudaGraphMemcpyNodeGetParams(fill, &copying) == cudaErrorInvalidValue);
    CHECK(cudaGraphMemcpyNodeGetParams(copy, &copying));
    copying.extent.width = 16;
    CHECK(cudaGraphMemcpyNodeSetParams(copy, &copying));
    size_t count = 3;
    CHECK(cudaGraphNodeGetDependentNodes(fill, found, nullptr, &count));
    EXPECT(count == 1 && found[0] == copy && !found[1]);
    CHECK(cudaGraphLaunch(instantiate(graph), 0));
    auto got = toHost(cells, 24);
    for (int n = 0; n < 24; n++) EXPECT(got[n] == (n < 20 && (n % 4 == 1 || n % 4 == 2) ? 0xBEEF : 0));
    cudaGetLastError();
}

static void event_nodes() {
    unsigned *words = toDevice(std::vector<unsigned>{0, 0});
    cudaStream_t producer = makeStream(), middle = makeStream(), consumer = makeStream();
    cudaEvent_t made, passed;
    cudaGraph_t graph;
    CHECK(cudaEventCreate(&made));
    CHECK(cudaEventCreate(&passed));
    finish();
    CHECK(cudaStreamBeginCapture(middle, cudaStreamCaptureModeGlobal));
    CHECK(cudaStreamWaitEvent(middle, made, cudaEventWaitExternal));
    mix<<<1, 1, 0, middle>>>(words, words + 1, 2);
    CHECK(cudaEventRecordWithFlags(passed, middle, cudaEventRecordExternal));
    CHECK(cudaStreamEndCapture(middle, &graph));
    Gate gate;
    gate.hold(producer);
    mix<<<1, 1, 0, producer>>>(words, words + 1, 1);
    CHECK(cudaEventRecord(made, producer));
    CHECK(cudaGraphLaunch(instantiate(graph), middle));
    CHECK(cudaStreamWaitEvent(consumer, passed));
    mix<<<1, 1, 0, consumer>>>(words, words + 1, 3);
    EXPECT(cudaEventQuery(passed) == cudaErrorNotReady);
    gate.open = true;
    finish();
    EXPECT(toHost(words, 1)[0] == (1 * 31 + 2) * 31 + 3);
}

static void bad_graphs() {
    const cudaError_t refused = cudaErrorInvalidValue;
    volatile int *flag = flags(1);
    cudaGraph_t graph = makeGraph(), other = makeGraph();
    cudaGraphNode_t a = addKernel(graph, {}, set, flag, 1), b = addKernel(graph, {a}, set, flag, 2), c;
    cudaGraphExec_t executable;
    EXPECT(cudaGraphAddDependencies(graph, &a, &b, nullptr, 1) == refused);
    EXPECT(cudaGraphAddDependencies(graph, &a, &a, nullptr, 1) == refused);
    EXPECT(cudaGraphAddEmptyNode(&c, other, &a, 1) == refused);
    CHECK(cudaGraphAddDependencies(graph, &b, &a, nullptr, 1));
    EXPECT(cudaGraphInstantiate(&executable, graph) == refused);
    CHECK(cudaGraphRemoveDependencies(graph, &b, &a, nullptr, 1));
    executable = instantiate(graph);

    cudaGraphExecUpdateResultInfo info;
    c = addKernel(other, {}, set, flag, 3);
    CHECK(cudaGraphAddEmptyNode(&c, other, &c, 1));
    EXPECT(cudaGraphExecUpdate(executable, other, &info) == cudaErrorGraphExecUpdateFailure);
    EXPECT(info.result == cudaGraphExecUpdateErrorNodeTypeChanged && info.errorNode == c);
    CHECK(cudaGraphDestroy(graph));
    EXPECT(cudaGraphDestroy(graph) == refused);
    EXPECT(cudaGraphNodeSetEnabled(executable, a, 0) == refused);
    for (int n = 0; n < 2; n++) CHECK(cudaGraphLaunch(executable, 0));
    CHECK(cudaGraphExecDestroy(executable));
    EXPECT(cudaGraphLaunch(executable, 0) == refused);
    CHECK(cudaGraphLaunch(instantiate(makeGraph()), 0));
    cudaGetLastError();
    EXPECT(toHost((int *)flag, 1)[0] == 2);
}

static void bad_updates_change_nothing() {
    const size_t slices = (1 << 20) + 1;  // with gaps between them, one more than a copy may have
    int *flag = flags(2);
    char *memory;
    CHECK(cudaMalloc(&memory, 2 * slices));
    cudaGraph_t graph = makeGraph();
    cudaGraphNode_t fill, copy;
    cudaMemsetParams filling = {flag, 0, 7, 4, 1, 1};
    CHECK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &filling));
    CHECK(cudaGraphAddMemcpyNode1D(&copy, graph, &fill, 1, flag + 1, flag, 4, cudaMemcpyDefault));
    cudaGraphExec_t executable = instantiate(graph);

    filling.width = 1 << 20;
    EXPECT(cudaGraphExecMemsetNodeSetParams(executable, fill, &filling) == cudaErrorInvalidValue);
    cudaMemcpy3DParms copying = {};
    copying.kind = cudaMemcpyDefault;
    copying.srcPtr = copying.dstPtr = {memory, 1, 1, 2};
    copying.extent = {1, 1, 2 * slices};
    EXPECT(cudaGraphExecMemcpyNodeSetParams(executable, copy, &copying) == cudaErrorInvalidValue);
    copying.extent.depth = slices;
    EXPECT(cudaGraphExecMemcpyNodeSetParams(executable, copy, &copying) == cudaErrorNotSupported);
    cudaGetLastError();
    CHECK(cudaGraphLaunch(executable, 0));
    EXPECT(toHost(flag, 2)[1] == 7);
}

static void illegal_captures() {
    int *flag = flags(1);
    cudaStream_t stream = makeStream(0, cudaStreamDefault), side = makeStream();
    cudaEvent_t event, outside;
    cudaGraph_t graph;
    void *memory;
    CHECK(cudaEventCreate(&event));
    CHECK(cudaEventCreate(&outside));
    CHECK(cudaEventRecord(outside, side));
    auto spoilt = [&](auto call, cudaError_t error) {
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        CHECK(cudaEventRecord(event, stream));
        return call() == error && cudaMemsetAsync(flag, 1, 4, stream) == cudaErrorStreamCaptureInvalidated &&
               cudaStreamEndCapture(stream, &graph) == cudaErrorStreamCaptureInvalidated && !graph;
    };
    EXPECT(spoilt([&] { return cudaMalloc(&memory, 4); }, cudaErrorStreamCaptureUnsupported));
    EXPECT(spoilt([&] { return cudaDeviceSynchronize(); }, cudaErrorStreamCaptureUnsupported));
    EXPECT(spoilt([&] { return cudaMemset(flag, 1, 4); }, cudaErrorStreamCaptureImplicit));
    EXPECT(spoilt([&] { return cudaEventQuery(event); }, cudaErrorCapturedEvent));
    EXPECT(spoilt([&] { return cudaStreamWaitEvent(stream, outside); }, cudaErrorStreamCaptureIsolation));
    EXPECT(spoilt([&] { return cudaStreamWaitEvent(side, event) ?: cudaStreamEndCapture(side, &graph); },
                  cudaErrorStreamCaptureUnmatched));
    CHECK(cudaStreamBeginCapture(side, cudaStreamCaptureModeGlobal));
    EXPECT(spoilt([&] { return cudaStreamWaitEvent(side, event); }, cudaErrorStreamCaptureMerge));
    CHECK(cudaStreamDestroy(side));

    EXPECT(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal) == cudaErrorStreamCaptureUnsupported);
    EXPECT(cudaStreamEndCapture(stream, &graph) == cudaErrorIllegalState);
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    EXPECT(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaErrorIllegalState);
    std::thread([&] { CHECK(cudaMalloc(&memory, 4)); }).join();
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    CHECK(cudaThreadExchangeStreamCaptureMode(&mode));
    CHECK(cudaMalloc(&memory, 4));
    set<<<1, 1, 0, stream>>>(flag, 9);
    CHECK(cudaStreamEndCapture(stream, &graph));
    EXPECT(toHost(flag, 1)[0] == 0);
    CHECK(cudaGraphLaunch(instantiate(graph), stream));
    EXPECT(toHost(flag, 1)[0] == 9);
    cudaGetLastError();
}

static void a_node_faults() {
    cudaGraph_t graph = makeGraph();
    unsigned *word = deviceZeros<unsigned>(1);
    addKernel(graph, {addMix(graph, {}, word, word, 1)}, set, (volatile int *)nullptr, 1);
    CHECK(cudaGraphLaunch(instantiate(graph), 0));
    EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
    CHECK(cudaDeviceReset());
    cudaGetLastError();
    branches_overlap();
}

int main(int, char **argv) {
    return play(argv[1], {
        SCENARIO(random_dependencies),
        SCENARIO(longer_than_a_list),
        SCENARIO(chain),
        SCENARIO(branches_overlap),
        SCENARIO(a_host_node_holds_up_only_its_branch),
        SCENARIO(children_and_clones),
        SCENARIO(pageable_memory_is_read_at_each_launch),
        SCENARIO(nodes_give_back_their_parameters),
        SCENARIO(event_nodes),
        SCENARIO(bad_graphs),
        SCENARIO(bad_updates_change_nothing),
        SCENARIO(illegal_captures),
        SCENARIO(a_node_faults),
    });
}
