"""The C header that goes with the Verilog: the register map, and what the constant registers hold."""

from collections.abc import Iterator

from baikal.arch import registers
from baikal.arch.config import Config
from baikal.arch.faults import Cause
from baikal.arch.registers import Register


def c_header(config: Config, build_hash: int) -> str:
    identity = registers.identity(config, build_hash)
    sections = [
        [f"/* The registers of Baikal ({config}), as byte offsets. Written by `baikal verilog`."],
        ["   The bus is 32 bits wide; a wider register takes consecutive words, the lowest first. */"],
        ["#ifndef BAIKAL_H", "#define BAIKAL_H", ""],
        [_define("REGISTER_SPACE_BYTES", registers.SPACE_BYTES), ""],
        *([*_register(register, identity.get(register)), ""] for register in registers.REGISTERS),
        ["/* The values of FAULT_CAUSE. */", *(_define(f"CAUSE_{cause.name}", cause.value) for cause in Cause), ""],
        ["#endif", ""],
    ]
    return "\n".join(line for section in sections for line in section)


def _register(register: Register, value: int | None) -> Iterator[str]:
    yield f"/* {register.doc} ({register.bits} bits; {register.access.value}) */"
    yield _define(register.name, register.offset)
    for name, flag in register.flags.__members__.items() if register.flags else ():
        yield _define(f"{register.name}_{name}", flag.value)
    if value is not None and register.bits <= 64:
        yield _define(f"{register.name}_VALUE", value)


def _define(name: str, value: int) -> str:
    return f"#define BAIKAL_{name} {value:#x}{'ull' if value >> 32 else 'u'}"
