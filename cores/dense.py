"""A fixed-point dense network, wholly unrolled: an event in every cycle, 3 cycles a layer and 1 more."""

from typing import Any, NamedTuple

import numpy as np
from amaranth import Cat, Module

from baikal.arch.slots import Port
from baikal.cores import checks
from baikal.cores.pipeline import Term, admit, neuron
from baikal.hdl.lib.streams import delayed
from baikal.hdl.slot import SlotCore

LAYER_CYCLES = 3
OUTPUT_BITS = 16
_WIDTHS = range(1, 65)


class Layer(NamedTuple):
    weights: np.ndarray
    biases: np.ndarray
    shift: int
    outputs: range
    """What it clips to. That is also the hidden layers' ReLU."""


class Dense:
    """The network of a model's JSON, checked. `core` makes its hardware, and `reference` the same results in NumPy."""

    def __init__(self, model: Any) -> None:
        keys = ("inputs", "input_bits", "activation_bits", "layers")
        inputs, input_bits, activation_bits, layers = checks.fields("the model", model, *keys)
        self.inputs = width = checks.integer("inputs", inputs, _WIDTHS)
        self.input_bits = checks.integer("input_bits", input_bits, (8, 16))
        hidden = range(1 << checks.integer("activation_bits", activation_bits, range(1, 17)))
        self.layers: list[Layer] = []
        for number, layer in enumerate(checks.items("layers", layers, range(1, 5))):
            name = f"layers[{number}]"
            weights, biases, shift = checks.fields(name, layer, "weights", "biases", "shift")
            shape = len(checks.items(f"{name}.weights", weights, _WIDTHS)), width
            self.layers.append(
                Layer(
                    checks.array(f"{name}.weights", weights, shape, checks.signed(8)),
                    checks.array(f"{name}.biases", biases, shape[:1], checks.signed(checks.BIAS_BITS)),
                    checks.integer(f"{name}.shift", shift, range(24)),
                    checks.signed(OUTPUT_BITS) if number == len(layers) - 1 else hidden,
                )
            )
            width = shape[0]

    def reference(self, events: np.ndarray) -> np.ndarray:
        """A row of results for each row of inputs."""
        values = events.astype(np.int64)
        for weights, biases, shift, outputs in self.layers:
            values = np.clip(values @ weights.T + biases >> shift, outputs[0], outputs[-1])
        return values.astype("<i2")

    def core(self) -> SlotCore:
        return _Core(self)


class _Core(SlotCore):
    def __init__(self, model: Dense) -> None:
        self._model = model
        super().__init__([Port(model.inputs * model.input_bits)], Port(len(model.layers[-1].biases) * OUTPUT_BITS))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        model, source, bits = self._model, self.inputs[0], self._model.input_bits
        features = (source.tdata.word_select(number, bits).as_signed() for number in range(model.inputs))
        values = [Term.within(feature, checks.signed(bits)) for feature in features]
        for depth, (weights, biases, shift, outputs) in enumerate(model.layers):
            values = [
                neuron(m, f"layer_{depth}_{number}", values, row, bias, shift, outputs, LAYER_CYCLES)
                for number, (row, bias) in enumerate(zip(weights, biases, strict=True))
            ]
        valid = delayed(m, source.tvalid & source.tready, "valid", LAYER_CYCLES * len(model.layers), reset=True)
        admit(m, self, completes=1, valid=valid, result=Cat(term.value for term in values))
        return m
