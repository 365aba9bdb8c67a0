// Arrays, their copies and descriptions, and textures and surfaces in the driver API's terms.

#include "driver.h"

__global__ void fetch(float* out, CUtexObject fractions, CUtexObject integers, CUtexObject linear,
                      CUsurfObject surface) {
    out[0] = tex2D<float>(fractions, 1.5f, 1.5f);
    out[1] = tex2D<unsigned char>(integers, 1.375f, 0.25f);
    out[2] = tex1Dfetch<float2>(linear, 1).y;
    surf2Dwrite<unsigned char>(99, surface, 3, 0);
}

static void showArray(CUarray array) {
    CUDA_ARRAY3D_DESCRIPTOR d;
    MUST(cuArray3DGetDescriptor(&d, array));
    printf("%zux%zux%zu format %d channels %u flags %u\n", d.Width, d.Height, d.Depth, d.Format, d.NumChannels,
           d.Flags);
}

static void arrays() {
    CUarray row, other, level;
    CUDA_ARRAY_DESCRIPTOR flat = {8, 0, CU_AD_FORMAT_SIGNED_INT16, 3};
    TELL(cuArrayCreate(&row, &flat));
    TELL(cuArrayCreate(&row, &(flat = {0, 0, CU_AD_FORMAT_SIGNED_INT16, 2})));
    TELL(cuArrayCreate(&row, &(flat = {8, 0, CUarray_format(7), 2})));
    TELL(cuArrayCreate(&row, &(flat = {8, 0, CU_AD_FORMAT_SIGNED_INT16, 2})));
    MUST(cuArrayCreate(&other, &flat));
    showArray(row);
    unsigned words[] = {1, 2, 3, 4, 5, 6, 7, 8}, back[3];
    CUdeviceptr device = zeros(8);
    MUST(cuMemcpyHtoA(row, 0, words, sizeof words));
    MUST(cuMemcpyAtoA(other, 4, row, 16, 8));
    MUST(cuMemcpyAtoD(device, row, 28, 4));
    MUST(cuMemcpyDtoA(other, 12, device, 4));
    MUST(cuMemcpyAtoH(back, other, 4, sizeof back));
    printf("%u %u %u\n", back[0], back[1], back[2]);
    TELL(cuMemcpyHtoA(row, 4, words, sizeof words));
    TELL(cuArrayDestroy(row));
    TELL(cuArrayDestroy(nullptr));

    CUmipmappedArray mipmap;
    CUDA_ARRAY3D_DESCRIPTOR solid = {16, 8, 4, CU_AD_FORMAT_HALF, 4, 0};
    MUST(cuMipmappedArrayCreate(&mipmap, &solid, 3));
    MUST(cuMipmappedArrayGetLevel(&level, mipmap, 1));
    showArray(level);
    TELL(cuArrayGetDescriptor(&flat, level));
    TELL(cuMipmappedArrayGetLevel(&level, mipmap, 3));
    TELL(cuMipmappedArrayDestroy(mipmap));
}

static void textures() {
    CUarray array;
    CUDA_ARRAY3D_DESCRIPTOR shape = {4, 2, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1, CUDA_ARRAY3D_SURFACE_LDST};
    MUST(cuArray3DCreate(&array, &shape));
    showArray(array);
    uint8_t texels[] = {10, 20, 30, 40, 50, 51, 70, 80};
    CUDA_MEMCPY2D copy = {0, 0, CU_MEMORYTYPE_HOST,  texels,  0, nullptr, 4,
                          0, 0, CU_MEMORYTYPE_ARRAY, nullptr, 0, array,   0, 4, 2};
    MUST(cuMemcpy2D(&copy));
    copy.dstY = 1;
    TELL(cuMemcpy2D(&copy));

    CUDA_RESOURCE_DESC resource = {CU_RESOURCE_TYPE_ARRAY}, buffer = {CU_RESOURCE_TYPE_LINEAR}, told;
    CUDA_TEXTURE_DESC sampler = {};
    CUtexObject fractions, integers, linear, refused;
    CUsurfObject surface;
    resource.res.array.hArray = array;
    MUST(cuTexObjectCreate(&fractions, &resource, &sampler, nullptr));
    sampler.flags = CU_TRSF_READ_AS_INTEGER | CU_TRSF_NORMALIZED_COORDINATES;
    MUST(cuTexObjectCreate(&integers, &resource, &sampler, nullptr));
    MUST(cuSurfObjectCreate(&surface, &resource));
    TELL(cuTexObjectCreate(&refused, nullptr, &sampler, nullptr));
    TELL(cuTexObjectCreate(&refused, &resource, nullptr, nullptr));
    float pairs[] = {1, 2, 3, 4};
    buffer.res.linear = {zeros(4), CU_AD_FORMAT_FLOAT, 2, sizeof pairs};
    MUST(cuMemcpyHtoD(buffer.res.linear.devPtr, pairs, sizeof pairs));
    MUST(cuTexObjectCreate(&linear, &buffer, &(sampler = {}), nullptr));
    TELL(cuSurfObjectCreate(&refused, &buffer));

    CUdeviceptr out = zeros(3);
    fetch<<<1, 1>>>((float*)out, fractions, integers, linear, surface);
    MUST(cuMemcpyDtoH(pairs, out, 12));
    MUST(cuMemcpyAtoH(texels, array, 0, 4));
    printf("%g %g %g %d\n", pairs[0], pairs[1], pairs[2], texels[3]);

    MUST(cuTexObjectGetTextureDesc(&sampler, integers));
    PRINT(sampler.flags);
    MUST(cuTexObjectGetResourceDesc(&told, linear));
    printf("%d %d %u %zu\n", told.resType, told.res.linear.format, told.res.linear.numChannels,
           told.res.linear.sizeInBytes);
    MUST(cuSurfObjectGetResourceDesc(&told, surface));
    PRINT(told.res.array.hArray == array);
    TELL(cuTexObjectDestroy(linear));
    TELL(cuSurfObjectDestroy(surface));
}

int main() {
    usePrimary();
    arrays();
    textures();
}
