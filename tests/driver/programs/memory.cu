// Managed, pinned and registered memory, and running out of it. Each argument names a scenario.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scenarios.h"

constexpr size_t PAGE = 4096, MIB = 1 << 20;
constexpr cudaMemLocation DEVICE = {cudaMemLocationTypeDevice, 0}, HOST = {cudaMemLocationTypeHost, 0};

__global__ void bump(unsigned char *bytes, size_t count, size_t stride) {
    size_t n = blockIdx.x * blockDim.x + threadIdx.x;
    if (n < count) bytes[n * stride]++;
}

__global__ void gather(const int *table, size_t stride, int *sum) { atomicAdd(sum, table[threadIdx.x * stride]); }

// The other warps must get through their loop while the first is parked.
__global__ void overtake(volatile int *managed, volatile int *progress) {
    if (threadIdx.x == 0) {
        *progress = 1;
        while (*progress < 2) {}
        int value = *managed;
        progress[1] = value + *progress;
    } else if (threadIdx.x == 32) {
        while (!*progress) {}
        for (int n = 2; n <= 4; n++) *progress = n;
    }
}

static void bumpAll(void *bytes, size_t count, size_t stride = 1, cudaStream_t stream = 0) {
    bump<<<(count + 127) / 128, 128, 0, stream>>>(static_cast<unsigned char *>(bytes), count, stride);
}

template <class T = unsigned char> static T *managed(size_t bytes) {
    T *pointer;
    CHECK(cudaMallocManaged(&pointer, bytes));
    return pointer;
}

static bool allAre(const void *bytes, size_t count, int value) {
    auto first = static_cast<const unsigned char *>(bytes);
    return size_t(std::count(first, first + count, value)) == count;
}

static size_t freeBytes() {
    size_t bytes;
    CHECK(cudaMemGetInfo(&bytes, nullptr));
    return bytes;
}

static size_t residentPages(void *start, size_t bytes) {
    std::vector<unsigned char> pages((bytes + PAGE - 1) / PAGE);
    EXPECT(!mincore(start, bytes, pages.data()));
    return std::count_if(pages.begin(), pages.end(), [](unsigned char page) { return page & 1; });
}

static void sparse() {
    size_t before = freeBytes(), bytes = 100'000'000, stride = bytes / 1000;
    auto data = managed(bytes);
    EXPECT(freeBytes() == before);
    bumpAll(data, 1000, stride);
    finish();
    for (size_t n = 0; n < 1000; n++) EXPECT(data[n * stride] == 1);
    EXPECT(residentPages(data, bytes) == 1000 && freeBytes() == before);
}

static void files() {
    size_t bytes = 3 * PAGE + 5;
    auto data = managed(bytes), copy = managed(bytes);
    bumpAll(data, bytes);
    finish();
    FILE *file = tmpfile();
    EXPECT(fwrite(data, 1, bytes, file) == bytes && !fflush(file) && !lseek(fileno(file), 0, SEEK_SET));
    EXPECT(read(fileno(file), copy, bytes) == ssize_t(bytes));
    bumpAll(copy, bytes);
    finish();
    EXPECT(allAre(copy, bytes, 2));
    freeAll(data, copy);
    EXPECT(allAre(managed(bytes), bytes, 0));
}

static void other_warps_go_on() {
    int *progress = flags(2), *value = managed<int>(sizeof(int));
    *value = 100;
    overtake<<<1, 64>>>(value, progress);
    EXPECT(toHost(progress, 2)[1] == 104);
}

static void host_functions() {
    auto data = managed(2 * PAGE);
    cudaStream_t stream = makeStream();
    auto twice = [](void *bytes) {
        for (size_t n = 0; n < 2 * PAGE; n++) static_cast<unsigned char *>(bytes)[n] *= 2;
    };
    for (int turn = 0; turn < 3; turn++) {
        bumpAll(data, 2 * PAGE, 1, stream);
        CHECK(cudaLaunchHostFunc(stream, twice, data));
    }
    CHECK(cudaStreamSynchronize(stream));
    EXPECT(allAre(data, 2 * PAGE, 14));
}

static void beside_a_running_kernel() {
    int *flag = flags(1);
    auto data = managed(PAGE);
    cudaStream_t stream = makeStream();
    CHECK(cudaStreamAttachMemAsync(stream, data));
    EXPECT(cudaStreamAttachMemAsync(stream, data + 1) == cudaErrorInvalidValue && cudaGetLastError());
    await<<<1, 1, 0, makeStream()>>>(flag, 1);
    for (int turn = 0; turn < 3; turn++) {
        bumpAll(data, PAGE, 1, stream);
        CHECK(cudaStreamSynchronize(stream));
        EXPECT(allAre(data, PAGE, 10 * turn + 1));
        memset(data, 10 * turn + 10, PAGE);
    }
    set<<<1, 1, 0, stream>>>(flag, 1);
    finish();
    EXPECT(allAre(data, PAGE, 30));
}

__global__ void write_and_wait(int *managed, volatile int *flag) {
    *managed = 1;
    __threadfence_system();
    *flag = 1;
    while (*flag != 2) {}
}

static void both_sides_write() {
    volatile int *flag;
    CHECK(cudaMallocHost((void **)&flag, sizeof *flag));
    int *data = (int *)managed(PAGE);
    *flag = 0;
    write_and_wait<<<1, 1>>>(data, flag);
    while (!*flag) std::this_thread::yield();
    *data = 2;
    *flag = 2;
}

static void prefetched() {
    auto data = managed(64 * PAGE);
    CHECK(cudaMemPrefetchAsync(data, 64 * PAGE, DEVICE, 0));
    memset(data, 7, 64 * PAGE);
    bumpAll(data, 64, PAGE);
    CHECK(cudaMemPrefetchAsync(data, 32 * PAGE, HOST, 0));
    finish();
    for (size_t n = 0; n < 64; n++) EXPECT(data[n * PAGE] == 8 && allAre(data + n * PAGE + 1, PAGE - 1, 7));
}

static void copied() {
    auto data = managed(64 * PAGE);
    CHECK(cudaMemset2D(data, 2 * PAGE, 5, 100, 4));
    EXPECT(allAre(data + 6 * PAGE, 100, 5));
    CHECK(cudaMemcpy(data + 32 * PAGE, data + 6 * PAGE, 2 * PAGE, cudaMemcpyDefault));
    EXPECT(allAre(data + 32 * PAGE, 100, 5) && allAre(data + 32 * PAGE + 100, PAGE, 0));
}

static void preferred() {
    auto data = managed(32 * PAGE);
    CHECK(cudaMemAdvise(data, 32 * PAGE, cudaMemAdviseSetPreferredLocation, DEVICE));
    bumpAll(data, 1);
}

static int attribute(cudaMemRangeAttribute which, const void *start, size_t bytes) {
    int value;
    CHECK(cudaMemRangeGetAttribute(&value, sizeof value, which, start, bytes));
    return value;
}

static void advice() {
    int *table = managed<int>(32 * PAGE), *sum = managed<int>(sizeof(int));
    CHECK(cudaMemAdvise(table, 32 * PAGE, cudaMemAdviseSetReadMostly, DEVICE));
    CHECK(cudaMemAdvise(sum, sizeof(int), cudaMemAdviseSetReadMostly, DEVICE));
    for (int turn = 1; turn <= 2; turn++) {
        for (size_t n = 0; n < 32; n++) table[n * PAGE / sizeof(int)] = turn;
        *sum = 0;
        gather<<<1, 32>>>(table, PAGE / sizeof(int), sum);
        bumpAll(table, 32, PAGE);
        finish();
        EXPECT(*sum == 32 * turn && table[31 * PAGE / sizeof(int)] == turn + 1);
    }

    EXPECT(attribute(cudaMemRangeAttributeReadMostly, table, 32 * PAGE) == 1);
    CHECK(cudaMemAdvise(table, 1, cudaMemAdviseUnsetReadMostly, DEVICE));
    EXPECT(attribute(cudaMemRangeAttributeReadMostly, table, 32 * PAGE) == 0);
    CHECK(cudaMemAdvise(table, PAGE, cudaMemAdviseSetPreferredLocation, HOST));
    EXPECT(attribute(cudaMemRangeAttributePreferredLocation, table, PAGE) == cudaCpuDeviceId);
    EXPECT(attribute(cudaMemRangeAttributePreferredLocationType, table, PAGE) == cudaMemLocationTypeHost);
    EXPECT(attribute(cudaMemRangeAttributePreferredLocation, table, PAGE + 1) == cudaInvalidDeviceId);
    EXPECT(attribute(cudaMemRangeAttributeLastPrefetchLocation, table, PAGE) == cudaInvalidDeviceId);
    CHECK(cudaMemPrefetchAsync(table, PAGE, DEVICE, 0));
    EXPECT(attribute(cudaMemRangeAttributeLastPrefetchLocation, table, PAGE) == 0);
    int users[3];
    CHECK(cudaMemAdvise(table, PAGE, cudaMemAdviseSetAccessedBy, DEVICE));
    CHECK(cudaMemRangeGetAttribute(users, sizeof users, cudaMemRangeAttributeAccessedBy, table, PAGE));
    EXPECT(users[0] == 0 && users[1] == cudaInvalidDeviceId && users[2] == cudaInvalidDeviceId);

    EXPECT(cudaMemPrefetchAsync(table, 33 * PAGE, DEVICE, 0) == cudaErrorInvalidValue);
    EXPECT(cudaMemPrefetchAsync(users, 4, DEVICE, 0) == cudaErrorInvalidValue);
    EXPECT(cudaMemPrefetchAsync(table, 4, {cudaMemLocationTypeDevice, 1}, 0) == cudaErrorInvalidDevice);
    EXPECT(cudaMemAdvise(table, 4, cudaMemoryAdvise(7), DEVICE) == cudaErrorInvalidValue && cudaGetLastError());
}

static void registered() {
    auto block = static_cast<unsigned char *>(aligned_alloc(PAGE, 4 * PAGE));
    auto shared = mmap(nullptr, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    auto twin = mremap(shared, 0, 2 * PAGE, MREMAP_MAYMOVE);
    unsigned char onStack[100];
    std::pair<void *, size_t> ranges[] = {
        {block + 10, 3 * PAGE}, {block + 3 * PAGE + 10, 50}, {onStack, sizeof onStack}, {shared, 2 * PAGE}};
    memset(block, 0, 4 * PAGE);
    for (auto [host, bytes] : ranges) CHECK(cudaHostRegister(host, bytes, cudaHostRegisterMapped));
    for (auto [host, bytes] : ranges) {
        cudaPointerAttributes attributes;
        CHECK(cudaPointerGetAttributes(&attributes, host));
        EXPECT(attributes.type == cudaMemoryTypeHost && attributes.hostPointer == host);
        memset(host, 3, bytes);
        bumpAll(attributes.devicePointer, bytes);
        block[0]++;  // it shares a page with a registered range, but is not in one
        finish();
        EXPECT(allAre(host, bytes, 4));
        auto device = deviceZeros<unsigned char>(bytes);
        CHECK(cudaMemcpyAsync(device, host, bytes, cudaMemcpyDefault));
        bumpAll(device, bytes);
        CHECK(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDefault));
        finish();
    }
    EXPECT(cudaHostRegister(block, 11, 0) == cudaErrorHostMemoryAlreadyRegistered);
    EXPECT(cudaHostRegister(reinterpret_cast<void *>(PAGE), PAGE, 0) == cudaErrorInvalidValue);
    EXPECT(cudaHostRegister(block, 0, 0) == cudaErrorInvalidValue && cudaGetLastError());
    CHECK(cudaHostUnregister(onStack));
    CHECK(cudaDeviceReset());
    for (auto [host, bytes] : ranges) EXPECT(allAre(host, bytes, 5));
    EXPECT(block[0] == 4 && allAre(twin, 2 * PAGE, 5));
    free(block);
}

static void zero_copy_while_running() {
    volatile int *pinned;
    auto block = static_cast<volatile int *>(aligned_alloc(PAGE, PAGE));
    int *alias;
    CHECK(cudaHostAlloc((void **)&pinned, PAGE, cudaHostAllocMapped | cudaHostAllocWriteCombined));
    CHECK(cudaHostRegister((void *)block, PAGE, 0));
    CHECK(cudaHostGetDevicePointer((void **)&alias, (void *)block, 0));
    *pinned = *block = 0;
    set<<<1, 1>>>(alias, 1);
    await<<<1, 1>>>(pinned, 1);
    while (!*block) usleep(1000);
    *pinned = 1;
    finish();
}

static std::vector<void *> takeAll() {
    std::vector<void *> taken;
    for (size_t bytes = 256 * MIB; bytes >= PAGE; bytes /= 4)
        for (void *next; cudaMalloc(&next, bytes) == cudaSuccess;) taken.push_back(next);
    EXPECT(cudaGetLastError() == cudaErrorMemoryAllocation);
    return taken;
}

static void exhausted() {
    size_t before = freeBytes();
    auto kept = deviceZeros<unsigned char>(PAGE), data = managed(PAGE);
    auto block = static_cast<unsigned char *>(calloc(4 * MIB, 1));
    bumpAll(kept, PAGE);
    auto taken = takeAll();
    void *more;
    EXPECT(cudaMallocHost(&more, MIB) == cudaErrorMemoryAllocation);
    EXPECT(cudaMallocAsync(&more, MIB, 0) == cudaErrorMemoryAllocation);
    EXPECT(cudaMallocManaged(&more, 4096 * MIB) == cudaErrorMemoryAllocation);
    EXPECT(cudaHostRegister(block, 4 * MIB, 0) == cudaErrorMemoryAllocation && cudaGetLastError());
    bumpAll(data, PAGE);
    EXPECT(allAre(toHost(kept, PAGE).data(), PAGE, 1) && allAre(data, PAGE, 1) && allAre(block, 4 * MIB, 0));
    for (void *each : taken) CHECK(cudaFree(each));
    freeAll(kept, data);
    EXPECT(freeBytes() == before);
}

static void oversubscribed() {
    size_t pages = 4000;
    auto data = managed(pages * PAGE);
    auto taken = takeAll();
    bumpAll(data, pages, PAGE);
    bumpAll(data, 100, PAGE);
    finish();
    for (size_t n = 0; n < pages; n++) EXPECT(data[n * PAGE] == 1 + (n < 100));
    for (void *each : taken) CHECK(cudaFree(each));
}

// A frame that is freed goes to the next allocation, where the device must find it, not by its old entry.
static void frames_move() {
    auto first = deviceZeros<unsigned char>(PAGE), large = deviceZeros<unsigned char>(1);
    CHECK(cudaMalloc(&large, 2 * MIB));
    bumpAll(large, 32);
    CHECK(cudaFree(large));
    auto data = managed(1);
    bumpAll(data, 1);
    unsigned char *pinned;
    CHECK(cudaMallocHost(&pinned, 6 * MIB));
    bumpAll(pinned, 6, MIB);
    finish();
    for (size_t n = 0; n < 6; n++) EXPECT(pinned[n * MIB] == 1 && allAre(pinned + n * MIB + 1, 100, 0));
    EXPECT(*data == 1);
    freeAll(first, data);
}

int main(int argc, char **argv) {
    for (int n = 1; n < argc; n++)
        play(argv[n], {SCENARIO(sparse), SCENARIO(files), SCENARIO(other_warps_go_on), SCENARIO(host_functions),
                       SCENARIO(beside_a_running_kernel), SCENARIO(prefetched), SCENARIO(copied), SCENARIO(preferred),
                       SCENARIO(advice), SCENARIO(registered), SCENARIO(zero_copy_while_running), SCENARIO(exhausted),
                       SCENARIO(oversubscribed), SCENARIO(frames_move), SCENARIO(both_sides_write)});
}
