"""Random graphs against ONNX Runtime. They meet the combinations that fusion must get right or leave alone."""

import contextlib
import math
import os

import numpy as np
import pytest

from tests.onnx import running, test_layers
from tests.onnx.building import Net

pytestmark = pytest.mark.full

SEED = int(os.environ.get("BAIKAL_SEED", "1"))
LARGEST = 6000


class Grower:
    """Each method adds a node that reads `x`, and gives its result with its shape; or nothing, if it does not apply."""

    def __init__(self, seed):
        self.net = Net(opset=18, seed=seed)
        self.random = self.net.random
        shape = [self.pick(sizes) for sizes in ((1, 2), (3, 8, 12), (4, 5, 6), (6, 25, 32))][self.pick((0, 0, 1, 2)) :]
        self.values = [(self.net.input(self.net.normal(*shape)), shape)]

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def grow(self, count):
        steps = [self.unary, self.binary, self.binary, self.transpose, self.reshape, self.slice, self.concat]
        steps += [self.reduce, self.softmax, self.matmul, self.conv, self.pool, self.pad]
        while len(self.values) <= count:
            made = self.pick(steps)(*self.pick(self.values[-3:]))
            if made and math.prod(made[1]) <= LARGEST:
                self.values.append((made[0], list(made[1])))
        return self.net.model(*dict.fromkeys(name for name, _ in (self.values[-1], *self.values[-2:0:-5])))

    def unary(self, x, shape):
        return getattr(self.net, self.pick(("Tanh", "Relu", "Neg")))(x), shape

    def binary(self, x, shape):
        other, others = self.pick([*self.values, (self.net.normal(shape[-1]), shape[-1:])])
        with contextlib.suppress(ValueError):
            both = np.broadcast_shapes(shape, others)
            return getattr(self.net, self.pick(("Add", "Sub", "Max")))(x, other), both

    def transpose(self, x, shape):
        order = self.random.permutation(len(shape)).tolist()
        return self.net.Transpose(x, perm=order), [shape[axis] for axis in order]

    def reshape(self, x, shape):
        new = self.random.permutation(shape).tolist()
        if len(new) > 2 and self.pick((0, 1)):
            new = [new[0] * new[1], *new[2:]]
        elif len(new) < 4 and new[-1] % 2 == 0:
            new = [*new[:-1], 2, new[-1] // 2]
        return self.net.Reshape(x, new), new

    def slice(self, x, shape):
        axis, step = self.pick(range(len(shape))), self.pick((1, 2, -1))
        start, end = self.pick(range(shape[axis])), 999 if step > 0 else -999
        return self.net.Slice(x, [start], [end], [axis], [step]), resized(
            shape, axis, len(range(shape[axis])[start::step])
        )

    def concat(self, x, shape):
        axis = self.pick(range(len(shape)))
        fitting = [
            (y, its) for y, its in self.values if len(its) == len(shape) and resized(its, axis, shape[axis]) == shape
        ]
        other, others = self.pick(fitting)
        return self.net.Concat(x, other, axis=axis), resized(shape, axis, shape[axis] + others[axis])

    def reduce(self, x, shape):
        axes = sorted({len(shape) - 1, self.pick(range(len(shape)))})[: self.pick((1, 2))]
        reduced = getattr(self.net, self.pick(("ReduceMean", "ReduceMax")))(x, axes)
        return reduced, [1 if axis in axes else size for axis, size in enumerate(shape)]

    def softmax(self, x, shape):
        return self.net.Softmax(x, axis=self.pick((-1, -1, 0, 1))), shape

    def matmul(self, x, shape):
        if self.pick((0, 1)):
            order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
            return self.net.MatMul(x, self.net.Transpose(self.net.Tanh(x), perm=order)), [*shape[:-1], shape[-2]]
        width = self.pick((3, 8, shape[-1]))
        return self.net.MatMul(x, self.net.filters(width, shape[-1]).T), [*shape[:-1], width]

    def conv(self, x, shape):
        width, side, count = self.pick((2, 8)), self.pick((1, 3)), len(shape) - 2
        if count:
            filters = self.net.filters(width, shape[1], *[side] * count)
            return self.net.Conv(x, filters, pads=[side // 2] * 2 * count), resized(shape, 1, width)

    def pool(self, x, shape):
        if (count := len(shape) - 2) and min(shape[2:]) > 2:
            pool = getattr(self.net, self.pick(("MaxPool", "AveragePool")))
            return pool(x, kernel_shape=[3] * count, pads=[1] * 2 * count), shape

    def pad(self, x, shape):
        axis = self.pick(range(len(shape)))
        return self.net.Pad(x, [1, 2], "", [axis], mode=self.pick(("constant", "edge"))), resized(
            shape, axis, shape[axis] + 3
        )


def resized(shape, axis, size):
    return [*shape[:axis], size, *shape[axis + 1 :]]


def random_int8_convolutions(seed):
    """Two, which read the same input. With an even seed only the first is an output."""
    net, results = Net(seed=seed), []

    def numbers(low, high):
        return net.random.integers(low, high + 1, 2).tolist()

    groups, depth = int(net.random.choice([1, 1, 1, 2, 6, 12])), int(net.random.choice([1, 1, 3, 4, 8, 20, 32]))
    x = test_layers.coded_input(net, numbers(1, 2)[0], groups * depth, *numbers(7, 14))
    for width in net.random.choice([1, 1, 5, 8, 16, 24, 72], 2).tolist():
        attributes = dict(
            group=groups, strides=numbers(1, 2), dilations=numbers(1, 2), pads=numbers(0, 2) + numbers(0, 2)
        )
        results.append(test_layers.int8_conv(net, x, groups * width, depth, *numbers(1, 4), **attributes))
    return net, net.model(*results[: 1 + seed % 2])


def results(models, device):
    engines = running.compile_together([running.translate(proto, net.feeds, device.units) for net, proto in models])
    for number, ((net, proto), engine) in enumerate(zip(models, engines)):
        for pair in zip(running.run(engine, net.feeds, device), running.oracle(proto, net.feeds), strict=True):
            yield number, *pair


def test_graphs_of_floats(model_device):
    growers = [Grower([SEED, n]) for n in range(50)]
    for number, ours, theirs in results([(each.net, each.grow(12)) for each in growers], model_device):
        np.testing.assert_allclose(ours, theirs, 1e-3, 1e-4 * max(np.abs(theirs).max(), 1), err_msg=f"graph {number}")


def test_int8_convolutions(model_device):
    for number, ours, theirs in results([random_int8_convolutions(40 * SEED + n) for n in range(40)], model_device):
        assert ours.shape == theirs.shape
        assert np.abs(ours.astype(int) - theirs).max() <= 1 and np.sum(ours != theirs) <= 1 + ours.size / 300, number
