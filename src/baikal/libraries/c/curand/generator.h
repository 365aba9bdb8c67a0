// A generator: its settings, its states, and the job that comes next. One that the program has made for the host runs
// there, and any other on the device.
#pragma once

#include <curand.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <variant>
#include <vector>

#include "failure.h"
#include "seeding.h"

using Sobol32 = Sobol<unsigned>;
using Sobol64 = Sobol<unsigned long long>;

template <class T> const char *const NAME = nullptr;
#define NAMED(...) template <> inline const char *const NAME<__VA_ARGS__> = #__VA_ARGS__;
NAMED(Xorwow) NAMED(Mrg32k3a) NAMED(Philox) NAMED(Mtgp32) NAMED(Sobol<unsigned>) NAMED(Sobol<unsigned long long>)
NAMED(unsigned) NAMED(unsigned long long) NAMED(float) NAMED(double)

struct curandGenerator_st {
    template <class... Engines>
    using OneOf = std::variant<std::vector<Engines>...>;

    // The ring as it was seeded, or Sobol's dimensions. On the host, they move on here.
    OneOf<Xorwow, Mrg32k3a, Philox, Mtgp32, Sobol32, Sobol64> states;
    bool is_on_device;
    CUstream stream = nullptr;
    curandOrdering_t order = CURAND_ORDERING_PSEUDO_DEFAULT;
    unsigned long long seed = 0;
    unsigned long long offset = 0;  // it counts the turns, so a new seed alone does not go back to the start
    unsigned ring = 0;              // how many of the states are used
    bool is_seeded = false;
    std::unique_ptr<DeviceMemory> memory;
    RandomJob next = {};

    template <class Engine>
    bool is() const { return std::holds_alternative<std::vector<Engine>>(states); }
    bool is_quasi() const { return is<Sobol32>() || is<Sobol64>(); }

    void resize(unsigned count) {
        const size_t bytes = std::visit([&](auto &all) { return count * sizeof all[0]; }, states);
        if (is_on_device) memory = std::make_unique<DeviceMemory>(bytes, CURAND_STATUS_ALLOCATION_FAILED);
        std::visit([&](auto &all) { all.resize(count); }, states);
        ring = count, is_seeded = false;
    }

    void start() {
        std::visit([&](auto &all) { start(all); }, states);
    }

    template <int DISTRIBUTION, class T>
    void generate(T *out, size_t count, double mean = 0, double deviation = 1) {
        require(DISTRIBUTION != BITS || is<Sobol64>() == (sizeof(T) == 8), CURAND_STATUS_TYPE_ERROR,
                "the generator's words are not of %zu bits", 8 * sizeof(T));
        require(out || !count, CURAND_STATUS_LAUNCH_FAILURE, "the pointer to the output is null");
        if (!is_seeded) start();
        next.out = out, next.count = count, next.mean = mean, next.deviation = deviation;
        std::visit([&](auto &all) { advance<DISTRIBUTION, T>(all.data()); }, states);
    }

private:
    template <class Engine>
    void start(std::vector<Engine> &all) {
        constexpr int N = TURN_VALUES<Engine, BITS>;
        if (is<Mtgp32>()) offset = 0;
        fill(all.data(), offset / N);
        next = {.states = all.data(), .subsequences = ring, .first = offset / N % ring, .taken = offset % N,
                .seed = seed};
        if (is_on_device) {
            check(enter_device() ?: cuMemcpyHtoDAsync(memory->address, all.data(), ring * sizeof(Engine), stream),
                  CURAND_STATUS_LAUNCH_FAILURE);
            next.states = reinterpret_cast<void *>(memory->address);
        }
        is_seeded = true;
    }
    template <class Engine>
    void fill(Engine *all, unsigned long long turns) { seed_states(all, ring, seed, turns); }
    template <class Word>
    void fill(Sobol<Word> *all, unsigned long long) { std::copy_n(sobol_dimensions<Word>(), ring, all); }

    template <int DISTRIBUTION, class T, class Engine>
    void advance(Engine *all) {
        constexpr int N = TURN_VALUES<Engine, DISTRIBUTION>;
        require(N != 2 || next.count % 2 == 0, CURAND_STATUS_LENGTH_NOT_MULTIPLE,
                "normal values come in pairs, and %zu is odd", next.count);
        const size_t end = next.taken + next.count;
        run<DISTRIBUTION, T>(all, std::min<size_t>(ring, (end + N - 1) / N));
        next.first = (next.first + end / N) % ring, next.taken = end % N, offset += end / N;
    }
    template <int DISTRIBUTION, class T, class Word>
    void advance(Sobol<Word> *all) {
        require(next.count % ring == 0, CURAND_STATUS_LENGTH_NOT_MULTIPLE, "%zu is no multiple of the %u dimensions",
                next.count, ring);
        require(next.count <= INT_MAX, CURAND_STATUS_OUT_OF_RANGE, "%zu values are too many for one call", next.count);
        next.first_point = offset;
        run<DISTRIBUTION, T>(all, next.count);
        offset += next.count / ring;
    }

    template <int DISTRIBUTION, class T, class Engine>
    void run(Engine *all, unsigned places) {
        const unsigned lanes = is<Mtgp32>() ? Mtgp32::LANES : 1, block = std::max(lanes, 128u);
        if (!next.count) return;
        if (is_on_device) {
            const Launch launch = {.file = "random.cuh", .grid = {(places * lanes + block - 1) / block},
                                   .block = {block}, .stream = stream, .arguments = {&next, &places}};
            check(launch_kernel(launch, "generate<%s,%d,%s,%u>", NAME<Engine>, DISTRIBUTION, NAME<T>, lanes),
                  CURAND_STATUS_LAUNCH_FAILURE);
        } else {
            for (unsigned place = 0; place < places; place++) take_turns<DISTRIBUTION, T>(all, next, place);
        }
    }
};
