"""What `baikal onnx run` prints: the outputs, and each layer's cycles beside its floor."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baikal.api import Counters
from baikal.arch.config import Config
from baikal.arch.units import Units
from baikal.driver.profiling.figures import REFERENCE_PEAK_BYTES
from baikal.onnx.engine import Layer
from baikal.onnx.errors import dimensions, printable

_SHOWN = 5
_NAME_COLUMNS = 48
_SMALL_INT8_RATES = {4: 16, 8: 64, 16: 256, 32: 512}
"""By the number of lanes."""


def output(name: str, array: NDArray[Any]) -> str:
    """A long row of scores shows its greatest, as a classifier's user wants. Anything else shows its first elements."""
    heading, flat = f"{printable(name)}: {array.dtype} {dimensions(array.shape)}", array.ravel()
    if array.dtype.kind == "f" and array.size > _SHOWN and array.size == max(array.shape):
        best = np.argsort(-flat, kind="stable")[:_SHOWN]
        return f"{heading}, greatest: {', '.join(f'[{place}] {flat[place]:.4g}' for place in best)}"
    first = [f"{each:.4g}" if array.dtype.kind == "f" else str(each) for each in flat[:_SHOWN]]
    return f"{heading}: {', '.join(first + ['...'] * (array.size > _SHOWN))}"


def floor(layer: Layer, config: Config) -> int:
    """The fewest cycles that it could take: its bytes at the memory's rate, or its multiply-adds at their unit's."""
    rate = _products_a_cycle(layer.product_type, config) * config.sms
    return math.ceil(max(layer.moved_bytes / REFERENCE_PEAK_BYTES, layer.products / rate))


def _products_a_cycle(product_type: str, config: Config) -> int:
    if product_type == "float16" and config.units & Units.F16_MATRIX:
        return 64
    if product_type != "int8":
        return config.lanes
    if config.units & Units.WIDE_INT8_MATRIX:
        return 1024
    return _SMALL_INT8_RATES[config.lanes] if config.units & Units.INT8_MATRIX else 4 * config.lanes


def frame_cycles(counters: Sequence[Counters]) -> int:
    """From the first kernel's start to the last one's end."""
    return counters[-1].end - counters[0].start if counters else 0


def cycles(layers: Sequence[Layer], counters: Sequence[Counters], config: Config) -> str:
    rows = [
        (_short(layer.name), layer.kind, each.cycles, floor(layer, config)) for layer, each in zip(layers, counters)
    ]
    rows.append(("frame", "", frame_cycles(counters), sum(row[3] for row in rows)))
    width = max(len(row[0]) for row in rows)
    lines = [f"{'layer':{width}}  {'kernel':16}{'cycles':>13}{'floor':>13}{'share':>7}"]
    lines += [
        f"{name:{width}}  {kind:16}{taken:13,}{least:13,}{least / max(taken, 1):7.0%}"
        for name, kind, taken, least in rows
    ]
    return "\n".join(lines)


def _short(name: str) -> str:
    name = printable(name)
    return name if len(name) <= _NAME_COLUMNS else f"...{name[3 - _NAME_COLUMNS :]}"
