"""Options that several commands share."""

import argparse

from baikal.arch.config import DEFAULT_PRESET, PRESETS, Config, ConfigError


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=_config,
        default=DEFAULT_PRESET,
        metavar="PRESET[,KEY=VALUE...]",
        help=f"the device's shape: {', '.join(PRESETS)}; for example kv260,lanes=32 (default: %(default)s)",
    )


def _config(text: str) -> Config:
    try:
        return Config.parse(text)
    except ConfigError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
