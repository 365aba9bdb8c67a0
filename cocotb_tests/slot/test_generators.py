"""Each generated core against its NumPy reference, and against its cycles."""

import json
import random

import cocotb
import numpy as np
import pytest
from amaranth import Module
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from baikal.tools import cores
from cocotb_tests.support import StreamDriver, StreamMonitor, parameters, run_bench, start
from tests.cores import models


class SideBySide(wiring.Component):
    def __init__(self, names):
        self._cores = [cores.load(name) for name in names]
        members = {f"i{n}": In(stream.Signature(len(core.input0.tdata))) for n, core in enumerate(self._cores)}
        members |= {f"o{n}": Out(stream.Signature(len(core.output.tdata))) for n, core in enumerate(self._cores)}
        super().__init__(members)

    def elaborate(self, platform):
        m = Module()
        for n, core in enumerate(self._cores):
            m.submodules[f"core_{n}"] = core
            i, o, source, sink = getattr(self, f"i{n}"), getattr(self, f"o{n}"), core.input0, core.output
            m.d.comb += [source.tdata.eq(i.payload), source.tvalid.eq(i.valid), i.ready.eq(source.tready)]
            m.d.comb += [o.payload.eq(sink.tdata), o.valid.eq(sink.tvalid), sink.tready.eq(o.ready)]
        return m


def case(name, cycles, count):
    """The beats of some events, a tenth of them at the ends of the range, and their results."""
    model, rng = cores.model(name), np.random.default_rng(2)
    is_image = not hasattr(model, "inputs")
    kind, width = (np.uint8, 225) if is_image else (f"<i{model.input_bits // 8}", model.inputs)
    count, limits = count // 10 if is_image else count, np.iinfo(kind)
    events = rng.integers(limits.min, limits.max + 1, (count, width)) >> rng.integers(3, size=(count, 1))
    events[::10] = rng.choice([limits.min, limits.max], events[::10].shape)
    events = events.astype(kind)
    beats, results = events.reshape(-1, 1) if is_image else events, model.reference(events)
    assert len(np.unique(results, axis=0)) > min(count // 2, 4), "the model shows too little"
    return *([int.from_bytes(row.tobytes(), "little") for row in rows] for rows in (beats, results)), cycles


@cocotb.test()
async def results_are_exact_and_in_time(dut):
    await start(dut)
    for n, (beats, results, cycles) in enumerate(parameters().cases):
        driver, monitor = StreamDriver(dut, f"i{n}"), StreamMonitor(dut, f"o{n}")
        driver.extend(beats)
        assert await monitor.take(len(results)) == results
        assert monitor.cycles[0] - driver.cycles[0] == cycles
        assert driver.cycles[-1] - driver.cycles[0] == len(beats) - 1
        driver.stall, monitor.stall = 0.2, random.uniform(0.6, 0.9)
        driver.extend(beats)
        assert await monitor.take(len(results)) == results
        monitor.kill()


def check(cycles, count):
    run_bench(SideBySide(cycles), __file__, cases=[case(name, each, count) for name, each in cycles.items()])


def test_small_models_with_wide_ranges(tmp_path):
    rng, cycles = np.random.default_rng(3), {}
    for number, (model, expected) in enumerate(
        [
            (models.dense(rng, (3, 4, 2), (14, 0), input_bits=16, most=127), 7),
            (models.trees(rng, "classify", 5, 3, ragged=0.25), 6),
            (models.cnn(rng, outputs=1, shifts=(6, 7), most=127), 231),
        ]
    ):
        (path := tmp_path / f"{number}.json").write_text(json.dumps(model))
        cycles[str(path)] = expected
    check(cycles, 40)


@pytest.mark.full
def test_the_published_shapes():
    """The samples in `cores/models`, with the cycles that the manual gives for them."""
    check({"dense": 10, "classifier": 6, "regressor": 7, "cnn": 231}, 300)
