"""`printf` and `assert`. A thread copies the format and the arguments into a record, which the host formats."""

import ctypes

from baikal.arch.services import MAX_PRINTF_ARGUMENTS, PRINTF_SYMBOL, PrintfHeader, PrintfRecord, Trap
from baikal.ptx.library.forms import provided, routine

_STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2
_RECORD_BYTES = ctypes.sizeof(PrintfRecord)


@routine(".u32 end", ".u64 text, .u32 limit, .u64 record, .u32 start, .u32 room")
def copy_text() -> str:
    """Appends up to `limit` characters and a NUL at `start` of the record, but writes nothing from `room` on."""
    return """
        .reg .b32 character;
        .reg .b64 to;
        .reg .pred p;
        mov.u32 end, start;
    next:
        mov.u32 character, 0;
        setp.ne.u32 p, limit, 0;
        @p ld.u8 character, [text];
        cvt.u64.u32 to, end;
        add.u64 to, to, record;
        setp.lt.u32 p, end, room;
        @p st.global.u8 [to], character;
        add.u64 text, text, 1;
        add.u32 end, end, 1;
        sub.u32 limit, limit, 1;
        setp.ne.u32 p, character, 0;
        @p bra next;
    """


def _among(characters: str) -> str:
    """Sets `p` if `character` is one of these, which lie within 32 codes."""
    first = ord(min(characters))
    members = sum(1 << ord(character) - first for character in characters)
    return f"sub.u32 t, character, {first}; shr.u32 t, {members}, t; and.b32 t, t, 1; setp.ne.u32 p, t, 0;"


def _is(character: str, predicate: str = "p") -> str:
    return f"setp.eq.u32 {predicate}, character, {ord(character)};"


@routine(
    ".u32 count, .u32 strings, .u32 end",
    ".u64 format, .u64 arguments, .u64 record, .u32 start, .u32 room",
)
def copy_arguments() -> str:
    """Walks the format and fills the record's slots, with strings from `start` on. With no `room` it only counts."""
    return f"""
        .reg .b32 character, t, precision;
        .reg .b64 value, slot;
        .reg .pred p, wide, star, string;
        mov.u32 count, 0;
        mov.u32 strings, 0;
        mov.u32 end, start;
        add.u64 slot, record, {_RECORD_BYTES};
    plain:
        ld.u8 character, [format];
        add.u64 format, format, 1;
        setp.eq.u32 p, character, 0;
        @p ret;
        {_is("%")}
        @!p bra plain;
        mov.pred wide, 0;
        mov.u32 precision, -1;
    specifier:
        ld.u8 character, [format];
        add.u64 format, format, 1;
        setp.eq.u32 p, character, 0;
        setp.eq.or.u32 p, count, {MAX_PRINTF_ARGUMENTS}, p;
        @p ret;
        {_is(".")}
        selp.u32 precision, 0, precision, p;
        sub.u32 t, character, {ord("0")};
        setp.le.u32 p, t, 9;
        setp.ge.and.s32 p, precision, 0, p;
        @p mad.lo.u32 precision, precision, 10, t;
        {_among(" #'+-.0123456789")}
        @p bra specifier;
        {_among("jltz")}
        or.pred wide, wide, p;
        setp.eq.or.u32 p, character, {ord("h")}, p;
        setp.eq.or.u32 p, character, {ord("L")}, p;
        @p bra specifier;

        {_is("*", "star")}
        {_is("s", "string")}
        @star bra word;
        {_is("c")}
        @p bra word;
        {_among("aefgps")}
        @p bra long;
        {_among("AEFG")}
        @p bra long;
        {_among("dioux")}
        setp.eq.or.u32 p, character, {ord("X")}, p;
        @!p bra plain;
        @wide bra long;
    word:
        ld.u32 t, [arguments];
        add.u64 arguments, arguments, 4;
        cvt.u64.u32 value, t;
        setp.eq.and.u32 p, precision, 0, star;
        selp.u32 precision, t, precision, p;
        bra fill;
    long:
        add.u64 arguments, arguments, 7;
        and.b64 arguments, arguments, -8;
        ld.u64 value, [arguments];
        add.u64 arguments, arguments, 8;
        setp.ne.and.u64 string, value, 0, string;
        @string call (end), {copy_text()}, (value, precision, record, end, room);
        shl.b32 t, 1, count;
        @string or.b32 strings, strings, t;
    fill:
        mad.lo.u32 t, count, 8, {_RECORD_BYTES};
        setp.lt.u32 p, t, room;
        @p st.global.u64 [slot], value;
        add.u64 slot, slot, 8;
        add.u32 count, count, 1;
        @star bra specifier;
        bra plain;
    """


@routine(".s32 count", ".u32 stream, .u64 format, .u64 arguments")
def report() -> str:
    """Measures the record, reserves room for it, and writes it. When the buffer is full the record is dropped."""
    return f"""
        .reg .b32 strings, size, start, end, used, capacity;
        .reg .b64 buffer, record;
        .reg .pred p;
        mov.s32 count, -1;
        setp.eq.u64 p, format, 0;
        @p ret;
        mov.u64 buffer, {PRINTF_SYMBOL};
        call (count, strings, size), {copy_arguments()}, (format, arguments, buffer, 0, 0);
        mad.lo.u32 start, count, 8, {_RECORD_BYTES};
        call (end), {copy_text()}, (format, -1, buffer, start, 0);
        add.u32 size, size, end;
        add.u32 size, size, 7;
        and.b32 size, size, -8;

        ld.global.u32 capacity, [buffer+{PrintfHeader.capacity.offset}];
        ld.volatile.global.u32 used, [buffer+{PrintfHeader.used.offset}];
        setp.gt.u32 p, used, capacity;
        @p ret;
        atom.global.add.u32 used, [buffer+{PrintfHeader.used.offset}], size;
        add.u32 end, used, size;
        setp.gt.u32 p, end, capacity;
        @p ret;

        cvt.u64.u32 record, used;
        add.u64 record, record, buffer;
        add.u64 record, record, {ctypes.sizeof(PrintfHeader)};
        st.global.u32 [record+{PrintfRecord.size_bytes.offset}], size;
        call (start), {copy_text()}, (format, -1, record, start, size);
        call (count, strings, end), {copy_arguments()}, (format, arguments, record, start, size);
        st.global.u32 [record+{PrintfRecord.arguments.offset}], count;
        st.global.u32 [record+{PrintfRecord.strings.offset}], strings;
        st.release.sys.global.u32 [record+{PrintfRecord.stream.offset}], stream;
    """


@provided("vprintf", ".s32 count", ".u64 format, .u64 arguments")
def print_formatted() -> str:
    return f"call (count), {report()}, ({_STANDARD_OUTPUT}, format, arguments);"


_ASSERTION = b"%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n\0"


@provided("__assertfail", "", ".u64 message, .u64 file, .u32 line, .u64 function, .u64 character_bytes")
def fail_assertion() -> str:
    words = (int.from_bytes(_ASSERTION[at : at + 4], "little") for at in range(0, len(_ASSERTION), 4))
    indices = (f"%{index}.{axis}" for index in ("ctaid", "tid") for axis in "xyz")
    return f"""
        .local .align 8 .b8 text[{len(_ASSERTION) + 3}];
        .local .align 8 .b8 values[56];
        .reg .b32 t;
        .reg .b64 format, arguments;
        {"".join(f"st.local.u32 [text+{4 * n}], {word};" for n, word in enumerate(words))}
        st.local.u64 [values], file;
        st.local.u32 [values+8], line;
        st.local.u64 [values+16], function;
        {"".join(f"mov.u32 t, {index}; st.local.u32 [values+{24 + 4 * n}], t;" for n, index in enumerate(indices))}
        st.local.u64 [values+48], message;
        cvta.local.u64 format, text;
        cvta.local.u64 arguments, values;
        call (t), {report()}, ({_STANDARD_ERROR}, format, arguments);
        fence.sc.sys;
        native.trap {Trap.ASSERT:d};
    """
