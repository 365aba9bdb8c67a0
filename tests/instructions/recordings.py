"""The recordings in `golden/` as arrays, for tests that judge a definition without running a program."""

import functools
from pathlib import Path

import numpy as np

from tests.instructions.families import FAMILIES

HERE = Path(__file__).parent


def recorded(family, name):
    """The input columns and the result columns of a form, as arrays of int64."""
    form, records = _forms(family)[name], _records(family)

    def columns(record, types):
        layout = np.dtype([("", f"<u{column.size}", (form.table.rows,)) for column in types])
        return [column.astype(np.int64) for column in np.frombuffer(records[record], layout).item()]

    return columns(f"in:{form.table.name}", form.table.columns), columns(f"out:{name}", form.results)


def names(family):
    return list(_forms(family))


@functools.cache
def _forms(family):
    return {form.name: form for form in FAMILIES[family]()}


@functools.cache
def _records(family):
    rest, items = (HERE / "golden" / f"{family}.bin").read_bytes().removeprefix(b"PTXFORM1"), []
    while rest:
        end = 4 + int.from_bytes(rest[:4], "little")
        items.append(rest[4:end])
        rest = rest[end:]
    return dict(zip(map(bytes.decode, items[::2]), items[1::2]))
