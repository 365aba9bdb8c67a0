"""Builds CUDA programs, once for all tests, and runs them as a user does."""

import os
import subprocess
import sys
from pathlib import Path

from baikal.cuda import compiler

RECORDED_FLAGS = ("-arch=compute_87", "-code=compute_87")
"""What the recordings were compiled with."""
TIMEOUT_SECONDS = 1800
"""Only so that a hang ends."""


def build(source: Path, *flags: str) -> Path:
    return compiler.build(source, flags or RECORDED_FLAGS)


def command(*arguments) -> list[str]:
    return [sys.executable, "-m", "baikal", *map(str, arguments)]


def baikal(*arguments, stdin="", cwd=None, **environment) -> subprocess.CompletedProcess:
    return subprocess.run(
        command(*arguments),
        env={**os.environ, **{name: str(value) for name, value in environment.items()}},
        cwd=cwd,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )


def on_model(*arguments, **settings) -> subprocess.CompletedProcess:
    return baikal("run", "--device", "model", *arguments, **settings)


def messages(result: subprocess.CompletedProcess) -> list[str]:
    """What Baikal said on standard error, but for the cycles."""
    assert "Traceback" not in result.stderr
    ours = (line.removeprefix("baikal: ") for line in result.stderr.splitlines() if line.startswith("baikal: "))
    return [line for line in ours if " cycles on the " not in line]
