"""`baikal verilog --debug`, on the whole of the smallest core."""

import re

import pytest

from baikal import cli
from baikal.toolchain import verilator


def written(folder, *options):
    assert cli.main(["verilog", "--config", "tiny", "-o", str(folder), *options]) == 0
    return (folder / "baikal.v").read_text()


def modules(verilog):
    return re.findall(r"^module \\?([^\s(]+)", verilog, re.MULTILINE)


@pytest.mark.full
def test_the_debug_verilog_is_the_same_core_and_leads_back_to_its_source(tmp_path):
    plain, debug = written(tmp_path / "plain"), written(tmp_path / "debug", "--debug")
    verilator.installation().run(
        ["--lint-only", "--top-module", "baikal", "baikal.vlt", "baikal.v"], tmp_path / "debug"
    )
    assert modules(debug) == modules(plain)
    assert re.search(r"^module baikal\(.*", plain, re.MULTILINE)[0] in debug
    assert not [name for name in modules(plain) if "$" in name or re.search(r"_[0-9a-f]{8}$", name)]
    assert not re.findall(r"\b(?:[rw]_)?port__(?:addr|data|en)\b", plain)
    assert "src =" not in plain and "baikal_check" not in plain + debug
    assert "DSP48E2" not in plain

    folders = {file.partition("/")[0] for file in re.findall(r'src = "(.*?)"', debug)}
    assert folders == {"hdl", "amaranth"}
    assert r"\fsm_state.DRAIN " in debug and r"\piece.source.address " in debug
    assert written(tmp_path / "again", "--debug") == debug
