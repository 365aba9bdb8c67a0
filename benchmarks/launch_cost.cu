// What a launch costs the thread that makes it, in host time. The device's speed does not count: each burst is short
// enough to be queued whole, and is waited for before the next.
#include <algorithm>
#include <chrono>

#include "bench.h"

extern "C" __global__ void launch_cost(uint32_t *count, uint32_t step) { *count += step; }

int main() {
    const int bursts = 4, launches = 2000;
    uint32_t *count = upload(std::vector<uint32_t>{0});
    std::vector<double> microseconds;
    for (int burst = 0; burst < bursts; burst++) {
        for (int n = 0; n < launches; n++) {
            auto start = std::chrono::steady_clock::now();
            launch_cost<<<1, 1>>>(count, 3);
            std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
            microseconds.push_back(taken.count());
        }
        require(cudaDeviceSynchronize());
    }
    std::sort(microseconds.begin(), microseconds.end());
    double sum = 0;
    for (double each : microseconds) sum += each;
    std::fprintf(stderr, "a launch takes a median of %.1f microseconds, and a mean of %.1f\n",
                 microseconds[microseconds.size() / 2], sum / microseconds.size());
    return compare(count, std::vector<uint32_t>{3 * bursts * launches});
}
