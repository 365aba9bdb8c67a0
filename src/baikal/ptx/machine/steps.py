"""Code after allocation: a list of the machine's instructions and of labels."""

from __future__ import annotations

from dataclasses import dataclass

from baikal.ptx import ir
from baikal.ptx.machine.allocate import Home


class Label:
    """A place in the code; as an operand, its address."""

    __slots__ = ()


Field = Home | ir.Input | Label | int


@dataclass(slots=True, eq=False)
class Step:
    op: str
    fields: dict[str, Field]
    """By the names of `arch.opcodes`. Those left out keep their defaults."""
    place: ir.Place
    modifiers: ir.Modifiers = ir.PLAIN
    guard: Field | None = None
    negated: bool = False
    """Of the guard."""
    pinned: bool = False
    """Whether the code around it must stay as it is: the step is part of a jump table."""

    @property
    def leaves(self) -> bool:
        """Whether no thread goes on to the next step."""
        return self.guard is None and self.op in ("bra", "exit", "ret", "trap") and not self.modifiers["diverged"]

    @property
    def target(self) -> Label | None:
        """Where it branches to, or the return address that it sets."""
        found = self.fields.get("a")
        return found if isinstance(found, Label) else None


Code = list[Step | Label]
