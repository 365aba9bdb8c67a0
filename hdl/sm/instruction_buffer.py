"""The two decoded instructions of each warp, and how one part of either is put together for the operand stages."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch import isa
from baikal.arch.config import Config
from baikal.arch.isa import Mode
from baikal.hdl.interfaces import ENTRY_BITS
from baikal.hdl.lib.ram import Ram
from baikal.hdl.lib.streams import View, delayed, flow, wire
from baikal.hdl.sm import layouts
from baikal.hdl.sm.layouts import OPERANDS, PART_BITS, Route
from baikal.hdl.sm.side_plans import plans
from baikal.hdl.sm.side_scheduler import FIELDS, PortRead


class _Urgent(data.Struct):
    """The fields that are needed in the cycle of issue, or early in the next. They lie in LUT RAM."""

    a: isa.Operand
    b: isa.Operand
    c: isa.Operand
    d: 8
    e: 8
    f: 8
    guard: isa.Predicate
    pa: isa.Predicate
    pb: isa.Predicate
    route: layouts.ROUTE_BITS
    action: layouts.Action
    awaits_translation: 1
    writes_register: 1
    writes_predicate: 1
    entry: ENTRY_BITS


class _Patient(data.Struct):
    """The rest, which may come from block RAM."""

    immediate: 32
    modifiers: isa.MODIFIER_BITS
    op: isa.Op
    pd: 4
    upper_pc: isa.PC_BITS - 1


_URGENT_IN_WORD = ("d", "guard", "pa", "pb")
_URGENT_DECODED = ("route", "action", "awaits_translation", "writes_register", "writes_predicate")
_PATIENT_IN_WORD = ("immediate", "modifiers", "op", "pd")


class InstructionBuffer(wiring.Component):
    """Has the part that its inputs name on `o` a cycle later, with its register numbers turned into rows."""

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "i": In(flow(layouts.decoded(config))),
                "entry": In(ENTRY_BITS),
                "launch": In(flow(layouts.launch(config))),
                "warp": In(range(config.all_warps)),
                "odd": In(1),  # which of its two instructions
                "part": In(PART_BITS),
                "last": In(1),
                "on_b": In(1),  # if either pipe could have it
                "reads": In(PortRead).array(len(OPERANDS)),
                "o": Out(layouts.issued(config)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config = self._config
        urgent, patient = self._store(m)
        homes = Ram(m, "homes", layouts.home(config), config.all_warps)
        homes.write(self.launch.valid, self.launch.p.warp, Cat(self.launch.p.first_row, self.launch.p.kernel))
        home = homes.peek(self.warp)

        issued = Signal(self.o.shape())
        instruction = issued.instruction
        m.d.comb += [instruction[name].eq(urgent[name]) for name in _URGENT_DECODED]
        m.d.comb += [instruction.word[name].eq(urgent[name]) for name in _URGENT_IN_WORD]
        with m.If((urgent.route == Route.PIPE_B) & ~self.on_b):
            m.d.comb += instruction.route.eq(Route.PIPE_A)
        for place, port in enumerate(OPERANDS):
            index = self._operand(m, urgent, place, instruction.word[port])
            if port == "c":  # Part `n` of a wide store reads register `c + n`. The group is aligned, so an OR adds.
                index |= Mux(urgent.route == Route.MEMORY, self.part, 0)
            m.d.comb += issued.source_rows[port].eq(home.first_row + index)
        m.d.comb += [
            instruction.pc.eq(self.odd),
            issued.tag.warp.eq(self.warp),
            issued.tag.entry.eq(urgent.entry),
            issued.kernel.eq(home.kernel),
            issued.part.eq(self.part),
            issued.last.eq(self.last),
            issued.destination_row.eq(home.first_row + urgent.d),
            self.o.eq(delayed(m, issued, "issued")),
            self.o.instruction.pc[1:].eq(patient.upper_pc),
            *(self.o.instruction.word[name].eq(patient[name]) for name in _PATIENT_IN_WORD),
        ]
        return m

    def _store(self, m: Module) -> tuple[View, View]:
        """Returns the named instruction's urgent fields, and the others of the one that was named a cycle ago."""
        decoded, word = self.i.p.instruction, self.i.p.instruction.word
        urgent, patient = Signal(_Urgent, name="new_urgent"), Signal(_Patient, name="new_patient")
        m.d.comb += [
            *(urgent[name].eq(word[name]) for name in (*OPERANDS, *_URGENT_IN_WORD)),
            *(urgent[name].eq(word.immediate[first:]) for name, first in isa.FURTHER_SOURCES.items()),
            *(urgent[name].eq(decoded[name]) for name in _URGENT_DECODED),
            urgent.entry.eq(self.entry),
            *(patient[name].eq(word[name]) for name in _PATIENT_IN_WORD),
            patient.upper_pc.eq(decoded.pc[1:]),
        ]
        rams = []
        for name, fields in (("urgent", urgent), ("patient", patient)):
            rams.append(Ram(m, name, fields.shape(), 2 * self._config.all_warps))
            rams[-1].write(self.i.valid, Cat(decoded.pc[0], self.i.p.warp), fields)
        return rams[0].peek(Cat(self.odd, self.warp)), rams[1].read(Cat(self.odd, self.warp))

    def _operand(self, m: Module, stored: View, place: int, target: View) -> Any:
        """Makes `target` the one word that this read port carries, and returns its number if it is a register."""
        port, read = OPERANDS[place], self.reads[place]
        operand = wire(m, stored[port], f"{port}_field")
        borrowed = {slot[place].field for plan in plans(self._config).values() for slot in plan.slots} - {port}
        for field in sorted(borrowed):
            further = Cat(stored[field], Const(Mode.REGISTER, Mode)) if field not in OPERANDS else stored[field]
            with m.If(read.rotation == (FIELDS.index(field) - place) % len(FIELDS)):
                m.d.comb += operand.eq(further)
        m.d.comb += target.eq(operand)
        with m.If(operand.mode == Mode.CONSTANT):
            m.d.comb += target.index.eq(operand.index | read.member)
        with m.Elif((operand.mode == Mode.IMMEDIATE) & read.below_last):
            m.d.comb += target.eq(0)
        return operand.index | read.member
