"""Writes the core as baikal.v, whose top module is `baikal`, with its registers in baikal.h and with baikal.vlt,
the waivers under which Verilator's lint is clean. component.xml and baikal.core describe it to Vivado and to FuseSoC,
and baikal.dts is an overlay to start from. For AMD's PCIe block it adds that block's properties, in pcie.tcl."""

import argparse
import shutil
from pathlib import Path

from baikal import constraints
from baikal.arch import pcie
from baikal.boards.zynqmp import firmware
from baikal.cli import options
from baikal.errors import BaikalError
from baikal.support.progress import Progress
from baikal.toolchain import verilator
from baikal.tools import ip_packages, sources
from baikal.tools.header import c_header


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    options.add_part(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="made if need be")
    parser.add_argument(
        "--pcie",
        choices=("ultrascale", "raw", "none"),
        help="the PCIe block's link: AMD's hard block or plain TLPs (default: ultrascale for kcu116, else none)",
    )
    options.add_pci_identity(parser)
    parser.add_argument(
        "--debug", action="store_true", help="keep source lines, and name the fields of structs and the states of FSMs"
    )


def main(args: argparse.Namespace) -> int:
    from baikal.hdl.pcie.function import hard_block_tcl
    from baikal.tools.verilog import TOP, card_verilog, core_verilog

    link, identity = args.pcie or ("ultrascale" if pcie.is_card(args.config) else "none"), args.pci or pcie.Identity()
    if args.pci and link == "none":
        raise BaikalError("--pci needs a PCIe block; add --pcie")
    args.output.mkdir(parents=True, exist_ok=True)
    build_hash, part = sources.build_hash(), options.part(args) if args.part else None
    with Progress(f"writing the Verilog of {args.config}"):
        if link == "none":
            verilog = core_verilog(args.config, build_hash, debug=args.debug, part=part)
        else:
            raw = identity if link == "raw" else None
            verilog = card_verilog(args.config, build_hash, raw, debug=args.debug, part=part)
    if link == "ultrascale":
        (args.output / "pcie.tcl").write_text(hard_block_tcl(identity))
    (args.output / f"{TOP}.v").write_text(verilog)
    (args.output / f"{TOP}.h").write_text(c_header(args.config, build_hash))
    shutil.copyfile(verilator.WAIVERS, args.output / f"{TOP}.vlt")
    (args.output / "component.xml").write_text(ip_packages.ip_xact(args.config, verilog))
    (args.output / f"{TOP}.core").write_text(ip_packages.fusesoc_core(args.config))
    if link == "none" and not (args.output / firmware.SOURCE).exists():  # it is the user's to edit
        (args.output / firmware.SOURCE).write_text(firmware.overlay())
    if args.config.cores:
        shutil.copyfile(Path(constraints.__file__).with_name("slot") / "crossing.tcl", args.output / "crossing.tcl")
    return 0
