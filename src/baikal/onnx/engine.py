"""An engine: a compiled model, and the file that holds it.

The file has a fixed header, a description in JSON, the PTX and the weights. Nothing in it is an address: all places are
offsets into one allocation, which begins with the weights.
"""

import dataclasses
import json
import math
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from baikal.arch.units import Units
from baikal.onnx.errors import OnnxError, printable, quoted
from baikal.support import files

MAGIC = b"\x89BAIKAL\n"
VERSION = 1
HEADER = struct.Struct("<8sIIQQQ")
"""The magic, the version, a CRC-32 of the three parts, and their sizes."""
_DTYPES = {np.dtype(code).name for code in f"?{np.typecodes['AllInteger']}efd"}
_MOST_THREADS = 1024


@dataclass(frozen=True)
class Port:
    """An input or an output, which lies in memory by rows."""

    name: str
    dtype: str
    shape: list[int]
    offset: int

    @property
    def size_bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class Layer:
    """One node of the CUDA graph. Its kernel's parameters are all pointers."""

    name: str
    """That of the model's node which it mainly computes."""
    kind: str
    kernel: str
    blocks: int
    threads: int
    offsets: list[int]
    moved_bytes: int
    """What it must read and write at least once."""
    products: int
    product_type: str
    """The type of the factors of its multiply-adds."""


@dataclass(frozen=True)
class Fill:
    """Memory that is set once, and keeps that value wherever no kernel writes: the border around an image."""

    offset: int
    size_bytes: int
    byte: int


@dataclass(frozen=True)
class Engine:
    inputs: list[Port]
    outputs: list[Port]
    layers: list[Layer]
    fills: list[Fill]
    memory_bytes: int
    status_offset: int
    """Of a word in which a kernel leaves `n + 1` to report `complaints[n]`."""
    complaints: list[str]
    units: int
    """The optional `Units` for which its kernels were chosen."""
    ptx: bytes = dataclasses.field(repr=False)
    weights: bytes = dataclasses.field(repr=False)

    def check_units(self, present: Units) -> None:
        if lacking := self.units & ~int(present):
            bits = (1 << bit for bit in range(lacking.bit_length()) if lacking >> bit & 1)
            names = " and ".join(Units(bit).name or f"unit {bit:#x}" for bit in bits)
            raise OnnxError(
                f"the engine was built for {names}, which the device lacks; "
                "compile the model again with the device's --config"
            )

    def write(self, path: Path) -> None:
        description = {key: value for key, value in dataclasses.asdict(self).items() if not isinstance(value, bytes)}
        parts = [json.dumps(description).encode(), self.ptx, self.weights]
        body = b"".join(parts)
        files.write(path, HEADER.pack(MAGIC, VERSION, zlib.crc32(body), *map(len, parts)) + body)


def is_engine(path: Path) -> bool:
    """By its first bytes. An engine that is cut off within those still counts."""
    with path.open("rb") as file:
        start = file.read(len(MAGIC))
    return MAGIC.startswith(start) if start else path.suffix.lower() == ".engine"


def read(path: Path) -> Engine:
    data = path.read_bytes()
    if not MAGIC.startswith(data[: len(MAGIC)]):
        raise OnnxError(f"{path} is not an engine that `baikal onnx compile` has written")
    if len(data) < HEADER.size:
        raise OnnxError(f"the engine {path} is truncated: it has only {len(data)} bytes")
    _, version, checksum, *sizes = HEADER.unpack_from(data)
    if version != VERSION:
        raise OnnxError(f"the engine {path} has version {version}, and this Baikal reads {VERSION}; compile it again")
    body = memoryview(data)[HEADER.size :]
    if len(body) < sum(sizes):
        raise OnnxError(f"the engine {path} is truncated: it has {len(data):,} of {HEADER.size + sum(sizes):,} bytes")
    if len(body) > sum(sizes) or zlib.crc32(body) != checksum:
        raise OnnxError(f"the engine {path} is damaged: its checksum is wrong")
    ptx_start, weights_start = sizes[0], sizes[0] + sizes[1]
    try:
        description = json.loads(bytes(body[:ptx_start]))
        parts = {"ptx": bytes(body[ptx_start:weights_start]), "weights": bytes(body[weights_start:])}
        engine: Engine = _typed(Engine, description | parts, "it")
        _check(engine)
    except (ValueError, TypeError, RecursionError) as error:
        raise OnnxError(f"the engine {path} has a damaged description: {printable(str(error))}") from None
    return engine


def _typed(kind: Any, value: Any, name: str) -> Any:
    """`value`, from JSON, as the `kind` with which a field is annotated. Every number here is a size or a count."""
    if dataclasses.is_dataclass(kind) and isinstance(kind, type) and type(value) is dict:
        kinds = get_type_hints(kind)
        if differing := sorted(kinds.keys() ^ value.keys()):
            raise ValueError(f"the field {differing[0]} is missing or unknown")
        return kind(**{key: _typed(each, value[key], key) for key, each in kinds.items()})
    if get_origin(kind) is list and type(value) is list:
        return [_typed(get_args(kind)[0], each, name) for each in value]
    if type(value) is not kind or (kind is int and not 0 <= value < 1 << 63):
        raise ValueError(f"{name} has a value of the wrong kind")
    return value


def _check(engine: Engine) -> None:
    """The checksum shows only that the file is as it was written, which may have been by another program."""
    ports = [*engine.inputs, *engine.outputs]
    for port in ports:
        if port.dtype not in _DTYPES:
            raise ValueError(f"{quoted(port.name)} has an unknown type")
        np.broadcast_to(np.zeros((), port.dtype), port.shape)  # refuses a shape that no array can have
    if len({port.name for port in engine.inputs}) < len(engine.inputs):
        raise ValueError("two inputs have one name")
    for layer in engine.layers:
        if not (layer.kernel.isidentifier() and 0 < layer.blocks < 1 << 31 and 0 < layer.threads <= _MOST_THREADS):
            raise ValueError(f"the layer {quoted(layer.name)} cannot be launched")
    if any(fill.byte > 0xFF for fill in engine.fills):
        raise ValueError("a fill's value is no byte")
    ends = [len(engine.weights), engine.status_offset + 4, *(end for each in engine.layers for end in each.offsets)]
    ends += [port.offset + port.size_bytes for port in ports] + [fill.offset + fill.size_bytes for fill in engine.fills]
    if max(ends) > engine.memory_bytes:
        raise ValueError("a place lies outside its memory")
