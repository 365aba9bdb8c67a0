"""Assembles a few lines of PTX, and runs them on the model."""

import numpy as np

from baikal import ptx
from baikal.arch import encoding
from baikal.arch.config import PRESETS
from baikal.sim import model

CONFIG = PRESETS["kv260"]
HEADER = ".version 9.0\n.target sm_87\n.address_size 64\n"
BODY_LINE = 6
"""Where `text` puts the first line of a body."""


def text(body, before="", parameters=""):
    """A kernel `test` in which each thread has its `tid`, and stores its `result` at the end."""
    return (
        f"{HEADER}{' '.join(before.split())}\n.entry test(.param .u64 results{', ' * bool(parameters)}{parameters}) {{"
        " .reg .b32 tid, result, r<99>; .reg .b64 out, d<9>; .reg .b16 h<9>; .reg .pred p<9>;"
        f" mov.u32 tid, %tid.x; mov.u32 result, 0;\n{body}\n"
        "ld.param.u64 out, [results]; mad.wide.u32 out, tid, 4, out; st.global.u32 [out], result; }"
    )


def assemble(*texts, block=(32,), config=CONFIG, **options):
    module = ptx.link([ptx.Source(f"{'abc'[n]}.ptx", each) for n, each in enumerate(texts)])
    return ptx.assemble(module, "test", config, block, **options)


def launch(kernel, *arguments, block=32, heap=None, **options):
    """The results, as a list."""
    heap, threads = heap or model.Heap(16 << 20), int(np.prod(block))
    results = heap.allocate(bytes(4 * threads))
    model.run(kernel, heap, [results, *arguments], block=block, **{"limit": 200_000, **options})
    return heap.view(results, np.uint32, threads).tolist()


def run(body, before="", parameters="", *arguments, block=32, **options):
    return launch(assemble(text(body, before, parameters), block=(block,)), *arguments, block=block, **options)


def instructions(body, before="", parameters="", block=32):
    return encoding.decode(assemble(text(body, before, parameters), block=(block,)).code)


def opcodes(*arguments, **options):
    """Without the store and the exit with which every kernel ends."""
    return [each.op.name.lower() for each in instructions(*arguments, **options)][:-2]
