"""`baikal bitstream`, with its Tcl run by tclsh against a recording stand-in for Vivado."""

import functools
import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from baikal import boards, cli
from baikal.arch.config import Config
from baikal.boards.zynqmp import firmware
from baikal.toolchain import verilator, yosys
from baikal.tools import regression, sources, verilog
from baikal.tools.parts import K26
from tests.boards.support import bit_file, script

ZYNQS = {
    "kv260": ("xck26-sfvc784-2LV-c", ["A12"]),
    "kr260": ("xck26-sfvc784-2LV-c", ["A12", "F8"]),
    "kd240": ("xck24-ubva530-2LV-c", ["G12"]),
}
"""Each board's part, and the pins that the design uses."""
CORE_VERILOG = functools.cache(verilog.core_verilog)


def asking_for(dsp=0, bram36=0, uram=0):
    """Stands for the Verilog of a core that takes so much."""

    def memory(style, name, bits, words):
        return f'  (* ram_style = "{style}" *)\n  reg [{bits - 1}:0] {name} [{words - 1}:0];\n  q <= {name}[a];\n'

    body = '  (* use_dsp = "yes" *)\n' * dsp + memory("block", "b", 72 * bram36, 512) * bool(bram36)
    return lambda *_, **__: (
        f"module baikal(clk);\n{body}{memory('ultra', 'u', 72 * uram, 4096) * bool(uram)}endmodule\n"
    )


# The ports of a block design, as Vivado writes them for each kind of pin that ps.tcl can export.
ADDRESS = (
    "input addr 49, input burst 2, input cache 4, input id 6, input len 8, input lock 1, input prot 3, input qos 4"
)
HP = {
    **dict.fromkeys(("aw", "ar"), f"{ADDRESS}, input size 3, input user 1, input valid 1, output ready 1"),
    "w": "input data 128, input strb 16, input last 1, input valid 1, output ready 1",
    "b": "output id 6, output resp 2, output valid 1, input ready 1",
    "r": "output id 6, output data 128, output resp 2, output last 1, output valid 1, input ready 1",
}
LITE = {
    **dict.fromkeys(("aw", "ar"), "output addr 40, output prot 3, output valid 1, input ready 1"),
    "w": "output data 32, output strb 4, output valid 1, input ready 1",
    "b": "input resp 2, input valid 1, output ready 1",
    "r": "input data 32, input resp 2, input valid 1, output ready 1",
}
BUSES = {"to_lite/M00_AXI": LITE, **{f"zynq/S_AXI_HP{n}_FPD": HP for n in range(4)}}
PINS = {
    "zynq/pl_clk0": "output",
    "reset/peripheral_reset": "output [0:0]",
    "zynq/pl_ps_irq0": "input [0:0]",
    "zynq/emio_ttc0_wave_o": "output [2:0]",
}


class Flow:
    def __init__(self, tmp_path, monkeypatch, capfd):
        self.folder = tmp_path / "a [project] $for {me}"
        self.package = self.folder / "firmware"
        self._monkeypatch, self._capfd = monkeypatch, capfd
        tclsh = shutil.which("tclsh") or yosys.PACKAGE.prefix() / "bin" / "tclsh"
        stand_in = shlex.join([str(tclsh), str(Path(__file__).with_name("vivado.tcl"))])
        script(tmp_path / "bin" / "vivado", f'exec {stand_in} "$@"')
        (tmp_path / "routed.bit").write_bytes(bit_file())
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.setenv("BITSTREAM", str(tmp_path / "routed.bit"))
        monkeypatch.delenv("VIVADO", raising=False)
        monkeypatch.setattr(verilog, "core_verilog", CORE_VERILOG)
        monkeypatch.setenv("PRIMITIVES", " ")
        monkeypatch.setenv("RESET_HIGH", "1")
        self.routes(longest_ns=3.9)

    def routes(self, longest_ns, hold_ns=0.01, rerouted_ns=None):
        self._monkeypatch.setenv("REROUTED_NS", str(rerouted_ns or longest_ns))
        self._monkeypatch.setenv("LONGEST_NS", str(longest_ns))
        self._monkeypatch.setenv("HOLD_NS", str(hold_ns))

    def run(self, *options, board="kv260"):
        status = cli.main(["bitstream", "--board", board, "--config", "tiny", "-o", str(self.folder), *options])
        self.output, self.errors = self._capfd.readouterr()
        return status

    def calls(self, *commands):
        lines = [line.split("\t") for line in (self.folder / "calls.log").read_text().splitlines()]
        return [words for words in lines if words[0] in commands]


@pytest.fixture
def flow(tmp_path, monkeypatch, capfd):
    return Flow(tmp_path, monkeypatch, capfd)


def test_boards_are_found_by_their_files():
    assert set(ZYNQS) <= set(boards.names())


@pytest.mark.parametrize(
    ("longest_ns", "hertz"), [(3.2, 250_000_000), (4.0, 250_000_000), (4.01, 200_000_000), (5.7, 166_666_667)]
)
def test_clock_is_the_fastest_that_met_timing(flow, longest_ns, hertz):
    flow.routes(longest_ns)
    assert flow.run("--unverified", "--memory-mib", "300") == 0, flow.errors
    assert firmware.Manifest.load(flow.package) == firmware.Manifest(
        "kv260", "tiny", sources.build_hash(), hertz, 300 << 20
    )
    assert f"{hertz / 1e6:.4g} MHz" in flow.output
    assert re.search(r"CLB LUTs +51234 of 117120 \(43.74%\)\nBlock RAM Tile +90.5 of +144", flow.output)
    assert [float(call[4]) for call in flow.calls("create_clock")] == list(range(4, round(1e9 / hertz) + 1))
    steps = ("validate_bd_design", "synth_design", "place_design", "route_design", "write_bitstream")
    assert tuple(dict.fromkeys(call[0] for call in flow.calls(*steps))) == steps


@pytest.mark.parametrize(
    ("aim", "longest_ns", "rerouted_ns", "steps"),
    [
        (250, 4.9, 9, "4.0 route 5.0"),
        (250, 5.05, 4.95, "4.0 route 5.0 route"),
        (250, 5.3, 5.2, "4.0 route 5.0 route 6.0"),
        (200, 3.5, 9, "5.0 route"),
        (199, 3.5, 9, "6.0 route"),
        (166, 3.5, 9, "6.0 route"),
    ],
)
def test_a_clock_is_routed_for_before_it_is_given_up(flow, aim, longest_ns, rerouted_ns, steps):
    flow.routes(longest_ns, rerouted_ns=rerouted_ns)
    assert flow.run("--unverified", "--clock-mhz", str(aim)) == 0, flow.errors
    calls = [call for call in flow.calls("create_clock", "route_design") if "-unroute" not in call]
    assert " ".join("route" if call[0] == "route_design" else str(float(call[4])) for call in calls) == steps
    assert round(1e9 / firmware.Manifest.load(flow.package).clock_hertz) == float(re.findall(r"[\d.]+", steps)[-1])


def test_directives_reach_their_steps_and_are_only_words(flow):
    assert flow.run("--unverified", "--directive", "place=ExtraTimingOpt", "--directive", "opt=Explore") == 0
    directed = [call for call in flow.calls("opt_design", "place_design", "phys_opt_design") if call[1:]]
    assert directed == [["opt_design", "-directive", "Explore"], ["place_design", "-directive", "ExtraTimingOpt"]]
    for text in ("place=[exit]", "placing=Explore", "Explore"):
        assert flow.run("--no-build", "--directive", text) == 1
        assert "--directive needs STEP=NAME" in flow.errors


@pytest.mark.parametrize(
    ("board", "asked", "options", "message"),
    [
        ("kv260", {"uram": 128}, [], "needs 128 URAM, but the xck26 has 64"),
        ("kr260", {"dsp": 1249}, [], "needs 1249 DSP, but the xck26 has 1248"),
        ("kd240", {"bram36": 217}, [], "needs 217 BRAM36, but the xck24 has 216"),
        ("kv260", {"bram36": 130}, ["--ila"], "needs 130 BRAM36, and the logic analyser about 19 more, but"),
    ],
)
def test_what_cannot_fit_is_refused_before_anything_is_written(flow, monkeypatch, board, asked, options, message):
    monkeypatch.setattr(verilog, "core_verilog", asking_for(**asked))
    assert flow.run("--unverified", *options, board=board) == 1
    assert message in flow.errors
    assert not flow.folder.exists()


@pytest.mark.full
@pytest.mark.parametrize(
    ("board", "config", "options", "refused"),
    [
        ("kv260", "kv260", ["--ila"], ""),
        ("kv260", "trigger", [], ""),
        ("kv260", "kv260,lanes=32", [], "BRAM36"),
        ("kd240", "kd240", [], ""),
        ("kd240", "kv260,int8_matrix=0", [], "BRAM36"),
        ("kcu116", "kcu116", [], ""),
        ("kcu116", "kcu116,sms=2", [], "128 URAM"),
    ],
)
def test_real_configurations_fit_or_are_refused(flow, monkeypatch, board, config, options, refused):
    monkeypatch.setattr(verilog, "core_verilog", CORE_VERILOG.__wrapped__)  # each is large, and needed only once
    assert flow.run("--no-build", "--config", config, *options, board=board) == bool(refused), flow.errors
    assert refused in flow.errors


@pytest.mark.parametrize(
    ("primitives", "message"),
    [
        ("DSP48E2 206", "206 DSP, of 494 expected"),
        ("URAM288 112", "112 URAM, of 64 expected"),
        ("URAM288 48 RAMB36E2 144", "144 BRAM36, of 112 expected; 48 URAM, of 64 expected"),
    ],
)
def test_counts_that_are_far_off_stop_the_build_after_synthesis(flow, monkeypatch, primitives, message):
    monkeypatch.setattr(verilog, "core_verilog", asking_for(dsp=494, bram36=112, uram=64))
    monkeypatch.setenv("PRIMITIVES", primitives)
    assert flow.run("--unverified") == 1
    assert message in flow.errors
    assert not flow.calls("opt_design")
    assert flow.run("--unverified", "--ignore-counts") == 0


def test_synthesis_only_ends_with_the_counts(flow, monkeypatch):
    monkeypatch.setattr(verilog, "core_verilog", asking_for(dsp=494, bram36=112, uram=64))
    monkeypatch.setenv("PRIMITIVES", "DSP48E2 500 RAMB18E2 5")
    assert flow.run("--synthesis-only") == 0, flow.errors
    assert re.search(r"(?s)CLB LUTs.*500 DSP, of 494 expected.*114.5 BRAM36, of 112 expected", flow.output)
    assert [call[0] for call in flow.calls("set_msg_config", "synth_design", "opt_design")] == [
        "set_msg_config",
        "synth_design",
    ]
    assert not flow.package.exists()


@pytest.mark.parametrize(("board", "default", "too_much"), [("kv260", 512, 801), ("kd240", 256, 512)])
def test_memory_beyond_the_stock_pool_gets_a_warning(flow, monkeypatch, board, default, too_much):
    monkeypatch.setattr(verilog, "core_verilog", asking_for())
    assert (flow.run("--unverified", board=board), flow.errors) == (0, "")
    assert firmware.Manifest.load(flow.package).memory_bytes == default << 20
    assert flow.run("--no-build", "--memory-mib", str(too_much), board=board) == 0
    assert "raise cma=" in flow.errors


@pytest.mark.parametrize(
    ("longest_ns", "hold_ns", "message"),
    [(10.5, 0.01, "timing fails even at 100 MHz (slack -0.5"), (3, -0.02, "hold timing fails by -0.02 ns")],
)
def test_failed_timing_leaves_nothing_to_flash_and_keeps_the_last_package(flow, longest_ns, hold_ns, message):
    assert flow.run("--unverified") == 0
    flow.routes(longest_ns, hold_ns)
    assert flow.run("--unverified") == 1
    assert message in flow.errors
    assert not flow.calls("write_bitstream")
    assert flow.run("--package") == 1
    assert "holds no bitstream that met timing" in flow.errors
    assert not flow.package.exists()
    assert firmware.Manifest.load(flow.folder / "firmware.old")


@pytest.mark.parametrize(
    "board", [pytest.param(each, marks=() if each == "kv260" else pytest.mark.full) for each in ZYNQS]
)
def test_tcl_and_xdc_fit_the_verilog(flow, board, monkeypatch):
    """The block design that the Tcl makes is written as a module, and the whole is linted without width waivers."""
    monkeypatch.setattr(verilog, "core_verilog", lambda *args, debug, part: CORE_VERILOG(*args, debug=debug, part=K26))
    assert flow.run("--unverified", board=board) == 0, flow.errors
    ports = [f"{PINS[pin]} {name}" for _, _, name, pin in flow.calls("make_bd_pins_external")]
    for _, _, name, pin in flow.calls("make_bd_intf_pins_external"):
        for channel, signals in BUSES[pin].items():
            for direction, signal, bits in map(str.split, signals.split(",")):
                ports.append(f"{direction} [{int(bits) - 1}:0] {name}_{channel}{signal}")
    ((_, design),) = flow.calls("create_bd_design")
    stubs = f"module {design}({', '.join(ports)}); endmodule\nmodule OBUFT(input I, T, output O); endmodule\n"
    (flow.folder / "stubs.v").write_text(stubs)
    (flow.folder / "core.vlt").write_text('`verilator_config\nlint_off -file "baikal.v"\n')
    files = [call[-1] for call in flow.calls("add_files")]
    verilator.installation().run(["--lint-only", "--top-module", "top", "core.vlt", "stubs.v", *files], flow.folder)

    top = re.search(r"^module top\((.*?)\);", (flow.folder / "top.v").read_text(), re.MULTILINE | re.DOTALL)
    placed = {call[3]: call[2] for call in flow.calls("set_property") if call[1] == "LOC"}
    assert set(placed) == {call[1] for call in flow.calls("get_ports")} == set(re.findall(r"\w+", top[1]))
    assert (flow.calls("create_project")[0][-1], sorted(placed.values())) == ZYNQS[board]


def test_every_bus_has_the_clock_and_the_registers_are_where_the_overlay_says(flow):
    assert flow.run("--unverified") == 0
    clocked = {sink for _, source, sink in flow.calls("connect_bd_net") if source == "zynq/pl_clk0"}
    assert {"zynq/maxihpm0_fpd_aclk", *(f"zynq/saxihp{n}_fpd_aclk" for n in range(4))} <= clocked
    _, _, offset, _, size, *_ = flow.calls("assign_bd_address")[0]
    assert f"reg = <0 {offset} 0 {size}>" in (flow.package / "baikal.dts").read_text()


@pytest.mark.parametrize("ila", [False, pytest.param(True, marks=pytest.mark.full)])
def test_ila_watches_the_registers_and_one_memory_port(flow, ila):
    assert flow.run("--unverified", *["--ila", "--ila-port", "0"] * ila) == 0, flow.errors
    watched = [bus for _, bus, slot in flow.calls("connect_bd_intf_net") if slot.startswith("ila/SLOT")]
    assert watched == ["m_axil", "s_axi0"] * ila
    assert len(flow.calls("write_debug_probes")) == ila
    assert ('src = "hdl/core.py:' in (flow.folder / "baikal.v").read_text()) == ila


def test_project_can_be_built_elsewhere_and_packaged_afterwards(flow):
    assert flow.run("--no-build") == 0
    assert not (flow.folder / "calls.log").exists()
    flow.folder = flow.folder.rename(flow.folder.with_name("moved"))
    assert os.system(f"cd {shlex.quote(str(flow.folder))} && sh build_top.sh") == 0
    assert flow.run("--package", board="kr260") == 1
    assert flow.run("--package") == 0
    assert json.loads((flow.folder / "firmware/shell.json").read_text()) == {"shell_type": "XRT_FLAT", "num_slots": "1"}


def test_missing_vivado_is_one_message(flow, monkeypatch):
    monkeypatch.setenv("VIVADO", "no-such-vivado")
    assert flow.run() == 1
    assert re.fullmatch(r"baikal: Vivado is not on PATH; .*--no-build.*\n", flow.errors)
    assert not flow.folder.exists()


def test_other_files_are_not_overwritten(flow):
    flow.folder.mkdir()
    (flow.folder / "top.v").write_text("mine")
    assert flow.run("--no-build") == 1
    assert "holds other files" in flow.errors
    assert (flow.folder / "top.v").read_text() == "mine"


def test_vivado_waits_for_the_regression(flow, monkeypatch, tmp_path):
    """For a build hash that exists nowhere else, and a suite that passes only the second time."""
    build_hash = int.from_bytes(os.urandom(8))
    monkeypatch.setattr(sources, "build_hash", lambda: build_hash)
    monkeypatch.setattr(verilog, "core_verilog", asking_for())
    monkeypatch.setattr(regression, "BUILD_SCRIPT", tmp_path / "build.py")
    assert flow.run() == 1
    assert "needs a checkout" in flow.errors
    regression.BUILD_SCRIPT.write_text("raise SystemExit('it fails')")
    assert flow.run() == 1
    assert "it fails\nbaikal: the regression did not pass" in flow.errors
    assert not (flow.folder / "calls.log").exists()

    regression.BUILD_SCRIPT.write_text(
        f"from baikal.tools import regression, sources; sources.build_hash = lambda: {build_hash}\n"
        f"print('it passes'); regression.record({build_hash})"
    )
    assert [(flow.run(), "it passes" in flow.output) for _ in range(2)] == [(0, True), (0, False)]


def test_core_tells_vivado_its_interfaces():
    text = CORE_VERILOG(Config.parse("tiny"), sources.build_hash(), debug=False, part=K26)
    top = text[text.index("module baikal(") :].partition("endmodule")[0]
    ports = {name: notes for notes, name in re.findall(r"((?:  \(\*.*\n)*)  (?:in|out)put (?:\S+ )?(\w+);", top)}
    assert "ASSOCIATED_BUSIF s_axil:m_axi0:m_axi1:m_axi2:m_axi3, ASSOCIATED_RESET rst" in ports["clk"]
    assert "POLARITY ACTIVE_HIGH" in ports["rst"]
    assert 'X_INTERFACE_INFO = "xilinx.com:interface:aximm:1.0 m_axi3 AWQOS"' in ports["m_axi3_awqos"]
    assert [name for name, notes in ports.items() if "X_INTERFACE_INFO" not in notes] == ["busy"]


@pytest.mark.full
def test_a_slot_has_a_clock_and_its_crossings_are_constrained(flow, monkeypatch):
    # Configurations that differ only in their cores are equal, so the cache would take this one for plain `tiny`.
    monkeypatch.setattr(verilog, "core_verilog", CORE_VERILOG.__wrapped__)
    assert flow.run("--unverified", "--config", "tiny,core=classifier") == 0, flow.errors
    assert all(text in (flow.folder / "top.v").read_text() for text in ("BUFGCE_DIV", ".slot_clk("))
    assert len(flow.calls("set_max_delay")) == 2
    core = (flow.folder / "baikal.v").read_text()
    synchronisers = re.findall(r"^module \\baikal\.slots\.slot_0\.(\S+_cdc) (.*?)^endmodule", core, re.M | re.DOTALL)
    buffers = [
        f"{buffer}_buffer.fifo.{name}_cdc"
        for buffer in ("input_0", "results")
        for name in ("produce", "consume", "rst")
    ]
    assert {name for name, _ in synchronisers} == {*buffers, "reset_cdc", "resetting_cdc"}
    assert all(re.search(r"\bstage0 <=", body) for _, body in synchronisers)
