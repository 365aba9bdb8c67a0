"""The table of supported operators, and a node as their functions see it.

A function raises `ValueError` for a node that is wrong, and `NotImplementedError` for one that it cannot lower.
`passes/lowering.py` adds the node's name to either.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from baikal.onnx.compiler.graph import DType, Value


@dataclass(frozen=True)
class Node:
    op: str
    opset: int
    inputs: Sequence[Value | None]
    attributes: dict[str, Any]
    output_count: int
    dtype: DType
    """Of its first output, by ONNX's own inference."""

    def __getitem__(self, position: int) -> Value:
        if (value := self.optional(position)) is None:
            raise ValueError(f"its input {position} is missing")
        return value

    def optional(self, position: int) -> Value | None:
        return self.inputs[position] if position < len(self.inputs) else None

    @property
    def operands(self) -> list[Value]:
        return [self[position] for position in range(len(self.inputs))]

    def get(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)

    def numbers(self, name: str, position: int) -> list[Any]:
        """A list that older opsets give as an attribute and newer ones as a static input. Empty if it is absent."""
        value = self.optional(position)
        return value.array.ravel().tolist() if value else list(self.get(name, ()))

    def axis(self, default: int) -> int:
        """The attribute `axis`, of the first input."""
        return from_start([self.get("axis", default)], self[0].rank)[0]


Lowering = Callable[[Node], Value | Sequence[Value]]


class Operator(NamedTuple):
    lower: Lowering
    static: tuple[int, ...]
    """The inputs that decide the result's shape, and so must be constants."""


OPERATORS: dict[str, Operator] = {}


def operator(*names: str, static: tuple[int, ...] = ()) -> Callable[[Lowering], Lowering]:
    def register(lower: Lowering) -> Lowering:
        OPERATORS.update(dict.fromkeys(names, Operator(lower, static)))
        return lower

    return register


def from_start(axes: Sequence[int], rank: int) -> list[int]:
    """Axes without the negative numbers that count from the end."""
    if any(not -rank <= axis < rank for axis in axes) or len({axis % rank for axis in axes}) < len(axes):
        raise ValueError(f"the axes {list(axes)} do not fit a tensor of {rank} dimensions")
    return [axis % rank for axis in axes]
