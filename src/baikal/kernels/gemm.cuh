// The matrix product for every type, operand and epilogue: the sum over k of a(row, k) * b(column, k).
//
//     using Shape = Tile<OnMatrixUnit<Half, 32, 32>, 2, 2, 32>;      // 2 x 2 warps make 64 x 64 sums
//     multiply<Shape>({m, n, k}, blockIdx.y * Shape::ROWS, blockIdx.x * Shape::COLUMNS,
//                     Strided<Half, true, 8>{a, k, 1},                // from memory, 8 terms to a load
//                     computed<true>([=](int column, int k) { return ...; }),
//                     each([=](int row, int column, float sum) { ... }));
//
// A block copies a slab of each operand to shared memory, its warps add those terms, and so on. There is no second
// stage: while one block loads, the SM's other blocks multiply.
//
// An operand has `load(row, k)`, which gives RUN elements: terms of a row if ALONG_K, and otherwise rows of a term. An
// output has `store(row, column, run)`, which takes up to RUN columns. Neither is called out of bounds. RUN must divide
// the extent in its direction, so that no run crosses an edge.
#pragma once
#include "gemm_warps.cuh"

// A block of DOWN x ACROSS warps, whose slabs hold DEPTH terms. BY_ROWS chooses `drain_by_rows`.
template <class Warp_, int DOWN, int ACROSS, int DEPTH_, bool BY_ROWS_ = false>
struct Tile {
    using Warp = Warp_;
    static constexpr int ROWS = DOWN * Warp::ROWS, COLUMNS = ACROSS * Warp::COLUMNS, DEPTH = DEPTH_;
    static constexpr int THREADS = 32 * DOWN * ACROSS;
    static constexpr bool BY_ROWS = BY_ROWS_;
    static_assert(DEPTH % Warp::DEPTH == 0);
};

struct Extents {
    int rows, columns, depth;
};

// An operand in memory. With a RUN above 1, the step in the run's direction is 1 and each run is aligned.
template <class T, bool ALONG_K_, int RUN_>
struct Strided {
    static constexpr bool ALONG_K = ALONG_K_;
    static constexpr int RUN = RUN_;
    const T *data;
    int row_step, k_step;

    INLINE Run<T, RUN> load(int row, int k) const {
        if (RUN == 1) return load_run<RUN>(data + (row * row_step + k * k_step));
        return load_run<RUN>(data + (ALONG_K ? row * row_step + k : row + k * k_step));
    }
};

// An operand whose elements come from `function(row, k)`. Neighbouring threads take neighbouring k if ALONG_K.
template <bool ALONG_K_, class Function>
struct Computed {
    static constexpr bool ALONG_K = ALONG_K_;
    static constexpr int RUN = 1;
    Function function;

    INLINE auto load(int row, int k) const { return Run<decltype(function(row, k)), 1>{{function(row, k)}}; }
};

template <bool ALONG_K, class Function>
INLINE Computed<ALONG_K, Function> computed(Function function) { return {function}; }

// An output that hands each sum to `function(row, column, sum)`.
template <class Function>
struct Each {
    static constexpr int RUN = 1;
    Function function;

    template <class Sum>
    INLINE void store(int row, int column, Run<Sum, 1> run) const { function(row, column, run.at[0]); }
};

template <class Function>
INLINE Each<Function> each(Function function) { return {function}; }

template <bool ALONG_K, class To, class T, int N>
INLINE void put(To &slab, int row, int k, const Run<T, N> &run) {
    using Factor = typename To::Element;
    if constexpr (ALONG_K == To::ALONG_K && SAME<T, Factor>) {  // as whole words
        store_run(slab.at(row, k), run);
    } else if constexpr (ALONG_K == To::ALONG_K) {
        Run<Factor, N> factors;
#pragma unroll
        for (int n = 0; n < N; n++) factors.at[n] = convert<Factor>(run.at[n]);
        store_run(slab.at(row, k), factors);
    } else {
#pragma unroll
        for (int n = 0; n < N; n++) *slab.at(row + !ALONG_K * n, k + ALONG_K * n) = convert<Factor>(run.at[n]);
    }
}

// The block fills a slab. Rows beyond the edge repeat the last one, which saves a test in every step: their sums are
// never stored. If it may be SHORT of `terms`, the rest is zero.
template <int THREADS, bool SHORT, class To, class Operand>
INLINE void fill(To &slab, const Operand &operand, int top, int rows, int first_k, int terms) {
    constexpr bool ALONG_K = Operand::ALONG_K;
    constexpr int RUN = Operand::RUN, LINES = ALONG_K ? To::ROWS : To::DEPTH;
    constexpr int RUNS = (ALONG_K ? To::DEPTH : To::ROWS) / RUN;  // in a line
    constexpr int STEP = THREADS / RUNS, ROUNDS = (LINES + STEP - 1) / STEP;
    static_assert(STEP > 0, "the block must be able to load a whole line at once");
    const int first_line = threadIdx.x / RUNS, place = threadIdx.x % RUNS * RUN;
    if (THREADS % RUNS && first_line >= STEP) return;

    using Loaded = decltype(operand.load(0, 0));
    Bits<Loaded> runs[ROUNDS] = {};
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        const int line = first_line + round * STEP, k = ALONG_K ? place : line;
        const int row = ALONG_K ? min(top + line, rows - 1) : min(top + place, rows - RUN);
        if (((round + 1) * STEP <= LINES || line < LINES) && (!SHORT || k < terms))
            runs[round] = same_bits<Bits<Loaded>>(operand.load(row, first_k + k));
    }
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        const int line = first_line + round * STEP;
        if ((round + 1) * STEP <= LINES || line < LINES)
            put<ALONG_K>(slab, ALONG_K ? line : place, ALONG_K ? place : line, same_bits<Loaded>(runs[round]));
    }
}

template <class Warp, class Output>
INLINE void drain(const Warp &warp, const Output &output, int top, int left, Extents size) {
    constexpr int RUN = Output::RUN < Warp::RUN ? Output::RUN : Warp::RUN;
#pragma unroll
    for (int i = 0; i < Warp::DOWN; i++) {
        if (top + Warp::row(i) >= size.rows) return;
#pragma unroll
        for (int j = 0; j < Warp::ACROSS; j += RUN) {
            Run<typename Warp::Sum, RUN> run;
#pragma unroll
            for (int n = 0; n < RUN; n++) run.at[n] = warp.sums[i][j + n];
            if (left + Warp::column(j) < size.columns) output.store(top + Warp::row(i), left + Warp::column(j), run);
        }
    }
}

// Eight rows of a warp's sums in shared memory. The padding puts the same column of two rows into different banks.
template <class Warp>
struct alignas(16) Band {
    typename Warp::Sum sums[8][Warp::COLUMNS + 8];
};

// `drain` for a matrix unit, by way of a band. The unit leaves a warp 32 bytes of each of eight rows, and a store takes
// as long for each as for a whole line. Out of the band, a store is one long piece of a row.
template <class Warp, class Output>
INLINE void drain_by_rows(const Warp &warp, Band<Warp> &band, const Output &output, int top, int left, Extents size) {
    using Pair = Run<typename Warp::Sum, 2>;
    constexpr int RUN = Output::RUN, RUNS = Warp::COLUMNS / RUN;  // in a row
    constexpr int LANES = RUNS < 32 ? RUNS : 32, STEP = 32 / LANES;
    const int first_row = threadIdx.x % 32 / LANES, first_column = threadIdx.x % LANES * RUN;
#pragma unroll
    for (int i = 0; i < Warp::DOWN && top + 8 * i < size.rows; i++) {
        __syncwarp();
#pragma unroll
        for (int j = 0; j < Warp::ACROSS; j += 2)
            store_run(&band.sums[Warp::row(0)][Warp::column(j)], Pair{{warp.sums[i][j], warp.sums[i][j + 1]}});
        __syncwarp();
#pragma unroll
        for (int column = first_column, piece = 0; piece < RUNS / LANES; piece++, column += LANES * RUN) {
            const int rows = left + column < size.columns ? size.rows - top - first_row : 0;
            Run<typename Warp::Sum, RUN> runs[8 / STEP];
#pragma unroll
            for (int n = 0; n < 8; n += STEP) runs[n / STEP] = load_run<RUN>(&band.sums[first_row + n][column]);
#pragma unroll
            for (int n = 0; n < 8; n += STEP)
                if (8 * i + n < rows) output.store(top + first_row + 8 * i + n, left + column, runs[n / STEP]);
        }
    }
}

// nvcc saves registers by working values out anew inside a loop. Here registers are plentiful, and instructions dear.
INLINE int kept(int value) {
    asm volatile("" : "+r"(value));
    return value;
}

// The tile whose corner is (top, left). All the threads of a block of Shape::THREADS call it, once.
template <class Shape, class A, class B, class Output>
INLINE void multiply(Extents size, int top, int left, const A &a, const B &b, const Output &output) {
    using Warp = typename Shape::Warp;
    constexpr int THREADS = Shape::THREADS, DEPTH = Shape::DEPTH, ACROSS = Shape::COLUMNS / Warp::COLUMNS;
    using SlabA = Slab<typename Warp::Factor, Shape::ROWS, DEPTH, Warp::template ALONG_K<A::ALONG_K>>;
    using SlabB = Slab<typename Warp::Factor, Shape::COLUMNS, DEPTH, Warp::template ALONG_K<B::ALONG_K>>;
    __shared__ SlabA a_slab;
    __shared__ SlabB b_slab;
    const int down = threadIdx.x / 32 / ACROSS * Warp::ROWS, across = threadIdx.x / 32 % ACROSS * Warp::COLUMNS;
    // A warp that lies wholly beyond an edge only helps to load.
    const int own_terms = kept(top + down < size.rows && left + across < size.columns ? DEPTH : 0);
    const int first_a = kept(SlabA::index(down, 0) + Warp::template first_of_a<SlabA>());
    const int first_b = kept(SlabB::index(across, 0) + Warp::template first_of_b<SlabB>());

    // The first slab takes the terms that are left over, if any, so the loop has only whole ones to load.
    int terms = unsigned(size.depth) % DEPTH;
    if (terms) {
        fill<THREADS, true>(a_slab, a, top, size.rows, 0, terms);
        fill<THREADS, true>(b_slab, b, left, size.columns, 0, terms);
    }
    Warp warp;
#pragma unroll 1
    for (int next_k = terms;; next_k += DEPTH, terms = DEPTH) {
        __syncthreads();
#pragma unroll 1
        for (int k = 0; k < min(terms, own_terms); k += Warp::DEPTH)
            warp.template add<SlabA, SlabB>(a_slab.at(0, k) + first_a, b_slab.at(0, k) + first_b);
        if (next_k >= size.depth) break;
        __syncthreads();
        fill<THREADS, false>(a_slab, a, top, size.rows, next_k, DEPTH);
        fill<THREADS, false>(b_slab, b, left, size.columns, next_k, DEPTH);
    }
    if constexpr (Shape::BY_ROWS) {
        __shared__ Band<Warp> bands[THREADS / 32];
        drain_by_rows(warp, bands[threadIdx.x / 32], output, top + down, left + across, size);
    } else {
        drain(warp, output, top + down, left + across, size);
    }
}
