"""Sets of warps or threads as bit masks."""

from typing import Any

from amaranth import Cat, Const, Value
from amaranth.utils import ceil_log2


def only(index: Any, width: int, when: Any = 1) -> Value:
    """The set that holds just `index`, or is empty unless `when`."""
    return (Value.cast(when) << index)[:width]


def lowest(mask: Any) -> Value:
    """The set that holds just the lowest member of `mask`."""
    return mask & (-mask)[: len(mask)]


def index_of(single: Any) -> Value:
    """The member of a set of one."""
    width = len(single)
    columns = (sum(1 << n for n in range(width) if n >> bit & 1) for bit in range(ceil_log2(width)))
    return Cat((single & Const(column, width)).any() for column in columns)
