"""Every run of a campaign, a line of JSON each, so that it can be resumed and nothing runs twice."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

OUT_OF_TIME = "the test ran out of time"
_BY_THE_CLOCK = re.compile(rf"{OUT_OF_TIME}|\b(TimeoutExpired|TimeoutError)\b|timed out")


@dataclass(frozen=True)
class Run:
    test: str
    version: str
    """A digest of the test's source."""
    on: list[str]
    """The faults that were switched on."""
    failure: str | None
    seconds: float
    cycles: int
    differences: dict[str, int]
    """For each fault, the cycles in which its value was not the right one, or would not have been."""

    @property
    def is_catch(self) -> bool:
        """A busy machine can make any test run out of time. A design that hangs is found by counting its cycles."""
        return bool(self.failure) and not _BY_THE_CLOCK.search(self.failure or "")


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._runs = [Run(**json.loads(line)) for line in path.read_text().splitlines()] if path.exists() else []

    def add(self, run: Run) -> Run:
        with self._path.open("a") as file:
            print(json.dumps(asdict(run)), file=file)
        self._runs.append(run)
        return run

    def find(self, test: str, version: str, on: Sequence[str]) -> Run | None:
        return next((run for run in self._runs if (run.test, run.version, run.on) == (test, version, list(on))), None)

    def catch(self, fault: str) -> Run | None:
        """The run that failed with this fault alone."""
        return next((run for run in self._runs if run.on == [fault] and run.is_catch), None)

    def misses(self, fault: str) -> Iterator[Run]:
        return (run for run in self._runs if fault in run.on and not run.failure)

    def broken(self) -> list[Run]:
        """The tests that last failed with no fault on."""
        return [run for run in {run.test: run for run in self._runs if not run.on}.values() if run.failure]
