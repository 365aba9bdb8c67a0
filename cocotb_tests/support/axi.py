"""cocotbext-axi's models on our ports, whether those are full AXI4 or the reduced one of `hdl/axi.py`."""

import logging
import random

from cocotb.types import LogicArray
from cocotbext.axi import AxiBus, AxiRam, AxiRamRead, AxiRamWrite, AxiReadBus, AxiWriteBus

from baikal.hdl.axi import DATA_BYTES
from cocotb_tests.support.bench import ports

_INCR = 1


class _Implied:
    """A signal that the reduced AXI leaves out, because it is always the same."""

    def __init__(self, bits, value):
        self._value = LogicArray.from_unsigned(value, bits)

    def __len__(self):
        return len(self._value)

    @property
    def value(self):
        return self._value

    @value.setter
    def value(self, value):
        assert not _is_known(value) or int(value) == int(self._value), "only full-width INCR bursts are possible"

    def setimmediatevalue(self, value):
        pass


class _Length:
    """A burst length that is narrower than AXI4's eight bits."""

    def __init__(self, handle):
        self._handle = handle

    def __len__(self):
        return 8

    @property
    def value(self):
        return LogicArray.from_unsigned(int(self._handle.value), 8)

    @value.setter
    def value(self, value):
        self._handle.value = int(value) if _is_known(value) else 0

    def setimmediatevalue(self, value):
        self.value = value


def _is_known(value):
    return getattr(value, "is_resolvable", True)


class _Interface:
    """Looks to cocotbext-axi like a module with one complete AXI4 interface."""

    def __init__(self, dut, prefix):
        self._name = prefix
        self._log = dut._log
        start = f"{prefix}_" if prefix else ""
        signals = {port.name.removeprefix(start): dut[port.name] for port in ports() if port.name.startswith(start)}
        assert "arvalid" in signals or "awvalid" in signals, f"no AXI interface is called {prefix}"
        for channel in ("aw", "ar"):
            if f"{channel}valid" in signals:
                signals.setdefault(f"{channel}size", _Implied(3, DATA_BYTES.bit_length() - 1))
                signals.setdefault(f"{channel}burst", _Implied(2, _INCR))
                if len(signals[f"{channel}len"]) < 8:
                    signals[f"{channel}len"] = _Length(signals[f"{channel}len"])
        vars(self).update(signals)


def axi_bus(dut, prefix):
    """An `AxiBus`, or an `AxiReadBus` or `AxiWriteBus` for an interface with one direction only.

    An `AxiMaster` on the reduced AXI needs `max_burst_len=16`.
    """
    logging.getLogger(f"cocotb.{prefix}").setLevel(logging.WARNING)  # the models report every burst
    interface = _Interface(dut, prefix)
    reads, writes = hasattr(interface, "arvalid"), hasattr(interface, "awvalid")
    return (AxiBus if reads and writes else AxiReadBus if reads else AxiWriteBus).from_entity(interface)


def axi_ram(dut, prefix, *, size=1 << 20, mem=None, stall=0.0):
    """A RAM behind a master's ports. Pass one RAM's `mem` to the others so that several ports share their contents."""
    bus = axi_bus(dut, prefix)
    model = {AxiBus: AxiRam, AxiReadBus: AxiRamRead, AxiWriteBus: AxiRamWrite}[type(bus)]
    ram = model(bus, dut.clk, dut.rst, size=size, mem=mem)
    stall_axi(ram, stall)
    return ram


def stall_axi(model, probability):
    """Makes every channel of a cocotbext-axi model, master or slave, full or Lite, pause at random."""

    def pauses():
        while True:
            yield random.random() < probability

    for half in (model, getattr(model, "read_if", None), getattr(model, "write_if", None)):
        for name in ("aw", "w", "b", "ar", "r"):
            if (channel := getattr(half, f"{name}_channel", None)) is not None:
                channel.set_pause_generator(pauses() if probability else None)
                channel.pause = False
