"""Assembles a few lines of PTX and runs them on the model, a thread for each row of operands."""

import re
from dataclasses import dataclass

import numpy as np

from baikal import ptx
from baikal.arch.config import DEFAULT_PRESET, PRESETS, WARP_SIZE
from baikal.sim import model

CONFIG = PRESETS[DEFAULT_PRESET]
BLOCK = 128
PREDICATE = "pred"


@dataclass(frozen=True)
class Outcome:
    results: list[np.ndarray]
    warp_instructions: float
    """For each warp."""


def evaluate(body, inputs, results, *, declarations="", heap=None, block=BLOCK, **options):
    """In `body`, `$i0`... are the columns of `inputs`, `$o0`... the results, which start as 0, and `row` the thread.

    A result is given by its NumPy type, or as `PREDICATE`. An input of bools is a predicate.
    """
    heap, rows = heap or model.Heap(64 << 20), len(inputs[0])
    outputs = [np.zeros(rows, bool if kind == PREDICATE else kind) for kind in results]
    columns = {f"i{k}": column for k, column in enumerate(inputs)} | {f"o{k}": x for k, x in enumerate(outputs)}
    before = after = ""
    for name, column in columns.items():
        bits, predicate = 8 * column.itemsize, column.dtype == bool
        place = f"ld.param.u64 place, [{name}_column]; mad.wide.u32 place, row, {column.itemsize}, place;"
        before += f".reg .{'pred' if predicate else f'b{bits}'} {name}; {place}"
        if predicate:
            before += f"ld.global.u8 flag, [place]; setp.ne.u32 {name}, flag, 0;\n"
            store = f"selp.u32 flag, 1, 0, {name}; st.global.u8 [place], flag;"
        else:
            before += f"ld.global.b{bits} {name}, [place];\n"
            store = f"st.global.b{bits} [place], {name};"
        after += f"{place} {store}\n" * (name[0] == "o")
    body = re.sub(r"\$([io]\d)", r"\1", body)
    text = f"""
        .version 9.0
        .target sm_87
        .address_size 64
        {declarations}
        .entry test({", ".join(f".param .u64 {name}_column" for name in columns)})
        {{
            .reg .b32 row, flag;
            .reg .b64 place;
            mov.u32 row, %ctaid.x;
            mov.u32 flag, %tid.x;
            mad.lo.u32 row, row, {min(block, rows)}, flag;
            {before} {{ {body} }} {after}
            ret;
        }}
    """
    shape = (min(block, rows), 1, 1)
    kernel = ptx.assemble(ptx.link([ptx.Source("test.ptx", text)]), "test", CONFIG, shape)
    pointers = [heap.allocate(np.ascontiguousarray(column)) for column in columns.values()]
    run = model.run(kernel, heap, pointers, grid=rows // shape[0], block=shape, **options)
    found = [heap.view(pointer, x.dtype, rows).copy() for pointer, x in zip(pointers[len(inputs) :], outputs)]
    return Outcome(found, run.warp_instructions / -(-rows // WARP_SIZE))


def instruction(name, inputs, result):
    """The results of one instruction that takes every column."""
    return evaluate(f"{name} $o0, {', '.join(f'$i{k}' for k in range(len(inputs)))};", inputs, [result]).results[0]


def assert_same(name, inputs, found, expected):
    wrong = np.flatnonzero(found != expected)
    cases = (
        f"{' '.join(f'{int(x[k]):x}' for x in inputs)}: {int(found[k]):x}, not {int(expected[k]):x}" for k in wrong[:4]
    )
    assert not len(wrong), f"{name} is wrong in {len(wrong)} of {len(found)} cases: " + "; ".join(cases)
