"""Programs, as `baikal run` inspects them and as `baikal disasm` finds their PTX."""

import struct

from baikal.cli.disasm import read_modules
from baikal.cuda import binary
from baikal.errors import BaikalError
from tests.fuzz import mutations
from tests.fuzz.files import file_with
from tests.fuzz.targets import fatbin

mutate = mutations.damaged


def elf_file(sections):
    """With nothing but the sections, by name."""
    names = b"\0" + b"".join(name + b"\0" for name in (*sections, b".shstrtab"))
    table, body = bytes(64), b""
    for name, contents in {**sections, b".shstrtab": names}.items():
        table += struct.pack("<II16xQQ24x", names.index(b"\0" + name + b"\0") + 1, 1, 64 + len(body), len(contents))
        body += contents + bytes(-len(contents) % 8)
    count = len(table) // 64
    return struct.pack("<40sQ10xHHH", b"\x7fELF\x02\x01\x01", 64 + len(body), 64, count, count - 1) + body + table


def example(chance):
    sections = {
        b".dynamic": struct.pack("<6Q", 1, 1, chance.choice([15, 29]), 11, 1, chance.choice([1, 16, 16, 32])),
        b".dynstr": b"\0libc.so.6\0/opt\0libcudart.so.13\0libcudart.so.11.0\0",
        b".rodata": chance.choice([b"text\0", b"cuGetExportTable\0"]),
        b".nv_fatbin": fatbin.example(chance),
        b"__nv_relfatbin": fatbin.example(chance),
    }
    return elf_file({name: contents for name, contents in sections.items() if chance.random() < 0.8})


def accepts(data):
    with file_with(data) as path:
        try:
            binary.read(path).check()
            return bool(read_modules(path))
        except BaikalError as error:
            assert str(error)
            return False
