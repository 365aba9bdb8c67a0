from pathlib import Path

import pytest

import baikal


@pytest.fixture(scope="session")
def source():
    return Path(__file__).with_name("kernels.cu")


@pytest.fixture(scope="module")
def gpu():
    with baikal.Device("model", memcheck=True) as device:
        yield device


@pytest.fixture
def module(gpu, source):
    return gpu.load(source)
