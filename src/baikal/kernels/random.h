// cuRAND's XORWOW, MRG32k3a and Philox, for the kernel in random.cuh and for generators that a program asks to have on
// the host. The numbers are NVIDIA's because the algorithms, the conversions and the order of dealing are.
//
// A generator is a ring of far-apart subsequences, which take *turns*. In a turn, one of them draws enough for one
// value, for a pair of normal values, or with Philox for four values. The next call goes on where this one has stopped.
#pragma once

#ifdef __CUDACC__
#define ANYWHERE __device__ __forceinline__
#else
#include <math.h>
#define ANYWHERE inline
#endif

enum Distribution { BITS, UNIFORM, NORMAL, LOG_NORMAL };

struct RandomJob {
    void *states, *out;
    size_t count;
    unsigned subsequences, first;  // the size of the ring, and whose turn it is
    unsigned taken;                // values of that turn that the last call has had
    unsigned long long seed;       // Philox's key
    unsigned long long first_point;  // of Sobol's sequence
    double mean, deviation;
};

// Conversions of 32-bit draws, for the generators that give such. `fraction` is in (0, 1].
template <class Source>
struct FromBits {
    ANYWHERE unsigned bits() { return static_cast<Source *>(this)->next(); }
    ANYWHERE float fraction(float scale) { return bits() * (0x1p-32f * scale) + 0x1p-33f * scale; }
    ANYWHERE double fraction(double scale) {
        const unsigned long long low = bits(), high = bits();
        return (low ^ high << 21) * (0x1p-53 * scale) + 0x1p-54 * scale;
    }
};

// Marsaglia, "Xorshift RNGs", 2003.
struct Xorwow : FromBits<Xorwow> {
    static constexpr unsigned WEYL_STEP = 362437;
    unsigned v[5], weyl;

    ANYWHERE unsigned next() {
        const unsigned t = v[0] ^ v[0] >> 2;
        for (int n = 0; n < 4; n++) v[n] = v[n + 1];
        v[4] ^= v[4] << 4 ^ t ^ t << 1;
        return v[4] + (weyl += WEYL_STEP);
    }
};

// L'Ecuyer, "Good parameters and implementations for combined multiple recursive random number generators", 1999.
struct Mrg32k3a {
    static constexpr unsigned long long M1 = 4294967087, M2 = 4294944443;
    unsigned x[3], y[3];

    // In [1, M1].
    ANYWHERE unsigned next() {
        const unsigned a = (1403580ull * x[1] + 810728 * (M1 - x[0])) % M1;
        const unsigned b = (527612ull * y[2] + 1370589 * (M2 - y[0])) % M2;
        x[0] = x[1], x[1] = x[2], x[2] = a;
        y[0] = y[1], y[1] = y[2], y[2] = b;
        return a > b ? a - b : a - b + M1;
    }
    ANYWHERE unsigned bits() { return next() * 1.000000048662; }
    template <class T>
    ANYWHERE T fraction(T scale) { return T(next() * 2.3283065498378288e-10) * scale; }
};

// Salmon and others, "Parallel random numbers: as easy as 1, 2, 3", 2011. All its state is a count of blocks of four.
struct Philox {
    unsigned long long blocks;
};

struct PhiloxTurn : FromBits<PhiloxTurn> {
    Philox &state;
    unsigned long long seed;
    unsigned subsequence, drawn = 0, block[4] = {};

    ANYWHERE unsigned next() {
        if (drawn % 4 == 0) {
            unsigned a = state.blocks, b = state.blocks >> 32, c = subsequence, d = 0;
            for (unsigned round = 0; round < 10; round++) {
                const unsigned long long p = 0xd2511f53ull * a, q = 0xcd9e8d57ull * c;
                a = q >> 32 ^ b ^ (unsigned(seed) + round * 0x9e3779b9), b = q;
                c = p >> 32 ^ d ^ (unsigned(seed >> 32) + round * 0xbb67ae85), d = p;
            }
            block[0] = a, block[1] = b, block[2] = c, block[3] = d, state.blocks++;
        }
        return block[drawn++ % 4];
    }
};

template <class Engine>
ANYWHERE Engine &source(Engine &state, const RandomJob &, unsigned) { return state; }
ANYWHERE PhiloxTurn source(Philox &state, const RandomJob &job, unsigned subsequence) {
    return {{}, state, job.seed, subsequence};
}

template <class Engine, int DISTRIBUTION>
constexpr int TURN_VALUES = DISTRIBUTION >= NORMAL ? 2 : 1;
template <int DISTRIBUTION>
constexpr int TURN_VALUES<Philox, DISTRIBUTION> = 4;

// The sine and cosine of a random angle.
template <class Source>
ANYWHERE void direction(Source &from, float *pair) {
    const float angle = from.fraction(6.2831855f);
#ifdef __CUDACC__
    __sincosf(angle, pair, pair + 1);
#else
    pair[0] = sinf(angle), pair[1] = cosf(angle);
#endif
}

template <class Source>
ANYWHERE void direction(Source &from, double *pair) {
    const double halves = from.fraction(2.0);
#ifdef __CUDACC__
    sincospi(halves, pair, pair + 1);
#else
    pair[0] = sin(halves * M_PI), pair[1] = cos(halves * M_PI);
#endif
}

template <int DISTRIBUTION, class Source, class T, int N>
ANYWHERE void draw(Source &&from, const RandomJob &job, T (&values)[N]) {
    if constexpr (DISTRIBUTION == BITS) {
        for (T &value : values) value = from.bits();
    } else if constexpr (DISTRIBUTION == UNIFORM) {
        for (T &value : values) value = from.fraction(T(1));
    } else {  // Box and Muller's method
        for (int n = 0; n < N; n += 2) {
            const T radius = sqrt(-2 * log(from.fraction(T(1))));
            direction(from, values + n);
            for (int i = n; i < n + 2; i++) {
                values[i] = values[i] * radius * T(job.deviation) + T(job.mean);
                if (DISTRIBUTION == LOG_NORMAL) values[i] = exp(values[i]);
            }
        }
    }
}

// All the turns in a job of the subsequence that is `place` after the first. One that is cut short will be taken again.
template <int DISTRIBUTION, class T, class Engine>
ANYWHERE void take_turns(Engine *states, const RandomJob &job, unsigned place) {
    constexpr int N = TURN_VALUES<Engine, DISTRIBUTION>;
    const unsigned subsequence = job.first + place - (job.first + place < job.subsequences ? 0 : job.subsequences);
    Engine &kept = states[subsequence], state = kept;
    const size_t end = job.taken + job.count;
    for (size_t start = size_t(place) * N; start < end; start += size_t(job.subsequences) * N) {
        Engine advanced = state;
        T values[N];
        draw<DISTRIBUTION>(source(advanced, job, subsequence), job, values);
        for (int n = 0; n < N; n++)
            if (N < 4 || start + n - job.taken < job.count) static_cast<T *>(job.out)[start + n - job.taken] = values[n];
        if (N < 4 || start + N <= end) state = advanced;
    }
    kept = state;
}
