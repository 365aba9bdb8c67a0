"""SAXPY through the driver API of cuda-bindings, with a kernel that NVRTC compiles at run time.

pip install cuda-bindings nvidia-cuda-nvrtc numpy
baikal run python examples/cuda_bindings_saxpy.py
"""

import ctypes
import sys

import numpy as np
from cuda.bindings import driver, nvrtc

COUNT, THREADS, FACTOR = 4000, 128, 2.5
SOURCE = b"""
extern "C" __global__ void saxpy(int count, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] += a * x[i];
}
"""


def check(returned):
    """Every call returns its status, and then its result if it has one."""
    status, *results = returned
    if status.value:
        sys.exit(status.name)
    return results[0] if results else None


def compile_for(device):
    names = driver.CUdevice_attribute
    major = check(driver.cuDeviceGetAttribute(names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device))
    minor = check(driver.cuDeviceGetAttribute(names.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device))
    program = check(nvrtc.nvrtcCreateProgram(SOURCE, b"saxpy.cu", 0, [], []))
    check(nvrtc.nvrtcCompileProgram(program, 1, [f"-arch=sm_{major}{minor}".encode()]))
    cubin = bytes(check(nvrtc.nvrtcGetCUBINSize(program)))
    check(nvrtc.nvrtcGetCUBIN(program, cubin))
    return cubin


def to_device(array, stream):
    address = check(driver.cuMemAlloc(array.nbytes))
    check(driver.cuMemcpyHtoDAsync(address, array, array.nbytes, stream))
    return int(address)


def main():
    check(driver.cuInit(0))
    device = check(driver.cuDeviceGet(0))
    check(driver.cuCtxSetCurrent(check(driver.cuDevicePrimaryCtxRetain(device))))
    module = check(driver.cuModuleLoadData(compile_for(device)))
    saxpy, stream = check(driver.cuModuleGetFunction(module, b"saxpy")), check(driver.cuStreamCreate(0))

    x, y = np.random.default_rng(1).integers(-1000, 1000, (2, COUNT)).astype(np.float32)
    values = (COUNT, FACTOR, to_device(x, stream), to_device(y, stream))
    types = (ctypes.c_int, ctypes.c_float, ctypes.c_void_p, ctypes.c_void_p)
    check(driver.cuLaunchKernel(saxpy, -(-COUNT // THREADS), 1, 1, THREADS, 1, 1, 0, stream, (values, types), 0))
    result = np.empty_like(y)
    check(driver.cuMemcpyDtoHAsync(result, values[-1], result.nbytes, stream))
    check(driver.cuStreamSynchronize(stream))

    right = np.count_nonzero(result == FACTOR * x + y)
    print(f"{'PASS' if right == COUNT else 'FAIL'}: {right} of {COUNT} values are right")
    return int(right != COUNT)


if __name__ == "__main__":
    sys.exit(main())
