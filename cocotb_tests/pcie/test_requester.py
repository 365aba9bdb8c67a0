"""The card as a requester: the core's bursts to host memory, and what happens when the host misbehaves.

The tests whose names begin with `full_` are the long ones, which `test_requester_under_load` runs.
"""

import random

import cocotb
import pytest
from cocotb.triggers import ClockCycles, gather
from cocotbext.axi import AxiResp
from cocotbext.pcie.core.tlp import CplStatus, Tlp
from cocotbext.pcie.core.utils import PcieId

from baikal.arch.pages import CARD_BASE
from baikal.arch.pcie import Error
from baikal.hdl.pcie.reader import TAGS
from cocotb_tests.pcie import links
from cocotb_tests.pcie.system import HIGH, HOST_BYTES, LOW, TIMEOUT_CYCLES, System
from cocotb_tests.support import cycle, until

LIMIT = {"timeout_time": 2, "timeout_unit": "ms"}
SHARE = 0x2000
LINK_BYTES_A_CYCLE = 8e9 * 128 / 130 / 8 * 4 / 250e6


async def shuffle_completions(system):
    """Those of one request keep their order."""
    system.held = []
    while True:
        await ClockCycles(system.dut.clk, 40)
        while system.held and random.random() < 0.9:
            tag = random.choice(system.held).tag
            oldest = next(place for place, completion in enumerate(system.held) if completion.tag == tag)
            await system.release([system.held.pop(oldest)])


@cocotb.test(**LIMIT)
@cocotb.parametrize(
    (
        ("payload", "read_request", "base", "stall", "period_ns"),
        [(128, 128, LOW, 0.3, 5), (256, 512, HIGH, 0, 3), (512, 256, LOW, 0, 7), (1024, 4096, HIGH, 0.2, 4)],
    )
)
async def full_ports_share_both_memories(dut, payload, read_request, base, stall, period_ns):
    system = await System.start(dut, payload=payload, read_request=read_request, stall=stall, period_ns=period_ns)
    system.rc.split_on_all_rcb = payload != 512
    cocotb.start_soon(shuffle_completions(system))
    card = system.card_memory(0)
    for port in range(1, 4):
        system.card_memory(port, card.mem)
    expected = {base: bytearray(system.host), base + CARD_BASE: bytearray(HOST_BYTES)}

    async def use(master, share, ident):
        for _ in range(4):
            memory, size = random.choice([base, *expected]), random.choice([random.randrange(1, 40), 700])
            offset = share * SHARE + 0x1000 - random.randrange(size + 16)
            expected[memory][offset : offset + size] = data = random.randbytes(size)
            assert (await master.write(memory + offset, data, awid=ident)).resp == AxiResp.OKAY
            start = offset & ~15
            assert (await master.read(memory + start, size, arid=ident)).data == expected[memory][start : start + size]

    masters = [system.master(port) for port in range(4)]
    await gather(*(use(masters[n // 3], n, [5, 5, 42][n % 3]) for n in range(12)))
    assert [system.host[:], card.read(0, HOST_BYTES)] == list(expected.values())
    assert not await system.errors()


async def send_address(dut, address, transfers):
    dut.ports1_awaddr.value, dut.ports1_awlen.value, dut.ports1_awvalid.value = address, transfers - 1, 1
    await until(dut, lambda: dut.ports1_awready.value)
    dut.ports1_awvalid.value = 0


async def send_transfer(dut, data, strobes, *, last):
    dut.ports1_wdata.value, dut.ports1_wstrb.value = int.from_bytes(data, "little"), strobes
    dut.ports1_wlast.value, dut.ports1_wvalid.value = last, 1
    await until(dut, lambda: dut.ports1_wready.value)
    dut.ports1_wvalid.value = 0


@cocotb.test(**LIMIT)
async def strobes_with_holes_and_the_order_of_the_response(dut):
    system = await System.start(dut, payload=128, stall=0.2)
    expected = bytearray(system.host)
    dut.ports1_bready.value = 1
    for number in range(12):
        transfers = random.randrange(1, 17)
        await send_address(dut, HIGH + 256 * number, transfers)
        for transfer in range(transfers):
            data, strobes = random.randbytes(16), random.choice([0, 0xFFFF, 0xFFFF, random.getrandbits(16)])
            for byte in (byte for byte in range(16) if strobes >> byte & 1):
                expected[256 * number + 16 * transfer + byte] = data[byte]
            await send_transfer(dut, data, strobes, last=transfer == transfers - 1)
        await until(dut, lambda: dut.ports1_bvalid.value)
        assert not await system.errors()  # a completion must not overtake the writes
        assert system.host[:] == expected


@cocotb.test(**LIMIT)
async def all_tags_are_in_flight_and_may_complete_backwards(dut):
    system = await System.start(dut)
    system.held = held = []
    read = cocotb.start_soon(system.master(2).read(HIGH, 256 * (TAGS + 2), arid=1))
    await ClockCycles(dut.clk, 300)
    assert len({completion.tag for completion in held}) == len(system.requests) == TAGS
    system.held = None
    await system.release(reversed(held))
    assert (await read).data == system.host[: 256 * (TAGS + 2)]


def changed(completion, **fields):
    completion = Tlp(completion)
    for name, value in fields.items():
        setattr(completion, name, value)
    return completion


def refusal(completion, status):
    return Tlp.create_completion_for_tlp(completion, PcieId(0, 0, 0), status=status)


MISHAPS = {
    "poisoned": (lambda a, b: [changed(a, ep=True), b], Error.POISONED_COMPLETION),
    "unsupported": (lambda a, b: [changed(refusal(a, CplStatus.UR), byte_count=128)], Error.FAILED_COMPLETION),
    "aborted": (lambda a, b: [a, changed(refusal(b, CplStatus.CA), byte_count=64)], Error.FAILED_COMPLETION),
    "lost": (lambda a, b: [a], Error.LATE_COMPLETION),
    "repeated": (lambda a, b: [a, changed(a, data=bytearray(64)), b], Error.MALFORMED_COMPLETION),
    "misplaced": (lambda a, b: [changed(a, lower_address=16), a, b], Error.MALFORMED_COMPLETION),
    "skipped": (lambda a, b: [b], Error.MALFORMED_COMPLETION | Error.LATE_COMPLETION),
    "stray": (lambda a, b: [changed(a, tag=a.tag ^ 16), a, b], Error.UNEXPECTED_COMPLETION),
    "alien": (lambda a, b: [changed(a, tag=a.tag + 32), a, b], Error.UNEXPECTED_COMPLETION),
}


@cocotb.test(**LIMIT)
async def a_bad_completion_fails_its_read_and_no_other(dut):
    system = await System.start(dut)
    system.rc.split_on_all_rcb = True
    master = system.master(3)
    for name, (tamper, error) in MISHAPS.items():
        system.held = held = []
        read = cocotb.start_soon(master.read(HIGH, 128))
        await until(dut, lambda held=held: len(held) == 2)
        system.held = None
        await system.release(tamper(*held))
        assert (await read).resp == AxiResp.SLVERR, name
        assert await system.errors() == error, name
        good = await master.read(HIGH + 512, 256)
        assert (good.resp, good.data) == (AxiResp.OKAY, system.host[512:768]), name
    assert (await master.read(HIGH + HOST_BYTES, 16)).resp == AxiResp.SLVERR


@cocotb.test(**LIMIT)
async def a_late_completion_is_never_taken_for_another(dut):
    system = await System.start(dut)
    master, system.held = system.master(0), []
    began = cycle()
    assert (await master.read(HIGH, 16)).resp == AxiResp.SLVERR
    assert TIMEOUT_CYCLES < cycle() - began < TIMEOUT_CYCLES + 30
    [late], system.held = system.held, None

    async def tags_of_many_reads():
        system.requests.clear()
        reads = await gather(*(master.read(HIGH + 128 * n, 16) for n in range(1, 2 * TAGS)))
        assert all(read.resp == AxiResp.OKAY and read.data == system.host[read.address - HIGH :][:16] for read in reads)
        return {request.tag for request in system.requests}

    assert await tags_of_many_reads() == set(range(TAGS)) - {late.tag}
    await system.release([late])
    assert await system.errors() == Error.LATE_COMPLETION
    assert await tags_of_many_reads() == set(range(TAGS))


@cocotb.test(**LIMIT)
async def full_a_silent_host_never_hangs_a_read(dut):
    system = await System.start(dut)
    master, system.held = system.master(0), []
    reads = await gather(*(master.read(HIGH, 16) for _ in range(TAGS + 3)))
    assert {read.resp for read in reads} == {AxiResp.SLVERR}
    assert len(system.requests) == TAGS


@cocotb.test(**LIMIT)
async def nothing_is_requested_without_bus_mastering(dut):
    system = await System.start(dut)
    master = system.master(1)
    await system.function.clear_master()
    assert (await master.read(HIGH, 600)).resp == (await master.write(HIGH, bytes(600))).resp == AxiResp.SLVERR
    assert not system.requests
    assert await system.errors() == Error.BUS_MASTERING_OFF
    await system.function.set_master()
    write = cocotb.start_soon(master.write(HIGH, bytes(0x2000)))
    await ClockCycles(dut.clk, 100)
    await system.function.clear_master()
    assert (await write).resp == AxiResp.SLVERR
    await system.function.set_master()
    assert (await master.write(HIGH, b"working again...")).resp == AxiResp.OKAY
    assert (await master.read(HIGH, 16)).data == b"working again..."


@cocotb.test(**LIMIT)
async def a_burst_fails_if_any_part_of_it_met_bus_mastering_off(dut):
    system = await System.start(dut)
    dut.ports1_bready.value = 1
    for number, refused in enumerate((0, 1, 2, None)):
        await send_address(dut, HIGH + 256 * number, 3)
        for transfer in range(3):
            await system.function.set_master(transfer != refused)
            await send_transfer(dut, bytes(16), 0x000F, last=transfer == 2)  # not whole, so it leaves at once
            if transfer < 2:
                await ClockCycles(dut.clk, 30)
        await until(dut, lambda: dut.ports1_bvalid.value)
        assert int(dut.ports1_bresp.value) == (AxiResp.OKAY if refused is None else AxiResp.SLVERR), refused
        await system.function.set_master()


@cocotb.test(**LIMIT)
@cocotb.parametrize(payload=[128, 256])
async def full_64_kib_reach_the_speed_of_the_link(dut, payload):
    """A TLP adds 8 bytes to its header, which has 12 in a completion and 16 in a write."""
    system = await System.start(dut, payload=payload, delay_ns=250)
    masters, half = [system.master(port) for port in (0, 1)], 1 << 15
    data = random.randbytes(2 * half)
    began = cycle()
    await gather(*(master.write(HIGH + n * half, data[n * half :][:half]) for n, master in enumerate(masters)))
    await until(
        dut,
        lambda: (
            system.host[half - 16 : half] + system.host[2 * half - 16 : 2 * half] == data[half - 16 : half] + data[-16:]
        ),
    )
    written = cycle()
    reads = await gather(*(master.read(HIGH + n * half, half, arid=0) for n, master in enumerate(masters)))
    assert b"".join(read.data for read in reads) == data
    for name, cycles, overhead in (("write", written - began, 24), ("read", cycle() - written, 20)):
        share = len(data) / cycles / (LINK_BYTES_A_CYCLE * payload / (payload + overhead))
        print(f"FIGURE {name}, payload {payload}: {cycles} cycles, {share:.1%} of the link")
        assert share >= 0.85


@pytest.mark.full
@pytest.mark.parametrize("link", links.LINKS)
def test_requester(link):
    links.run(link, __file__, tests=r"requester\.(?!full_)")


@pytest.mark.full
@pytest.mark.parametrize("link", ["raw", "ultrascale"])
def test_requester_under_load(link):
    links.run(link, __file__, tests=r"\.full_")
