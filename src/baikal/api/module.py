"""Loaded code: its kernels and its variables."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from baikal import ptx
from baikal.api import signature
from baikal.api.arguments import Argument, Arguments
from baikal.api.buffer import Buffer
from baikal.api.driver import Counters, Driver
from baikal.api.errors import ArgumentError, CompileError
from baikal.driver.protocol import Kind
from baikal.driver.protocol.records import Dim3, LaunchArgs
from baikal.driver.service.session import Context
from baikal.ptx.syntax import Routine

Dimensions = int | Sequence[int]


class Module:
    """From `Device.load` and its like. It outlasts a fault or a reset, which give its variables their first values."""

    def __init__(self, driver: Driver, sources: Iterable[ptx.Source]) -> None:
        try:
            self._linked = ptx.link(sources)
        except ptx.PtxError as error:
            raise CompileError(str(error)) from None
        self._driver = driver
        self._context: Context | None = None
        self._functions: dict[str, int] = {}
        with driver.working():
            self._handle = self._loaded()

    @property
    def kernels(self) -> list[str]:
        """Their names, with their parameters if they are C++."""
        return [signature.names(symbol).whole for symbol in self._linked.kernels]

    def __getitem__(self, name: str) -> Kernel:
        """A kernel, by its symbol or by as much of its C++ name as tells it from the others."""
        symbol = _find("kernel", name, self._linked.kernels)
        routine, places = self._linked.entries[symbol].item, self._linked.kernels[symbol].parameters
        assert isinstance(routine, Routine)
        return Kernel(self, symbol, signature.parameters(symbol, routine.parameters, [each.offset for each in places]))

    def variable(self, name: str, dtype: DTypeLike = np.uint8) -> Buffer:
        """A `__device__`, `__constant__` or `__managed__` variable, as a row of `dtype`."""
        symbol, element = _find("variable", name, self._linked.variables), np.dtype(dtype)
        with self._driver.working() as context:
            address, size_bytes = context.modules.find_variable(self._loaded(), symbol.encode())
            if element.hasobject or not element.itemsize or size_bytes % element.itemsize:
                raise ArgumentError(f"the {size_bytes} bytes of {name} are not a row of {element}")
            return Buffer(self._driver, address, (size_bytes // element.itemsize,), element, holder=self)

    def _loaded(self) -> int:
        if (context := self._driver.context) is not self._context:
            self._handle = context.modules.add(self._linked)
            self._context, self._functions = context, {}
            weakref.finalize(self, self._driver.abandoned.append, (context, self._handle))
        return self._handle

    def _function(self, symbol: str) -> int:
        handle, modules = self._loaded(), self._driver.context.modules
        if symbol not in self._functions:
            self._functions[symbol] = function = modules.find_function(handle, symbol.encode(), 0).handle
            modules.functions[function].max_dynamic_bytes = self._driver.gpu.config.open_shared_bytes
        return self._functions[symbol]


class Kernel:
    """From `module[name]`. Calling it launches it, and waits for its end."""

    def __init__(self, module: Module, symbol: str, parameters: Sequence[signature.Parameter]) -> None:
        self.name = signature.names(symbol).qualified
        self._module, self._symbol, self._parameters = module, symbol, parameters

    def __call__(
        self,
        *arguments: Argument,
        grid: Dimensions = 1,
        block: Dimensions,
        shared_bytes: int = 0,
        cooperative: bool = False,
    ) -> Counters:
        """Arrays are copied to the device before, and back after. `shared_bytes` is the dynamic shared memory."""
        driver, given = self._module._driver, Arguments(self.name, self._parameters, arguments)
        shape = _shape("grid", grid), _shape("block", block), whole("shared_bytes", shared_bytes, least=0)
        with driver.working() as context:
            for argument in arguments:
                if isinstance(argument, Buffer):
                    argument.check(driver)
            function, addresses = self._module._function(self._symbol), []
            try:
                for span in given.spans:
                    addresses.append(context.memory.allocate(span.nbytes, Kind.DEVICE, 0))
                launch = context.launcher.describe(LaunchArgs(function, *shape, cooperative, given.pack(addresses)))
                for span, address in zip(given.spans, addresses):
                    driver.upload(address, span.contents())
                counters = driver.run(launch)
                given.update([driver.download(at, span.nbytes) for span, at in zip(given.spans, addresses)])
            finally:
                if not context.streams.owner.pending:  # else a reset follows
                    for address in addresses:
                        context.memory.free(address, Kind.DEVICE)
        return counters

    def __repr__(self) -> str:
        return f"<Kernel {self.name}({', '.join(parameter.type for parameter in self._parameters)})>"


def whole(what: str, value: int, *, least: int = 1) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise ArgumentError(f"{what} must be a whole number from {least} on, not {value!r}")
    return operator.index(value)


def _shape(what: str, dimensions: Dimensions) -> Dim3:
    sizes = [whole(what, size) for size in (dimensions if isinstance(dimensions, Sequence) else [dimensions])]
    if not 1 <= len(sizes) <= 3:
        raise ArgumentError(f"{what} must have 1 to 3 dimensions, not {len(sizes)}")
    x, y, z, *_ = *sizes, 1, 1
    return Dim3(x, y, z)


def _find(what: str, name: str, symbols: Iterable[str]) -> str:
    known = {symbol: signature.names(symbol) for symbol in symbols}
    for spellings in zip(*known.values()):
        found = [symbol for symbol, spelt in zip(known, spellings) if spelt == name]
        if len(found) == 1:
            return found[0]
        if found:
            raise ArgumentError(f"{name} may mean {' or '.join(known[symbol].whole for symbol in found)}")
    listed = ", ".join(names.whole for names in known.values())
    raise ArgumentError(f"the module has no {what} {name}; it has {listed or 'none'}")
