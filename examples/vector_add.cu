// Adds two vectors of 2^20 floats, one thread an element, and checks every sum.
//
//     baikal run examples/vector_add.cu
#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void vector_add(const float *a, const float *b, float *sum, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) sum[i] = a[i] + b[i];
}

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

int main() {
    const int n = 1 << 20, threads = 256;
    const size_t bytes = n * sizeof(float);
    std::vector<float> a(n), b(n), sum(n);
    for (int i = 0; i < n; i++) {
        a[i] = 0.1f * i;
        b[i] = 1.0f / (i + 1);
    }

    float *device_a, *device_b, *device_sum;
    check(cudaMalloc(&device_a, bytes));
    check(cudaMalloc(&device_b, bytes));
    check(cudaMalloc(&device_sum, bytes));
    check(cudaMemcpy(device_a, a.data(), bytes, cudaMemcpyHostToDevice));
    check(cudaMemcpy(device_b, b.data(), bytes, cudaMemcpyHostToDevice));
    vector_add<<<n / threads, threads>>>(device_a, device_b, device_sum, n);
    check(cudaGetLastError());
    check(cudaMemcpy(sum.data(), device_sum, bytes, cudaMemcpyDeviceToHost));
    for (float *buffer : {device_a, device_b, device_sum}) check(cudaFree(buffer));

    int right = 0;
    for (int i = 0; i < n; i++) right += sum[i] == a[i] + b[i];
    std::printf("%s: %d of %d sums are right\n", right == n ? "PASS" : "FAIL", right, n);
    return right != n;
}
