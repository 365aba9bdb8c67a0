"""A DSP block with its adders: AMD's DSP48E2 for synthesis, and the same arithmetic in plain logic everywhere else.

A bare product needs none of this, since `x * y` becomes a DSP. But Yosys uses neither the adders, the registers nor the
cascade of this family's blocks. Names follow AMD's UG579.

    a --[operands]--+
                    (+)--+
    d --[operands]--+    (x)--[product]--+
    b --[operands]-------+               |
    c, carry, subtract, w_on --[addend]--(z +/- (product + w + carry))--[result]--> p, cascade_out
    cascade_in --------------------------+

Each bracket is as many registers as the `Form` says. Make a block with `dsp(...)`.
"""

import enum
from dataclasses import dataclass
from typing import Any

from amaranth import Cat, ClockSignal, Const, Instance, Module, Mux, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from baikal.hdl.lib.replicas import replicated
from baikal.hdl.lib.streams import delayed

A_BITS, B_BITS, P_BITS = 27, 18, 48
CASCADE_SHIFT = 17


class Z(enum.IntEnum):
    """The term that is never subtracted. The numbers are those of OPMODE."""

    ZERO = 0
    CASCADE = 1
    P = 2
    C = 3
    SHIFTED_CASCADE = 5
    """`cascade_in >> 17`, for products that are wider than one block."""


class W(enum.IntEnum):
    """One more term, which counts while `w_on` is high."""

    ZERO = 0
    P = 1
    CONSTANT = 2
    C = 3


@dataclass(frozen=True, kw_only=True)
class Form:
    """What a block computes, and where its registers are."""

    multiplies: bool = True
    """If not, `a` has 48 bits, there is no `b`, and `a + c` stands for the product."""
    pre_adds: bool = False
    z: Z = Z.ZERO
    w: W = W.ZERO
    constant: int = 0
    fields: int = 1
    """Without a multiplier the adder may be cut into 2 or 4. `carry` goes into the lowest field."""
    operand_registers: int = 1
    """0, 1 or 2. With `pre_adds`, the second lies behind the pre-adder."""
    product_registers: int = 1
    """0 or 1, and only if it `multiplies`."""
    addend_registers: int = 1
    result_registers: int = 1

    def __post_init__(self) -> None:
        single = {self.product_registers, self.addend_registers, self.result_registers}
        if self.operand_registers not in (0, 1, 2) or not single <= {0, 1}:
            raise ValueError(f"a DSP block has up to two registers for its operands, and one elsewhere: {self}")
        if self.fields not in ((1,) if self.multiplies else (1, 2, 4)) or (self.pre_adds and not self.multiplies):
            raise ValueError(f"only a multiplier has a pre-adder, and only an adder has 2 or 4 fields: {self}")
        if (self.z == Z.P or self.w == W.P) and not self.result_registers:
            raise ValueError(f"a DSP block that adds its own result needs the result's register: {self}")

    @property
    def label(self) -> str:
        """For its module's name: the terms that it adds, then its counts of registers, as in `ab_cascade_r1101`."""
        first = ("adb" if self.pre_adds else "ab") if self.multiplies else f"sum{self.fields}"
        w = f"{self.constant % (1 << P_BITS):x}" if self.w == W.CONSTANT else self.w.name
        terms = [name for name in (self.z.name, f"w{w}" if self.w else "ZERO") if name != "ZERO"]
        registers = self.operand_registers, self.product_registers, self.addend_registers, self.result_registers
        return "_".join([first, *terms, "r" + "".join(map(str, registers))])


def dsp(**form: Any) -> Any:
    """A `Dsp` of the `Form` with these fields."""
    return replicated(Dsp, Form(**form))


class Dsp(wiring.Component):
    """Sums wrap around at 48 bits, or at the width of a field. No register has a reset."""

    def __init__(self, form: Form) -> None:
        self._form = form
        members = {
            "a": In(signed(A_BITS if form.multiplies else P_BITS)),
            **({"b": In(signed(B_BITS))} if form.multiplies else {}),
            **({"d": In(signed(A_BITS))} if form.pre_adds else {}),
            "c": In(signed(P_BITS)),
            "carry": In(1),
            "subtract": In(1),
            "w_on": In(1, init=1),
            "cascade_in": In(signed(P_BITS)),
            "cascade_out": Out(signed(P_BITS)),  # `p` again. It may feed one `cascade_in`, and nothing else
            "p": Out(signed(P_BITS)),
        }
        super().__init__(members)

    def elaborate(self, platform: Any) -> Module:
        m, form = Module(), self._form

        def held(name: str, value: Any, registers: int) -> Any:
            return delayed(m, value, f"{name}_held", registers)

        c, carry, subtract, w_on = (
            held(name, getattr(self, name), form.addend_registers) for name in ("c", "carry", "subtract", "w_on")
        )
        if form.pre_adds:
            before = min(1, form.operand_registers)
            total = (held("a", self.a, before) + held("d", self.d, before))[:A_BITS].as_signed()
            a = held("ad", total, form.operand_registers - before)
        else:
            a = held("a", self.a, form.operand_registers)
        if form.multiplies:
            terms = [held("m", a * held("b", self.b, form.operand_registers), form.product_registers)]
        else:
            terms = [a, c]
        if form.w != W.ZERO:
            w = {W.P: self.p, W.CONSTANT: Const(form.constant, signed(P_BITS + 1)), W.C: c}[form.w]
            terms.append(Mux(w_on, w, 0))
        cascades = {Z.CASCADE: self.cascade_in, Z.SHIFTED_CASCADE: self.cascade_in.shift_right(CASCADE_SHIFT)}
        z = {Z.ZERO: Const(0), Z.P: self.p, Z.C: c, **cascades}[form.z]

        width, fields = P_BITS // form.fields, []
        for place in range(0, P_BITS, width):
            base, *rest = (term.bit_select(place, width) if form.fields > 1 else term for term in (_wide(z), *terms))
            total = sum(rest[1:], rest[0] if place else rest[0] + carry)
            fields.append(Mux(subtract, base - total, base + total)[:width])
        m.d.comb += [self.p.eq(held("p", Cat(fields), form.result_registers)), self.cascade_out.eq(self.p)]
        return m

    def primitive(self) -> Module:
        """The same as a DSP48E2. The emitter writes it beside what `elaborate` gives."""
        m, form = Module(), self._form
        a_registers = min(1, form.operand_registers) if form.pre_adds else form.operand_registers
        b_registers = form.operand_registers
        parameters = {
            **dict.fromkeys(("AREG", "ACASCREG"), a_registers),
            **dict.fromkeys(("BREG", "BCASCREG"), b_registers),
            **dict.fromkeys(("CREG", "CARRYINREG", "ALUMODEREG", "OPMODEREG"), form.addend_registers),
            **dict.fromkeys(("INMODEREG", "CARRYINSELREG"), 0),
            "DREG": a_registers if form.pre_adds else 0,
            "ADREG": b_registers - a_registers,
            "MREG": form.product_registers if form.multiplies else 0,
            "PREG": form.result_registers,
            "AMULTSEL": "AD" if form.pre_adds else "A",
            "USE_MULT": "MULTIPLY" if form.multiplies else "NONE",
            "USE_SIMD": {1: "ONE48", 2: "TWO24", 4: "FOUR12"}[form.fields],
            "RND": Const(form.constant % (1 << P_BITS), P_BITS),
        }
        x_and_y = Const(0b0101 if form.multiplies else 0b1111, 4)
        w = Cat(self.w_on if form.w >> bit & 1 else Const(0, 1) for bit in range(2))
        inputs = {
            "CLK": ClockSignal(),
            "A": Cat(self.a, self.a[-1].replicate(3)) if form.multiplies else self.a[B_BITS:],
            "B": self.b.as_unsigned() if form.multiplies else self.a[:B_BITS],
            "C": self.c.as_unsigned(),
            "D": self.d.as_unsigned() if form.pre_adds else Const(0, A_BITS),
            "CARRYIN": self.carry,
            "ALUMODE": Cat(self.subtract.replicate(2), Const(0, 2)),
            "OPMODE": Cat(x_and_y, Const(int(form.z), 3), w),
            "INMODE": Const(0b00100 if form.pre_adds else 0, 5),
            "PCIN": self.cascade_in.as_unsigned() if form.z in (Z.CASCADE, Z.SHIFTED_CASCADE) else Const(0, P_BITS),
            **{pin: Const(0, bits) for pin, bits in _UNUSED.items()},
            **{f"CE{name}": Const(1, 1) for name in _ENABLES},
            **{f"RST{name}": Const(0, 1) for name in _RESETS},
        }
        m.submodules.block = Instance(
            "DSP48E2",
            *(("p", name, value) for name, value in parameters.items()),
            *(("i", pin, value) for pin, value in inputs.items()),
            ("o", "P", self.p),
            ("o", "PCOUT", self.cascade_out),
        )
        return m


_UNUSED = {"ACIN": 30, "BCIN": B_BITS, "CARRYCASCIN": 1, "CARRYINSEL": 3, "MULTSIGNIN": 1}
_ENABLES = ("A1", "A2", "AD", "ALUMODE", "B1", "B2", "C", "CARRYIN", "CTRL", "D", "INMODE", "M", "P")
_RESETS = ("A", "ALLCARRYIN", "ALUMODE", "B", "C", "CTRL", "D", "INMODE", "M", "P")


def _wide(value: Any) -> Any:
    """A signed `value` in 48 bits."""
    return (value | Const(0, signed(P_BITS)))[:P_BITS]
