// Turns a transform into passes. Each dimension in turn is a set of lines, and each line a complex transform.
#include "plan.h"

#include <algorithm>
#include <climits>
#include <cmath>

namespace {

// The tables are made on a stream of their own, so that planning waits for no other work.
struct OwnStream {
    OwnStream() { check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), CUFFT_INTERNAL_ERROR); }
    ~OwnStream() { cuStreamSynchronize(stream), cuStreamDestroy(stream); }
    CUstream stream;
};

std::complex<double> turn(unsigned long long numerator, unsigned long long denominator) {
    return std::complex<double>(std::polar(1.0L, -2 * M_PIl * (numerator % denominator) / denominator));
}

void require_reach(double elements) {
    require(elements <= INT_MAX, CUFFT_ALLOC_FAILED, "the transform spans %.0f elements; the most is %d", elements,
            INT_MAX);
}

}  // namespace

Plan::Plan(const Shape &shape, bool sizing) : shape(shape), sizing(sizing) {
    require(device(), CUFFT_INTERNAL_ERROR, "there is no device");
    apart = lay_out(false), in_place = lay_out(true);
}

void Plan::run(void *in, void *out, void *work, int direction, CUstream stream) const {
    void *const buffers[] = {in, out, work, static_cast<char *>(work) + part_bytes};
    for (const Pass &pass : in == out ? in_place : apart) launch(pass, buffers, shape, direction, stream);
}

// The distance in elements along each dimension, and last from one signal of the batch to the next.
Sizes Plan::strides(bool of_input, bool in_place) const {
    const Layout &layout = of_input ? shape.in : shape.out;
    Sizes embed = layout.embed;
    if (embed.empty()) {
        const bool is_real = of_input ? shape.from_real() : shape.to_real();
        const long long half = shape.sizes.back() / 2 + 1;
        embed = shape.sizes;
        if (shape.from_real() || shape.to_real()) embed.back() = !is_real ? half : in_place ? 2 * half : embed.back();
    }
    Sizes result(embed.size() + 1);
    double distance = layout.stride, reach = 1;
    for (int d = embed.size() - 1; d >= 0; distance *= embed[d--]) {
        require_reach(reach += distance * (shape.sizes[d] - 1));
        result[d] = shape.sizes[d] > 1 ? distance : layout.stride;
    }
    if (!layout.embed.empty()) distance = layout.distance;
    require_reach(reach + distance * (shape.batch - 1));
    result.back() = shape.batch > 1 ? distance : 0;
    return result;
}

// The last dimension takes the data from the input to the output, and is the one that may be real. The others are
// transformed where the complex numbers are. So a transform to real numbers overwrites its input, as NVIDIA's does.
std::vector<Pass> Plan::lay_out(bool in_place) {
    const int last = shape.sizes.size() - 1;
    const Sizes distances[] = {strides(true, in_place), strides(false, in_place)};
    const int forms[] = {shape.from_real() ? FFT_REAL : shape.to_real() ? FFT_HALF : 0,
                         shape.to_real() ? FFT_REAL : shape.from_real() ? FFT_HALF : 0};
    Sizes counts = shape.sizes;
    if (forms[INPUT]) counts[last] = counts[last] / 2 + 1;
    counts.push_back(shape.batch);

    std::vector<Pass> passes;
    for (int turn = 0; turn <= last; turn++) {
        const int axis = shape.to_real() ? turn : last - turn;
        if (axis != last && counts[axis] == 1) continue;
        const Buffer from = axis == last || shape.to_real() ? INPUT : OUTPUT;
        const Buffer to = axis == last || !shape.to_real() ? OUTPUT : INPUT;
        const unsigned points = shape.sizes[axis];
        const auto side = [&](Buffer buffer) {
            const FftSide layout = {.points = points, .step = distances[buffer][axis], .sign = 1};
            return Side{buffer, axis == last ? forms[buffer] : 0, layout, true};
        };
        Side in = side(from), out = side(to);

        // A block reads all of its lines before it writes any. In place, that is enough if each line stays where it is.
        const int in_size = in.form & FFT_REAL ? 1 : 2, out_size = out.form & FFT_REAL ? 1 : 2;
        bool stays = in.layout.step == out.layout.step && (in_size == out_size || in.layout.step == 1);

        std::vector<int> others;
        for (int d = 0; d <= last + 1; d++)
            if (d != axis && counts[d] > 1) others.push_back(d);
        std::sort(others.begin(), others.end(), [&](int a, int b) { return distances[from][a] < distances[from][b]; });
        Lines lines = {{1, 1, 1}};
        for (size_t n = 0; n < others.size(); n++) {
            lines.counts[n] = counts[others[n]];
            in.layout.strides[n] = distances[from][others[n]], out.layout.strides[n] = distances[to][others[n]];
            stays &= in.layout.strides[n] * in_size == out.layout.strides[n] * out_size;
        }
        transform(passes, points, lines, in, out, in_place && !stays);
    }
    return passes;
}

// A length with a large prime factor becomes a convolution with a chirp, by Bluestein's identity
// n k = (n^2 + k^2 - (k - n)^2) / 2. That takes two transforms of a power of two, with the products at their ends.
void Plan::transform(std::vector<Pass> &passes, unsigned points, Lines lines, Side in, Side out, bool overlapping) {
    if (is_smooth(points)) return factored(passes, points, lines, in, out, overlapping);
    require_reach(4.0 * points);
    const unsigned padded = 4u << std::ilogb(points);
    const Chirp weights = chirp(points, padded);
    const auto weighted = [](Side side, const void *table) {
        side.form |= FFT_WEIGHTED, side.layout.weights = table;
        return side;
    };
    const bool odd = pass_radices(padded, shape).size() % 2;
    Side middle = work(odd ? WORK : MORE_WORK, padded, lines);  // where the first transform's turns will end
    factored(passes, padded, lines, weighted(in, weights.down), weighted(middle, weights.spectrum), false);
    middle.layout.sign = out.layout.sign = -1;
    factored(passes, padded, lines, middle, weighted(out, weights.up), false);
}

void Plan::factored(std::vector<Pass> &passes, unsigned points, Lines lines, Side in, Side out, bool overlapping) {
    std::vector<unsigned> radices = pass_radices(points, shape);
    if (overlapping && radices.size() == 1) radices.push_back(1);  // which is a copy
    const void *between = radices.size() > 1 ? roots(radices) : nullptr;
    unsigned span = 1;
    for (size_t n = 0; n < radices.size(); span *= radices[n++]) {
        const Side next = n + 1 == radices.size() ? out : work(in.buffer == WORK ? MORE_WORK : WORK, points, lines);
        FftPass arguments = {.columns = points / radices[n], .span = span, .roots = between};
        arguments.inner_roots = roots(stage_radices(radices[n], shape));
        std::copy_n(lines.counts, 3, arguments.lines);
        passes.push_back({in, next, arguments, radices[n]});
        in = next;
    }
}

Side Plan::work(Buffer part, unsigned points, Lines lines) {
    const auto [a, b, c] = lines.counts;
    require_reach(1.0 * points * a * b * c);
    part_bytes = std::max(part_bytes, shape.complex_bytes() * points * a * b * c);
    parts = std::max<size_t>(parts, part - WORK + 1);
    return {part, 0, {.points = points, .step = 1, .strides = {points, points * a, points * a * b}, .sign = 1}, false};
}

Plan::Chirp Plan::chirp(unsigned points, unsigned padded) {
    Chirp &known = known_chirps[points];
    if (sizing || known.down) return known;
    Table down(points), up(points), filter(padded);
    for (size_t n = 0; n < points; n++) {
        up[n] = std::conj(down[n] = turn(n * n, 2 * points));
        filter[n] = filter[(padded - n) % padded] = up[n] / double(padded);
    }

    // The filter's spectrum is itself a transform, done now and in place.
    const Plan inner({.sizes = {padded}, .type = shape.is_double() ? CUFFT_Z2Z : CUFFT_C2C, .batch = 1}, false);
    const DeviceMemory scratch(inner.work_bytes() + 1, CUFFT_ALLOC_FAILED);
    void *spectrum = upload(filter);
    inner.run(spectrum, spectrum, reinterpret_cast<void *>(scratch.address), CUFFT_FORWARD, OwnStream().stream);
    return known = {upload(down), upload(up), spectrum};
}

const void *Plan::roots(const std::vector<unsigned> &radices) {
    const void *&known = known_roots[radices];
    if (sizing || known || radices.size() == 1) return known;
    Table table(1);
    for (unsigned radix : radices) {
        const size_t span = table.size();
        for (size_t r = 1; r < radix; r++)
            for (size_t k = 0; k < span; k++) table.push_back(turn(r * k, span * radix));
    }
    return known = upload(table);
}

void *Plan::upload(const Table &table) {
    const std::vector<std::complex<float>> rounded(table.begin(), shape.is_double() ? table.begin() : table.end());
    const void *from = shape.is_double() ? static_cast<const void *>(table.data()) : rounded.data();
    const size_t bytes = table.size() * shape.complex_bytes();
    const CUdeviceptr address = tables.emplace_back(bytes, CUFFT_ALLOC_FAILED).address;
    check(cuMemcpyHtoDAsync(address, from, bytes, OwnStream().stream), CUFFT_INTERNAL_ERROR);
    return reinterpret_cast<void *>(address);
}
