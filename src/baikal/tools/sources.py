"""What the hardware is made from."""

from pathlib import Path

from baikal.arch import registers
from baikal.support import cache

_PACKAGE = Path(__file__).parent.parent


def build_hash() -> int:
    """Names the sources of the Verilog, without importing them. A device shows it in BUILD_HASH."""
    emitters = [_PACKAGE / "tools" / f"{name}.py" for name in ("verilog", "four_state", "parts")]
    emitters.append(_PACKAGE / "toolchain" / "yosys.py")
    return int(cache.digest([_PACKAGE / "arch", _PACKAGE / "hdl", *emitters]), 16) % (1 << registers.BUILD_HASH.bits)
