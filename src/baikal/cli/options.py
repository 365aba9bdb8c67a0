"""Options that several commands share."""

import argparse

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


def _config(text: str) -> Config:
    try:
        return Config.parse(text)
    except ConfigError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
