"""Loads the libraries that its arguments name, each with RTLD_LOCAL, and passes memory from one API to the other."""

import ctypes
import sys

libraries = {name.partition(".")[0]: ctypes.CDLL(name, ctypes.RTLD_LOCAL) for name in sys.argv[1:]}
driver, runtime = libraries["libcuda"], libraries["libcudart"]
address, word = ctypes.c_void_p(), ctypes.c_uint()
size, count = ctypes.c_size_t(4), ctypes.c_size_t(1)
statuses = [
    runtime.cudaMalloc(ctypes.byref(address), size),
    driver.cuMemsetD32_v2(address, 1234, count),
    runtime.cudaMemcpy(ctypes.byref(word), address, size, 2),
    driver.cuMemFree_v2(address),
]
print(statuses, word.value, driver.cuGreenCtxDestroy(None))
