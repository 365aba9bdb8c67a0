"""Options that several commands share."""

import argparse
import os
from pathlib import Path

from baikal.arch import pcie
from baikal.arch.config import DEFAULT_PRESET, PRESETS, Config, ConfigError


def add_config(parser: argparse.ArgumentParser, default: str | None = DEFAULT_PRESET) -> None:
    """With no `default`, a board decides."""
    otherwise = default or f"the board's, or {DEFAULT_PRESET}"
    parser.add_argument(
        "--config",
        type=_config,
        default=default,
        metavar="PRESET[,KEY=VALUE...]",
        help=f"the device's shape: {', '.join(PRESETS)}; for example kv260,lanes=32 (default: {otherwise})",
    )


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
