"""Runs a .cu file, or any command, against the device. Its input, output and exit status are the program's."""

import argparse
import contextlib
import importlib
import json
import os
import re
import shutil
import signal
from pathlib import Path

from baikal.arch import pcie, registers
from baikal.arch.config import DEFAULT_PRESET, PRESETS
from baikal.cli import options
from baikal.cuda import binary, compiler, program
from baikal.driver import kria, vfio
from baikal.driver.device import Device
from baikal.driver.errors import Log
from baikal.driver.queue import Queue
from baikal.driver.server import Server
from baikal.driver.session import Shared
from baikal.driver.statistics import Statistics
from baikal.driver.transport import DeviceLostError, Transport
from baikal.errors import BaikalError
from baikal.tools import cache

MEMORY_BYTES = 1 << 30
"""Of a simulated device. Only what is touched takes any of the host's."""

_SIMULATORS = {"rtl": "rtl", "model": "model", "pcie-sim": "pcie"}
_HARDWARE = {"board": kria, "pcie": vfio}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=(*_SIMULATORS, *_HARDWARE),
        default="board" if kria.is_board() else "rtl",
        metavar="rtl|model|pcie-sim|board|pcie",
        help="the Verilated hardware, the much faster functional model, the RTL behind a simulated PCIe root complex, "
        "this board, or a PCIe card (default: %(default)s)",
    )
    options.add_config(parser, default=None)
    parser.add_argument(
        "--memory",
        type=_memory,
        default="reference",
        metavar="reference|random:SEED",
        help="the RTL's memory: a KV260's DDR, or one with random latency, stalls and power-up state",
    )
    parser.add_argument("--stats", type=Path, metavar="FILE", help="write each operation's cycles as JSON")
    parser.add_argument("--waves", type=Path, metavar="FILE", help="write the RTL's waveforms as FST")
    parser.add_argument("--watchdog", type=_cycles, metavar="CYCLES", help="stop any kernel that takes longer")
    parser.add_argument("--memcheck", action="store_true", help="fault on any overrun or use after free")
    parser.add_argument("--trace", help=argparse.SUPPRESS)
    parser.add_argument("program", metavar="PROGRAM", help="a .cu file, or a command")
    parser.add_argument("arguments", metavar="ARG", nargs=argparse.REMAINDER, help="for the program")


def main(args: argparse.Namespace) -> int:
    _check_options(args)
    executable = binary.read(_find(args.program))
    executable.check()
    for output in filter(None, (args.stats, args.waves)):
        _check_output(output, args.program)

    log, statistics = Log(), Statistics(detailed=bool(args.stats))
    try:
        with contextlib.closing(_open_device(args)) as transport:
            device = Device(transport)
            earlier = device.read(registers.CYCLES) if args.device in _HARDWARE else 0  # it counts from its loading
            queue = Queue(device, log, statistics, args.watchdog)
            status = _serve(Shared(device, queue, log, cache.root() / "kernels", args.memcheck), executable, args)
            cycles = device.read(registers.CYCLES)
            if args.device.startswith("pcie") and (errors := pcie.Error(transport.read(pcie.ERRORS))):
                log.say(f"the card's PCIe block reports {errors.name}")
    except DeviceLostError as error:
        raise BaikalError(str(error)) from None

    if summary := statistics.summary():
        estimated = " estimated" if args.device == "model" else ""
        log.say(f"{cycles - earlier:,}{estimated} cycles on the {args.device} of {device.config}: {summary}")
    if args.stats:
        args.stats.write_text(json.dumps(statistics.report(args.device, device.config, cycles), indent=1) + "\n")
    if status < 0 and -status not in (signal.SIGINT, signal.SIGPIPE):
        log.say(f"{args.program} was ended by signal {-status} ({signal.strsignal(-status)})")
    return 128 - status if status < 0 else status or int(log.failed)


def _serve(shared: Shared, executable: binary.Binary, args: argparse.Namespace) -> int:
    with contextlib.closing(Server(shared)) as server:
        variables = program.environment(
            server.socket_name, preload=executable.has_rpath and bool(executable.fat_binaries)
        )
        with program.running(executable.path, [args.program, *args.arguments], variables) as (process, ended):
            server.serve(until=ended)
    return process.returncode


def _open_device(args: argparse.Namespace) -> Transport:
    if args.device in _HARDWARE:
        return _HARDWARE[args.device].open_device(args.config)
    simulator = importlib.import_module(f"baikal.sim.{_SIMULATORS[args.device]}")
    settings = {"memory": args.memory, "waves": args.waves} if args.device == "rtl" else {}
    return simulator.open_device(args.config or PRESETS[DEFAULT_PRESET], memory_bytes=MEMORY_BYTES, **settings)


def _find(name: str) -> Path:
    path = Path(name)
    if path.suffix == ".cu":
        return compiler.build(path)
    if found := shutil.which(name):
        return Path(found)
    if not path.exists():
        raise BaikalError(f"{name}: no such file or command")
    if path.is_file() and os.access(path, os.X_OK):
        return path
    raise BaikalError(f"{name} is neither a .cu file nor an executable")


def _check_options(args: argparse.Namespace) -> None:
    if args.trace:
        raise BaikalError("--trace is not supported yet")
    if args.device != "rtl" and (args.waves or args.memory != "reference"):
        raise BaikalError(f"{'--waves' if args.waves else '--memory'} needs --device rtl")


def _check_output(path: Path, source: str) -> None:
    if path.suffix == ".cu" or (path.exists() and os.path.exists(source) and path.samefile(source)):
        raise BaikalError(f"{path} is a program; name another file to write to")
    options.check_output(path)


def _memory(text: str) -> str:
    if not re.fullmatch(r"reference|random:[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"expected reference or random:SEED, with a whole number; got {text!r}")
    return text


def _cycles(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text) or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0; got {text!r}")
    return int(text)
