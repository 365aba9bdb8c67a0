"""A core with two unlike inputs, which stalls them and leaves gaps between its results at random."""

from amaranth import Cat, Module, Signal

from baikal.arch.slots import Port
from baikal.hdl.slot import SlotCore


class Mixer(SlotCore):
    """Five bytes make a key. The wide input is folded to three 40-bit parts; each result is a part XOR the key."""

    def __init__(self):
        super().__init__([Port(8, beats=5), Port(200)], Port(40, beats=3))

    def elaborate(self, platform):
        m = Module()
        (narrow, wide), output = self.inputs, self.output
        noise, key, parts, sent = Signal(15, init=1), Signal(40), Signal(120), Signal(2)
        m.d.sync += noise.eq(Cat(noise[14] ^ noise[13], noise))
        m.d.comb += output.tdata.eq(parts ^ key)
        with m.FSM():
            with m.State("KEY"):
                m.d.comb += narrow.tready.eq(noise[0] | noise[5])
                with m.If(narrow.tvalid & narrow.tready):
                    m.d.sync += key.eq(Cat(key[8:], narrow.tdata))
                    with m.If(narrow.tlast):
                        m.next = "PARTS"
            with m.State("PARTS"):
                m.d.comb += wide.tready.eq(noise[0])
                with m.If(wide.tvalid & wide.tready):
                    m.d.sync += [parts.eq(wide.tdata[:120] ^ wide.tdata[120:]), sent.eq(0)]
                    m.next = "SEND"
            with m.State("SEND"):
                with m.If(output.tvalid & output.tready):
                    m.d.sync += [parts.eq(parts[40:]), sent.eq(sent + 1), output.tvalid.eq(noise[0] & (sent != 2))]
                    with m.If(sent == 2):
                        m.next = "KEY"
                with m.Elif(noise[0]):
                    m.d.sync += output.tvalid.eq(1)
        return m
