"""Assembles a few lines of PTX and runs them on the model, a thread for each row of operands."""

import re
from dataclasses import dataclass

import numpy as np

from baikal.arch.config import WARP_SIZE
from tests.ptx.running import model

BLOCK = 128
PREDICATE = "pred"


@dataclass(frozen=True)
class Outcome:
    results: list[np.ndarray]
    warp_instructions: float
    """For each warp."""


def evaluate(body, inputs, results, *, declarations="", device=None, block=BLOCK):
    """In `body`, `$i0`... are the columns of `inputs`, `$o0`... the results, which start as 0, and `row` the thread.

    A result is given by its NumPy type, or as `PREDICATE`. An input of bools is a predicate.
    """
    rows = table(inputs, results)
    block = min(block, len(rows))
    kernel = (device or model()).load_ptx(program(body, rows.dtype, declarations, block))["test"]
    counters = kernel(rows, grid=len(rows) // block, block=block)
    found = [rows[f"o{k}"].copy() for k in range(len(results))]
    return Outcome(found, counters.warp_instructions / -(-len(rows) // WARP_SIZE))


def table(inputs, results):
    """A record for each thread, which starts with its results."""
    columns = {f"o{k}": np.zeros(1, bool if kind == PREDICATE else kind) for k, kind in enumerate(results)}
    columns |= {f"i{k}": column for k, column in enumerate(inputs)}
    rows = np.zeros(len(inputs[0]), np.dtype([(name, column.dtype) for name, column in columns.items()], align=True))
    for name, column in columns.items():
        rows[name] = column
    return rows


def program(body, record, declarations, block):
    """A kernel `test` that takes a table. `place` points to the thread's record."""
    before = after = ""
    for name, (dtype, offset) in record.fields.items():
        bits, place = 8 * dtype.itemsize, f"[place+{offset}]"
        if dtype.kind == "b":
            before += f".reg .pred {name}; ld.global.u8 flag, {place}; setp.ne.u32 {name}, flag, 0;\n"
            store = f"selp.u32 flag, 1, 0, {name}; st.global.u8 {place}, flag;\n"
        else:
            before += f".reg .b{bits} {name}; ld.global.b{bits} {name}, {place};\n"
            store = f"st.global.b{bits} {place}, {name};\n"
        after += store * (name[0] == "o")
    body = re.sub(r"\$([io]\d)", r"\1", body)
    return f"""
        .version 9.0
        .target sm_87
        .address_size 64
        {declarations}
        .entry test(.param .u64 rows)
        {{
            .reg .b32 row, flag;
            .reg .b64 place;
            mov.u32 row, %ctaid.x;
            mov.u32 flag, %tid.x;
            mad.lo.u32 row, row, {block}, flag;
            ld.param.u64 place, [rows];
            mad.wide.u32 place, row, {record.itemsize}, place;
            {before} {{ {body} }} {after}
            ret;
        }}
    """


def instruction(name, inputs, result):
    """The results of one instruction that takes every column."""
    return evaluate(f"{name} $o0, {', '.join(f'$i{k}' for k in range(len(inputs)))};", inputs, [result]).results[0]


def assert_same(name, inputs, found, expected):
    wrong = np.flatnonzero(found != expected)
    cases = (
        f"{' '.join(f'{int(x[k]):x}' for x in inputs)}: {int(found[k]):x}, not {int(expected[k]):x}" for k in wrong[:4]
    )
    assert not len(wrong), f"{name} is wrong in {len(wrong)} of {len(found)} cases: " + "; ".join(cases)
