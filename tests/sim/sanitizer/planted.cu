// Planted bugs and their sound twins, one for each argument. A line that a finding must name has the case in brackets.
#include <cstdio>
#include <cstring>
#include <cuda_fp16.h>

#define CASE(name) __global__ void name(int* out, int* unset)
#define T (int)threadIdx.x
#define FULL 0xffffffffu

CASE(read_after_write) {
    __shared__ int s[128];
    s[T] = T;               // [read_after_write]
    out[T] = s[127 - T];    // [read_after_write]
}
CASE(write_after_read) {
    __shared__ int s[128];
    s[T] = T;
    __syncthreads();
    int v = s[(T + 32) % 128];  // [write_after_read]
    s[T] = v + 1;               // [write_after_read]
    __syncthreads();
    out[T] = s[127 - T];
}
CASE(write_after_write) {
    __shared__ int s[4];
    if (T % 32 == 0) s[out[0]] = T;  // [write_after_write]
    __syncthreads();
    out[T + 1] = s[out[0]];
}
CASE(within_a_warp) {
    __shared__ int s[128];
    s[T] = T;           // [within_a_warp]
    out[T] = s[T ^ 1];  // [within_a_warp]
}
CASE(barrier_outside_loop) {
    __shared__ int s[128];
    s[T] = T;
    __syncthreads();
    for (int half = 64; half >= 32; half /= 2)
        if (T < half) s[T] += s[T + half];  // [barrier_outside_loop]
    __syncthreads();
    out[T] = s[T];
}
CASE(zeroed_too_late) {
    __shared__ int bins[32];
    if (T < 32) bins[T] = 0;      // [zeroed_too_late]
    atomicAdd(&bins[T % 32], 1);  // [zeroed_too_late]
    __syncthreads();
    out[T] = bins[T % 32];
}
CASE(neighbouring_bytes) {
    __shared__ char s[128];
    s[T] = T;                    // [neighbouring_bytes]
    out[T] = s[(T + 33) % 128];  // [neighbouring_bytes]
}
CASE(half_a_warp_synchronised) {
    __shared__ int s[128];
    s[T] = T;  // [half_a_warp_synchronised]
    __syncwarp(T % 32 < 16 ? 0xffff : 0xffff0000);
    out[T] = s[T ^ 16];  // [half_a_warp_synchronised]
}
CASE(blocks_add) {
    if (T == 0) out[0] += blockIdx.x + 1;  // [blocks_add]
}
CASE(blocks_shift_in_place) {
    int i = blockIdx.x * 128 + T;
    out[i] = out[i + 1] + 1;  // [blocks_shift_in_place]
}
CASE(last_block_without_fence) {
    if (T) return;
    out[1 + blockIdx.x] = blockIdx.x + 1;                  // [last_block_without_fence]
    if (atomicAdd(out, 1) == 1) out[9] = out[1] + out[2];  // [last_block_without_fence]
}
CASE(unset_global) { out[T] = unset[T]; }  // [unset_global]
CASE(unset_tail) {
    if (T < 100) unset[T] = T;
    __syncthreads();
    out[T] = unset[127 - T];  // [unset_tail]
}
CASE(unset_counter) { atomicAdd(unset, 1); }  // [unset_counter]
CASE(unset_shared) {
    __shared__ int s[128];
    if (T < 64) s[T] = T;
    __syncthreads();
    out[T] = s[127 - T];  // [unset_shared]
}
CASE(barrier_in_a_branch) {
    if (T < 48) __syncthreads();  // [barrier_in_a_branch]
    out[T] = T;
}
CASE(two_barriers) {
    if (T < 64) {
        out[T] = 1;
        asm volatile("bar.sync 0; // one");  // [two_barriers]
        out[T + 128] = 3;
    } else {
        asm volatile("bar.sync 0; // other");  // [two_barriers]
        out[T] = 2;
    }
}
CASE(outside_own_mask) {
    if (T < 17) __syncwarp(0xffff);  // [outside_own_mask]
    out[T] = T;
}
CASE(ballot_outside_mask) {
    if (T < 20) out[T] = __ballot_sync(0xff, T % 2);  // [ballot_outside_mask]
}
CASE(shuffle_from_absent_lane) {
    int v = out[T];
    if (T % 4 == 0) out[T] = v + __shfl_down_sync(FULL, v, 1, 4);  // [shuffle_from_absent_lane]
}
CASE(into_the_next_array) {
    __shared__ int first[128], second[128];
    first[T] = second[T] = T;
    __syncthreads();
    out[T] = first[T + 1] + second[127 - T];  // [into_the_next_array]
}
CASE(beyond_malloc) {
    int* p = T ? nullptr : (int*)malloc(40);
    if (p) p[10 + out[0]] = 1;  // [beyond_malloc]
    *(int**)&out[2 + 2 * T] = p;
}
CASE(after_device_free) {
    if (T) return;
    int* p = (int*)malloc(40);
    *(int* volatile*)&out[2] = p;
    free(p);
    (*(int* volatile*)&out[2])[3] = 1;  // [after_device_free]
}
CASE(leak) {}
CASE(after_free_async) { unset[T] = T; }  // [after_free_async]

CASE(sound_barriers) {
    __shared__ int s[128];
    __shared__ char bytes[128];
    __shared__ int flag;
    s[T] = bytes[T] = T;
    flag = 1;
    __syncwarp();
    int v = s[T ^ 1] + bytes[T ^ 2];
    v += __syncthreads_count(v > 5);
    if (T >= 100) return;
    v += s[127 - T] + flag;
    __syncthreads();
    s[T] = v;
    __syncwarp(T < 96 ? FULL : 0xf);
    out[T] = s[T ^ 1];
}
CASE(sound_lock) {
    __shared__ int lock, total;
    if (T == 0) lock = total = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1)) {}
    __threadfence_block();
    total += T;
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    out[T] = total;
}
CASE(sound_last_block) {
    if (T) return;
    out[1 + blockIdx.x] = blockIdx.x + 1;
    __threadfence();
    if (atomicAdd(out, 1) == 1) out[9] = out[1] + out[2];
}
CASE(sound_heap_and_halves) {
    int* p = (int*)malloc(12);
    p[0] = p[2] = T;
    out[T] = p[out[T] * 0 + 2];
    free(p);
    atomicAdd((__half*)unset + 2, __float2half(1));
}

struct Case {
    const char* name;
    void (*kernel)(int*, int*);
    int blocks;
};
#define ROW(name, blocks) {#name, name, blocks}
const Case cases[] = {
    ROW(read_after_write, 1), ROW(write_after_read, 1), ROW(write_after_write, 1), ROW(within_a_warp, 1),
    ROW(barrier_outside_loop, 1), ROW(zeroed_too_late, 1), ROW(neighbouring_bytes, 1), ROW(half_a_warp_synchronised, 1),
    ROW(blocks_add, 2), ROW(blocks_shift_in_place, 2), ROW(last_block_without_fence, 2), ROW(unset_global, 1),
    ROW(unset_tail, 1), ROW(unset_counter, 1), ROW(unset_shared, 1), ROW(barrier_in_a_branch, 1), ROW(two_barriers, 1),
    ROW(outside_own_mask, 1), ROW(ballot_outside_mask, 1), ROW(shuffle_from_absent_lane, 1),
    ROW(into_the_next_array, 1), ROW(beyond_malloc, 1), ROW(after_device_free, 1), ROW(leak, 1),
    ROW(after_free_async, 1), ROW(sound_barriers, 1), ROW(sound_lock, 1), ROW(sound_last_block, 2),
    ROW(sound_heap_and_halves, 1),
};

void run(const Case& chosen) {
    auto is = [&](const char* name) { return !strcmp(chosen.name, name); };
    int *out, *unset;
    cudaMalloc(&out, 2048);
    cudaMemset(out, 0, 2048);
    if (is("after_free_async")) {
        cudaMallocAsync(&unset, 512, 0);
        cudaFreeAsync(unset, 0);
    } else {
        cudaMalloc(&unset, is("sound_heap_and_halves") ? 6 : 512);
    }
    if (is("sound_heap_and_halves")) cudaMemset(unset, 0, 6);
    chosen.kernel<<<chosen.blocks, 128>>>(out, unset);
    printf("%s: %s\n", chosen.name, cudaGetErrorName(cudaDeviceSynchronize()));
    cudaFree(out);
    if (!is("leak") && !is("after_free_async")) cudaFree(unset);
}

int main(int argc, char** argv) {
    for (const Case& each : cases) {
        if (argc == 1) puts(each.name);
        for (int n = 1; n < argc; n++)
            if (!strcmp(argv[n], each.name)) run(each);
    }
    cudaDeviceReset();
}
