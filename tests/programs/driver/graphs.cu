// Streams, events and host functions; graphs that are built, updated and captured.

#include <atomic>

#include "driver.h"

static void count(void* counter) { ++*(int*)counter; }

static void report(CUstream stream, CUresult status, void* expected) {
    printf("callback: %d %s\n", stream == expected, nameOf(status));
}

static void hold(void* released) {
    while (!*(std::atomic<bool>*)released) {}
}

static void streams(CUfunction add) {
    CUstream first, second;
    CUevent start, end, untimed;
    CUdeviceptr out = zeros(4);
    unsigned flags;
    int priority;
    float milliseconds;
    TELL(cuStreamCreate(&first, 8));
    TELL(cuEventCreate(&start, 0x100));
    MUST(cuStreamCreate(&first, CU_STREAM_NON_BLOCKING));
    MUST(cuStreamCreateWithPriority(&second, 0, -1));
    MUST(cuStreamGetFlags(first, &flags));
    MUST(cuStreamGetPriority(second, &priority));
    printf("flags %u, priority %d\n", flags, priority);
    MUST(cuEventCreate(&start, 0));
    MUST(cuEventCreate(&end, 0));
    MUST(cuEventCreate(&untimed, CU_EVENT_DISABLE_TIMING));
    TELL(cuEventQuery(start));
    TELL(cuEventElapsedTime(&milliseconds, start, end));
    MUST(launchAdd(add, out, 0));
    MUST(cuCtxSynchronize());

    std::atomic<bool> released(false);
    MUST(cuEventRecord(start, first));
    MUST(cuLaunchHostFunc(first, hold, &released));
    MUST(launchAdd(add, out, 1, first));
    MUST(cuEventRecord(untimed, first));
    MUST(cuStreamWaitEvent(second, untimed, 0));
    MUST(launchAdd(add, out, 2, second));
    MUST(cuEventRecord(end, second));
    TELL(cuStreamQuery(second));
    TELL(cuEventQuery(end));
    TELL(cuEventElapsedTime(&milliseconds, start, end));
    released = true;
    MUST(cuEventSynchronize(end));
    MUST(cuStreamAddCallback(second, report, second, 0));
    MUST(cuStreamSynchronize(second));
    PRINT(wordAt(out));
    TELL(cuEventElapsedTime(&milliseconds, start, end));
    PRINT(milliseconds > 0);
    TELL(cuEventElapsedTime(&milliseconds, start, untimed));
    TELL(cuStreamAddCallback(second, report, nullptr, 1));
    TELL(cuLaunchHostFunc(second, nullptr, nullptr));
    TELL(cuStreamWaitEvent(second, nullptr, 0));
    TELL(cuEventRecord(nullptr, second));
    TELL(cuStreamDestroy(nullptr));
    TELL(cuEventDestroy(nullptr));
    TELL(cuStreamDestroy(first));
    TELL(cuEventDestroy(start));
}

static void built(CUfunction add, CUcontext context) {
    CUgraph graph;
    CUgraphExec executable;
    CUgraphNode fill, kernel, copy, host, found[4];
    CUdeviceptr out = zeros(4);
    unsigned result = 0, step = 1;
    int calls = 0;
    size_t size = 12, n = 4;
    TELL(cuGraphCreate(&graph, 1));
    MUST(cuGraphCreate(&graph, 0));
    CUDA_MEMSET_NODE_PARAMS filling = {out, 0, 1000, 4, 4, 1};
    MUST(cuGraphAddMemsetNode(&fill, graph, nullptr, 0, &filling, context));
    void* pointers[] = {&out, &step};
    CUDA_KERNEL_NODE_PARAMS launch = {add, 1, 1, 1, 4, 1, 1, 0, pointers};
    MUST(cuGraphAddKernelNode(&kernel, graph, &fill, 1, &launch));
    CUgraphNodeParams copying = {CU_GRAPH_NODE_TYPE_MEMCPY};
    CUDA_MEMCPY3D& box = copying.memcpy.copyParams;
    copying.memcpy.copyCtx = context;
    box = {0, 0, 0, 0, CU_MEMORYTYPE_DEVICE, nullptr, out};
    box.dstMemoryType = CU_MEMORYTYPE_HOST;
    box.dstHost = &result;
    box.WidthInBytes = 4;
    box.Height = box.Depth = 1;
    MUST(cuGraphAddNode(&copy, graph, &kernel, nullptr, 1, &copying));
    CUDA_HOST_NODE_PARAMS call = {count, &calls};
    MUST(cuGraphAddHostNode(&host, graph, nullptr, 0, &call));
    MUST(cuGraphAddDependencies(graph, &copy, &host, nullptr, 1));
    TELL(cuGraphAddDependencies(graph, &copy, &host, nullptr, 1));
    MUST(cuGraphGetRootNodes(graph, found, &n));
    PRINT(n == 1 && found[0] == fill);
    MUST(cuGraphGetEdges(graph, nullptr, nullptr, nullptr, &n));
    PRINT(n);
    MUST(cuGraphKernelNodeGetParams(kernel, &(launch = {})));
    PRINT(launch.func == add && launch.blockDimX == 4 && *(unsigned*)launch.kernelParams[1] == 1);
    TELL(cuGraphKernelNodeGetParams(fill, &launch));
    MUST(cuGraphMemcpyNodeGetParams(copy, &(box = {})));
    printf("copy: %d %d %zu %d\n", box.srcMemoryType, box.dstMemoryType, box.WidthInBytes, box.dstHost == &result);

    MUST(cuGraphInstantiate(&executable, graph, 0));
    MUST(cuGraphLaunch(executable, nullptr));
    MUST(cuCtxSynchronize());
    PRINT(result);
    CUdeviceptr buffer[] = {out, 50};
    void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    MUST(cuGraphExecKernelNodeSetParams(executable, kernel, &(launch = {add, 1, 1, 1, 4, 1, 1, 0, nullptr, extra})));
    MUST(cuGraphLaunch(executable, nullptr));
    MUST(cuCtxSynchronize());
    PRINT(result);
    PRINT(calls);
    CUgraphExecUpdateResultInfo verdict;
    MUST(cuGraphDestroyNode(host));
    TELL(cuGraphExecUpdate(executable, graph, &verdict));
    PRINT(verdict.result);
    TELL(cuGraphLaunch(nullptr, nullptr));
    TELL(cuGraphExecDestroy(executable));
    TELL(cuGraphDestroy(graph));
    TELL(cuGraphDestroy(nullptr));
}

static void captured(CUfunction add) {
    CUstream stream;
    CUgraph graph;
    CUgraphExec executable;
    CUgraphNode root;
    CUstreamCaptureStatus status;
    CUDA_MEMSET_NODE_PARAMS filling;
    CUdeviceptr out = zeros(4);
    size_t n = 1;
    MUST(cuStreamCreate(&stream, 0));
    TELL(cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL));
    TELL(cuStreamEndCapture(stream, &graph));
    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(cuMemsetD16Async(out, 0x0102, 8, stream));
    MUST(launchAdd(add, out, 4, stream));
    MUST(cuStreamGetCaptureInfo(stream, &status, nullptr, nullptr, nullptr, nullptr, &n));
    PRINT(status * 10 + n);
    MUST(cuStreamEndCapture(stream, &graph));
    MUST(cuGraphGetRootNodes(graph, &root, &n));
    MUST(cuGraphMemsetNodeGetParams(root, &filling));
    printf("fill: %#x %u %zu\n", filling.value, filling.elementSize, filling.width);
    PRINT(wordAt(out));
    MUST(cuGraphInstantiate(&executable, graph, 0));
    MUST(cuGraphLaunch(executable, stream));
    PRINT(wordAt(out));

    MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    TELL(cuMemAlloc(&out, 4));
    TELL(launchAdd(add, out, 4, stream));
    TELL(cuStreamEndCapture(stream, &graph));
}

int main() {
    CUcontext context = usePrimary();
    CUfunction add = loadKernel(ADD, "add");
    streams(add);
    built(add, context);
    captured(add);
}
