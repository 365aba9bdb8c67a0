// What a program written for several devices finds with one: peer access and copies, pool access, choosing a device.
// Also copies in batches and between arrays.

#define SEED 911u
#include "../support.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

constexpr int N = 96;

static void peers() {
    int value, valid[] = {0, 1};
    SHOW("enable itself", cudaDeviceEnablePeerAccess(0, 0));
    SHOW("enable another", cudaDeviceEnablePeerAccess(1, 0));
    SHOW("disable itself", cudaDeviceDisablePeerAccess(0));
    SHOW("disable another", cudaDeviceDisablePeerAccess(1));
    SHOW("link to itself", cudaDeviceGetP2PAttribute(&value, cudaDevP2PAttrAccessSupported, 0, 0));
    SHOW("link to another", cudaDeviceGetP2PAttribute(&value, cudaDevP2PAttrAccessSupported, 0, 1));
    SHOW("valid: the one", cudaSetValidDevices(valid, 1));
    SHOW("valid: any", cudaSetValidDevices(nullptr, 0));
    SHOW("valid: two", cudaSetValidDevices(valid, 2));
    SHOW("valid: another", cudaSetValidDevices(valid + 1, 1));

    char bus[32], expected[32], cut[8] = "-------";
    cudaDeviceProp p;
    CHECK(cudaGetDeviceProperties(&p, 0));
    CHECK(cudaDeviceGetPCIBusId(bus, sizeof bus, 0));
    snprintf(expected, sizeof expected, "%04X:%02X:%02X.0", p.pciDomainID, p.pciBusID, p.pciDeviceID);
    CHECK(cudaDeviceGetByPCIBusId(&value, bus));
    printf("bus id as in the properties: %d, device %d\n", !strcasecmp(bus, expected), value);
    SHOW("without the domain", cudaDeviceGetByPCIBusId(&value, bus + 5));
    SHOW("another bus id", cudaDeviceGetByPCIBusId(&value, "0000:fe:1e.0"));
    SHOW("no bus id", cudaDeviceGetByPCIBusId(&value, "gpu"));
    SHOW("short buffer", cudaDeviceGetPCIBusId(cut, 5, 0));
    printf("it holds %zu\n", strlen(cut));

    size_t width;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    CHECK(cudaDeviceGetTexture1DLinearMaxWidth(&width, &format, 0));
    printf("linear textures of 2^24 texels: %d\n", width >= 1 << 24);
}

static void pools() {
    cudaMemPool_t standard, found, made;
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
    cudaMemLocation device = properties.location, other = {cudaMemLocationTypeDevice, 1};
    CHECK(cudaDeviceGetDefaultMemPool(&standard, 0));
    CHECK(cudaMemPoolCreate(&made, &properties));
    CHECK(cudaMemSetMemPool(&device, cudaMemAllocationTypePinned, made));
    CHECK(cudaMemGetDefaultMemPool(&found, &device, cudaMemAllocationTypePinned));
    printf("default pool: %d\n", found == standard);
    CHECK(cudaMemGetMemPool(&found, &device, cudaMemAllocationTypePinned));
    printf("current pool: %d\n", found == made);
    SHOW("another's pool", cudaMemGetMemPool(&found, &other, cudaMemAllocationTypePinned));

    cudaMemAccessFlags flags;
    CHECK(cudaMemPoolGetAccess(&flags, made, &device));
    printf("access: %d\n", flags);
    SHOW("another's access", cudaMemPoolGetAccess(&flags, made, &other));
    cudaMemAccessDesc wishes[] = {
        {device, cudaMemAccessFlagsProtReadWrite}, {device, cudaMemAccessFlagsProtNone}, {other, flags}};
    SHOW("grant", cudaMemPoolSetAccess(made, wishes, 1));
    SHOW("revoke", cudaMemPoolSetAccess(made, wishes + 1, 1));
    SHOW("grant another", cudaMemPoolSetAccess(made, wishes + 2, 1));
}

static void show(const char* what, const uint8_t* data) {
    CHECK(cudaDeviceSynchronize());
    printf("%s: %08x\n", what, checksum(toHost(data, N)));
}

static void copies() {
    auto host = randInts<uint8_t>(N, 1, 255);
    uint8_t *a = toDevice(host), *b = deviceZeros<uint8_t>(N);
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMemcpyPeer(b + 3, 0, a, 0, 10));
    CHECK(cudaMemcpyPeerAsync(b + 20, 0, a + 50, 0, 7, stream));
    SHOW("copy to another", cudaMemcpyPeer(b, 1, a, 0, 10));
    show("peer", b);
    cudaMemcpy3DPeerParms box = {};
    box.srcPtr = {a, 8, 8, 4}, box.dstPtr = {b, 12, 12, 4}, box.srcPos = {1, 1, 1}, box.extent = {5, 3, 2};
    CHECK(cudaMemcpy3DPeer(&box));
    box.dstPos.x = 6;
    CHECK(cudaMemcpy3DPeerAsync(&box, stream));
    show("peer in three dimensions", b);

    uint8_t back[4] = {};
    void* to[] = {b, b + 40, back};
    const void* from[] = {a + 9, host.data(), a + 70};
    size_t sizes[] = {30, 11, 4}, starts[] = {0, 1};
    cudaMemcpyAttributes how[] = {{cudaMemcpySrcAccessOrderStream}, {cudaMemcpySrcAccessOrderAny}, {}};
    CHECK(cudaMemcpyBatchAsync(to, from, sizes, 3, how, starts, 2, stream));
    show("batch", b);
    printf("to the host: %d\n", !memcmp(back, &host[70], 4));
    SHOW("batch in the legacy stream", cudaMemcpyBatchAsync(to, from, sizes, 3, how, starts, 2, nullptr));
    SHOW("batch of none", cudaMemcpyBatchAsync(to, from, sizes, 0, how, starts, 1, stream));
    SHOW("batch without an order", cudaMemcpyBatchAsync(to, from, sizes, 3, how + 2, starts, 1, stream));
    SHOW("batch whose start is uncovered", cudaMemcpyBatchAsync(to, from, sizes, 3, how, starts + 1, 1, stream));

    cudaArray_t wide, narrow;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<uint16_t>();
    CHECK(cudaMallocArray(&wide, &format, 12, 4));
    CHECK(cudaMallocArray(&narrow, &format, 8, 6));
    cudaMemcpy3DBatchOp fills[2] = {};
    for (int n = 0; n < 2; n++) {
        fills[n].src.type = cudaMemcpyOperandTypePointer, fills[n].src.op.ptr.ptr = n ? b : a;
        fills[n].dst.type = cudaMemcpyOperandTypeArray, fills[n].dst.op.array.array = n ? narrow : wide;
        fills[n].extent = n ? cudaExtent{8, 6, 1} : cudaExtent{12, 4, 1};
        fills[n].srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    }
    CHECK(cudaMemcpy3DBatchAsync(2, fills, 0, stream));
    CHECK(cudaMemcpyArrayToArray(narrow, 4, 1, wide, 10, 0, 50));
    cudaMemcpy3DBatchOp part = {fills[1].dst, fills[0].src, {5, 4, 1}, cudaMemcpySrcAccessOrderStream};
    part.src.op.array.offset = {2, 1, 0}, part.dst.op.ptr.rowLength = 7;
    CHECK(cudaMemcpy3DBatchAsync(1, &part, 0, stream));
    show("through arrays", a);
}

int main() {
    peers();
    pools();
    copies();
}
