// Sizes that outgrow a driver's buffers: thousands of launches in a row, copies of tens of megabytes from pageable
// memory, a pitched copy of many rows, 4 KB of parameters, and host threads that all do such things at once.
#include <thread>

#define SEED 977u
#include "../support.h"

struct Table {
    int values[1000];
};

__global__ void step(unsigned* v, unsigned key) { *v = *v * 31 + key; }

__global__ void pick(Table table, int* out) { out[threadIdx.x] = table.values[threadIdx.x * 31] + table.values[999]; }

static unsigned chain(int launches, cudaStream_t stream) {
    unsigned* d = deviceZeros<unsigned>(1);
    for (int i = 0; i < launches; i++) step<<<1, 1, 0, stream>>>(d, i);
    CHECK(cudaStreamSynchronize(stream));
    unsigned result = toHost(d, 1)[0];
    freeAll(d);
    return result;
}

static bool roundTrip(size_t words, uint32_t key) {
    std::vector<uint32_t> data(words);
    for (size_t i = 0; i < words; i++) data[i] = uint32_t(i) * key;
    uint32_t* d = toDevice(data);
    bool same = toHost(d, words) == data;
    freeAll(d);
    return same;
}

int main() {
    printf("5000 launches: %08x\n", chain(5000, 0));
    printf("44 MB there and back: %d\n", roundTrip(11000001, 2654435761u));

    auto rows = randInts<uint8_t>(700 * 13, 0, 255);
    uint8_t* pitched = deviceZeros<uint8_t>(700 * 32);
    CHECK(cudaMemcpy2D(pitched + 3, 32, rows.data(), 13, 11, 700, cudaMemcpyHostToDevice));
    printf("700 rows: %08x\n", checksum(toHost(pitched, 700 * 32)));

    Table table;
    for (int& value : table.values) value = randInt(0, 9999);
    int* picked = deviceZeros<int>(32);
    pick<<<1, 32>>>(table, picked);
    printf("large parameters: %08x\n", checksum(toHost(picked, 32)));

    unsigned results[10];
    std::vector<std::thread> threads;
    for (int t = 0; t < 10; t++)
        threads.emplace_back([&results, t] {
            results[t] = roundTrip(1100000, t + 3) * chain(20 + t, cudaStreamPerThread);
        });
    for (int t = 0; t < 10; t++) {
        threads[t].join();
        printf("thread %d: %08x\n", t, results[t]);
    }
    return 0;
}
