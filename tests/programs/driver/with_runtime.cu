// One process uses both APIs: they share contexts, memory, streams, events, graphs, kernels and libraries. Also how
// entry points are looked up, and what errors are called.

#include <cudaTypedefs.h>
#include <dlfcn.h>

#include "driver.h"

__global__ void scale(unsigned* out, unsigned factor) { out[threadIdx.x] *= factor; }

static void lookUp(const char* name, int version, cuuint64_t flags, const char* symbol) {
    void *address = &address, *library = dlopen("libcuda.so.1", RTLD_NOW);
    CUdriverProcAddressQueryResult verdict = CU_GET_PROC_ADDRESS_SUCCESS;
    CUresult status = cuGetProcAddress(name, &address, version, flags, &verdict);
    const char* found = status ? "-" : !address ? "null" : address == dlsym(library, symbol) ? symbol : "another";
    printf("%s for %d with %d: %s, verdict %d, %s\n", name, version, int(flags), nameOf(status), verdict, found);
}

static void entryPoints() {
    lookUp("cuMemAlloc", 13000, 0, "cuMemAlloc_v2");
    lookUp("cuMemAlloc", 3000, 0, "cuMemAlloc");
    lookUp("cuMemAlloc_v2", 13000, 0, "cuMemAlloc_v2");
    lookUp("cuMemAlloc", 13000, 2, "cuMemAlloc_v2");
    lookUp("cuMemAlloc", 99000, 0, "cuMemAlloc_v2");
    lookUp("cuMemAlloc", 13000, 8, "cuMemAlloc_v2");
    lookUp("cuCtxCreate", 11030, 0, "cuCtxCreate_v2");
    lookUp("cuCtxCreate", 12000, 0, "cuCtxCreate_v3");
    lookUp("cuCtxCreate", 12050, 0, "cuCtxCreate_v4");
    lookUp("cuMemcpyHtoD", 13000, 1, "cuMemcpyHtoD_v2");
    lookUp("cuMemcpyHtoD", 13000, 2, "cuMemcpyHtoD_v2_ptds");
    lookUp("cuStreamGetCaptureInfo", 12000, 2, "cuStreamGetCaptureInfo_v2_ptsz");
    lookUp("cuLibraryLoadData", 11080, 0, "cuLibraryLoadData");
    lookUp("cuGetProcAddress", 11030, 0, "cuGetProcAddress");
    lookUp("cuAbsent", 13000, 0, "cuInit");

    PFN_cuGetProcAddress_v11030 first;
    void* address;
    MUST(cuGetProcAddress("cuGetProcAddress", (void**)&first, 11030, 0, nullptr));
    TELL(first("cuInit", &address, 11030, 0));
    TELL(first("cuAbsent", &address, 11030, 0));

    for (int code : {0, 1, 2, 3, 9, 100, 101, 200, 201, 209, 218, 301, 400, 500, 600, 700, 709, 719, 801, 999}) {
        const char *name = "", *text = "";
        CUresult status = cuGetErrorName(CUresult(code), &name);
        cuGetErrorString(CUresult(code), &text);
        printf("%d: %d, %s, %s\n", code, status, name ? name : "null", text ? text : "null");
    }
}

// Unlike the legacy stream, a thread's own default stream can be captured.
static void perThreadStream() {
    PFN_cuStreamBeginCapture_v10010_ptsz begin;
    PFN_cuMemsetD32Async_v7000_ptsz fill;
    CUgraph graph;
    size_t nodes;
    CUdeviceptr out = zeros(1);
    cuuint64_t flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    MUST(cuGetProcAddress("cuStreamBeginCapture", (void**)&begin, 12000, flags, nullptr));
    MUST(cuGetProcAddress("cuMemsetD32Async", (void**)&fill, 12000, flags, nullptr));
    TELL(begin(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(fill(out, 1, 1, nullptr));
    MUST(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
    MUST(cuGraphGetNodes(graph, nullptr, &nodes));
    PRINT(nodes);
}

static void sharing() {
    CUcontext context, primary, created;
    int count;
    CHECK(cudaGetDeviceCount(&count));
    TELL(cuCtxGetCurrent(&context));
    PRINT(context == nullptr);
    unsigned* out = deviceZeros<unsigned>(4);
    MUST(cuCtxGetCurrent(&context));
    MUST(cuDevicePrimaryCtxRetain(&primary, 0));
    PRINT(context == primary);
    MUST(cuDevicePrimaryCtxRelease(0));

    cudaStream_t stream;
    cudaGraph_t graph;
    CUgraphExec executable;
    CUevent event;
    cudaFunction_t function;
    cudaLibrary_t library;
    cudaKernel_t kernel;
    unsigned step = 1;
    void *arguments[] = {&out, &step}, *variable;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    MUST(cuEventCreate(&event, 0));
    CHECK(cudaGetFuncBySymbol(&function, (void*)scale));
    CHECK(cudaLibraryLoadData(&library, ADD, nullptr, nullptr, 0, nullptr, nullptr, 0));
    SHOW("an absent kernel", cudaLibraryGetKernel(&kernel, library, "absent"));
    SHOW("which is the last error", cudaGetLastError());
    CHECK(cudaLibraryGetKernel(&kernel, library, "add"));
    CHECK(cudaLibraryGetGlobal(&variable, nullptr, library, "offset"));
    PRINT(wordAt(CUdeviceptr(variable)));
    CHECK(cudaDeviceSynchronize());

    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cudaLaunchKernel((void*)kernel, 1, 4, arguments, 0, stream));
    MUST(launchAdd(function, CUdeviceptr(out), 2, stream));
    scale<<<1, 4, 0, stream>>>(out, 5);
    MUST(launchAdd(CUfunction(kernel), CUdeviceptr(out), 7, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    MUST(cuGraphInstantiate(&executable, graph, 0));
    CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaEventRecord(event, stream));
    MUST(cuEventSynchronize(event));
    PRINT(toHost(out, 4)[3]);
    TELL(cuMemFree(CUdeviceptr(out)));
    TELL(cuMemFree(CUdeviceptr(out)));
    SHOW("which is not the last error", cudaGetLastError());
    CHECK(cudaLibraryUnload(library));

    PFN_cuMemAlloc_v3020 allocate;
    cudaDriverEntryPointQueryResult verdict;
    CUdeviceptr address;
    CHECK(cudaGetDriverEntryPointByVersion("cuMemAlloc", (void**)&allocate, 12000, cudaEnableDefault, &verdict));
    MUST(allocate(&address, 16));
    SHOW("cudaFree", cudaFree((void*)address));
    SHOW("an absent entry point", cudaGetDriverEntryPointByVersion("cuAbsent", &variable, 12000, 0, &verdict));
    PRINT(verdict);

    MUST(cuCtxCreate(&created, nullptr, 0, 0));
    out = deviceZeros<unsigned>(4);
    MUST(cuPointerGetAttribute(&context, CU_POINTER_ATTRIBUTE_CONTEXT, CUdeviceptr(out)));
    PRINT(context == created);
    CHECK(cudaSetDevice(0));
    MUST(cuCtxGetCurrent(&context));
    PRINT(context == primary);
    MUST(cuCtxDestroy(created));
    SHOW("cudaFree of what went with its context", cudaFree(out));
    cudaGetLastError();

    MUST(cuMemAlloc(&address, 16));
    CHECK(cudaDeviceReset());
    TELL(cuCtxSynchronize());
    CHECK(cudaFree(nullptr));
    TELL(cuMemFree(address));
}

int main() {
    entryPoints();
    sharing();
    perThreadStream();
}
