"""What passes between an SM and the monitor."""

from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch import isa, registers
from baikal.arch.config import MAX_WARP_SLOTS, MEMORY_PORTS, WARP_SIZE
from baikal.arch.monitor import EVENTS, Wait
from baikal.hdl.interfaces import KERNEL_BITS

_MOST_IN_A_CYCLE = {
    "warp_cycles": MAX_WARP_SLOTS,
    "thread_instructions": WARP_SIZE,
    "thread_operations": WARP_SIZE,
    "read_beats": MEMORY_PORTS,
    "write_beats": MEMORY_PORTS,
}
Events = data.StructLayout({name: range(_MOST_IN_A_CYCLE.get(name, 1) + 1) for name in EVENTS})
"""What each count gains in a cycle. A block leaves the events of other blocks at 0, so their unions are ORs."""


class Position(data.Struct):
    """The instruction that a warp last asked for."""

    pc: isa.PC_BITS
    address: 32 - (isa.INSTRUCTION_BYTES.bit_length() - 1)
    may_join: 1


class Observation(data.Struct):
    wait: Wait
    position: Position
    kernel: KERNEL_BITS


Controls = data.StructLayout(
    {
        name: getattr(registers, f"DEBUG_{name.upper()}").bits
        for name in ("enable", "command", "warp", "source", "index", "lane", "breakpoints")
    }
)
"""The debug registers that the host writes, as one SM sees them."""


def monitor_port() -> wiring.Signature:
    """An SM as the monitor sees it. Everything comes from registers."""
    return wiring.Signature(
        {
            "events": In(Events),
            # Of another resident warp in each cycle; with `controls.enable`, of `controls.warp`.
            "observation": In(Observation),
            "controls": Out(Controls),
            "halting": In(1),
            "stopped": In(1),
            "probing": In(1),
            "value": In(32),
        }
    )
