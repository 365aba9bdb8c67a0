// What CUDA 12 calls differently from 13. It passes on an NVIDIA H200 with NVIDIA's runtime 12.9.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define EXPECT(condition) ((condition) || (printf("line %d: %s\n", __LINE__, #condition), exit(1), 0))
#define CHECK(call) EXPECT((call) == cudaSuccess)

// A structure, and after it bytes that the library must neither write nor take for fields.
template <class T> struct Guarded {
    T value = {};
    unsigned char guard[128];
    Guarded() { memset(guard, 0xa5, sizeof guard); }
    ~Guarded() {
        for (unsigned char byte : guard) EXPECT(byte == 0xa5);
    }
};

__global__ void scale(int *value, int factor, int offset) { *value = *value * factor + offset; }
__global__ void fetch(int *value, cudaTextureObject_t texture) { *value = tex1Dfetch<int>(texture, 2); }

static void managedMemory(int *value) {
    int place;
    CHECK(cudaMemAdvise(value, sizeof *value, cudaMemAdviseSetPreferredLocation, cudaCpuDeviceId));
    CHECK(cudaMemRangeGetAttribute(&place, sizeof place, cudaMemRangeAttributePreferredLocation, value, 4));
    EXPECT(place == cudaCpuDeviceId);
    CHECK(cudaMemAdvise_v2(value, sizeof *value, cudaMemAdviseSetPreferredLocation, {cudaMemLocationTypeDevice, 0}));
    CHECK(cudaMemRangeGetAttribute(&place, sizeof place, cudaMemRangeAttributePreferredLocation, value, 4));
    EXPECT(place == 0);
    CHECK(cudaMemPrefetchAsync(value, sizeof *value, 0));
    CHECK(cudaMemPrefetchAsync(value, sizeof *value, cudaCpuDeviceId));
    EXPECT(cudaMemPrefetchAsync(value, sizeof *value, 1) == cudaErrorInvalidDevice);
    EXPECT(cudaGetLastError() == cudaErrorInvalidDevice);

    Guarded<cudaPointerAttributes> pointer;
    CHECK(cudaPointerGetAttributes(&pointer.value, value));
    EXPECT(pointer.value.type == cudaMemoryTypeManaged && pointer.value.hostPointer == value);
    CHECK(cudaThreadSynchronize());
}

static void texture(int *value) {
    int texels[] = {5, 6, 7, 8}, *memory;
    CHECK(cudaMalloc(&memory, sizeof texels));
    CHECK(cudaMemcpy(memory, texels, sizeof texels, cudaMemcpyHostToDevice));
    Guarded<cudaResourceDesc> given, returned;
    given.value.resType = cudaResourceTypeLinear;
    given.value.res.linear = {memory, cudaCreateChannelDesc<int>(), sizeof texels};
    cudaTextureDesc sampler = {};
    cudaTextureObject_t object;
    CHECK(cudaCreateTextureObject(&object, &given.value, &sampler, nullptr));
    CHECK(cudaGetTextureObjectResourceDesc(&returned.value, object));
    EXPECT(returned.value.res.linear.devPtr == memory && returned.value.res.linear.sizeInBytes == sizeof texels);
    fetch<<<1, 1>>>(value, object);
    CHECK(cudaDeviceSynchronize());
    EXPECT(*value == 7);
}

static void graph(int *value) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaStreamCaptureStatus status;
    const cudaGraphNode_t *last;
    size_t count;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    scale<<<1, 1, 0, stream>>>(value, 10, 1);
    CHECK(cudaStreamGetCaptureInfo(stream, &status, nullptr, nullptr, &last, &count));
    EXPECT(status == cudaStreamCaptureStatusActive && count == 1);
    cudaGraphNode_t first = *last;
    CHECK(cudaStreamUpdateCaptureDependencies(stream, nullptr, 0, cudaStreamSetCaptureDependencies));
    scale<<<1, 1, 0, stream>>>(value, 10, 2);
    CHECK(cudaStreamGetCaptureInfo_v3(stream, &status, nullptr, nullptr, &last, nullptr, &count));
    cudaGraphNode_t second = *last, from, to;
    CHECK(cudaStreamEndCapture(stream, &graph));

    CHECK(cudaGraphAddDependencies(graph, &first, &second, 1));
    CHECK(cudaGraphRemoveDependencies(graph, &first, &second, 1));
    CHECK(cudaGraphAddDependencies(graph, &second, &first, 1));
    CHECK(cudaGraphGetEdges(graph, &from, &to, &count));
    EXPECT(count == 1 && from == second && to == first);
    CHECK(cudaGraphNodeGetDependentNodes(second, &from, &count));
    CHECK(cudaGraphNodeGetDependencies(first, &to, &count));
    EXPECT(count == 1 && from == first && to == second);

    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph));
    *value = 3;
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
    EXPECT(*value == 321);
}

static void launches(int *value) {
    auto error = [&](dim3 grid, dim3 block, size_t shared) {
        scale<<<grid, block, shared>>>(value, 1, 0);
        return cudaGetLastError();
    };
    EXPECT(error(0, 1, 0) == cudaErrorInvalidConfiguration);
    EXPECT(error({1, 65536}, 1, 0) == cudaErrorInvalidConfiguration);
    EXPECT(error(1, {1, 1, 65}, 0) == cudaErrorInvalidConfiguration);
    EXPECT(error(1, {64, 32}, 0) == cudaErrorInvalidConfiguration);
    EXPECT(error(1, 1, 1 << 20) == cudaErrorInvalidValue);
}

int main() {
    int version, *value;
    CHECK(cudaRuntimeGetVersion(&version));
    EXPECT(version == CUDART_VERSION);
    CHECK(cudaMallocManaged(&value, sizeof *value));
    managedMemory(value);
    texture(value);
    graph(value);
    launches(value);

    Guarded<cudaDeviceProp> properties;
    CHECK(cudaGetDeviceProperties(&properties.value, 0));
    printf("PASS\n");
}
