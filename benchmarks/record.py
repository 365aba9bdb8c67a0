"""Measures cycles and areas anew, keeps them in `recorded.json`, and rewrites the pages that quote them.

python -m baikal.benchmarks.record PART...    # or `all`; with no part it only rewrites the pages
"""

import argparse
import fcntl
import json
import os
import re
from typing import Any

from baikal.benchmarks import measurements, pages, suite
from baikal.errors import BaikalError
from baikal.support.progress import Progress

FILE = suite.FOLDER / "recorded.json"


def recorded() -> dict[str, Any]:
    return json.loads(FILE.read_text())


def _keep(part: str, figures: Any) -> None:
    """Other parts may be measured at the same time, by other processes."""
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        text = json.dumps(dict(sorted((recorded() | {part: figures}).items())), indent=1)
        FILE.write_text(re.sub(r"\[[^][{}]*]", lambda row: json.dumps(json.loads(row[0])), text) + "\n")  # a row a line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(measurements.PARTS))
    parts = parser.parse_args().parts
    parts = list(measurements.PARTS) if parts == ["all"] else parts
    if unknown := set(parts) - set(measurements.PARTS):
        parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(measurements.PARTS)}")
    if not pages.RESULTS.exists():
        parser.error("this needs a checkout")
    # Some parts name no device or no configuration, and would take those of the caller's shell.
    os.environ.update(BAIKAL_DEVICE="rtl", BAIKAL_CONFIG="kv260")
    try:
        for part in parts:
            with Progress(f"measuring {part}"):
                _keep(part, measurements.PARTS[part]())
    except BaikalError as error:
        parser.exit(1, f"{error}\n")
    for path, text in pages.rendered(recorded()).items():
        path.write_text(text)


if __name__ == "__main__":
    main()
