"""A small convolutional network that keeps up with its image, a pixel a cycle, row by row.

Stages: 2 x 2 filters and ReLU (2 cycles); the maximum of two columns; that of two rows; products; sums; the queue.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, memory

from baikal.arch.slots import Port
from baikal.cores import checks
from baikal.cores.pipeline import Term, admit, clipped, neuron
from baikal.hdl.lib.streams import delayed, wire
from baikal.hdl.slot import SlotCore

SIDE = 15
POOLED = SIDE // 2
FILTERS = 4
PIXELS = range(256)
_WEIGHTS, _BIASES, _OUTPUTS = checks.signed(8), checks.signed(checks.BIAS_BITS), checks.signed(16)


class Cnn:
    """The network of a model's JSON, checked. `core` makes its hardware, and `reference` the same results in NumPy."""

    def __init__(self, model: Any) -> None:
        convolution, dense = checks.fields("the model", model, "convolution", "dense")
        weights, biases, shift = checks.fields("convolution", convolution, "weights", "biases", "shift")
        self.filters = checks.array("convolution.weights", weights, (FILTERS, 2, 2), _WEIGHTS)
        self.filter_biases = checks.array("convolution.biases", biases, (FILTERS,), _BIASES)
        self.filter_shift = checks.integer("convolution.shift", shift, range(24))
        weights, biases, shift = checks.fields("dense", dense, "weights", "biases", "shift")
        outputs = len(checks.items("dense.weights", weights, range(1, 17)))
        self.weights = checks.array("dense.weights", weights, (outputs, POOLED * POOLED * FILTERS), _WEIGHTS)
        self.biases = checks.array("dense.biases", biases, (outputs,), _BIASES)
        self.shift = checks.integer("dense.shift", shift, range(24))

    def reference(self, events: np.ndarray) -> np.ndarray:
        """A row of results for each image. The dense layer sees rows, then columns, then filters."""
        images = events.astype(np.int64).reshape(-1, SIDE, SIDE)
        windows = np.lib.stride_tricks.sliding_window_view(images, (2, 2), axis=(1, 2))
        sums = np.einsum("eyxij,fij->eyxf", windows, self.filters) + self.filter_biases
        maps = np.clip(sums >> self.filter_shift, PIXELS[0], PIXELS[-1])
        pooled = maps.reshape(-1, POOLED, 2, POOLED, 2, FILTERS).max(axis=(2, 4)).reshape(len(images), -1)
        return np.clip(pooled @ self.weights.T + self.biases >> self.shift, _OUTPUTS[0], _OUTPUTS[-1]).astype("<i2")

    def core(self) -> SlotCore:
        return _Core(self)


class _Core(SlotCore):
    def __init__(self, model: Cnn) -> None:
        self._model = model
        super().__init__([Port(8, SIDE * SIDE)], Port(16 * len(model.biases)))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        model, source = self._model, self.inputs[0]
        takes = wire(m, source.tvalid & source.tready, "takes")
        row, column = Signal(range(SIDE)), Signal(range(SIDE))
        last = wire(m, (row == SIDE - 1) & (column == SIDE - 1), "last")
        with m.If(takes):
            m.d.sync += column.eq(column + 1)
            with m.If(column == SIDE - 1):
                m.d.sync += [column.eq(0), row.eq(Mux(last, 0, row + 1))]

        # A pixel is the bottom right of its window, so a pool ends at each even row and column but 0.
        ends_pair = takes & ~column[0] & (column != 0)
        filtered, paired = delayed(m, takes, "filtered", 2, reset=True), delayed(m, ends_pair, "paired", 3, reset=True)
        pools = delayed(m, ends_pair & ~row[0] & (row != 0), "pools", 3, reset=True)
        past = _history(m, "pixel", source.tdata, takes, SIDE + 1)
        window = [Term.within(past[age], PIXELS) for age in (SIDE + 1, SIDE, 1, 0)]
        pooled = []
        for number, (weights, bias) in enumerate(zip(model.filters, model.filter_biases, strict=True)):
            name = f"filter_{number}"
            value = neuron(m, name, window, weights.flat, bias, model.filter_shift, PIXELS, 2).value
            pair = delayed(m, _larger(value, _history(m, name, value, filtered, 1)[-1]), f"{name}_pair")
            above = _history(m, f"{name}_pair", pair, paired, POOLED)[-1]
            pooled.append(delayed(m, _larger(pair, above), f"{name}_pooled"))

        done = delayed(m, takes & last, "done", 6, reset=True)
        admit(m, self, completes=last, valid=done, result=self._dense(m, pooled, pools, done))
        return m

    def _dense(self, m: Module, pooled: Sequence[Signal], pools: Signal, done: Signal) -> Value:
        """`pools` comes a cycle before `pooled`, and the sums are whole 3 cycles after an image's last."""
        model = self._model
        by_place = model.weights.reshape(-1, POOLED * POOLED, FILTERS).transpose(1, 0, 2)
        layout = data.ArrayLayout(data.ArrayLayout(_WEIGHTS, FILTERS), len(model.biases))
        m.submodules.weights = rom = memory.Memory(shape=layout, depth=len(by_place), init=by_place.tolist())
        weights, place = rom.read_port(), Signal(range(len(by_place)))
        m.d.comb += weights.addr.eq(place)
        with m.If(pools):
            m.d.sync += place.eq(Mux(place == len(by_place) - 1, 0, place + 1))

        adds, results = delayed(m, pools, "adds", 2, reset=True), []
        for number, bias in enumerate(model.biases.tolist()):
            factors = enumerate(zip(pooled, weights.data[number], strict=True))
            products = [delayed(m, value * weight, f"product_{number}_{n}") for n, (value, weight) in factors]
            reach = abs(bias) + PIXELS[-1] * int(np.abs(model.weights[number]).sum()) + 1
            running = Signal(range(-reach, reach), name=f"sum_{number}", init=bias)
            with m.If(done):
                m.d.sync += running.eq(bias)
            with m.Elif(adds):
                m.d.sync += running.eq(running + sum(products))
            results.append(Signal(_OUTPUTS, name=f"result_{number}"))
            m.d.comb += results[-1].eq(clipped(running >> model.shift, _OUTPUTS))
        return Cat(results)


def _history(m: Module, name: str, value: Value, enable: Value, length: int) -> list[Value]:
    """`value`, and what it was at each of the last `length` cycles with `enable`."""
    past = [value, *(Signal(value.shape(), name=f"{name}_past_{age + 1}", reset_less=True) for age in range(length))]
    with m.If(enable):
        m.d.sync += [past[age + 1].eq(past[age]) for age in range(length)]
    return past


def _larger(a: Value, b: Value) -> Value:
    return Mux(a > b, a, b)
