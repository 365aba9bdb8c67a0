// A user object is destroyed when the program, the graphs, their copies and their launches have all let go of it.
// Also a graph's drawing in the DOT language.

#include <atomic>
#include <chrono>
#include <string>
#include <thread>

#include <unistd.h>

#include "../support.h"

struct Watched {
    std::atomic<int> destroyed{0};
    cudaUserObject_t object;

    explicit Watched(unsigned references) {
        auto destroy = [](void* self) { ++static_cast<Watched*>(self)->destroyed; };
        CHECK(cudaUserObjectCreate(&object, this, destroy, references, cudaUserObjectNoDestructorSync));
    }

    void await(const char* what) {
        for (int n = 0; n < 60000 && !destroyed; n++) std::this_thread::sleep_for(std::chrono::milliseconds(1));
        printf("%s: destroyed %d\n", what, destroyed.load());
    }

    // A destructor that was due would have started before that of an object released later.
    void show(const char* what) {
        Watched later(1);
        CHECK(cudaUserObjectRelease(later.object));
        while (!later.destroyed) std::this_thread::yield();
        printf("%s: destroyed %d\n", what, destroyed.load());
    }
};

__global__ void drawnKernel() {}

static void drawing() {
    cudaGraph_t graph;
    int* data = deviceZeros<int>(2);
    CHECK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemsetAsync(data, 1, 4, cudaStreamPerThread));
    drawnKernel<<<1, 1, 0, cudaStreamPerThread>>>();
    CHECK(cudaMemcpyAsync(data + 1, data, 4, cudaMemcpyDeviceToDevice, cudaStreamPerThread));
    CHECK(cudaStreamEndCapture(cudaStreamPerThread, &graph));

    char path[] = "/tmp/graphXXXXXX", text[8192] = "";
    FILE* file = fdopen(mkstemp(path), "r");
    CHECK(cudaGraphDebugDotPrint(graph, path, 0));
    std::string dot(text, fread(text, 1, sizeof text, file));
    unlink(path);
    for (const char* word : {"digraph", "drawnKernel", "MEMSET", "MEMCPY", "->"}) {
        int count = 0;
        for (size_t at = dot.find(word); at != dot.npos; at = dot.find(word, at + 1)) count++;
        printf("%s: %d\n", word, count);
    }
    SHOW("no such folder", cudaGraphDebugDotPrint(graph, "/no/such/folder/graph.dot", 0));
}

int main() {
    Watched plain(2);
    CHECK(cudaUserObjectRetain(plain.object, 3));
    CHECK(cudaUserObjectRelease(plain.object, 4));
    plain.show("one reference left");
    SHOW("release none", cudaUserObjectRelease(plain.object, 0));
    CHECK(cudaUserObjectRelease(plain.object));
    plain.await("none left");
    cudaUserObject_t object;
    SHOW("no flags", cudaUserObjectCreate(&object, nullptr, free, 1, 0));
    SHOW("no references", cudaUserObjectCreate(&object, nullptr, free, 0, cudaUserObjectNoDestructorSync));
    SHOW("no destructor", cudaUserObjectCreate(&object, nullptr, nullptr, 1, cudaUserObjectNoDestructorSync));

    Watched lent(1), moved(1);
    cudaGraph_t graph, clone, parent;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphRetainUserObject(graph, lent.object, 2));
    CHECK(cudaUserObjectRelease(lent.object));
    CHECK(cudaGraphReleaseUserObject(graph, lent.object));
    lent.show("held by a graph");
    CHECK(cudaGraphReleaseUserObject(graph, lent.object));
    lent.await("released by it");

    static std::atomic<bool> go{false};
    cudaHostNodeParams gate = {[](void*) { while (!go) std::this_thread::sleep_for(std::chrono::milliseconds(1)); }};
    CHECK(cudaGraphAddHostNode(&node, graph, nullptr, 0, &gate));
    CHECK(cudaGraphRetainUserObject(graph, moved.object, 1, cudaGraphUserObjectMove));
    CHECK(cudaGraphClone(&clone, graph));
    CHECK(cudaGraphDestroy(graph));
    moved.show("held by a clone");
    CHECK(cudaGraphCreate(&parent, 0));
    CHECK(cudaGraphAddChildGraphNode(&node, parent, nullptr, 0, clone));
    CHECK(cudaGraphDestroy(clone));
    moved.show("held by a child");
    CHECK(cudaGraphInstantiate(&executable, parent, 0));
    CHECK(cudaGraphDestroy(parent));
    moved.show("held by an executable");
    CHECK(cudaGraphLaunch(executable, cudaStreamPerThread));
    CHECK(cudaGraphExecDestroy(executable));
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    printf("held by a launch: destroyed %d\n", moved.destroyed.load());
    go = true;
    CHECK(cudaDeviceSynchronize());
    moved.await("the launch has ended");
    drawing();
}
