"""Area and logic depth of a design on UltraScale+, by Yosys."""

import json
import re
from pathlib import Path

from amaranth.lib import wiring

from baikal.tools import cache, netlist, yosys
from baikal.tools.netlist import Report
from baikal.tools.verilog import to_verilog


def synthesise(component: wiring.Component) -> Report:
    """Everything is flattened and optimised as a whole, but for modules that are used more than once.

    Each of those is mapped once, on its own, which is several times faster and forgoes only what crosses its ports.
    """
    top = "top"
    verilog = to_verilog(component, top)
    shared = _repeated_modules(verilog)
    script = [
        "read_verilog design.v",
        f"hierarchy -top {top}",
        "proc",
        f"setattr -set {netlist.REGISTER_ATTRIBUTE} 1 t:$dff %x:+[Q] t:$dff %d",
        *(f"setattr -mod -set keep_hierarchy 1 {module}" for module in shared),
        f"synth_xilinx -top {top} -family xcup -flatten -noiopad -noclkbuf -nowidelut -uram -run :check",
        "setattr -mod -unset keep_hierarchy",
        "flatten",
        "delete t:$scopeinfo",
        f"json -o netlist.json {top}",
    ]

    def make(folder: Path) -> None:
        (folder / "design.v").write_text(verilog)
        yosys.run(script, folder)
        mapped = folder / "netlist.json"
        submodules = set(re.findall(r"^  \S+ +\\?([\w$]+) +\($", verilog, re.MULTILINE))
        report = netlist.measure(json.loads(mapped.read_text())["modules"][top], submodules)
        (folder / "report.json").write_text(report.to_json())
        mapped.unlink()

    key: cache.Key = [verilog, *script, yosys.PACKAGE.version, Path(netlist.__file__)]
    return Report.from_json((cache.cached("synth", key, make, doing="synthesising") / "report.json").read_text())


def _repeated_modules(verilog: str) -> list[str]:
    """Amaranth gives each submodule a module of its own, with a dotted name; only replicated ones have plain names."""
    plain = re.findall(r"^module (\w+)\(", verilog, re.MULTILINE)
    return [name for name in plain if verilog.count(f"\n  {name} ") > 1]
