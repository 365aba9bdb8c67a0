"""Convolutions and pools, in any number of dimensions."""

import dataclasses
import functools
import math

import numpy as np

from baikal.onnx.compiler.graph import Shape, Value, Window
from baikal.onnx.compiler.operators.table import Node, operator
from baikal.onnx.compiler.primitives import (
    along,
    apply,
    constant,
    convolve,
    cut,
    pick,
    pool,
    reshape,
    transpose,
    widened,
)

MOST_SPAN = 1 << 22


@operator("Conv")
def _conv(node: Node) -> Value:
    x, weights, groups = node[0], node[1], node.get("group", 1)
    if groups < 1 or weights.shape[1] * groups != x.shape[1] or weights.shape[0] % groups:
        raise ValueError(f"weights of {list(weights.shape)} in {groups} groups do not fit {x.shape[1]} channels")
    return _with_bias(node, convolve(x, weights, _window(node, weights.shape[2:]), groups))


@operator("ConvTranspose")
def _conv_transpose(node: Node) -> Value:
    """A convolution with the mirrored weights, of the input with zeros between its elements."""
    x, weights, groups = node[0], node[1], node.get("group", 1)
    (channels, group_outputs), sizes = weights.shape[:2], weights.shape[2:]
    if groups < 1 or channels != x.shape[1] or channels % groups:
        raise ValueError(f"weights of {list(weights.shape)} in {groups} groups do not fit {x.shape[1]} channels")
    window, count, padding = _stated(node, sizes), len(sizes), node.get("auto_pad", "NOTSET")
    wanted, extras, outputs = node.get("output_shape", ())[-count:], node.get("output_padding", [0] * count), []
    for n, (size, stride) in enumerate(zip(node[0].shape[2:], window.strides)):
        span = (sizes[n] - 1) * window.dilations[n]
        full = (size - 1) * stride + span + 1 + extras[n]
        if wanted or padding.startswith("SAME"):
            length = wanted[n] if wanted else size * stride
            before = max(full - length + (padding != "SAME_UPPER"), 0) // 2
        else:
            before, length = window.before[n], full - window.before[n] - window.after[n]
        source, between = np.divmod(np.arange(length + span) + before - span, stride)
        x = pick(x, 2 + n, source.clip(0, size - 1), (between == 0) & (source >= 0) & (source < size))
        weights = cut(weights, 2 + n, range(sizes[n])[::-1])
        outputs.append(length)
    weights = reshape(weights, (groups, channels // groups, group_outputs, math.prod(sizes)))
    weights = reshape(transpose(weights, (0, 2, 1, 3)), (groups * group_outputs, channels // groups, *sizes))
    plain = Window(sizes, (1,) * count, window.dilations, (0,) * count, (0,) * count, tuple(outputs))
    return _with_bias(node, convolve(x, weights, plain, groups))


def _with_bias(node: Node, result: Value) -> Value:
    if not (bias := node.optional(2)):
        return result
    if bias.size != result.shape[1]:
        raise ValueError(f"a bias of {bias.size} does not fit {result.shape[1]} channels")
    return apply("Add", result, along(widened(bias), 1, result.rank))


@operator("MaxPool")
def _max_pool(node: Node) -> list[Value]:
    x, window = node[0], _window(node, tuple(node.get("kernel_shape")))
    strides = [math.prod(x.shape[axis + 1 :]) for axis in range(x.rank)]
    if node.get("storage_order"):
        strides[2:] = [math.prod(x.shape[2:axis]) for axis in range(2, x.rank)]
    return [pool(x, "Greatest", window), pool(x, "FirstGreatest", window, place_strides=tuple(strides))]


@operator("AveragePool")
def _average_pool(node: Node) -> Value:
    x, window = widened(node[0]), _window(node, tuple(node.get("kernel_shape")))
    counts = []
    for n, size in enumerate(x.shape[2:]):
        starts = np.arange(window.outputs[n]) * window.strides[n] - window.before[n]
        taps, step = window.sizes[n], window.dilations[n]
        low, high = (-window.before[n], size + window.after[n]) if node.get("count_include_pad") else (0, size)
        if node.get("count_include_pad") and step > 1 and starts[-1] + (taps - 1) * step >= high:
            # ONNX's reference counts what lies beyond the padding, and ONNX Runtime does not.
            raise NotImplementedError("count_include_pad for a dilated window that ceil_mode lets overhang")
        below_low, below_high = (((edge - starts + step - 1) // step).clip(0, taps) for edge in (low, high))
        counts.append(below_high - below_low)
    shares = 1 / functools.reduce(np.multiply.outer, counts).clip(1)
    return apply("Mul", pool(x, "Sum", window), constant(shares, x.dtype))


def _stated(node: Node, sizes: Shape) -> Window:
    """What the attributes say, before `auto_pad`."""
    count = node[0].rank - 2
    strides, dilations = (tuple(node.get(name, [1] * count)) for name in ("strides", "dilations"))
    pads = tuple(node.get("pads", [0] * 2 * count))
    if {len(sizes), len(strides), len(dilations), len(pads) / 2} != {count} or min(sizes + strides + dilations) < 1:
        raise ValueError(f"its window, strides, dilations and pads do not fit an input of {count + 2} dimensions")
    if min(pads) < 0 or tuple(node.get("kernel_shape", sizes)) != sizes:
        raise ValueError("its pads are negative, or its kernel_shape is not that of its weights")
    if max(*strides, *pads, *(size * step for size, step in zip(sizes, dilations))) > MOST_SPAN:
        raise NotImplementedError(f"a window, stride or padding of over {MOST_SPAN:,} elements along an axis")
    return Window(sizes, strides, dilations, pads[:count], pads[count:])


def _window(node: Node, sizes: Shape) -> Window:
    stated, padding, axes = _stated(node, sizes), node.get("auto_pad", "NOTSET"), []
    for n, (size, stride) in enumerate(zip(node[0].shape[2:], stated.strides)):
        span, before, after = (sizes[n] - 1) * stated.dilations[n] + 1, stated.before[n], stated.after[n]
        if padding in ("SAME_UPPER", "SAME_LOWER"):
            total = max((size - 1) // stride * stride + span - size, 0)
            before = (total + (padding == "SAME_LOWER")) // 2
            after = total - before
        outputs, rest = divmod(before + size + after - span + stride, stride)
        if rest and node.get("ceil_mode") and outputs * stride < before + size:
            outputs += 1
        if outputs < 1:
            raise ValueError(f"a window of {span} does not fit an axis of {size} with its padding")
        axes.append((before, after, outputs))
    befores, afters, counts = zip(*axes)
    return dataclasses.replace(stated, before=befores, after=afters, outputs=counts)
