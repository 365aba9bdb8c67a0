// What the programs of scenarios share. A program runs the scenario that an argument names.
#pragma once
#include <algorithm>
#include <atomic>
#include <map>
#include <string>
#include <thread>

#include "../../programs/support.h"

#define EXPECT(condition) ((condition) || (printf("line %d: %s\n", __LINE__, #condition), exit(1), 0))

__global__ void await(volatile int *flag, int value) {
    while (*flag != value) {}
}

__global__ void set(volatile int *flag, int value) { *flag = value; }

__global__ void mix(unsigned *to, const unsigned *from, unsigned key) { *to = *to * 31 + *from + key; }

static cudaStream_t makeStream(int priority = 0, unsigned flags = cudaStreamNonBlocking) {
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithPriority(&stream, flags, priority));
    return stream;
}

static int *flags(int count) {
    int *pointer = deviceZeros<int>(count);
    finish();
    return pointer;
}

struct Gate {
    std::atomic<bool> open{false};

    void hold(cudaStream_t stream) {
        auto wait = [](void *gate) {
            while (!static_cast<Gate *>(gate)->open) std::this_thread::sleep_for(std::chrono::milliseconds(1));
        };
        CHECK(cudaLaunchHostFunc(stream, wait, this));
    }
};

#define SCENARIO(name) {#name, name}

static int play(const char *name, const std::map<std::string, void (*)()> &scenarios) {
    scenarios.at(name)();
    finish();
    printf("done\n");
    return 0;
}
