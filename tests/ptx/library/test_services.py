"""The records that `printf` and `assert` leave, with the test in the driver's place."""

import ctypes
import struct
from collections import Counter

import numpy as np
import pytest

from baikal import ptx
from baikal.arch import services
from baikal.arch.faults import Cause
from baikal.arch.services import Message, PrintfHeader, Trap
from baikal.sim import model
from tests.ptx.library.kernels import BLOCK, program, table
from tests.ptx.running import CONFIG

PROTOTYPES = """
    .extern .func (.param .b32 r) vprintf(.param .b64 format, .param .b64 arguments);
    .extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
"""
GUARD = b"\xa5" * 64


class Context:
    def __init__(self, printf_bytes=1 << 16):
        self.heap, self.printf_bytes = model.Heap(8 << 20), printf_bytes
        self.buffer = self.heap.allocate(bytes(PrintfHeader(capacity=printf_bytes)) + bytes(printf_bytes) + GUARD)

    def run(self, body, columns):
        """Each thread's `$o0`."""
        rows = table(np.array(columns, np.uint64), [np.int32])
        block, pointer = min(BLOCK, len(rows)), self.heap.allocate(rows)
        module = ptx.link([ptx.Source("test.ptx", program(body, rows.dtype, PROTOTYPES, block))])
        kernel, symbols = ptx.assemble(module, "test", CONFIG), {services.PRINTF_SYMBOL: self.buffer}
        model.run(kernel, self.heap, [pointer], grid=len(rows) // block, block=block, symbols=symbols)
        return self.heap.view(pointer, rows.dtype, len(rows))["o0"].tolist()

    def text(self, text):
        return self.heap.allocate(text + b"\0")

    def printf(self, formats, arguments):
        pointers = [[self.text(each) if each is not None else 0 for each in column] for column in (formats, arguments)]
        return self.run("call ($o0), vprintf, ($i0, $i1);", pointers)

    def messages(self):
        start = self.buffer + ctypes.sizeof(PrintfHeader)
        contents = self.heap.view(start, np.uint8, self.printf_bytes + len(GUARD)).tobytes()
        assert contents.endswith(GUARD)
        return list(services.messages(contents[: self.printf_bytes]))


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


def test_a_failed_assertion_reports_and_traps():
    context = Context()
    texts = [[context.text(text)] * 256 for text in (b"x < 3", b"a.cu", b"void k()")]
    body = ".reg .pred p; setp.eq.u32 p, row, 133; @p call __assertfail, ($i0, $i1, 42, $i2, 1);"
    with pytest.raises(model.FaultError) as caught:
        context.run(body, texts)
    assert (caught.value.cause, caught.value.address) == (Cause.TRAP, Trap.ASSERT)
    (message,) = context.messages()
    assert message.stream == 2
    expected = b"a.cu:42: void k(): block: [1,0,0], thread: [5,0,0] Assertion `x < 3` failed.\n"
    assert message.format % message.arguments == expected
