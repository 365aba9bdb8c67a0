"""The one crossbar: from banks to lanes for a load, from lanes to banks for a store, between lanes for a shuffle."""

from typing import Any

from amaranth import Cat, Module, Mux
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.modifiers import Size
from baikal.hdl.memory.parts import register, select
from baikal.hdl.streams import delayed, wire


class Format(data.Struct):
    """A load `extracts` a part of a word and extends it. A store repeats its part all over the word."""

    size: 2
    extracts: 1
    signed: 1


class Outlet(wiring.Component):
    """One output of the crossbar. `o` follows `inputs` and `source` by two cycles, and `byte` and `format` by one."""

    def __init__(self, lanes: int) -> None:
        super().__init__(
            {
                "inputs": In(32).array(lanes),
                "source": In(range(lanes)),
                "byte": In(2),
                "format": In(Format),
                "o": Out(32),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word = delayed(m, select(self.source, self.inputs), "word")
        size, extracts = self.format.size, self.format.extracts
        octets = [word.word_select(n, 8) for n in range(4)]
        top = self.byte | (size == Size.B16)
        fill = wire(m, self.format.signed & select(top, [octet[7] for octet in octets]), "fill").replicate(8)
        byte_sized, word_sized = size == Size.B8, size[1]
        result = register(32, "result")
        m.d.sync += result.eq(
            Cat(
                select(self.byte, octets),
                Mux(byte_sized, Mux(extracts, fill, octets[0]), Mux(self.byte[1], octets[3], octets[1])),
                Mux(word_sized, octets[2], Mux(extracts, fill, octets[0])),
                Mux(word_sized, octets[3], Mux(extracts, fill, Mux(byte_sized, octets[0], octets[1]))),
            )
        )
        m.d.comb += self.o.eq(result)
        return m
