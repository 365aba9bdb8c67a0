// Scenarios for loops, waits for values, wide graphs and resident kernels. One that is held up wrongly hangs.
#include <cuda.h>

#include <functional>

#include "../../programs/streams/graphs.h"
#include "scenarios.h"

__global__ void count(volatile int *counter) { atomicAdd((int *)counter, 1); }

__global__ void repeat(Handle again, volatile int *rounds, int most) {
    cudaGraphSetConditional(again, ++*rounds != most);
}

__global__ void repeatUntil(Handle again, volatile int *flag, int value) {
    cudaGraphSetConditional(again, *flag != value);
}

__global__ void assign(Handle handle, const unsigned *word, unsigned modulus) {
    cudaGraphSetConditional(handle, *word % modulus);
}

__global__ void meet(volatile int *arrived, int all) {
    if (threadIdx.x == 0) atomicAdd((int *)arrived, 1);
    while (*arrived < all) {}
    __syncthreads();
}

template <class F>
static F *entry(const char *name) {
    void *function;
    CHECK(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault));
    return (F *)function;
}
#define DRIVER(name, ...) EXPECT(entry<decltype(name)>(#name)(__VA_ARGS__) == CUDA_SUCCESS)

static Node addChain(Graph graph, Nodes after, int length, volatile int *counter) {
    while (length--) after = {addKernel(graph, after, count, counter)};
    return after[0];
}

// The slow branch ends only when the other 63 have, and has many nodes behind it.
static void branches(int length, int slow) {
    volatile int *counter = flags(2);
    Graph graph = makeGraph();
    Nodes root = {addChain(graph, {}, 1, counter + 1)}, ends;
    for (int n = 0; n < 64; n++)
        ends.push_back(
            n == slow ? addChain(graph, {addKernel(graph, root, await, counter, 63 * length)}, 20, counter + 1)
                      : addChain(graph, root, length, counter));
    addKernel(graph, ends, mix, (unsigned *)counter, (const unsigned *)counter + 1, 0u);
    CHECK(cudaGraphLaunch(instantiate(graph), 0));
    EXPECT(toHost((int *)counter, 1)[0] == 63 * length * 31 + 21);
}

static void a_slow_branch() { branches(1, 0); }

static void a_slow_branch_among_chains() { branches(3, 17); }

static void a_loop_holds_up_no_other_branch() {
    volatile int *counter = flags(1);
    Graph graph = makeGraph();
    Handle again = makeHandle(graph, 1);
    addKernel(addConditional(graph, {}, again, cudaGraphCondTypeWhile).bodies[0], {}, repeatUntil, again, counter, 12);
    addChain(graph, {}, 12, counter);
    CHECK(cudaGraphLaunch(instantiate(graph), 0));
}

// The last node is the only one that can end the others, which take every ordinary kernel slot and every queue.
static void an_urgent_node_goes_first() {
    volatile int *flag = flags(1);
    Graph graph = makeGraph();
    for (int n = 0; n < 20; n++) addKernel(graph, {}, await, flag, 1);
    cudaKernelNodeAttrValue value = {};
    value.priority = -2;
    CHECK(cudaGraphKernelNodeSetAttribute(addKernel(graph, {}, set, flag, 1), cudaKernelNodeAttributePriority, &value));
    CHECK(cudaGraphLaunch(instantiate(graph, cudaGraphInstantiateFlagUseNodePriority), 0));
}

// Adds random nodes that use the words from `first` to `end`. Each waits for whatever last touched its own.
using Model = std::function<void(std::vector<unsigned> &)>;
static Model randomBody(Graph graph, unsigned *words, int first, int end, int depth) {
    std::vector<Model> steps;
    std::map<int, Node> last;
    for (int n = randInt(0, depth ? 6 : 24); n--;) {
        int low = randInt(first, end - 1), high = std::min(end, low + randInt(1, 4));
        Nodes after;
        for (int word = low; word < high; word++)
            if (last[word] && !std::count(after.begin(), after.end(), last[word])) after.push_back(last[word]);
        Node node;
        if (depth == 2 || high - low < 2 || randInt(0, 2)) {
            node = addKernel(graph, after, mix, words + low, (const unsigned *)words + high - 1, unsigned(n));
            steps.push_back([=](auto &w) { w[low] = w[low] * 31 + w[high - 1] + n; });
        } else {
            int type = randInt(0, 2), size = type == cudaGraphCondTypeWhile ? 1 : randInt(1, 2 + type);
            unsigned modulus = type == cudaGraphCondTypeWhile ? 4 : size + 1;
            Handle handle = makeHandle(graph, 0, 0);
            const unsigned *word = words + low;
            Conditional added =
                addConditional(graph, {addKernel(graph, after, assign, handle, word, modulus)}, handle, type, size);
            std::vector<Model> bodies;
            for (int k = 0; k < size; k++)
                bodies.push_back(randomBody(added.bodies[k], words, low + 1, high, depth + 1));
            if (type == cudaGraphCondTypeWhile)
                addKernel(added.bodies[0], {addKernel(added.bodies[0], {}, count, (volatile int *)word)},
                          assign, handle, word, modulus);
            node = added.node;
            steps.push_back([=](auto &w) {
                unsigned value = w[low] % modulus, chosen = type == cudaGraphCondTypeIf ? !value : value;
                if (type == cudaGraphCondTypeWhile)
                    for (; w[low] % modulus; w[low]++) bodies[0](w);
                else if (chosen < bodies.size())
                    bodies[chosen](w);
            });
        }
        for (int word = low; word < high; word++) last[word] = node;
    }
    return [=](auto &w) {
        for (auto &step : steps) step(w);
    };
}

// Several run at once, each in a stream of its own, so that the later ones find few helpers or none.
static void random_conditionals() {
    const int graphs = 6, each = 12;
    auto want = randInts<unsigned>(graphs * each, 0, 999);
    unsigned *words = toDevice(want);
    std::vector<std::pair<cudaGraphExec_t, cudaStream_t>> launches;
    for (int n = 0; n < graphs; n++) {
        Graph graph = makeGraph();
        Model model = randomBody(graph, words, n * each, (n + 1) * each, 0);
        model(want), model(want);
        launches.push_back({instantiate(graph), makeStream()});
    }
    finish();
    for (int n = 0; n < 2; n++)
        for (auto [executable, stream] : launches) CHECK(cudaGraphLaunch(executable, stream));
    finish();
    EXPECT(toHost(words, want.size()) == want);
}

static volatile int *loop(int most) {
    volatile int *rounds = flags(1);
    Graph graph = makeGraph();
    Handle again = makeHandle(graph, 1);
    addKernel(addConditional(graph, {}, again, cudaGraphCondTypeWhile).bodies[0], {}, repeat, again, rounds, most);
    cudaGraphExec_t executable = instantiate(graph);
    finish();
    CHECK(cudaGraphLaunch(executable, 0));
    return rounds;
}

static void a_loop() { loop(100); }

static void more_rounds_than_the_ring_has_records() { EXPECT(toHost((int *)loop(70000), 1)[0] == 70000); }

static void an_endless_loop() {
    loop(0);
    printf("looping\n"), fflush(stdout);
    EXPECT(cudaDeviceSynchronize() == cudaErrorLaunchTimeout);
    exit(0);
}

static void a_reset_ends_loops_and_waits() {
    loop(0);
    CHECK(cudaDeviceReset());
    DRIVER(cuStreamWaitValue32, makeStream(), CUdeviceptr(flags(1)), 1, 0);
    CHECK(cudaDeviceReset());
    EXPECT(toHost((int *)loop(3), 1)[0] == 3);
}

// Each stream waits for the next, and the last for the one that is made after them all. Others follow them by events.
static void more_waiting_streams_than_queues() {
    const int streams = 20;
    int *words = flags(streams + 2);
    cudaEvent_t event;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    for (int n = 0; n < streams; n++) {
        cudaStream_t stream = makeStream(), follower = makeStream();
        DRIVER(cuStreamWaitValue32, stream, CUdeviceptr(words + n + 1), 1, 0);
        DRIVER(cuStreamWriteValue32, stream, CUdeviceptr(words + n), 1, 0);
        CHECK(cudaEventRecord(event, stream));
        CHECK(cudaStreamWaitEvent(follower, event));
        count<<<1, 1, 0, follower>>>(words + streams + 1);
    }
    EXPECT(toHost(words + streams + 1, 1)[0] == 0);
    set<<<1, 1, 0, makeStream()>>>(words + streams, 1);
    finish();
    EXPECT(toHost(words + streams + 1, 1)[0] == streams);
}

static void a_graph_waits_in_its_own_allocation() {
    cudaStream_t stream = makeStream(), side = makeStream();
    cudaEvent_t event;
    Graph graph;
    int *word;
    CHECK(cudaEventCreate(&event));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMallocAsync(&word, 4, stream));
    CHECK(cudaMemsetAsync(word, 0, 4, stream));
    CHECK(cudaEventRecord(event, stream));
    CHECK(cudaStreamWaitEvent(side, event));
    DRIVER(cuStreamWaitValue32, stream, CUdeviceptr(word), 12, CU_STREAM_WAIT_VALUE_EQ);
    for (int n = 0; n < 12; n++) count<<<1, 1, 0, side>>>(word);
    CHECK(cudaEventRecord(event, side));
    CHECK(cudaStreamWaitEvent(stream, event));
    CHECK(cudaFreeAsync(word, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    cudaGraphExec_t executable = instantiate(graph);
    for (int n = 0; n < 2; n++) CHECK(cudaGraphLaunch(executable, stream));
}

static cudaError_t meeting(int ordinary, int urgent, int threads) {
    int *arrived = flags(1);
    for (int n = 0; n < ordinary + urgent; n++)
        meet<<<1, threads, 0, makeStream(n < ordinary ? 0 : -2)>>>(arrived, ordinary + urgent);
    return cudaDeviceSynchronize();
}

static void nine_kernels_are_resident() { CHECK(meeting(8, 1, 32)); }

static void too_many_kernels() { exit(meeting(9, 0, 32) != cudaErrorLaunchTimeout); }

static void too_many_warps() { exit(meeting(2, 0, 1024) != cudaErrorLaunchTimeout); }

int main(int, char **names) {
    while (*++names)
        play(*names, {SCENARIO(a_slow_branch), SCENARIO(a_slow_branch_among_chains),
                      SCENARIO(a_loop_holds_up_no_other_branch), SCENARIO(an_urgent_node_goes_first),
                      SCENARIO(random_conditionals), SCENARIO(a_loop), SCENARIO(more_rounds_than_the_ring_has_records),
                      SCENARIO(an_endless_loop), SCENARIO(a_reset_ends_loops_and_waits),
                      SCENARIO(more_waiting_streams_than_queues), SCENARIO(a_graph_waits_in_its_own_allocation),
                      SCENARIO(nine_kernels_are_resident), SCENARIO(too_many_kernels), SCENARIO(too_many_warps)});
}
