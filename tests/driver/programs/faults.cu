// Programs that go wrong, one for each name in `main`. Each prints the error that it ends with.
#include <signal.h>
#include <unistd.h>

#include "scenarios.h"

constexpr size_t MIB = 1 << 20;
constexpr unsigned SECRET = 0x5ec2e75e;

__global__ void poke(char *bytes, long index) {
    bool chosen = blockIdx.x == 1 && blockIdx.y == 2 && threadIdx.x == 3 && threadIdx.y == 4 && threadIdx.z == 1;
    if (chosen) bytes[index] = 1;  // pokes
}

__global__ void peek(const volatile int *word) { *word; }

__global__ void pokeShared(int index, int *out) {
    __shared__ volatile char bytes[33];
    bytes[index] = 1;
    *out = bytes[0];
}

__global__ void pokeDynamic(int index) {
    extern __shared__ volatile char dynamic[];
    dynamic[index] = 1;
}

__device__ __noinline__ int descend(int depth) {
    volatile int frame[16];
    frame[depth % 16] = depth;
    return depth ? descend(depth - 1) + frame[depth % 16] : 0;
}

__global__ void recurse(int depth, int *out) { *out = descend(depth); }
__global__ void trap() { __trap(); }

__global__ void mismatchedBarriers() {
    if (threadIdx.x < 32)
        asm volatile("bar.sync 1, 64;");
    else
        asm volatile("bar.sync 2, 64;");
}

__global__ void spin(volatile int *started) {
    for (*started = 1; *started;) {}
}

// Counts the words of shared and local memory that hold SECRET, and leaves `value` in them.
__global__ void rummage(unsigned value, int words, unsigned *found) {
    extern __shared__ volatile unsigned shared[];
    volatile unsigned local[16];
    unsigned count = 0;
    for (int n = threadIdx.x; n < words; n += blockDim.x) count += shared[n] == SECRET, shared[n] = value;
    for (int n = 0; n < 16; n++) count += local[(n + words) % 16] == SECRET, local[(n + words) % 16] = value;
    if (count) atomicAdd(found, count);
}

__global__ void search(unsigned *words, size_t stride, unsigned value, unsigned *found) {
    unsigned &word = words[(blockIdx.x * blockDim.x + threadIdx.x) * stride];
    if (word == SECRET) atomicAdd(found, 1);
    word = value;
}

template <class T = char> static T *allocated(size_t bytes) {
    T *pointer;
    CHECK(cudaMalloc(&pointer, bytes));
    return pointer;
}

template <class T = char> static T *managed(size_t bytes) {
    T *pointer;
    CHECK(cudaMallocManaged(&pointer, bytes));
    return pointer;
}

static void pokeAt(void *bytes, long index) { poke<<<dim3(2, 3), dim3(4, 5, 2)>>>(static_cast<char *>(bytes), index); }

static void overrun(char *bytes, size_t size) {
    pokeAt(bytes, size - 1);
    finish();
    pokeAt(bytes, size);
}

static void afterFree(char *bytes) {
    pokeAt(bytes, 0);
    CHECK(cudaFree(bytes));
    allocated(100);
    pokeAt(bytes, 0);
}

static void startSpinning() {
    volatile int *started;
    CHECK(cudaMallocHost((void **)&started, sizeof(int)));
    *started = 0;
    spin<<<3, 64>>>(started);
    while (!*started) usleep(1000);
}

static void startPaging() {
    search<<<8, 256>>>(managed<unsigned>(32 * MIB), 4096, 0, nullptr);
    usleep(20000);
}

// How many words of an earlier context's it finds. It leaves `value` wherever it has looked.
static unsigned visit(unsigned value) {
    unsigned *found = deviceZeros<unsigned>(1), *pinned;
    CHECK(cudaMallocHost(&pinned, 4 * MIB));
    for (unsigned *words : {allocated<unsigned>(4 * MIB), pinned}) search<<<4, 256>>>(words, 1024, value, found);
    search<<<1, 32>>>(managed<unsigned>(MIB), 1024, value, found);
    for (int priority : {0, -2}) {
        finish();
        rummage<<<2, 256, 30 << 10, makeStream(priority)>>>(value, 30 << 8, found);
    }
    finish();
    return toHost(found, 1)[0];
}

static void good() {
    int *flag = flags(1), *value = managed<int>(sizeof(int));
    *value = 5;
    mix<<<1, 1>>>((unsigned *)flag, (unsigned *)value, 2);
    mix<<<1, 1>>>((unsigned *)value, (unsigned *)flag, 0);
    EXPECT(toHost(flag, 1)[0] == 7 && *value == 162);
}

// While this process holds memory, a child that is another program tries the same offset of its own window.
static void neighbour(const char *program) {
    auto words = allocated<unsigned>(8 * MIB);
    set<<<1, 1>>>((int *)words, SECRET);
    finish();
    fflush(stdout);
    EXPECT(!system((std::string(program) + " offset " + std::to_string(uint32_t(uintptr_t(words)))).c_str()));
    EXPECT(toHost(words, 1)[0] == SECRET);
}

int main(int, char **argv) {
    std::string name = argv[1];
    if (name == "good") good();
    if (name == "malloc") pokeAt(malloc(100), 5);
    if (name == "null") pokeAt(nullptr, 0);
    if (name == "far") pokeAt(allocated(100), 64 * MIB);
    if (name == "misaligned") peek<<<1, 1>>>((int *)(allocated(100) + 2));
    if (name == "stack") recurse<<<1, 32>>>(1000, flags(1));
    if (name == "trap") trap<<<1, 1>>>();
    if (name == "barrier") mismatchedBarriers<<<1, 64>>>();
    if (name == "large") pokeAt(allocated(4 * MIB), 0);

    if (name == "overrun") overrun(allocated(101), 101);
    if (name == "overrun_page") overrun(allocated(8192), 8192);
    if (name == "overrun_large") overrun(allocated(3 * MIB + 1), 3 * MIB + 1);
    if (name == "overrun_managed") overrun(managed(5001), 5001);
    if (name == "underrun") allocated(4096), pokeAt(allocated(100), -1);
    if (name == "after_free") afterFree(allocated(100));
    if (name == "after_free_large") afterFree(allocated(4 * MIB));
    if (name == "after_free_managed") afterFree(managed(100));
    for (int index : {32, 33}) {
        if (name == "overrun_shared") finish(), pokeShared<<<1, 1>>>(index, flags(1));
        if (name == "overrun_dynamic") finish(), pokeDynamic<<<1, 1, 33>>>(index);
    }

    if (name == "endless") await<<<1, 1>>>(flags(1), 1);
    if (name == "killed") startSpinning(), raise(SIGKILL);
    if (name == "interrupted") startSpinning(), signal(SIGINT, SIG_DFL), raise(SIGINT);
    if (name == "killed_paging") startPaging(), raise(SIGKILL);
    if (name == "leaves") startSpinning(), _exit(0);
    if (name == "resets") startSpinning(), cudaDeviceReset(), good();

    if (name == "secret") visit(SECRET);
    if (name == "snoop") printf("%u found, ", visit(0));
    if (name == "own_secret") visit(SECRET), printf("%s, ", visit(0) ? "found" : "not found");
    if (name == "neighbour") neighbour(argv[0]);
    if (name == "offset") pokeAt((char *)(uintptr_t(managed(1)) >> 32 << 32), atol(argv[2]) + MIB);

    cudaError_t status = cudaDeviceSynchronize();
    EXPECT(cudaMalloc((void **)argv, 1) == status);  // it is sticky
    puts(cudaGetErrorName(status));
}
