"""Runs the tests that have no up-to-date record with probes, merges all records, and fails below the thresholds."""

import argparse
import subprocess
import sys

from cocotb_tests.coverage import contributors, design, report, waivers
from cocotb_tests.coverage.points import block_of
from cocotb_tests.coverage.records import HDL, REPOSITORY, Store


def main():
    known = sorted(file.parent.name for file in HDL.glob("*/__init__.py"))
    parser = argparse.ArgumentParser(
        "python -m cocotb_tests.coverage", description=__doc__, epilog="Other options go to pytest.", allow_abbrev=False
    )
    parser.add_argument("--block", action="append", default=[], choices=known, help="only this one; may be repeated")
    parser.add_argument("--holes", action="store_true", help="list what is neither covered nor waived")
    when = parser.add_mutually_exclusive_group()
    when.add_argument("--fresh", action="store_true", help="throw the records away first")
    when.add_argument("--stored", action="store_true", help="run nothing")
    args, for_pytest = parser.parse_known_args()

    store, failures = Store(), []
    if args.fresh:
        store.clear()
    if not args.stored:
        options = ["-p", f"{__package__}.plugin", *(f"--block={block}" for block in args.block), *for_pytest]
        if subprocess.run([sys.executable, "-m", "pytest", *options, *contributors.FOLDERS], cwd=REPOSITORY).returncode:
            failures.append("a test failed with probes")

    def is_shown(file):
        return not args.block or block_of(file) in args.block

    records = store.records()
    points = {point: bits for point, bits in design.denominator().items() if is_shown(point.home)}
    excuses = [waiver for waiver in waivers.read(waivers.FILE.read_text()) if is_shown(waiver.file)]
    result = report.judge(points, store.hits(records), excuses)
    old = sum(not store.is_current(record.test, args.block) for record in records)
    print(*(result.listed_holes() if args.holes else ()), "", result.table(), sep="\n")
    print(f"\nFrom {len(records)} tests." + (f" The records of {old} are out of date." if old else ""))
    for message in (*result.warnings(), *failures, *result.failures()):
        print(f"coverage: {message}")
    return int(bool(failures or result.failures()))


if __name__ == "__main__":
    sys.exit(main())
