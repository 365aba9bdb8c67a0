"""Operators that move elements without changing them."""

import itertools
import math

import numpy as np

from baikal.onnx.compiler.graph import Value
from baikal.onnx.compiler.operators.table import Node, from_start, operator
from baikal.onnx.compiler.primitives import apply, concat, constant, cut, expand, gather, pick, reshape, transpose


@operator("Reshape", static=(1,))
def _reshape(node: Node) -> Value:
    x, shape = node[0], node.numbers("shape", 1)
    if not node.get("allowzero"):
        shape = [size or x.shape[axis] for axis, size in enumerate(shape)]
    known = math.prod(size for size in shape if size != -1)
    return reshape(x, [x.size // max(known, 1) if size == -1 else size for size in shape])


@operator("Flatten")
def _flatten(node: Node) -> Value:
    x, axis = node[0], node.get("axis", 1)
    return reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@operator("Squeeze", static=(1,))
def _squeeze(node: Node) -> Value:
    x = node[0]
    axes = from_start(node.numbers("axes", 1), x.rank) or [axis for axis, size in enumerate(x.shape) if size == 1]
    return reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


@operator("Unsqueeze", static=(1,))
def _unsqueeze(node: Node) -> Value:
    axes, shape = node.numbers("axes", 1), list(node[0].shape)
    for axis in sorted(from_start(axes, len(shape) + len(axes))):
        shape.insert(axis, 1)
    return reshape(node[0], shape)


@operator("Transpose")
def _transpose(node: Node) -> Value:
    x = node[0]
    order = from_start(node.get("perm", range(x.rank)[::-1]), x.rank)
    if len(order) != x.rank:
        raise ValueError(f"perm is {order}, but the input has {x.rank} dimensions")
    return transpose(x, order)


@operator("Expand", static=(1,))
def _expand(node: Node) -> Value:
    return expand(node[0], tuple(node.numbers("shape", 1)))


@operator("Tile", static=(1,))
def _tile(node: Node) -> Value:
    pairs = list(zip(node.numbers("repeats", 1), node[0].shape, strict=True))
    single = reshape(node[0], [size for _, each in pairs for size in (1, each)])
    return reshape(expand(single, tuple(itertools.chain(*pairs))), map(math.prod, pairs))


@operator("Slice", static=(1, 2, 3, 4))
def _slice(node: Node) -> Value:
    x, starts, ends = node[0], node.numbers("starts", 1), node.numbers("ends", 2)
    axes, steps = node.numbers("axes", 3) or range(len(starts)), node.numbers("steps", 4) or [1] * len(starts)
    for axis, start, end, step in zip(from_start(axes, x.rank), starts, ends, steps, strict=True):
        size = x.shape[axis]
        x = cut(x, axis, range(size)[max(start, -size) : end : step])  # unlike Python, ONNX clamps a start to 0
    return x


@operator("Split", static=(1,))
def _split(node: Node) -> list[Value]:
    x, axis = node[0], node.axis(0)
    whole = range(x.shape[axis])
    sizes = node.numbers("split", 1) or [-(-len(whole) // node.output_count)] * node.output_count
    return [cut(x, axis, whole[start:end]) for start, end in itertools.pairwise([0, *itertools.accumulate(sizes)])]


@operator("Concat")
def _concat(node: Node) -> Value:
    return concat(node.operands, node.axis(1))


@operator("Gather")
def _gather(node: Node) -> Value:
    return gather(node[0], node[1], node.axis(0))


@operator("Pad", static=(1, 3))
def _pad(node: Node) -> Value:
    x, pads, mode = node[0], node.numbers("pads", 1), node.get("mode", "constant")
    if mode not in ("constant", "reflect", "edge", "wrap"):
        raise ValueError(f"the mode {mode!r} is unknown")
    given = node.optional(2)
    filler = reshape(given, ()) if given and given.size else constant(node.get("value", 0), x.dtype)
    axes = from_start(node.numbers("axes", 3) or range(x.rank), x.rank)
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        size, places = x.shape[axis], np.arange(-before, x.shape[axis] + after)
        if mode != "constant":
            if min(before, after) < -size:
                raise ValueError(f"its pads remove more than the {size} elements of an axis")
            kept = np.arange(max(-before, 0), size + min(after, 0))
            x = pick(x, axis, np.pad(kept, (max(before, 0), max(after, 0)), mode))
        elif size:
            x = pick(x, axis, places.clip(0, size - 1), (places >= 0) & (places < size), filler)
        else:
            x = expand(filler, (*x.shape[:axis], len(places), *x.shape[axis + 1 :]))
    return x


@operator("Trilu", static=(1,))
def _trilu(node: Node) -> Value:
    x, [diagonal] = node[0], node.numbers("k", 1) or [0]
    triangle = np.triu if node.get("upper", 1) else np.tril
    return apply("Where", constant(triangle(np.ones(x.shape[-2:], bool), diagonal)), x, 0)


@operator("DepthToSpace")
def _depth_to_space(node: Node) -> Value:
    (batch, depth, height, width), side = node[0].shape, node.get("blocksize")
    channels = depth // side**2
    if node.get("mode", "DCR") == "DCR":
        blocks = transpose(reshape(node[0], (batch, side, side, channels, height, width)), (0, 3, 4, 1, 5, 2))
    else:
        blocks = transpose(reshape(node[0], (batch, channels, side, side, height, width)), (0, 1, 4, 2, 5, 3))
    return reshape(blocks, (batch, channels, height * side, width * side))
