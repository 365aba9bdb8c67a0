// The device runtime's barrier, as Numba calls it, in a grid and blocks of three dimensions. With an argument the
// launch is not cooperative.
#include <cstdio>

constexpr int ROUNDS = 3;
const dim3 GRID(2, 1, 3), BLOCK(5, 4, 2);

__managed__ int arrived, early;

__global__ void meet(int threads) {
    unsigned long long grid = cudaCGGetIntrinsicHandle(cudaCGScopeGrid);
    for (int round = 1; round <= ROUNDS; round++) {
        __nanosleep(2000 * ((blockIdx.z + round) % 3));
        atomicAdd(&arrived, 1);
        cudaCGSynchronize(grid, 0);
        if (atomicAdd(&arrived, 0) != round * threads) early = 1;
        cudaCGSynchronize(grid, 0);
    }
}

int main(int count, char **) {
    int threads = GRID.x * GRID.y * GRID.z * BLOCK.x * BLOCK.y * BLOCK.z;
    void *arguments[] = {&threads};
    if (count > 1) meet<<<GRID, BLOCK>>>(threads);
    else cudaLaunchCooperativeKernel((void *)meet, GRID, BLOCK, arguments);
    if (cudaError_t status = cudaDeviceSynchronize()) puts(cudaGetErrorName(status));
    else printf("%d arrived, %d early\n", arrived, early);
}
