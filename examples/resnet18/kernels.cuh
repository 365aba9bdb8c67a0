// The layers of an INT8 ResNet. Activations are unsigned bytes with the channels innermost; weights are signed bytes.
#pragma once
#include <cstdint>

#include "../../src/baikal/kernels/convolution.cuh"
#include "../../src/baikal/kernels/elements.cuh"

// A square image in device memory. It lies within a border, so that no window needs a bounds check.
struct Image {
    uint8_t *data;
    int size, channels, pitch;

    __host__ __device__ uint8_t *at(int y, int x) const { return data + (y * pitch + x * channels); }
};

// What turns the sum of a channel's products into its result.
struct Scale {
    int multiplier, offset;
};

struct Convolution {
    Image in, out;          // `in` begins at the corner of the first window
    Image skip;             // added before the ReLU if it has data; laid out like `out`
    const int8_t *weights;  // in the order of `pack_weights`
    const Scale *scales;
    int window, stride, shift, skip_multiplier;
    unsigned inverse_size;  // 1 / out.size, rounded up to INVERSE_BITS places
};

constexpr int CHANNELS = 64, SMALL = 40, LARGE = 56;  // a warp makes so many channels, of so many pixels
constexpr int STEP = 64;                              // bytes of a window that it takes at a time
constexpr int WARPS = 4, THREADS = 32 * WARPS, INVERSE_BITS = 22;

// A convolution with its batch norm, residual and ReLU. A block is one warp, which makes one tile.
template <int PIXELS, bool SKIP>
__global__ void __launch_bounds__(32) convolve(const Convolution layer) {
    using Tile = ConvolutionTile<PIXELS, CHANNELS, STEP>;
    const int first_pixel = blockIdx.y * PIXELS, pixels = layer.out.size * layer.out.size;
    const int row_bytes = layer.window * layer.in.channels;
    __builtin_assume(layer.window > 0 && row_bytes > 0);
    const auto row_of = [&](int pixel) { return pixel * layer.inverse_size >> INVERSE_BITS; };

    Tile tile(layer.weights + blockIdx.x * CHANNELS * layer.window * row_bytes, {});
#pragma unroll
    for (int n = 0; n < Tile::WINDOWS; n++) {
        const int pixel = min(first_pixel + Tile::window_pixel(n), pixels - 1), y = row_of(pixel);
        tile.place(n, layer.in.at(y * layer.stride, (pixel - y * layer.out.size) * layer.stride));
    }
#pragma unroll 1
    for (int row = 0; row < layer.window; row++) tile.add(row * layer.in.pitch, row_bytes);

    const int channel = blockIdx.x * CHANNELS + Tile::channel_group() * Tile::OWN_CHANNELS;
    const int border_bytes = layer.out.pitch - layer.out.size * layer.out.channels;
    const auto scales = load_run<Tile::OWN_CHANNELS>(layer.scales + channel);
    int targets[Tile::OWN_PIXELS];
    Run<unsigned, 2> skipped[Tile::OWN_PIXELS];
#pragma unroll
    for (int n = 0; n < Tile::OWN_PIXELS; n++) {
        // Beyond the image's end, a tile has the last pixel again.
        const int pixel = min(first_pixel + Tile::own_pixel(n), pixels - 1);
        targets[n] = pixel * layer.out.channels + row_of(pixel) * border_bytes + channel;
        if (SKIP) skipped[n] = load_run<2>((const unsigned *)(layer.skip.data + targets[n]));
    }
#pragma unroll
    for (int n = 0; n < Tile::OWN_PIXELS; n++) {
        // A step at a time for all the channels, since a warp waits 15 cycles for a result.
        int *x = tile.sums[n], bytes[Tile::OWN_CHANNELS];
        const auto each = [](auto step) {
#pragma unroll
            for (int j = 0; j < Tile::OWN_CHANNELS; j++) step(j);
        };
        if (SKIP) each([&](int j) { bytes[j] = byte_of(skipped[n], j); });
        each([&](int j) { x[j] = x[j] * scales.at[j].multiplier + scales.at[j].offset; });
        if (SKIP) each([&](int j) { x[j] += bytes[j] * layer.skip_multiplier; });
        each([&](int j) { x[j] >>= layer.shift; });
        each([&](int j) { x[j] = max(x[j], 0); });
        each([&](int j) { x[j] = min(x[j], 255); });
        store_together(layer.out.data + targets[n], x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]);
    }
}

// Launches it with the size of tile that wastes least on the image's last one.
inline void convolve(const Convolution &layer, cudaStream_t stream) {
    const int pixels = layer.out.size * layer.out.size;
    const auto tiles = [&](int size) { return (pixels + size - 1) / size; };
    const auto launch = [&](int size, auto with_skip, auto without) {
        const dim3 grid(layer.out.channels / CHANNELS, tiles(size));
        (layer.skip.data ? with_skip : without)<<<grid, 32, 0, stream>>>(layer);
    };
    if (tiles(LARGE) * LARGE <= tiles(SMALL) * SMALL) launch(LARGE, convolve<LARGE, true>, convolve<LARGE, false>);
    else launch(SMALL, convolve<SMALL, true>, convolve<SMALL, false>);
}

// Pads an RGB image by 3 with `grey`, and makes one pixel of 16 bytes from every 2 x 2. The first convolution, 7 x 7
// with a stride of 2, thereby becomes one of 4 x 4 whose rows are a STEP long. A block makes a row.
__global__ void fold(const uint8_t *__restrict__ rgb, int size, unsigned grey, Image out) {
    const int y = 2 * blockIdx.x + threadIdx.x / 2 % 2 - 3, x = threadIdx.x / 4 * 2 + threadIdx.x % 2 - 3;
    unsigned word = grey;
    if (y >= 0 && y < size && x >= 0 && x < size) {
        const uint8_t *pixel = rgb + 3 * (y * size + x);
        word = pixel[0] + (pixel[1] << 8) + (pixel[2] << 16);
    }
    reinterpret_cast<unsigned *>(out.at(blockIdx.x, 0))[threadIdx.x] = word;
}

// The greatest of every 3 x 3, with a stride of 2. A block makes two rows, and a thread 16 channels of a pixel in each.
//
// Bytes that are widened to 16 bits have the same order when read as f16, so one instruction compares two of them.
__global__ void max_pool(Image in, Image out) {
    const auto greater = [](unsigned x, unsigned y) {
        asm("max.f16x2 %0, %0, %1;" : "+r"(x) : "r"(y));
        return x;
    };
    const uint8_t *corner = in.at(4 * blockIdx.x - 1, 2 * int(threadIdx.y) - 1) + 16 * threadIdx.x;
    unsigned rows[5][8];  // the even and the odd bytes of four words
#pragma unroll
    for (int n = 0; n < 15; n++) {
        const auto words = load_run<4>((const unsigned *)(corner + n / 3 * in.pitch + n % 3 * in.channels));
#pragma unroll
        for (int j = 0; j < 8; j++) {
            const unsigned pair = j % 2 ? __byte_perm(words.at[j / 2], 0, 0x4341) : words.at[j / 2] & 0x00ff00ff;
            rows[n / 3][j] = n % 3 ? greater(rows[n / 3][j], pair) : pair;
        }
    }
#pragma unroll
    for (int y = 0; y < 2; y++) {
        const auto greatest = [&](int j) { return greater(greater(rows[2][j], rows[1 + 2 * y][j]), rows[4 * y][j]); };
        Run<unsigned, 4> words;
#pragma unroll
        for (int j = 0; j < 4; j++) words.at[j] = greatest(2 * j) + 256 * greatest(2 * j + 1);
        store_run((unsigned *)(out.at(2 * blockIdx.x + y, threadIdx.y) + 16 * threadIdx.x), words);
    }
}

// Each channel's sum. Dividing by the number of pixels is left to the scale of the logits.
__global__ void sum_pool(Image in, int16_t *sums) {
    int sum = 0;
    for (int y = 0; y < in.size; y++)
        for (int x = 0; x < in.size; x++) sum += in.at(y, x)[threadIdx.x];
    sums[threadIdx.x] = sum;
}

// A warp makes the logit of one class from 512 features.
__global__ void classify(const int16_t *__restrict__ features, const int8_t *__restrict__ weights,
                         const int *__restrict__ biases, int pixels, int *logits) {
    const int label = blockIdx.x * WARPS + threadIdx.x / 32, lane = threadIdx.x % 32;
    int sum = 0;
#pragma unroll
    for (int word = lane; word < 128; word += 32) {
        const int2 x = reinterpret_cast<const int2 *>(features)[word];
        const int w = reinterpret_cast<const int *>(weights)[label * 128 + word];
        sum = __dp2a_hi(x.y, w, __dp2a_lo(x.x, w, sum));
    }
    for (int distance = 16; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    if (lane == 0) logits[label] = sum + pixels * biases[label];
}
