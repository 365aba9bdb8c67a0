// The attributes of streams and of kernel nodes: their defaults, what can be set, and copying them.

#include <cooperative_groups.h>

#include "../support.h"

__global__ void meet(int* data) {
    data[blockIdx.x] = blockIdx.x + 1;
    cooperative_groups::this_grid().sync();
    data[2 + blockIdx.x] = 10 * data[1 - blockIdx.x];
}

template <class Get>
static void showAll(const char* what, Get get) {
    printf("%s:", what);
    for (int id : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 99}) {
        cudaLaunchAttributeValue value = {};
        cudaError_t status = get(cudaLaunchAttributeID(id), &value);
        if (status) printf(" %d=error%d", id, status);
        else if (id == cudaLaunchAttributeAccessPolicyWindow) printf(" %d=%zu", id, value.accessPolicyWindow.num_bytes);
        else printf(" %d=%x", id, value.cooperative);
    }
    printf("\n");
    cudaGetLastError();
}

static void showStream(const char* what, cudaStream_t stream) {
    showAll(what, [=](auto id, auto* value) { return cudaStreamGetAttribute(stream, id, value); });
}

static void showNode(const char* what, cudaGraphNode_t node) {
    showAll(what, [=](auto id, auto* value) { return cudaGraphKernelNodeGetAttribute(node, id, value); });
}

int main() {
    int* data = deviceZeros<int>(4);
    cudaStream_t first, second;
    CHECK(cudaStreamCreateWithPriority(&first, 0, -1));
    CHECK(cudaStreamCreate(&second));
    showStream("new stream", first);
    cudaLaunchAttributeValue value = {};
    value.syncPolicy = cudaSyncPolicyYield;
    SHOW("policy", cudaStreamSetAttribute(first, cudaLaunchAttributeSynchronizationPolicy, &value));
    value.syncPolicy = cudaSynchronizationPolicy(9);
    SHOW("unknown policy", cudaStreamSetAttribute(first, cudaLaunchAttributeSynchronizationPolicy, &value));
    value.priority = -2;
    SHOW("priority", cudaStreamSetAttribute(first, cudaLaunchAttributePriority, &value));
    value.cooperative = 1;
    SHOW("cooperative", cudaStreamSetAttribute(first, cudaLaunchAttributeCooperative, &value));
    cudaLaunchAttributeValue window = {};
    window.accessPolicyWindow = {data, 0, 0.5f, cudaAccessPropertyStreaming, cudaAccessPropertyNormal};
    SHOW("empty window", cudaStreamSetAttribute(first, cudaLaunchAttributeAccessPolicyWindow, &window));
    window.accessPolicyWindow.num_bytes = 16;
    SHOW("window", cudaStreamSetAttribute(first, cudaLaunchAttributeAccessPolicyWindow, &window));
    SHOW("reset", cudaCtxResetPersistingL2Cache());
    SHOW("nothing set aside", cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 0));
    showStream("changed", first);
    SHOW("copy", cudaStreamCopyAttributes(second, first));
    showStream("its copy", second);
    int priorities[2];
    CHECK(cudaStreamGetPriority(first, &priorities[0]));
    CHECK(cudaStreamGetPriority(second, &priorities[1]));
    printf("priorities: %d %d\n", priorities[0], priorities[1]);

    cudaGraph_t graph, clone;
    cudaGraphNode_t node, other, empty;
    cudaGraphExec_t executable;
    void* arguments[] = {&data};
    cudaKernelNodeParams launch = {(void*)meet, 2, 1, 0, arguments};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &launch));
    CHECK(cudaGraphAddKernelNode(&other, graph, &node, 1, &launch));
    CHECK(cudaGraphAddEmptyNode(&empty, graph, &other, 1));
    showNode("new node", node);
    SHOW("cooperative", cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeCooperative, &value));
    SHOW("window", cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeAccessPolicyWindow, &window));
    value.priority = -1;
    SHOW("priority", cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributePriority, &value));
    SHOW("not a kernel", cudaGraphKernelNodeSetAttribute(empty, cudaLaunchAttributePriority, &value));
    value.syncPolicy = cudaSyncPolicyYield;
    SHOW("policy", cudaGraphKernelNodeSetAttribute(node, cudaLaunchAttributeSynchronizationPolicy, &value));
    CHECK(cudaGraphKernelNodeSetParams(node, &launch));
    showNode("changed", node);
    SHOW("copy", cudaGraphKernelNodeCopyAttributes(other, node));
    showNode("the source", node);
    showNode("its copy", other);
    CHECK(cudaGraphClone(&clone, graph));
    CHECK(cudaGraphNodeFindInClone(&other, node, clone));
    showNode("its clone", other);
    CHECK(cudaGraphInstantiate(&executable, clone, 0));
    SHOW("set in the executable", cudaGraphExecKernelNodeSetParams(executable, other, &launch));
    CHECK(cudaGraphLaunch(executable, first));
    reportExact("grid sync in a graph", toHost(data, 4), {1, 2, 20, 10});
    return failures;
}
