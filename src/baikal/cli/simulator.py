"""Builds the RTL simulator and prints its path. With BAIKAL_SIMULATOR set to a copy, runs use it and build nothing."""

import argparse

from baikal.cli import options
from baikal.sim.rtl import simulator


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument("--waves", action="store_true", help="one that can write waves")
    parser.add_argument("--lockstep", action="store_true", help="one that can record every instruction")


def main(args: argparse.Namespace) -> int:
    print(simulator.executable(args.config, waves=args.waves, trace=args.lockstep))
    return 0
