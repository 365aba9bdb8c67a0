__device__ int base = 100;
__device__ int triple(int n) { return 3 * n; }
