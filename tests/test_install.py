"""The package, installed far from the checkout and with an empty cache, runs the example on the RTL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from baikal.support import cache, process

REPOSITORY = Path(__file__).parents[1]

pytestmark = pytest.mark.full


@pytest.fixture
def clone(tmp_path):
    """A repository that holds the working tree as it is now."""
    clone = tmp_path / "clone"
    listed = process.run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=REPOSITORY)
    for name in filter(None, listed.split("\0")):
        if os.path.lexists(REPOSITORY / name):
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, clone / name, follow_symlinks=False)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
        process.run([*git, *arguments], cwd=clone)
    return clone


def install(origin, clone, home):
    """Into a new environment in `home`. Gives a digest of each of the package's files."""
    process.run([sys.executable, "-m", "venv", home / "venv"])
    pip = [home / "venv/bin/python", "-m", "pip"]
    if origin == "wheel":
        process.run([*pip, "wheel", "--no-deps", "--wheel-dir", home, clone])
        process.run([*pip, "install", *home.glob("baikal_gpu-*.whl")])
    else:
        process.run([*pip, "install", f"git+{clone.as_uri()}"])
    shutil.copy(clone / "examples" / "vector_add.cu", home)
    (package,) = home.glob("venv/lib/*/site-packages/baikal")
    files = (file for file in package.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(package): cache.digest([file]) for file in files}


def test_installed_package_runs_the_example(clone, tmp_path):
    """Both installations have the same files, so the second may use the tools and the simulator that the first made."""
    homes = {origin: tmp_path / f"a {origin} home" for origin in ("wheel", "git")}
    from_wheel, from_git = (install(origin, clone, home) for origin, home in homes.items())
    assert from_wheel == from_git
    shutil.rmtree(clone)

    # No tool but the compiler is on PATH, so the others must be fetched.
    compiler = str(process.gxx().parent)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("BAIKAL_", "PYTHON"))}
    environment |= {"PATH": os.pathsep.join([compiler, os.defpath]), "BAIKAL_CACHE": str(tmp_path / "cache")}
    for home in homes.values():
        command = [home / "venv/bin/baikal", "run", "vector_add.cu"]
        result = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        assert "PASS" in result.stdout
        assert "cycles" in result.stderr
