"""A device on which anything may be run, and a kernel that shows whether it still works."""

import functools
import random
import struct
import time
from collections import Counter

import numpy as np

from baikal import ptx
from baikal.arch import commands, pages
from baikal.arch import registers as reg
from baikal.arch.commands import Flag, Launch
from baikal.arch.faults import Cause
from baikal.arch.kernel import Literal, ParameterPointer
from baikal.arch.window import HEAP_BASE
from tests.sim.model.host import CODE, DIRECTORY, LISTS, TABLE, Host

WATCHDOG_CYCLES = 4000
WRITABLE_BYTES = 56 * pages.PAGE_BYTES
"""Of the heap. Eight pages that can only be read follow."""
NOISE = CODE + 0x10000
"""Where random code goes."""

_BLOCKS, _THREADS, _ROUNDS = 2, 64, 3
_CONSTANTS = CODE - 0x1000
_INPUTS, _RESULTS, _SUM, _LOCAL = 0, 0x400, 0x800, 0x1000
_POLL_SECONDS = 0.001
_STILL_POLLS = 2000
"""The model's clock stands still while it only waits for a value in memory."""
_ABORT_CYCLES = 100_000
_TEXT = f"""
.version 9.0
.target sm_87
.address_size 64
.entry sound(.param .u64 heap) {{
    .reg .b32 tid, n, x, y, at, round; .reg .b64 base, mine; .reg .pred odd, again; .reg .f32 f;
    .shared .u32 tile[{_THREADS}];
    .local .u32 kept[4];
    ld.param.u64 base, [heap];
    mov.u32 tid, %tid.x; mov.u32 n, %ctaid.x; mad.lo.u32 n, n, {_THREADS}, tid;
    mad.wide.u32 mine, n, 4, base;
    ld.global.u32 x, [mine+{_INPUTS}];
    st.volatile.local.u32 [kept+4], x;
    mov.u32 round, 0;
top:
    mov.u32 at, tile; mad.lo.u32 y, tid, 4, at; st.shared.u32 [y], x;
    bar.sync 0;
    xor.b32 y, tid, {_THREADS - 1}; mad.lo.u32 y, y, 4, at; ld.shared.u32 y, [y];
    bar.sync 1;
    mad.lo.u32 x, x, 3, y;
    shfl.sync.bfly.b32 y, x, 5, 31, -1; add.u32 x, x, y;
    add.u32 round, round, 1; setp.lt.u32 again, round, {_ROUNDS}; @again bra top;
    and.b32 y, tid, 1; setp.ne.u32 odd, y, 0; @!odd bra even;
    popc.b32 y, x; cvt.rn.f32.u32 f, y; mul.f32 f, f, f; cvt.rzi.u32.f32 y, f;
    red.global.add.u32 [base+{_SUM}], y;
even:
    ld.volatile.local.u32 y, [kept+4]; xor.b32 x, x, y;
    st.global.u32 [mine+{_RESULTS}], x;
}}
"""


@functools.cache
def sound_kernel(config):
    """It uses global, shared and local memory, barriers, a shuffle, an atomic, floats, a loop and a branch."""
    return ptx.assemble(ptx.link([ptx.Source("sound.ptx", _TEXT)]), "sound", config, (_THREADS,))


def _expected(inputs):
    x, tid = inputs.reshape(_BLOCKS, _THREADS), np.arange(_THREADS)
    for _ in range(_ROUNDS):
        x = 3 * x + x[:, ::-1]
        x = x + x[:, tid ^ 5]
    return (x.ravel() ^ inputs).tolist(), sum(int(word).bit_count() ** 2 for word in x[:, 1::2].flat)


class Bench(Host):
    def __init__(self, device):
        super().__init__(device)
        self.config = reg.read_config(device.read)
        self.kernel = kernel = sound_kernel(self.config)
        for page in range(WRITABLE_BYTES // pages.PAGE_BYTES, 64):
            self.map(page, page, writable=False)
        self.put(0, random.Random(0).randbytes(DIRECTORY))
        self.put(CODE, kernel.code)
        self.put(_CONSTANTS, struct.pack(f"<{len(kernel.constants)}I", *map(_word, kernel.constants)))
        self.launch_fields = {
            "flags": Flag.INVALIDATE_CODE,
            "code": CODE,
            "constants": _CONSTANTS,
            "constant_words": len(kernel.constants),
            "grid_x": _BLOCKS,
            "threads": _THREADS,
            "registers": kernel.registers,
            "shared_bytes": kernel.shared_bytes,
            "local_bytes": kernel.local_bytes,
            "local_base": HEAP_BASE + _LOCAL,
            "local_stride": self.config.all_warps * 32 * kernel.local_bytes,
        }
        self._image = bytes(self.memory)

    def private_memory(self):
        """All that no kernel may change: everything but the writable pages, the rings and the records."""
        return self.memory[WRITABLE_BYTES : TABLE + pages.TABLE_BYTES], self.memory[LISTS:]

    def restore_memory(self):
        self.put(0, self._image)
        self.set(reg.INVALIDATE_PAGES, 1)

    def outcome(self, most_cycles):
        """Waits for a fault, for the device to rest (NONE), or for so many cycles to pass (None)."""
        deadline, polls = self.get(reg.CYCLES) + most_cycles, Counter()
        while True:
            now, busy = self.get(reg.CYCLES), self.get(reg.STATUS)
            polls[now] += 1
            late = now > deadline or polls[now] > _STILL_POLLS
            if cause := self.get(reg.FAULT_CAUSE):
                assert self.get(reg.INTERRUPT_STATUS) & reg.Interrupt.FAULT
                return Cause(cause)
            if late or not busy:
                return None if busy else Cause.NONE
            time.sleep(_POLL_SECONDS)

    def settle(self):
        deadline = self.get(reg.CYCLES) + _ABORT_CYCLES
        while self.get(reg.STATUS):
            assert self.get(reg.CYCLES) < deadline, "the abort does not end"

    def check_sound(self, chance):
        """Random inputs go through the DMA engine and the kernel, on any queue and at any priority."""
        size_bytes, queue = 4 * _BLOCKS * _THREADS, chance.randrange(commands.QUEUES)
        inputs = np.frombuffer(chance.randbytes(size_bytes), "<u4")
        self.put(LISTS, inputs.tobytes())
        self.set(reg.WATCHDOG, 0)
        heap = {"queue": queue, "priority": chance.randrange(3)}
        self.start(commands.Fill, destination=HEAP_BASE + _SUM, size_bytes=4, pattern=0, **heap)
        self.start(
            commands.Copy, Flag.SOURCE_DIRECT, destination=HEAP_BASE, source=LISTS, size_bytes=size_bytes, **heap
        )
        self.start(Launch, **self.launch_fields, **heap)
        assert self.outcome(1_000_000) == Cause.NONE
        assert (self.words[_RESULTS // 4 :][: len(inputs)].tolist(), self.words[_SUM // 4]) == _expected(inputs)


def _word(constant):
    match constant:
        case Literal(value):
            return value
        case ParameterPointer():
            return HEAP_BASE
    return 0  # the window lies at address 0
