"""Images, weights and the names of the classes, from files or from Hugging Face."""

import json
from pathlib import Path

import huggingface_hub
import numpy as np
import safetensors.numpy
import skimage.data
from PIL import Image, ImageOps

from examples.resnet18.floating import CLASSES, SHAPES, Weights

MODEL, WEIGHTS_FILE = "timm/resnet18.a1_in1k", "model.safetensors"
NAMED_MODEL, NAMES_FILE = "microsoft/resnet-50", "config.json"
"""timm's files do not name ImageNet's classes, and this model's configuration does."""
PHOTOGRAPHS = Path(skimage.data.__file__).parent
CALIBRATION = ("astronaut.png", "camera.png", "color.png", "ihc.png", "motorcycle_right.png", "hubble_deep_field.jpg")
_CROP = 0.95
"""The part of an image's shorter side that the model was made to see."""


class InputError(Exception):
    """A file that cannot serve."""


def read_frame(path: Path, size: int) -> np.ndarray:
    """The middle of an image, as [y, x, colour] in bytes."""
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
            if image.mode.startswith("I;16"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            image = image.convert("RGB")
    except Image.UnidentifiedImageError:
        raise InputError(f"{path} is not an image in a format that Pillow knows") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {path}: {getattr(error, 'strerror', None) or error}") from None
    (width, height), side = image.size, min(image.size) * _CROP
    box = (width - side) / 2, (height - side) / 2, (width + side) / 2, (height + side) / 2
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, box))


def _download(model: str, name: str) -> Path:
    try:
        return Path(huggingface_hub.hf_hub_download(model, name))
    except Exception as error:  # its errors and those of its HTTP library have no common base
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"cannot download {name} of {model}; --weights takes a folder instead: {cause}") from None


def read_weights(folder: Path | None) -> Weights:
    path = folder / WEIGHTS_FILE if folder else _download(MODEL, WEIGHTS_FILE)
    if not path.is_file():
        raise InputError(f"{path} is missing; --weights needs a folder with {WEIGHTS_FILE} of a ResNet-18")
    try:
        found = safetensors.numpy.load_file(path)
    except (OSError, TypeError, AttributeError, safetensors.SafetensorError) as error:
        raise InputError(f"cannot read the weights {path}: {error}") from None
    for name, shape in SHAPES.items():
        if name not in found:
            raise InputError(f"{path} is not a ResNet-18: it has no {name}")
        if found[name].shape != shape:
            raise InputError(f"{path} is not a ResNet-18: {name} has the shape {found[name].shape}, not {shape}")
        if not np.isfinite(found[name]).all() or (name.endswith("running_var") and (found[name] < 0).any()):
            raise InputError(f"{path} is damaged: {name} holds an impossible value")
    if others := sorted(name for name in found.keys() - SHAPES.keys() if not name.endswith("num_batches_tracked")):
        raise InputError(f"{path} is not a ResNet-18: it also has {others[0]}")
    return {name: found[name].astype(np.float32) for name in SHAPES}


def read_names(folder: Path | None) -> list[str]:
    """From `id2label` of a model's configuration. Without that, the classes have no names."""
    try:
        names = json.loads((folder / NAMES_FILE if folder else _download(NAMED_MODEL, NAMES_FILE)).read_bytes())
        return [str(names["id2label"][str(label)]) for label in range(CLASSES)]
    except (InputError, OSError, ValueError, LookupError, TypeError):
        return [""] * CLASSES
