"""The draw, and a copy of the `baikal` package whose hardware holds the faults drawn. The checkout is never changed."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import baikal
from baikal.support import cache
from baikal.tools import sources
from tests.mutation import faults
from tests.mutation.faults import Fault

SHARES = {
    "arithmetic": 20,
    "core": 2,
    "dma": 5,
    "fabric": 4,
    "frontend": 16,
    "lib": 4,
    "memory": 22,
    "mmu": 4,
    "monitor": 3,
    "pcie": 12,
    "slot": 5,
    "sm": 23,
}
"""The faults in each folder of `hdl/`, and in `core.py`: by size, but more for the small ones."""

_HERE = Path(__file__).parent
_PACKAGE = Path(baikal.__file__).parent
_CENSUS = """
from amaranth import Fragment
from baikal.arch.config import Config
from baikal.arch.pcie import Identity
from baikal.hdl import switches
from baikal.hdl.core import Core
from baikal.hdl.pcie import Card, Endpoint, RawLink, UltraScaleLink
from baikal.tools import cores

trigger = Config.parse("trigger,pipes=2")
Fragment.get(Core(trigger, cores=cores.load_all(trigger)), None)
Fragment.get(Card(Core(Config.parse("tiny,sms=2")), UltraScaleLink()), None)
Fragment.get(Endpoint(RawLink(Identity())), None)
print(*switches.census)
"""


def draw(seed: int) -> list[Fault]:
    hardware = _census()
    sites = [site for file, source in _sources().items() for site in faults.sites(file, source)]
    return [
        fault
        for block, share in SHARES.items()
        for fault in faults.draw((s for s in sites if s.block == block and s.name in hardware), share, seed)
    ]


def write(folder: Path, drawn: Sequence[Fault]) -> dict[str, str]:
    """Returns the environment in which Python imports the copy."""
    files = {fault.site.file for fault in drawn}
    return _copy(folder, lambda file, source: faults.with_faults(file, source, drawn) if file in files else source)


def _sources() -> dict[str, str]:
    files = sorted((_PACKAGE / "hdl").rglob("*.py"))
    return {str(file.relative_to(_PACKAGE / "hdl")): file.read_text() for file in files}


def _census() -> set[str]:
    """The sites that make hardware with slots and both pipes, or with several SMs behind either PCIe link."""

    def make(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as temporary, (folder / "sites").open("w") as sites:
            environment = _copy(Path(temporary), faults.with_census)
            subprocess.run([sys.executable, "-c", _CENSUS], env=environment, stdout=sites, check=True)

    key: cache.Key = [str(sources.build_hash()), _CENSUS, _HERE / "faults.py", _HERE / "switches.py"]
    return set((cache.cached("mutation-census", key, make, doing="finding the hardware") / "sites").read_text().split())


def _copy(folder: Path, rewrite: Callable[[str, str], str]) -> dict[str, str]:
    copy = folder / "baikal"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(_PACKAGE, copy)
    for file, source in _sources().items():
        if (rewritten := rewrite(file, source)) != source:
            (copy / "hdl" / file).write_text(rewritten)
    for name in ("switches.py", "switch.sv"):
        shutil.copy(_HERE / name, copy / "hdl")
    with (copy / "tools" / "verilog.py").open("a") as verilog:
        verilog.write(f"from {faults.SWITCHES} import with_switches\nto_verilog = with_switches(to_verilog)\n")
    path = os.pathsep.join(map(str, (folder, _HERE.parents[1])))  # the switches import from `cocotb_tests`
    return {**os.environ, "PYTHONPATH": path, "BAIKAL_SIMULATOR": ""}
