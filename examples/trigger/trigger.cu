// A trigger as one graph: a kernel finds each event's features, the accelerator slot's network classifies them, and a
// kernel decides. A second graph has the same network as a CUDA kernel. Both are checked against the host, and timed.
//
//     baikal run --config trigger examples/trigger/trigger.cu
//     baikal run --config trigger,core=MODEL.json examples/trigger/trigger.cu MODEL.json
#include <baikal_slot.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>

constexpr int FEATURES = 16, HIDDEN = 32, CLASSES = 5, SAMPLES = 4, MOST_EVENTS = 64;

template <int INPUTS, int OUTPUTS>
struct Layer {
    int weights[INPUTS][OUTPUTS], biases[OUTPUTS], shift;

    __host__ __device__ int neuron(int n, const int *inputs, int least, int most) const {
        int sum = biases[n];
#pragma unroll
        for (int i = 0; i < INPUTS; i++) sum += weights[i][n] * inputs[i];
        return min(max(sum >> shift, least), most);
    }
};

struct Network {
    Layer<FEATURES, HIDDEN> first;
    Layer<HIDDEN, HIDDEN> second;
    Layer<HIDDEN, CLASSES> last;
};

struct Features { int8_t values[FEATURES]; };
struct alignas(16) Scores { int16_t values[CLASSES]; };

__host__ __device__ int8_t feature(const int *samples) {
    int sum = 0;
    for (int i = 0; i < SAMPLES; i++) sum += samples[i];
    return sum / SAMPLES - 128;
}

__host__ __device__ int best(const Scores &scores) {
    int found = 0;
    for (int n = 1; n < CLASSES; n++)
        if (scores.values[n] > scores.values[found]) found = n;
    return found;
}

__global__ void extract(const int *samples, Features *features) {
    features[blockIdx.x].values[threadIdx.x] = feature(samples + (blockIdx.x * FEATURES + threadIdx.x) * SAMPLES);
}

// A warp for each event, and a thread for each neuron.
__global__ void classify(const Network *network, const Features *features, Scores *scores) {
    __shared__ int inputs[FEATURES], first[HIDDEN], second[HIDDEN];
    int n = threadIdx.x;
    if (n < FEATURES) inputs[n] = features[blockIdx.x].values[n];
    __syncthreads();
    first[n] = network->first.neuron(n, inputs, 0, 255);
    __syncthreads();
    second[n] = network->second.neuron(n, first, 0, 255);
    __syncthreads();
    if (n < CLASSES) scores[blockIdx.x].values[n] = network->last.neuron(n, second, INT16_MIN, INT16_MAX);
}

__global__ void decide(const Scores *scores, int *classes) { classes[threadIdx.x] = best(scores[threadIdx.x]); }

static void require(bool holds, const char *otherwise) {
    if (holds) return;
    std::fprintf(stderr, "%s\n", otherwise);
    std::exit(1);
}

static void check(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorString(status)); }

// Takes the numbers that follow the next `key` in a model's JSON.
static void read_numbers(const char *&text, const char *key, int *into, int count) {
    require((text = std::strstr(text, key)), "the model must be a 16-32-32-5 network, with weights, biases and shift");
    for (char *end; count--; text = end) *into++ = std::strtol(text + std::strcspn(text, "-0123456789"), &end, 10);
}

template <int INPUTS, int OUTPUTS>
static void read_layer(const char *&text, Layer<INPUTS, OUTPUTS> &layer) {
    int rows[OUTPUTS * INPUTS];
    read_numbers(text, "weights", rows, OUTPUTS * INPUTS);
    for (int n = 0; n < OUTPUTS * INPUTS; n++) layer.weights[n % INPUTS][n / INPUTS] = rows[n];
    read_numbers(text, "biases", layer.biases, OUTPUTS);
    read_numbers(text, "shift", &layer.shift, 1);
}

static Network read_network(const std::string &path) {
    std::stringstream file;
    require(bool(file << std::ifstream(path).rdbuf()), ("cannot read " + path).c_str());
    const std::string contents = file.str();
    const char *text = contents.c_str();
    Network network;
    read_layer(text, network.first);
    read_layer(text, network.second);
    read_layer(text, network.last);
    return network;
}

static Scores on_host(const Network &network, const int *samples) {
    int inputs[FEATURES], first[HIDDEN], second[HIDDEN];
    Scores scores;
    for (int n = 0; n < FEATURES; n++) inputs[n] = feature(samples + n * SAMPLES);
    for (int n = 0; n < HIDDEN; n++) first[n] = network.first.neuron(n, inputs, 0, 255);
    for (int n = 0; n < HIDDEN; n++) second[n] = network.second.neuron(n, first, 0, 255);
    for (int n = 0; n < CLASSES; n++) scores.values[n] = network.last.neuron(n, second, INT16_MIN, INT16_MAX);
    return scores;
}

struct Data {
    Network network;
    int samples[MOST_EVENTS][FEATURES * SAMPLES];
    Scores scores[MOST_EVENTS];
    Features features[MOST_EVENTS];
    int classes[MOST_EVENTS];
};

// The microseconds of the graph's second launch, which finds its code and pages known.
static float run(const Data &given, Data *data, int events, bool in_slot, cudaStream_t stream) {
    cudaGraph_t graph;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    extract<<<events, FEATURES, 0, stream>>>(data->samples[0], data->features);
    if (in_slot) {
        BaikalBatch batch = {{{data->features, sizeof(Features)}}, {data->scores, sizeof(Scores)}, size_t(events)};
        check(baikalSlotLaunch(&batch, stream));
    } else {
        classify<<<events, HIDDEN, 0, stream>>>(&data->network, data->features, data->scores);
    }
    decide<<<1, events, 0, stream>>>(data->scores, data->classes);
    check(cudaStreamEndCapture(stream, &graph));

    cudaGraphExec_t trigger;
    cudaEvent_t start, end;
    check(cudaGraphInstantiate(&trigger, graph));
    for (auto each : {&start, &end}) check(cudaEventCreate(each));
    check(cudaMemcpy(data, &given, sizeof given, cudaMemcpyHostToDevice));
    check(cudaGraphLaunch(trigger, stream));
    check(cudaEventRecord(start, stream));
    check(cudaGraphLaunch(trigger, stream));
    check(cudaEventRecord(end, stream));

    static Data got;
    check(cudaMemcpy(&got, data, sizeof got, cudaMemcpyDeviceToHost));
    for (int n = 0; n < events; n++) {
        const Scores want = on_host(given.network, given.samples[n]);
        bool same = !std::memcmp(want.values, got.scores[n].values, sizeof want.values) && got.classes[n] == best(want);
        require(same, in_slot ? "FAIL: the slot differs from the host" : "FAIL: the kernel differs from the host");
    }
    float milliseconds;
    check(cudaEventElapsedTime(&milliseconds, start, end));
    return 1000 * milliseconds;
}

int main(int argc, char **argv) {
    const std::string source = __FILE__, folder = source.substr(0, source.rfind('/') + 1);
    static Data given = {read_network(argc > 1 ? argv[1] : folder + "../../cores/models/dense.json")};
    for (auto &event : given.samples)
        for (int &sample : event) sample = std::rand() % 256;

    Data *data;
    cudaStream_t stream;
    check(cudaMalloc(&data, sizeof given));
    check(cudaStreamCreate(&stream));
    for (int events : {1, MOST_EVENTS}) {
        float slot = run(given, data, events, true, stream), kernel = run(given, data, events, false, stream);
        std::printf("batch of %2d: %6.2f us with the network in the slot, %6.2f us with it as a kernel\n", events, slot,
                    kernel);
    }
    std::printf("PASS\n");
}
