"""Compiles the engine once, and afterwards loads its machine code without so much as importing Numba.

Numba's own cache would cost every program most of a second, and notices a change only in the entry point's file.
"""

import ctypes
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import llvmlite
import numpy as np
from llvmlite import binding as llvm

from baikal import arch
from baikal.tools import cache

_Function = TypeVar("_Function", bound=Callable[..., Any])
_FUNCTIONS: list[Callable[..., Any]] = []
_ENTRY = "baikal_model"
_CONTRACTS = ("config", "faults", "isa", "modifiers", "sfu", "window")
"""The modules of `arch` whose values become part of the machine code."""


def compiled(function: _Function) -> _Function:
    """Marks a function that compiled code calls. Python can still call it."""
    _FUNCTIONS.append(function)
    return function


def array_at(address: int, count: int, dtype: np.dtype) -> np.ndarray:
    """The array that lies at an address of this process."""
    return np.frombuffer((ctypes.c_char * (count * dtype.itemsize)).from_address(address), dtype)


@functools.cache
def load(entry: Callable[[int], int]) -> Callable[[int], int]:
    """`entry` as machine code, which runs without the interpreter's lock."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(cpu, features, jit=True)
    contracts = (Path(arch.__file__).with_name(f"{name}.py") for name in _CONTRACTS)
    folder = cache.cached(
        "model",
        [Path(__file__).parent, *filter(Path.exists, contracts), llvmlite.__version__, cpu, features],
        lambda folder: (folder / "engine.o").write_bytes(machine.emit_object(_compile(entry))),
        doing="compiling the model",
    )
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    linker.add_object_file(str(folder / "engine.o"))
    linker.finalize_object()
    function: Any = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(linker.get_function_address(_ENTRY))
    function.linker = linker  # which owns the code
    return function


def _compile(entry: Callable[[int], int]) -> llvm.ModuleRef:
    import numba
    from numba import extending, types

    # Without reference counts and checks for division by zero, the code needs nothing of Numba's when it runs.
    options = {"_nrt": False, "error_model": "numpy", "forceinline": True}

    @extending.type_callable(array_at)
    def _type(_: Any) -> Any:
        return lambda address, count, dtype: types.Array(dtype.dtype, 1, "C")

    @extending.lower_builtin(array_at, types.Integer, types.Integer, types.DType)
    def _lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array = context.make_array(signature.return_type)(context, builder)
        size = context.get_constant(types.intp, context.get_abi_sizeof(array.data.type.pointee))
        data = builder.inttoptr(values[0], array.data.type)
        context.populate_array(array, data=data, shape=[values[1]], strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    for function in _FUNCTIONS:
        extending.register_jitable(**options)(function)
    callback = numba.cfunc(types.int64(types.int64), **options)(entry)
    module = llvm.parse_assembly(callback.inspect_llvm())
    module.get_function(callback.native_name).name = _ENTRY
    needed = [f.name for f in module.functions if f.is_declaration and f.name.lower().startswith(("numba", "nrt"))]
    if needed:
        raise RuntimeError(f"the engine must neither raise nor allocate, but it calls {', '.join(needed)}")
    return module
