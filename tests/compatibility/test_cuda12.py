"""`libcudart.so.12`, against the headers, the library and the compiler of CUDA 12.9, which come from conda-forge."""

import platform
import re
from pathlib import Path

import pytest

from baikal.arch.config import PRESETS
from baikal.cuda import library
from baikal.driver.calls import attributes
from baikal.support import process
from baikal.toolchain import conda, nvcc
from tests.programs.running import baikal, on_model

pytestmark = pytest.mark.full

TARGET = {"x86_64": "linux-64"}.get(platform.machine(), f"linux-{platform.machine()}")
PARTS = ("cccl", "crt-dev", "cudart", "cudart-dev", "cudart-static", "nvcc-dev", "nvvm-dev")
TOOLS = ("cuda-nvcc-tools", "cuda-crt-tools", "cuda-nvvm-tools", "cuda-nvvm-impl")
PACKAGE = conda.Package("cuda-nvcc-impl", "12.9.86", (*TOOLS, *(f"cuda-{part}_{TARGET}" for part in PARTS)))

OURS = library._SOURCES / "libcudart12"
ONLY_ATTRIBUTES_NOW = {
    "clockRate": 13,
    "deviceOverlap": 15,
    "kernelExecTimeoutEnabled": 17,
    "computeMode": 20,
    "memoryClockRate": 36,
    "maxTexture1DLinear": 69,
    "singleToDoublePrecisionPerfRatio": 87,
    "cooperativeMultiDeviceLaunch": 96,
}
"""The fields that CUDA 13 dropped from `cudaDeviceProp`, each with the number of the device attribute that has it."""
SHOW_PROPERTIES = r"""
#include <cstdio>
#define SHOW(field) \
    printf("\n" #field " "); for (int n = 0; n < sizeof p.field; n++) printf("%02x", ((unsigned char *)&p.field)[n]);
int main() { cudaDeviceProp p; cudaGetDeviceProperties(&p, 0); FIELDS }
"""


@pytest.fixture(scope="module")
def cuda12():
    (target,) = (PACKAGE.prefix() / "targets").iterdir()
    return nvcc.Toolkit(PACKAGE.prefix() / "bin" / "nvcc", target / "include", target / "lib")


def build(toolkit, source, folder, *flags):
    """As for an NVIDIA GPU: nothing of ours takes part."""
    program = folder / f"{source.stem}.out"
    runtime = ("-cudart", "none", f"-L{toolkit.lib}", f"-l:{min(toolkit.lib.glob('libcudart.so.1?')).name}")
    process.run([toolkit.nvcc, "-arch=compute_75", *flags, source, *runtime, "-o", program])
    return program


def exports(path):
    return set(re.findall(r" (cuda\w+@@\S+)", process.run(["nm", "--dynamic", "--defined-only", path])))


def prototypes(source, folder, *flags):
    """The types of each function's parameters, as the compiler spells them."""
    process.run([process.gxx(), "-fsyntax-only", "-aux-info", folder / "listing", *flags, "-xc", source])
    found = {}
    for kind, name, text in re.findall(r":N([CF]) \*/ extern .*?(\w+) \((.*?)\);", (folder / "listing").read_text()):
        found[name] = [re.sub(r" ?(?<=[ *])\w+$", "", each) if kind == "F" else each for each in text.split(", ")]
    return found


def structures(toolkit):
    text = process.run(
        [process.gxx(), "-E", "-P", "-I", toolkit.include, "-xc", toolkit.include / "cuda_runtime_api.h"]
    )
    found = re.findall(r"^(?:typedef )?(?:struct|union) +(cuda\w+)\s*\{(.*?)^\}", text, re.M | re.S)
    return {name: " ".join(body.split()) for name, body in found}


def test_every_function_of_nvidias_runtime_is_there_with_its_version(cuda12):
    theirs = exports(cuda12.lib / library.RUNTIME_12)
    assert len(theirs) > 400
    assert theirs - exports(library.folder() / library.RUNTIME_12) == set()


def test_every_symbol_has_the_parameters_of_12(cuda12, tmp_path):
    folders = nvcc.toolkit().include, library._SOURCES, library.INCLUDE, library.folder() / "generated"
    flags = ["-D_GNU_SOURCE", *(f"-I{folder}" for folder in folders)]
    declared = prototypes(OURS / "entry_points.c", tmp_path, *flags)
    renamed = dict(re.findall(r"^RENAME\w*\((\w+), (\w+)\)", (OURS / "names.h").read_text(), re.M))
    ours = {renamed.get(name, name): types for name, types in declared.items()}
    ours |= {name.removeprefix("old_"): types for name, types in declared.items() if name.startswith("old_")}

    theirs = prototypes(cuda12.include / "cuda_runtime_api.h", tmp_path, f"-I{cuda12.include}")
    assert len(theirs) > 300
    differing = {name for name in theirs if ours[name] != theirs[name]}
    assert differing == {"cudaLaunchCooperativeKernelMultiDevice"}  # which is refused


def test_only_the_structures_that_we_convert_have_changed(cuda12):
    old, new = structures(cuda12), structures(nvcc.toolkit())
    assert len(old) > 50
    changed = {name for name in old.keys() & new.keys() if old[name] != new[name]}
    converted = {"cudaDeviceProp", "cudaPointerAttributes", "cudaResourceDesc", "cudaResourceViewDesc"}
    padded = {"cudaLaunchAttributeValue"}  # a union of fixed size
    assert {name for name in changed if not name.startswith("cudaExternal")} == converted | padded


def test_each_property_is_in_its_place(cuda12, tmp_path):
    def properties(toolkit):
        names = re.findall(r"(\w+)(?:\[\d+])?;", structures(toolkit)["cudaDeviceProp"])
        source = tmp_path / "properties.cu"
        source.write_text(SHOW_PROPERTIES.replace("FIELDS", "".join(f"SHOW({name})" for name in names)))
        lines = on_model(build(toolkit, source, tmp_path)).stdout
        return dict(line.split() for line in lines.strip().splitlines() if not line.startswith("reserved "))

    old, values = properties(cuda12), attributes.attributes(PRESETS["kv260"])
    dropped = {name: values[number].to_bytes(4, "little").hex() for name, number in ONLY_ATTRIBUTES_NOW.items()}
    assert len(old) > 90
    assert old.items() <= (properties(nvcc.toolkit()) | dropped).items()


@pytest.mark.parametrize("stream", ["legacy", "per-thread"])
def test_what_12_calls_differently(cuda12, tmp_path, stream):
    source = Path(__file__).with_name("programs") / "cuda12.cu"
    program = build(cuda12, source, tmp_path, "--default-stream", stream)
    assert on_model(program).stdout == "PASS\n"


def test_an_entry_point_without_a_version_is_that_of_12(cuda12, tmp_path):
    source = Path(__file__).with_name("programs") / "entry_point12.cu"
    assert on_model(build(cuda12, source, tmp_path)).stdout == "PASS\n"


def test_a_program_whose_rpath_leads_to_nvidias_runtime_runs_on_the_rtl(cuda12, tmp_path):
    source = Path(__file__).parents[2] / "examples" / "layernorm.cu"
    program = build(cuda12, source, tmp_path, "-Xlinker", f"--disable-new-dtags,-rpath,{cuda12.lib}")
    result = baikal("run", "--device", "rtl", program)
    assert result.returncode == 0, result.stderr
    assert "PASS" in result.stdout
