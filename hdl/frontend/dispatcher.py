"""Runs a launch: prepares every SM, deals out the blocks with x fastest, and waits until their writes have landed.

The next block is offered to each SM in turn, for one cycle, and is bound to none until one takes it. So it never waits
at a full SM while another has room, and a grid that fits the device is all resident at once.
"""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.config import Config
from baikal.hdl.frontend.layouts import Constants, Launch
from baikal.hdl.interfaces import BlockIndex, KernelSetup
from baikal.hdl.streams import wire


class Dispatcher(wiring.Component):
    """`launch` is ready again when the kernel has ended. A kernel whose constants are unreadable starts no block."""

    def __init__(self, config: Config) -> None:
        super().__init__(
            {
                "launch": In(stream.Signature(Launch)),
                "load": Out(stream.Signature(Constants)),  # ready again when the constants are in the SMs
                "load_failed": In(1),
                "kernels": Out(stream.Signature(KernelSetup)).array(config.sms),
                "blocks": Out(stream.Signature(BlockIndex)).array(config.sms),
                "code_written": In(1),  # strobe, at any time
                "invalidate_code": Out(1),  # strobe, before the next kernel
                "idle": In(1),  # level: that of all the SMs
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        launch = Signal(Launch, reset_less=True)
        block = Signal(BlockIndex, reset_less=True)
        turn = Signal(range(len(self.blocks)))
        last_turn = turn == len(self.blocks) - 1
        m.d.comb += self.load.payload.eq(launch.constants)
        m.d.comb += [kernel.payload.eq(launch.setup) for kernel in self.kernels]
        m.d.comb += [port.payload.eq(block) for port in self.blocks]

        stale = Signal()
        m.d.sync += [stale.eq(stale | self.code_written), self.invalidate_code.eq(0)]

        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += self.launch.ready.eq(1)
                with m.If(self.launch.valid):
                    m.d.sync += [launch.eq(self.launch.payload), block.eq(0), turn.eq(0)]
                    m.next = "CHECK"
            with m.State("CHECK"):
                m.d.sync += [self.invalidate_code.eq(stale | launch.invalidate_code), stale.eq(self.code_written)]
                m.next = "LOAD"
                with m.If(Cat(launch.grid[axis] == 0 for axis in "xyz").any()):
                    m.next = "IDLE"
            with m.State("LOAD"):
                m.d.comb += self.load.valid.eq(1)
                with m.If(self.load.ready):
                    m.next = "SET_UP"
            with m.State("SET_UP"), m.If(_offer(m, self.kernels, turn)):
                m.d.sync += launch.setup.local_base.eq(launch.setup.local_base + launch.local_stride)
                m.d.sync += turn.eq(Mux(last_turn, 0, turn + 1))
                with m.If(last_turn):
                    m.next = "LOADING"
            with m.State("LOADING"), m.If(self.load.ready & ~self.load_failed):
                m.next = "DEAL"
            with m.State("DEAL"):
                m.d.sync += turn.eq(Mux(last_turn, 0, turn + 1))
                with m.If(_offer(m, self.blocks, turn)), m.If(_advance(m, block, launch.grid)):
                    m.next = "DRAIN"
            with m.State("DRAIN"), m.If(self.idle):
                m.next = "IDLE"
        return m


def _offer(m: Module, ports: Any, turn: Signal) -> Any:
    """Raises `valid` on the port whose turn it is, and returns its `ready`."""
    m.d.comb += [port.valid.eq(turn == number) for number, port in enumerate(ports)]
    return Array(port.ready for port in ports)[turn]


def _advance(m: Module, block: Any, grid: Any) -> Any:
    """Steps to the next block, and returns whether there was none."""
    carry: Any = 1
    for axis in "xyz":
        following = wire(m, (block[axis] + 1)[: len(block[axis])], f"following_{axis}")
        wraps = wire(m, following == grid[axis], f"wraps_{axis}")
        with m.If(carry):
            m.d.sync += block[axis].eq(Mux(wraps, 0, following))
        carry &= wraps
    return carry
