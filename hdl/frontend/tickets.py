"""How the hardware sees a ticket: a slot of the dependency tracker, and which of that slot's commands is meant."""

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Value
from amaranth.lib import data
from amaranth.utils import exact_log2

from baikal.arch import commands


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """The size of the tracker. Only a proof uses any but the default."""

    queues: int = commands.QUEUES
    window: int = commands.WINDOW
    number_bits: int = commands.NUMBER_BITS

    @property
    def slots(self) -> int:
        return self.queues * self.window

    @property
    def ticket(self) -> data.StructLayout:
        """`place` and `generation` are the low and high bits of the command's number."""
        generation = self.number_bits - exact_log2(self.window)
        return data.StructLayout({"place": range(self.window), "generation": generation, "queue": range(self.queues)})


SLOTS = Geometry().slots
Ticket = Geometry().ticket


def slot_of(ticket: Any) -> Value:
    return Cat(ticket.place, ticket.queue)


def number_of(ticket: Any) -> Value:
    return Cat(ticket.place, ticket.generation)
