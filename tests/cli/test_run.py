"""`baikal run`: what it passes through, what it reports, and what it refuses."""

import argparse
import json
import re
import shutil
from pathlib import Path

import pytest

from baikal.cli import options
from baikal.cuda import compiler
from baikal.sim.rtl.device import memory_seed
from baikal.toolchain import nvcc
from tests.programs.running import baikal, build, messages, on_model

PROGRAMS = Path(__file__).with_name("programs")
MOODS = PROGRAMS / "moods.cu"


def refusal(result):
    assert result.returncode
    (message,) = messages(result)
    return message


def test_input_output_arguments_and_status_are_the_programs():
    result = on_model("sh", "-c", 'cat; echo "$@"; exit 7', "sh", "--stats", "a b", "--", "$(x)", stdin="привет\n")
    assert (result.returncode, result.stdout, result.stderr) == (7, "привет\n--stats a b -- $(x)\n", "")


@pytest.mark.parametrize("device", ["model", "rtl"])
def test_statistics_come_from_the_device(device, tmp_path):
    result = baikal("run", "--device", device, "--stats", tmp_path / "stats.json", MOODS, "work")
    assert (result.returncode, result.stdout) == (0, "7\ncudaSuccess\n")
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert (stats["version"], stats["device"]) == (1, device)
    assert stats["config"].items() >= {"name": "kv260", "lanes": 16, "sms": 1}.items()
    fill, kernel, copy = stats["operations"]
    assert [(fill["kind"], fill["bytes"]), (copy["kind"], copy["bytes"])] == [("fill", 4), ("copy", 4)]
    assert (kernel["kind"], kernel["name"]) == ("kernel", "_Z5storePii")
    assert kernel["warp_instructions"] > 0
    times = [operation[key] for operation in stats["operations"] for key in ("ready", "start", "end")]
    assert times == sorted(times)
    assert times[0] < times[-1] <= stats["cycles"]
    assert f" {kernel['end'] - kernel['start']:,} in 1 kernel" in result.stderr


def test_the_host_goes_on_while_a_kernel_runs():
    assert on_model(MOODS, "release").stdout.splitlines()[1:] == ["cudaErrorNotReady", "cudaSuccess"]


@pytest.mark.parametrize("device", ["model", "rtl"])
def test_the_watchdog_stops_a_kernel(device):
    result = baikal("run", "--device", device, "--watchdog", 20_000, MOODS, "hang")
    assert result.stdout.endswith("cudaErrorLaunchTimeout\n")
    assert refusal(result) == "kernel spin(int volatile*) did not end within the watchdog's 20,000 cycles"


@pytest.mark.parametrize("device", ["model", "rtl"])
@pytest.mark.parametrize(("mood", "why"), [("host_pointer", "plain host memory"), ("far_index", "no memory lies")])
def test_a_fault_names_its_kernel_and_line(device, mood, why):
    line = next(n for n, text in enumerate(MOODS.read_text().splitlines(), 1) if text.endswith("// faults"))
    result = baikal("run", "--device", device, MOODS, mood)
    assert (result.returncode, result.stdout) == (0, "cudaErrorIllegalAddress\n")
    (message,) = messages(result)
    assert re.match(rf"kernel store\(int\*, int\): illegal address .*{why}", message)
    assert f"moods.cu:{line}, instruction" in result.stderr


def test_kernels_print_as_the_host_does_and_in_time():
    from_kernel, from_host, order = on_model(PROGRAMS / "printing.cu").stdout.split("--\n")
    assert from_kernel == from_host
    assert order == "abcdefgh"


def test_shared_memory_for_three_blocks_is_a_third_in_whole_granules_less_the_reserved_part():
    assert on_model(MOODS, "curious").stdout == f"{132 * 1024 // 3 // 128 * 128 - 6144} 8 4\ncudaSuccess\n"


def test_a_failed_assert_prints_its_place():
    result = on_model(MOODS, "assert")
    assert result.stdout == "cudaErrorAssert\n"
    assert re.search(r"moods.cu:\d+: void positive\(int\): .*Assertion `value > 0` failed", result.stderr)


@pytest.mark.parametrize(
    ("mood", "ending", "message"),
    [
        ("big_block", "cudaSuccess\n", "was not launched: a block of (2048, 1, 1)"),
        ("chatter", "cudaSuccess\n", "raise cudaLimitPrintfFifoSize"),
        ("unbuilt", "cudaErrorNotSupported\ncudaSuccess\n", "cudaIpcCloseMemHandle is not supported"),
    ],
)
def test_a_programs_mistake_is_explained(mood, ending, message):
    result = on_model(MOODS, mood)
    assert result.returncode == 0
    assert result.stdout.endswith(ending)
    assert [message in said for said in messages(result)] == [True]


def test_a_forked_child_cannot_use_or_harm_the_context():
    assert on_model(MOODS, "fork").stdout == "cudaErrorInitializationError\ncudaSuccess\n"


@pytest.mark.parametrize("device", ["model", "rtl"])
def test_programs_follow_one_that_crashed_or_faulted(device):
    script = '"$0" crash >/dev/null; "$0" far_index; "$0" work & "$0" work; wait'
    result = baikal("run", "--device", device, "sh", "-c", script, compiler.build(MOODS))
    assert sorted(result.stdout.split()) == ["7", "7", "cudaErrorIllegalAddress", "cudaSuccess", "cudaSuccess"]


def test_an_unsupported_instruction_is_named_and_other_kernels_run():
    result = on_model(build(PROGRAMS / "hopper.cu", "-arch=compute_90"))
    assert result.stdout == "cudaErrorNotSupported\n42\n"
    assert re.fullmatch(r"hopper.ptx:\d+: .*barrier.cluster.arrive.*\(in kernel clustered\).*", refusal(result))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("-arch=compute_90", "-code=sm_90"), "holds no PTX.*-arch=compute_87"),
        (("-arch=compute_90", "-L{toolkit}", "-Xlinker=-s"), "NVIDIA's .*runtime.*-cudart shared"),
    ],
)
def test_a_binary_that_cannot_run_is_refused_with_the_flag_that_mends_it(flags, message):
    program = build(PROGRAMS / "hopper.cu", *(flag.format(toolkit=nvcc.toolkit().lib) for flag in flags))
    result = on_model(program)
    assert re.search(message, refusal(result))
    assert not result.stdout
    behind_a_script = on_model("sh", "-c", '"$0"; true', program)
    assert re.search(message, refusal(behind_a_script))


def test_a_compile_error_shows_the_compilers_words(tmp_path):
    (tmp_path / "bad.cu").write_text("int main() { return undeclared; }\n")
    result = on_model("bad.cu", cwd=tmp_path)
    assert refusal(result) == "bad.cu did not compile"
    assert 'bad.cu(1): error: identifier "undeclared" is undefined' in result.stderr


def test_without_a_compiler(tmp_path):
    assert refusal(on_model(MOODS, PATH=tmp_path)).startswith("g++ is not on PATH")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.cu"], "absent.cu: No such file or directory"),
        (["absent"], "absent: no such file or command"),
        (["notes.txt"], "notes.txt is neither a .cu file nor an executable"),
        (["."], ". is neither a .cu file nor an executable"),
        (["$(touch x).cu"], "because its path holds '$'"),
        (["--stats", "absent/stats.json", "true"], "absent/stats.json: No such file or directory"),
        (["--stats", "$(touch x).cu", "true"], "is a program; name another file"),
        (["-I", "notes.txt", "$(touch x).cu"], "-I is for compiling a .cu file, and notes.txt is none"),
        (["--waves", "waves.fst", "true"], "--waves needs --device rtl"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(arguments, message, tmp_path):
    (tmp_path / "notes.txt").write_text("notes")
    shutil.copy(MOODS, tmp_path / "$(touch x).cu")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in refusal(on_model(*arguments, cwd=tmp_path))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_option_takes_the_longest_seed_that_the_simulator_does():
    parser, longest = argparse.ArgumentParser(), "random:" + "9" * 19
    options.add_memory(parser)
    assert memory_seed(parser.parse_args(["--memory", longest]).memory) == 10**19 - 1


@pytest.mark.parametrize("option", [["--watchdog", "0"], ["--watchdog", "1e6"], ["--memory", "random"]])
def test_a_bad_value_names_its_option(option):
    result = on_model(*option, "true")
    assert result.returncode == 2
    assert f"argument {option[0]}: expected" in result.stderr
