"""Writes the core as baikal.v, whose top module is `baikal`, with its registers in baikal.h and with baikal.vlt,
the waivers under which Verilator's lint is clean."""

import argparse
import shutil
from pathlib import Path

from baikal.cli import options
from baikal.tools import sources, verilator
from baikal.tools.header import c_header
from baikal.tools.progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="made if need be")


def main(args: argparse.Namespace) -> int:
    from baikal.tools.verilog import TOP, core_verilog

    args.output.mkdir(parents=True, exist_ok=True)
    build_hash = sources.build_hash()
    with Progress(f"writing the Verilog of {args.config}"):
        verilog = core_verilog(args.config, build_hash)
    (args.output / f"{TOP}.v").write_text(verilog)
    (args.output / f"{TOP}.h").write_text(c_header(args.config, build_hash))
    shutil.copyfile(verilator.WAIVERS, args.output / f"{TOP}.vlt")
    return 0
