"""Values that know their place in a pipeline which never stalls.

Cycles count from 0, in which the operands are at the pipe's ports. `x[n]` is `x` as cycle `n` sees it, so a line of
logic shows its cycle at every use, and a value that is needed later than it is made gets its registers unasked.
"""

from collections.abc import Sequence
from typing import Any

from amaranth import Module, Signal, Value

LATENCY = 10


class Staged:
    """A signal that is valid in one cycle, and its copies in the following ones."""

    def __init__(self, m: Module, signal: Any, cycle: int, name: str) -> None:
        self._m, self._name, self.cycle = m, name, cycle
        self._copies = [signal]

    def __getitem__(self, cycle: int) -> Any:
        if cycle < self.cycle:
            raise IndexError(f"{self._name} is needed in cycle {cycle} but not ready until cycle {self.cycle}")
        while (latest := self.cycle + len(self._copies) - 1) < cycle:
            previous = self._copies[-1]
            copy = Signal(previous.shape(), name=f"{self._name}_{latest + 1}", reset_less=True, src_loc_at=1)
            self._m.d.sync += copy.eq(previous)
            self._copies.append(copy)
        # A chain must not become a shift register, which takes a LUT a bit. Flip-flops are plentiful.
        links: list[Any] = [Value.cast(copy) for copy in self._copies[:-2]]
        for link in links:
            link.attrs["shreg_extract"] = "no"
        return self._copies[cycle - self.cycle]


class Stages:
    """Makes the wires and pipeline registers of one unit, in a submodule of `parent` that is called `name`."""

    def __init__(self, parent: Module, name: str) -> None:
        self.m = parent.submodules[name] = Module()

    def wire(self, name: str, value: Any, shape: Any = None) -> Any:
        signal = Signal(value.shape() if shape is None else shape, name=name, src_loc_at=1)
        self.m.d.comb += signal.eq(value)
        return signal

    def stage(self, cycle: int, name: str, value: Any) -> Staged:
        """Names a `value` that is already valid in `cycle`, such as a DSP block's result."""
        return Staged(self.m, self.wire(name, value), cycle, name)

    def register(self, cycle: int, name: str, value: Any, shape: Any = None) -> Staged:
        """Makes `value`, computed in the cycle before, available from `cycle` on."""
        shape = value.shape() if shape is None else shape
        signal = Signal(shape, name=f"{name}_{cycle}", reset_less=True, src_loc_at=1)
        self.m.d.sync += signal.eq(value)
        return Staged(self.m, signal, cycle, name)


Timeline = Sequence[Any]
"""A decoded instruction in each cycle of its life."""
