"""Options that several commands share."""

import argparse
import os
import re
from pathlib import Path

from baikal.arch import pcie
from baikal.arch.config import DEFAULT_PRESET, PRESETS, Config, ConfigError
from baikal.driver import limits
from baikal.driver.transports.capabilities import Capabilities
from baikal.errors import BaikalError
from baikal.host import devices
from baikal.tools import parts


def add_device(parser: argparse.ArgumentParser) -> None:
    """`--device` and `--config`. Each is None if it is not given, until `settle_device`."""
    parser.add_argument(
        "--device",
        choices=devices.KINDS,
        metavar="|".join(devices.KINDS),
        help="the Verilated hardware, the much faster functional model, the RTL behind a simulated PCIe root complex, "
        f"this board, or a PCIe card (default: ${devices.KIND_VARIABLE}, else the board when on one, else rtl)",
    )
    add_config(parser, default=None)


def settle_device(args: argparse.Namespace) -> None:
    args.device, args.config = args.device or devices.default_kind(), args.config or devices.default_config()


def capabilities(args: argparse.Namespace) -> Capabilities:
    """What the settled device can do."""
    return devices.KINDS[args.device].capabilities


def add_config(parser: argparse.ArgumentParser, default: str | None = DEFAULT_PRESET) -> None:
    """With no `default`, a board decides."""
    otherwise = default or f"${devices.CONFIG_VARIABLE}, else the board's, else {DEFAULT_PRESET}"
    parser.add_argument(
        "--config",
        type=_config,
        default=default,
        metavar="PRESET[,KEY=VALUE...]",
        help=f"the device's shape: {', '.join(PRESETS)}; for example kv260,lanes=32 (default: {otherwise})",
    )


def add_memory(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--memory",
        type=_memory,
        default="reference",
        metavar="reference|kria|random:SEED",
        help="the RTL's memory: a KV260's DDR, a harsher one, or one with random latency, stalls and power-up state",
    )


def check_memory(args: argparse.Namespace) -> None:
    if args.memory != "reference" and not capabilities(args).reference_memory:
        raise BaikalError("--memory needs --device rtl")


def add_memory_size(parser: argparse.ArgumentParser) -> None:
    default = f"${limits.MEMORY_VARIABLE}, else {devices.MEMORY_BYTES >> 20}"
    text = f"the size of a simulated device's memory, up to {limits.WINDOW_MIB} (default: {default})"
    parser.add_argument("--memory-mib", metavar="N", help=text)


def memory_bytes(args: argparse.Namespace) -> int | None:
    if args.memory_mib is None:
        return None
    if not capabilities(args).simulated:
        raise BaikalError(f"--memory-mib needs a simulated device: the {args.device} has the memory that it has")
    return devices.parse_memory(args.memory_mib, "--memory-mib")


def add_part(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--part",
        choices=parts.PARTS,
        help="the FPGA or one like it; without UltraRAM, block RAM takes its place (default: the preset's own)",
    )


def part(args: argparse.Namespace) -> parts.Part:
    return parts.PARTS[args.part] if args.part else parts.of_preset(args.config)


def add_pci_identity(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pci",
        type=_pci_identity,
        metavar="KEY=HEX[,...]",
        help="a card's vendor_id, device_id, class_code, revision, subsystem_vendor_id or subsystem_id",
    )


def check_output(path: Path) -> None:
    """Fails now, not after a long run. What the file holds is kept until there is something to replace it."""
    existed = os.path.lexists(path)
    path.open("a").close()
    if not existed:
        path.unlink()


def _memory(text: str) -> str:
    if not re.fullmatch(r"reference|kria|random:[0-9]{1,19}", text):
        raise argparse.ArgumentTypeError(f"expected reference, kria or random:SEED with up to 19 digits; got {text!r}")
    return text


def _pci_identity(text: str) -> pcie.Identity:
    try:
        return pcie.Identity.parse(text)
    except ConfigError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _config(text: str) -> Config:
    try:
        return Config.parse(text)
    except ConfigError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
