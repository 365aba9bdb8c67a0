"""Assembled kernels on disk."""

import pytest

from baikal.ptx import assembler
from tests.ptx.running import assemble, text

SOURCE = text(
    "ld.global.u32 r0, [cell]; mad.lo.u32 r0, r0, 1000, 2000;"
    "ld.param.u32 r1, [n]; mad.lo.u32 result, r0, r1, %nctaid.x;",
    ".global .u32 cell;",
    ".param .u32 n",
)


def test_a_stored_kernel_is_not_assembled_again(tmp_path, monkeypatch):
    kernel = assemble(SOURCE, cache=tmp_path)
    monkeypatch.delattr(assembler, "_translate")
    assert assemble(SOURCE, cache=tmp_path) == kernel
    assert len({type(constant) for constant in kernel.constants}) == 5


def test_the_text_and_the_block_are_part_of_the_key(tmp_path):
    for source, block in (SOURCE, (32,)), (SOURCE, (4, 8)), (SOURCE.replace("1000", "1001"), (32,)):
        assert assemble(source, block=block, cache=tmp_path) == assemble(source, block=block)
    assert len([*tmp_path.iterdir()]) == 3


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data.replace(b'"code": "', b'"code": "00')])
def test_a_damaged_file_is_replaced(tmp_path, damage):
    kernel = assemble(SOURCE, cache=tmp_path)
    (file,) = tmp_path.iterdir()
    sound = file.read_bytes()
    file.write_bytes(damage(sound))
    assert assemble(SOURCE, cache=tmp_path) == kernel
    assert file.read_bytes() == sound


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    assert assemble(SOURCE, cache=tmp_path / "file" / "kernels") == assemble(SOURCE)
