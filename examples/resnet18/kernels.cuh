// The layers of an INT8 ResNet. Activations are unsigned bytes with the channels innermost; weights are signed bytes.
#pragma once
#include <cstdint>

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
    const int8_t *weights;  // [out.channels / TILE][window * window * in.channels / STEP][TILE][STEP]
    const Scale *scales;
    int window, stride, shift, skip_multiplier;
    unsigned inverse_size;  // 1 / out.size, rounded up to INVERSE_BITS places
};

constexpr int TILE = 32;  // a warp makes so many channels of so many pixels
constexpr int STEP = 64;  // bytes of a window that it takes at a time
constexpr int WARPS = 4, THREADS = 32 * WARPS, INVERSE_BITS = 22;

// Adds 16 pixels times 8 channels, 32 bytes deep, to a thread's two channels of its `upper` and `lower` pixel.
__device__ inline void multiply(int *upper, int *lower, uint2 upper_bytes, uint2 lower_bytes, uint2 weights) {
    asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+r"(upper[0]), "+r"(upper[1]), "+r"(lower[0]), "+r"(lower[1])
        : "r"(upper_bytes.x), "r"(lower_bytes.x), "r"(upper_bytes.y), "r"(lower_bytes.y), "r"(weights.x),
          "r"(weights.y));
}

__device__ inline uint2 half_of(uint4 words, int half) {
    return half ? make_uint2(words.z, words.w) : make_uint2(words.x, words.y);
}

// A convolution with its batch norm, residual and ReLU, as a product of pixels and channels.
//
// The order of the terms of a sum is free, so a thread loads its fragments as 16 neighbouring bytes, straight from
// global memory. The order of the columns is chosen so that it ends with 8 neighbouring channels of 4 pixels.
template <bool SKIP>
__global__ void __launch_bounds__(THREADS) convolve(const Convolution layer) {
    const int quad = threadIdx.x / 4 % 8, place = threadIdx.x % 4, warp = threadIdx.x / 32;
    const int first_pixel = (blockIdx.y * 2 + warp / 2) * TILE, first_channel = (blockIdx.x * 2 + warp % 2) * TILE;
    const int pixels = layer.out.size * layer.out.size, row_bytes = layer.window * layer.in.channels;
    if (first_pixel >= pixels) return;

    const uint8_t *windows[4];
    int targets[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const int pixel = min(first_pixel + 8 * i + quad, pixels - 1);
        const int y = pixel * layer.inverse_size >> INVERSE_BITS, x = pixel - y * layer.out.size;
        windows[i] = layer.in.at(y * layer.stride, x * layer.stride) + 16 * place;
        targets[i] = y * layer.out.pitch + x * layer.out.channels + first_channel + 8 * place;
    }
    const int8_t *weights = layer.weights + first_channel * layer.window * row_bytes;
    weights += (quad / 2 * 8 + quad % 2) * STEP + 16 * place;

    int sums[4][8] = {};
    for (int row = 0; row < layer.window; row++) {
#pragma unroll 1
        for (int at = row * layer.in.pitch, end = at + row_bytes; at < end; at += STEP, weights += TILE * STEP) {
            uint4 a[4], b[4];
#pragma unroll
            for (int i = 0; i < 4; i++) {
                a[i] = __ldg(reinterpret_cast<const uint4 *>(windows[i] + at));
                b[i] = __ldg(reinterpret_cast<const uint4 *>(weights + 2 * i * STEP));
            }
#pragma unroll
            for (int n = 0; n < 16; n++) {
                const int half = n / 8, i = n / 4 % 2 * 2, j = n % 4;
                multiply(&sums[i][2 * j], &sums[i + 1][2 * j], half_of(a[i], half), half_of(a[i + 1], half),
                         half_of(b[j], half));
            }
        }
    }

    const int4 *own_scales = reinterpret_cast<const int4 *>(layer.scales + first_channel + 8 * place);
    int4 scales[4];  // of two channels each
#pragma unroll
    for (int j = 0; j < 4; j++) scales[j] = __ldg(own_scales + j);
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const uint2 skipped = SKIP ? __ldg(reinterpret_cast<const uint2 *>(layer.skip.data + targets[i])) : uint2{};
        unsigned words[2] = {};
#pragma unroll
        for (int j = 0; j < 8; j++) {
            const int4 pair = scales[j / 2];
            int value = j % 2 ? sums[i][j] * pair.z + pair.w : sums[i][j] * pair.x + pair.y;
            if (SKIP) value += __dp4a(j < 4 ? skipped.x : skipped.y, 1u << j % 4 * 8, 0u) * layer.skip_multiplier;
            words[j / 4] += unsigned(min(max(value >> layer.shift, 0), 255)) << j % 4 * 8;
        }
        if (first_pixel + 8 * i + quad < pixels)
            *reinterpret_cast<uint2 *>(layer.out.data + targets[i]) = make_uint2(words[0], words[1]);
    }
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

// The greatest of every 3 x 3, with a stride of 2. A block makes a row, and a thread four channels of a pixel.
__global__ void max_pool(Image in, Image out) {
    const uint8_t *corner = in.at(2 * blockIdx.x - 1, 2 * int(threadIdx.y) - 1) + 4 * threadIdx.x;
    unsigned greatest[4] = {};
#pragma unroll
    for (int n = 0; n < 9; n++) {
        const uint8_t *pixel = corner + n / 3 * in.pitch + n % 3 * in.channels;
        const unsigned word = __ldg(reinterpret_cast<const unsigned *>(pixel));
#pragma unroll
        for (int byte = 0; byte < 4; byte++) greatest[byte] = max(greatest[byte], word & 0xffu << 8 * byte);
    }
    reinterpret_cast<unsigned *>(out.at(blockIdx.x, threadIdx.y))[threadIdx.x] =
        greatest[0] | greatest[1] | greatest[2] | greatest[3];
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
