"""Device `malloc` and `free`. An access beyond the heap would fault."""

import numpy as np
import pytest

from baikal.arch.faults import Cause
from baikal.arch.services import Trap
from tests.ptx.library.kernels import BLOCK, evaluate
from tests.ptx.running import faults, model

HEAP_BYTES = 1 << 16
PROTOTYPES = ".extern .func (.param .b64 r) malloc(.param .b64 size); .extern .func free(.param .b64 pointer);"
EACH_BYTE = """
    .reg .b64 at, end; .reg .b32 mark, byte; .reg .pred p;
    mov.u64 at, $i0; add.u64 end, at, $i1; cvt.u32.u64 mark, at; bfe.u32 mark, mark, 4, 8;
    again: setp.eq.u64 p, at, end; @p bra done; {} add.u64 at, at, 1; bra again; done:
"""


def run(body, *columns, heap_bytes=HEAP_BYTES):
    """Each thread's `$o0`. Threads that fill the last block have zeros."""
    rows = len(columns[0])
    padded = [np.array(column + [0] * (-rows % BLOCK if rows > BLOCK else 0), np.uint64) for column in columns]
    device = model(heap_bytes=heap_bytes)
    return evaluate(body, padded, [np.uint64], declarations=PROTOTYPES, device=device).results[0][:rows].tolist()


def malloc(sizes):
    pointers = run("call ($o0), malloc, ($i0);", sizes)
    assert not any(pointer % 16 for pointer in pointers)
    return pointers


def free(pointers):
    run("call free, ($i0);", pointers)


@pytest.fixture(autouse=True)
def empty_heap():
    model(heap_bytes=HEAP_BYTES).reset()


def test_blocks_never_overlap_while_the_heap_is_reused():
    random, live = np.random.default_rng(1), {}
    for _ in range(6):
        sizes = random.integers(0, 600, 256).tolist()
        pointers = malloc(sizes)
        assert 0 < pointers.count(0) < 256 or not live
        new = {pointer: size for pointer, size in zip(pointers, sizes) if pointer}
        assert len(new) == 256 - pointers.count(0) and not new.keys() & live.keys()
        run(EACH_BYTE.format("st.u8 [at], mark;"), list(new), list(new.values()))
        freed = random.permutation([*live, *new])[:128].tolist()
        free(freed)
        live |= new
        count_wrong = EACH_BYTE.format("ld.u8 byte, [at]; setp.ne.u32 p, byte, mark; @p add.u64 $o0, $o0, 1;")
        assert not any(run(count_wrong, list(live), list(live.values())))
        live = {pointer: size for pointer, size in live.items() if pointer not in freed}
    free(list(live))
    assert malloc([HEAP_BYTES - 16]) != [0], "freed neighbours are joined"


def test_threads_that_allocate_and_free_at_once_all_get_memory():
    body = """
        .reg .b64 block, wide; .reg .b32 turn, kept; .reg .pred p;
        mov.u32 turn, 0;
    again:
        call (block), malloc, ($i0);
        st.volatile.u32 [block], row; ld.volatile.u32 kept, [block]; cvt.u64.u32 wide, kept; add.u64 $o0, $o0, wide;
        call free, (block);
        add.u32 turn, turn, 1; setp.lt.u32 p, turn, 4; @p bra again;
    """
    assert run(body, [32] * 256, heap_bytes=300 * 48) == [4 * row for row in range(256)]


def test_too_large_a_request_fails_and_wastes_nothing():
    assert malloc([HEAP_BYTES - 15, HEAP_BYTES, 1 << 32, 2**64 - 1]) == [0] * 4
    assert malloc([HEAP_BYTES - 16]) != [0]


@pytest.mark.parametrize("offset", [0, 8, 16, 1 << 20, -(1 << 20), 1 << 32])
def test_a_bad_free_traps(offset):
    (pointer,) = malloc([64])
    free([0, pointer] if offset == 0 else [0])
    with faults(Cause.TRAP, Trap.BAD_FREE):
        free([pointer + offset])
