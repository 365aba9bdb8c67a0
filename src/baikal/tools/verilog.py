"""A component -> Verilog."""

import tempfile
from pathlib import Path

from amaranth.lib import wiring

from baikal.hdl import emit
from baikal.tools import yosys

TOP = "baikal"
"""The name of the core's module."""


def to_verilog(
    component: wiring.Component, name: str = "top", *, power_up_values: bool = True, name_fields: bool = False
) -> str:
    """The Verilog of module `name` and all below it.

    Without `power_up_values`, only `rst` sets a register. `name_fields` shows the fields of structs in waves.
    """
    # The whole of `proc` would move constant bits into `always @*` blocks that read nothing, and so never run.
    script = ["read_rtlil design.il", "proc_clean", "memory_collect", "attrmap -modattr -remove generator"]
    script += [] if power_up_values else ["attrmap -remove init"]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "design.il").write_text(emit.to_rtlil(component, name, name_fields=name_fields))
        yosys.run([*script, "write_verilog -norename design.v"], folder)
        return (folder / "design.v").read_text()
