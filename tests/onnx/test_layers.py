"""Layers that are large enough for the tiled and vectorised kernels, against ONNX Runtime's unfused graph.

ONNX's node tests have tiny tensors and one node each, so they reach neither those kernels nor fusion. Each function
here adds layers to a net and gives their results. All are compiled by one call of nvcc.
"""

import numpy as np
import pytest

from tests.onnx import running
from tests.onnx.building import Net


def coded(net, x, scale, zero):
    """`x` quantised and dequantised: the QDQ pair by which ONNX marks a tensor as INT8."""
    return net.DequantizeLinear(net.QuantizeLinear(x, scale, zero), scale, zero)


def coded_input(net, *shape, zero=np.uint8(121)):  # noqa: B008
    return coded(net, net.input(net.normal(*shape)), 0.031, zero)


def coded_weights(net, *shape, axis=0):
    """Weights that keep the size of their input's elements, and a bias."""
    count = shape[axis]
    scales = (net.random.uniform(0.5, 1.5, count) / 74 / np.sqrt(np.prod(shape) / count)).astype(np.float32)
    whole = net.random.integers(-128, 128, shape, np.int8)
    bias = net.DequantizeLinear(net.random.integers(-900, 900, count, np.int32), scales * np.float32(0.031), axis=0)
    return net.DequantizeLinear(whole, scales, np.zeros(count, np.int8), axis=axis), bias


def int8_conv(net, x, *shape, relu=False, scale=0.029, zero=np.uint8(133), **attributes):  # noqa: B008
    y = net.Conv(x, *coded_weights(net, *shape), **attributes)
    return net.QuantizeLinear(net.Relu(y) if relu else y, scale, zero)


def int8_block(net):
    """A stem, a pool, and a residual block with a depthwise layer."""
    stem = int8_conv(net, coded_input(net, 2, 3, 26, 22), 32, 3, 3, 3, relu=True, strides=[2, 2], pads=[1] * 4)
    x = net.MaxPool(net.DequantizeLinear(stem, 0.029, np.uint8(133)), kernel_shape=[3, 3], pads=[1] * 4)
    x = coded(net, x, 0.029, np.uint8(133))
    y = int8_conv(net, x, 32, 1, 3, 3, group=32, pads=[1] * 4)
    y = net.DequantizeLinear(
        int8_conv(net, net.DequantizeLinear(y, 0.029, np.uint8(133)), 32, 32, 1, 1), 0.029, np.uint8(133)
    )
    return [net.QuantizeLinear(net.Relu(net.Add(x, y)), 0.043, np.uint8(0))]


def int8_windows(net):
    x = coded_input(net, 1, 64, 9, 11)
    return [
        int8_conv(net, x, 64, 64, 3, 3, pads=[1] * 4),
        int8_conv(net, x, 21, 64, 2, 3, pads=[0, 3, 1, 0], dilations=[2, 2], strides=[1, 2]),
        int8_conv(net, x, 64, 4, 3, 3, group=16, pads=[1] * 4),
        int8_conv(net, x, 64, 1, 5, 5, group=64, pads=[4, 2, 3, 1], strides=[2, 1], dilations=[1, 2]),
    ]


def int8_odd_channels(net):
    x = coded_input(net, 3, 5, 17, zero=np.int8(-7))
    return [
        int8_conv(net, x, 7, 5, 4, pads=[2, 1], zero=np.int8(3)),
        int8_conv(net, x, 5, 1, 3, group=5, auto_pad="SAME_UPPER", strides=[2]),
        int8_conv(net, x, 10, 1, 3, group=5),
        int8_conv(net, coded_input(net, 1, 3, 4, 5, 6), 8, 3, 2, 3, 3, pads=[1] * 6),
    ]


def int8_products(net):
    x, (weights, bias) = coded_input(net, 2, 9, 40), coded_weights(net, 40, 24, axis=1)
    scores = net.MatMul(x, net.Transpose(coded_input(net, 2, 12, 40), perm=[0, 2, 1]))
    return [
        net.QuantizeLinear(net.MatMul(x, weights), 0.029, np.uint8(128)),
        net.Gemm(coded_input(net, 1, 40), weights, bias),
        scores,
    ]


def int8_ties(net):
    """With scales that are powers of two, floats are exact, and many sums lie halfway between two results."""
    x = coded(net, net.input(net.normal(1, 8, 12, 12)), 2.0**-4, np.int8(0))
    weights = net.DequantizeLinear(net.random.integers(-3, 4, (8, 8, 1, 1), np.int8), 2.0**-2)
    y = coded(net, net.Conv(x, weights), 2.0**-3, np.int8(0))
    return [net.QuantizeLinear(net.Add(x, y), 2.0**-3, np.int8(0))]


def int8_extreme_scales(net):
    """Sums that are too large, or steps that are too small, to be rescaled as subnormal floats."""
    x = coded(net, net.Abs(net.input(net.normal(1, 1024, 2, 3, deviation=9))), 0.031, np.uint8(0))
    weights = net.DequantizeLinear(net.random.integers(100, 128, (8, 1024, 1, 1), np.int8), 1e-4)
    return [
        net.QuantizeLinear(net.Conv(x, weights), 0.47, np.uint8(0)),
        int8_conv(net, coded_input(net, 1, 2, 6, 6), 4, 2, 1, 1, scale=1e-5),
    ]


def int8_dead_channels(net):
    """Channels whose results span less than a step. Some change in the middle of that span."""
    scales = np.float32(10) ** -np.arange(2, 18, dtype=np.float32)
    weights = net.DequantizeLinear(net.random.integers(-128, 128, (16, 8, 1, 1), np.int8), scales, axis=0)
    bias = np.float32([0.1, 0.75, 0.25, 0.75, 1.25, 0.8, -3, 200] + [0.1, 0.8, -3, 200] * 2)
    return [net.QuantizeLinear(net.Conv(coded_input(net, 1, 8, 20, 20), weights, bias), 0.5, np.uint8(0))]


def convolutions(net):
    x = net.input(net.normal(2, 12, 11, 9))
    statistics = [net.normal(40), net.normal(40), net.normal(40), net.normal(40) ** 2 + 0.1]
    y = net.Relu(net.BatchNormalization(net.Conv(x, net.filters(40, 12, 3, 3), pads=[1, 0, 1, 2]), *statistics))
    return [net.GlobalAveragePool(net.HardSwish(net.Conv(y, net.filters(40, 1, 3, 3), group=40, pads=[1] * 4))), y]


def unusual_convolutions(net):
    x = net.input(net.normal(2, 6, 11, 9))
    return [
        net.Conv(
            x, net.filters(14, 3, 2, 3), net.normal(14), group=2, dilations=[3, 2], strides=[2, 1], pads=[0, 2, 4, 1]
        ),
        net.ConvTranspose(
            x, net.filters(6, 5, 3, 4), group=2, strides=[2, 3], pads=[1, 0, 2, 1], output_padding=[1, 2]
        ),
        net.Conv(net.input(net.normal(1, 5, 70)), net.filters(33, 5, 7), auto_pad="SAME_LOWER", strides=[2]),
        net.AveragePool(x, kernel_shape=[5, 4], strides=[2, 2], pads=[2, 1, 0, 1], ceil_mode=1),
    ]


def attention(net):
    x = net.input(net.normal(2, 20, 48))

    def heads(order):
        projected = net.Add(net.MatMul(x, net.filters(48, 48)), net.normal(48))
        return net.Transpose(net.Reshape(projected, [2, 20, 3, 16]), perm=order)

    odds = net.Softmax(net.Div(net.MatMul(heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), 4.0))
    context = net.Reshape(net.Transpose(net.MatMul(odds, heads([0, 2, 1, 3])), perm=[0, 2, 1, 3]), [2, 20, 48])
    return [
        net.LayerNormalization(net.Add(x, net.MatMul(context, net.filters(48, 48))), net.normal(48), net.normal(48))
    ]


def products(net):
    a, b = net.input(net.normal(3, 1, 37, 19)), net.input(net.normal(2, 19, 70))
    whole = net.input(net.random.integers(-99, 99, (7, 33)))
    return [
        net.MatMul(a, b),
        net.Gemm(net.input(net.normal(50, 2)), net.filters(130, 50), net.normal(130), transA=1, transB=1, alpha=0.5),
        net.MatMul(whole, net.Transpose(whole)),
    ]


def rows(net):
    x, long = net.input(net.normal(5, 3, 77)), net.input(net.normal(3, 1100))
    deviations = net.Sub(x, net.ReduceMean(x, axes=[2]))
    normal = net.Div(deviations, net.Sqrt(net.Add(net.ReduceMean(net.Pow(deviations, 2.0), axes=[2]), 1e-5)))
    return [
        net.Transpose(normal, perm=[2, 0, 1]),
        net.LogSoftmax(long),
        net.ArgMax(net.Round(long), axis=1, select_last_index=1),
        net.ArgMin(net.Round(long), axis=1, keepdims=0),
        net.ReduceLogSumExp(x, axes=[0, 2]),
        net.Sub(net.Softmax(x), net.ReduceMax(x, axes=[0])),
    ]


def views(net):
    x, square = net.input(net.normal(4, 6, 10, 12)), net.Tanh(net.input(net.normal(48, 48)))
    mixed = net.Reshape(net.Transpose(net.Reshape(net.Transpose(x, perm=[3, 1, 0, 2]), [9, 20, 16])), [45, 64])
    backwards = net.Slice(x, [-1, 8], [-99, 1], [3, 2], [-1, -2])
    return [
        net.Concat(mixed, net.Neg(net.Slice(mixed, [3], [10], [1])), net.Slice(mixed, [0], [1], [1]), axis=1),
        net.Pad(backwards, [0, 1, 2, 3, 0, -2, 1, 1], mode="reflect"),
        net.Add(square, net.Transpose(square)),
        net.Gather(net.normal(50, 40), net.input(net.random.integers(-50, 50, (4, 30)))),
        net.Resize(x, "", [1.0, 1.0, 1.5, 2.0], mode="linear"),
        net.Cast(net.Mul(x, 20.0), to=3),
    ]


IN_FLOATS = [convolutions, unusual_convolutions, attention, products, rows, views]
IN_BYTES = [int8_block, int8_windows, int8_odd_channels, int8_products, int8_ties]
IN_BYTES += [int8_extreme_scales, int8_dead_channels]
QUICK = [(int8_block, "f32"), (attention, "f16")]
ALL = [*((each, "f32") for each in IN_FLOATS + IN_BYTES), *((each, "f16") for each in IN_FLOATS[:4])]


def build(cases, units):
    """For each case, its engine, its inputs and the oracle's results."""
    translations, rest = [], []
    for layers, precision in cases:
        net = Net()
        proto = net.model(*layers(net))
        translations.append(running.translate(proto, net.feeds, units, precision=precision))
        rest.append((net.feeds, running.oracle(proto, net.feeds)))
    return {case: (engine, *more) for case, engine, more in zip(cases, running.compile_together(translations), rest)}


def check(case, built, device):
    (layers, precision), (engine, feeds, expected) = case, built[case]
    for n, (ours, theirs) in enumerate(zip(running.run(engine, feeds, device), expected, strict=True)):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), n
        if ours.dtype.kind == "f":
            tolerance = (3e-3 if precision == "f16" else 1e-5) * np.abs(theirs).max()
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=f"output {n}")
        elif layers in IN_BYTES and layers is not int8_ties:  # the oracle's own sums are rounded
            assert np.abs(ours.astype(int) - theirs).max() <= 1 and np.mean(ours != theirs) < 0.003, n
        else:
            np.testing.assert_array_equal(ours, theirs, f"output {n}")


def named(case):
    return f"{case[0].__name__}-{case[1]}"


@pytest.fixture(scope="module")
def everything(model_device):
    return build(ALL, model_device.units)


def test_a_block_in_int8_and_attention_in_f16(model_device):
    built = build(QUICK, model_device.units)
    for case in QUICK:
        check(case, built, model_device)


@pytest.mark.full
@pytest.mark.parametrize("case", ALL, ids=named)
def test_results_are_onnx_runtimes(case, everything, model_device):
    check(case, everything, model_device)


def test_a_constant_keeps_the_signs_of_its_zeros(model_device):
    net = Net()
    proto = net.model(net.Div(net.input(np.ones(3, np.float32)), np.array([0.0, -0.0, 0.0], np.float32)))
    (engine,) = running.compile_together([running.translate(proto, net.feeds, model_device.units)])
    (quotients,) = running.run(engine, net.feeds, model_device)
    assert quotients.tolist() == [np.inf, -np.inf, np.inf]
