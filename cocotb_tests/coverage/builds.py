"""Benches and simulators with probes. They are cached by their Verilog, so moving a line of Python rebuilds nothing."""

import functools
import pickle
import shutil
from dataclasses import dataclass
from pathlib import Path

import cocotb
from cocotb_tools.config import libs_dir

from baikal.hdl import emit
from baikal.sim import pcie
from baikal.sim.rtl import simulator, trace
from baikal.support import cache
from baikal.toolchain import verilator
from baikal.tools import cores, cosimulation, sources
from cocotb_tests.coverage import design
from cocotb_tests.coverage.probes import probed
from cocotb_tests.support import monitors

HERE = Path(__file__).parent
COUNTERS = HERE / "verilated_cov.h"
OPTIONS = ["--coverage-line", "--coverage-toggle", "--x-initial", "0"]
"""Whatever seed a test gives, the power-up state is zero: random bits would pass for toggles wherever they flow."""


@dataclass(frozen=True)
class Build:
    executable: Path
    watched: dict
    """As in `Probes`."""

    @property
    def name(self):
        return self.executable.parent.name


def bench(component, optimise):
    widths = {port.name: len(port.value) for port in emit.ports(component)}
    return _for_cocotb(component, monitors.bindings(widths), optimise)


@functools.cache
def core(config):
    def make():
        traced = design.core(config, trace=True)

        def compile_(executable, files):
            executable.with_name("trace_events.h").write_text(trace.recorder(traced))
            options = ["--top-module", cosimulation.TOP, *OPTIONS]
            verilator.build(executable, files, simulator.HARNESS / "main.cpp", optimise=1, options=options)

        return _build(traced, compile_, [simulator.HARNESS, Path(trace.__file__)])

    return _remembered("core", make, str(config), simulator.HARNESS, *cores.files(config))


@functools.cache
def card():
    folder = Path(pcie.__file__).parent
    return _remembered("card", lambda: _for_cocotb(design.card(), (folder / "memory.sv").read_text(), 1), folder)


def _remembered(name, make, *recipe):
    """Spares elaborating a whole core to learn that its Verilog is as it was."""
    tools = [HERE / f"{module}.py" for module in ("builds", "design", "points", "probes")]
    tools += [COUNTERS, Path(verilator.__file__), Path(cosimulation.__file__)]
    key = [name, str(sources.build_hash()), *tools, *recipe]

    def save(folder):
        (folder / "build.pickle").write_bytes(pickle.dumps(make()))

    folder = cache.cached("coverage-probes", key, save, doing=f"adding probes to the {name}")
    build = pickle.loads((folder / "build.pickle").read_bytes())
    return build if build.executable.exists() else make()


def _for_cocotb(component, other_modules, optimise):
    ports = [port.name for port in emit.ports(component)]

    def compile_(executable, files):
        (others := executable.with_name("others.sv")).write_text(other_modules)
        cosimulation.build(executable, [*files, others], ports, optimise=optimise, options=OPTIONS)

    recipe = [cocotb.__version__, str(libs_dir), str(optimise), other_modules, Path(cosimulation.__file__)]
    return _build(component, compile_, recipe)


def _build(component, compile_, recipe):
    verilog, probes = probed(component)
    files = {
        "only_probes.vlt": '`verilator_config\ncoverage_off -file "*/design.v"\ncoverage_off -file "*.sv"\n',
        "design.v": verilog,
        "probes.v": probes.verilog,
    }

    def make(folder):
        for name, text in files.items():
            (folder / name).write_text(text)
        (folder / "verilated").mkdir()
        shutil.copy(COUNTERS, folder / "verilated")  # beside the sources that include it, where g++ looks first
        compile_(folder / "simulator", [folder / name for name in files])

    key = [*files.values(), *OPTIONS, COUNTERS, Path(verilator.__file__), *recipe]
    return Build(cache.cached("coverage", key, make, doing="building with probes") / "simulator", probes.watched)
