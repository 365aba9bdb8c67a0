// Runs a quantised ResNet-18 on one frame as one CUDA graph, and prints the 1,000 logits. __main__.py makes its input.
//
//     resnet18 NETWORK FRAME SIZE
//
// NETWORK is as `Network.tobytes` in integer.py writes it. FRAME is SIZE x SIZE pixels of 3 bytes.
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "kernels.cuh"

constexpr int CLASSES = 1000, FEATURES = 512, MAX_SIZE = 224;

[[noreturn]] static void fail(const std::string &cause) {
    std::fprintf(stderr, "resnet18: %s\n", cause.c_str());
    std::exit(1);
}

static void check(cudaError_t status) {
    if (status != cudaSuccess) fail(cudaGetErrorString(status));
}

template <class T>
static T *device_zeros(size_t count) {
    T *memory;
    check(cudaMalloc(&memory, count * sizeof(T)));
    check(cudaMemset(memory, 0, count * sizeof(T)));
    return memory;
}

// A file, in host and in device memory, that is taken apart from its start.
class File {
  public:
    explicit File(const char *path) : path(path) {
        std::FILE *file = std::fopen(path, "rb");
        if (!file) fail(this->path + ": " + std::strerror(errno));
        char piece[1 << 16];
        while (size_t count = std::fread(piece, 1, sizeof piece, file)) host.append(piece, count);
        std::fclose(file);
        check(cudaMalloc(&device, host.size()));
        check(cudaMemcpy(device, host.data(), host.size(), cudaMemcpyHostToDevice));
    }

    template <class T>
    const T *on_device(size_t count) { return reinterpret_cast<const T *>(device + advance(count * sizeof(T))); }

    // Four numbers, which take as much room as a cache line so that the arrays stay aligned.
    int4 header() {
        int4 numbers;
        std::memcpy(&numbers, host.data() + advance(128), sizeof numbers);
        return numbers;
    }

    void expect_end() const {
        if (position != host.size()) fail(path + " is too long");
    }

  private:
    size_t advance(size_t bytes) {
        if (bytes > host.size() - position) fail(path + " is too short");
        position += bytes;
        return position - bytes;
    }

    std::string path, host;
    char *device;
    size_t position = 0;
};

// Puts the layers into a stream. After each, the device writes their count to host memory.
class Layers {
  public:
    std::vector<std::string> names;

    Layers(File &network, cudaStream_t stream, uint8_t *done) : network(network), stream(stream), done(done) {
        arena = device_zeros<uint8_t>(ARENA_BYTES);
    }

    void add_all(const uint8_t *rgb, int size, int *logits) {
        Image x = allocate(size / 2 + 3, 16);
        fold<<<x.size, 4 * x.size, 0, stream>>>(rgb, size, network.header().x, x);
        added("input");
        const Image stem = convolution("conv1", x, allocate(size / 2, 64), 4, 1, 0);
        x = allocate(size / 4, 64);
        max_pool<<<x.size / 2, dim3(x.channels / 16, x.size), 0, stream>>>(stem, x);
        added("maxpool");

        for (int stage = 1; stage <= 4; stage++) {
            const std::string name = "layer" + std::to_string(stage);
            x = block(name + ".0", x, stage == 1 ? 1 : 2);
            x = block(name + ".1", x, 1);
        }

        int16_t *features = reinterpret_cast<int16_t *>(allocate(1, 2 * FEATURES).data);
        sum_pool<<<1, FEATURES, 0, stream>>>(x, features);
        added("avgpool");
        const int8_t *weights = network.on_device<int8_t>(CLASSES * FEATURES);
        const int *biases = network.on_device<int>(CLASSES);
        classify<<<CLASSES / WARPS, THREADS, 0, stream>>>(features, weights, biases, x.size * x.size, logits);
        added("fc");
    }

  private:
    static constexpr size_t ARENA_BYTES = 4 << 20;  // all the images of the largest frame

    // With a border of zeros.
    Image allocate(int size, int channels) {
        const int pitch = (size + 2) * channels;
        const Image image{arena + pitch + channels, size, channels, pitch};
        arena += ((size + 2) * pitch + 127) / 128 * 128;
        return image;
    }

    Image block(const std::string &name, Image in, int stride) {
        const auto output = [&] { return allocate(in.size / stride, in.channels * stride); };
        const Image skip = stride == 1 ? in : convolution(name + ".downsample.0", in, output(), 1, stride, 0);
        const Image middle = convolution(name + ".conv1", in, output(), 3, stride, 1);
        return convolution(name + ".conv2", middle, output(), 3, 1, 1, skip);
    }

    Image convolution(const std::string &name, Image in, Image out, int window, int stride, int pad, Image skip = {}) {
        in.data = in.at(-pad, -pad);
        const int4 header = network.header();
        const int8_t *weights = network.on_device<int8_t>(out.channels * window * window * in.channels);
        const Scale *scales = network.on_device<Scale>(out.channels);
        const unsigned inverse = ((1u << INVERSE_BITS) + out.size - 1) / out.size;
        convolve({in, out, skip, weights, scales, window, stride, header.x, header.y, inverse}, stream);
        added(name);
        return out;
    }

    void added(const std::string &name) {
        check(cudaGetLastError());
        names.push_back(name);
        check(cudaMemsetAsync(done, names.size(), 1, stream));
    }

    File &network;
    cudaStream_t stream;
    uint8_t *done, *arena;
};

// Names each layer on standard error as it ends.
static void follow(cudaStream_t stream, const volatile uint8_t *done, const std::vector<std::string> &names) {
    size_t shown = 0;
    for (cudaError_t status = cudaErrorNotReady; status == cudaErrorNotReady;) {
        status = cudaStreamQuery(stream);
        for (; shown < *done; shown++)
            std::fprintf(stderr, "[%2zu/%zu] %s\n", shown + 1, names.size(), names[shown].c_str());
        if (status == cudaErrorNotReady) usleep(20000);
        else check(status);
    }
}

int main(int argc, char **argv) {
    const int size = argc == 4 ? std::atoi(argv[3]) : 0;
    if (size <= 0 || size > MAX_SIZE || size % 32)
        fail("usage: resnet18 NETWORK FRAME SIZE, a multiple of 32 up to 224");
    File network(argv[1]), frame(argv[2]);
    const uint8_t *rgb = frame.on_device<uint8_t>(3 * size * size);
    frame.expect_end();

    int *logits = device_zeros<int>(CLASSES);
    uint8_t *done;
    check(cudaMallocHost(&done, 1));
    *done = 0;
    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    Layers layers(network, stream, done);

    cudaGraph_t graph;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    layers.add_all(rgb, size, logits);
    check(cudaStreamEndCapture(stream, &graph));
    network.expect_end();

    cudaGraphExec_t inference;
    check(cudaGraphInstantiate(&inference, graph));
    check(cudaGraphLaunch(inference, stream));
    follow(stream, done, layers.names);

    std::vector<int> result(CLASSES);
    check(cudaMemcpy(result.data(), logits, CLASSES * sizeof(int), cudaMemcpyDeviceToHost));
    for (int logit : result) std::printf("%d\n", logit);
}
