"""Each planted bug is found by the right tool and at its lines, and no sound program is objected to."""

import functools
import re
from pathlib import Path

import pytest

from tests.programs.running import baikal, build, messages, on_model
from tests.programs.test_programs import SANITIZED

HERE = Path(__file__).parent
REPOSITORY = HERE.parents[2]
PLANTED = HERE / "planted.cu"
PROGRAMS = REPOSITORY / "tests" / "programs"
TOOLS = ("racecheck", "initcheck", "synccheck", "leakcheck", "memcheck")
NVIDIAS = {name: set(tools) for name, *tools in map(str.split, (HERE / "verdicts.txt").read_text().splitlines()[1:])}
"""What compute-sanitizer objects to; record.sh makes it."""
BEYOND_NVIDIA = {
    "ballot_outside_mask": "synccheck",
    "blocks_add": "racecheck",
    "blocks_shift_in_place": "racecheck",
    "into_the_next_array": "memcheck",
    "last_block_without_fence": "racecheck",
    "shuffle_from_absent_lane": "synccheck",
    "unset_shared": "initcheck",
    "zeroed_too_late": "racecheck",
}
SOUND = [name for name in NVIDIAS if name.startswith("sound")]
IN_KERNELS = [name for name in NVIDIAS if name not in (*SOUND, "leak", "after_free_async")]


def checked(program, *arguments, tools=TOOLS):
    return on_model(*(f"--{tool}" for tool in tools), program, *arguments)


@functools.cache
def findings():
    result = checked(PLANTED, *IN_KERNELS, "leak")
    assert result.returncode == 1 and "cudaError" not in result.stdout, result.stderr
    return result.stderr.split("baikal: ")


@pytest.mark.parametrize("name", IN_KERNELS)
def test_a_bug_is_found_at_its_lines(name):
    (tool,) = NVIDIAS[name] - {"leakcheck"} or {BEYOND_NVIDIA[name]}
    found = "".join(each for each in findings() if each.startswith(f"{tool}: kernel {name}("))
    marked = {n for n, line in enumerate(PLANTED.read_text().splitlines(), 1) if line.endswith(f"[{name}]")}
    assert marked and marked <= set(map(int, re.findall(r"planted\.cu:(\d+)", found))), found


def test_a_leak_names_its_allocation():
    (leak,) = (each for each in findings() if each.startswith("leakcheck"))
    assert re.fullmatch(r"leakcheck: the 512-byte allocation at 0x\w+ was never freed\n", leak)


def test_equal_findings_are_counted():
    (race,) = (each for each in findings() if each.startswith("racecheck: kernel within_a_warp("))
    assert race.endswith("128 times\n")


@pytest.mark.parametrize("device", ["model", "rtl"])
def test_use_after_an_asynchronous_free_faults(device):
    result = baikal("run", "--device", device, "--memcheck", PLANTED, "after_free_async")
    assert result.returncode == 1
    assert "use after free of the 512-byte allocation" in result.stderr


def test_the_sound_twins_pass():
    result = checked(PLANTED, *SOUND)
    assert (result.returncode, messages(result)) == (0, ["0 findings"])


def test_each_process_of_a_script_is_checked():
    result = checked("sh", "-c", '"$0" "$1"; "$0" within_a_warp', build(PLANTED), SOUND[0])
    assert messages(result)[0].startswith("racecheck: kernel within_a_warp(")
    assert messages(result)[1:] == ["1 finding"]


def test_the_rtl_refuses():
    result = baikal("run", "--device", "rtl", "--racecheck", PLANTED)
    assert messages(result) == ["--racecheck runs on the functional model, not on the rtl: add --device model"]


@pytest.mark.full
def test_the_guides_race(tmp_path):
    example = REPOSITORY / "examples" / "debugging" / "racy_sum.cu"
    guide = (REPOSITORY / "docs" / "guide" / "debugging.md").read_text()
    said = checked(example, tools=["racecheck"]).stderr.replace(f"{example.parent}/", "").split("baikal: ")
    finding = next(each for each in said if each.startswith("racecheck: "))
    assert all(line.strip() in guide for line in finding.splitlines())
    mended = tmp_path / "sum.cu"
    mended.write_text(
        example.read_text().replace("warpSize) __syncthreads();", "warpSize) __syncthreads(); else __syncwarp();")
    )
    assert messages(checked(mended, tools=["racecheck"])) == ["0 findings"]


@pytest.mark.full
@pytest.mark.parametrize(
    "source",
    sorted(path for group in SANITIZED for path in (PROGRAMS / group).glob("*.cu")),
    ids=lambda path: path.stem,
)
def test_no_false_alarm(source):
    result = checked(build(source), tools=["racecheck", "initcheck", "synccheck", "memcheck"])
    assert (result.returncode, messages(result)[-1]) == (0, "0 findings"), result.stderr
    assert result.stdout == source.with_suffix(".out").read_text()
