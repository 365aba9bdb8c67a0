"""Reads the values of a model, and says what is wrong with them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from baikal.arch.slots import CoreError

BIAS_BITS = 24


def signed(bits: int) -> range:
    return range(-(1 << bits - 1), 1 << bits - 1)


def fields(name: str, value: Any, *keys: str) -> list[Any]:
    """The values of an object that has just these keys."""
    if not isinstance(value, dict):
        raise CoreError(f"{name} must be an object with the keys {', '.join(keys)}")
    if missing := [key for key in keys if key not in value]:
        raise CoreError(f"{name} lacks {missing[0]!r}")
    if unknown := [key for key in value if key not in keys]:
        raise CoreError(f"{name} has the unknown key {unknown[0]!r}; its keys are {', '.join(keys)}")
    return [value[key] for key in keys]


def integer(name: str, value: Any, allowed: range | tuple[int, ...]) -> int:
    if type(value) is not int or value not in allowed:
        choices = f"{allowed[0]} to {allowed[-1]}" if isinstance(allowed, range) else " or ".join(map(str, allowed))
        raise CoreError(f"{name} must be a whole number, {choices}; got {value!r}")
    return value


def items(name: str, value: Any, count: int | range) -> list[Any]:
    allowed = range(count, count + 1) if isinstance(count, int) else count
    if not isinstance(value, list) or len(value) not in allowed:
        wanted = count if isinstance(count, int) else f"{count[0]} to {count[-1]}"
        raise CoreError(f"{name} must be a list of {wanted}; got {len(value) if isinstance(value, list) else value!r}")
    return value


def array(name: str, value: Any, shape: Sequence[int], allowed: range) -> Any:
    if not shape:
        return integer(name, value, allowed)
    rows = enumerate(items(name, value, shape[0]))
    return np.array([array(f"{name}[{n}]", row, shape[1:], allowed) for n, row in rows], np.int64)
