// CUDA arrays of every shape: what they report, copies into, out of and between them, the shapes and samplers that
// are refused, and a surface written by one kernel and sampled as a texture by the next.

#define SEED 3511u
#include "../support.h"

__global__ void paint(cudaSurfaceObject_t surface) {
    surf2Dwrite(int(threadIdx.x * 100 + threadIdx.y), surface, 4 * threadIdx.x, threadIdx.y);
}

__global__ void look(cudaTextureObject_t flat, cudaTextureObject_t solid, cudaTextureObject_t mipmapped, int* out) {
    int t = threadIdx.x;
    out[t] = tex2D<int>(flat, t % 7, t % 5) + tex3D<int>(solid, t % 5, t % 4, t % 3) +
             tex2DLod<int>(mipmapped, 0.3f, 0.8f, t % 2);
}

static const cudaChannelFormatDesc INT = cudaCreateChannelDesc<int>();

static void show(const char* what, cudaError_t status, cudaArray_t array) {
    cudaChannelFormatDesc f = {};
    cudaExtent e = {};
    unsigned flags = 0;
    if (!status && array) CHECK(cudaArrayGetInfo(&f, &e, &flags, array));
    printf("%s: %s, %zu x %zu x %zu, bits %d %d %d %d, kind %d, flags %u\n", what, cudaGetErrorName(status), e.width,
           e.height, e.depth, f.x, f.y, f.z, f.w, f.f, flags);
}

static cudaArray_t make(const char* what, cudaExtent extent, unsigned flags = 0, cudaChannelFormatDesc format = INT) {
    cudaArray_t array = nullptr;
    cudaError_t status = cudaMalloc3DArray(&array, &format, extent, flags);
    show(what, status, array);
    return array;
}

static cudaResourceDesc resourceOf(cudaArray_t array) {
    cudaResourceDesc resource = {cudaResourceTypeArray};
    resource.res.array.array = array;
    return resource;
}

static cudaTextureObject_t sample(const char* what, cudaResourceDesc resource, cudaTextureDesc sampler = {}) {
    cudaTextureObject_t texture = 0;
    SHOW(what, cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
    return texture;
}

int main() {
    make("1D", {9, 0, 0}, 0, cudaCreateChannelDesc<uchar4>());
    make("1D layered", {9, 0, 2}, cudaArrayLayered, cudaCreateChannelDesc<float2>());
    make("cubemap", {4, 4, 6}, cudaArrayCubemap);
    make("layered cubemap", {4, 4, 12}, cudaArrayCubemap | cudaArrayLayered);
    make("no width", {0, 4, 0});
    make("depth without height", {4, 0, 4});
    make("no layers", {4, 4, 0}, cudaArrayLayered);
    make("cubemap of 5 faces", {4, 4, 5}, cudaArrayCubemap);
    make("too wide", {1 << 20, 1, 0});
    make("three channels", {4, 4, 0}, 0, {8, 8, 8, 0, cudaChannelFormatKindUnsigned});
    make("8-bit floats", {4, 4, 0}, 0, {8, 0, 0, 0, cudaChannelFormatKindFloat});
    cudaArray_t flat = make("2D", {7, 5, 0}, cudaArraySurfaceLoadStore), other = make("2D", {7, 5, 0});
    cudaArray_t solid = make("3D", {5, 4, 3});

    auto data = randInts<int>(60, 0, 9999);
    std::vector<int> got(35);
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(data.data(), 20, 5, 4);
    copy.dstArray = solid;
    copy.extent = {5, 4, 3};
    copy.kind = cudaMemcpyHostToDevice;
    SHOW("into 3D", cudaMemcpy3D(&copy));
    copy.dstPos = {1, 0, 0};
    SHOW("past its edge", cudaMemcpy3D(&copy));
    SHOW("into 2D", cudaMemcpy2DToArray(other, 0, 0, data.data(), 28, 28, 5, cudaMemcpyHostToDevice));
    SHOW("past its end", cudaMemcpy2DToArray(other, 0, 1, data.data(), 28, 28, 5, cudaMemcpyHostToDevice));

    cudaSurfaceObject_t surface;
    cudaResourceDesc resource = resourceOf(flat);
    CHECK(cudaCreateSurfaceObject(&surface, &resource));
    paint<<<1, dim3(7, 5)>>>(surface);
    SHOW("between arrays", cudaMemcpy2DArrayToArray(other, 4, 1, flat, 8, 2, 16, 3));
    CHECK(cudaMemcpy2DFromArray(got.data(), 28, other, 0, 0, 28, 5, cudaMemcpyDeviceToHost));
    printf("patched %08x\n", checksum(got));

    cudaMipmappedArray_t pyramid;
    cudaArray_t level;
    CHECK(cudaMallocMipmappedArray(&pyramid, &INT, {6, 4, 0}, 3));
    for (int n = 0; n < 4; n++) {
        cudaError_t status = cudaGetMipmappedArrayLevel(&level, pyramid, n);
        show("level", status, level);
        if (status) break;
        CHECK(cudaMemcpy2DToArray(level, 0, 0, &data[n], 24, 4 * (6 >> n), 4 >> n, cudaMemcpyHostToDevice));
    }
    cudaResourceDesc levels = {cudaResourceTypeMipmappedArray};
    levels.res.mipmap.mipmap = pyramid;
    cudaTextureDesc mipmapped = {}, filtered = {}, normalized = {};
    mipmapped.normalizedCoords = 1;
    mipmapped.maxMipmapLevelClamp = 2;
    filtered.filterMode = cudaFilterModeLinear;
    normalized.readMode = cudaReadModeNormalizedFloat;
    sample("filtered integers", resource, filtered);
    sample("normalized 32-bit integers", resource, normalized);
    int* d = deviceZeros<int>(256);
    cudaResourceDesc linear = {cudaResourceTypeLinear}, pitched = {cudaResourceTypePitch2D};
    linear.res.linear = {d + 1, INT, 64};
    sample("misaligned buffer", linear);
    pitched.res.pitch2D = {d, INT, 4, 4, 20};
    sample("misaligned pitch", pitched);
    cudaGetLastError();

    cudaTextureObject_t a = sample("2D", resource), b = sample("3D", resourceOf(solid));
    cudaTextureObject_t c = sample("mipmapped", levels, mipmapped);
    look<<<1, 64>>>(a, b, c, d);
    printf("sampled %08x\n", checksum(toHost(d, 64)));
    cudaResourceDesc resourceBack;
    cudaTextureDesc samplerBack;
    CHECK(cudaGetTextureObjectResourceDesc(&resourceBack, c));
    CHECK(cudaGetTextureObjectTextureDesc(&samplerBack, c));
    printf("it remembers its array %d and its sampler %d\n", resourceBack.res.mipmap.mipmap == pyramid,
           samplerBack.normalizedCoords && samplerBack.maxMipmapLevelClamp == 2);
    CHECK(cudaGetSurfaceObjectResourceDesc(&resourceBack, surface));
    printf("the surface remembers its array %d\n", resourceBack.res.array.array == flat);

    for (auto texture : {a, b, c}) CHECK(cudaDestroyTextureObject(texture));
    CHECK(cudaDestroySurfaceObject(surface));
    SHOW("destroy texture 0", cudaDestroyTextureObject(0));
    SHOW("free a null array", cudaFreeArray(nullptr));
    CHECK(cudaFreeMipmappedArray(pyramid));
    for (auto array : {flat, other, solid}) CHECK(cudaFreeArray(array));
    return 0;
}
