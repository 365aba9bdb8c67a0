// Scenarios for streams. One that needs concurrency hangs without it.
#include "scenarios.h"

// Its array is indexed at run time, and so lies in local memory while the kernel waits for its partner.
template <int N> __global__ void hoard(volatile int *mine, volatile int *theirs, int *wrong) {
    volatile int values[N];
    for (int i = 0; i < N; i++) values[(i + *mine) % N] = N * 1000 + threadIdx.x;
    __syncthreads();
    *mine = 1;
    while (!*theirs) {}
    for (int i = 0; i < N; i++) atomicAdd(wrong, values[(i + *mine) % N] != N * 1000 + threadIdx.x);
}

__global__ void say(int what) { printf("%d\n", what); }

static void kernels_overlap() {
    int *flag = flags(3);
    hoard<8><<<1, 64, 0, makeStream()>>>(flag, flag + 1, flag + 2);
    hoard<20><<<1, 64, 0, makeStream()>>>(flag + 1, flag, flag + 2);
    finish();
    EXPECT(toHost(flag, 3)[2] == 0);
}

static void copies_overlap_kernels() {
    int *flag = flags(1), value = 5;
    await<<<1, 1, 0, makeStream()>>>(flag, value);
    CHECK(cudaMemcpyAsync(flag, &value, sizeof value, cudaMemcpyHostToDevice, makeStream()));
}

static void held_streams_block_no_other() {
    Gate gate;
    int *flag = flags(41);
    for (int n = 0; n < 40; n++) {
        cudaStream_t held = makeStream();
        gate.hold(held);
        set<<<1, 1, 0, held>>>(flag + n, 1);
        CHECK(cudaStreamDestroy(held));
    }
    cudaStream_t other = makeStream();
    set<<<1, 1, 0, other>>>(flag + 40, 1);
    CHECK(cudaLaunchHostFunc(other, [](void *) {}, nullptr));
    CHECK(cudaStreamSynchronize(other));
    auto before = toHost(flag, 41);
    EXPECT(std::count(before.begin(), before.end(), 1) == 1 && before[40]);
    gate.open = true;
    finish();
    EXPECT(toHost(flag, 41) == std::vector<int>(41, 1));
}

static void urgent_work_passes_full_queues() {
    int *flag = flags(1), least, greatest;
    CHECK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
    for (int n = 0; n < 20; n++) {
        cudaStream_t stream = makeStream(least);
        for (int k = 0; k < 10; k++) await<<<1, 1, 0, stream>>>(flag, 1);
    }
    set<<<1, 1, 0, makeStream(greatest)>>>(flag, 1);
}

// Each stream owns a word. A step reads another's, behind an event, and the other then waits until it has.
static void random_dependencies() {
    const int count = 24;
    std::vector<cudaStream_t> streams = {cudaStreamLegacy, cudaStreamPerThread};
    while (streams.size() < count) streams.push_back(makeStream(-randInt(0, 2), randInt(0, 1)));
    cudaEvent_t events[2];
    CHECK(cudaEventCreate(&events[0]));
    CHECK(cudaEventCreateWithFlags(&events[1], cudaEventDisableTiming));
    auto order = [&](int first, int second) {
        cudaEvent_t event = events[randInt(0, 1)];
        CHECK(cudaEventRecord(event, streams[first]));
        CHECK(cudaStreamWaitEvent(streams[second], event));
    };
    auto want = randInts<unsigned>(count, 0, 999);
    unsigned *words = toDevice(want);
    finish();
    Gate gate;
    gate.hold(cudaStreamLegacy);
    for (int step = 0; step < 300; step++) {
        int to = randInt(0, count - 1), from = randInt(0, count - 1);
        for (int extra = step % 25 ? 0 : count; extra--;) order(extra, to);
        order(from, to);
        mix<<<1, 1, 0, streams[to]>>>(words + to, words + from, step);
        order(to, from);
        want[to] = want[to] * 31 + want[from] + step;
    }
    gate.open = true;
    finish();
    EXPECT(toHost(words, count) == want);
}

static void each_thread_has_its_stream() {
    Gate gate;
    gate.hold(cudaStreamPerThread);
    std::thread([] { EXPECT(cudaStreamQuery(cudaStreamPerThread) == cudaSuccess); }).join();
    EXPECT(cudaStreamQuery(cudaStreamPerThread) == cudaErrorNotReady);
    gate.open = true;
    finish();
}

static void a_threads_stream_keeps_its_attributes() {
    cudaStreamAttrValue value = {};
    value.priority = -1;
    CHECK(cudaStreamSetAttribute(cudaStreamPerThread, cudaStreamAttributePriority, &value));
    value.syncPolicy = cudaSyncPolicyYield;
    CHECK(cudaStreamSetAttribute(cudaStreamPerThread, cudaStreamAttributeSynchronizationPolicy, &value));
    int priority;
    std::thread([&] { CHECK(cudaStreamGetPriority(cudaStreamPerThread, &priority)); }).join();
    EXPECT(priority == 0);
    CHECK(cudaStreamGetPriority(cudaStreamPerThread, &priority));
    EXPECT(priority == -1);
    CHECK(cudaStreamGetAttribute(cudaStreamPerThread, cudaStreamAttributeSynchronizationPolicy, &value));
    EXPECT(value.syncPolicy == cudaSyncPolicyYield);
}

static void destroyed_handles() {
    const cudaError_t refused = cudaErrorInvalidResourceHandle;
    int *flag = flags(1), value = 0;
    cudaStream_t stream = makeStream();
    cudaEvent_t event;
    CHECK(cudaEventCreate(&event));
    for (int n = 0; n < 3; n++) set<<<1, 1, 0, stream>>>(flag, n);
    CHECK(cudaEventRecord(event, stream));
    CHECK(cudaStreamDestroy(stream));
    CHECK(cudaEventSynchronize(event));
    CHECK(cudaEventDestroy(event));
    set<<<1, 1, 0, stream>>>(flag, 9);
    EXPECT(cudaGetLastError() == refused);
    EXPECT(cudaMemsetAsync(flag, 9, 4, stream) == refused);
    EXPECT(cudaMemcpyAsync(flag, &value, 4, cudaMemcpyHostToDevice, stream) == refused);
    EXPECT(cudaLaunchHostFunc(stream, [](void *) {}, nullptr) == refused);
    EXPECT(cudaStreamDestroy(stream) == refused);
    EXPECT(cudaEventRecord(event) == refused);
    EXPECT(cudaStreamWaitEvent(0, event) == refused);
    cudaGetLastError();
    EXPECT(toHost(flag, 1)[0] == 2);
}

static void fault_amid_other_work() {
    static std::atomic<int> status{-1}, calls{0};
    int *flag = flags(1);
    cudaStream_t faulting = makeStream();
    Gate gate;
    await<<<1, 1, 0, makeStream()>>>(flag, 1);
    gate.hold(faulting);
    set<<<1, 1, 0, faulting>>>(nullptr, 1);
    CHECK(cudaLaunchHostFunc(faulting, [](void *) { calls++; }, nullptr));
    CHECK(cudaStreamAddCallback(faulting, [](cudaStream_t, cudaError_t error, void *) { status = error; }, nullptr, 0));
    gate.open = true;
    EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
    while (status < 0) std::this_thread::yield();
    EXPECT(status == cudaErrorIllegalAddress && calls == 0);
    CHECK(cudaDeviceReset());
    cudaGetLastError();
    kernels_overlap();
}

static void watchdog_amid_other_work() {
    int *flag = flags(2);
    cudaStream_t busy = makeStream();
    await<<<1, 1, 0, makeStream()>>>(flag, 1);
    for (int n = 0; n < 20; n++) set<<<1, 1, 0, busy>>>(flag + 1, n);
    EXPECT(cudaDeviceSynchronize() == cudaErrorLaunchTimeout);
    CHECK(cudaDeviceReset());
    cudaGetLastError();
    flag = flags(1);
    set<<<1, 1>>>(flag, 7);
    EXPECT(toHost(flag, 1)[0] == 7);
}

static void reset_amid_an_endless_kernel() {
    await<<<1, 1, 0, makeStream()>>>(flags(1), 1);
    CHECK(cudaDeviceReset());
    kernels_overlap();
}

// The flood outgrows what the driver keeps for a stream, and so is made to wait.
static void a_flood_holds_up_only_its_thread() {
    Gate gate;
    int *flag = flags(2);
    std::atomic<int> launches{0};
    cudaStream_t flooded = makeStream(), other = makeStream();
    gate.hold(flooded);
    std::thread flood([&] {
        while (launches < 4700) set<<<1, 1, 0, flooded>>>(flag, ++launches);
    });
    while (launches < 4096) std::this_thread::yield();
    for (int n = 0; n < 50; n++) {
        set<<<1, 1, 0, other>>>(flag + 1, n);
        CHECK(cudaStreamSynchronize(other));
    }
    EXPECT(launches < 4700);
    gate.open = true;
    flood.join();
    finish();
    EXPECT(toHost(flag, 2) == std::vector<int>({4700, 49}));
}

static void printing_from_streams() {
    for (cudaStream_t stream : {makeStream(), makeStream()})
        for (int n = 0; n < 3; n++) say<<<1, 1, 0, stream>>>(n);
}

static void boxes() {
    const cudaExtent whole = {40, 6, 5}, part = {7, 3, 4};
    cudaStream_t stream = makeStream();
    cudaPitchedPtr device;
    uint8_t *pinned;
    CHECK(cudaMalloc3D(&device, whole));
    CHECK(cudaMallocHost(&pinned, 40 * 6 * 5));
    CHECK(cudaMemset3DAsync(device, 1, whole, stream));
    CHECK(cudaMemset3DAsync(device, 2, part, stream));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = device;
    copy.dstPtr = make_cudaPitchedPtr(pinned, 40, 40, 6);
    copy.extent = whole;
    copy.kind = cudaMemcpyDeviceToHost;
    CHECK(cudaMemcpy3DAsync(&copy, stream));
    copy.extent = part;
    copy.dstPos = {30, 3, 1};
    CHECK(cudaMemcpy3DAsync(&copy, stream));
    CHECK(cudaStreamSynchronize(stream));
    for (int n = 0; n < 40 * 6 * 5; n++) {
        int x = n % 40, y = n / 40 % 6, z = n / 240;
        EXPECT(pinned[n] == 1 + ((x < 7 && y < 3 && z < 4) || (x >= 30 && x < 37 && y >= 3 && z >= 1)));
    }
}

static uint64_t attribute(cudaMemPool_t pool, cudaMemPoolAttr which) {
    uint64_t value;
    CHECK(cudaMemPoolGetAttribute(pool, which, &value));
    return value;
}

static void pools() {
    const size_t size = 1 << 20;
    cudaStream_t first = makeStream(), second = makeStream();
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
    properties.maxSize = 2 * size;
    cudaMemPool_t pool;
    CHECK(cudaMemPoolCreate(&pool, &properties));
    CHECK(cudaDeviceSetMemPool(0, pool));
    int *a, *b, *c;
    Gate gate;
    gate.hold(first);
    for (int n = 0; n < 50; n++) {  // a stream reuses what it has freed, even before it has run
        CHECK(cudaMallocAsync(&a, size, first));
        set<<<1, 1, 0, first>>>(a, n);
        CHECK(cudaFreeAsync(a, first));
    }
    CHECK(cudaMallocAsync(&b, size, second));
    EXPECT(b != a && attribute(pool, cudaMemPoolAttrReservedMemCurrent) == 2 * size);
    gate.open = true;
    CHECK(cudaMallocAsync(&c, size, second));  // the pool is full until the first stream has run
    EXPECT(cudaStreamQuery(first) == cudaSuccess);
    EXPECT(cudaMallocAsync(&a, size, second) == cudaErrorMemoryAllocation);
    EXPECT(cudaFreeAsync(b + 1, second) == cudaErrorInvalidValue);
    cudaGetLastError();
    CHECK(cudaFree(b));
    CHECK(cudaFreeAsync(c, second));
    CHECK(cudaFreeAsync(deviceZeros<int>(1), 0));
    finish();
    EXPECT(attribute(pool, cudaMemPoolAttrUsedMemHigh) == 2 * size);
    EXPECT(attribute(pool, cudaMemPoolAttrReservedMemCurrent) == 0);
    CHECK(cudaMemPoolDestroy(pool));
    CHECK(cudaMallocAsync(&a, 3 * size, first));
}

int main(int, char **argv) {
    return play(argv[1], {
        SCENARIO(kernels_overlap),
        SCENARIO(copies_overlap_kernels),
        SCENARIO(held_streams_block_no_other),
        SCENARIO(urgent_work_passes_full_queues),
        SCENARIO(random_dependencies),
        SCENARIO(each_thread_has_its_stream),
        SCENARIO(a_threads_stream_keeps_its_attributes),
        SCENARIO(destroyed_handles),
        SCENARIO(fault_amid_other_work),
        SCENARIO(watchdog_amid_other_work),
        SCENARIO(reset_amid_an_endless_kernel),
        SCENARIO(a_flood_holds_up_only_its_thread),
        SCENARIO(printing_from_streams),
        SCENARIO(boxes),
        SCENARIO(pools),
    });
}
