"""Puts the recorded figures into the README and the manual. A comment in the Markdown marks each place:

takes 293<!--node--> cycles         the number before it is that of `numbers`
<!--table: area-->                  the table below it is that of `TABLES`
"""

import re
import tomllib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from baikal.benchmarks import chart, cublas, suite
from baikal.benchmarks.measurements import BLOCKS, NETWORKS, OTHER_BLOCKS, PRESETS, ROOT, SM
from baikal.tools.cells import RESOURCES
from baikal.tools.parts import K26

RESULTS = ROOT / "docs" / "results"
CLOCK_HZ = 200_000_000
LINK_BYTES_A_CYCLE = 8e9 * 128 / 130 / 8 * 4 / 250e6
"""Of PCIe Gen3 x4, in cycles of `pcie-sim`."""
_CHAIN_NODES = 128
_RESOURCE_HEADINGS = ("LUT", "Flip-flops", "DSP", "BRAM36", "URAM")

Record = dict[str, Any]
Table = Iterable[Sequence[object]]
"""Its first row has the headings."""


def figures(record: Record, part: str) -> dict[str, suite.Figure]:
    return {(figure := suite.Figure(**each)).label: figure for each in record[part]}


def numbers(record: Record) -> dict[str, str]:
    cycles = {label: figure.cycles for label, figure in figures(record, "reference").items()}
    floors = {label: figure.floor or 0 for label, figure in figures(record, "reference").items()}
    vortex, frame = suite.BENCHMARKS["sgemm_naive"]["vortex"]["cycles"], record["resnet18"][-1][1]
    area, wide = record["area-kv260"], figures(record, "wide")
    load_store = _block(record, "kv260", BLOCKS["Load/store unit"])
    endpoint = _block(record, "kcu116", OTHER_BLOCKS["pcie"])
    slots, core = (_block(record, "trigger", OTHER_BLOCKS[name]) for name in ("slots", "core"))
    to_card, to_host = link_shares(record["transfers"])
    return {
        "node": f"{cycles['graph_chain'] / _CHAIN_NODES:.0f}",
        "gap": f"{cycles['graph_chain, gap']}",
        "copy": f"{floors['copy'] / cycles['copy']:.0%}",
        "sgemm": f"{2 * floors['sgemm_tiled'] / cycles['sgemm_tiled']:.0%}",
        "sgemm.wide": f"{wide['sgemm_tiled'].cycles / cycles['sgemm_tiled']:.1f}",
        "vortex": f"{vortex / cycles['sgemm_naive']:.1f}",
        "vortex.cycles": _cell(vortex),
        "vortex.alike": f"{vortex / record['scale']['like_vortex']:.1f}",
        "resnet18": f"{frame / 1e6:.1f}",
        "resnet18.rate": f"{CLOCK_HZ / frame:.0f}",
        "resnet18.wide": f"{record['resnet18-wide'][-1][1] / 1e6:.1f}",
        **{f"onnx.{name}": f"{record[f'onnx-{name}'][-1][2] / 1e6:.1f}" for name in NETWORKS},
        **{f"scale.{key}": _cell(value) for key, value in record["scale"].items()},
        **{f"area.{key}": _cell(area[key]) for key in (*RESOURCES, "lut_levels", "ns")},
        "area.free": f"{1 - area['lut'] / K26.lut:.0%}",
        "area.wide.lut": f"{record[f'area-{suite.WIDE}']['lut'] / K26.lut:.0%}",
        "area.wide.dsp": f"{record[f'area-{suite.WIDE}']['dsp'] / K26.dsp:.0%}",
        "area.load_store.uram": _cell(load_store["uram"]),
        **{f"area.{name}": _cell(_block(record, "kv260", OTHER_BLOCKS[name])["lut"]) for name in ("ports", "counters")},
        **{f"area.pcie.{key}": _cell(endpoint[key]) for key in RESOURCES},
        **{f"area.slots.{key}": _cell(slots[key] - core[key]) for key in RESOURCES},
        "link.to_card": f"{to_card:.0%}",
        "link.to_host": f"{to_host:.0%}",
    }


def link_shares(transfers: Sequence[Sequence[int]]) -> list[float]:
    """How much of the link the largest copies to the card and to the host use, in TLPs with payloads of 256 bytes."""
    size, to_card, *_, to_host = transfers[-1]
    overheads = ((to_card, 20), (to_host, 24))  # bytes of a completion's header and framing, and of a write's
    return [size * (256 + overhead) / 256 / LINK_BYTES_A_CYCLE / cycles for cycles, overhead in overheads]


def _block(record: Record, config: str, path: str) -> dict[str, float]:
    return dict(zip(RESOURCES, record[f"area-{config}"]["blocks"][path], strict=True))


def _benchmarks(record: Record) -> Table:
    others = [figures(record, "kria"), figures(record, "wide")]
    yield *chart.HEADINGS, "With `--memory kria`", "With `pipes=2`"
    for label, figure in figures(record, "reference").items():
        yield *chart.cells(figure), *(each[label].cycles for each in others)


def _second(record: Record) -> Table:
    released = tomllib.loads((suite.FOLDER / "second" / "release.toml").read_text())
    yield "Kernel", "Cycles of release 0.1.0", "Cycles", "Gain"
    for name, cycles in record["second"].items():
        yield f"`{name}`", (before := released[name]), cycles, f"{before / cycles:.1f}"


def _libraries(record: Record) -> Table:
    ours, peers = record["libraries"], figures(record, "reference")
    yield "Call", "Against", "Cycles", "Ratio"
    for kind, (peer, shape) in cublas.PRODUCTS.items():
        square, ragged = ours[kind], ours[f"{kind}_ragged"]
        rate = cublas.ragged_rate(kind, square, ragged)
        yield f"{kind} product of {_times(shape)}", f"The cycles of `{peer}`", square, square / peers[peer].cycles
        yield f"{kind} product of {_times(cublas.RAGGED)}", "The rate of the row above", ragged, rate
    for call, (sizes, _) in cublas.STREAMS.items():
        yield f"`{call}` of {_times(sizes)}", "The memory's bandwidth", ours[call], cublas.bandwidth(call, ours[call])
    yield "cuFFT on the work of `fft`", "The cycles of `fft`", ours["cufft"], ours["cufft"] / peers["fft"].cycles


def _resnet18(record: Record) -> Table:
    yield "Layer", "Cycles", "Warp instructions", "Cycles with `pipes=2`"
    for (name, *counts), (_, wide, _) in zip(record["resnet18"], record["resnet18-wide"], strict=True):
        yield f"`{name}`", *counts, wide


def _network(name: str, record: Record) -> Table:
    yield "Layer", "Kernel", "Cycles", "Floor"
    for layer, *rest in record[f"onnx-{name}"]:
        yield f"`{layer}`", *rest


def _presets(record: Record) -> Table:
    yield "Preset", *_RESOURCE_HEADINGS, "LUT levels", "Slowest path, ns", "Paths over 4 ns"
    for config in PRESETS:
        area = record[f"area-{config}"]
        yield f"`{config}`", *(area[key] for key in (*RESOURCES, "lut_levels", "ns", "paths_over_4_ns"))


def _blocks(record: Record) -> Table:
    def less(whole: Sequence[float], *parts: Sequence[float]) -> list[float]:
        return [total - sum(rest) for total, *rest in zip(whole, *parts, strict=True)]

    area = record["area-kv260"]
    named, sm = {title: area["blocks"][path] for title, path in BLOCKS.items()}, area["blocks"][SM]
    yield "Part of `kv260`", *_RESOURCE_HEADINGS
    yield from ((title, *resources) for title, resources in named.items())
    yield "The rest of the SM", *less(sm, *named.values())
    yield "Front end, DMA engine, fabric, counters", *less([area[key] for key in RESOURCES], sm)


def _transfers(record: Record) -> Table:
    yield "Bytes", "Copy to the card", "Copy to the host", "Copy, then kernel", "Kernel on host memory"
    for size, to_card, on_card, zero_copy, to_host in record["transfers"]:
        yield size, to_card, to_host, to_card + on_card, zero_copy


def _trigger(record: Record) -> Table:
    yield "Events", "With the network in the slot", "With it as a kernel"
    for events, *times in record["trigger"]:
        yield events, *(f"{time:.1f} µs" for time in times)


def _slot_samples(record: Record) -> Table:
    yield "Sample", *_RESOURCE_HEADINGS[:3], "LUT levels"
    for name, *rest in record["slot-samples"]:
        yield f"`{name}`", *rest


TABLES: dict[str, Callable[[Record], Table]] = {
    "benchmarks": _benchmarks,
    "second": _second,
    "libraries": _libraries,
    "resnet18": _resnet18,
    **{f"onnx-{name}": partial(_network, name) for name in NETWORKS},
    "presets": _presets,
    "blocks": _blocks,
    "transfers": _transfers,
    "trigger": _trigger,
    "slot-samples": _slot_samples,
}


def rendered(record: Record) -> dict[Path, str]:
    """What each file that quotes a figure should hold."""
    quoted = numbers(record)

    def render(text: str) -> str:
        text = re.sub(r"\d[\d,.]*%?(?=<!--([\w.]+)-->)", lambda place: quoted[place[1]], text)
        return re.sub(r"(<!--table: (\S+)-->\n\n)(\|.*\n)+", lambda at: at[1] + _markdown(TABLES[at[2]](record)), text)

    texts = {path: path.read_text() for path in (ROOT / "README.md", *ROOT.glob("docs/**/*.md"))}
    picture = chart.svg(list(figures(record, "reference").values()))
    return {path: render(text) for path, text in texts.items() if "<!--" in text} | {
        RESULTS / "performance.svg": picture
    }


def _markdown(table: Table) -> str:
    """Columns that hold numbers are set to the right."""
    headings, *rows = ([_cell(value) for value in row] for row in table)
    rules = ["--:" if any(re.match(r"\d", cell) for cell in column) else "---" for column in zip(*rows, strict=True)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (headings, rules, *rows))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{round(value, 2):g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _times(shape: Sequence[int]) -> str:
    return " x ".join(f"{size:,}" for size in shape)
