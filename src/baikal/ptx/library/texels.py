"""Finds and reads the texels of the objects that `arch.services` describes, as NVIDIA's texture unit was seen to.

A texel's place is the sum of a byte offset for each axis. An offset of -1 means the border.
"""

import ctypes

from baikal.arch.services import Addressing, Channel, Level, Texture
from baikal.ptx.library.forms import f32, routine, when

WEIGHT_BITS = 8
WHOLE = 1 << WEIGHT_BITS
_FINE_SIZE = 8192
"""A normalised coordinate has 21 places after the point, and 22 along an axis that is longer than this."""


def fields(*names: str) -> str:
    """Declares registers and loads fields of the `Texture` at `texture` into them."""
    return "".join(f".reg .b32 {x}; ld.global.b32 {x}, [texture+{getattr(Texture, x).offset}];" for x in names)


def level_fields(level: str) -> str:
    """Loads all of a `Level`, and declares the registers but for `base`."""
    return f"""
        .reg .b32 row_bytes, slice_bytes, width, height, depth;
        .reg .b64 entry;
        mad.wide.u32 entry, {level}, {ctypes.sizeof(Level)}, texture;
        add.u64 entry, entry, {ctypes.sizeof(Texture)};
        ld.global.u64 base, [entry+{Level.base.offset}];
        ld.global.v2.u32 {{row_bytes, slice_bytes}}, [entry+{Level.row_bytes.offset}];
        ld.global.v4.u32 {{width, height, depth, _}}, [entry+{Level.width.offset}];
    """


FORMAT = f"""
    .reg .b32 channels, channel_bytes, kind;
    .reg .pred real, signed, one_byte, four_bytes;
    ld.global.v4.u32 {{channels, channel_bytes, kind, _}}, [texture+{Texture.channels.offset}];
    setp.eq.u32 real, kind, {Channel.FLOAT:d};
    setp.eq.u32 signed, kind, {Channel.SIGNED:d};
    setp.eq.u32 one_byte, channel_bytes, 1;
    setp.eq.u32 four_bytes, channel_bytes, 4;
"""
GREATEST = "selp.u32 greatest, 0xff, 0xffff, one_byte; @signed shr.u32 greatest, greatest, 1;"
"""After `FORMAT`: the greatest value of a channel of one or two bytes."""
GAMMA = f"""{{
    .reg .b32 colours;
    {fields("srgb")}
    sub.u32 colours, channels, 1;
    max.u32 colours, colours, 1;
    setp.lt.and.u32 gamma, channel, colours, one_byte;
    setp.ne.and.u32 gamma, srgb, 0, gamma;
    setp.eq.and.u32 gamma, kind, {Channel.UNSIGNED:d}, gamma;
}}"""
"""After `FORMAT`: whether `channel` is in sRGB. The last of two or four never is."""

_FROM_SRGB = f"""
    setp.le.f32 p, value, {f32(0.04045)};
    fma.rn.f32 t, value, {f32(1 / 1.055)}, {f32(0.055 / 1.055)};
    native.sfu.lg2 t, t;
    mul.rn.f32 t, t, {f32(2.4)};
    native.sfu.ex2 t, t;
    @p mul.rn.f32 t, value, {f32(1 / 12.92)};
    add.u32 t, t, 0x8000;                   // eight significant bits
    and.b32 value, t, 0xffff0000;
"""


@routine(".b32 value", ".u64 texture, .u64 base, .s32 offset, .u32 channel, .u32 scale")
def read_channel() -> str:
    """A float comes as an f32. So does an integer that is read as one, but only in sRGB or with `scale`."""
    return f"""
        {FORMAT}
        .reg .b32 t, greatest;
        .reg .b64 address;
        .reg .pred p, gamma, scaled;
        mov.b32 value, 0;
        setp.ge.u32 p, channel, channels;
        @p ret;
        {fields("read_normalized")}
        setp.ne.and.u32 scaled, read_normalized, 0, !real;
        setp.lt.s32 p, offset, 0;
        @p bra border;
        mad.lo.u32 offset, channel, channel_bytes, offset;
        cvt.u64.u32 address, offset;
        add.u64 address, address, base;
        @four_bytes ld.global.u32 value, [address];
        @four_bytes ret;
        @one_byte ld.global.u8 value, [address];
        @!one_byte ld.global.u16 value, [address];
        bra stored;
    border:
        mad.wide.u32 address, channel, 4, texture;
        ld.global.b32 value, [address+{Texture.border.offset}];
        @four_bytes ret;
        @real native.f2h.rz value, value;
        @!scaled bra stored;
        selp.f32 t, {f32(-1)}, {f32(0)}, signed;
        max.f32 value, value, t;
        min.f32 value, value, {f32(1)};
        {GREATEST}
        cvt.rn.f32.u32 t, greatest;
        mul.rz.f32 value, value, t;
        cvt.rni.s32.f32 value, value;
    stored:
        @real native.h2f value, value;
        @real ret;
        selp.u32 t, 24, 16, one_byte;
        shl.b32 value, value, t;
        @signed shr.s32 value, value, t;
        @!signed shr.u32 value, value, t;
        @!scaled ret;
        {GAMMA}
        setp.ne.or.u32 p, scale, 0, gamma;
        @!p ret;
        {GREATEST}
        cvt.rn.f32.s32 value, value;
        cvt.rn.f32.u32 t, greatest;
        div.rn.f32 value, value, t;
        max.f32 value, value, {f32(-1)};
        @!gamma ret;
        {_FROM_SRGB}
    """


def place(offset: str, *parts: str) -> str:
    """Adds up the axes' offsets. Uses `t`."""
    text = f"mov.b32 {offset}, 0; mov.b32 t, 0;"
    text += "".join(f"add.u32 {offset}, {offset}, {part}; or.b32 t, t, {part};" for part in parts)
    return text + f"shr.s32 t, t, 31; or.b32 {offset}, {offset}, t;"


@routine(
    ".s32 first, .s32 second, .u32 weight",
    ".f32 x, .s32 shift, .u32 size, .u32 stride, .u32 mode, .u32 normalized, .u32 linear",
)
def locate_on_axis() -> str:
    """The offsets of the two texels around `x`, and the second's weight. Without `linear`, the first is the nearest."""
    return f"""
        .reg .b32 t, period;
        .reg .b64 wide;
        .reg .pred p, repeats;
        mul.rn.ftz.f32 x, x, {f32(1)};
        setp.eq.u32 repeats, mode, {Addressing.WRAP:d};
        setp.eq.or.u32 repeats, mode, {Addressing.MIRROR:d}, repeats;
        setp.ne.u32 p, normalized, 0;
        and.pred repeats, repeats, p;
        @p bra scale;
        mul.rn.f32 x, x, {f32(2 * WHOLE)};
        cvt.rmi.s32.f32 x, x;
        min.s32 x, x, {1 << 30};
        bra fixed;
    scale:
        mul.rm.f32 t, x, {f32(0.5)};
        cvt.rmi.f32.f32 t, t;
        @repeats fma.rm.f32 x, t, {f32(-2)}, x;
        mul.rn.f32 x, x, {f32(2.0**22)};
        cvt.rmi.s32.f32 x, x;
        min.s32 x, x, {16 << 22};
        max.s32 x, x, {-16 << 22};
        setp.le.u32 p, size, {_FINE_SIZE};
        @p and.b32 x, x, -2;
        mul.wide.s32 wide, x, size;
        shr.s64 wide, wide, {22 - WEIGHT_BITS - 1};
        cvt.u32.u64 x, wide;
    fixed:                                  // x counts texels, with one place more than a weight has
        setp.ne.u32 p, linear, 0;
        @p add.s32 x, x, 1;
        shr.s32 x, x, 1;
        @p sub.s32 x, x, {WHOLE // 2};
        and.b32 weight, x, {WHOLE - 1};
        selp.u32 weight, weight, 0, p;
        shr.s32 first, x, {WEIGHT_BITS};
        add.s32 first, first, shift;
        add.s32 second, first, 1;
        @!repeats bra bounded;
        setp.eq.u32 p, mode, {Addressing.MIRROR:d};
        mov.u32 period, size;
        @p add.u32 period, size, size;
        mad.lo.u32 first, size, 16, first;
        rem.u32 first, first, period;
        add.u32 second, first, 1;
        setp.eq.u32 p, second, period;
        selp.u32 second, 0, second, p;
        mad.lo.u32 period, size, 2, -1;
        {"".join(f"sub.u32 t, period, {index}; min.u32 {index}, {index}, t;" for index in ("first", "second"))}
    bounded:
        sub.u32 size, size, 1;
        {_bound("first")}
        {_bound("second")}
        setp.eq.and.u32 p, first, second, !repeats;
        setp.ne.and.u32 p, mode, {Addressing.BORDER:d}, p;
        selp.u32 weight, 0, weight, p;
    """


def _bound(index: str) -> str:
    return f"""
        setp.gt.u32 p, {index}, size;
        setp.eq.and.u32 p, mode, {Addressing.BORDER:d}, p;
        max.s32 {index}, {index}, 0;
        min.s32 {index}, {index}, size;
        mul.lo.u32 {index}, {index}, stride;
        selp.s32 {index}, -1, {index}, p;
    """


POINT = ".f32 x, .f32 y, .b32 z, .s32 x_shift, .s32 y_shift, .s32 z_shift"
"""Parameters that give a point. `z` is a coordinate in a `volume`, and a layer in a `flat` or a `cube`."""
FOOTPRINT = ".reg .b64 base; .reg .b32 " + ", ".join(f"{x}_first, {x}_second, {x}_weight" for x in "xyz") + ";"


def locate(shape: str, level: str, linear: str) -> str:
    """Sets the registers of `FOOTPRINT` for the `POINT`. A mipmap or a cube always has normalised coordinates."""

    def axis(index: int, x: str, size: str, stride: str) -> str:
        return f"""
            ld.global.u32 mode, [texture+{Texture.addressing.offset + 4 * index}];
            call ({x}_first, {x}_second, {x}_weight), {locate_on_axis()},
                ({x}, {x}_shift, {size}, {stride}, mode, normalized_coordinates, {linear});
        """

    layer = """
        sub.u32 depth, depth, 1;
        min.u32 z_first, z, depth;
        mul.lo.u32 z_first, z_first, slice_bytes;
        mov.u32 z_second, z_first;
        mov.u32 z_weight, 0;
    """
    return f"""{{
        .reg .b32 mode;
        {fields("normalized_coordinates", "levels", "channels", "channel_bytes")}
        {level_fields(level)}
        sub.u32 levels, levels, 1;
        or.b32 normalized_coordinates, normalized_coordinates, levels;
        {when(shape == "cube", "mov.u32 normalized_coordinates, 1;")}
        mul.lo.u32 channel_bytes, channel_bytes, channels;
        {axis(0, "x", "width", "channel_bytes")}
        {axis(1, "y", "height", "row_bytes")}
        {axis(2, "z", "depth", "slice_bytes") if shape == "volume" else layer}
    }}"""
