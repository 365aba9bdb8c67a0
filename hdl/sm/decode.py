"""Works out from the instruction table which route an instruction takes, in how many parts, and what it writes."""

from collections.abc import Callable
from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from baikal.arch import isa
from baikal.arch.config import Config
from baikal.arch.isa import Mode, Op
from baikal.arch.modifiers import Access, Atomic, Matrices, Size, Space
from baikal.arch.opcodes import OPCODES, Opcode, Unit
from baikal.arch.units import Units
from baikal.hdl.arithmetic import matrix
from baikal.hdl.arithmetic.pipe import PIPE_B_OPS, has_matrix_unit
from baikal.hdl.lib.streams import View, delayed, flow, wire
from baikal.hdl.sm import layouts
from baikal.hdl.sm.layouts import Action, Route
from baikal.hdl.sm.side_plans import plans

_ACTIONS = {
    Op.BRA: Action.JUMP,
    Op.CALL: Action.CALL,
    Op.RET: Action.RETURN,
    Op.EXIT: Action.EXIT,
    Op.SYNC: Action.SYNC,
    Op.BAR: Action.BARRIER,
    Op.TRAP: Action.TRAP,
}


def lane_passes(config: Config) -> int:
    """The most parts of an instruction for the lanes."""
    return matrix.passes(config) if has_matrix_unit(config) else 1


class Decode(wiring.Component):
    """The instruction decoder. `o` follows `i` in the same cycle, since `coming` is looked up a cycle earlier.

    An instruction marked `join` in a diverged warp is not decoded yet: it becomes a CHOOSE, and is fetched again when
    the control unit has chosen the threads that run.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "coming": In(isa.Word),  # the word that will be on `i` in the next cycle
                "i": In(flow(layouts.fetched(config))),
                "o": Out(flow(layouts.decoded(config))),
                "spans": Out(layouts.Spans),  # of the instruction on `o`
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, out = self.i.p.word, self.o.p.instruction
        accesses = wire(m, _where(self.coming, lambda opcode: opcode.modifiers in (Access, Matrices)), "accesses")
        legal = delayed(m, self._is_legal(self.coming, accesses), "legal")
        m.d.comb += self.spans.eq(delayed(m, self._find_spans(m, self.coming, accesses), "spans"))
        looked_up = delayed(m, self._look_up(m, self.coming, accesses), "looked_up")

        with m.If(word.join & self.i.p.may_join):
            m.d.comb += [out.action.eq(Action.CHOOSE), out.route.eq(Route.CONTROL)]
        with m.Elif(~legal):
            m.d.comb += [out.action.eq(Action.ILLEGAL), out.route.eq(_control_route(word))]
        with m.Else():
            m.d.comb += out.eq(looked_up)
            m.d.comb += out.last_part.eq(Mux(word.op == Op.MMA, lane_passes(self._config) - 1, self.spans.c))
        m.d.comb += [self.o.valid.eq(self.i.valid), self.o.p.warp.eq(self.i.p.warp)]
        m.d.comb += [out.word.eq(word), out.pc.eq(self.i.p.pc)]
        return m

    def _is_legal(self, word: View, accesses: Value) -> Value:
        access, units = _access(word), self._config.units
        adds_floats = Units.FLOAT_ATOMICS in units
        return (
            _where(word, lambda opcode: opcode.needs in units)
            & ~(accesses & (access.size > Size.B128))
            & ~((word.op == Op.ATOM) & (access.size != Size.B32) & (access.size != Size.B64))
            & ~((word.op == Op.ATOM) & (access.atomic == Atomic.FADD) & ~(adds_floats & (access.size == Size.B32)))
            & ~((word.op == Op.LDM) & ((access.size < Size.B32) | (access.space != Space.SHARED)))
        )

    def _find_spans(self, m: Module, word: View, accesses: Value) -> View:
        """An opcode's row declares its groups, but those of an access depend on its size."""
        spans, access = Signal(layouts.Spans, name="coming_spans"), _access(word)
        with m.Switch(word.op):
            for op, opcode in OPCODES.items():
                further = [name for name in isa.FURTHER_SOURCES if name in opcode.fields]
                if opcode.needs in self._config.units and (opcode.groups or further):
                    with m.Case(op):
                        m.d.comb += [spans[name].eq(size - 1) for name, size in opcode.groups.items()]
                        m.d.comb += [spans[f"has_{name}"].eq(1) for name in further]
        span = wire(m, Mux(access.size == Size.B128, 3, access.size == Size.B64), "access_span")
        with m.If(accesses):
            m.d.comb += spans.d.eq(span)
            with m.If((word.op == Op.ATOM) & (access.atomic == Atomic.CAS)):
                m.d.comb += spans.c.eq((span << 1) | 1)  # twice the registers: the expected value and the new
            with m.Elif(~word.op.matches(Op.LD, Op.LDM)):
                m.d.comb += spans.c.eq(span)
        return spans

    def _look_up(self, m: Module, word: View, accesses: Value) -> View:
        """What follows from a legal opcode."""
        found = Signal(layouts.Decoded, name="found")
        m.d.comb += [
            found.awaits_translation.eq((accesses & (_access(word).space != Space.SHARED)) | (word.op == Op.FENCE)),
            found.writes_register.eq(_where(word, lambda opcode: "d" in opcode.fields) & (word.d != isa.NO_REGISTER)),
            found.writes_predicate.eq(_where(word, lambda opcode: "pd" in opcode.fields) & (word.pd != isa.TRUE)),
        ]
        with m.Switch(word.op):
            for op, action in _ACTIONS.items():
                with m.Case(op):
                    m.d.comb += [found.action.eq(action), found.route.eq(_control_route(word))]
            for route, ops in self._routes().items():
                with m.Case(*ops):
                    m.d.comb += found.route.eq(route)
        return found

    def _routes(self) -> dict[int, list[Op]]:
        """The opcodes of each route but pipe A's."""
        routes: dict[Op, int] = dict.fromkeys(PIPE_B_OPS if self._config.pipes > 1 else (), Route.PIPE_B)
        routes |= {op: Route.MEMORY for op, opcode in OPCODES.items() if opcode.unit is Unit.MEMORY}
        routes |= {op: plan.route for op, plan in plans(self._config).items()}
        return {route: [op for op in routes if routes[op] == route] for route in sorted(set(routes.values()))}


def _where(word: View, test: Callable[[Opcode], bool]) -> Value:
    return word.op.matches(*(op for op, opcode in OPCODES.items() if test(opcode)))


def _access(word: View) -> View:
    return Access(word.modifiers[: Access.as_shape().size])


def _control_route(word: View) -> Value:
    """An operand that may differ between the threads needs pipe A's collector."""
    return Mux((word.a.mode == Mode.REGISTER) | (word.a.mode == Mode.THREAD), Route.PIPE_A, Route.CONTROL)
