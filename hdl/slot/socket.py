"""What a slot asks of its core."""

from collections.abc import Iterable, Sequence

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from baikal.arch.slots import MAX_INPUTS, CoreError, Footprint, Port


def axi_stream(bits: int) -> wiring.Signature:
    """AXI4-Stream, seen from the sender."""
    return wiring.Signature({"tdata": Out(bits), "tlast": Out(1), "tvalid": Out(1), "tready": In(1)})


class SlotCore(wiring.Component):
    """For each event it takes the transfers of all `inputs` and gives those of `output`, in the order of the events.

    Its `sync` domain becomes the slot's clock. The slot sets each input's `tlast`, and ignores the output's.
    """

    verilog_sources: Sequence[str] = ()
    """The text of the modules that it instantiates."""

    def __init__(self, inputs: Sequence[Port], output: Port) -> None:
        if not 1 <= len(inputs) <= MAX_INPUTS:
            raise CoreError(f"a core has 1 to {MAX_INPUTS} input streams; got {len(inputs)}")
        self.input_ports, self.output_port = tuple(inputs), output
        members = {f"input{number}": In(axi_stream(port.bits)) for number, port in enumerate(inputs)}
        super().__init__(members | {"output": Out(axi_stream(output.bits))})
        self.inputs = [getattr(self, name) for name in members]

    @property
    def footprint(self) -> Footprint:
        return Footprint(tuple(port.words for port in self.input_ports), self.output_port.words)


def verilog_sources(cores: Iterable[SlotCore]) -> list[str]:
    """Each text once, though several slots may hold the same module."""
    return list(dict.fromkeys(text for core in cores for text in core.verilog_sources))
