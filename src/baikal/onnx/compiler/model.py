"""A model's file, and what can be said of a model before its shapes are known."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from baikal.onnx.compiler.graph import Shape
from baikal.onnx.compiler.operators import OPERATORS
from baikal.onnx.errors import OnnxError, UnsupportedError, dimensions, printable, quoted
from baikal.onnx.feeds import Expected

OLDEST_OPSET = 7
"""Before it, broadcasting had other rules."""
SHAPE_OPERATORS = ("Shape", "Size")
_DOMAINS = ("", "ai.onnx")
_RANDOM = ("Random", "Bernoulli", "Multinomial")
_LISTED_NODES = 8


class Model:
    """A model whose operators are all supported."""

    def __init__(self, source: Path | bytes) -> None:
        self.title = str(source) if isinstance(source, Path) else "the model"
        self.proto = self._parse(source)
        graph = self.proto.graph
        self.opset = max((each.version for each in self.proto.opset_import if each.domain in _DOMAINS), default=0)
        given = {each.name for each in graph.initializer}
        self.inputs = [_declaration(each) for each in graph.input if each.name not in given]
        self.outputs = [_declaration(each) for each in graph.output]
        self.nodes = self._needed_nodes()
        self._check_operators(given)
        if graph.sparse_initializer:
            raise UnsupportedError(f"{self.title} has sparse initializers, which are not supported")

    def static_inputs(self) -> list[str]:
        """The inputs whose values decide a shape, as the second input of a Reshape does."""
        needed: set[str] = set()
        for node in reversed(self.nodes):
            if node.op_type not in SHAPE_OPERATORS and needed.intersection(node.output):
                needed.update(node.input)
            elif node.op_type in OPERATORS:
                needed.update(node.input[n] for n in OPERATORS[node.op_type].static if n < len(node.input))
            needed.discard("")
        return [each.name for each in self.inputs if each.name in needed]

    def fixed_shapes(self, chosen: Mapping[str, Shape]) -> dict[str, Shape]:
        """The shape of every input. What is `chosen` for one input also settles dimensions of the same name."""
        declared, named = {each.name: each for each in self.inputs}, {}
        for name, shape in chosen.items():
            if name not in declared:
                raise OnnxError(f"{self.title} has no input {quoted(name)}; it has {', '.join(map(quoted, declared))}")
            (each := declared[name]).check_shape(shape)
            named.update({label: size for label, size in zip(each.shape or (), shape) if isinstance(label, str)})
        shapes, still_open = dict(chosen), []
        for each in self.inputs:
            sizes = [named.get(size) if isinstance(size, str) else size for size in each.shape or ()]
            if each.name not in chosen and (each.shape is None or None in sizes):
                example = dimensions(1 if size is None else size for size in sizes) if sizes else "SHAPE"
                still_open.append(
                    (f"{quoted(each.name)} is {each.pattern}", f"--shape {printable(each.name)}={example}")
                )
            shapes.setdefault(each.name, tuple(size or 0 for size in sizes))
        if still_open:
            inputs, options = zip(*still_open)
            raise OnnxError(
                f"{self.title} has open dimensions: {', '.join(inputs)}; fix them, as in {' '.join(options)}"
            )
        return shapes

    def _parse(self, source: Path | bytes) -> onnx.ModelProto:
        try:
            proto = onnx.load_model_from_string(source.read_bytes() if isinstance(source, Path) else source)
        except (DecodeError, UnicodeDecodeError):
            raise OnnxError(f"{self.title} is damaged, or is not an ONNX model: it cannot be parsed") from None
        if not proto.graph.output or not proto.opset_import:
            raise OnnxError(f"{self.title} is damaged, or is not an ONNX model: it has no outputs, or names no opset")
        graph = proto.graph
        names = [
            name for node in graph.node for name in (node.name, node.op_type, node.domain, *node.input, *node.output)
        ]
        if any(isinstance(name, bytes) for name in [*names, *(each.name for each in (*graph.input, *graph.output))]):
            raise OnnxError(f"{self.title} is damaged: a name in it is not UTF-8")
        if not all(each.name for each in (*graph.input, *graph.output)):
            raise OnnxError(f"{self.title} is damaged: an input or an output of it has no name")
        for tensor in filter(external_data_helper.uses_external_data, _tensors(graph)):
            self._load_external(tensor, source.parent if isinstance(source, Path) else Path())
        try:
            return onnx.inliner.inline_local_functions(proto) if proto.functions else proto
        except (RuntimeError, onnx.checker.ValidationError) as error:
            raise OnnxError(f"{self.title} is damaged: {first_line(error)}") from None

    def _load_external(self, tensor: onnx.TensorProto, folder: Path) -> None:
        location = folder / next((entry.value for entry in tensor.external_data if entry.key == "location"), "")
        if not location.exists():
            raise OnnxError(f"{self.title} keeps its weights in {printable(str(location))}, which is missing")
        try:
            external_data_helper.load_external_data_for_tensor(tensor, str(folder))
        except (ValueError, onnx.checker.ValidationError) as error:
            raise OnnxError(f"cannot read the weights in {printable(str(location))}: {first_line(error)}") from None
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]

    def _needed_nodes(self) -> list[onnx.NodeProto]:
        """Those that the outputs depend on, each after its inputs even if the file has them in another order."""
        graph = self.proto.graph
        makers = {name: node for node in graph.node for name in node.output if name}
        known = {"", *(each.name for each in graph.input), *(each.name for each in graph.initializer)}
        known.update(each.values.name for each in graph.sparse_initializer)
        order, opened, pending = [], set(), [each.name for each in reversed(graph.output)]
        while pending:
            if (name := pending.pop()) in known:
                continue
            if name not in makers:
                raise OnnxError(f"{self.title} is damaged: no node makes {quoted(name)}")
            if waiting := [each for each in makers[name].input if each not in known]:
                if name in opened:
                    raise OnnxError(f"{self.title} is damaged: {quoted(name)} depends on itself")
                opened.add(name)
                pending += [name, *reversed(waiting)]
            else:
                order.append(makers[name])
                known.update(makers[name].output)
        return order

    def _check_operators(self, initializers: set[str]) -> None:
        """A node whose inputs are constants needs no kernel, so it may be any of ONNX's own operators."""
        constants, lacking = {"", *initializers}, defaultdict(list)
        for node in self.nodes:
            is_standard = node.domain in _DOMAINS and onnx.defs.has(node.op_type)
            is_foldable = not node.op_type.startswith(_RANDOM) and not any(
                each.HasField("g") for each in node.attribute
            )
            if is_standard and is_foldable and (node.op_type in SHAPE_OPERATORS or constants.issuperset(node.input)):
                constants.update(node.output)
            elif not is_standard or node.op_type not in OPERATORS:
                lacking[printable(f"{node.domain}.{node.op_type}".lstrip("."))].append(quoted(label(node)))
        if lacking:
            lines = [f"{self.title} has operators that are not supported:"]
            for op, nodes in sorted(lacking.items()):
                more = f" and {len(nodes) - _LISTED_NODES} more" if len(nodes) > _LISTED_NODES else ""
                lines.append(f"  {op}, in {', '.join(nodes[:_LISTED_NODES])}{more}")
            raise UnsupportedError("\n".join(lines))
        if self.opset < OLDEST_OPSET and any(node.op_type in ("Add", "Sub", "Mul", "Div") for node in self.nodes):
            raise UnsupportedError(
                f"{self.title} has opset {self.opset}; the oldest that is supported is {OLDEST_OPSET}"
            )


def label(node: onnx.NodeProto) -> str:
    """A node's name, or that of its result if it has none."""
    return node.name or next(filter(None, node.output), node.op_type)


def first_line(error: Exception) -> str:
    return "".join(filter(str.isprintable, str(error).strip().partition("\n")[0]))[:400]


def _tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    yield from (each.t for node in graph.node for each in node.attribute if each.HasField("t"))


def _declaration(info: onnx.ValueInfoProto) -> Expected:
    if info.type.WhichOneof("value") not in ("tensor_type", None):
        kind = info.type.WhichOneof("value").removesuffix("_type")
        raise UnsupportedError(f"{quoted(info.name)} is of the kind {kind}; only tensors are supported")
    tensor = info.type.tensor_type
    is_typed = tensor.elem_type in onnx.helper.get_all_tensor_dtypes()
    sizes = [
        each.dim_value if each.HasField("dim_value") and each.dim_value >= 0 else str(each.dim_param) or None
        for each in tensor.shape.dim
    ]
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)) if is_typed else None
    return Expected(info.name, dtype, sizes if tensor.HasField("shape") else None)
