"""`printf`, `assert`, `malloc` and `free`, with the test in the driver's place."""

import ctypes
import struct
from collections import Counter

import numpy as np
import pytest

from baikal.arch import services
from baikal.arch.faults import Cause
from baikal.arch.services import HeapHeader, Message, PrintfHeader, Trap
from baikal.sim import model
from tests.ptx.library.kernels import evaluate

PROTOTYPES = """
    .extern .func (.param .b32 r) vprintf(.param .b64 format, .param .b64 arguments);
    .extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
    .extern .func (.param .b64 r) malloc(.param .b64 size);
    .extern .func free(.param .b64 pointer);
"""
GUARD = b"\xa5" * 64


class Context:
    def __init__(self, printf_bytes=1 << 16, heap_bytes=1 << 16):
        self.heap, self.printf_bytes, self.heap_bytes = model.Heap(8 << 20), printf_bytes, heap_bytes
        self.buffer = self.heap.allocate(bytes(PrintfHeader(capacity=printf_bytes)) + bytes(printf_bytes) + GUARD)
        self.arena = self.heap.allocate(bytes(HeapHeader(capacity=heap_bytes)) + b"\xee" * heap_bytes + GUARD)

    def run(self, body, inputs, results):
        symbols = {services.PRINTF_SYMBOL: self.buffer, services.HEAP_SYMBOL: self.arena}
        columns = [np.array(column, np.uint64) for column in inputs]
        return evaluate(body, columns, results, declarations=PROTOTYPES, heap=self.heap, symbols=symbols).results

    def text(self, text):
        return self.heap.allocate(text + b"\0")

    def printf(self, formats, arguments):
        pointers = [[self.text(each) if each is not None else 0 for each in column] for column in (formats, arguments)]
        return self.run("call ($o0), vprintf, ($i0, $i1);", pointers, [np.int32])[0].tolist()

    def messages(self):
        start = self.buffer + ctypes.sizeof(PrintfHeader)
        contents = self.heap.view(start, np.uint8, self.printf_bytes + len(GUARD)).tobytes()
        assert contents.endswith(GUARD)
        return list(services.messages(contents[: self.printf_bytes]))

    def malloc(self, sizes):
        pointers = self.run("call ($o0), malloc, ($i0);", [sizes], [np.uint64])[0]
        end = self.arena + ctypes.sizeof(HeapHeader) + self.heap_bytes
        assert self.heap.view(end, np.uint8, len(GUARD)).tobytes() == GUARD
        assert all(not at or (at % 16 == 0 and self.arena < at <= end - n) for at, n in zip(pointers.tolist(), sizes))
        return pointers.tolist()

    def free(self, pointers):
        self.run("call free, ($i0);", [pointers], [])


def test_printf_copies_what_each_conversion_takes():
    context = Context()
    hello = context.text(b"hello")
    cases = [
        (b"", b"", ()),
        (b"100%% plain\n", b"", ()),
        (b"%d %lld %c %f", struct.pack("<i4xqi4xd", -1, -2, 65, 0.5), (2**32 - 1, 2**64 - 2, 65, 1022 << 52)),
        (b"%-+ #05hd|%hhX|%zu|%p", struct.pack("<iiQQ", 1, 2, 3 << 40, 4), (1, 2, 3 << 40, 4)),
        (b"%*d %s %s", struct.pack("<iiQQ", 5, 6, hello, 0), (5, 6, b"hello", 0)),
        (b"%9.2s %.*s %.s", struct.pack("<Qi4xQQ", hello, 3, hello, hello), (b"he", 3, b"hel", b"")),
        (b"%d %y %G %", struct.pack("<i4xd", 1, 0), (1, 0)),
        (b"%u" * 40, struct.pack("<40I", *range(40)), tuple(range(services.MAX_PRINTF_ARGUMENTS))),
    ]
    formats, arguments, expected = zip(*cases)
    assert context.printf(formats, arguments) == [len(each) for each in expected]
    assert Counter(context.messages()) == Counter(Message(1, *each) for each in zip(formats, expected))


def test_printf_without_a_format_fails():
    context = Context()
    assert context.printf([None], [None]) == [-1]
    assert not context.messages()


def test_a_full_buffer_keeps_whole_messages():
    context = Context(printf_bytes=1000)
    assert context.printf([b"thread %d\n"] * 256, [struct.pack("<i", k) for k in range(256)]) == [1] * 256
    kept = context.messages()
    assert len({message.arguments for message in kept}) == len(kept) == 1000 // 40
    assert {message.format for message in kept} == {b"thread %d\n"}


def assert_traps(reason, action, *arguments):
    with pytest.raises(model.FaultError) as caught:
        action(*arguments)
    assert (caught.value.cause, caught.value.address) == (Cause.TRAP, reason)


def test_a_failed_assertion_reports_and_traps():
    context = Context()
    texts = [[context.text(text)] * 256 for text in (b"x < 3", b"a.cu", b"void k()")]
    body = ".reg .pred p; setp.eq.u32 p, row, 133; @p call __assertfail, ($i0, $i1, 42, $i2, 1);"
    assert_traps(Trap.ASSERT, context.run, body, texts, [])
    (message,) = context.messages()
    assert message.stream == 2
    expected = b"a.cu:42: void k(): block: [1,0,0], thread: [5,0,0] Assertion `x < 3` failed.\n"
    assert message.format % message.arguments == expected


def test_blocks_never_overlap_while_the_heap_is_reused():
    context, random, live = Context(), np.random.default_rng(1), {}
    for _ in range(6):
        sizes = random.integers(0, 600, 256).tolist()
        pointers = context.malloc(sizes)
        assert 0 < pointers.count(0) < 256 or not live
        for pointer, size in zip(pointers, sizes):
            if pointer:
                assert pointer not in live
                live[pointer] = size
                context.heap.view(pointer, np.uint8, size)[:] = pointer >> 4 & 255
        freed = random.permutation(list(live))[:128].tolist()
        context.free(freed)
        for pointer, size in live.items():
            assert (context.heap.view(pointer, np.uint8, size) == pointer >> 4 & 255).all()
        live = {pointer: size for pointer, size in live.items() if pointer not in freed}
    for pointer in live:
        context.free([pointer])
    assert context.malloc([context.heap_bytes - 16]) != [0], "freed neighbours are joined"


def test_threads_that_allocate_and_free_at_once_all_get_memory():
    body = """
        .reg .b64 block; .reg .b32 turn, kept; .reg .pred p;
        mov.u32 turn, 0;
    again:
        call (block), malloc, ($i0);
        st.volatile.u32 [block], row; ld.volatile.u32 kept, [block]; add.u32 $o0, $o0, kept;
        call free, (block);
        add.u32 turn, turn, 1; setp.lt.u32 p, turn, 4; @p bra again;
    """
    (sums,) = Context(heap_bytes=300 * 48).run(body, [[32] * 256], [np.uint32])
    assert sums.tolist() == [4 * row for row in range(256)]


def test_too_large_a_request_fails_and_wastes_nothing():
    context = Context()
    assert context.malloc([context.heap_bytes - 15, context.heap_bytes, 1 << 32, 2**64 - 1]) == [0] * 4
    assert context.malloc([context.heap_bytes - 16]) != [0]


@pytest.mark.parametrize("offset", [0, 8, 16, 1 << 20, -(1 << 20), 1 << 32])
def test_a_bad_free_traps(offset):
    context = Context()
    (pointer,) = context.malloc([64])
    context.free([0, pointer] if offset == 0 else [0])
    assert_traps(Trap.BAD_FREE, context.free, [pointer + offset])
