"""Finds a block's AXI interfaces by the names of its ports, and binds `axi_monitor.sv` to each."""

import re
from pathlib import Path

from cocotb.triggers import ValueChange

from baikal.tools.cosimulation import TOP

MONITOR = Path(__file__).with_name("axi_monitor.sv")

_SIGNAL = re.compile(
    r"(?:(\w+)_)?(aw|w|b|ar|r)(valid|ready|id|addr|len|size|burst|lock|cache|prot|qos|priority|data|strb|last|resp)"
)
_FIELDS_WITH_RULES = ("valid", "ready", "id", "addr", "len", "size", "burst", "last", "resp")


def interfaces(names):
    """For each interface's prefix, and each of its channels, the port of each field."""
    found = {}
    for name in names:
        if match := _SIGNAL.fullmatch(name):
            prefix, channel, field = match.groups("")
            found.setdefault(prefix, {}).setdefault(channel, {})[field] = name
    return {
        prefix: channels
        for prefix, channels in found.items()
        if any({"valid", "addr"} <= set(channels.get(request, ())) for request in ("aw", "ar"))
    }


def bindings(widths):
    """The SystemVerilog that monitors a block, given the width of each of its ports."""
    lines = [_bind(prefix, channels, widths) for prefix, channels in interfaces(widths).items()]
    return MONITOR.read_text() + "".join(lines) if lines else ""


def _bind(prefix, channels, widths):
    parameters = {"LITE": int(not any("len" in fields for fields in channels.values()))}
    pins = {"clk": "clk", "rst": "rst"}
    for channel, fields in channels.items():
        payload = [port for field, port in fields.items() if field not in ("valid", "ready")]
        parameters[f"{channel.upper()}_BITS"] = sum(widths[port] for port in payload)
        pins[channel] = f"{{{', '.join(payload)}}}"
        pins |= {channel + field: fields[field] for field in _FIELDS_WITH_RULES if field in fields}
    return f"bind {TOP} axi_monitor #({_by_name(parameters)}) {_instance(prefix)} ({_by_name(pins)});\n"


def _by_name(values):
    return ", ".join(f".{name}({value})" for name, value in values.items())


def _instance(prefix):
    return f"{prefix}_monitor"


def broken_rule(dut, prefix):
    """The first rule that was broken on an interface since the reset, or an empty string."""
    return dut[_instance(prefix)].broken.value.to_bytes(byteorder="big").lstrip(b"\0").decode()


async def watch(dut, prefix):
    """Fails the running test as soon as either end of an interface breaks a rule."""
    while not (rule := broken_rule(dut, prefix)):
        await ValueChange(dut[_instance(prefix)].broken)
    raise AssertionError(f"a rule of AXI was broken on {prefix or 'the bus'}: {rule}")
