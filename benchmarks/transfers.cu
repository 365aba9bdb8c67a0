// For each size: a copy to the card, a kernel that reads it there, the same on the host's buffer, and a copy back.
#include <cstring>

#include "bench.h"

constexpr int SMALLEST = 64, LARGEST = 64 << 10;

__global__ void sum(const uint4 *from, int n, unsigned *total) {
    unsigned mine = 0;
    for (int i = threadIdx.x; i < n; i += blockDim.x) {
        uint4 four = from[i];
        mine += four.x + four.y + four.z + four.w;
    }
    atomicAdd(total, mine);
}

int main() {
    unsigned *host, *back, *card, *total, expected = 0, found = 0;
    cudaMallocHost(&host, LARGEST);
    cudaMallocHost(&back, LARGEST);
    cudaMalloc(&card, LARGEST);
    cudaMalloc(&total, sizeof *total);  // the simulated memory starts as noise, which the driver must clear
    for (int i = 0; i < LARGEST / 4; i++) host[i] = i * 2654435761u;

    // The first round is left out of the figures: it fills the TLBs and the instruction cache.
    for (int round = 0, bytes = LARGEST; bytes <= LARGEST; bytes = round++ ? 4 * bytes : SMALLEST) {
        int threads = bytes / 16 < 512 ? bytes / 16 : 512;
        cudaMemcpyAsync(card, host, bytes, cudaMemcpyHostToDevice);
        sum<<<1, threads>>>((uint4 *)card, bytes / 16, total);
        sum<<<1, threads>>>((uint4 *)host, bytes / 16, total);
        cudaMemcpyAsync(back, card, bytes, cudaMemcpyDeviceToHost);
        for (int i = 0; i < bytes / 4; i++) expected += 2 * host[i];
    }
    cudaMemcpy(&found, total, sizeof found, cudaMemcpyDeviceToHost);
    return verdict((found != expected) + (memcmp(host, back, LARGEST) != 0), 2);
}
