// Programs that fork, forget, or break a rule that a desktop GPU forgives, and programs at Baikal's limits.
#include <cuda.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenarios.h"

constexpr size_t PAGE = 4096, MIB = 1 << 20;

__global__ void nothing() {}

template <class T> static bool allAre(const T *first, size_t count, T value) {
    return size_t(std::count(first, first + count, value)) == count;
}

template <class Body> static pid_t inChild(Body body) {
    pid_t child = fork();
    if (!child) _exit(!body());
    return child;
}

static bool succeeds(pid_t child) {
    int status;
    return waitpid(child, &status, 0) == child && !status;
}

static int *mapPages(size_t bytes, int sharing, void *place = nullptr) {
    return (int *)mmap(place, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | (place ? MAP_FIXED : 0), -1, 0);
}

static void forked() {
    std::vector<int> a(100000, 1), b(1000000, 1);
    int *managed, go[2];
    CHECK(cudaMallocManaged(&managed, sizeof *managed));
    *managed = 1;
    CHECK(cudaHostRegister(a.data(), 4 * a.size(), 0));
    EXPECT(succeeds(inChild([&] {
        bool inherited = allAre(a.data(), a.size(), 1) && (*managed)++ == 1;
        std::fill(a.begin(), a.end(), 2);
        return inherited && succeeds(inChild([&] { return allAre(a.data(), a.size(), 2) && *managed == 2; }));
    })));
    EXPECT(allAre(a.data(), a.size(), 1) && *managed == 1);
    CHECK(cudaHostUnregister(a.data()));

    // This child writes when the frames have become another allocation's.
    CHECK(cudaHostRegister(b.data(), 4 * b.size(), 0));
    EXPECT(!pipe(go));
    pid_t late = inChild([&] {
        bool inherited = read(go[0], go, 1) == 1 && allAre(b.data(), b.size(), 1);
        std::fill(b.begin(), b.end(), 2);
        return inherited;
    });
    CHECK(cudaHostUnregister(b.data()));
    int *device = flags(b.size());
    EXPECT(write(go[1], "", 1) == 1 && succeeds(late));
    EXPECT(allAre(toHost(device, b.size()).data(), b.size(), 0));
}

static void freed_while_registered() {
    int *gone = mapPages(4 * PAGE, MAP_PRIVATE), *reused = mapPages(4 * PAGE, MAP_PRIVATE), *alias;
    for (int *pages : {gone, reused}) {
        CHECK(cudaHostRegister(pages + 4, 3 * PAGE, 0));
        CHECK(cudaHostGetDevicePointer(&alias, pages + 4, 0));
    }
    std::fill_n(mapPages(4 * PAGE, MAP_PRIVATE, reused), PAGE, 7);
    munmap(gone, 4 * PAGE);
    nothing<<<1, 1>>>();
    finish();
    EXPECT(succeeds(inChild([&] { return allAre(reused, PAGE, 7); })));
    CHECK(cudaDeviceReset());
    EXPECT(allAre(reused, PAGE, 7));
}

// Memory that the device cannot share, used by copies alone: by a graph, and behind a host function that writes it.
static void copies_of_mirrored_memory() {
    int *host = mapPages(PAGE, MAP_SHARED), *device = flags(1);
    cudaStream_t stream = makeStream();
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    auto increment = [](void *value) { ++*static_cast<int *>(value); };
    auto roundTrip = [&] {
        CHECK(cudaMemcpyAsync(device, host, 4, cudaMemcpyDefault, stream));
        CHECK(cudaMemcpyAsync(host + 1, device, 4, cudaMemcpyDefault, stream));
    };
    CHECK(cudaHostRegister(host, PAGE, 0));
    for (int turn = 10; turn <= 30; turn += 10) {
        Gate gate;
        *host = turn;
        gate.hold(stream);
        CHECK(cudaLaunchHostFunc(stream, increment, host));
        roundTrip();
        gate.open = true;
        CHECK(cudaStreamSynchronize(stream));
        EXPECT(host[1] == turn + 1);
    }
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    roundTrip();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    for (*host = 1; *host <= 3; ++*host) {
        CHECK(cudaGraphLaunch(executable, stream));
        CHECK(cudaStreamSynchronize(stream));
        EXPECT(host[1] == *host);
    }
    CHECK(cudaHostUnregister(host));
}

// Question and answer are one word each, since mirrored memory keeps no order between words.
__global__ void square(volatile int *box) {
    for (int turn = 11; turn <= 13; turn++) {
        while (box[0] != turn) {}
        box[1] = turn * turn;
    }
}

static void mailbox() {
    volatile int *box = new int[2]();
    int *alias;
    CHECK(cudaHostRegister((void *)box, 8, cudaHostRegisterMapped));
    CHECK(cudaHostGetDevicePointer(&alias, (void *)box, 0));
    square<<<1, 1>>>(alias);
    for (int turn = 11; turn <= 13; turn++)
        for (box[0] = turn; box[1] != turn * turn;) usleep(1000);
}

__global__ void touch(int *managed, int pages, volatile int *done) {
    for (int n = 0; n < pages; n++) managed[n * PAGE / 4] = 1;
    __threadfence_system();
    *done = 1;
}

// Managed memory that a kernel has used, whose end the host has learnt of without synchronizing.
static int *touched(int pages) {
    int *managed;
    volatile int *done;
    CHECK(cudaMallocManaged(&managed, pages * PAGE));
    CHECK(cudaMallocHost((void **)&done, 4));
    *done = 0;
    touch<<<1, 1>>>(managed, pages, done);
    while (!*done) usleep(1000);
    return managed;
}

static void copy_after_early_write() {
    int *device = flags(1), *managed = touched(40);
    managed[1] = 10;
    CHECK(cudaMemcpyAsync(device, managed + 1, 4, cudaMemcpyDeviceToDevice));
    EXPECT(toHost(device, 1)[0] == 10);
}

static unsigned readAfterEarlyWrite(int pages) {
    unsigned *device = (unsigned *)flags(1), *managed = (unsigned *)touched(pages);
    managed[1] = 10;
    mix<<<1, 1>>>(device, managed + 1, 0);
    return toHost(device, 1)[0];
}

static void early_write_to_few_pages() { EXPECT(readAfterEarlyWrite(1) == 10); }

static void early_write_to_many_pages() { readAfterEarlyWrite(40); }

// The host may write here, and each launch must see it, however many pages are resident.
static void writes_beside_a_busy_stream() {
    unsigned *device = (unsigned *)flags(1), expected = 0;
    cudaStream_t busy = makeStream();
    Gate gate;
    gate.hold(busy);
    unsigned *managed = (unsigned *)touched(40);
    for (unsigned turn = 1; turn <= 30; turn++) {
        CHECK(cudaStreamSynchronize(0));
        managed[turn * PAGE / 4] += turn;
        mix<<<1, 1>>>(device, managed + turn * PAGE / 4, 0);
        expected = expected * 31 + 1 + turn;
    }
    gate.open = true;
    finish();
    EXPECT(toHost(device, 1)[0] == expected);
}

static void host_polls() {
    for (volatile int *managed = touched(1); !*managed;) usleep(10000);
}

static void kernel_polls() {
    int *managed = touched(1);
    await<<<1, 1>>>(managed + 1, 1);
    CHECK(cudaStreamQuery(0) == cudaErrorNotReady ? cudaSuccess : cudaErrorUnknown);
    managed[1] = 1;
}

static void closed_stdout() {
    int saved = dup(1);
    for (int stream : {0, 1, 2}) close(stream);
    int *device = flags(1024);
    for (int stream : {0, 1, 2}) EXPECT(write(stream, "text", 4) == -1);
    bool whole = allAre(toHost(device, 1024).data(), 1024, 0);
    dup2(saved, 1);
    EXPECT(whole);
}

static void orin_shared_memory() {
    int most;
    CHECK(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    for (int bytes : {99 << 10, 163 << 10}) {
        const bool refused = cudaFuncSetAttribute(nothing, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
        EXPECT(refused == (bytes > most) && refused == bool(cudaGetLastError()));
    }
}

static void large_block() {
    nothing<<<1, 512>>>();
    EXPECT(cudaGetLastError());
}

static void three_gib() {
    int *device;
    if (cudaMalloc(&device, 3000 * MIB)) return (void)cudaGetLastError();
    int *last = device + 3000 * MIB / 4 - 1, value;
    set<<<1, 1>>>(last, 42);
    CHECK(cudaMemcpy(&value, last, 4, cudaMemcpyDefault));
    EXPECT(value == 42);
}

static void huge_reservations() {
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle block;
    CUdeviceptr pools[3];
    size_t room = 32768 * MIB, granule = 2 * MIB;
    int *ordinary = flags(1);
    EXPECT(!cuMemCreate(&block, granule, &properties, 0));
    for (CUdeviceptr &pool : pools) {
        EXPECT(!cuMemAddressReserve(&pool, room, 0, 0, 0));
        EXPECT(!cuMemMap(pool + 100 * MIB, granule, 0, block, 0) &&
               !cuMemSetAccess(pool + 100 * MIB, granule, &access, 1));
        mix<<<1, 1>>>((unsigned *)(pool + 100 * MIB), (unsigned *)ordinary, 1);
    }
    EXPECT(toHost((int *)(pools[0] + 100 * MIB), 1)[0] == 31 * 31 + 31 + 1);
    EXPECT(cuMemMap(pools[0] + room / 2, granule, 0, block, 0) == CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT(cuMemMap(pools[0] + room, granule, 0, block, 0) == CUDA_ERROR_INVALID_VALUE);
    EXPECT(CUdeviceptr(flags(100 * MIB / 4)) < pools[2]);
    for (int n : {2, 1, 0}) EXPECT(!cuMemUnmap(pools[n] + 100 * MIB, granule) && !cuMemAddressFree(pools[n], room));
}

int main(int argc, char **argv) {
    for (int n = 1; n < argc; n++)
        play(argv[n], {SCENARIO(forked), SCENARIO(freed_while_registered), SCENARIO(copies_of_mirrored_memory),
                       SCENARIO(mailbox), SCENARIO(copy_after_early_write), SCENARIO(early_write_to_few_pages),
                       SCENARIO(early_write_to_many_pages), SCENARIO(writes_beside_a_busy_stream), SCENARIO(host_polls),
                       SCENARIO(kernel_polls), SCENARIO(closed_stdout), SCENARIO(orin_shared_memory),
                       SCENARIO(large_block), SCENARIO(three_gib), SCENARIO(huge_reservations)});
}
