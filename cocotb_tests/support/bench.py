"""The simulator's side of a bench: clock, reset, time in cycles, and ports gathered back into structs."""

import enum
import functools
import json
import os
import pickle
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import cocotb
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles, RisingEdge, Timer

from cocotb_tests.support import monitors

PERIOD_NS = 4


class Port(NamedTuple):
    name: str
    path: list
    is_input: bool
    signed: bool


@functools.cache
def ports():
    return [Port(*port) for port in json.loads(Path(os.environ["BAIKAL_BENCH"], "ports.json").read_text())]


def parameters():
    """The keyword arguments of `run_bench`, as attributes."""
    return SimpleNamespace(**pickle.loads(Path(os.environ["BAIKAL_BENCH"], "parameters.pickle").read_bytes()))


async def start(dut, reset_cycles=1):
    """Resets the design, and from then on holds its AXI ports to the protocol. Make drivers and monitors afterwards."""
    await reset(dut, reset_cycles)
    for prefix in monitors.interfaces(port.name for port in ports()):
        cocotb.start_soon(monitors.watch(dut, prefix))


async def reset(dut, reset_cycles=1):
    """Clears every input, starts the clock and resets the design."""
    dut.clk.value = 0
    dut.rst.value = 1
    for port in ports():
        if port.is_input:
            dut[port.name].value = 0
    await Timer(PERIOD_NS - round(get_sim_time("ns")) % PERIOD_NS, "ns")
    Clock(dut.clk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
    await ClockCycles(dut.clk, reset_cycles)
    dut.rst.value = 0
    await RisingEdge(dut.clk)


def cycle():
    """The number of the present clock cycle. Only differences mean anything."""
    return round(get_sim_time("ns")) // PERIOD_NS


async def until(dut, condition, timeout=10_000):
    """Waits for the first rising edge at which `condition()` holds, and returns how many cycles that took."""
    for waited in range(1, timeout + 1):
        await RisingEdge(dut.clk)
        if condition():
            return waited
    raise AssertionError(f"still waiting after {timeout} cycles")


class Record(dict):
    """A struct's value: a dict whose fields are also attributes."""

    def __getattr__(self, name):
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def gather(dut, leaves):
    """Builds the tree of a struct or array from its ports: pairs of the path below it, and the `Port`."""
    if len(leaves) == 1 and not leaves[0][0]:
        return _Leaf(dut[leaves[0][1].name], leaves[0][1].signed)
    groups = {}
    for (step, *rest), port in leaves:
        groups.setdefault(step, []).append((rest, port))
    return _Aggregate({step: gather(dut, group) for step, group in groups.items()})


class _Leaf:
    def __init__(self, handle, signed):
        self._handle = handle
        self._signed = signed
        self._bits = len(handle)

    def read(self):
        value = int(self._handle.value)
        return value - (value >> self._bits - 1 << self._bits) if self._signed else value

    def write(self, value):
        number = int(value.value if isinstance(value, enum.Enum) else value or 0)
        assert -(1 << self._bits - 1) <= number < 1 << self._bits, f"{number} does not fit {self._handle._name}"
        self._handle.value = number % (1 << self._bits)

    def scramble(self, rng):
        self._handle.value = rng.getrandbits(self._bits)


class _Aggregate:
    def __init__(self, children):
        self._children = children
        self._is_array = any(isinstance(step, int) for step in children)

    def read(self):
        if self._is_array:
            return [child.read() for child in self._children.values()]
        return Record({name: child.read() for name, child in self._children.items()})

    def write(self, value):
        """What `value` leaves out is zero."""
        given = {} if value is None else dict(enumerate(value)) if self._is_array else value
        # A field of no bits has no port, and can only be zero.
        unknown = [step for step, item in given.items() if step not in self._children and item != 0]
        assert not unknown, f"no such field: {unknown}; there are {list(self._children)}"
        for step, child in self._children.items():
            child.write(given.get(step))

    def scramble(self, rng):
        for child in self._children.values():
            child.scramble(rng)
