// libcudart.so.12 is built from the tables of 13. This file goes first, and gives their rows the symbols of 12.
#pragma once

#include <driver_types.h>

#define RENAME(name, symbol) cudaError_t name() __asm__(#symbol);
#define RENAME_TWINS(name, symbol) RENAME(name, symbol) RENAME(name##_ptsz, symbol##_ptsz)

// Functions that 12 has with a suffix
RENAME(cudaGraphAddDependencies, cudaGraphAddDependencies_v2)
RENAME(cudaGraphAddNode, cudaGraphAddNode_v2)
RENAME(cudaGraphGetEdges, cudaGraphGetEdges_v2)
RENAME(cudaGraphNodeGetDependencies, cudaGraphNodeGetDependencies_v2)
RENAME(cudaGraphNodeGetDependentNodes, cudaGraphNodeGetDependentNodes_v2)
RENAME(cudaGraphRemoveDependencies, cudaGraphRemoveDependencies_v2)
RENAME(cudaMemAdvise, cudaMemAdvise_v2)
RENAME_TWINS(cudaMemPrefetchAsync, cudaMemPrefetchAsync_v2)
RENAME_TWINS(cudaSignalExternalSemaphoresAsync, cudaSignalExternalSemaphoresAsync_v2)
RENAME_TWINS(cudaStreamGetCaptureInfo, cudaStreamGetCaptureInfo_v3)
RENAME_TWINS(cudaStreamUpdateCaptureDependencies, cudaStreamUpdateCaptureDependencies_v2)
RENAME_TWINS(cudaWaitExternalSemaphoresAsync, cudaWaitExternalSemaphoresAsync_v2)

// Functions that it has only in another form. These symbols are not exported
RENAME(cudaCreateSurfaceObject, newer_create_surface)
RENAME(cudaCreateTextureObject, newer_create_texture)
RENAME(cudaGetDeviceProperties, newer_device_properties)
RENAME(cudaGetSurfaceObjectResourceDesc, newer_surface_resource)
RENAME(cudaGetTextureObjectResourceDesc, newer_texture_resource)
RENAME(cudaPointerGetAttributes, newer_pointer_attributes)
RENAME(cudaRuntimeGetVersion, newer_runtime_version)
RENAME_TWINS(__cudaLaunchKernel, newer_launch_handle)
RENAME_TWINS(cudaGetDriverEntryPoint, newer_entry_point)
RENAME_TWINS(cudaLaunchKernel, newer_launch)
RENAME_TWINS(cudaMemcpy3DBatchAsync, newer_copy_3d_batch)
RENAME_TWINS(cudaMemcpyBatchAsync, newer_copy_batch)
