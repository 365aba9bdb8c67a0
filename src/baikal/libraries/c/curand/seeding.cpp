// A step of XORWOW or MRG32k3a is a linear map, so a jump of 2^n steps is that map squared n times.
//
// The host does this. It is quick here, where each subsequence is one jump from the last, and dear for threads, which
// would each have to start from the seed.
#include "seeding.h"

#include <curand.h>
#include <curand_mtgp32.h>
#include <curand_mtgp32dc_p_11213.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "failure.h"
#include "shelf.h"

namespace {

// A linear map is kept as the images of the unit vectors. XORWOW's state has 160 bits; its counter is not linear.
struct XorwowMap {
    std::array<Xorwow, 160> images;

    XorwowMap() : images() {
        for (int n = 0; n < 160; n++) images[n].v[n / 32] = 1u << n % 32, images[n].next();
    }
    Xorwow operator()(const Xorwow &state) const {
        Xorwow result = {{}, {}, state.weyl};
        for (int word = 0; word < 5; word++)
            for (unsigned bits = state.v[word]; bits; bits &= bits - 1)
                for (int n = 0; n < 5; n++) result.v[n] ^= images[32 * word + __builtin_ctz(bits)].v[n];
        return result;
    }
};

struct MrgMap {
    std::array<Mrg32k3a, 3> images;

    MrgMap() : images() {
        for (int n = 0; n < 3; n++) images[n].x[n] = images[n].y[n] = 1, images[n].next();
    }
    Mrg32k3a operator()(const Mrg32k3a &state) const {
        Mrg32k3a result = {};
        for (int from = 0; from < 3; from++)
            for (int n = 0; n < 3; n++) {
                result.x[n] = (result.x[n] + 1ull * state.x[from] * images[from].x[n]) % Mrg32k3a::M1;
                result.y[n] = (result.y[n] + 1ull * state.y[from] * images[from].y[n]) % Mrg32k3a::M2;
            }
        return result;
    }
};

// Subsequences are 2^SPACING steps apart.
template <class Map, int SPACING, class Engine>
void spread(Engine *states, unsigned count, Engine state, unsigned long long turns) {
    static const auto &jumps = *[] {
        auto *squares = new std::array<Map, SPACING + 1>;
        for (int n = 0; n < SPACING; n++)
            for (size_t i = 0; i < (*squares)[n].images.size(); i++)
                (*squares)[n + 1].images[i] = (*squares)[n]((*squares)[n].images[i]);
        return squares;
    }();
    for (int n = 0; n < 64; n++)
        if (turns / count >> n & 1) state = jumps[n](state);
    for (unsigned n = 0; n < count; n++, state = jumps[SPACING](state)) {
        states[n] = state;
        if (n < turns % count) states[n].next();
    }
}

}  // namespace

void seed_states(Xorwow *states, unsigned count, unsigned long long seed, unsigned long long turns) {
    const unsigned a = (unsigned(seed) ^ 0xaad26b49) * 1099087573;
    const unsigned b = (unsigned(seed >> 32) ^ 0xf7dcefdd) * 2591861531u;
    const unsigned weyl = 6615241 + a + b + Xorwow::WEYL_STEP * unsigned(turns / count);
    const Xorwow first = {{}, {123456789 + a, 362436069 ^ a, 521288629 + b, 88675123 ^ b, 5783321 + a}, weyl};
    spread<XorwowMap, 67>(states, count, first, turns);
}

void seed_states(Mrg32k3a *states, unsigned count, unsigned long long seed, unsigned long long turns) {
    const unsigned long long a = seed ? unsigned(seed) ^ 0x55555555 : 1, b = seed ? seed >> 32 ^ 0xaaaaaaaa : 1;
    Mrg32k3a first;
    for (int n = 0; n < 3; n++) {
        first.x[n] = 12345 * (n == 1 ? b : a) % Mrg32k3a::M1;
        first.y[n] = 12345 * (n == 1 ? a : b) % Mrg32k3a::M2;
    }
    spread<MrgMap, 76>(states, count, first, turns);
}

void seed_states(Philox *states, unsigned count, unsigned long long, unsigned long long turns) {
    for (unsigned n = 0; n < count; n++) states[n] = {turns / count + (n < turns % count)};
}

void seed_states(Mtgp32 *states, unsigned count, unsigned long long seed, unsigned long long) {
    for (unsigned n = 0; n < count; n++) {
        const mtgp32_params_fast &given = mtgp32dc_params_fast_11213[n];
        Mtgp32 &state = states[n] =
            {.middle = given.pos, .left_shift = given.sh1, .right_shift = given.sh2, .mask = given.mask};
        std::copy_n(given.tbl, 16, state.recursion), std::copy_n(given.tmp_tbl, 16, state.tempering);
        const unsigned hidden = given.tbl[4] ^ given.tbl[8] << 16, folded = hidden + (hidden >> 16);
        const unsigned filler = (folded + (folded >> 8)) % 256 * 0x01010101;
        unsigned word = state.words[0] = (seed ^ seed >> 32) + n + 1;
        for (unsigned i = 1; i < Mtgp32::LENGTH; i++)
            word = state.words[i] = (i == 1 ? hidden : filler) ^ (1812433253 * (word ^ word >> 30) + i);
    }
}

template <class Word>
Sobol<Word> *sobol_dimensions() {
    static Sobol<Word> *const all = [] {
        char path[PATH_MAX];
        const char *const request[] = {"sobol", nullptr};
        require(ask_shelf(path, sizeof path, request), CURAND_STATUS_INITIALIZATION_FAILED, "no direction vectors");
        std::ifstream file(path, std::ios::binary);
        auto *dimensions = new Sobol<Word>[SOBOL_DIMENSIONS];
        unsigned long long wide[64];
        for (unsigned n = 0; n < SOBOL_DIMENSIONS && file.read(reinterpret_cast<char *>(wide), sizeof wide); n++)
            for (unsigned bit = 0; bit < 8 * sizeof(Word); bit++)
                dimensions[n].directions[bit] = wide[bit] >> (64 - 8 * sizeof(Word));
        require(bool(file), CURAND_STATUS_INITIALIZATION_FAILED, "cannot read %s", path);
        return dimensions;
    }();
    return all;
}

template Sobol<unsigned> *sobol_dimensions();
template Sobol<unsigned long long> *sobol_dimensions();
