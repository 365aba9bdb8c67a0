"""Each program prints what it printed on an NVIDIA GPU, on the RTL and on the model."""

from pathlib import Path

import pytest

from tests.programs.running import RECORDED_FLAGS, baikal, build

HERE = Path(__file__).parent

QUICK = {
    "api/arrays",
    "api/lifetime",
    "core/divergent_loops",
    "core/sgemm_tiled",
    "core/vector_add",
    "driver/contexts",
    "driver/modules",
    "errors/bad_launch",
    "errors/trap",
    "language/device_assert",
    "language/recursion",
    "libraries/cublas_streams",
    "libraries/nvml_probe",
    "memory/host_register",
    "memory/managed_variables",
    "reported/contracted_products",
    "reported/int128_division",
    "reported/reverse_pointer_loop",
    "streams/capture_fork_join",
    "matrix/wmma_int8",
    "streams/conditional_nodes",
    "streams/event_ordering",
    "streams/graph_memory",
}
"""The programs of the quick suite. Of the group `reported`, it runs them on the model only."""
PROGRAMS = sorted({f"{source.parent.name}/{source.stem}" for source in HERE.glob("*/*.cu")})
FAULTING = (
    "errors/",
    "api/lifetime",
    "driver/contexts",
    "driver/mappings",
    "reported/environment_spellings",
    "reported/launch_blocking",
)
"""These provoke errors on purpose, and under `--memcheck` any fault makes the exit status 1."""
SANITIZED = ("core/", "language/", "libraries/", "matrix/", "memory/", "streams/", "workloads/")
"""tests/sim/sanitizer runs these groups with `--memcheck` and three more tools at once."""
BUILDS = {
    "defaults": ("-cudart", "shared"),
    "debug": ("-arch=compute_87", "-G"),
    "separate": ("-arch=compute_87", "-rdc=true"),
}
NEED_AMPERE = ("language/divergent_warp_sync", "language/half2_bf16")
"""They do not compile for nvcc's default, capability 7.5."""


def case(*values, quick):
    return pytest.param(*values, marks=() if quick else pytest.mark.full)


def check(name, *options, flags=RECORDED_FLAGS):
    result = baikal("run", *options, build(HERE / f"{name}.cu", *flags))
    assert (result.returncode, result.stdout) == (0, (HERE / f"{name}.out").read_text()), result.stderr


def is_quick(name, device):
    return name in QUICK and (device == "model" or not name.startswith("reported/"))


@pytest.mark.parametrize(
    ("name", "device"),
    [case(name, device, quick=is_quick(name, device)) for name in PROGRAMS for device in ("model", "rtl")],
)
def test_output_is_nvidias(name, device):
    check(name, "--device", device)


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        (name, kind)
        for name in PROGRAMS
        if name.startswith(("core/", "language/"))
        for kind in BUILDS
        if not (kind == "defaults" and name in NEED_AMPERE)
    ],
)
def test_other_ways_to_compile(name, kind):
    check(name, "--device", "model", flags=BUILDS[kind])


@pytest.mark.full
@pytest.mark.parametrize("name", [name for name in PROGRAMS if not name.startswith(FAULTING + SANITIZED)])
def test_memcheck_finds_nothing_wrong(name):
    check(name, "--device", "model", "--memcheck")


@pytest.mark.full
@pytest.mark.parametrize("config", ["tiny", "kv260,lanes=32", "kv260,sms=2", "kd240"])
def test_other_configurations(config):
    check("core/vector_add", "--config", config)
