"""The adapter for the PCIE4 block of UltraScale+, set up as `function.hard_block_properties` says.

Only FIFOs run on the block's `user_clk`. The block cancels a TLP that has a gap, so ours cross whole.
"""

from typing import Any

from amaranth import Cat, ClockDomain, Module, Signal
from amaranth.lib import cdc, wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from baikal.hdl.lib.slice import RegisterSlice
from baikal.hdl.pcie import descriptors, tlp
from baikal.hdl.pcie.crossing import Crossing, Tally
from baikal.hdl.pcie.descriptors import ENABLE_BITS
from baikal.hdl.pcie.framing import Packer, Unpacker

# Bits of the streams' `tuser`.
_CQ_DISCONTINUE = 41
_RC_DISCONTINUE = 42
_RQ_SEQUENCE = 24
# A bit of `cfg_function_status`.
_BUS_MASTER = 2
_UNREPORTED_WRITES = 127
"""The most reports of sent writes that may wait to cross from the block's clock."""


def _axis(user: int) -> wiring.Signature:
    forward = {"tdata": tlp.TRANSFER_BITS, "tkeep": tlp.TRANSFER_DWORDS, "tlast": 1, "tuser": user, "tvalid": 1}
    return wiring.Signature({name: Out(width) for name, width in forward.items()} | {"tready": In(1)})


PINS = wiring.Signature(
    {
        "user_clk": In(1),
        "user_reset": In(1),
        "m_axis_cq": In(_axis(88)),
        "s_axis_cc": Out(_axis(33)),
        "s_axis_rq": Out(_axis(62)),
        "m_axis_rc": In(_axis(75)),
        "pcie_rq_seq_num0": In(6),
        "pcie_rq_seq_num_vld0": In(1),
        "cfg_function_status": In(16),
        "cfg_max_payload": In(2),
        "cfg_max_read_req": In(3),
        "cfg_interrupt_msix_enable": In(4),
        "cfg_interrupt_msix_mask": In(4),
    }
)
"""They have the names of the block's."""


class UltraScaleLink(wiring.Component):
    """Whenever `user_reset` rises, `rst` must rise too before it falls."""

    def __init__(self) -> None:
        super().__init__({**PINS.members, "link": Out(tlp.link())})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.domains.user = user = ClockDomain(local=True)
        m.d.comb += [user.clk.eq(self.user_clk), user.rst.eq(self.user_reset)]
        link = self.link

        cq = _receive(m, "cq", self.m_axis_cq, Unpacker(descriptors.measure_request, ENABLE_BITS), _CQ_DISCONTINUE)
        m.submodules.host_requests = requests = RegisterSlice(link.host_requests.p.shape())
        tlp.relay(m, cq, requests.i)
        m.d.comb += requests.i.p.header.eq(descriptors.decode_request(m, cq.p.header))
        connect(m, requests.o, flipped(link.host_requests))

        rc = _receive(m, "rc", self.m_axis_rc, Unpacker(descriptors.measure_completion), _RC_DISCONTINUE)
        tlp.relay(m, rc, link.completions)
        m.d.comb += link.completions.p.header.eq(descriptors.decode_completion(m, rc.p.header))
        with m.If(descriptors.CompletionDescriptor(rc.p.header.words).error == descriptors.ErrorCode.POISONED):
            m.d.comb += link.completions.p.poisoned.eq(1)

        _transmit(m, "cc", link.answers, descriptors.encode_answer(m, link.answers.p.header), self.s_axis_cc)
        rq = _transmit(m, "rq", link.requests, descriptors.encode_request(m, link.requests.p.header), self.s_axis_rq)
        tuser = self.s_axis_rq.tuser
        m.d.comb += Cat(tuser[:ENABLE_BITS], tuser[_RQ_SEQUENCE]).eq(rq.p.user)

        # The block reports a request's sequence number once no completion of ours can overtake it.
        m.submodules.sent = sent = Tally(_UNREPORTED_WRITES, "user", "sync")
        m.d.comb += [sent.give.eq(self.pcie_rq_seq_num_vld0 & self.pcie_rq_seq_num0[0]), sent.take.eq(1)]
        m.d.sync += link.sent.eq(sent.any)

        settings = Signal(tlp.Settings)
        m.d.user += [
            settings.bus_master.eq(self.cfg_function_status[_BUS_MASTER]),
            settings.long_writes.eq(self.cfg_max_payload != 0),
            settings.long_reads.eq(self.cfg_max_read_req != 0),
            settings.msix_enabled.eq(self.cfg_interrupt_msix_enable[0]),
            settings.msix_masked.eq(self.cfg_interrupt_msix_mask[0]),
        ]
        m.submodules.settings_cdc = cdc.FFSynchronizer(settings.as_value(), link.settings.as_value())
        return m


def _receive(m: Module, name: str, pins: Any, unpacker: Unpacker, discontinue: int) -> Any:
    m.submodules[f"{name}_crossing"] = crossing = Crossing(len(unpacker.i.p.user), "user", "sync")
    m.submodules[f"{name}_slice"] = edge = RegisterSlice(unpacker.i.p.shape())
    m.submodules[f"{name}_unpacker"] = unpacker
    frame = crossing.i
    m.d.comb += [frame.valid.eq(pins.tvalid), pins.tready.eq(frame.ready), frame.p.user.eq(pins.tuser)]
    m.d.comb += [frame.p.data.eq(pins.tdata), frame.p.keep.eq(pins.tkeep), frame.p.last.eq(pins.tlast)]
    m.d.comb += frame.p.poisoned.eq(pins.tuser[discontinue])
    connect(m, crossing.o, edge.i)
    connect(m, edge.o, unpacker.i)
    return unpacker.o


def _transmit(m: Module, name: str, source: Any, header: Any, pins: Any) -> Any:
    m.submodules[f"{name}_packer"] = packer = Packer(len(header.user))
    m.submodules[f"{name}_crossing"] = crossing = Crossing(len(header.user), "sync", "user", whole=True)
    tlp.relay(m, source, packer.i)
    m.d.comb += packer.i.p.header.eq(header)
    connect(m, packer.o, crossing.i)
    frame = crossing.o
    m.d.comb += [pins.tvalid.eq(frame.valid), frame.ready.eq(pins.tready)]
    m.d.comb += [pins.tdata.eq(frame.p.data), pins.tkeep.eq(frame.p.keep), pins.tlast.eq(frame.p.last)]
    return frame
