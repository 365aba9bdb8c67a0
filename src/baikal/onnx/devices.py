"""The two ways in which an engine reaches a device. Both load PTX, copy memory and launch one CUDA graph.

By default the driver runs inside this process, which needs no C library, and so no compiler on a board. Under
`baikal run`, or on an NVIDIA GPU, the engine is a client of `libcuda` instead.
"""

import contextlib
import ctypes
import os
import weakref
from collections.abc import Callable, Iterable
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Protocol

import numpy as np

from baikal import api
from baikal.api.graph import Chain, Launch
from baikal.arch import units
from baikal.arch.config import Config
from baikal.arch.units import Units
from baikal.driver.protocol import SOCKET_VARIABLE, Kind
from baikal.host import devices
from baikal.onnx.errors import OnnxError

CUDA = "cuda"
"""The name of the device that `libcuda.so.1` leads to."""

Frame = Callable[[], list[api.Counters]]
"""Launches a graph and waits for it. It gives each kernel's counters, if the device has told them."""


class Device(Protocol):
    """What is made here is given back when `resources` is closed."""

    units: Units
    abandoned: list[contextlib.ExitStack]
    """The resources of engines that nothing refers to. A finaliser may run amid any call, so it only lists them."""

    def allocate(self, size_bytes: int, resources: contextlib.ExitStack) -> int: ...

    def write(self, address: int, data: bytes) -> None: ...

    def read(self, address: int, size_bytes: int) -> bytearray: ...

    def instantiate(self, ptx: bytes, launches: Iterable[Launch], resources: contextlib.ExitStack) -> Frame: ...


_open: weakref.WeakValueDictionary[object, Device] = weakref.WeakValueDictionary()


def open_device(kind: str | None, config: str | Config | None) -> Device:
    """Sessions share a device, since a board serves one driver at a time."""
    if kind is None and config is None and os.environ.get(SOCKET_VARIABLE):
        kind = CUDA
    shape = Config.parse(config) if isinstance(config, str) else config or devices.default_config()
    key = kind or devices.default_kind(), shape
    if (device := _open.get(key)) is None:
        device = _open[key] = CudaDevice() if kind == CUDA else OwnDevice(api.Device(*key))
    return device


class OwnDevice:
    def __init__(self, gpu: api.Device) -> None:
        self.gpu, self.units, self._driver = gpu, gpu.config.units, gpu._driver
        self.abandoned: list[contextlib.ExitStack] = []

    def allocate(self, size_bytes: int, resources: contextlib.ExitStack) -> int:
        with self._driver.working() as context:
            address = context.memory.allocate(size_bytes, Kind.DEVICE, 0)
        resources.callback(api.Buffer(self._driver, address, (size_bytes,), np.dtype(np.uint8)).free)
        return address

    def write(self, address: int, data: bytes) -> None:
        with self._driver.working():
            self._driver.upload(address, memoryview(data))
            self._driver.synchronize()

    def read(self, address: int, size_bytes: int) -> bytearray:
        with self._driver.working():
            return self._driver.download(address, size_bytes)

    def instantiate(self, ptx: bytes, launches: Iterable[Launch], resources: contextlib.ExitStack) -> Frame:
        chain = Chain(self.gpu.load_ptx(ptx), launches)
        resources.callback(chain.free)
        return chain.run


class CudaDevice:
    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise OnnxError(f"the device {CUDA} needs NVIDIA's driver, or `baikal run`: {error}") from None
        self._context, reported = c_void_p(), c_int()
        self._check("cuInit", 0)
        self._check("cuDevicePrimaryCtxRetain", byref(self._context), 0)
        # NVIDIA's driver refuses this attribute, and its GPUs run the PTX of every unit.
        refused = self._library.cuDeviceGetAttribute(byref(reported), units.ATTRIBUTE, 0)
        self.units = ~Units(0) if refused else Units(reported.value)
        self.abandoned: list[contextlib.ExitStack] = []

    def allocate(self, size_bytes: int, resources: contextlib.ExitStack) -> int:
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), c_size_t(size_bytes))
        resources.callback(self._call, "cuMemFree_v2", address)
        return address.value

    def write(self, address: int, data: bytes) -> None:
        self._call("cuMemcpyHtoD_v2", c_uint64(address), data, c_size_t(len(data)))

    def read(self, address: int, size_bytes: int) -> bytearray:
        data = ctypes.create_string_buffer(size_bytes)
        self._call("cuMemcpyDtoH_v2", data, c_uint64(address), c_size_t(size_bytes))
        return bytearray(data)

    def instantiate(self, ptx: bytes, launches: Iterable[Launch], resources: contextlib.ExitStack) -> Frame:
        module, stream, function, graph, executable = (c_void_p() for _ in range(5))
        self._call("cuModuleLoadData", byref(module), ptx)
        resources.callback(self._call, "cuModuleUnload", module)
        self._call("cuStreamCreate", byref(stream), 0)
        resources.callback(self._call, "cuStreamDestroy_v2", stream)
        self._call("cuStreamBeginCapture_v2", stream, 2)  # relaxed: other threads may go on as they like
        for symbol, blocks, threads, pointers in launches:
            self._call("cuModuleGetFunction", byref(function), module, symbol.encode())
            values = list(map(c_uint64, pointers))
            parameters = (c_void_p * len(values))(*map(ctypes.addressof, values))
            self._call("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, None)
        self._call("cuStreamEndCapture", stream, byref(graph))
        resources.callback(self._call, "cuGraphDestroy", graph)
        self._call("cuGraphInstantiateWithFlags", byref(executable), graph, c_uint64(0))
        resources.callback(self._call, "cuGraphExecDestroy", executable)

        def frame() -> list[api.Counters]:
            self._call("cuGraphLaunch", executable, stream)
            self._call("cuStreamSynchronize", stream)
            return []

        return frame

    def _call(self, name: str, *arguments: object) -> None:
        """In our context, whichever thread calls, and whatever context it has."""
        self._check("cuCtxPushCurrent_v2", self._context)
        try:
            self._check(name, *arguments)
        finally:
            self._library.cuCtxPopCurrent_v2(byref(c_void_p()))

    def _check(self, name: str, *arguments: object) -> None:
        if status := self._library[name](*arguments):
            error = c_char_p()
            self._library.cuGetErrorName(status, byref(error))
            raise OnnxError(f"{name} has failed with {error.value.decode() if error.value else status}")
