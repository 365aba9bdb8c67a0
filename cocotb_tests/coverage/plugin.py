"""A pytest plugin that runs only the contributing tests, on builds with probes, and records those that pass."""

import tempfile
from pathlib import Path

import pytest

from cocotb_tests.coverage import builds, contributors, design
from cocotb_tests.coverage.records import Store
from cocotb_tests.support import runner

_SIMULATORS = {
    "core": ("BAIKAL_SIMULATOR", lambda: builds.core(design.WITH_SLOTS)),
    "both pipes": ("BAIKAL_SIMULATOR", lambda: builds.core(design.WITH_BOTH_PIPES)),
    "card": ("BAIKAL_CARD_SIMULATOR", builds.card),
}


def pytest_addoption(parser):
    parser.addoption("--block", action="append", default=[], help="leave out the benches of other blocks")


def pytest_configure(config):
    config.pluginmanager.register(Recorder(Store(), config.getoption("block")))


def _device_of(item):
    return contributors.device_of(item.nodeid, item.get_closest_marker("full") is not None)


class Recorder:
    def __init__(self, store, blocks):
        self._store, self._blocks = store, blocks
        self._build, self._failed = None, False

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if self._is_wanted(item)]

    def _is_wanted(self, item):
        device = _device_of(item)
        if self._blocks and device == "bench":
            return item.path.parent.name in self._blocks
        return device is not None and (device != "card" or not self._blocks or "pcie" in self._blocks)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        self._build, self._failed = None, False
        with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as self._patch:
            hits = Path(folder, "hits")
            self._patch.setenv("BAIKAL_HITS", str(hits))
            result = yield
            if self._failed:
                self._store.forget(item.nodeid)
            elif self._build:
                self._store.save(item.nodeid, self._build.name, hits.read_text() if hits.exists() else "")
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item):
        if self._store.is_current(item.nodeid, self._blocks):
            pytest.skip("already recorded")

        def bench(component, ports, optimise, waves):
            return self._use(item, builds.bench(component, optimise))

        self._patch.setattr(runner, "_build", bench)
        if part := contributors.IN_PART.get(item.nodeid):
            self._patch.setenv("COCOTB_TEST_FILTER", part)
        if simulator := _SIMULATORS.get(_device_of(item)):
            variable, build = simulator
            self._patch.setenv(variable, str(self._use(item, build())))

    def _use(self, item, build):
        assert self._build is None, "a test can be recorded on only one build"
        self._store.describe(build)
        if (record := self._store.record(item.nodeid)) and record.build == build.name:
            pytest.skip("already recorded on the same Verilog")
        self._build = build
        return build.executable

    def pytest_runtest_logreport(self, report):
        if not report.passed:
            self._build, self._failed = None, self._failed or report.failed
