"""Gives each block its warps, registers and shared memory, and starts its warps one after another.

An SM runs one kernel at a time, so all its blocks have one size, and block slot `k` simply owns the `k`th share of
everything. The lowest free slot is used if its share ends inside the SM.
"""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from baikal.arch.config import SHARED_GRANULE, WARP_SIZE, Config
from baikal.arch.faults import Cause
from baikal.hdl.interfaces import BlockIndex, Fault, KernelSetup
from baikal.hdl.masks import index_of, lowest, only
from baikal.hdl.sm import layouts
from baikal.hdl.streams import delayed, flow, taken, wire


def _units(size: Any, unit: int) -> Any:
    return (size + (unit - 1))[exact_log2(unit) :]


def _for_a_warp(thread_bytes: Any) -> Any:
    return thread_bytes.shift_left(exact_log2(WARP_SIZE))


class Launcher(wiring.Component):
    """A block is taken within 8 cycles of its slot falling free, and its first warp is offered in the next."""

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "setup": In(flow(KernelSetup)),
                "kernel": Out(KernelSetup),  # level: the last setup
                "block_warps": Out(range(WARP_SIZE + 1)),  # level
                "block": In(stream.Signature(BlockIndex)),
                "launch": Out(stream.Signature(layouts.launch(config))),
                "finished": In(flow(range(config.blocks))),
                "empty": Out(1),
                "fault": Out(flow(Fault)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, kernel, warp = self._config, self.kernel, self.launch.p
        granules = Signal(len(_units(kernel.shared_bytes, SHARED_GRANULE)), reset_less=True)
        possible = Signal(reset_less=True)
        with m.If(self.setup.valid):
            m.d.sync += [
                kernel.eq(self.setup.p),
                self.block_warps.eq(_units(self.setup.p.threads, WARP_SIZE)),
                granules.eq(_units(self.setup.p.shared_bytes, SHARED_GRANULE)),
                possible.eq((self.setup.p.threads != 0) & (self.setup.p.threads <= config.max_block_threads)),
            ]

        occupied = Signal(config.blocks)
        vacancy = wire(m, lowest(~occupied), "vacancy")
        claimed = only(warp.block_slot, config.blocks, taken(self.block))
        m.d.sync += occupied.eq(occupied & ~only(self.finished.p, config.blocks, self.finished.valid) | claimed)
        m.d.comb += [self.empty.eq(occupied == 0), self.fault.p.cause.eq(Cause.BLOCK_TOO_LARGE)]

        # The slot's share, two multiplications deep: PLACE and MEASURE give them their cycles.
        first_warp = delayed(m, warp.block_slot * self.block_warps, "first_warp")
        first_granule = delayed(m, warp.block_slot * granules, "first_granule")
        block_rows = delayed(m, self.block_warps * kernel.registers, "block_rows")
        first_row = delayed(m, first_warp * kernel.registers, "first_row")
        local_offset = delayed(m, first_warp * kernel.local_bytes, "local_offset")
        fits = wire(
            m,
            possible
            & (first_warp + self.block_warps <= config.warps)
            & (first_row + block_rows <= config.rows)
            & (first_granule + granules <= config.shared_bytes // SHARED_GRANULE),
            "fits",
        )
        unstarted = Signal.like(kernel.threads, reset_less=True)
        m.d.comb += warp.threads.eq(Mux(unstarted >= WARP_SIZE, -1, (1 << unstarted[:5]) - 1))

        def unless_setup(state: str) -> None:
            m.next = state
            with m.If(self.setup.valid):
                m.next = "CHOOSE"

        with m.FSM():
            with m.State("UNUSED"):
                unless_setup("UNUSED")
            with m.State("CHOOSE"):
                m.d.sync += warp.block_slot.eq(index_of(vacancy))
                with m.If(vacancy.any()):
                    unless_setup("PLACE")
            with m.State("PLACE"):
                unless_setup("MEASURE")
            with m.State("MEASURE"):
                unless_setup("CHECK")
            with m.State("CHECK"):
                with m.If(fits):
                    unless_setup("WAIT")
                with m.Elif((warp.block_slot == 0) & ~self.setup.valid):
                    m.d.sync += self.fault.valid.eq(1)
                    m.next = "UNUSED"
                with m.Else():
                    m.next = "CHOOSE"
            with m.State("WAIT"):
                m.d.comb += self.block.ready.eq(~self.setup.valid)
                m.d.sync += [
                    unstarted.eq(kernel.threads),
                    warp.warp.eq(first_warp),
                    warp.first_row.eq(first_row),
                    warp.context.block.eq(self.block.p),
                    warp.context.warp_in_block.eq(0),
                    warp.context.shared_base.eq(first_granule.shift_left(exact_log2(SHARED_GRANULE))),
                    warp.context.local_base.eq(kernel.local_base + _for_a_warp(local_offset)),
                ]
                with m.If(self.block.valid | self.setup.valid):
                    unless_setup("START")
            with m.State("START"):
                m.d.comb += self.launch.valid.eq(1)
                with m.If(self.launch.ready):
                    self._next_warp(m, unstarted)
                    with m.If(unstarted <= WARP_SIZE):
                        m.next = "CHOOSE"
        with m.If(self.fault.valid):
            m.d.sync += self.fault.valid.eq(0)
        return m

    def _next_warp(self, m: Module, unstarted: Signal) -> None:
        warp = self.launch.p
        m.d.sync += [
            unstarted.eq(unstarted - WARP_SIZE),
            warp.warp.eq(warp.warp + 1),
            warp.first_row.eq(warp.first_row + self.kernel.registers),
            warp.context.warp_in_block.eq(warp.context.warp_in_block + 1),
            warp.context.local_base.eq(warp.context.local_base + _for_a_warp(self.kernel.local_bytes)),
        ]
