"""One run of one collected test with some faults on, in a fork of pytest, which spares it pytest's start."""

import contextlib
import itertools
import multiprocessing
import os
import resource
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from baikal.sim.lockstep import checker
from baikal.support import cache
from baikal.tools import sources
from cocotb_tests.support import runner
from tests.mutation.journal import OUT_OF_TIME, Run

_BENCH_MEMORY_BYTES = 4 << 30
"""A bench may size a list by what faulty hardware tells it."""
_HASTE = {"COCOTB_MAX_FAILURES": "1", "COCOTB_REWRITE_ASSERTION_FILES": ""}


def is_bench(test: pytest.Item) -> bool:
    return not test.nodeid.startswith("tests/")


def version(test: pytest.Item) -> str:
    helpers = sorted(file for file in test.path.parent.glob("*.py") if not file.name.startswith("test_"))
    return cache.digest([test.path, *helpers])


def run(test: pytest.Item, on: Sequence[str], baseline: Run | None, output: Path) -> Run:
    """A run that takes far longer than the `baseline` is ended. What a failing test printed goes to `output`."""
    cycles, seconds = (3 * baseline.cycles + 10_000, 5 * baseline.seconds + 60) if baseline else (0, None)
    with tempfile.NamedTemporaryFile("r") as log:
        environment = {f"BAIKAL_FAULT_{int(name, 16)}": "on" for name in on}
        environment |= {"BAIKAL_FAULT_LOG": log.name, "BAIKAL_FAULT_CYCLES": str(cycles), **_HASTE}
        ours, theirs = multiprocessing.Pipe()
        child = multiprocessing.get_context("fork").Process(target=_child, args=(test, environment, output, theirs))
        started = time.monotonic()
        child.start()
        theirs.close()
        try:
            failure = ours.recv() if ours.poll(seconds) else OUT_OF_TIME
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.join()
        differences, longest = Counter[str](), 0
        for name, count, elapsed in map(str.split, log):
            differences[name] += int(count)
            longest = max(longest, int(elapsed))
    return Run(test.nodeid, version(test), list(on), failure, time.monotonic() - started, longest, dict(differences))


def _child(test: pytest.Item, environment: dict[str, str], output: Path, parent: Connection) -> None:
    os.setsid()
    if is_bench(test):
        resource.setrlimit(resource.RLIMIT_DATA, (_BENCH_MEMORY_BYTES, _BENCH_MEMORY_BYTES))
    os.environ.update(environment)
    _elaborate_once(test)
    if "shrunk" not in test.name:
        checker.shrink = lambda *_: None  # it takes minutes, and would look like a hang
    failed = next((report for report in runtestprotocol(test, log=False) if report.failed), None)
    if failed:
        output.write_text("\n".join([failed.longreprtext, failed.capstdout, failed.capstderr]))
    parent.send(failed and failed.longrepr.reprcrash.message.partition("\n")[0][:200])


def _elaborate_once(test: pytest.Item) -> None:
    """A bench finds its build by its Verilog, and to make that takes longer than most runs do."""
    to_verilog, calls = runner.to_verilog, itertools.count()

    def remembered(*args: object, **kwargs: object) -> str:
        def make(folder: Path) -> None:
            (folder / "design.v").write_text(to_verilog(*args, **kwargs))

        key = [str(sources.build_hash()), test.nodeid, version(test), str(next(calls))]
        return (cache.cached("mutation-verilog", key, make, doing="") / "design.v").read_text()

    runner.to_verilog = remembered
