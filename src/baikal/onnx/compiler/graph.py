"""The compiler's form of a model: a dataflow graph of values, each made by one primitive, with a fixed shape."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baikal.onnx.errors import dimensions, printable

Shape = tuple[int, ...]
Array = NDArray[Any]
DType = np.dtype[Any]

BOOL, U8, S8, S32, S64, F16, F32, F64 = (np.dtype(code) for code in ("?", "u1", "i1", "i4", "i8", "f2", "f4", "f8"))
VIEWS = ("Reshape", "Transpose", "Slice", "Expand")
"""The primitives that only renumber the elements of one input."""


@dataclass(eq=False, repr=False)
class Value:
    """A tensor, with the primitive that makes it. Lowering uses those of `primitives.py`, and passes add a few."""

    op: str
    inputs: tuple[Value, ...]
    shape: Shape
    dtype: DType
    options: SimpleNamespace = field(default_factory=SimpleNamespace)
    name: str = ""
    """That of the model's node which it stems from. It reaches messages and listings, but never generated code."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.op == "Constant"

    @property
    def array(self) -> Array:
        """The elements of a constant."""
        return self.options.array

    @property
    def scalar(self) -> Any:
        """The number that all its elements are, if it is such a constant; else None."""
        if not self.is_constant or not self.size:
            return None
        bits = self.array.view(f"u{self.array.itemsize}") if self.dtype.kind == "f" else self.array  # -0.0 is not 0.0
        first = bits.flat[0]
        is_uniform = self.size == 1 or (bits.flat[-1] == first and (bits == first).all())
        return self.array.flat[0].item() if is_uniform else None


@dataclass(frozen=True)
class Window:
    """How a convolution or a pool slides over the axes after batch and channel. Each field has a number an axis."""

    sizes: Shape = ()
    strides: Shape = ()
    dilations: Shape = ()
    before: Shape = ()
    after: Shape = ()
    """The padding, as the model states it."""
    outputs: Shape = ()

    @property
    def reach(self) -> Shape:
        """The positions from the first window's start to the last one's end."""
        steps = zip(self.outputs, self.strides, self.sizes, self.dilations)
        return tuple((outputs - 1) * stride + (size - 1) * dilation + 1 for outputs, stride, size, dilation in steps)

    def __repr__(self) -> str:
        return f"{dimensions(self.sizes)}/{dimensions(self.strides)}" if self.sizes else "none"


@dataclass
class Graph:
    """Whatever the outputs do not depend on is not part of it, so no pass has to remove dead values."""

    inputs: list[Value]
    outputs: list[Value]

    def values(self) -> list[Value]:
        """Each after its inputs."""
        return _ancestry(self.outputs, lambda _: True)

    def readers(self) -> dict[Value, list[Value]]:
        found = defaultdict(list)
        for value in self.values():
            for each in value.inputs:
                found[each].append(value)
        return found

    def rewrite(self, rule: Callable[[Value], Value | None]) -> None:
        """Replaces each value by what `rule` returns for it, if anything. Its inputs have been replaced by then."""
        replaced: dict[Value, Value] = {}
        for value in self.values():
            value.inputs = tuple(replaced.get(each, each) for each in value.inputs)
            if new := rule(value):
                replaced[value] = new
                name_new_values([new], value.name)

    def numbers(self) -> dict[Value, str]:
        """What listings call the values."""
        return {value: f"%{n}" for n, value in enumerate(each for each in self.values() if each.scalar is None)}

    def __str__(self) -> str:
        numbers = self.numbers()
        return "\n".join(describe(value, numbers) for value in numbers)


def describe(value: Value, numbers: dict[Value, str]) -> str:
    """For example `%7: float32 1x64 = Add(%5, 0.5)  # layer1.add`."""
    words = [numbers.get(each) or f"{each.scalar:g}" for each in value.inputs]
    for key, option in vars(value.options).items():
        if option is not None and not isinstance(option, np.ndarray):
            words.append(f"{key}={option}")
    text = f"{numbers[value]}: {value.dtype} {dimensions(value.shape)} = {value.op}({', '.join(words)})"
    return f"{text}  # {printable(value.name)}" if value.name else text


def name_new_values(results: Iterable[Value], name: str) -> None:
    for value in _ancestry(results, lambda each: not each.name):
        value.name = name


def _ancestry(ends: Iterable[Value], follow: Callable[[Value], bool]) -> list[Value]:
    """In depth-first order, without recursion: a model may be thousands of nodes deep."""
    order, seen = [], set()
    pending = [(value, False) for value in reversed(list(ends))]
    while pending:
        value, is_ready = pending.pop()
        if is_ready:
            order.append(value)
        elif value not in seen and follow(value):
            seen.add(value)
            pending += [(value, True), *((each, False) for each in reversed(value.inputs))]
    return order
