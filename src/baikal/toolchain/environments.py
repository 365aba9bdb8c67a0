"""Environments of other people's CUDA software, made of conda-forge's builds, whose kernels have PTX.

NVIDIA's closed libraries work only with NVIDIA's driver, so they are left out. Baikal's libraries have their names.
"""

from __future__ import annotations

import asyncio
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from baikal.errors import BaikalError
from baikal.support import files, optional
from baikal.support.progress import Progress

if TYPE_CHECKING:
    from rattler import RepoDataRecord

_CHANNEL = "conda-forge"
_CUDA = "13.0"
"""The version of the driver that the solver is told of."""
_LEFT_OUT = frozenset(
    {"cuda-cudart", "libcublas", "libcudnn", "libcudss", "libcufft", "libcufile", "libcurand", "libcusolver"}
    | {"cuda-cudart-static", "libcusparse", "libmagma", "nccl"}
)
"""With their parts for one platform, such as `cuda-cudart_linux-64`."""
_MARK = ".baikal-environment"
"""Holds the environment's name. The installer removes packages that it does not want, so it enters no other folder."""
_DOWNLOADS = ".baikal-downloads"


@dataclass(frozen=True)
class Environment:
    name: str
    specs: tuple[str, ...]
    program: str
    """The one to try first."""
    cpu_builds: tuple[str, ...] = ()
    """Packages whose build for the CPU is taken, although it asks for a PyTorch without CUDA."""


ENVIRONMENTS = {
    each.name: each
    for each in (
        Environment(
            "pytorch",
            ("pytorch 2.10.* cuda129*", "python 3.13.*", "pip", "cuda-cudart-dev"),  # Triton needs those headers
            "python",
            cpu_builds=("torchvision 0.25.* cpu*",),
        ),
        Environment("llama.cpp", ("llama.cpp ==7700 cuda130*",), "llama-cli"),
    )
}


def install(environment: Environment, prefix: Path) -> None:
    """Makes the environment, or completes it: packages that an earlier attempt has fetched are not fetched again."""
    optional.require(f"installing {environment.name}", rattler="py-rattler")
    _claim(prefix, environment.name)
    try:
        asyncio.run(_install(environment, prefix.absolute()))
    except Exception as error:  # rattler's errors share no other base
        cause = " ".join(str(error).split())
        raise BaikalError(
            f"cannot install {environment.name} from {_CHANNEL}: {cause}. The same command goes on from here"
        ) from None
    shutil.rmtree(prefix / _DOWNLOADS, ignore_errors=True)


def needed(records: Sequence[RepoDataRecord], specs: Iterable[str]) -> list[RepoDataRecord]:
    """Those that the specs lead to, without passing through a package that is left out."""
    import rattler

    by_name = {record.name.normalized: record for record in records}
    unvisited = {name: record for name, record in by_name.items() if name.partition("_")[0] not in _LEFT_OUT}
    found, waiting = [], list(specs)
    while waiting:
        if record := unvisited.pop(rattler.MatchSpec(waiting.pop()).name.normalized, None):
            found.append(record)
            waiting += record.depends
    return found


def _claim(prefix: Path, name: str) -> None:
    mark = prefix / _MARK
    prefix.mkdir(parents=True, exist_ok=True)
    if not any(prefix.iterdir()):
        files.write(mark, name)
    elif not (mark.is_file() and mark.read_bytes() == name.encode()):
        raise BaikalError(f"{prefix} holds something other than Baikal's {name}; name a new or empty folder")


async def _install(environment: Environment, prefix: Path) -> None:
    import rattler

    with Progress(f"choosing the packages of {environment.name}"):
        records = await _solve(environment)
    tally: Any = _Tally(records)  # rattler calls only those of its callbacks that are there
    with Progress(lambda: f"installing {environment.name}: {tally}"):
        await rattler.install(records, prefix, cache_dir=prefix / _DOWNLOADS, show_progress=False, reporter=tally)


async def _solve(environment: Environment) -> list[RepoDataRecord]:
    import rattler

    gateway = rattler.Gateway()
    found = await gateway.query([_CHANNEL], [rattler.Subdir.current()], environment.cpu_builds, recursive=False)
    freed = [record for records in found for record in records]
    for record in freed:
        record.depends = [spec for spec in record.depends if not (spec.startswith("pytorch ") and "cpu" in spec)]
    machine = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides(cuda=rattler.Override.string(_CUDA)))
    specs = [*environment.specs, *environment.cpu_builds]
    solved = await rattler.solve([_CHANNEL], specs, gateway, additional_packages=freed, virtual_packages=machine)
    return needed(solved, specs)


class _Tally:
    """How much has been fetched. rattler calls these methods, and hands back the numbers that they return."""

    def __init__(self, records: Sequence[RepoDataRecord]) -> None:
        self._names = [record.name.normalized for record in records]
        self._sizes = [record.size or 0 for record in records]
        self._fetched = [0] * len(records)

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return self._names.index(package_name)

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._fetched[download_idx] = progress

    def on_populate_cache_complete(self, cache_entry: int) -> None:
        self._fetched[cache_entry] = self._sizes[cache_entry]

    def __str__(self) -> str:
        return f"{sum(self._fetched) >> 20:,} of {sum(self._sizes) >> 20:,} MiB"
