"""Chooses how each product of floats is computed, and in which precision.

A convolution becomes a product of matrices, whose left factor is the view Patches: a row for each output pixel, and a
term for each tap and channel of its window. That view is never stored (an implicit GEMM). Where a tile of the GEMM
would be mostly empty, a convolution stays direct, and a product becomes a Mul and a Reduce.
"""

import math

import numpy as np

from baikal.onnx.compiler.graph import F16, F32, VIEWS, Graph, Value
from baikal.onnx.compiler.primitives import apply, cast, gather, make, multiply, reduce, reshape, transpose, widened

_NARROWEST = 5
"""The fewest rows and columns for which a GEMM is used."""
_LARGE_TABLE = 4096


def choose_products(graph: Graph, *, in_halves: bool) -> None:
    """With `in_halves`, the factors of GEMMs and large tables of weights are rounded to f16. All sums stay in f32."""

    def rule(value: Value) -> Value | None:
        if value.op == "Conv":
            return _convolution(value, in_halves)
        if value.op == "MatMul":
            return _product(value, in_halves)
        if value.op == "Gather" and in_halves and (table := _halved_table(value.inputs[0])).dtype != value.dtype:
            return cast(gather(table, value.inputs[1], value.options.axis), F32)
        return None

    graph.rewrite(rule)
    _share(graph)


def _factors(value: Value, in_halves: bool) -> list[Value]:
    fit = all(_fits_halves(each) for each in value.inputs)
    return [cast(each, F16) if in_halves and fit else each for each in value.inputs]


def _fits_halves(x: Value) -> bool:
    return x.dtype == F32 and (not x.is_constant or np.abs(x.array).max(initial=0) <= np.finfo(F16).max)


def _halved_table(x: Value) -> Value:
    return cast(x, F16) if x.is_constant and x.size >= _LARGE_TABLE and _fits_halves(x) else x


def _convolution(value: Value, in_halves: bool) -> Value:
    window, groups, spatial = value.options.window, value.options.groups, range(2, value.rank)
    width = value.shape[1] // groups
    if value.dtype != F32 or width < _NARROWEST:
        x, weights = value.inputs
        by_output = transpose(weights, (1, *spatial, 0))  # neighbouring threads make neighbouring channels
        return make("DirectConv", [x, by_output], value.shape, value.dtype, window=window, groups=groups)
    x, weights = _factors(value, in_halves)
    pixels, depth = value.size // value.shape[1], math.prod(weights.shape[1:])
    patches = make("Patches", [x], (groups, pixels, depth), x.dtype, window=window, zero=0)
    sums = multiply(patches, reshape(transpose(weights, (0, *spatial, 1)), (groups, width, depth)))
    image = reshape(transpose(sums, (1, 0, 2)), (value.shape[0], *window.outputs, value.shape[1]))
    return transpose(image, (0, value.rank - 1, *range(1, value.rank - 1)))


def _product(value: Value, in_halves: bool) -> Value:
    if value.dtype == F32 and min(value.shape[-2:]) >= _NARROWEST:
        return multiply(*_factors(value, in_halves))
    a, b = value.inputs
    rows = widened(reshape(a, (*a.shape[:-1], 1, a.shape[-1])))
    columns = reshape(_halved_table(b) if in_halves else b, (*b.shape[:-2], 1, *b.shape[-2:]))
    terms = apply("Mul", rows, apply("Cast", columns, dtype=rows.dtype))
    return reshape(reduce(terms, "Sum", [terms.rank - 1]), value.shape)


def _share(graph: Graph) -> None:
    """Makes one value of equal views and casts, so that attention's three projections read one copy of their input."""
    seen: dict[tuple[object, ...], Value] = {}

    def rule(value: Value) -> Value | None:
        if value.op not in (*VIEWS, "Cast", "Flip"):
            return None
        return seen.setdefault((value.op, value.inputs, value.shape, value.dtype, *vars(value.options).values()), value)

    graph.rewrite(rule)
