"""The benchmarks give exact results on the RTL, keep within their limits, and stay within 3% of their recorded cycles.

`docs/results/performance.md` says how to record them anew.
"""

import json
import os

import pytest

from baikal.benchmarks import chart, cublas, measurements, pages, record, suite
from tests.programs.running import baikal, build

RECORDED = pages.figures(record.recorded(), "reference").values()
SMALL = ("transpose", "graph_chain")
NAMES = dict.fromkeys(figure.benchmark for figure in RECORDED)


def kernel_cycles(name, *options, arguments=()):
    return suite.METRICS["kernel"](name, suite.operations_of(name, options, arguments))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in SMALL else pytest.mark.full) for name in NAMES]
)
def test_cycles_have_not_grown(name, tmp_path):
    result = baikal("bench", "--json", tmp_path / "figures.json", name)
    assert result.returncode == 0, result.stderr
    measured = [suite.Figure(**figure) for figure in json.loads((tmp_path / "figures.json").read_text())]
    for now, before in zip(measured, (each for each in RECORDED if each.benchmark == name), strict=True):
        assert (now.floor or 0) <= now.cycles <= min(now.target, 1.03 * before.cycles)
        assert chart.row(now) in result.stdout


def test_the_pages_show_the_recorded_figures():
    assert [path.name for path, text in pages.rendered(record.recorded()).items() if path.read_text() != text] == []


def test_a_page_follows_the_record():
    changed = record.recorded()
    changed["area-kv260"]["lut"] = 123_456
    texts = {path.name: text for path, text in pages.rendered(changed).items()}
    assert "123,456<!--area.lut--> LUT" in texts["README.md"]
    assert "| `kv260` | 123,456 |" in texts["performance.md"]


def test_a_record_is_taken_on_the_rtl_of_kv260_whatever_the_shell_says(monkeypatch):
    shell, kept = {"BAIKAL_DEVICE": "model", "BAIKAL_CONFIG": "tiny"}, {}
    for name, value in shell.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setitem(measurements.PARTS, "scale", lambda: [os.environ[name] for name in shell])
    monkeypatch.setattr(record, "_keep", kept.__setitem__)
    monkeypatch.setattr(pages, "rendered", lambda _: {})
    monkeypatch.setattr("sys.argv", ["record", "scale"])
    record.main()
    assert kept == {"scale": ["rtl", "kv260"]}


@pytest.mark.full
def test_a_kernel_that_runs_alone_repeats_its_cycles():
    assert len({kernel_cycles("vector_add", arguments=["30000"]) for _ in range(3)}) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["sgem"], "no benchmark 'sgem'; choose from vector_add"), (["--json", "/no/such/file"], "No such file")],
)
def test_bad_arguments_are_refused_before_anything_runs(arguments, message):
    result = baikal("bench", *arguments)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


@pytest.mark.full
@pytest.mark.parametrize(("config", "most"), [("kv260,lanes=32", 780_000), ("kv260,sms=2", 680_000)])
def test_more_lanes_are_faster(config, most):
    assert kernel_cycles("sgemm_tiled", "--config", config) <= most


@pytest.mark.full
def test_cycles_grow_with_the_data_and_no_faster():
    small, large = (kernel_cycles("vector_add", arguments=[str(count)]) for count in (200_000, 2_000_000))
    assert large <= 10.5 * small


@pytest.mark.full
def test_the_cost_of_a_launch_is_reported():
    result = baikal("run", "--device", "model", build(suite.FOLDER / "launch_cost.cu"))
    assert result.stdout == "1 of 1 values right\n"
    assert "a launch takes a median of" in result.stderr


@pytest.mark.full
def test_memcheck_costs_few_cycles():
    assert kernel_cycles("vector_add", "--memcheck") < 1.15 * kernel_cycles("vector_add")


@pytest.mark.full
def test_the_cost_of_a_page_fault_is_reported(tmp_path):
    result = baikal("run", "--device", "model", "--stats", tmp_path / "stats.json", suite.FOLDER / "page_faults.cu")
    assert result.stdout == "1 of 1 values right\n"
    paging = json.loads((tmp_path / "stats.json").read_text())["paging"]
    assert paging["faults"] == paging["pages_in"] == 2000
    assert paging["median_fault_microseconds"]


@pytest.mark.full
@pytest.mark.parametrize("name", [path.stem for path in sorted(suite.FOLDER.glob("second/*.cu"))])
def test_a_second_kernel_is_right_and_no_slower(name):
    assert cublas.cycles(f"second/{name}") <= 1.03 * record.recorded()["second"][name]  # a wrong value raises
