"""What the generators share: sums with constant weights, and a pipeline that never stalls."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from amaranth import Const, Module, Mux, Signal, Value

from baikal.hdl.lib.fifo import Fifo
from baikal.hdl.slot import SlotCore

RESULTS = 16
"""The most that are in a pipeline and its queue together."""


class Term(NamedTuple):
    """`value << shift`, or its negative. The bounds of `value` keep each adder as narrow as it can be."""

    value: Any
    low: int
    high: int
    shift: int = 0
    negative: bool = False

    @classmethod
    def constant(cls, number: int) -> "Term":
        return cls(Const(number), number, number)

    @classmethod
    def within(cls, value: Value, allowed: range) -> "Term":
        return cls(value, allowed[0], allowed[-1])

    def times(self, weight: int) -> Iterator["Term"]:
        """A term for each canonical signed digit, so that no multiplier is needed."""
        shift = 0
        while weight:
            if weight & 1:
                digit = 2 - (weight & 3)
                weight -= digit
                yield self._replace(shift=shift, negative=digit < 0)
            weight, shift = weight >> 1, shift + 1


def total(m: Module, name: str, terms: Sequence[Term], registers: int) -> Term:
    """Their sum, by a tree with `registers` levels of registers and a last level of logic."""
    terms = sorted(terms, key=lambda term: term.shift)
    for level in range(registers):
        fan = next(n for n in range(1, len(terms) + 1) if n ** (registers + 1 - level) >= len(terms))
        groups = (terms[start : start + fan] for start in range(0, len(terms), fan))
        terms = [_add(m, "sync", f"{name}_{level}_{number}", group) for number, group in enumerate(groups)]
    return _add(m, "comb", name, terms, shift=0)


def _add(m: Module, domain: str, name: str, terms: Sequence[Term], shift: int | None = None) -> Term:
    shift = min(term.shift for term in terms) if shift is None else shift
    value: Any = 0
    low = high = 0
    for term in terms:
        places = term.shift - shift
        addend = term.value.shift_left(places)
        value = value - addend if term.negative else value + addend
        low += (-term.high if term.negative else term.low) << places
        high += (-term.low if term.negative else term.high) << places
    signal = Signal(range(min(low, 0), max(high, 1) + 1), name=name, reset_less=True)
    m.d[domain] += signal.eq(value)
    return Term(signal, low, high, shift)


def neuron(
    m: Module, name: str, inputs: Sequence[Term], weights: Any, bias: int, shift: int, allowed: range, cycles: int
) -> Term:
    """The weighted sum and the bias, shifted right and clipped to `allowed`, `cycles` later."""
    terms = [term for each, weight in zip(inputs, weights, strict=True) for term in each.times(int(weight))]
    exact = total(m, f"{name}_sum", [*terms, Term.constant(int(bias))], cycles - 1)
    output = Signal(allowed, name=name, reset_less=True)
    m.d.sync += output.eq(clipped(exact.value >> shift, allowed))
    return Term.within(output, allowed)


def clipped(value: Value, allowed: range) -> Value:
    return Mux(value < allowed[0], allowed[0], Mux(value > allowed[-1], allowed[-1], value))


def admit(m: Module, core: SlotCore, *, completes: Any, valid: Value, result: Value) -> None:
    """Drives the core's handshakes. A transfer is taken only while the queue has a place for one more result.

    `completes` says that the transfer on offer is an event's last, and `valid` that `result` is there. The
    queue adds one cycle.
    """
    source, sink = core.inputs[0], core.output
    m.submodules.results = results = Fifo(len(sink.tdata), RESULTS, pushes_back=False)
    promised = Signal(range(RESULTS + 1))
    m.d.sync += promised.eq(promised + (source.tvalid & source.tready & completes) - (sink.tvalid & sink.tready))
    m.d.comb += [source.tready.eq(promised != RESULTS), results.i.valid.eq(valid), results.i.p.eq(result)]
    m.d.comb += [sink.tvalid.eq(results.o.valid), sink.tdata.eq(results.o.p), sink.tlast.eq(1)]
    m.d.comb += results.o.ready.eq(sink.tready)
