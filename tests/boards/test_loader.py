"""How `flash` loads a package, with stand-ins that answer as AMD's tools do: when they fail, and at boot."""

import os
import shlex
import subprocess
import sys

import pytest

from baikal.boards.zynqmp import boot, firmware, loader
from baikal.boards.zynqmp.shell import Shell
from baikal.driver.transports import kria
from baikal.errors import BaikalError
from tests.boards.stand_in import Board
from tests.boards.support import bit_file, needed

XMUTIL_FAILS = '[ "$1" = unloadapp ] || echo "baikal: load Error: -1"'
XMUTIL_REFUSED = """
[ "$1" = unloadapp ] && echo "WARNING: '-remove' is deprecated. Use '-unload' instead." && exit 255
echo "Error: -load expects a numeric ID. Use -loadByName for name-based loading."; exit 255
"""
FPGAUTIL_FAILS = 'echo "Failed to apply Overlay"'


@pytest.fixture
def package(tmp_path):
    firmware.write(tmp_path / "package", firmware.Manifest("kv260", "tiny", 1, 200_000_000, 128 << 20), bit_file())
    return tmp_path / "package"


@pytest.fixture
def board(tmp_path, monkeypatch):
    """It has no core, so it must not be opened."""
    board = Board(tmp_path / 'a "100%" $board', None)
    monkeypatch.setattr(kria, "linux", board)
    monkeypatch.setattr(board, "sleep", lambda _: None)
    monkeypatch.setenv("PATH", f"{board.programs}{os.pathsep}{os.environ['PATH']}")
    board.program("dmesg", "seq 20; echo 'fpga_manager fpga0: Error while writing image data to FPGA'")
    return board


def load(board, package):
    """The commands between those that install and hand over, with two words of each."""
    loader.load(package, Shell(dry_run=False))
    assert kria.find_uio()
    return [" ".join(command.split()[:2]) for command in board.commands()[2:-1]]


def test_fpgautil_serves_without_xmutil(board, package):
    (board.programs / "xmutil").unlink()
    assert load(board, package) == ["fpgautil -b"]


def test_a_failed_xmutil_is_named_and_fpgautil_tried(board, package, capsys):
    board.program("xmutil", XMUTIL_FAILS)
    assert load(board, package) == ["xmutil unloadapp", "xmutil loadapp", "fpgautil -b"]
    assert "xmutil did not load the design: baikal: load Error: -1\n" in capsys.readouterr().out


def test_a_dfx_mgr_that_refuses_xmutil_is_told_to_unload(board, package):
    board.program("xmutil", XMUTIL_REFUSED)
    board.program("dfx-mgr-client")
    assert load(board, package) == ["xmutil unloadapp", "dfx-mgr-client -unload", "xmutil loadapp", "fpgautil -b"]


def test_if_both_fail_the_kernel_is_quoted(board, package):
    board.program("xmutil", XMUTIL_FAILS)
    board.program("fpgautil", FPGAUTIL_FAILS)
    (board.root / "sys/class/fpga_manager/fpga0").mkdir(parents=True)
    (board.root / "sys/class/fpga_manager/fpga0/state").write_text("write error\n")
    with pytest.raises(BaikalError) as raised:
        load(board, package)
    assert str(raised.value).splitlines() == [
        "xmutil did not load the design: baikal: load Error: -1",
        "fpgautil did not load the design: Failed to apply Overlay",
        "Linux's FPGA manager is in the state 'write error', and the kernel's log ends with:",
        *(f"  {number}" for number in range(12, 21)),
        "  fpga_manager fpga0: Error while writing image data to FPGA",
    ]


def test_a_load_after_which_no_device_appears_is_named(board, package):
    board.program("xmutil")
    with pytest.raises(BaikalError, match=r"(?s)no UIO device called baikal has appeared.*writing image data"):
        load(board, package)


def test_without_a_loader_nothing_is_changed(board, package):
    for name in loader.LOADERS:
        (board.programs / name).unlink()
    with pytest.raises(BaikalError, match="neither xmutil nor fpgautil is on PATH"):
        load(board, package)
    assert not board.commands()


def test_the_service_flashes_a_copy_of_its_own(board, package, monkeypatch):
    monkeypatch.setenv("SUDO_UID", "1234")
    boot.enable(package, Shell(dry_run=False))
    assert board.commands() == ["systemctl enable baikal.service"]
    unit = (board.root / "etc/systemd/system/baikal.service").read_text()
    assert "\nEnvironment=SUDO_UID=1234\n" in unit
    *command, kept = shlex.split(unit.partition("ExecStart=:")[2].splitlines()[0].replace("%%", "%"))
    assert command == ["/usr/bin/env", sys.executable, "-B", "-P", "-m", "baikal", "flash"]
    assert kept == str(board.root / "var/lib/baikal/firmware")
    assert "xmutil loadapp baikal\n" in subprocess.check_output([*command, "--dry-run", kept], text=True)


@pytest.mark.full
def test_systemd_accepts_the_service(board, package):
    analyze = needed("systemd-analyze", "systemd")
    boot.enable(package, Shell(dry_run=False))
    unit = package.with_name(boot.SERVICE)
    unit.write_text((board.root / "etc/systemd/system" / boot.SERVICE).read_text())
    result = subprocess.run([analyze, "verify", "--man=no", unit], capture_output=True, text=True)
    assert (result.returncode, [line for line in result.stderr.splitlines() if boot.SERVICE in line]) == (0, [])
