"""The f64 unit against `doubles`, with its results read in exactly the cycles that it declares to the side port."""

import random
from types import SimpleNamespace

import cocotb
import numpy as np
import pytest
from amaranth.hdl import Module
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from cocotb.triggers import RisingEdge

from baikal.arch.config import WARP_SIZE, Config
from baikal.arch.isa import Op
from baikal.arch.opcodes import OPCODES
from baikal.hdl.arithmetic import double
from cocotb_tests.arithmetic.doubles import MEANINGS, DrawDoubles
from cocotb_tests.support import CheckFailed, parameters, run_bench, start

SHARED = ("valid", "op", "modifiers", "slot", "beat", "pa")


def beat_layout(lanes):
    return np.dtype([(name, "<u4") for name in SHARED] + [(name, "<u4", lanes) for name in "abc"])


class PackedUnit(wiring.Component):
    """The unit behind one input and one output, which are the bytes of NumPy records."""

    def __init__(self, config):
        self._config = config
        super().__init__({"beat": In(8 * beat_layout(config.lanes).itemsize), "result": Out(32 * config.lanes + 32)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.unit = unit = double.DoubleUnit(self._config)
        inputs = [getattr(unit, name) for name in SHARED] + [*unit.a, *unit.b, *unit.c]
        m.d.comb += [port.eq(self.beat[32 * index :][:32]) for index, port in enumerate(inputs)]
        m.d.comb += [self.result[:-32].eq(unit.d), self.result[-32:].eq(unit.pd)]
        return m


def draw(rng, op, count):
    """So many instructions, which go through the values of the modifiers."""
    layout = data.Layout.cast(OPCODES[op].modifiers)
    operands = np.stack(DrawDoubles(rng, (count, WARP_SIZE)).operands(op), axis=1).view(np.uint64)
    settings = rng.permutation(max(count, 1 << layout.size)) % (1 << layout.size)
    return [(op, int(bits), each, int(rng.integers(1 << WARP_SIZE))) for bits, each in zip(settings, operands)]


async def check(dut, rng, instructions, gaps):
    """Whatever the unit is not told to read is noise."""
    config = parameters().config
    timings, lanes, beats = double.side_unit(config).timings, config.lanes, config.beats
    starts = np.cumsum([0, *(timings[op].occupancy + gap for (op, *_), gap in zip(instructions, gaps))])
    layout = beat_layout(lanes)
    cycles = np.frombuffer(rng.bytes((starts[-1] + 100) * layout.itemsize), layout).copy()
    cycles["valid"] = 0
    for first, (op, modifiers, operands, pa) in zip(starts, instructions):
        for slot, reads in enumerate(timings[op].slots(op)):
            part = cycles[first + slot * beats :][:beats]
            part["valid"], part["op"], part["modifiers"] = 1, op, modifiers
            part["slot"], part["beat"] = slot, range(beats)
            part["pa"] = [pa >> beat * lanes & (1 << lanes) - 1 for beat in range(beats)]
            for (name, word), values in zip(reads, operands):
                if name in OPCODES[op].fields:
                    part[name] = (values >> 32 * int(word)).astype(np.uint32).reshape(beats, lanes)

    await start(dut)
    edge, seen = RisingEdge(dut.clk), bytearray()
    for cycle in cycles:
        dut.beat.value = int.from_bytes(cycle.tobytes(), "little")
        await edge
        seen += dut.result.value.to_unsigned().to_bytes(4 * lanes + 4, "little")
    shown = np.frombuffer(seen, "<u4").reshape(-1, lanes + 1).astype(np.uint64)

    faults = []
    for first, (op, modifiers, operands, pa) in zip(starts, instructions):
        words = [shown[first + cycle :][:beats] for cycle in timings[op].results]
        got = sum(word[:, :-1] << 32 * index for index, word in enumerate(words))
        if "pd" in OPCODES[op].fields:
            got = words[-1][:, -1:] >> np.arange(lanes, dtype=np.uint64) & 1
        fields = data.Layout.cast(OPCODES[op].modifiers)
        m = SimpleNamespace(**{name: modifiers >> f.offset & (1 << f.width) - 1 for name, f in fields})
        for thread, (found, *row) in enumerate(zip(got.ravel().tolist(), *operands.tolist())):
            if found != (want := MEANINGS[op](m, *row, pa >> thread & 1)):
                faults.append(f"{op.name} {modifiers:x} {' '.join(f'{x:016x}' for x in row)}: {found:x}, not {want:x}")
    assert not faults, "\n".join([f"{len(faults)} differ", *faults[:12]])


def mixture(rng, counts):
    instructions = [each for op, count in counts.items() for each in draw(rng, op, count)]
    return [instructions[index] for index in rng.permutation(len(instructions))]


@cocotb.test()
async def instructions_back_to_back(dut):
    rng = np.random.default_rng(random.getrandbits(64))
    instructions = mixture(rng, dict.fromkeys(MEANINGS, parameters().each) | {Op.DFMA: parameters().fused})
    await check(dut, rng, instructions, [0] * len(instructions))


@cocotb.test()
async def instructions_with_every_gap(dut):
    """The longest gaps let the unit go idle."""
    rng = np.random.default_rng(random.getrandbits(64))
    instructions = mixture(rng, dict.fromkeys(MEANINGS, 16))
    await check(dut, rng, instructions, rng.permutation(len(instructions)))


@cocotb.test()
async def too_soon(dut):
    rng = np.random.default_rng(1)
    await check(dut, rng, draw(rng, Op.DFMA, 2), [-1, 0])


def run(text, tests="instructions", each=64, fused=512):
    config = Config.parse(text)
    run_bench(PackedUnit(config), __file__, tests=tests, config=config, each=each, fused=fused)


def test_unit():
    run("kv260")


@pytest.mark.full
def test_an_instruction_that_comes_too_soon_is_caught():
    with pytest.raises(CheckFailed, match="while it was busy"):
        run("kv260", "too_soon")


@pytest.mark.full
def test_a_million_fused_multiply_adds():
    run("kv260", each=2048, fused=(1 << 20) // WARP_SIZE)


@pytest.mark.full
@pytest.mark.parametrize("lanes", [4, 8, 32])
def test_other_widths(lanes):
    run(f"kv260,lanes={lanes}")
