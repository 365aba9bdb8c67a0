"""Takes requests from the SM: puts their data aside, forms their addresses, and finds which space each lane is in.

Three stages, which never stall. An instruction goes on when its last part comes. Shared accesses and shuffles are
`near`, and pass whatever waits for device memory; all else is `far`.
"""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from baikal.arch import window
from baikal.arch.isa import Op
from baikal.arch.modifiers import Access, Exchange, Fence, Shuffle, Size, Space
from baikal.hdl.interfaces import ROOM_DELAY, SHARED_BITS, memory_pipe
from baikal.hdl.memory import layouts
from baikal.hdl.memory.layouts import COUNT_BITS, OFFSET_BITS, Geometry, Kind, size_mask
from baikal.hdl.memory.parts import register
from baikal.hdl.streams import delayed, flow, wire

APERTURE_BITS = exact_log2(window.APERTURE_BYTES)
_MAX_SCALE = 4
_MULTIPLIER_BITS = 26
_KINDS = {Op.LD: Kind.LOAD, Op.ST: Kind.STORE, Op.ATOM: Kind.ATOMIC, Op.SHFL: Kind.SHUFFLE, Op.FENCE: Kind.FENCE}


def has_operands(kind: Any) -> Any:
    return Cat(kind == each for each in (Kind.STORE, Kind.ATOMIC, Kind.SHUFFLE)).any()


class Intake(wiring.Component):
    LATENCY = 3

    def __init__(self, geometry: Geometry) -> None:
        self._geometry = geometry
        super().__init__(
            {
                "i": In(memory_pipe(geometry.config).members["request"].signature),
                "operands": Out(flow(layouts.operand_write(geometry))),
                "freed": In(2),  # strobes, near and far: an instruction is done with its operands
                "room": Out(1),  # level: for operands
                "o": Out(flow(layouts.queued(geometry))),
                "lookup": Out(flow(layouts.lookup(geometry))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        command, access = self._decode(m)
        self._keep_operands(m, command)
        entering = wire(m, self.i.valid & self.i.p.last_part, "entering")
        adding = delayed(m, entering, "adding", reset=True)
        sorting = delayed(m, adding, "sorting", reset=True)
        sorted_ = delayed(m, sorting, "sorted", reset=True)

        addresses = self._add(m, entering, adding)
        sources = [delayed(m, self._source(m, lane), f"source{lane}", 2) for lane in range(self._geometry.lanes)]
        command, access = delayed(m, command, "command", 2), delayed(m, access, "access", 2)
        lookup = register(layouts.lookup(self._geometry), "lookup")
        places = register(self.o.p.places.shape(), "places")
        with m.If(sorting):
            m.d.sync += lookup.access.eq(access)
        self._sort(m, sorting, command, access, addresses, sources, lookup, places)
        self._send(m, sorted_, delayed(m, command, "sorted_command"), lookup, places)
        return m

    def _decode(self, m: Module) -> tuple[Any, Any]:
        geometry, request = self._geometry, self.i.p
        instruction, modifiers = request.instruction, self._modifiers(Access)
        command = Signal(layouts.command(geometry), name="decoded_command")
        access = Signal(layouts.access(geometry), name="decoded_access")
        kind = Signal(Kind)
        with m.Switch(instruction.op):
            for op, its_kind in _KINDS.items():
                with m.Case(op):
                    m.d.comb += kind.eq(its_kind)
        addressed = wire(m, (kind != Kind.SHUFFLE) & (kind != Kind.FENCE), "addressed")
        far = wire(m, Mux(addressed, modifiers.space != Space.SHARED, kind == Kind.FENCE), "far")
        for target in (command, access):
            m.d.comb += [
                target.kind.eq(kind),
                target.size.eq(Mux(addressed, modifiers.size, Size.B32)),
                target.beat.eq(request.beat),
                target.last.eq(request.beat == geometry.config.beats - 1),
                target.far.eq(far),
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
            access.volatile.eq(modifiers.volatile),
            access.warp.eq(instruction.tag.warp),
            access.pc.eq(instruction.pc),
            access.kernel.eq(instruction.kernel),
            access.priority.eq(instruction.priority),
            access.local_pieces.eq(instruction.local_bytes[layouts.PIECE_BITS :]),
            access.local_line.eq(instruction.local_base[OFFSET_BITS:]),
        ]
        return command, access

    def _modifiers(self, layout: type[data.Struct]) -> Any:
        return layout(self.i.p.instruction.modifiers[: layout.as_shape().size])

    def _keep_operands(self, m: Module, command: Any) -> None:
        """Each queue has a ring of slots, and an instruction with data takes one."""
        request, slots = self.i.p, self._geometry.operand_slots
        keeps = wire(m, self.i.valid & has_operands(command.kind), "keeps")
        on_their_way = (ROOM_DELAY + 1) // self._geometry.config.beats + 2
        next_slots, roomy = [], []
        for far, name in enumerate(("near", "far")):
            taken, freed = (Signal(range(2 * slots), name=f"{name}_{count}") for count in ("taken", "freed"))
            with m.If(keeps & request.last_part & command.last & (command.far == far)):
                m.d.sync += taken.eq(taken + 1)
            with m.If(self.freed[far]):
                m.d.sync += freed.eq(freed + 1)
            next_slots.append(taken[:-1])
            roomy.append((taken - freed)[: len(taken)] < slots - on_their_way)
        slot = wire(m, Mux(command.far, next_slots[1], next_slots[0]), "slot")
        m.d.comb += [
            self.room.eq(Cat(roomy).all()),
            command.operands.eq(slot),
            self.operands.valid.eq(keeps),
            self.operands.p.words.eq(request.c),
            self.operands.p.address.eq(Cat(request.part, request.beat, slot, command.far)),
        ]

    def _add(self, m: Module, entering: Any, adding: Any) -> list[Any]:
        """A multiplier does most of the shift, which would take two LUTs a bit."""
        request, scale = self.i.p, self._modifiers(Access).scale
        factor = wire(m, (1 << scale)[: _MAX_SCALE + 1], "factor")
        addresses = []
        for lane in range(self._geometry.lanes):
            index, base, address = (register(32, f"{name}{lane}") for name in ("index", "base", "address"))
            top = register(32 - _MULTIPLIER_BITS, f"top{lane}")
            with m.If(entering):
                m.d.sync += index.eq(request.a[lane][:_MULTIPLIER_BITS] * factor)
                m.d.sync += top.eq(request.a[lane][_MULTIPLIER_BITS:] << scale)
                m.d.sync += base.eq(request.b[lane] + request.instruction.immediate)
            with m.If(adding):
                m.d.sync += address.eq(base + (index | top << _MULTIPLIER_BITS))
            addresses.append(address)
        return addresses

    def _source(self, m: Module, lane: int) -> Any:
        """The thread that this lane reads in a shuffle."""
        thread, mode = self._thread(lane, self.i.p.beat), self._modifiers(Exchange).mode
        distance = self.i.p.a[lane][: len(thread)]
        # Counting down from a thread is counting up from its complement.
        flip = (mode == Shuffle.UP).replicate(len(thread))
        moved = wire(m, (thread ^ flip) + distance, f"moved{lane}")
        return Mux(
            mode.matches(Shuffle.UP, Shuffle.DOWN),
            Mux(moved[-1], thread, moved[:-1] ^ flip),
            distance ^ Mux(mode == Shuffle.BFLY, thread, 0),
        )

    def _thread(self, lane: int, beat: Any) -> Any:
        return Cat(Const(lane, self._geometry.bank_bits), beat)

    def _sort(
        self,
        m: Module,
        sorting: Any,
        command: Any,
        access: Any,
        addresses: list[Any],
        sources: list[Any],
        lookup: Any,
        places: Any,
    ) -> None:
        shared_line = delayed(m, self.i.p.instruction.shared_base[OFFSET_BITS:], "shared_line", 2)
        shared_bytes = delayed(m, self.i.p.instruction.shared_bytes, "shared_bytes", 2)
        low_bits = wire(m, size_mask(command.size), "low_bits")
        shuffles = wire(m, command.kind == Kind.SHUFFLE, "shuffles")
        generic = wire(m, access.space == Space.GENERIC, "generic")
        all_shared, all_local = (
            wire(m, access.space == s, f"all_{s.name.lower()}") for s in (Space.SHARED, Space.LOCAL)
        )
        mask = wire(m, Mux(shuffles, 0, command.mask), "addressing")
        in_device, locals_, faulty = [], [], []
        for lane, address in enumerate(addresses):
            aperture = address[APERTURE_BITS:]
            shared = wire(m, all_shared | generic & (aperture == window.SHARED_BASE >> APERTURE_BITS), f"shared{lane}")
            local = wire(m, all_local | generic & (aperture == window.LOCAL_BASE >> APERTURE_BITS), f"local{lane}")
            beyond = (
                ((address[:SHARED_BITS] | low_bits) >= shared_bytes)
                | address[SHARED_BITS:APERTURE_BITS].any()
                | all_shared & aperture.any()
            )
            in_device.append(~shared)
            locals_.append(local)
            faulty.append((address & low_bits).any() | shared & beyond)

            # Local memory is interleaved, a piece of each thread in turn.
            interleaved = Cat(address[: layouts.PIECE_BITS], self._thread(lane, command.beat))
            offset = Mux(shuffles, sources[lane] << 2, Mux(local, interleaved, address))
            line = Mux(shuffles, 0, address[OFFSET_BITS:SHARED_BITS] + shared_line)
            with m.If(sorting):
                m.d.sync += [
                    lookup.addresses[lane].eq(address),
                    places[lane].offset.eq(offset),
                    places[lane].line.eq(line),
                    places[lane].in_device.eq(command.far & ~shared),
                ]
        faults = wire(m, Cat(faulty) & mask, "faults")
        with m.If(sorting):
            m.d.sync += [lookup.mask.eq(Cat(in_device) & mask | faults), lookup.local.eq(Cat(locals_))]
            m.d.sync += lookup.faulty.eq(faults)

    def _send(self, m: Module, valid: Any, command: Any, lookup: Any, places: Any) -> None:
        """A near beat is looked up only to report its fault. The rest of its instruction then does nothing."""
        out = self.o.p
        spoiled_before, epoch = Signal(), Signal(COUNT_BITS)
        spoiled = wire(m, spoiled_before | ~command.far & lookup.faulty.any(), "spoiled")
        mixed = wire(m, command.far & (command.mask & ~lookup.mask).any(), "mixed")
        with m.If(valid):
            m.d.sync += [spoiled_before.eq(spoiled & ~command.last), epoch.eq(epoch + mixed)]
        m.d.comb += [self.o.valid.eq(valid), out.places.eq(places), out.mixed.eq(mixed), out.epoch.eq(epoch)]
        m.d.comb += out.command.eq(command)
        with m.If(spoiled):
            m.d.comb += [out.command.mask.eq(0), out.command.writes.eq(0)]
        m.d.comb += [self.lookup.valid.eq(valid & (command.far | spoiled & ~spoiled_before)), self.lookup.p.eq(lookup)]
