"""The measurements behind the manual's cycles and areas. Each gives one part of `recorded.json`, as plain JSON."""

import dataclasses
import importlib.resources
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from baikal.benchmarks import cublas, suite
from baikal.errors import BaikalError
from baikal.tools.cells import RESOURCES
from baikal.tools.report import Report

ROOT = suite.FOLDER.parent
PRESETS = ("kv260", suite.WIDE, "kcu116", "trigger", "kd240")
NETWORKS = {
    "resnet18": ("cat.png", "--calibrate", "samples"),
    "mobilenet_v2": ("cat.png", "--calibrate", "samples"),
    "minilm": ("tokens.npz", "--precision", "f16"),
}
"""For each model that `tests.onnx.networks` writes, the rest of its `baikal onnx run`."""
_SCALE = {
    "lanes": ("sgemm_tiled", "kv260,lanes=32"),
    "sms": ("sgemm_tiled", "kv260,sms=2"),
    "small": ("vector_add", "kv260", "200000"),
    "large": ("vector_add", "kv260", "2000000"),
    "like_vortex": ("sgemm_naive", "kv260,warps=8,reserve_warps=0,l1_bytes=16384"),
}
SM = "sm_*"
BLOCKS = {
    "Arithmetic pipe": f"{SM}.pipeline.execute",
    "INT8 matrix unit": f"{SM}.pipeline.side_port.int8_matrix",
    "f16 matrix unit": f"{SM}.pipeline.side_port.f16_matrix",
    "f64 unit": f"{SM}.pipeline.side_port.f64",
    "Quarter-rate units": f"{SM}.pipeline.side_port.quarter",
    "Load/store unit": f"{SM}.memory_pipe",
}
"""The parts of an SM whose areas are recorded."""
OTHER_BLOCKS = {
    "ports": "port_*",
    "counters": "counters",
    "pcie": "pcie",
    "slots": "slots",
    "core": "slots.slot_*.core",
}
"""The blocks outside it whose areas the design pages quote."""
SLOT_SAMPLES = ("dense", "classifier", "regressor", "cnn")
TRANSFER_BYTES = [64 << 2 * n for n in range(6)]
"""The sizes that transfers.cu goes through."""


def benchmarks(config: str, memory: str) -> list[dict[str, Any]]:
    options = ["--device", "rtl", "--config", config, "--memory", memory]
    figures = (each for name in suite.BENCHMARKS for each in suite.measure(name, options, wide=config == suite.WIDE))
    return list(map(dataclasses.asdict, figures))


def second_kernels() -> dict[str, int]:
    return {path.stem: cublas.cycles(f"second/{path.stem}") for path in sorted(suite.FOLDER.glob("second/*.cu"))}


def scale() -> dict[str, int]:
    return {
        key: suite.METRICS["kernel"](name, suite.operations_of(name, ["--config", config], arguments))
        for key, (name, config, *arguments) in _SCALE.items()
    }


def libraries() -> dict[str, int]:
    found = {"cufft": cublas.cycles("cufft")}
    for kind, (_, shape) in cublas.PRODUCTS.items():
        found[kind] = cublas.cycles("cublas", kind, *shape)
        found[f"{kind}_ragged"] = cublas.cycles("cublas", kind, *cublas.RAGGED)
    return found | {call: cublas.cycles("cublas", call, *shape) for call, (shape, _) in cublas.STREAMS.items()}


def resnet18(config: str) -> list[list[Any]]:
    """The example's layers, and last the frame: a name, cycles and warp instructions. Its logits must be exact."""
    options = ("--device", "rtl", "--config", config, "--check", "--cycles")
    printed = _python("examples.resnet18", importlib.resources.files("skimage.data") / "chelsea.png", *options)
    return _rows(r"(\S+) +([\d,]+) +([\d,]+)", printed)


def network(name: str) -> list[list[Any]]:
    """The engine's layers, and last the frame: a name, a kernel, cycles and the floor."""
    with tempfile.TemporaryDirectory(prefix="baikal-") as folder:
        _python("tests.onnx.networks", folder)
        options = (*NETWORKS[name], "--device", "rtl", "--cycles")
        printed = _python("baikal", "onnx", "run", f"{name}.onnx", *options, folder=Path(folder))
    return _rows(r"(\S+)  +(.*?) +([\d,]+) +([\d,]+) +\d+%", printed)


def transfers() -> list[list[int]]:
    """On `pcie-sim`: bytes, and the cycles of a copy in, a kernel on that, one on the host's memory, a copy out."""
    operations = suite.operations_of("transfers", ["--device", "pcie-sim"])
    cycles = [each["end"] - each["start"] for each in operations if each["kind"] in ("copy", "kernel")]
    rounds = cycles[4:-1]  # without the round that warms the caches, and the copy of the sum
    return [[size, *rounds[4 * n : 4 * n + 4]] for n, size in enumerate(TRANSFER_BYTES)]


def trigger() -> list[list[Any]]:
    """The example's batches: events, and microseconds with the network in the slot and with it as a kernel."""
    printed = _python("baikal", "run", "--device", "rtl", "--config", "trigger", "examples/trigger/trigger.cu")
    rows = re.findall(r"batch of +(\d+): +([\d.]+) us with the network in the slot, +([\d.]+) us", printed)
    return [[int(events), float(slot), float(kernel)] for events, slot, kernel in rows]


def area(config: str) -> dict[str, Any]:
    report = _synth("--config", config)
    totals = {key: getattr(report, key) for key in (*RESOURCES, "lut_levels", "ns", "paths_over_4_ns")}
    names = (name for name in (SM, *BLOCKS.values(), *OTHER_BLOCKS.values()) if name in report.blocks)
    return totals | {"blocks": {name: [report.blocks[name][key] for key in RESOURCES] for name in names}}


def slot_samples() -> list[list[Any]]:
    reports = {name: _synth("--core", name) for name in SLOT_SAMPLES}
    return [[name, report.lut, report.ff, report.dsp, report.lut_levels] for name, report in reports.items()]


def _synth(*options: str) -> Report:
    with tempfile.TemporaryDirectory(prefix="baikal-") as folder:
        _python("baikal", "synth", *options, "--json", path := Path(folder, "area.json"))
        return Report.from_json(path.read_text())


def _python(module: str, *arguments: object, folder: Path = ROOT) -> str:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    result = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode:
        raise BaikalError(f"{module} failed:\n{result.stdout}{result.stderr}".rstrip())
    return result.stdout


def _rows(pattern: str, printed: str) -> list[list[Any]]:
    """The lines of a table whose last two groups are numbers."""
    rows = re.findall(f"^{pattern}$", printed, re.MULTILINE)
    return [[*row[:-2], *(int(number.replace(",", "")) for number in row[-2:])] for row in rows]


PARTS: dict[str, Callable[[], Any]] = {
    "reference": partial(benchmarks, "kv260", "reference"),
    "kria": partial(benchmarks, "kv260", "kria"),
    "wide": partial(benchmarks, suite.WIDE, "reference"),
    "second": second_kernels,
    "scale": scale,
    "libraries": libraries,
    "resnet18": partial(resnet18, "kv260"),
    "resnet18-wide": partial(resnet18, suite.WIDE),
    "transfers": transfers,
    "trigger": trigger,
    "slot-samples": slot_samples,
    **{f"onnx-{name}": partial(network, name) for name in NETWORKS},
    **{f"area-{config}": partial(area, config) for config in PRESETS},
}
