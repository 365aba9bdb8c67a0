"""Injects random single faults into the hardware, and says which of them the tests catch."""

import argparse
import pickle
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Container, Sequence
from pathlib import Path

from tests.mutation import package
from tests.mutation.faults import Fault
from tests.mutation.journal import Journal

HERE = Path(__file__).parent
REPOSITORY = HERE.parents[1]
TARGET = 0.95
TESTS = [
    "tests/sim/lockstep",
    "cocotb_tests",
    "tests/hdl/test_core.py",
    *(f"tests/{folder}" for folder in ("driver", "cores", "sim", "programs", "instructions")),
]
"""Those that simulate or prove hardware, the likeliest to catch a fault first."""


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m tests.mutation",
        description=__doc__,
        epilog="Further arguments choose the tests, as pytest's do.",
        allow_abbrev=False,
    )
    parser.add_argument("--block", action="append", choices=package.SHARES, help="only this block's faults")
    parser.add_argument("--seed", type=int, default=1776, help="of the draw (default: %(default)s)")
    parser.add_argument("--resume", action="store_true", help="keep the results of earlier runs")
    parser.add_argument("--folder", type=Path, default=REPOSITORY / "build" / "mutation", help="for results and logs")
    args, tests = parser.parse_known_args()

    drawn = package.draw(args.seed)
    faults = [fault for fault in drawn if not args.block or fault.site.block in args.block]
    harmless = list(tomllib.loads((HERE / "harmless.toml").read_text()))
    folder = args.folder.absolute()
    results = folder / "results"
    if not args.resume:
        shutil.rmtree(results, ignore_errors=True)
    results.mkdir(parents=True, exist_ok=True)
    (plan := folder / "plan.pickle").write_bytes(pickle.dumps((faults, harmless, results)))
    command = [sys.executable, "-m", "tests.mutation.campaign", plan, "-o", f"testpaths={' '.join(TESTS)}", *tests]
    status = subprocess.run(command, cwd=REPOSITORY, env=package.write(folder, drawn)).returncode
    return status or int(not report(faults, harmless, Journal(results / "journal.jsonl")))


def report(faults: Sequence[Fault], harmless: Container[str], journal: Journal) -> bool:
    """Prints the score of each block, and what needs attention. Returns whether all is well."""
    caught = [fault for fault in faults if journal.catch(fault.name)]
    excused = [fault for fault in faults if fault.name in harmless and fault not in caught]
    missed = [fault for fault in faults if fault not in caught + excused]
    print("\n| Block | Faults | Caught | Harmless | Missed |\n|---|---|---|---|---|")
    for block in [*dict.fromkeys(fault.site.block for fault in faults), "all"]:
        counts = (sum(block in (f.site.block, "all") for f in some) for some in (faults, caught, excused, missed))
        print("|", " | ".join([block, *map(str, counts)]), "|")
    print(f"\nCaught {len(caught)} of the {len(caught + missed)} faults that change behaviour.")

    for fault in missed:
        print(f"missed in {len(list(journal.misses(fault.name)))} tests where it makes a difference: {fault}")
    errors = [f"listed as harmless, but caught: {fault}" for fault in caught if fault.name in harmless]
    errors += [f"fails with no fault on: {run.test}: {run.failure}" for run in journal.broken()]
    print(*errors, sep="\n")
    return not errors and len(caught) >= TARGET * len(caught + missed)


if __name__ == "__main__":
    sys.exit(main())
