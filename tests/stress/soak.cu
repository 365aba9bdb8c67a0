// For each number on standard input: so many launches, among allocations and objects that come and go. Then it checks
// the kernels' work, frees everything, and prints the bytes that malloc has given out. Equal numbers do equal work.
#include <malloc.h>

#include <functional>
#include <random>

#include "../programs/support.h"

__device__ unsigned total;

// Each size of local memory needs a region of its own.
template <int WORDS>
__global__ void touch(unsigned *word, unsigned value) {
    volatile unsigned frame[WORDS];
    frame[value % WORDS] = value;
    *word = frame[value % WORDS];
    atomicAdd(&total, *(volatile unsigned *)word);
}

static std::minstd_rand chance;

struct Block {
    unsigned *words = nullptr;
    size_t count = 0;
    std::function<void()> release = [] {};
};

static Block allocate() {
    size_t count = 1 + chance() % (chance() % 8 ? 2000 : 1 << 20), size = 4 * count;
    unsigned *words;
    switch (chance() % 5) {
    case 0:
        CHECK(cudaMalloc(&words, size));
        return {words, count, [=] { CHECK(cudaFree(words)); }};
    case 1:
        CHECK(cudaMallocManaged(&words, size));
        return {words, count, [=] { CHECK(cudaFree(words)); }};
    case 2:
        CHECK(cudaMallocHost(&words, size));
        return {words, count, [=] { CHECK(cudaFreeHost(words)); }};
    case 3:
        CHECK(cudaMallocAsync(&words, size, 0));
        return {words, count, [=] { CHECK(cudaFreeAsync(words, 0)); }};
    }
    void *plain = calloc(count = 1 + count % 3000, 4);
    CHECK(cudaHostRegister(plain, 4 * count, cudaHostRegisterMapped));
    CHECK(cudaHostGetDevicePointer(&words, plain, 0));
    return {words, count, [=] { CHECK(cudaHostUnregister(plain)); free(plain); }};
}

static void launch(unsigned *word, unsigned value, cudaStream_t stream) {
    (value % 64 ? touch<1> : value % 128 ? touch<8> : touch<40>)<<<1, 1, 0, stream>>>(word, value);
}

static void launchInGraph(unsigned *word, unsigned value, cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    launch(word, value, stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaGraphExecDestroy(executable));
}

// The stream and the event are destroyed while their work is under way.
static void launchOnNewStream(unsigned *word, unsigned value) {
    cudaStream_t stream;
    cudaEvent_t event;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaEventCreate(&event));
    (chance() % 2 ? launchInGraph : launch)(word, value, stream);
    if (chance() % 2) CHECK(cudaLaunchHostFunc(stream, [](void *) {}, nullptr));
    CHECK(cudaEventRecord(event, stream));
    CHECK(cudaStreamWaitEvent(0, event));
    CHECK(cudaEventDestroy(event));
    CHECK(cudaStreamDestroy(stream));
}

static void makeTexture() {
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {cudaResourceTypeArray};
    cudaTextureDesc sampler = {};
    cudaTextureObject_t texture;
    CHECK(cudaMallocArray(&resource.res.array.array, &format, 1 + chance() % 64, 1 + chance() % 64));
    CHECK(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
    CHECK(cudaDestroyTextureObject(texture));
    CHECK(cudaFreeArray(resource.res.array.array));
}

static bool churn(unsigned launches) {
    Block blocks[16];
    unsigned expected = 0, found = 0;
    chance.seed(1);
    CHECK(cudaMemcpyToSymbol(total, &found, sizeof found));
    for (Block &block : blocks) block = allocate();
    for (unsigned n = 0; n < launches; n++) {
        Block &old = blocks[chance() % 16];
        old.release();
        old = allocate();
        Block &block = blocks[chance() % 16];
        unsigned *word = block.words + chance() % block.count, value = chance();
        chance() % 4 ? launch(word, value, 0) : launchOnNewStream(word, value);
        expected += value;
        if (n % 16 == 0) makeTexture();
        if (n % 16 == 8) CHECK(cudaMemcpyFromSymbol(&found, total, sizeof found));
    }
    CHECK(cudaMemcpyFromSymbol(&found, total, sizeof found));
    for (Block &block : blocks) block.release();
    CHECK(cudaDeviceSynchronize());
    return found == expected;
}

int main() {
    for (unsigned launches; scanf("%u", &launches) == 1; fflush(stdout)) {
        bool right = churn(launches);
        size_t freeBytes, totalBytes;
        CHECK(cudaMemGetInfo(&freeBytes, &totalBytes));
        struct mallinfo2 heap = mallinfo2();
        printf("%s %zu\n", right ? "right" : "wrong", heap.uordblks + heap.hblkhd);
    }
}
