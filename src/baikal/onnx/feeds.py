"""A model's inputs: reading them from files, and checking them."""

import tokenize
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from baikal.onnx.errors import OnnxError, dimensions, quoted
from baikal.support import optional

Feeds = dict[str, NDArray[Any]]

_UNREADABLE = (ValueError, EOFError, MemoryError, SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error)
_ARRAYS = (".npy", ".npz")
_IMAGES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")


class Expected(NamedTuple):
    """An input or an output as a model or an engine declares it. An open dimension is its name, or None."""

    name: str
    dtype: np.dtype[Any] | None
    shape: Sequence[int | str | None] | None

    @property
    def pattern(self) -> str:
        return "?" if self.shape is None else dimensions("?" if size is None else size for size in self.shape)

    def check_shape(self, shape: Sequence[int]) -> None:
        pairs = zip(self.shape or (), shape)
        differs = any(ours != size for ours, size in pairs if isinstance(ours, int))
        if self.shape is not None and (differs or len(shape) != len(self.shape)):
            raise OnnxError(f"input {quoted(self.name)} has the shape {dimensions(shape)}; expected {self.pattern}")


class Pixels(NamedTuple):
    """How an image becomes floats: `(byte / 255 - mean) / deviation`, for red, green and blue. These are ImageNet's."""

    mean: Sequence[float] = (0.485, 0.456, 0.406)
    deviation: Sequence[float] = (0.229, 0.224, 0.225)


def checked(feeds: Mapping[str, Any], inputs: Sequence[Expected]) -> Feeds:
    """The arrays, each in rows and in this machine's byte order."""
    names = [each.name for each in inputs]
    if unknown := [name for name in feeds if name not in names]:
        raise OnnxError(f"there is no input {quoted(str(unknown[0]))}; the inputs are {', '.join(map(quoted, names))}")
    if missing := [f"{quoted(each.name)} ({each.dtype} {each.pattern})" for each in inputs if each.name not in feeds]:
        raise OnnxError(f"nothing is given for input {', '.join(missing)}")
    arrays = {}
    for each in inputs:
        given = feeds[each.name]
        try:
            array = np.asarray(given, each.dtype if isinstance(given, list) else None)
        except (ValueError, TypeError, OverflowError):
            raise OnnxError(f"input {quoted(each.name)} is not an array of {each.dtype}") from None
        if array.dtype.newbyteorder("=") != each.dtype:
            raise OnnxError(f"input {quoted(each.name)} has the type {array.dtype.name}; expected {each.dtype}")
        each.check_shape(array.shape)
        arrays[each.name] = np.asarray(array, each.dtype, order="C")
    return arrays


def read(path: Path, expected: Expected | None, pixels: Pixels) -> Feeds:
    """An `.npz` file names its inputs itself. An `.npy` file or an image is the `expected` one."""
    found = _read_arrays(path) if path.suffix.lower() in _ARRAYS else None
    if isinstance(found, dict):
        return found
    if not expected:
        raise OnnxError(f"there is no input left for {path}")
    return {expected.name: _read_image(path, expected, pixels) if found is None else found}


def sample_files(folder: Path) -> list[Path]:
    """The arrays and images in a folder, without the hidden files that desktops leave there."""
    files = [file for file in folder.iterdir() if file.suffix.lower() in _ARRAYS + _IMAGES and file.name[0] != "."]
    if not files:
        raise OnnxError(f"{folder} holds no samples; expected images, .npy files or .npz files")
    return sorted(files)


def read_sample(path: Path, inputs: Sequence[Expected], pixels: Pixels) -> Feeds:
    """One file with all the inputs. An image fills the whole batch."""
    feeds = read(path, next(iter(inputs), None), pixels)
    try:
        return checked(feeds, inputs)
    except OnnxError as error:
        raise OnnxError(f"{path}: {error}") from None


def _read_arrays(path: Path) -> NDArray[Any] | Feeds:
    with path.open("rb") as file:
        try:
            found = np.load(file, allow_pickle=False)
            return found if isinstance(found, np.ndarray) else dict(found)
        except _UNREADABLE as error:
            cause = "it holds something other than numbers" if "pickle" in str(error) else error
            raise OnnxError(f"{path} is damaged, or is not a file of NumPy's: {cause}") from None


def _read_image(path: Path, expected: Expected, pixels: Pixels) -> NDArray[Any]:
    """The middle of the image, scaled to fill the input. The input's shape shows where its channels are."""
    optional.require("reading an image", PIL="pillow")
    from PIL import Image, ImageOps

    shape, what = list(expected.shape or ()), f"input {quoted(expected.name)}"
    channels_first = len(shape) in (3, 4) and shape[-3] in (1, 3)
    if expected.dtype is None or not (channels_first or (len(shape) in (3, 4) and shape[-1] in (1, 3))):
        raise OnnxError(f"{path} is not an .npy file, and {what} is not an image: its shape is {expected.pattern}")
    channels, height, width = shape[-3:] if channels_first else (shape[-1], *shape[-3:-1])
    if not (isinstance(height, int) and isinstance(width, int)):
        raise OnnxError(f"{what} has the open dimensions {expected.pattern}; fix them for an image with --shape")
    if expected.dtype.kind != "f" and expected.dtype != np.uint8:
        raise OnnxError(f"{what} has the type {expected.dtype}; an image needs floats or uint8")
    with path.open("rb") as file:
        try:
            image = ImageOps.exif_transpose(Image.open(file))
            if image.mode.startswith("I;16"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            image = ImageOps.fit(image.convert("RGB" if channels == 3 else "L"), (width, height))
        except Image.UnidentifiedImageError:
            raise OnnxError(f"{path} is neither an .npy file nor an image in a format that Pillow knows") from None
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise OnnxError(f"cannot read the image {path}: {error}") from None
    array = np.atleast_3d(np.asarray(image))
    if expected.dtype.kind == "f":
        mean, deviation = (each if channels == 3 else np.mean(each) for each in pixels)
        array = (array / 255 - mean) / deviation
    array = np.moveaxis(array, -1, 0) if channels_first else array
    batch = [size if isinstance(size, int) else 1 for size in shape[:-3]]
    return np.broadcast_to(array, (*batch, *array.shape)).astype(expected.dtype)
