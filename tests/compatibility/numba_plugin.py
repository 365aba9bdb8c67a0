"""The pytest plugin under which numba-cuda's own tests run. It notes each in a journal, so that a crash loses only one.

It runs in numba-cuda's environment, and imports nothing of ours.
"""

import faulthandler
import gc
import json
import os
import time
from pathlib import Path

import pytest

ORDERS = json.loads(Path(os.environ["NUMBA_SUITE_ORDERS"]).read_text())
_STDERR = os.dup(2)  # pytest captures the original
_reports = []


def _note(test, outcome, detail="", seconds=0.0):
    with open(ORDERS["journal"], "a") as journal:
        print(json.dumps({"test": test, "outcome": outcome, "detail": detail, "seconds": seconds}), file=journal)


@pytest.fixture(scope="class")
def initialize_from_pytest_config(request):
    """The tests ask for this fixture, which the wheel leaves out."""
    request.cls._dump_failed_filechecks = False


@pytest.fixture(scope="module", autouse=True)
def spare_the_collector():
    """Searching all that Numba has built up for cycles would take a quarter of the time."""
    gc.set_threshold(20_000)
    gc.collect()
    gc.freeze()


def pytest_collectreport(report):
    """A file that does not import counts as one test."""
    if not report.passed:
        _note(report.nodeid, report.outcome, str(report.longrepr))


def pytest_collection_modifyitems(items):
    if ORDERS["tests"] is None:
        for item in items:
            _note(item.nodeid, "waiting")
    wanted = set(ORDERS["tests"] or ())
    items[:] = [item for item in items if item.nodeid in wanted]


def pytest_runtest_logreport(report):
    _reports.append(report)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    if time.time() > ORDERS["deadline"]:
        pytest.exit("the time is up")
    _reports.clear()
    _note(item.nodeid, "crashed")  # unless more is said
    faulthandler.dump_traceback_later(ORDERS["limit_seconds"], exit=True, file=_STDERR)
    start = time.monotonic()
    result = yield
    faulthandler.cancel_dump_traceback_later()
    outcome, detail = _verdict()
    _note(item.nodeid, outcome, detail, round(time.monotonic() - start, 2))
    if outcome == "failed" and not _context_works():
        pytest.exit("the context has a sticky error")
    return result


def _verdict():
    """The worst that became of the test's set-up, body, subtests and tear-down."""
    for report in _reports:
        if report.failed:
            return "failed", f"{report.longrepr}\n{report.capstderr}"[-6000:]
    for report in _reports:
        if hasattr(report, "wasxfail"):
            return "expected to fail", report.wasxfail
        if report.skipped:
            return "skipped", report.longrepr[2].removeprefix("Skipped: ")
    return "passed", ""


def _context_works():
    from numba import cuda

    try:
        cuda.synchronize()
    except Exception:
        return False
    return True
