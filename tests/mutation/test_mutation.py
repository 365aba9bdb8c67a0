"""The mutation tooling, on a toy design."""

import pickle
import subprocess
import sys

import pytest

from tests.mutation import faults, package
from tests.mutation.__main__ import REPOSITORY, report
from tests.mutation.faults import Fault
from tests.mutation.journal import OUT_OF_TIME, Journal, Run

TOY = """
from amaranth import Cat, Module
from amaranth.lib.wiring import Component, In, Out

class Toy(Component):
    a: In(4)
    b: In(4)
    total: Out(5)
    larger: Out(1)
    done: Out(1)
    unchecked: Out(4 + 1)

    def elaborate(self, platform):
        m = Module()
        m.d.sync += self.total.eq(self.a + self.b)
        m.d.comb += [self.larger.eq(self.a > self.b), self.unchecked.eq(Cat(self.a + 8 < self.b, ~self.a))]
        with m.If(self.total == 9):
            m.d.sync += self.done.eq(1)
        return m
"""
BENCH = """
import cocotb
from cocotb.triggers import RisingEdge
from cocotb_tests.support import run_bench, start

@cocotb.test()
async def adds(dut):
    await start(dut)
    dut.a.value, dut.b.value = 7, 2
    while not dut.done.value:
        await RisingEdge(dut.clk)
    assert (dut.total.value, dut.larger.value) == (9, 1)

def test_toy():
    from baikal.hdl.toy import Toy
    run_bench(Toy(), __file__)
"""


def fault(text, kind):
    [site] = [site for site in faults.sites("toy.py", TOY) if site.text == text]
    assert kind in site.kinds
    return Fault(site, kind)


def names(source, count=5):
    return {drawn.name for drawn in faults.draw(faults.sites("toy.py", source), count, seed=1)}


def test_the_draw_depends_on_the_seed_and_not_on_line_numbers():
    assert names(f"\n\n{TOY}") == names(TOY)
    assert names(TOY) != {drawn.name for drawn in faults.draw(faults.sites("toy.py", TOY), 5, seed=2)}


def test_a_new_site_displaces_at_most_one_fault():
    for number in range(20):
        assert len(names(TOY) - names(f"{TOY}\nx + {number}")) <= 1


@pytest.mark.parametrize(
    ("failure", "is_catch"),
    [("assert 8 == 9", True), (OUT_OF_TIME, False), ("subprocess.TimeoutExpired: Command", False), (None, False)],
)
def test_running_out_of_time_is_no_catch(failure, is_catch, tmp_path):
    journal = Journal(tmp_path / "journal.jsonl")
    journal.add(Run("a test", "", ["fault"], failure, 1.0, 100, {}))
    assert bool(journal.catch("fault")) == is_catch


@pytest.mark.full
def test_a_campaign(tmp_path, capsys):
    wrong = [fault("self.a + self.b", "a - b"), fault("self.larger.eq(self.a > self.b)", "dropped")]
    hanging = fault("self.done.eq(1)", "stuck_bit")
    unchecked, unreached = fault("~self.a", "negated"), fault("self.a + 8 < self.b", "a <= b")
    drawn = [*wrong, hanging, unchecked, unreached]
    environment = package.write(tmp_path, [])
    (tmp_path / "baikal" / "hdl" / "toy.py").write_text(faults.with_faults("toy.py", TOY, drawn))
    (bench := tmp_path / "test_toy.py").write_text(BENCH)
    (plan := tmp_path / "plan").write_bytes(pickle.dumps((drawn, [], tmp_path)))
    command = [sys.executable, "-m", "tests.mutation.campaign", plan, bench]
    subprocess.run(command, cwd=REPOSITORY, env=environment, check=True)

    journal = Journal(tmp_path / "journal.jsonl")
    assert [each for each in drawn if journal.catch(each.name)] == [*wrong, hanging]
    assert "the design hangs" in (tmp_path / f"{hanging.name}.log").read_text()
    assert [len(list(journal.misses(each.name))) for each in (unchecked, unreached)] == [1, 0]

    assert not report(drawn, [unreached.name], journal)
    assert "Caught 3 of the 4 faults" in capsys.readouterr().out
    assert report(drawn, [unreached.name, unchecked.name], journal)
    assert not report(drawn, [unreached.name, unchecked.name, hanging.name], journal)
    assert f"listed as harmless, but caught: {hanging}" in capsys.readouterr().out
