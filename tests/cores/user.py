"""A program that uses two slots, with the cores of cocotb_tests/slot, through the Python call."""

import ctypes
import random

from baikal.cuda import slot
from baikal.errors import BaikalError
from cocotb_tests.slot.bench import mixed, summed

EVENTS = 300
cuda = slot.runtime()


def call(name, *arguments):
    assert not getattr(cuda, name)(*arguments), name


def made(name, *arguments):
    handle = ctypes.c_void_p()
    call(name, ctypes.byref(handle), *arguments)
    return handle


def managed(contents):
    address = made("cudaMallocManaged", ctypes.c_size_t(len(contents)), 1).value
    ctypes.memmove(address, contents, len(contents))
    return address


def run_chain_as_a_graph():
    events = [(random.randbytes(16), random.randbytes(32)) for _ in range(EVENTS)]
    narrow, wide = (managed(b"".join(column)) for column in zip(*events))
    results, stream, graph = managed(bytes(32 * EVENTS)), made("cudaStreamCreate"), ctypes.c_void_p()
    call("cudaStreamBeginCapture", stream, 0)
    slot.launch([(narrow, 16), (wide, 32)], (results, 32), EVENTS, chained=1, stream=stream.value)
    call("cudaStreamEndCapture", stream, ctypes.byref(graph))
    call("cudaGraphLaunch", made("cudaGraphInstantiate", graph, ctypes.c_ulonglong(0)), stream)
    call("cudaDeviceSynchronize")
    print("chain", ctypes.string_at(results, 32 * EVENTS) == b"".join(summed(mixed(*event)) for event in events))


run_chain_as_a_graph()
ones, results = (managed(b"\xff" * 64), 32), (managed(bytes(64)), 32)
for wrong in (
    dict(slot=2),
    dict(slot=0),
    dict(events=3),
    dict(inputs=[(ones[0], 16)]),
    dict(inputs=[(ones[0] + 8, 32)]),
    dict(inputs=[(16, 32)]),
    dict(results=ones),
):
    try:
        slot.launch(**dict(inputs=[ones], results=results, events=1, slot=1) | wrong)
    except BaikalError as error:
        print(error)
slot.launch([ones], results, 1, slot=1, timeout_cycles=2000)
print(cuda.cudaGetErrorName(cuda.cudaDeviceSynchronize()).decode())
call("cudaDeviceReset")
run_chain_as_a_graph()
