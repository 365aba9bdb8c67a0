// A transformer's residual connection and LayerNorm in one kernel. A warp owns a row and keeps it in registers, so
// each value is read once and written once.
//
//     baikal run examples/layernorm.cu
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int ROWS = 64, WIDTH = 256, PER_LANE = WIDTH / 32;
constexpr float EPSILON = 1e-5f;

__device__ float warp_sum(float value) {
    for (int distance = 16; distance; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

__global__ void add_and_normalise(const float *input, const float *residual, const float *gain, const float *bias,
                                  float *output) {
    int lane = threadIdx.x, first = (blockIdx.x * blockDim.y + threadIdx.y) * WIDTH + lane;
    float x[PER_LANE], sum = 0, squares = 0;
    for (int i = 0; i < PER_LANE; i++) sum += x[i] = input[first + 32 * i] + residual[first + 32 * i];
    float mean = warp_sum(sum) / WIDTH;
    for (float value : x) squares += (value - mean) * (value - mean);
    float scale = rsqrtf(warp_sum(squares) / WIDTH + EPSILON);
    for (int i = 0; i < PER_LANE; i++)
        output[first + 32 * i] = (x[i] - mean) * scale * gain[lane + 32 * i] + bias[lane + 32 * i];
}

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

static std::vector<float> wave(int count, float step) {
    std::vector<float> values(count);
    for (int i = 0; i < count; i++) values[i] = std::sin(step * i) + 0.5f;
    return values;
}

static float *to_device(const std::vector<float> &values) {
    float *pointer;
    check(cudaMalloc(&pointer, values.size() * sizeof(float)));
    check(cudaMemcpy(pointer, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice));
    return pointer;
}

int main() {
    auto input = wave(ROWS * WIDTH, 0.37f), residual = wave(ROWS * WIDTH, 0.011f);
    auto gain = wave(WIDTH, 0.05f), bias = wave(WIDTH, 1.3f);
    std::vector<float> output(ROWS * WIDTH);

    const int warps = 8;
    float *result = to_device(output);
    add_and_normalise<<<ROWS / warps, dim3(32, warps)>>>(to_device(input), to_device(residual), to_device(gain),
                                                         to_device(bias), result);
    check(cudaGetLastError());
    check(cudaMemcpy(output.data(), result, output.size() * sizeof(float), cudaMemcpyDeviceToHost));

    int right = 0;
    for (int first = 0; first < ROWS * WIDTH; first += WIDTH) {
        auto x = [&](int i) { return double(input[first + i]) + residual[first + i]; };
        double mean = 0, variance = 0;
        for (int i = 0; i < WIDTH; i++) mean += x(i) / WIDTH;
        for (int i = 0; i < WIDTH; i++) variance += (x(i) - mean) * (x(i) - mean) / WIDTH;
        for (int i = 0; i < WIDTH; i++) {
            double expected = (x(i) - mean) / std::sqrt(variance + EPSILON) * gain[i] + bias[i];
            right += std::fabs(output[first + i] - expected) < 1e-4;
        }
    }
    std::printf("%s: %d of %d values are right\n", right == ROWS * WIDTH ? "PASS" : "FAIL", right, ROWS * WIDTH);
    return right != ROWS * WIDTH;
}
