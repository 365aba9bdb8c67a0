// A batch of FFTs, for where a program would call cuFFT. A block transforms one signal in shared memory by Stockham's
// algorithm, which passes it between two buffers and so needs no bit reversal.
//
//     baikal run examples/fft.cu
#include <complex>
#include <cstdio>
#include <cstdlib>

constexpr int POINTS = 256, SIGNALS = 8;

__global__ void fft(const float2 *signals, float2 *spectra) {
    __shared__ float2 buffers[2][POINTS];
    int first = blockIdx.x * POINTS, i = threadIdx.x, from = 0;
    for (int n = i; n < POINTS; n += blockDim.x) buffers[from][n] = signals[first + n];
    for (int span = 1; span < POINTS; span *= 2, from ^= 1) {
        __syncthreads();
        int k = i & (span - 1);
        float2 a = buffers[from][i], b = buffers[from][i + POINTS / 2], w;
        sincospif(-float(k) / span, &w.y, &w.x);
        float2 turned = {b.x * w.x - b.y * w.y, b.x * w.y + b.y * w.x};
        buffers[from ^ 1][2 * i - k] = {a.x + turned.x, a.y + turned.y};
        buffers[from ^ 1][2 * i - k + span] = {a.x - turned.x, a.y - turned.y};
    }
    __syncthreads();
    for (int n = i; n < POINTS; n += blockDim.x) spectra[first + n] = buffers[from][n];
}

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

int main() {
    float2 *signals, *spectra;
    check(cudaMallocHost(&signals, SIGNALS * POINTS * sizeof(float2)));
    check(cudaMallocHost(&spectra, SIGNALS * POINTS * sizeof(float2)));
    for (int n = 0; n < SIGNALS * POINTS; n++) signals[n] = {std::sin(0.001f * n * n), std::cos(0.3f * n)};

    fft<<<SIGNALS, POINTS / 2>>>(signals, spectra);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());

    int right = 0;
    auto widened = [](float2 value) { return std::complex<double>(value.x, value.y); };
    for (int first = 0; first < SIGNALS * POINTS; first += POINTS) {
        for (int k = 0; k < POINTS; k++) {
            std::complex<double> sum;
            for (int n = 0; n < POINTS; n++)
                sum += widened(signals[first + n]) * std::polar(1.0, -2 * M_PI * k * n / POINTS);
            right += std::abs(sum - widened(spectra[first + k])) < 1e-3;
        }
    }
    std::printf("%s: %d of %d bins match a DFT on the host\n", right == SIGNALS * POINTS ? "PASS" : "FAIL", right,
                SIGNALS * POINTS);
    return right != SIGNALS * POINTS;
}
