"""Bytecode to the engine's records, many instructions at a time.

The hardware trusts its assembler, and what it does with a malformed instruction is not defined. The model refuses one
as illegal, and can say why.
"""

import functools
from collections.abc import Iterator

import numpy as np
from amaranth.lib import data

from baikal.arch import isa
from baikal.arch.encoding import Instruction
from baikal.arch.isa import Mode, Op
from baikal.arch.modifiers import MAX_SCALE, Atomic, Size, Space
from baikal.arch.opcodes import OPCODES
from baikal.arch.units import Units
from baikal.sim.model.engine.state import ACCESS, FULL, INSTRUCTION, take

_WORD = dict(data.Layout.cast(isa.Word))
_OPERAND = dict(data.Layout.cast(isa.Operand))
_PREDICATE = dict(data.Layout.cast(isa.Predicate))
_OPTIONAL = ("d", "pd", "a", "b", "c", "pa", "pb")
_ALL_UNITS = ~Units(0)


def decode(code: bytes | memoryview, registers: int, units: Units = _ALL_UNITS) -> np.recarray:
    """The instructions of a kernel whose threads have so many registers, on a device with these units."""
    fields = _fields(code)
    program = _records(fields)
    flawed = (wrong for wrong, _ in _flaws(fields, program, registers, units))
    program.op[functools.reduce(np.logical_or, flawed)] = Op.ILLEGAL
    return program


def explain(word: bytes | memoryview, registers: int, units: Units = _ALL_UNITS) -> str:
    """Why `decode` finds an instruction illegal."""
    fields = _fields(word)
    return next(reason for wrong, reason in _flaws(fields, _records(fields), registers, units) if wrong[0])


def _fields(code: bytes | memoryview) -> dict[str, np.ndarray]:
    low, high = np.frombuffer(code, "<u8").reshape(-1, 2).T
    fields = {}
    for name, field in _WORD.items():
        bits = high >> field.offset - 64 if field.offset >= 64 else low >> field.offset | high << 64 - field.offset
        fields[name] = (bits & (1 << field.width) - 1).astype(np.int64)
    return fields


def _part(bits: np.ndarray, field: data.Field) -> np.ndarray:
    return bits >> field.offset & (1 << field.width) - 1


def _is_access(program: np.recarray) -> np.ndarray:
    return (program.op >= Op.LD) & (program.op <= Op.ATOM) | (program.op == Op.LDM)


def _value_registers(program: np.recarray) -> np.ndarray:
    return np.where(_is_access(program), np.maximum(1, (1 << take(program.modifiers, ACCESS.size)) // 4), 1)


@functools.cache
def _group_sizes(name: str) -> np.ndarray:
    """For each opcode, how many registers the table gives this field."""
    ops = range(1 << _WORD["op"].width)
    return np.array([OPCODES[Op(op)].groups.get(name, 1) if op in OPCODES else 1 for op in ops])


def _records(fields: dict[str, np.ndarray]) -> np.recarray:
    program = np.recarray(len(fields["op"]), INSTRUCTION)
    for name in ("op", "join", "modifiers", "immediate", "d", "pd"):
        program[name] = fields[name]
    for name in "abc":
        program[name] = _part(fields[name], _OPERAND["index"])
        program[f"{name}_mode"] = _part(fields[name], _OPERAND["mode"])
    for name in ("guard", "pa", "pb"):
        program[name] = _part(fields[name], _PREDICATE["index"])
        program[f"{name}_flip"] = _part(fields[name], _PREDICATE["negate"]) * FULL
    program.written = np.where(
        program.d == isa.NO_REGISTER, 0, _value_registers(program) * _group_sizes("d")[program.op]
    )
    return program


@functools.cache
def _unused() -> dict[str, tuple[np.ndarray, int]]:
    """For each field, the opcodes that leave it out, and what it must then hold."""
    defaults = _fields(Instruction(Op.EXIT).encode())
    ops = range(1 << _WORD["op"].width)
    return {
        name: (np.array([op in OPCODES and name not in OPCODES[Op(op)].fields for op in ops]), defaults[name][0])
        for name in _OPTIONAL
    }


def _flaws(
    fields: dict[str, np.ndarray], program: np.recarray, registers: int, units: Units
) -> Iterator[tuple[np.ndarray, str]]:
    op, modifiers = fields["op"], fields["modifiers"]
    yield ~np.isin(op, list(OPCODES), kind="table"), "its opcode is unknown"
    for known, row in OPCODES.items():
        if row.needs not in units:
            yield op == known, f"it needs the unit {row.needs.name}, which the device lacks"
    for name, (unused, default) in _unused().items():
        yield unused[op] & (fields[name] != default), f"it sets `{name}`, which its opcode does not use"

    size, atomic = take(modifiers, ACCESS.size), take(modifiers, ACCESS.atomic)
    yield _is_access(program) & (size > Size.B128), "its size is unknown"
    yield _is_access(program) & (take(modifiers, ACCESS.scale) > MAX_SCALE), f"its scale is over {MAX_SCALE}"
    yield (op == Op.ATOM) & ((size < Size.B32) | (size > Size.B64) | (atomic > max(Atomic))), "no such atomic exists"
    adds_floats = (op == Op.ATOM) & (atomic == Atomic.FADD)
    yield adds_floats & (size != Size.B32), "no such atomic exists"
    yield adds_floats & (Units.FLOAT_ATOMICS not in units), "it needs the unit FLOAT_ATOMICS, which the device lacks"
    in_shared = take(modifiers, ACCESS.space) == Space.SHARED
    yield (op == Op.LDM) & ((size < Size.B32) | ~in_shared), "it loads no whole matrices from shared memory"

    group = _value_registers(program)
    beyond = f"it names a register beyond the kernel's {registers}"
    yield (program.written > 0) & (program.d + program.written > registers), beyond
    yield (program.written > 0) & (program.d & program.written - 1 != 0), "its destination registers are not aligned"
    for name in "abc":
        mode, index = program[f"{name}_mode"], program[name]
        size = _group_sizes(name)[op]
        count = size * group * np.where((op == Op.ATOM) & (atomic == Atomic.CAS), 2, 1) if name == "c" else size
        yield np.isin(mode, (Mode.REGISTER, Mode.CONSTANT)) & (index % size != 0), f"`{name}` is not aligned"
        yield (size > 1) & (mode > Mode.IMMEDIATE), f"`{name}` is a group, and cannot have that mode"
        yield (mode == Mode.REGISTER) & (index + count > registers), beyond
        yield mode > (Mode.SPECIAL if name == "a" else Mode.THREAD), f"`{name}` cannot have that mode"
        yield (mode == Mode.THREAD) & (index > max(isa.ThreadIndex)), f"`{name}` is an unknown thread index"
    for name, shift in isa.FURTHER_SOURCES.items():
        size, index = _group_sizes(name)[op], program.immediate >> shift & 0xFF
        yield (size > 1) & (index + size > registers), beyond
        yield index % size != 0, f"`{name}` is not aligned"
    yield (program.a_mode == Mode.SPECIAL) & (program.a > max(isa.Special)), "`a` is an unknown special value"
    yield (program.c_mode == Mode.REGISTER) & (program.c % group != 0), "its source registers are not aligned"
