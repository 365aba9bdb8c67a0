"""Sorts those of numba-cuda's tests that did not pass by their cause, which it tells from their messages."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple


class Cause(NamedTuple):
    outcome: str
    pattern: str
    why: str
    counted: bool = True


CAUSES = (
    Cause("failed", "cuIpcGetMemHandle", "Baikal does not share memory between processes"),
    Cause("failed", "OUT_OF_MEMORY", "It needs more than the simulated device's 1 GiB"),
    Cause("failed", "grid size .* exceeds the limit", "Its cooperative grid is too large for one SM"),
    Cause("failed", "NRT_Allocate is called but not", "The link-time optimiser drops a function that plain PTX calls"),
    Cause("failed", "test_cpu_and_cuda_", "This Numba and numba-cuda date a shared cache differently, on any device"),
    Cause("skipped", "large enough coop grid", "Its cooperative grid is too large for one SM"),
    Cause("skipped", "nvdisasm", "It disassembles NVIDIA's machine code"),
    Cause("skipped", r"FP8|(?i:cc) (>= )?9\.0", "It needs a compute capability above 8.7"),
    # Those that blame nvJitLink skip for the same reason, when it is there.
    Cause("skipped", "[Nn]ecessary binaries|TEST_BIN_DIR|nvJitLink not", "It needs binaries that the wheel leaves out"),
    Cause(
        "skipped",
        "conda|curand_kernel|writes are preventable|nvJitLink available|CUDA_DEBUG_POLY",
        "It needs another set-up: conda, cuRAND's headers, a user other than root, no nvJitLink, or a Numba option",
    ),
    Cause(
        "skipped",
        "simulator|CUDASIM|with hardware|stride semantics|Windows",
        "It is for Numba's own simulator, or for Windows",
    ),
    Cause(
        "skipped",
        "Disabled|PR #|^Skipped$|no longer|not yet|Needs insert|old union|Bad triple",
        "Its authors have turned it off",
    ),
    Cause("expected to fail", "", "Its authors mark it so"),
    Cause("skipped", "(?i)cupy|torch", "It needs CuPy or PyTorch", counted=False),
    Cause("skipped", "(?i)gpus|two different CCs", "It needs a second GPU", counted=False),
)


def summary(results: Iterable[dict]) -> str:
    """As TOML."""
    passed, tests = 0, defaultdict(list)
    for result in results:
        if result["outcome"] == "passed":
            passed += 1
        else:
            tests[_cause(result)].append(result["test"])
    lines = ["# Written by `python -m tests.compatibility.numba_suite`.", f"passed = {passed}"]
    for cause in sorted(tests, key=lambda cause: CAUSES.index(cause) if cause in CAUSES else -1):
        lines += [
            "",
            "[[cause]]",
            *(f"{key} = {json.dumps(getattr(cause, key))}" for key in ("outcome", "why", "counted")),
        ]
        lines += [f"tests = {json.dumps(sorted(tests[cause]), indent=4)}"]
    return "\n".join(lines) + "\n"


def _cause(result: dict) -> Cause:
    for cause in CAUSES:
        if cause.outcome == result["outcome"] and re.search(cause.pattern, result["detail"]):
            return cause
    return Cause(result["outcome"], "", "Unknown")
