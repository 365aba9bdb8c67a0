"""`baikal disasm`."""

import pytest

from baikal import cli, ptx
from tests.ptx.running import text

SOURCE = text("add.u32 result, tid, 5;") + "\n.entry broken() {\nmystery; }"


@pytest.fixture
def disasm(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.ptx").write_text(SOURCE)
    return lambda *arguments: (cli.main(["disasm", *arguments]), *capsys.readouterr())


def test_a_kernel_that_fails_does_not_hide_the_others(disasm):
    status, out, err = disasm("a.ptx", "--block", "64")
    assert (status, err) == (1, "baikal: a.ptx:9: mystery with 0 operands is not supported (in kernel broken)\n")
    assert out.splitlines()[2].split() == ["0x0", "add", "r0,", "%tid,", "5", "//", "a.ptx:6"]


@pytest.mark.parametrize("stage", ptx.STAGES)
def test_every_stage_can_be_shown(disasm, stage):
    status, out, _ = disasm("a.ptx", "--kernel", "test", "--after", stage)
    assert (status, out.splitlines()[0]) == (0, "test:")
    assert "exit" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.cu"], "missing.cu: No such file or directory"),
        (["."], ".: Is a directory"),
        ([__file__], "is neither a .cu file, a .ptx file nor a binary with device code"),
        (["a.ptx", "--kernel", "nobody"], "a.ptx has no kernel whose name holds 'nobody'"),
    ],
)
def test_bad_input(disasm, arguments, message):
    status, out, err = disasm(*arguments)
    assert (status, out) == (1, "")
    assert message in err


def test_a_source_with_cyrillic_names(disasm, tmp_path):
    """nvcc allows them for all but kernels and device variables."""
    (tmp_path / "ядро.cu").write_text(
        "__global__ void twice(int *числа) {\n    *числа *= 2;\n}\nint main() { twice<<<1, 1>>>(0); }\n"
    )
    status, out, _ = disasm("ядро.cu")
    assert status == 0
    assert "st.global.b32" in out
    assert ".cu:2" in out


def test_the_suffix_may_be_in_capitals(disasm, tmp_path):
    (tmp_path / "B.PTX").write_text(SOURCE)
    status, out, _ = disasm("B.PTX", "--kernel", "test")
    assert (status, "B.PTX:6" in out) == (0, True)
