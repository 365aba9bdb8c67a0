"""Who may use a channel next."""

from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class RoundRobin(wiring.Component):
    """Passes ownership among the masters that ask for it, so that none waits for more than one turn of each other.

    `owner` is a register, so no `ready` waits for the choice. A turn ends with `done`, or when the owner does not ask;
    the next master that asks has it in the following cycle, and if there is none it stays where it is.
    """

    def __init__(self, masters: int) -> None:
        super().__init__({"requests": In(masters), "done": In(1), "owner": Out(range(masters))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        masters = len(self.requests)
        for owner in range(masters):
            with m.If((self.owner == owner) & (self.done | ~self.requests[owner])):
                # The nearest is assigned last, and wins.
                for distance in reversed(range(1, masters)):
                    other = (owner + distance) % masters
                    with m.If(self.requests[other]):
                        m.d.sync += self.owner.eq(other)
        return m
