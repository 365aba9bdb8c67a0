"""ONNX models, through every pass of the compiler up to the CUDA of their kernels."""

from unittest import mock

import onnx
from google.protobuf.message import DecodeError

from baikal.arch.config import Config
from baikal.errors import BaikalError
from baikal.onnx.compiler import pipeline
from baikal.onnx.compiler.model import Model
from baikal.onnx.compiler.operators import OPERATORS
from baikal.onnx.compiler.passes import lowering
from tests.fuzz import mutations
from tests.onnx.test_random_graphs import Grower, random_int8_convolutions

_SETTINGS = pipeline.Settings(Config.parse("kv260").units)
_MOST_BYTES = 1 << 22
"""Of a tensor. It is scaled down, so that only a model that escapes the limit runs out of memory."""
_NUMBERS = (-(1 << 63), -(1 << 31), -5, -2, -1, 0, 0, 1, 2, 3, 5, 64, 65536, 1 << 31, (1 << 63) - 1)


def example(chance):
    seed = chance.getrandbits(32)
    model = random_int8_convolutions(seed)[1] if chance.random() < 0.1 else Grower(seed).grow(chance.randint(1, 4))
    return model.SerializeToString()


def mutate(data, chance):
    """Most often a field changes, since a damaged byte seldom gets past protobuf."""
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        return mutations.damaged(data, chance)
    graph = model.graph
    if not graph.node or chance.random() < 0.2:
        return mutations.damaged(data, chance)
    node, attributes = chance.choice(graph.node), [each for node in graph.node for each in node.attribute]
    sizes = [size for each in graph.input for size in each.type.tensor_type.shape.dim]
    names = [name for each in graph.node for name in each.input]
    match chance.randrange(7):
        case 0:
            node.op_type = chance.choice(list(OPERATORS))
        case 1 if all(isinstance(name, str) for name in names):  # protobuf gives damaged ones as bytes
            _replace(node.input, ["", *names], chance)
        case 2 if attributes:
            attribute = chance.choice(attributes)
            attribute.i = chance.choice(_NUMBERS)
            _replace(attribute.ints, _NUMBERS, chance)
        case 3 if sizes:
            chance.choice(sizes).dim_value = chance.choice(_NUMBERS)
        case 4 if graph.input:
            chance.choice(graph.input).type.tensor_type.elem_type = chance.randrange(24)
        case 5 if graph.initializer:
            tensor = chance.choice(graph.initializer)
            number = chance.choice(_NUMBERS).to_bytes(8, "little", signed=True)
            tensor.raw_data = (number + tensor.raw_data[8:])[: len(tensor.raw_data)]
        case _:
            del model.opset_import[:]
            model.opset_import.add(version=chance.randint(1, 30))
    return model.SerializeToString()


def _replace(items, choices, chance):
    """Changes, adds or drops one."""
    place = chance.randint(0, len(items))
    items[:] = [*items[:place], *chance.choices(choices, k=chance.random() < 0.8), *items[place + 1 :]]


def accepts(data):
    try:
        with mock.patch.object(lowering, "MOST_BYTES", _MOST_BYTES):
            return bool(pipeline.translate(Model(data), {}, _SETTINGS, {}))
    except BaikalError as error:
        assert str(error)
        return False
