"""Joins each group of Dequantize, an operator and Quantize into one primitive on bytes.

    Quantize(Max(Add(Conv(Dequantize(x), weights), bias), 0))    becomes    IntConv(x)
    Quantize(Max(Add(Dequantize(a), Dequantize(b)), 0))          becomes    IntAdd(a, b)
    Quantize(MaxPool(Dequantize(x)))                             becomes    MaxPool(x)

A product with constant weights is a convolution without a window. Whatever matches nothing here stays in floats between
its Dequantize and Quantize, which gives the same results, and fusion still makes one kernel of it.
"""

import dataclasses
import math
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from baikal.onnx.compiler.graph import F16, F32, S8, S32, U8, VIEWS, Array, Graph, Value, Window
from baikal.onnx.compiler.operators.quantization import dequantize, quantize
from baikal.onnx.compiler.primitives import apply, cast, constant, make, multiply, reshape

_LARGEST_SUM = 1 << 30
_SCALES = (1e-30, 1e30)
_MOST_DIFFERING = 0.001
"""The share of all pairs of bytes whose sum in fixed point may differ from that in floats."""


class Coding(NamedTuple):
    """A byte stands for `(byte - zero) * scale`. Results are clamped to the bytes from `lowest` to `highest`."""

    scale: float
    zero: int
    lowest: int = 0
    highest: int = 255

    def encode(self, x: Any) -> Array:
        with np.errstate(over="ignore"):
            return (np.rint(np.float32(x) / np.float32(self.scale)) + self.zero).clip(self.lowest, self.highest)

    def __repr__(self) -> str:
        return f"(x - {self.zero}) * {self.scale:g}"


def coding_of(value: Value, op: str) -> Coding | None:
    """That of a Quantize or Dequantize which has one constant scale and zero point."""
    if value.op != op:
        return None
    scale, zero = value.inputs[1].scalar, value.inputs[2].scalar
    return Coding(scale, zero) if None not in (scale, zero) and _SCALES[0] < scale < _SCALES[1] else None


def join_quantized(graph: Graph) -> None:
    graph.rewrite(_unsigned)
    readers = graph.readers()
    shared: set[Value] = set()

    def rule(value: Value) -> Value | None:
        joined = _join(value, shared)
        if len(readers[value]) > 1:
            shared.add(joined or value)
        return joined

    graph.rewrite(rule)


def _unsigned(value: Value) -> Value | None:
    """Signed bytes with a zero point are the same numbers as unsigned ones with 128 more."""
    if value.dtype == S8 and (coding := coding_of(value, "Quantize")):
        return apply("Flip", quantize(value.inputs[0], value.inputs[1], constant(coding.zero + 128, S32), U8), dtype=S8)
    if (coding := coding_of(value, "Dequantize")) and (x := value.inputs[0]).dtype == S8:
        flipped = x.inputs[0] if x.op == "Flip" else apply("Flip", x, dtype=U8)
        return dequantize(flipped, value.inputs[1], constant(coding.zero + 128, S32))
    return None


def _bytes(value: Value) -> Coding | None:
    """The coding, if this is a Dequantize of bytes."""
    return coding_of(value, "Dequantize") if value.inputs and value.inputs[0].dtype == U8 else None


def _join(value: Value, shared: set[Value]) -> Value | None:
    """A value that is `shared` between readers cannot become part of one of them."""
    if value.op == "Add":
        a, b = value.inputs
        return _add_bias(a, b, shared) or _add_bias(b, a, shared)
    if value.dtype == U8 and (coding := coding_of(value, "Quantize")):
        return _requantize(value.inputs[0], coding, shared)
    if not value.inputs or not _bytes(first := value.inputs[0]):
        return None
    if value.op in ("Conv", "MatMul"):
        return _convolution(value) or _product_of_activations(value)
    if value.op in (*VIEWS, "Gather") or (value.op == "Pool" and value.options.reducer == "Greatest"):
        moved = dataclasses.replace(value, inputs=(first.inputs[0], *value.inputs[1:]), dtype=U8)
        return dequantize(moved, *(constant(each.scalar, each.dtype) for each in first.inputs[1:]))
    return None


def _convolution(value: Value) -> Value | None:
    """Needs constant weights that fit signed bytes, with one scale for each output channel."""
    (x, weights), coding = value.inputs, _bytes(value.inputs[0])
    if not weights.is_constant or weights.options.steps is None or (value.op == "MatMul" and value.rank > 2):
        return None
    steps = weights.options.steps.reshape(len(weights.array), -1)
    if (steps != steps[:, :1]).any() or not (steps[:, 0] > 0).all():
        return None
    whole = np.rint(weights.array.reshape(steps.shape) / steps)
    if not (whole.min() >= -128 and whole.max() <= 127 and 255 * np.abs(whole).sum(1).max() < _LARGEST_SUM):
        return None
    assert coding
    return make(
        "IntConv",
        [x.inputs[0]],
        value.shape,
        F32,
        window=getattr(value.options, "window", Window()),
        groups=getattr(value.options, "groups", 1),
        zero=coding.zero,
        weights=whole.astype(S8).reshape(weights.shape),
        scales=steps[:, 0].astype(np.float64) * coding.scale,
        biases=np.zeros(len(steps)),
        result=None,
    )


def _product_of_activations(value: Value) -> Value | None:
    """Attention's. Bytes less their zero point are exact as halves, so the f16 matrix unit can multiply them."""
    codings = [coding for each in value.inputs if (coding := _bytes(each))]
    if value.op != "MatMul" or len(codings) < 2:
        return None
    a, b = (cast(apply("Sub", cast(x.inputs[0], S32), each.zero), F16) for x, each in zip(value.inputs, codings))
    return apply("Mul", multiply(a, b), codings[0].scale * codings[1].scale)


def _add_bias(sums: Value, bias: Value, shared: set[Value]) -> Value | None:
    if sums.op != "IntConv" or sums in shared or sums.dtype != F32 or not bias.is_constant:
        return None
    by_channel = (1, sums.shape[1], *[1] * (sums.rank - 2))
    if np.broadcast_shapes(bias.shape, by_channel) != by_channel or not np.isfinite(bias.array).all():
        return None
    return _changed(sums, biases=sums.options.biases + np.broadcast_to(bias.array, by_channel).ravel())


def _requantize(x: Value, coding: Coding, shared: set[Value]) -> Value | None:
    """`Quantize(x)`. A clamp before it becomes part of its own."""
    shape = x.shape
    if _bytes(x) == coding:
        return reshape(x.inputs[0], shape) if x.inputs[0].size == x.size else None
    while x not in shared:
        bound = x.inputs[1].scalar if x.op in ("Max", "Min") and x.inputs[0].shape == x.shape else None
        if bound is not None and not math.isnan(bound):
            byte = int(coding.encode(bound))
            coding = coding._replace(lowest=byte) if x.op == "Max" else coding._replace(highest=byte)
        elif x.op == "IntConv":
            return reshape(dataclasses.replace(_changed(x, result=coding), dtype=U8), shape)
        elif x.op == "Add":
            return reshape(total, shape) if (total := _addition(x, coding)) else None
        elif x.op != "Reshape":
            break
        x = x.inputs[0]
    return None


def _addition(add: Value, result: Coding) -> Value | None:
    """In fixed point, if that nearly always agrees with floats. It rounds ties up, so scales that make many fail."""
    a, b = map(_bytes, add.inputs)
    if not a or not b:
        return None
    shift = 30 - math.ceil(math.log2(256 * (1 + (a.scale + b.scale) / result.scale)))
    if shift < 16:
        return None
    a_factor, b_factor = (round(each.scale / result.scale * 2**shift) for each in (a, b))
    offset = (2 * result.zero + 1 << shift - 1) - a.zero * a_factor - b.zero * b_factor

    x, y = np.ogrid[:256, :256]
    ours = (x * a_factor + y * b_factor + offset >> shift).clip(result.lowest, result.highest)
    theirs = result.encode((x - a.zero).astype(F32) * a.scale + (y - b.zero).astype(F32) * b.scale)
    if np.mean(ours != theirs) > _MOST_DIFFERING:
        return None
    numbers = (constant(each, S32) for each in (a_factor, b_factor, offset, shift, result.lowest, result.highest))
    return make("IntAdd", [*(each.inputs[0] for each in add.inputs), *numbers], add.shape, U8)


def _changed(value: Value, **options: Any) -> Value:
    return dataclasses.replace(value, options=SimpleNamespace(**vars(value.options) | options))
