"""A Verilog module as a core. Its ports are known by the names that Vitis HLS, and so hls4ml, and others give them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from amaranth import ClockSignal, Const, Instance, ResetSignal

from baikal.arch.slots import CoreError, Port
from baikal.hdl.slot.socket import SlotCore

_STREAM_SIGNAL = re.compile(r"(.*?)_?(tdata|tvalid|tready|tlast|tkeep|tstrb)", re.IGNORECASE)
_CLOCKS = ("ap_clk", "aclk", "clk")
_RESETS = ("ap_rst", "rst", "reset")
_LOW_RESETS = ("ap_rst_n", "aresetn", "rst_n", "resetn")
_HIGH = ("ap_start", "ap_continue", "ap_ce")


class Pin(NamedTuple):
    is_input: bool
    bits: int


class VerilogCore(SlotCore):
    """`beats` has each stream's name and the beats of an event, the inputs in the order that a batch gives them."""

    def __init__(self, module: str, sources: Sequence[str], pins: Mapping[str, Pin], beats: Mapping[str, int]) -> None:
        self._module, self.verilog_sources, self._pins = module, sources, pins
        self._streams: dict[str, dict[str, str]] = {}
        for name, pin in pins.items():
            if match := _STREAM_SIGNAL.fullmatch(name):
                self._streams.setdefault(match[1], {})[match[2].lower()] = name
            elif pin.is_input and name not in (*_CLOCKS, *_RESETS, *_LOW_RESETS, *_HIGH):
                raise CoreError(f"{module} has the input {name}, which a slot cannot drive")
        if set(beats) != set(self._streams):
            raise CoreError(f"beats must name the streams of {module}: {', '.join(self._streams) or 'it has none'}")
        for name, signals in self._streams.items():
            if missing := {"tdata", "tvalid", "tready"} - set(signals):
                raise CoreError(f"the stream {name} of {module} has no {min(missing).upper()}")

        tdata = {name: pins[self._streams[name]["tdata"]] for name in beats}
        inputs, outputs = ([name for name in beats if tdata[name].is_input == way] for way in (True, False))
        if len(outputs) != 1:
            raise CoreError(f"a core has one output stream; {module} has {len(outputs)}")
        *input_ports, output_port = (Port(tdata[name].bits, beats[name]) for name in inputs + outputs)
        super().__init__(input_ports, output_port)
        self._ours = dict(zip(inputs + outputs, [*self.inputs, self.output], strict=True))

    def elaborate(self, platform: Any) -> Instance:
        known = dict.fromkeys(_CLOCKS, ClockSignal()) | dict.fromkeys(_HIGH, Const(1))
        known |= dict.fromkeys(_RESETS, ResetSignal()) | dict.fromkeys(_LOW_RESETS, ~ResetSignal())
        for stream, signals in self._streams.items():
            for signal, name in signals.items():
                if signal not in ("tkeep", "tstrb"):
                    known[name] = getattr(self._ours[stream], signal)
                elif self._pins[name].is_input:
                    known[name] = Const(-1, self._pins[name].bits)
        pins = (("i" if pin.is_input else "o", name, known[name]) for name, pin in self._pins.items() if name in known)
        return Instance(self._module, *pins)
