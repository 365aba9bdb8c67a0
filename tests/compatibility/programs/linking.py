"""Links two sources with cuda-core, from each kind of input to what it takes for a cubin, and runs the result."""

import numpy as np
from cuda.core import (
    Device,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Linker,
    LinkerOptions,
    Program,
    ProgramOptions,
    launch,
)

CALLER = """
__device__ int triple(int);
extern "C" __global__ void fill(int *out) {
    int kept[48];
    for (int n = 0; n < 48; n++) kept[n] = ((volatile int *)out)[1];
    for (int n = 0; n < 48; n++) ((volatile int *)out)[0] = triple(kept[47 - n]);
}
"""
CALLEE = "__device__ int triple(int n) { return 3 * n; }"


def compiled(source, kind):
    options = ProgramOptions(arch="sm_87", relocatable_device_code=True, link_time_optimization=kind == "ltoir" or None)
    return Program(source, "c++", options).compile(kind)


device = Device()
device.set_current()
memory = LegacyPinnedMemoryResource().allocate(8)
values = np.from_dlpack(memory).view(np.int32)

for number, kinds in enumerate([("ptx", "ptx"), ("cubin", "cubin"), ("ltoir", "ltoir"), ("ltoir", "ptx")], 1):
    options = LinkerOptions(arch="sm_87", link_time_optimization="ltoir" in kinds or None, max_register_count=32)
    kernel = Linker(*map(compiled, (CALLER, CALLEE), kinds), options=options).link("cubin").get_kernel("fill")
    values[1] = number
    launch(device.default_stream, LaunchConfig(grid=1, block=1), kernel, memory)
    device.sync()
    print(*kinds, values[0], kernel.attributes.num_regs <= 32)

try:
    Linker(compiled(CALLER, "ptx"), options=LinkerOptions(arch="sm_87")).link("cubin")
except Exception as error:
    print("_Z6triplei" in str(error))
