"""Runs a bench on the endpoint with either adapter."""

import pytest

from baikal.hdl.pcie import Endpoint, RawLink, UltraScaleLink
from cocotb_tests.pcie.system import IDENTITY, TIMEOUT_CYCLES
from cocotb_tests.support import run_bench

LINKS = ["raw", pytest.param("ultrascale", marks=pytest.mark.full)]


def run(link, bench_file, **options):
    adapter = RawLink(IDENTITY) if link == "raw" else UltraScaleLink()
    run_bench(Endpoint(adapter, timeout_cycles=TIMEOUT_CYCLES), bench_file, link=link, **options)
