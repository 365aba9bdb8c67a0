"""The first pass: it fixes shapes, folds constants, and lowers what remains to primitives.

These go together because each feeds the others: in `Reshape(x, Concat(Gather(Shape(x), 0), -1))` a shape becomes a
constant, which is folded, and gives the next shape. ONNX's own library checks each node, and evaluates those whose
inputs are all constants.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from baikal.onnx.compiler.graph import S32, Array, DType, Graph, Shape, Value, name_new_values
from baikal.onnx.compiler.model import SHAPE_OPERATORS, Model, first_line, label
from baikal.onnx.compiler.operators import OPERATORS, Node
from baikal.onnx.compiler.primitives import cast, constant
from baikal.onnx.errors import OnnxError, UnsupportedError, dimensions, printable, quoted

MOST_BYTES = 1 << 30
"""Of one tensor. Kernels compute offsets in 32 bits."""
_TYPES = {np.dtype(code) for code in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")}
_SMALL = 1024
"""Shape inference is shown the constants that have at most so many elements, but none of int32: it misreads some."""
_OLDEST_REFERENCE = {"QuantizeLinear": 19}
_INVALID = (ValueError, LookupError, ArithmeticError, TypeError, RuntimeError, onnx.checker.ValidationError)


def lower(model: Model, shapes: Mapping[str, Shape], given: Mapping[str, Array]) -> Graph:
    """`given` has the values of inputs that are to be constants."""
    values = {name: constant(array) for name, array in given.items()}
    for tensor in model.proto.graph.initializer:
        try:
            values[tensor.name] = constant(numpy_helper.to_array(tensor))
        except _INVALID as error:
            raise OnnxError(
                f"{model.title} is damaged: its weights {quoted(tensor.name)}: {first_line(error)}"
            ) from None
    inputs = []
    for name, dtype, _ in model.inputs:
        if name not in given:
            _check_tensor(f"input {quoted(name)}", dtype, shapes[name])
            assert dtype is not None
            inputs.append(Value("Input", (), shapes[name], dtype, name=name))
            values[name] = inputs[-1] if inputs[-1].size else constant(np.empty(shapes[name], dtype))

    for node in model.nodes:
        where = f"node {quoted(label(node))} ({printable(node.op_type)})"
        try:
            with np.errstate(all="ignore"):  # constants may overflow, as values on the device may
                results = _lower_node(model, node, [values[name] if name else None for name in node.input], where)
        except NotImplementedError as error:
            raise UnsupportedError(f"{where}: {first_line(error)} is not supported") from None
        except (*_INVALID, onnx.shape_inference.InferenceError, onnx.defs.SchemaError) as error:
            raise OnnxError(
                f"{model.title} is damaged, or cannot take these shapes: {where}: {first_line(error)}"
            ) from None
        name_new_values(results, label(node))
        values.update(zip(node.output, results))

    outputs = []
    for name, _, _ in model.outputs:
        value = values[name]
        _check_tensor(f"output {quoted(name)}", value.dtype, value.shape)
        outputs.append(Value("Output", (value,), value.shape, value.dtype, name=name))
    return Graph(inputs, outputs)


def _lower_node(model: Model, node: onnx.NodeProto, inputs: list[Value | None], where: str) -> Sequence[Value]:
    present = {name: value for name, value in zip(node.input, inputs) if value}
    attributes = {each.name: _attribute(each) for each in node.attribute}
    types = _infer(model, node, present)
    for dtype, shape in types:
        _check_size(where, dtype, shape)
    if node.op_type in SHAPE_OPERATORS:
        [x] = present.values()
        numbers = x.size if node.op_type == "Size" else x.shape[attributes.get("start") : attributes.get("end")]
        return [constant(numbers, np.int64)]

    is_constant = all(each.is_constant for each in present.values())
    keeps_steps = node.op_type in ("DequantizeLinear", "Transpose", "Reshape")
    if is_constant and not keeps_steps:
        arrays = _evaluate(node, present, model.opset)
        return [constant(arrays.pop(0) if name else 0, dtype) for name, (dtype, _) in zip(node.output, types)]

    for name, value in present.items():
        if not is_constant:
            _check_tensor(f"{where}: its input {quoted(name)}", value.dtype, value.shape)
    for position in OPERATORS[node.op_type].static:
        if position < len(inputs) and (static := inputs[position]) and not static.is_constant:
            raise NotImplementedError(f"a shape that depends on the values of {quoted(node.input[position])}")
    if (dtype := types[0][0]) is None or not (is_constant or dtype in _TYPES):
        raise NotImplementedError(f"a result of the type {dtype}")
    made = OPERATORS[node.op_type].lower(Node(node.op_type, model.opset, inputs, attributes, len(node.output), dtype))
    results = [made] if isinstance(made, Value) else made
    for value in results:
        if min(value.shape, default=0) < 0:
            raise ValueError(f"its result would have the shape {dimensions(value.shape)}")
        _check_size(where, value.dtype, value.shape)
    return [value if dtype is None else cast(value, dtype) for value, (dtype, _) in zip(results, types)]


def _evaluate(node: onnx.NodeProto, inputs: Mapping[str, Value], opset: int) -> list[Any]:
    """The node is put in a graph, since the evaluator takes a bare one to be of the newest opset."""
    ins, outs = ([helper.make_empty_tensor_value_info(x) for x in names if x] for names in (inputs, node.output))
    opsets = {"": max(opset, _OLDEST_REFERENCE.get(node.op_type, 1))}
    evaluator = ReferenceEvaluator(helper.make_graph([node], "constants", ins, outs), opsets=opsets)
    try:
        return list(evaluator.run(None, {name: value.array for name, value in inputs.items()}))
    except (AttributeError, AssertionError) as error:  # it trusts that the node is valid, which inference may not check
        raise ValueError(f"ONNX cannot evaluate it: {error}") from None


def _infer(model: Model, node: onnx.NodeProto, inputs: Mapping[str, Value]) -> list[tuple[DType | None, Shape]]:
    """The type of each output, and its shape as far as ONNX can tell. This also checks the node against its schema."""
    types = {
        name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in inputs.items()
    }
    small = {name: value for name, value in inputs.items() if value.is_constant and value.size <= _SMALL}
    data = {name: numpy_helper.from_array(value.array, name) for name, value in small.items() if value.dtype != S32}
    schema = onnx.defs.get_schema(node.op_type, model.opset)
    found = onnx.shape_inference.infer_node_outputs(
        schema, node, types, data, opset_imports=[helper.make_opsetid("", model.opset)]
    )
    tensors = [found.get(name, onnx.TypeProto()).tensor_type for name in node.output]
    return [
        (
            np.dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type)) if tensor.elem_type else None,
            tuple(each.dim_value for each in tensor.shape.dim),
        )
        for tensor in tensors
    ]


def _attribute(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _check_tensor(what: str, dtype: DType | None, shape: Shape) -> None:
    if dtype is None or dtype not in _TYPES:
        name = "undefined" if dtype is None else "string" if dtype.kind in "OUS" else dtype.name
        raise UnsupportedError(f"{what} has the type {name}, which is not supported")
    _check_size(what, dtype, shape)


def _check_size(what: str, dtype: DType | None, shape: Shape) -> None:
    """An empty tensor counts by its other dimensions, since NumPy cannot make one that has huge ones."""
    if dtype is not None and math.prod(filter(None, shape)) * dtype.itemsize > MOST_BYTES:
        raise UnsupportedError(f"{what} has {dimensions(shape)} of {dtype}; a tensor may take {MOST_BYTES >> 30} GiB")
