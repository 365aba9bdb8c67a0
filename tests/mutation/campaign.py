"""A pytest plugin that runs the collected tests against faults, in an order that needs few runs.

python -m tests.mutation.campaign PLAN.pickle PYTEST_ARGUMENT...
"""

import math
import pickle
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from baikal.support import cache
from tests.mutation import trial
from tests.mutation.faults import Fault
from tests.mutation.journal import Journal, Run


@dataclass
class Campaign:
    faults: Sequence[Fault]
    harmless: Sequence[str]
    """The names of faults that cannot change behaviour. Only their own blocks' benches try them."""
    folder: Path

    def __post_init__(self) -> None:
        self._journal = Journal(self.folder / "journal.jsonl")

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            raise session.Interrupted("some tests cannot be collected")
        tests = sorted(filter(_may_use_hardware, session.items), key=_is_slow)
        for fault in self.faults:
            self._try_own_benches(fault, [test for test in tests if _is_own_bench(test, fault)])
        for test in tests:
            left = [f.name for f in self.faults if f.name not in self.harmless and _reaches(test, f)]
            left = [name for name in left if not self._journal.catch(name)]
            if left and (suspects := [name for name in left if self._may_catch(test, name)]):
                self._bisect(test, suspects)
        return True

    def _try_own_benches(self, fault: Fault, benches: list[pytest.Item]) -> None:
        """Most faults are caught here, so each is tried alone, first where it makes a difference most often."""

        def promise(bench: pytest.Item) -> float:
            baseline = self._run(bench, [])
            return math.sqrt(baseline.differences[fault.name]) / (baseline.cycles + 1)

        if not self._journal.catch(fault.name):
            for bench in sorted((b for b in benches if self._may_catch(b, fault.name)), key=promise, reverse=True):
                if self._run(bench, [fault.name]).is_catch:
                    return

    def _bisect(self, test: pytest.Item, suspects: list[str]) -> None:
        """Few survivors are caught by any one test, so they are tried together. Only a fault alone counts as caught."""
        if self._run(test, suspects).failure and (half := len(suspects) // 2):
            self._bisect(test, suspects[:half])
            self._bisect(test, suspects[half:])

    def _may_catch(self, test: pytest.Item, name: str) -> bool:
        baseline = self._run(test, [])
        missed = any((run.test, run.version) == (test.nodeid, baseline.version) for run in self._journal.misses(name))
        return bool(baseline.differences.get(name)) and not baseline.failure and not missed

    def _run(self, test: pytest.Item, on: list[str]) -> Run:
        if known := self._journal.find(test.nodeid, trial.version(test), on):
            return known
        baseline = self._run(test, []) if on else None
        output = self.folder / f"{on[0] if len(on) == 1 else 'last'}.log"
        simulators = _simulators()
        run = trial.run(test, on, baseline, output)
        # The host's timing varies, so one failure may be chance; and a build's time must not count as a baseline's.
        if not trial.is_bench(test) and (run.failure and len(on) == 1 if on else _simulators() != simulators):
            run = trial.run(test, on, baseline, output)
        print(f"{' '.join(on) or 'no fault'}: {test.nodeid}: {run.failure or 'passes'}", flush=True)
        return self._journal.add(run)


def _simulators() -> set[Path]:
    return set(cache.root().glob("*simulator/*"))


def _is_slow(test: pytest.Item) -> bool:
    return test.get_closest_marker("full") is not None


def _is_own_bench(test: pytest.Item, fault: Fault) -> bool:
    return _is_of_a_block(test) and _reaches(test, fault) and not _is_slow(test) and "proof" not in test.path.name


def _is_of_a_block(test: pytest.Item) -> bool:
    return test.path.parent.parent.name == "cocotb_tests"


def _reaches(test: pytest.Item, fault: Fault) -> bool:
    """To build the benches of other blocks would take long, and tell little. But all are made of what `lib` has."""
    return not _is_of_a_block(test) or fault.site.block in (test.path.parent.name, "lib")


def _may_use_hardware(test: pytest.Item) -> bool:
    values = test.callspec.params.values() if hasattr(test, "callspec") else ()
    return not any(isinstance(value, str) and value == "model" for value in values)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the test in progress is ended too
    plan, *arguments = sys.argv[1:]
    sys.exit(pytest.main(["-qq", *arguments], plugins=[Campaign(*pickle.loads(Path(plan).read_bytes()))]))
