"""The small matrix unit against NumPy's matrix product, at full rate and among other instructions."""

import cocotb
import numpy as np
import pytest

from baikal.arch.config import WARP_SIZE, Config
from baikal.arch.isa import Op
from baikal.arch.modifiers import Product
from baikal.hdl.arithmetic.matrix import passes
from cocotb_tests.arithmetic.test_pipe import (
    PackedPipe,
    beat_layout,
    generator,
    judge,
    make_beats,
    make_bubbles,
    results_of,
)
from cocotb_tests.support import parameters, run_bench

PRODUCTS = 300
EXTREMES = (0x00, 0x7F, 0x80, 0xFF)


def make_product(rng):
    """The beats of an instruction, and the results of its last pass."""
    lanes, modifiers = parameters().lanes, Product.from_bits(int(rng.integers(8)))
    a, b = (
        np.full((8, 16), rng.choice(EXTREMES), np.uint8) if rng.random() < 0.3 else rng.integers(0, 256, (8, 16), "u1")
        for _ in "ab"
    )
    c = rng.integers(0, 1 << 32, WARP_SIZE)
    rows, columns = a.view("i1" if modifiers.signed_a else "u1"), b.view("i1" if modifiers.signed_b else "u1")
    product = rows.astype(np.int64) @ columns.T

    beats = np.zeros(WARP_SIZE // lanes, beat_layout(lanes))
    beats["op"], beats["modifiers"], beats["pa"], beats["pb"] = Op.MMA, modifiers.as_bits(), 1, 1
    for name, words in zip("abc", (a.view("<u4"), b.view("<u4"), c)):
        beats[name] = words.reshape(-1, lanes)
    beats = np.tile(beats, parameters().passes)
    beats["part"][:, 0] = np.arange(len(beats)) // (WARP_SIZE // lanes)
    return beats, (c + product[:, modifiers.odd :: 2].ravel()) % (1 << 32)


async def check(dut, rng, between):
    pieces, wanted, cycle = [], {}, 0
    for _ in range(PRODUCTS):
        beats, want = make_product(rng)
        pieces += [between(), beats]
        cycle += len(pieces[-2]) + len(beats)
        wanted[cycle] = want
    beats = np.concatenate(pieces)
    results = await results_of(dut, beats)
    for end, want in wanted.items():
        got = results["d"][end - WARP_SIZE // parameters().lanes : end].ravel()
        assert (got == want).all(), f"the product that ends in cycle {end} is {got}, not {want}"
    return beats, results


@cocotb.test()
async def back_to_back(dut):
    rng = generator()
    beats, _ = await check(dut, rng, lambda: make_bubbles(rng, 0))
    multiply_adds_per_cycle = PRODUCTS * WARP_SIZE * 16 / len(beats)
    assert multiply_adds_per_cycle == {4: 16, 8: 64, 16: 256, 32: 512}[parameters().lanes]


@cocotb.test()
async def among_other_instructions(dut):
    rng = generator()
    others = rng.permutation(np.concatenate([make_bubbles(rng, 64), make_beats(rng, Op.DP4A, 64)]))
    beats, results = await check(dut, rng, lambda: rng.choice(others, rng.integers(4)))
    assert not list(judge(Op.DP4A, beats, results))


@pytest.mark.full
@pytest.mark.parametrize("lanes", [4, 8, 16, 32])
def test_matrix_unit(lanes):
    config = Config.parse(f"kv260,lanes={lanes},wide_int8_matrix=0")
    run_bench(PackedPipe(config), __file__, lanes=lanes, passes=passes(config))
