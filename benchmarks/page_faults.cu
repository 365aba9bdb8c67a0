// Page faults, one at a time: a thread follows a chain through managed memory, with each link on a page of its own.
// `baikal run --stats FILE` gives the driver's time for one as `paging.median_fault_microseconds`.
#include "bench.h"

extern "C" __global__ void page_faults(const uint32_t *links, int steps, uint32_t *end) {
    uint32_t place = 0;
    for (int n = 0; n < steps; n++) place = links[place];
    *end = place;
}

int main() {
    const uint32_t steps = 2000, stride = 3 * 1024;
    uint32_t *links, *end = upload(std::vector<uint32_t>{0});
    require(cudaMallocManaged(&links, steps * stride * sizeof *links));
    for (uint32_t n = 0; n < steps; n++) links[n * stride] = (n + 1) * stride;
    page_faults<<<1, 1>>>(links, steps, end);
    return compare(end, std::vector<uint32_t>{steps * stride});
}
