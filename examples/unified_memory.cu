// Host and device share a hash table through plain pointers, with no copies. The table is 100 MB, but only the pages
// that either side touches take memory, and each comes to the device when a thread first faults on it.
//
//     baikal run --stats stats.json examples/unified_memory.cu     # see "paging" in stats.json
#include <cstdio>
#include <cstdlib>

struct Account {
    unsigned number;
    float balance;
    Account *next;
};

constexpr unsigned BUCKETS = 100'000'000 / sizeof(Account *);

__managed__ int found = 0;

__host__ __device__ unsigned bucket_of(unsigned number) { return number * 2654435761u % BUCKETS; }

__global__ void pay_interest(Account **table, const unsigned *numbers, int count, float rate) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    for (Account *account = table[bucket_of(numbers[i])]; account; account = account->next) {
        if (account->number != numbers[i]) continue;
        account->balance *= 1 + rate;
        atomicAdd(&found, 1);
    }
}

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

int main() {
    const int count = 1000, threads = 128;
    Account **table, *accounts;
    unsigned *numbers;
    check(cudaMallocManaged(&table, BUCKETS * sizeof *table));
    check(cudaMallocManaged(&accounts, count * sizeof *accounts));
    check(cudaMallocManaged(&numbers, count * sizeof *numbers));

    for (int i = 0; i < count; i++) {
        numbers[i] = 7919 * i;
        table[bucket_of(numbers[i])] = nullptr;
    }
    for (int i = 0; i < count; i++) {
        Account *&first = table[bucket_of(numbers[i])];
        accounts[i] = {numbers[i], 4.0f * i, first};
        first = &accounts[i];
    }

    pay_interest<<<(count + threads - 1) / threads, threads>>>(table, numbers, count, 0.25f);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());  // from here on the memory is the host's again

    int right = 0;
    for (int i = 0; i < count; i++) right += accounts[i].balance == 5.0f * i;
    bool pass = right == count && found == count;
    std::printf("%s: %d of %d balances are right\n", pass ? "PASS" : "FAIL", right, count);
    check(cudaFree(table));
    check(cudaFree(accounts));
    check(cudaFree(numbers));
    return !pass;
}
