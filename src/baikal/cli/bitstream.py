"""Writes a Vivado project for a board, builds it, and makes the package that `baikal flash` loads."""

import argparse
from pathlib import Path

from baikal import boards
from baikal.arch.config import Config
from baikal.boards.vivado.project import Project, find_vivado
from baikal.cli import options
from baikal.errors import BaikalError
from baikal.tools import regression, sources
from baikal.tools.progress import Progress

_MEMORY_MIB = range(128, 2001)
"""The driver needs the least for itself, and the kernel's DMA pool lies in the lower 2 GiB."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--board", required=True, choices=boards.names())
    options.add_config(parser, default=None)
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="the project's folder (default: build/BOARD)")
    parser.add_argument(
        "--memory-mib", type=int, default=512, metavar="N", help="what the device takes from Linux (default: 512)"
    )
    parser.add_argument("--ila", action="store_true", help="add a logic analyser on the AXI ports")
    parser.add_argument("--unverified", action="store_true", help="do not insist that the regression has passed")
    steps = parser.add_mutually_exclusive_group()
    steps.add_argument("--no-build", action="store_true", help="stop before Vivado")
    steps.add_argument("--package", action="store_true", help="only package a project that you have built in DIR")


def main(args: argparse.Namespace) -> int:
    from baikal.tools.verilog import core_verilog

    platform, folder = boards.platform(args.board), args.output or Path("build", args.board)
    if args.package:
        project = Project.load(folder)
        if project.board != args.board:
            raise BaikalError(f"{folder} is a project for the {project.board}")
    else:
        if args.memory_mib not in _MEMORY_MIB:
            raise BaikalError(f"--memory-mib must be {_MEMORY_MIB[0]} to {_MEMORY_MIB[-1]}")
        vivado = None if args.no_build else find_vivado()
        config = args.config or Config.parse(platform.preset)
        project = Project(folder, args.board, str(config), sources.build_hash(), args.memory_mib << 20)
        with Progress(f"writing the Verilog of {config}"):
            project.write(platform.project_files(core_verilog(config, project.build_hash), ila=args.ila))
        if not vivado:
            print(f"wrote {folder}; run `sh build_top.sh` there, and then this command with --package for --no-build")
            return 0
        if not args.unverified:
            regression.ensure(project.build_hash)
        project.build(vivado)

    clock = platform.make_package(project)
    print(*project.utilisation(), f"{'Clock':<15}{clock}", f"{'Package':<15}{project.package}", sep="\n")
    return 0
