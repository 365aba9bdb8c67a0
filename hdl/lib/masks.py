"""Sets of warps or threads as bit masks, and choosing values by them."""

from collections.abc import Sequence
from enum import IntFlag
from typing import Any

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.utils import ceil_log2, exact_log2

from baikal.hdl.lib.streams import wire


def only(index: Any, width: int, when: Any = 1) -> Value:
    """The set that holds just `index`, or is empty unless `when`."""
    return (Value.cast(when) << index)[:width]


def lowest(mask: Any) -> Value:
    """The set that holds just the lowest member of `mask`."""
    return mask & (-mask)[: len(mask)]


def several(mask: Any) -> Value:
    """Whether `mask` has two members or more. Folded in halves again and again, any two come to lie on each other."""
    meetings = []
    while len(mask) > 1:
        low, high = mask[: len(mask) // 2], mask[len(mask) // 2 :]
        meetings.append((low & high).any())
        mask = low | high
    return Cat(meetings).any()


def index_of(single: Any) -> Value:
    """The member of a set of one."""
    width = len(single)
    columns = (sum(1 << n for n in range(width) if n >> bit & 1) for bit in range(ceil_log2(width)))
    return Cat((single & Const(column, width)).any() for column in columns)


def select(index: Any, values: Sequence[Any]) -> Value:
    """`values[index]` as a tree, which maps to fewer LUTs than a `case` does. The values number a power of two."""
    level = [Value.cast(value) for value in values]
    for bit in Value.cast(index):
        if len(level) > 1:
            level = [Mux(bit, odd, even) for even, odd in zip(level[::2], level[1::2], strict=True)]
    return level[0]


def first_of(m: Module, mask: Any, values: Sequence[Any], name: str) -> Value:
    """The value of the lowest member of `mask`. Each four choose for themselves, which is shallower than an index."""
    while len(values) >= 4:
        count, fours = len(values), [mask[n : n + 4] for n in range(0, len(values), 4)]
        indices = [
            wire(m, Mux(four[0], 0, Mux(four[1], 1, Mux(four[2], 2, 3))), f"{name}_{n}_of_{count}")
            for n, four in enumerate(fours)
        ]
        values = [select(index, values[4 * n : 4 * n + 4]) for n, index in enumerate(indices)]
        mask = wire(m, Cat(four.any() for four in fours), f"{name}_of_{count}")
    return select(~mask[0], values)


def flag(flags: Value, member: IntFlag) -> Value:
    return flags[exact_log2(member)]
