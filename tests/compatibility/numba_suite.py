"""Runs the tests that numba-cuda ships, on the model: `python -m tests.compatibility.numba_suite`.

It goes on where it last stopped, and starts a new process after a crash, a time-out or a sticky error. Once every test
has a result it rewrites `numba_cuda.toml`, from which the compatibility page is made.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.compatibility import clients, numba_causes
from tests.programs.running import command

LIMIT_SECONDS = 600
FILES_A_PROCESS = 12
HERE = Path(__file__).parent


class Journal:
    """A line of JSON for each change in what is known of a test."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()

    def results(self) -> dict[str, dict]:
        return {entry["test"]: entry for entry in map(json.loads, self.path.read_text().splitlines())}

    def having(self, *outcomes: str) -> list[str]:
        return [test for test, entry in self.results().items() if entry["outcome"] in outcomes]

    def note(self, test: str, outcome: str, detail: str = "") -> None:
        with self.path.open("a") as file:
            print(json.dumps({"test": test, "outcome": outcome, "detail": detail}), file=file)


def run(python: Path, journal: Journal, tests: list[str] | None, deadline: float) -> None:
    """One process, for as many of the tests as it survives. For None it only notes which tests there are."""
    (root,) = python.parents[1].glob("lib/*/site-packages/numba_cuda/numba/cuda/tests")
    files = dict.fromkeys(test.partition("::")[0].removesuffix(".py").replace("/", ".") for test in tests or ())
    modules = [f"numba.cuda.tests.{file}" for file in files] or ["numba.cuda.tests"]
    options = ["-p", "numba_plugin", "-p", "no:cacheprovider", "-p", "no:faulthandler", "-c", os.devnull]
    options += ["-o", "consider_namespace_packages=true", "--benchmark-disable", "--tb=short", f"--rootdir={root}"]
    before = journal.results()
    with tempfile.TemporaryDirectory() as folder:
        orders = Path(folder, "orders.json")
        settings = {"journal": str(journal.path), "tests": tests, "deadline": deadline, "limit_seconds": LIMIT_SECONDS}
        orders.write_text(json.dumps(settings))
        Path(folder, "numba_plugin.py").symlink_to(HERE / "numba_plugin.py")
        output = subprocess.run(
            command("run", "--device", "model", python, "-m", "pytest", *options, "--pyargs", *modules),
            cwd=folder,
            env={**os.environ, "NUMBA_SUITE_ORDERS": str(orders)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ).stdout
    journal.path.with_suffix(".log").write_text(output)
    results = journal.results()
    for test in tests or ():
        if results[test]["outcome"] == "crashed":
            journal.note(test, "timed out" if "Timeout (" in output else "crashed", output[-6000:])
    if results == before and time.time() < deadline:
        sys.exit(f"no test ran:\n{output}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--journal", type=Path, default=Path("build/numba-cuda.jsonl"))
    parser.add_argument("--python", type=Path, help="of a virtual environment of your own that has numba-cuda")
    parser.add_argument("--minutes", type=float, default=1e6, help="start no test after so many")
    parser.add_argument("--only", default="", metavar="REGEX", help="the tests to run")
    parser.add_argument("--again", action="store_true", help="run those that did not pass once more")
    args = parser.parse_args()

    journal, deadline = Journal(args.journal), time.time() + 60 * args.minutes
    python = args.python.absolute() if args.python else clients.with_numba()
    if not journal.results():
        run(python, journal, None, deadline)
    for test, entry in journal.results().items():
        if args.again and entry["outcome"] != "passed" and "::" in test and re.search(args.only, test):
            journal.note(test, "waiting")
    while time.time() < deadline and (tests := [t for t in journal.having("waiting") if re.search(args.only, t)]):
        files = list(dict.fromkeys(test.partition("::")[0] for test in tests))[:FILES_A_PROCESS]
        run(python, journal, [test for test in tests if test.partition("::")[0] in files], deadline)
    print(dict(Counter(entry["outcome"] for entry in journal.results().values())))
    if not journal.having("waiting"):
        (HERE / "numba_cuda.toml").write_text(numba_causes.summary(journal.results().values()))


if __name__ == "__main__":
    main()
