"""A file of what the SMs did: the events of `hdl.interfaces.sm_trace`.

Its first line is JSON: the words in a record, and each event's fields. Records of 32-bit words follow: the cycle's two
halves, the SM, the event's number, a word for each field or element, and padding.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

_HEAD = np.dtype([("cycle", "<u8"), ("sm", "<u4"), ("event", "<u4")])
_WORD = np.dtype("<u4")

Shape = dict[str, "Shape"] | int | None
"""A struct's fields, the length of an array of words, or None for one word."""


def read(path: str | Path, skip: int = 0) -> dict[str, np.ndarray]:
    """For each kind of event, a structured array with `order`, `cycle`, `sm` and the event's own fields.

    `order` numbers all the events of the file; the first `skip` are left out. The simulator may still be running: the
    file holds all that happened before the last register read or interrupt.
    """
    with open(path, "rb") as file:
        header = json.loads(file.readline())
        record_bytes = header["record_words"] * _WORD.itemsize
        file.seek(skip * record_bytes, 1)
        contents = file.read()

    def column(dtype: np.dtype, offset: int) -> np.ndarray:
        record = np.dtype({"names": ["it"], "formats": [dtype], "offsets": [offset], "itemsize": record_bytes})
        return np.frombuffer(contents, record, len(contents) // record_bytes)["it"]

    heads, events = column(_HEAD, 0), {}
    for number, (name, fields) in enumerate(header["events"].items()):
        places = np.flatnonzero(heads["event"] == number)
        payloads = column(_dtype(fields), _HEAD.itemsize)[places]
        own = [(field, payloads.dtype[field]) for field in fields]
        table = events[name] = np.empty(len(places), [("order", "<i8"), ("cycle", "<i8"), ("sm", _WORD), *own])
        table["order"], table["cycle"], table["sm"] = skip + places, heads["cycle"][places], heads["sm"][places]
        for field in fields:
            table[field] = payloads[field]
    return events


def recorder(core: Any) -> str:
    """The C++ that copies `core`'s events into a trace, if it has any."""
    from baikal.hdl import emit

    pins = {port.path: f"core.{port.name}" for port in emit.ports(core)}
    sms = core.trace if "trace" in core.signature.members else []
    events = {name: _shape(getattr(sm, name).payload.shape()) for sm in sms for name in sm.signature.members}
    words = max(((_HEAD.itemsize + _dtype(shape).itemsize) // _WORD.itemsize for shape in events.values()), default=0)
    lines = [
        f'constexpr char TRACE_HEADER[] = R"({json.dumps({"record_words": words, "events": events})})";',
        f"constexpr unsigned TRACE_RECORD_WORDS = {words};",
        "inline void record_events(const Vtop &core, Trace &trace, uint64_t cycle) {",
    ]
    for sm in range(len(sms)):
        for number, (name, shape) in enumerate(events.items()):
            # A field of no bits has no pin.
            payload = ", ".join(pins.get(path, "0") for path in _paths(("trace", sm, name, "payload"), shape))
            lines.append(
                f"    if ({pins['trace', sm, name, 'valid']}) trace.add(cycle, {sm}, {number}, {{{payload}}});"
            )
    return "\n".join([*lines, "}", ""])


def _shape(amaranth_shape: Any) -> Shape:
    from amaranth.lib import data

    layout = amaranth_shape
    if isinstance(layout, type) and issubclass(layout, data.Struct):
        layout = data.Layout.cast(layout)
    if isinstance(layout, data.StructLayout):
        return {name: _shape(member) for name, member in layout.members.items()}
    return layout.length if isinstance(layout, data.ArrayLayout) else None


def _dtype(shape: Shape) -> np.dtype:
    if isinstance(shape, dict):
        return np.dtype([(name, _dtype(field)) for name, field in shape.items()])
    return _WORD if shape is None else np.dtype((_WORD, (shape,)))


def _paths(path: tuple[str | int, ...], shape: Shape) -> Iterator[tuple[str | int, ...]]:
    if isinstance(shape, dict):
        for name, field in shape.items():
            yield from _paths((*path, name), field)
    else:
        yield from [path] if shape is None else [(*path, index) for index in range(shape)]
