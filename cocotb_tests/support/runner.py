"""The pytest side of a bench: builds a component with Verilator and runs a module's cocotb tests on it."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import cocotb
from cocotb_tools import config as cocotb_config

from baikal.hdl import emit
from baikal.hdl.lib import checks
from baikal.support import cache
from baikal.toolchain import verilator
from baikal.tools import cosimulation
from baikal.tools.verilog import to_verilog
from cocotb_tests.support import monitors

REPOSITORY = Path(__file__).resolve().parents[2]
DEFAULT_SEED = 1


class CheckFailed(AssertionError):
    """A `check` in the design has stopped the bench. The message holds its message and its block's path."""


def run_bench(component, bench_file, *, tests=None, optimise=0, **parameters):
    """Runs the cocotb tests in `bench_file` on `component`; they get `parameters` from `support.parameters()`.

    `tests` is a regular expression that picks some of them. `optimise` is g++'s level: raise it only for a bench that
    spends its time in the design rather than in Python. Registers and RAMs power up with random contents.

    pytest's `--seed` and `--waves` arrive as BAIKAL_SEED and BAIKAL_WAVES. COCOTB_TEST_FILTER overrides `tests`.
    """
    __tracebackhide__ = True
    chosen = os.environ.get("BAIKAL_SEED", DEFAULT_SEED)
    seed = int.from_bytes(os.urandom(3)) + 1 if chosen == "random" else int(chosen)
    waves = os.environ.get("BAIKAL_WAVES")
    ports = [(port.name, port.path, port.is_input, port.value.shape().signed) for port in emit.ports(component)]
    command = [_build(component, [name for name, *_ in ports], optimise, bool(waves))]
    command += ["+verilator+rand+reset+2", f"+verilator+seed+{seed % (2**31 - 1) or 1}"]
    command += ["--trace", "--trace-file", Path(waves).absolute()] if waves else []

    print(f"BAIKAL_SEED={seed}", flush=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "ports.json").write_text(json.dumps(ports))
        (folder / "parameters.pickle").write_bytes(pickle.dumps(parameters))
        environment = _environment(Path(bench_file).resolve(), folder, seed, tests)
        ended = subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE)
        status, errors = ended.returncode, ended.stderr.decode(errors="replace")
        sys.stderr.write(errors)
        if failed := [line for line in errors.splitlines() if line.startswith(checks.FAILURE)]:
            raise CheckFailed("\n".join([*failed, f"BAIKAL_SEED={seed}"]))
        assert (folder / "results.xml").exists(), f"the simulator ended with status {status}; BAIKAL_SEED={seed}"
        _check_results(folder / "results.xml")


def _check_results(path):
    __tracebackhide__ = True
    cases = list(ElementTree.parse(path).iter("testcase"))
    failures = [
        f"{case.get('name')}: {result.get('message')}"
        for case in cases
        for result in case
        if result.tag in ("failure", "error")
    ]
    if not cases:
        raise AssertionError("no cocotb test was run")
    if failures:
        raise AssertionError("\n".join([f"{len(failures)} of {len(cases)} cocotb tests failed", *failures]))


def _build(component, port_names, optimise, waves):
    design = to_verilog(component, cosimulation.TOP, power_up_values=False, assertions=True, name_fields=waves)
    watchers = monitors.bindings({port.name: len(port.value) for port in emit.ports(component)})

    def make(folder):
        (folder / "design.v").write_text(design)
        (folder / "monitors.sv").write_text(watchers)
        sources = [folder / "design.v", folder / "monitors.sv"]
        cosimulation.build(folder / "bench", sources, port_names, optimise=optimise, waves=waves)

    key = [design + watchers, cocotb.__version__, str(cocotb_config.libs_dir), repr((optimise, waves))]
    key += [Path(verilator.__file__), Path(cosimulation.__file__)]
    return cache.cached("bench", key, make, doing="building the bench") / "bench"


def _environment(bench_file, folder, seed, tests):
    if bench_file.is_relative_to(REPOSITORY):
        root, module = REPOSITORY, ".".join(bench_file.relative_to(REPOSITORY).with_suffix("").parts)
    else:
        root, module = bench_file.parent, bench_file.stem
    return {
        "COCOTB_TRUST_INERTIAL_WRITES": "1",
        "COCOTB_REWRITE_ASSERTION_FILES": "test_*.py */cocotb_tests/*.py",  # not every library's, which takes seconds
        **({"COCOTB_TEST_FILTER": tests} if tests else {}),
        **os.environ,
        "BAIKAL_BENCH": str(folder),
        "COCOTB_RANDOM_SEED": str(seed),
        **cosimulation.environment(module, folder / "results.xml", [root, REPOSITORY]),
    }
