"""`baikal nvcc` and `baikal env` make an ordinary build link against our runtime."""

import os
import shlex
import shutil
import subprocess

import pytest

from baikal.cuda import library
from tests.programs.running import baikal, command, on_model

MAIN = """
#include <cstdio>
extern __device__ int base;
__device__ int triple(int);
__global__ void show(int n) { printf("%d\\n", triple(n) + base); }
int main() { show<<<1, 1>>>(5); return cudaDeviceSynchronize(); }
"""
PART = "__device__ int base = 100; __device__ int triple(int n) { return 3 * n; }\n"


def test_nvcc_links_objects_that_call_each_other(tmp_path):
    (tmp_path / "main.cu").write_text(MAIN)
    (tmp_path / "part.cu").write_text(PART)
    assert baikal("nvcc", "-rdc=true", "main.cu", "part.cu", cwd=tmp_path).returncode == 0
    assert on_model(tmp_path / "a.out").stdout == "115\n"

    alone = subprocess.run(tmp_path / "a.out", env={}, capture_output=True, text=True)
    assert alone.returncode
    assert alone.stderr == "baikal: no device; start this program with `baikal run`\n"


def test_nvcc_passes_on_the_compilers_failure(tmp_path):
    result = baikal("nvcc", "absent.cu", cwd=tmp_path)
    assert result.returncode
    assert "absent.cu: No such file" in result.stderr


def test_env_serves_a_plain_nvcc_command_from_a_cache_with_a_space(tmp_path):
    (tmp_path / "main.cu").write_text(MAIN.replace("extern __device__ int base;", PART))
    spaced = tmp_path / "мой кэш"
    spaced.symlink_to(library.folder().parents[1])
    script = f'eval "$({shlex.join(command("env"))})" && nvcc main.cu -o main'
    subprocess.run(["sh", "-c", script], cwd=tmp_path, env={**os.environ, "BAIKAL_CACHE": str(spaced)}, check=True)
    assert on_model(tmp_path / "main", BAIKAL_CACHE=spaced).stdout == "115\n"


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")
def test_env_serves_an_unchanged_cmake_project(tmp_path):
    (tmp_path / "main.cu").write_text(MAIN)
    (tmp_path / "part.cu").write_text(PART)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(show CXX CUDA)\n"
        "set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)\nadd_executable(main main.cu part.cu)\n"
    )
    script = f'eval "$({shlex.join(command("env"))})" && cmake -B build && cmake --build build'
    subprocess.run(["sh", "-c", script], cwd=tmp_path, check=True)
    assert on_model(tmp_path / "build" / "main").stdout == "115\n"
