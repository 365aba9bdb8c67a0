// Behaves, or misbehaves, as its first argument says.
#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <sys/wait.h>
#include <unistd.h>

__global__ void spin(volatile int *flags) {
    flags[0] = 1;
    while (!flags[1]) {}
}

__global__ void store(int *to, int index) {
    to[index] = 7;  // faults
}

__global__ void positive(int value) { assert(value > 0); }

__global__ void chatter(int lines) {
    for (int n = 0; n < lines; n++) printf("line %d\n", n);
}

static void show(cudaError_t status) {
    std::puts(cudaGetErrorName(status));
    std::fflush(stdout);
}

static void start_spinning(volatile int *flags) {
    spin<<<1, 1>>>(flags);
    while (!flags[0]) usleep(1000);
    std::printf("spinning %d\n", getpid());
    std::fflush(stdout);
}

int main(int, char **argv) {
    const std::string mood = argv[1];
    int *flags, *device, value = 0;
    if (cudaError_t status = cudaMallocHost(&flags, 8)) return show(status), 1;
    flags[0] = flags[1] = 0;
    cudaMalloc(&device, 4);

    if (mood == "work") {
        cudaMemset(device, 0, 4);
        store<<<1, 64>>>(device, 0);
        cudaMemcpy(&value, device, 4, cudaMemcpyDeviceToHost);
        std::printf("%d\n", value);
    } else if (mood == "hang" || mood == "crash" || mood == "leave") {
        start_spinning(flags);
        if (mood == "crash") std::raise(SIGSEGV);
        if (mood == "leave") return 0;
    } else if (mood == "release") {
        start_spinning(flags);
        show(cudaStreamQuery(0));
        flags[1] = 1;
    } else if (mood == "host_pointer") {
        store<<<1, 1>>>(&value, 0);
    } else if (mood == "far_index") {
        store<<<1, 1>>>(device, 1 << 26);
    } else if (mood == "big_block") {
        store<<<1, 2048>>>(device, 0);
    } else if (mood == "assert") {
        positive<<<1, 1>>>(0);
    } else if (mood == "chatter") {
        cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 256);
        chatter<<<1, 1>>>(100);
    } else if (mood == "fork") {
        if (!fork()) return show(cudaMalloc(&device, 4)), 0;
        while (wait(nullptr) > 0) {}
    } else if (mood == "pause") {
        std::puts("paused");
        std::fflush(stdout);
        std::getchar();
    } else if (mood == "curious") {
        size_t room, offset, size;
        cudaOccupancyAvailableDynamicSMemPerBlock(&room, store, 3, 64);
        cudaFuncGetParamInfo((void *)store, 1, &offset, &size);
        std::printf("%zu %zu %zu\n", room, offset, size);
    } else if (mood == "unbuilt") {
        show(cudaIpcCloseMemHandle(device));
    }
    show(cudaDeviceSynchronize());
    return 0;
}
