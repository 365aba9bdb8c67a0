// How a length is cut into passes, and a pass into stages and blocks, to suit the device.
#include <algorithm>

#include "plan.h"

namespace {

const unsigned ODD_RADICES[] = {13, 11, 7, 5, 3};
const unsigned BLOCK_THREADS = 128, MOST_THREADS = 256;
const unsigned COALESCED = 8;  // so many DFTs side by side fill a good part of a cache line

// The points that a block holds in shared memory. That leaves room for the gaps, and on most devices for another block.
unsigned capacity(const Shape &shape) { return std::min(device()->shared_bytes, 64 << 10) / 2 / shape.complex_bytes(); }

}  // namespace

bool is_smooth(unsigned points) {
    for (unsigned radix : ODD_RADICES)
        while (points % radix == 0) points /= radix;
    return !(points & (points - 1));
}

std::vector<unsigned> pass_radices(unsigned points, const Shape &shape) {
    if (points <= capacity(shape)) return {points};
    std::vector<unsigned> radices;
    while (points > 1) {
        unsigned radix = std::max(capacity(shape) / COALESCED, 16u);
        while (points % radix) radix--;
        radices.push_back(radix), points /= radix;
    }
    return radices;
}

// Odd radices come first, since their strides spread over the banks. The twos are shared evenly among the fewest
// stages.
std::vector<unsigned> stage_radices(unsigned points, const Shape &shape) {
    std::vector<unsigned> radices;
    for (unsigned radix : ODD_RADICES)
        for (; points % radix == 0; points /= radix) radices.push_back(radix);
    const int most_bits = shape.is_double() ? 3 : 4;
    for (int bits = __builtin_ctz(points), left = (bits + most_bits - 1) / most_bits; left; left--) {
        const int taken = (bits + left - 1) / left;
        radices.push_back(1 << taken), bits -= taken;
    }
    return radices.empty() ? std::vector{1u} : radices;
}

void launch(const Pass &pass, void *const buffers[4], const Shape &shape, int direction, CUstream stream) {
    const auto placed = [&](const Side &side) {
        FftSide layout = side.layout;
        layout.data = buffers[side.buffer];
        if (side.follows_direction && direction == CUFFT_INVERSE) layout.sign *= -1;
        return layout;
    };
    FftPass arguments = pass.arguments;
    arguments.in = placed(pass.in), arguments.out = placed(pass.out);

    const std::vector<unsigned> radices = stage_radices(pass.radix, shape);
    std::string list;
    for (unsigned radix : radices) list += "," + std::to_string(radix);

    const bool adjacent =
        arguments.columns == 1 && arguments.span == 1 && arguments.in.step == 1 && arguments.out.step == 1;
    const unsigned most = std::min<unsigned>(MOST_THREADS, device()->block_threads);
    const unsigned threads = std::min(most, pass.radix / *std::max_element(radices.begin(), radices.end()));
    const unsigned wanted = std::max(BLOCK_THREADS / threads, adjacent ? 1 : COALESCED);
    const unsigned dfts = std::max(1u, std::min({wanted, most / threads, capacity(shape) / pass.radix}));
    const unsigned count = arguments.columns * arguments.lines[0] * arguments.lines[1] * arguments.lines[2];
    const Launch launch = {.file = "fft.cuh", .grid = {(count + dfts - 1) / dfts}, .block = {dfts * threads},
                           .stream = stream, .arguments = {&arguments}};
    check(launch_kernel(launch, "fft<%s,%d,%d,%d,%u,%u%s>", shape.is_double() ? "double" : "float", pass.in.form,
                        pass.out.form, adjacent, dfts, threads, list.c_str()),
          CUFFT_EXEC_FAILED);
}
