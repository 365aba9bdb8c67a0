"""An engine's file, from its loader to a frame and its report. Most inputs are descriptions, and get a checksum."""

import dataclasses
import json
import zlib

import numpy as np

from baikal.arch.config import Config
from baikal.errors import BaikalError
from baikal.onnx import engine, report
from baikal.onnx.runtime import Loaded
from tests.fuzz import mutations
from tests.fuzz.files import file_with

mutate = mutations.damaged_json

_CONFIG = Config.parse("kv260")
_PTX, _WEIGHTS = b".version 8.0", bytes(range(64))


class _Memory:
    """A device that runs nothing, and holds an engine to its own allocation."""

    units, abandoned = _CONFIG.units, []

    def allocate(self, size_bytes, resources):
        if size_bytes > 1 << 24:
            raise BaikalError("out of memory")
        self.size_bytes = size_bytes
        return 0

    def write(self, address, data):
        assert 0 <= address <= address + len(data) <= self.size_bytes

    def read(self, address, size_bytes):
        self.write(address, data := bytearray(size_bytes))
        return data

    def instantiate(self, ptx, launches, resources):
        for name, blocks, threads, pointers in launches:
            assert name.encode() and 0 < blocks < 1 << 31 and 0 < threads <= 1024
            assert all(0 <= pointer <= self.size_bytes for pointer in pointers)
        return list


def example(chance):
    def port(name):
        shape = [chance.randint(0, 4) for _ in range(chance.randrange(4))]
        return engine.Port(name, chance.choice(["float32", "int64", "uint8", "bool"]), shape, 64 * chance.randint(1, 9))

    layers = [engine.Layer("/conv", "gemm", f"kernel{n}", 2, 64, [0, 128], 512, 1000, "int8") for n in range(2)]
    made = engine.Engine(
        [port("x")], [port("y")], layers, [engine.Fill(64, 32, 128)], 2048, 60, ["an index is too large"], 1, b"", b""
    )
    fields = {name: value for name, value in dataclasses.asdict(made).items() if not isinstance(value, bytes)}
    description = json.dumps(fields).encode()
    return _sealed(description) if chance.random() < 0.1 else description


def accepts(data):
    with file_with(data if data.startswith(engine.MAGIC) else _sealed(data)) as path:
        try:
            loaded = Loaded(engine.read(path), _Memory())
        except BaikalError as error:
            assert str(error)
            return False
    feeds = {port.name: np.zeros(port.shape, port.dtype) for port in loaded.engine.inputs}
    for name, array in loaded.run(feeds).items():
        assert report.output(name, array).isprintable()
    return all(report.floor(layer, _CONFIG) >= 0 for layer in loaded.engine.layers)


def _sealed(description):
    parts = description, _PTX, _WEIGHTS
    body = b"".join(parts)
    return engine.HEADER.pack(engine.MAGIC, engine.VERSION, zlib.crc32(body), *map(len, parts)) + body
