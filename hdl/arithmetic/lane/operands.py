"""A lane's first registers, and what several of its units want to know about the operands."""

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Module

from baikal.hdl.arithmetic.floats import FRACTION_BITS, classify
from baikal.hdl.arithmetic.gates import only_if
from baikal.hdl.arithmetic.timing import Staged, Stages, Timeline


@dataclass(frozen=True)
class Operand:
    word: Staged
    """From cycle 1."""
    kind: Staged
    """From cycle 1: what the word is as an f32."""
    flushed: Staged
    """From cycle 2: the word after `ftz`."""


@dataclass(frozen=True)
class Operands:
    a: Operand
    b: Operand
    c: Operand
    pa: Staged
    pb: Staged


def receive(m: Module, control: Timeline, ports: Any) -> Operands:
    s = Stages(m, "operands")

    def operand(name: str) -> Operand:
        word = s.register(1, name, getattr(ports, name))
        kind = s.register(1, f"{name}_kind", classify(getattr(ports, name)))
        fraction = only_if(~(control[1].ftz & kind[1].tiny), word[1][:FRACTION_BITS])
        return Operand(word, kind, s.register(2, f"{name}_flushed", Cat(fraction, word[1][FRACTION_BITS:])))

    a, b, c = map(operand, "abc")
    return Operands(a, b, c, s.register(1, "pa", ports.pa), s.register(1, "pb", ports.pb))
