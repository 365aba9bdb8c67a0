"""The first stage of the load/store unit: decode and address generation.

    cycle 0   decode; the data of a store, an atomic or a shuffle goes to the operand buffer
          1   each lane adds up its address (`address.py`)
          2   each lane finds its space, and checks its alignment and the shared range
          3   the beat enters the shared or the global queue, and its addresses go to the coalescer

An instruction with several registers of data comes in as many parts. Only the last part goes on.
"""

from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.config import Config
from baikal.arch.isa import Op
from baikal.arch.modifiers import Access, Exchange, Fence, Matrices, Size, Space
from baikal.hdl.interfaces import memory_pipe, room_delay
from baikal.hdl.lib.checks import check
from baikal.hdl.lib.masks import first_of
from baikal.hdl.lib.streams import View, delayed, flow, register, wire
from baikal.hdl.memory import address, layouts, matrices
from baikal.hdl.memory.address import Address
from baikal.hdl.memory.geometry import OFFSET_BITS, SECTOR_BITS, Geometry
from baikal.hdl.memory.layouts import COUNT_BITS, Kind, size_mask
from baikal.hdl.memory.room import ROOM_LATENCY, check_latency

_KINDS = {Op.LD: Kind.LOAD, Op.ST: Kind.STORE, Op.ATOM: Kind.ATOMIC, Op.SHFL: Kind.SHUFFLE, Op.FENCE: Kind.FENCE}


def has_operands(kind: Value) -> Value:
    """Whether an instruction takes an entry of the operand buffer."""
    return Cat(kind == each for each in (Kind.STORE, Kind.ATOMIC, Kind.SHUFFLE)).any()


def operand_margin(config: Config) -> int:
    """The entries of the operand buffer that are kept free for instructions on their way. Each takes `beats` cycles."""
    in_between = (ROOM_LATENCY + room_delay(config)) // config.beats
    arriving = 1  # has begun, and is not counted before its last beat
    just_issued = 1  # in the last cycle that had room
    return arriving + in_between + just_issued


class _Decoded(NamedTuple):
    command: View
    """For the banks."""
    access: View
    """For translation."""


class AddressStage(wiring.Component):
    """Takes a beat from the SM in every cycle, and never stalls.

    The queue is chosen by the instruction, not by the addresses, so all its beats take the same one. Shared accesses
    and shuffles take the shared queue. Global, local and generic accesses and fences take the global queue.
    """

    LATENCY = Address.LATENCY + 1
    """From `i` to the queues. Their margin is derived from it, and an assertion holds the stage to it."""

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        super().__init__(
            {
                "i": In(memory_pipe(geometry.config).members["request"].signature),
                "operands": Out(flow(layouts.operand_write(geometry))),
                "freed": In(2),  # strobes, shared and global: an instruction is done with its operands
                "operand_room": Out(1),  # level
                "to_shared": Out(flow(layouts.queued(geometry))),
                "to_global": Out(flow(layouts.queued(geometry))),
                "lookup": Out(flow(layouts.lookup(geometry))),
                "shared_fault": Out(1),  # strobe: `lookup` is a shared access that has faulted
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        decoded = self._decode(m)
        self._keep_operands(m, decoded.command)
        entering = wire(m, self.i.valid & self.i.p.last_part, "entering")
        sorting = delayed(m, entering, "sorting", Address.LATENCY, reset=True)
        leaving = delayed(m, sorting, "leaving", reset=True)

        lanes = self._form_addresses(m, decoded)
        command = delayed(m, decoded.command, "command", Address.LATENCY)
        access = delayed(m, decoded.access, "access", Address.LATENCY)
        lookup = register(layouts.lookup(self._geometry), "lookup")
        places = register(self.to_shared.p.places.shape(), "places")
        addressing = Mux(command.kind == Kind.SHUFFLE, 0, command.mask)
        faults = wire(m, addressing & Cat(lane.faulty for lane in lanes), "faults")
        in_device = command.mask & Cat(lane.place.in_device for lane in lanes)
        with m.If(sorting):
            m.d.sync += [
                places.eq(Cat(lane.place for lane in lanes)),
                lookup.addresses.eq(Cat(lane.address for lane in lanes)),
                lookup.mask.eq(in_device | faults),
                lookup.local.eq(Cat(lane.local for lane in lanes)),
                lookup.faulty.eq(faults),
                lookup.access.eq(access),
            ]
        numbers = [Const(lane, self._geometry.bank_bits) for lane in range(len(lanes))]
        m.d.comb += [self.lookup.p.eq(lookup), self.lookup.p.first.eq(first_of(m, lookup.mask, numbers, "first"))]
        self._send(m, leaving, delayed(m, command, "leaving_command"), places)
        check_latency(m, entering, self.to_shared.valid | self.to_global.valid, self.LATENCY, "the address stage")
        return m

    def _decode(self, m: Module) -> _Decoded:
        geometry, request, instruction = self._geometry, self.i.p, self.i.p.instruction
        modifiers = self._modifiers(Access)
        command = Signal(layouts.command(geometry), name="decoded_command")
        access = Signal(layouts.access(geometry), name="decoded_access")
        kind = Signal(Kind)
        with m.Switch(instruction.op):
            for op, its_kind in _KINDS.items():
                with m.Case(op):
                    m.d.comb += kind.eq(its_kind)
            if geometry.loads_matrices:
                with m.Case(Op.LDM):
                    m.d.comb += kind.eq(Kind.MATRICES)
        addressed = wire(m, (kind != Kind.SHUFFLE) & (kind != Kind.FENCE), "addressed")
        is_global = wire(m, Mux(addressed, modifiers.space != Space.SHARED, kind == Kind.FENCE), "is_global")
        for target in (command, access):
            m.d.comb += [
                target.kind.eq(kind),
                target.size.eq(Mux(addressed, modifiers.size, Size.B32)),
                target.beat.eq(request.beat),
                target.last.eq(request.beat == geometry.config.beats - 1),
                target.is_global.eq(is_global),
            ]
        m.d.comb += [
            command.signed.eq(modifiers.signed),
            command.atomic.eq(modifiers.atomic),
            command.acquire.eq(self._modifiers(Fence).acquire),
            command.mask.eq(Mux(kind == Kind.FENCE, 0, instruction.mask.word_select(request.beat, geometry.lanes))),
            command.writes.eq(instruction.writes),
            command.destination.row.eq(instruction.row),
            command.destination.tag.eq(instruction.tag),
            access.space.eq(modifiers.space),
            access.volatile.eq(Mux(kind == Kind.ATOMIC, instruction.writes, addressed & modifiers.volatile)),
            access.warp.eq(instruction.tag.warp),
            access.pc.eq(instruction.pc),
            access.kernel.eq(instruction.kernel),
            access.priority.eq(instruction.priority),
            access.local_sectors.eq(instruction.local_bytes[SECTOR_BITS:]),
            access.local_line.eq(instruction.local_base[OFFSET_BITS:]),
        ]
        if geometry.loads_matrices:
            with m.If(kind == Kind.MATRICES):
                self._decode_matrices(m, command, access)
        return _Decoded(command, access)

    def _decode_matrices(self, m: Module, command: View, access: View) -> None:
        """The lanes are those that name a row. Beats that have none pass the banks without any effect."""
        request, instruction, modifiers = self.i.p, self.i.p.instruction, self._modifiers(Matrices)
        rows = wire(m, matrices.row_threads(modifiers.size) >> (request.beat << self._geometry.bank_bits), "rows")
        m.d.comb += [
            access.size.eq(Size.B128),
            command.transposed.eq(modifiers.transposed),
            command.mask.eq(Mux(instruction.mask.any(), rows, 0)),
            command.writes.eq(instruction.writes & rows[0]),
            command.last.eq(~rows[self._geometry.lanes :][:1].any()),
        ]

    def _modifiers(self, layout: type[data.Struct]) -> View:
        return layout(self.i.p.instruction.modifiers[: layout.as_shape().size])

    def _keep_operands(self, m: Module, command: View) -> None:
        """Puts an instruction's data into the operand buffer, so that the queues need not be wide enough for it.

        Each queue has a ring of entries there, which it frees in order.
        """
        request, entries = self.i.p, self._geometry.operand_entries
        keeps = wire(m, self.i.valid & has_operands(command.kind), "keeps")
        next_entries, has_room = [], []
        for is_global, queue in enumerate(("shared", "global")):
            taken = Signal(range(2 * entries), name=f"{queue}_taken")
            freed = Signal.like(taken, name=f"{queue}_freed")
            held = wire(m, (taken - freed)[: len(taken)], f"{queue}_held")
            with m.If(keeps & request.last_part & command.last & (command.is_global == is_global)):
                m.d.sync += taken.eq(taken + 1)
                check(m, held < entries, f"the {queue} queue's operands have overflowed their ring")
            with m.If(self.freed[is_global]):
                m.d.sync += freed.eq(freed + 1)
                check(m, held != 0, f"the {queue} queue has freed operands that it did not hold")
            next_entries.append(taken[:-1])
            has_room.append(held < entries - operand_margin(self._geometry.config))
        entry = wire(m, Mux(command.is_global, next_entries[1], next_entries[0]), "operand_entry")
        m.d.comb += [
            self.operand_room.eq(Cat(has_room).all()),
            command.operands.eq(entry),
            self.operands.valid.eq(keeps),
            self.operands.p.words.eq(request.c),
            self.operands.p.address.eq(Cat(request.part, request.beat, entry, command.is_global)),
        ]

    def _form_addresses(self, m: Module, decoded: _Decoded) -> list[Address]:
        geometry, request, instruction = self._geometry, self.i.p, self.i.p.instruction
        formula = Signal(address.formula(geometry))
        spaces = Signal(address.spaces(geometry))
        m.d.comb += [
            formula.scale.eq(self._modifiers(Access).scale),
            formula.factor.eq(1 << self._modifiers(Access).scale),
            formula.immediate.eq(instruction.immediate),
            formula.shuffle.eq(self._modifiers(Exchange).mode),
            formula.beat.eq(request.beat),
            spaces.shuffles.eq(decoded.command.kind == Kind.SHUFFLE),
            spaces.generic.eq(decoded.access.space == Space.GENERIC),
            spaces.all_shared.eq(decoded.access.space == Space.SHARED),
            spaces.all_local.eq(decoded.access.space == Space.LOCAL),
            spaces.shared_line.eq(instruction.shared_base[OFFSET_BITS:]),
            spaces.shared_bytes.eq(instruction.shared_bytes),
            spaces.size_mask.eq(size_mask(decoded.access.size)),
            spaces.beat.eq(request.beat),
        ]
        later_spaces = delayed(m, spaces, "later_spaces", Address.LATENCY)
        lanes = [Address(geometry, number) for number in range(geometry.lanes)]
        for number, lane in enumerate(lanes):
            m.submodules[f"lane{number}"] = lane
            m.d.comb += [lane.a.eq(request.a[number]), lane.b.eq(request.b[number])]
            m.d.comb += [lane.formula.eq(formula), lane.spaces.eq(later_spaces)]
        return lanes

    def _send(self, m: Module, valid: Value, command: View, places: View) -> None:
        """Sends a beat to its queue, and a global one to the coalescer too.

        A shared beat goes to the coalescer only if it has faulted, because the translator reports all faults. That
        beat and the rest of its instruction are then `spoiled`: they pass the banks without any lanes.
        """
        lookup = self.lookup.p
        spoiled_before = Signal()
        epoch = Signal(COUNT_BITS)
        new_epoch = Signal()
        spoiled = wire(m, spoiled_before | (~command.is_global & lookup.faulty.any()), "spoiled")
        mixed = wire(m, command.is_global & (command.mask & ~lookup.mask).any(), "mixed")
        with m.If(valid):
            m.d.sync += [spoiled_before.eq(spoiled & ~command.last), epoch.eq(epoch + mixed)]
            m.d.sync += new_epoch.eq(mixed | (new_epoch & command.is_global))

        beat = Signal(layouts.queued(self._geometry))
        m.d.comb += [beat.places.eq(places), beat.command.eq(command)]
        m.d.comb += [beat.mixed.eq(mixed), beat.epoch.eq(epoch), beat.new_epoch.eq(new_epoch)]
        with m.If(spoiled):
            m.d.comb += [beat.command.mask.eq(0), beat.command.writes.eq(0)]
        for is_global, queue in enumerate((self.to_shared, self.to_global)):
            m.d.comb += [queue.valid.eq(valid & (command.is_global == is_global)), queue.p.eq(beat)]
        first_fault = spoiled & ~spoiled_before
        m.d.comb += self.lookup.valid.eq(valid & (command.is_global | first_fault))
        m.d.comb += self.shared_fault.eq(self.lookup.valid & ~lookup.access.is_global)
