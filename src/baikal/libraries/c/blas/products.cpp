// Chooses the instance of blas_products.cuh for a product, and launches it.
//
// Each instance is compiled when it is first used. So all small products of a type share one, which takes any steps.
// Larger ones get an instance that knows which way their matrices lie, and how many elements can move at once.
#include <stdio.h>

#include <utility>

#include "calls.h"

constexpr long long SMALL = 1 << 15;  // multiply-adds

cudaDataType scale_type(cublasComputeType_t compute, cudaDataType c) {
    const bool is_complex = c == CUDA_C_32F || c == CUDA_C_64F;
    switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC: return CUDA_R_16F;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC: return CUDA_R_32I;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC: return is_complex ? CUDA_C_64F : CUDA_R_64F;
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case CUBLAS_COMPUTE_32F_EMULATED_16BFX9: return is_complex ? CUDA_C_32F : CUDA_R_32F;
    default: refuse(CUBLAS_STATUS_NOT_SUPPORTED, "the compute type %d is not supported", compute);
    }
}

void check_types(cublasStatus_t status, cublasComputeType_t compute, cudaDataType a, cudaDataType b, cudaDataType c) {
    const cudaDataType scale = scale_type(compute, c);
    const bool is_short = a == CUDA_R_16F || a == CUDA_R_16BF;
    bool fits = a == scale && c == scale;
    if (scale == CUDA_R_32I) fits = a == CUDA_R_8I && c == scale;
    if (scale == CUDA_R_32F) fits |= (is_short && (c == a || c == scale)) || (a == CUDA_R_8I && c == scale);
    if (!fits || a != b)
        refuse(status, "the compute type %d does not go with A of %s, B of %s and C of %s", compute,
               type_of(a).name, type_of(b).name, type_of(c).name);
}

namespace {

// The arguments of the kernels' `Tile`, and of its warps' class.
struct Tile {
    const char *factor;
    int warp_rows, warp_columns, down, across, depth;
    int chain = 0;        // 0 on the lanes
    int spare_bytes = 0;  // of shared memory, taken only so that fewer blocks fit
    bool by_rows = false;

    int rows() const { return warp_rows * down; }
    int columns() const { return warp_columns * across; }
};

// What the f16 matrix unit may multiply in place of the operands, if anything.
const char *short_float(const Multiplication &p) {
    if (p.a.type != CUDA_R_32F) return type_of(p.a.type).name;
    switch (p.compute) {
    case CUBLAS_COMPUTE_32F_FAST_16F: return "Half";
    case CUBLAS_COMPUTE_32F_FAST_16BF: return "BFloat";
    case CUBLAS_COMPUTE_32F_FAST_TF32: return "Tf32";
    default: return nullptr;
    }
}

// For bytes with few terms or short runs, whose time goes into loads and stores. The tiles are large and share the rows
// evenly, so that little is loaded twice, and one slab takes all the terms if it can.
//
// A block has two or three warps down: with one, it would have too few threads to load a line of 128 single bytes. The
// largest has 192 threads and 44,288 bytes of static shared memory, where a kernel may have 48 KiB.
Tile moving_least(const Multiplication &p) {
    const int rows = pieces(p.m, pieces(p.m, 3 * 48)), down = greater(pieces(rows, 48), 2);
    const int warp_rows = 16 * pieces(rows, 16 * down);
    return {"signed char", warp_rows, 64, down, 2, p.k > 64 && p.k <= 96 ? 96 : 64, 1, 0, true};
}

Tile tile_for(const Multiplication &p, bool is_general) {
    const Tile small = {type_of(type_of(p.a.type).wide).name, 16, 32, 2, 1, 16};
    if (is_general) return small;
    const Device &d = *device();
    const bool is_thin = p.m <= 32 || p.n <= 32, has_room = d.registers >= 1 << 15;
    // Without their unit, bytes still gain from `mma`, which then becomes `dp4a`. Floats do not.
    if (p.a.type == CUDA_R_8I) {
        const bool streams = p.k >= 128 && run_length(p.a.transposed(), p.k) == 16 && run_length(p.b, p.k) == 16;
        const bool fits_large = d.block_threads >= 192 && d.shared_bytes >= 48 << 10;
        if (is_thin || !has_room) return {"signed char", 16, 32, 2, 2, 64, 1};
        if (!(d.units & UNIT_WIDE_INT8_MATRIX) || !fits_large) return {"signed char", 32, 64, 2, 2, 32, 1};
        return streams ? Tile{"signed char", 64, 64, 2, 2, 128, 2} : moving_least(p);
    }
    // Four such blocks keep the unit busy. More would all begin and end together, with the unit idle meanwhile.
    if (d.units & UNIT_F16_MATRIX && short_float(p)) return {short_float(p), 32, 32, 1, 2, 32, 1, d.shared_bytes / 6};
    return is_thin || !has_room ? small : Tile{"float", 32, 64, 2, 2, 32};
}

struct Name {
    char text[100];
};

template <class... Values>
Name named(const char *format, Values... values) {
    Name name;
    snprintf(name.text, sizeof name.text, format, values...);
    return name;
}

Name shape(const Tile &t) {
    const Name warp = t.chain ? named("OnMatrixUnit<%s, %d, %d, %d>", t.factor, t.warp_rows, t.warp_columns, t.chain)
                              : named("OnLanes<%s, %d, %d>", t.factor, t.warp_rows, t.warp_columns);
    return named("Tile<%s, %d, %d, %d, %d>", warp.text, t.down, t.across, t.depth, t.by_rows);
}

Name operand(const Array &array, bool along_k, int run) {
    return named("Operand<%s, %d, %d, %d>", type_of(array.type).name, along_k, run, array.listed);
}

// `array` is rows x depth. Its runs go along whichever of the two has a step of 1.
bool lies_along_k(const Array &array) { return array.column_step == 1 && array.row_step != 1; }

int operand_run(const Array &array, int rows, int depth) {
    return lies_along_k(array) ? run_length(array.transposed(), depth) : run_length(array, rows);
}

Name result(const Multiplication &p, int run) {
    return named("Result<%s, %s, %s, %u, %d, %d>", type_of(p.d.type).name, type_of(p.alpha.type).name,
                 type_of(p.steps & BIAS ? p.bias.type : p.d.type).name, p.steps, run, p.d.listed);
}

// The transpose of a product is the product of the transposes, in the other order.
void transpose(Multiplication &p) {
    std::swap(p.m, p.n), std::swap(p.a, p.b);
    for (Array *array : {&p.a, &p.b, &p.c, &p.d, &p.alphas, &p.bias, &p.auxiliary})
        *array = array->transposed();
    p.lower = !p.lower;
}

void launch_gemv(CUstream stream, const Multiplication &p, const Product &arguments, unsigned batches) {
    const Array b = p.b.transposed();
    Array vector = p.a;
    vector.row_step = 0;
    const bool along_k = lies_along_k(b);
    const int run = lesser(lesser(operand_run(b, p.n, p.k), run_length(vector.transposed(), p.k)), 4);
    const unsigned blocks = pieces(p.n, 64 * run);
    check(launch_kernel({"blas_products.cuh", {blocks, 1, batches}, {256}, 0, stream, {&arguments}},
                        "gemv<%s, %s, %s, %s>", type_of(type_of(b.type).wide).name, operand(p.a, true, run).text,
                        operand(b, along_k, run).text, result(p, 1).text));
}

void launch_gemm(CUstream stream, Multiplication p, Product arguments, unsigned batches, bool is_general) {
    const Tile tile = tile_for(p, is_general);
    const Array b = p.b.transposed();
    auto name = [&](const Array &array, int rows) {
        return is_general ? operand(array, false, 1)
                          : operand(array, lies_along_k(array), operand_run(array, rows, p.k));
    };
    int run = lesser(run_length(p.d.transposed(), p.n), tile.chain && !tile.by_rows ? 2 : 4);
    if (!p.beta.is_zero()) run = lesser(run, run_length(p.c.transposed(), p.n));
    if (is_general || p.steps & (TRIANGLE | ALPHA_VECTOR)) run = 1;
    if (!is_general && p.steps == SCALED && p.alpha.is_one() && p.beta.is_zero()) p.steps = 0;

    for (; arguments.first_row < p.m; arguments.first_row += MAX_GRID_YZ * tile.rows()) {
        const unsigned down = lesser(pieces(p.m - arguments.first_row, tile.rows()), MAX_GRID_YZ);
        const Launch launch = {"blas_products.cuh", {pieces(p.n, tile.columns()), down, batches},
                               {32 * tile.down * tile.across}, tile.spare_bytes, stream, {&arguments}};
        check(launch_kernel(launch, "gemm<%s, %s, %s, %s>", shape(tile).text, name(p.a, p.m).text, name(b, p.n).text,
                            result(p, run).text));
    }
}

}  // namespace

void multiply(CUstream stream, Multiplication p) {
    if (p.m == 0 || p.n == 0 || p.batches == 0) return;
    check(enter_device());
    // The kernels store along a row, and take a vector as a row.
    if (p.n == 1 || (p.m > 1 && p.d.row_step == 1)) transpose(p);
    p.steps |= SCALED;
    if (p.beta.is_zero()) p.c = p.d;
    Product arguments = {p.m, p.n, p.k, p.a, p.b.transposed(), p.c, p.d, p.alpha.scalar(), p.beta.scalar(),
                         p.alphas, p.bias, p.auxiliary, p.lower};

    const bool is_small = 1.0 * p.m * p.n * p.k * p.batches <= SMALL;
    // Wider numbers take so long to multiply that their loading does not show.
    const bool is_general = is_small || type_of(p.a.type).bytes > 4;
    for (; arguments.first_batch < p.batches; arguments.first_batch += MAX_GRID_YZ) {
        const unsigned batches = lesser(p.batches - arguments.first_batch, MAX_GRID_YZ);
        if (p.m == 1 && 32.0 * p.n * p.k * p.batches > SMALL) launch_gemv(stream, p, arguments, batches);
        else launch_gemm(stream, p, arguments, batches, is_general);
    }
}
