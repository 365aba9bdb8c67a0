"""ResNet-18 as it was trained: its layers, the shapes of its weights, and its result in f32."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

CLASSES, FEATURES = 1000, 512
MEAN, DEVIATION = 255 * np.array([0.485, 0.456, 0.406]), 255 * np.array([0.229, 0.224, 0.225])
"""Of ImageNet's red, green and blue."""
_EPSILON = 1e-5
_NORM = ("weight", "bias", "running_mean", "running_var")

Weights = dict[str, np.ndarray]
"""By the names that timm and torchvision give them."""


@dataclass(frozen=True)
class Layer:
    """A convolution and its batch norm. `source` and `skip` name the layers whose results it reads and adds."""

    name: str
    norm: str
    source: str
    inputs: int
    outputs: int
    window: int
    stride: int = 1
    skip: str | None = None
    relu: bool = True

    def folded(self, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
        """The filters, as [output, y, x, input], and the biases of one convolution that does the work of both."""
        gain, bias, mean, variance = (weights[f"{self.norm}.{part}"].astype(np.float64) for part in _NORM)
        factor = gain / np.sqrt(variance + _EPSILON)
        filters = weights[f"{self.name}.weight"].transpose(0, 2, 3, 1)
        return filters * factor[:, None, None, None], bias - mean * factor


def _layers() -> Iterator[Layer]:
    yield Layer("conv1", "bn1", "input", 3, 64, window=7, stride=2)
    source, inputs = "conv1", 64
    for stage, outputs in enumerate((64, 128, 256, 512), 1):
        for block in f"layer{stage}.0", f"layer{stage}.1":
            skip, stride = source, outputs // inputs
            if stride > 1:
                skip = f"{block}.downsample.0"
                yield Layer(skip, f"{block}.downsample.1", source, inputs, outputs, 1, stride, relu=False)
            yield Layer(f"{block}.conv1", f"{block}.bn1", source, inputs, outputs, 3, stride)
            yield Layer(f"{block}.conv2", f"{block}.bn2", f"{block}.conv1", outputs, outputs, 3, skip=skip)
            source, inputs = f"{block}.conv2", outputs


LAYERS = tuple(_layers())
"""In the order in which they run. The result of the first, `STEM`, is pooled."""
STEM, LAST = LAYERS[0], LAYERS[-1]
SHAPES: dict[str, tuple[int, ...]] = {
    **{f"{each.name}.weight": (each.outputs, each.inputs, each.window, each.window) for each in LAYERS},
    **{f"{each.norm}.{part}": (each.outputs,) for each in LAYERS for part in _NORM},
    "fc.weight": (CLASSES, FEATURES),
    "fc.bias": (CLASSES,),
}


def _windows(image: np.ndarray, window: int, stride: int, border: np.ndarray | int = 0) -> np.ndarray:
    """As [y, x, y in the window, x in the window, channel]."""
    pad, size = window // 2, len(image)
    padded = np.full((size + 2 * pad, size + 2 * pad, image.shape[2]), border, image.dtype)
    padded[pad : pad + size, pad : pad + size] = image
    return sliding_window_view(padded, (window, window), (0, 1))[::stride, ::stride].transpose(0, 1, 3, 4, 2)


def convolve(image: np.ndarray, filters: np.ndarray, stride: int, border: np.ndarray | int = 0) -> np.ndarray:
    return np.tensordot(_windows(image, filters.shape[1], stride, border), filters, ((2, 3, 4), (1, 2, 3)))


def max_pool(image: np.ndarray) -> np.ndarray:
    """Of an image without negative values."""
    return _windows(image, 3, 2).max((2, 3))


def activations(weights: Weights, frame: np.ndarray) -> dict[str, np.ndarray]:
    """The result of each layer."""
    images = {"input": ((frame - MEAN) / DEVIATION).astype(np.float32)}
    for layer in LAYERS:
        filters, biases = (each.astype(np.float32) for each in layer.folded(weights))
        image = convolve(images[layer.source], filters, layer.stride) + biases
        image += images[layer.skip] if layer.skip else 0
        image = np.maximum(image, 0) if layer.relu else image
        images[layer.name] = max_pool(image) if layer is STEM else image
    return images


def logits(weights: Weights, frame: np.ndarray) -> np.ndarray:
    return weights["fc.weight"] @ activations(weights, frame)[LAST.name].mean((0, 1)) + weights["fc.bias"]
