"""Prints the five likeliest classes of an image, by ResNet-18 in INT8 on a CUDA device."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from examples.resnet18 import floating, integer

try:
    from examples.resnet18 import inputs
except ModuleNotFoundError as missing:
    sys.exit(f"resnet18: {missing.name} is missing; install it with: {sys.executable} -m pip install '.[resnet]'")

SOURCE = Path(__file__).with_name("resnet18.cu")
KERNELS = ("input", "conv1", "maxpool", *(layer.name for layer in floating.LAYERS[1:]), "avgpool", "fc")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m examples.resnet18", description=__doc__)
    option, sizes = parser.add_argument, range(32, integer.MAX_SIZE + 1, 32)
    option("image", type=Path)
    option("--weights", type=Path, metavar="FOLDER", help=f"has {inputs.WEIGHTS_FILE} (default: get {inputs.MODEL})")
    option("--size", type=int, choices=sizes, default=integer.MAX_SIZE, help="of the frame (default: %(default)s)")
    option("--device", help="as for `baikal run`")
    option("--config", help="as for `baikal run`")
    option("--program", type=Path, help="run this build of resnet18.cu without Baikal, as on an NVIDIA GPU")
    option("--check", action="store_true", help="compare with the integer and the float model in NumPy")
    option("--cycles", action="store_true", help="print each layer's cycles")
    args = parser.parse_args()
    if args.program and (args.device or args.config or args.cycles):
        parser.error("--device, --config and --cycles are Baikal's, and do not go with --program")
    return args


def infer(args: argparse.Namespace, network: integer.Network, frame: np.ndarray, folder: Path) -> np.ndarray:
    """Runs the CUDA program, whose progress goes to standard error."""
    (folder / "network").write_bytes(network.tobytes())
    (folder / "frame").write_bytes(frame.tobytes())
    options = [f"--{name}={value}" for name in ("device", "config") if (value := getattr(args, name))]
    on_baikal = [sys.executable, "-m", "baikal", "run", *options, "--stats", folder / "stats", SOURCE]
    command = [args.program.absolute()] if args.program else on_baikal
    result = subprocess.run([*command, folder / "network", folder / "frame", str(args.size)], stdout=subprocess.PIPE)
    if result.returncode:
        sys.exit(f"resnet18: the CUDA program ended with status {result.returncode}")
    return np.array(result.stdout.split(), np.int64)


def print_classes(logits: np.ndarray, names: list[str]) -> None:
    odds = np.exp(logits - logits.max())
    for label in np.argsort(-logits, kind="stable")[:5]:
        print(f"{odds[label] / odds.sum():6.1%}  {label:3}  {names[label]}".rstrip())


def print_cycles(stats: Path) -> None:
    kernels = [each for each in json.loads(stats.read_text())["operations"] if each["kind"] == "kernel"]
    print(f"\n{'layer':22}{'cycles':>12}{'instructions':>14}")
    for name, kernel in zip(KERNELS, kernels, strict=True):
        print(f"{name:22}{kernel['end'] - kernel['start']:12,}{kernel['warp_instructions']:14,}")
    instructions = sum(kernel["warp_instructions"] for kernel in kernels)
    print(f"{'frame':22}{kernels[-1]['end'] - kernels[0]['start']:12,}{instructions:14,}")


def main() -> int:
    args = parse_arguments()
    frame, weights = inputs.read_frame(args.image, args.size), inputs.read_weights(args.weights)
    print("resnet18: quantising", file=sys.stderr)
    samples = (inputs.read_frame(inputs.PHOTOGRAPHS / name, args.size) for name in inputs.CALIBRATION)
    network = integer.quantise(weights, integer.calibrate(weights, samples))
    with tempfile.TemporaryDirectory(prefix="resnet18-") as folder:
        logits = infer(args, network, frame, Path(folder))
        print_classes(logits * network.logit_step(args.size), inputs.read_names(args.weights))
        if args.cycles:
            print_cycles(Path(folder, "stats"))
    if not args.check:
        return 0
    equal = np.count_nonzero(logits == network.logits(frame))
    print(f"\n{equal} of {floating.CLASSES} logits equal the integer model's")
    print(f"the float model's top class is {floating.logits(weights, frame).argmax()}")
    return int(equal < floating.CLASSES)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (inputs.InputError, integer.QuantisationError, OSError) as error:
        sys.exit(f"resnet18: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
