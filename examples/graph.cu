// Captures one step of a two-field simulation as a graph, and replays it. The fields are smoothed side by side in two
// streams and then mixed; the device orders all of that without the host.
//
//     baikal run examples/graph.cu
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int N = 256, STEPS = 20;

__host__ __device__ unsigned smoothed(const unsigned *field, int i) {
    return (field[(i + N - 1) % N] + 2 * field[i] + field[(i + 1) % N]) / 4;
}

__global__ void smooth(const unsigned *field, unsigned *out) { out[threadIdx.x] = smoothed(field, threadIdx.x); }

__global__ void mix(const unsigned *a, const unsigned *b, unsigned *new_a, unsigned *new_b) {
    int i = threadIdx.x;
    new_a[i] = (3 * a[i] + b[i]) / 4;
    new_b[i] = (a[i] + 3 * b[i]) / 4;
}

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

int main() {
    std::vector<unsigned> want(2 * N), got(2 * N);
    for (int i = 0; i < 2 * N; i++) want[i] = i * 7919 % 100000;
    const size_t bytes = want.size() * sizeof want[0];
    unsigned *fields, *scratch;
    check(cudaMalloc(&fields, bytes));
    check(cudaMalloc(&scratch, bytes));
    check(cudaMemcpy(fields, want.data(), bytes, cudaMemcpyHostToDevice));

    cudaStream_t stream, side;
    cudaEvent_t fork, join;
    for (auto each : {&stream, &side}) check(cudaStreamCreate(each));
    for (auto each : {&fork, &join}) check(cudaEventCreate(each));

    cudaGraph_t graph;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    check(cudaEventRecord(fork, stream));
    check(cudaStreamWaitEvent(side, fork));
    smooth<<<1, N, 0, stream>>>(fields, scratch);
    smooth<<<1, N, 0, side>>>(fields + N, scratch + N);
    check(cudaEventRecord(join, side));
    check(cudaStreamWaitEvent(stream, join));
    mix<<<1, N, 0, stream>>>(scratch, scratch + N, fields, fields + N);
    check(cudaStreamEndCapture(stream, &graph));

    cudaGraphExec_t step;
    check(cudaGraphInstantiate(&step, graph));
    for (int n = 0; n < STEPS; n++) check(cudaGraphLaunch(step, stream));
    check(cudaMemcpy(got.data(), fields, bytes, cudaMemcpyDeviceToHost));

    for (int n = 0; n < STEPS; n++) {
        const auto old = want;
        for (int i = 0; i < N; i++) {
            unsigned a = smoothed(&old[0], i), b = smoothed(&old[N], i);
            want[i] = (3 * a + b) / 4;
            want[N + i] = (a + 3 * b) / 4;
        }
    }
    std::printf("%s: %d steps\n", got == want ? "PASS" : "FAIL", STEPS);
    return got != want;
}
