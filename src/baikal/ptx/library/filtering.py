"""Texture filtering, with the arithmetic that NVIDIA's texture unit was seen to use.

Weights are 256ths, rounded so that they add up to one. Floats are cut to four bits more than the precision of the
largest among four neighbours; their weighted sum is exact, and is rounded once, with ties away from zero.
"""

from baikal.ptx.library import texels
from baikal.ptx.library.forms import f32, routine
from baikal.ptx.library.texels import FOOTPRINT, POINT, WEIGHT_BITS, WHOLE, fields, read_channel

_CORNERS = [(f"x_{x}", f"y_{y}") for y in ("first", "second") for x in ("first", "second")]
_GUARD_BITS = 4
_SPARE_BITS = 16
"""Below a sum of four, so that one from a plane of smaller values can be added."""
_HALF_DROPS = 13
"""How many bits fewer than an f32 an f16 has."""
_GAMMA_DROPS = 20
"""Colours from sRGB are cut to eight bits."""


def _share(part: str, total: str, weight: str, ties_up: bool = True) -> str:
    return f"mad.lo.u32 {part}, {total}, {weight}, {WHOLE // 2 - 1 + ties_up}; shr.u32 {part}, {part}, {WEIGHT_BITS};"


def _each(text: str) -> str:
    """Once for each corner, whose number replaces `#`."""
    return "".join(text.replace("#", str(corner)) for corner in range(len(_CORNERS)))


_WEIGHTS = f"""
    {_share("w1", "w0", "x_weight")}
    sub.u32 w0, w0, w1;
    {_share("w2", "w0", "y_weight", ties_up=False)}
    {_share("w3", "w1", "y_weight")}
    sub.u32 w0, w0, w2;
    sub.u32 w1, w1, w3;
"""
"""Divides the weight of a plane, in `w0`, among its four corners."""

_SURVEY_CORNER = f"""
    cvt.rn.f32.u32 t, w#;
    mul.rn.f32 t, t, {f32(1 / WHOLE)};
    fma.rz.ftz.f32 rough, v#, t, rough;
    bfe.u32 t, v#, 23, 8;
    max.u32 exponent, exponent, t;
"""
_ADD_CORNER = f"""
    bfe.u32 t, v#, 23, 8;
    setp.eq.u32 p, t, 0;
    sub.u32 t, exponent, t;
    setp.lt.s32 negative, v#, 0;
    and.b32 v#, v#, 0x7fffff;
    mad.lo.u32 v#, v#, {1 << _GUARD_BITS}, {0x800000 << _GUARD_BITS};
    shr.u32 v#, v#, t;
    and.b32 v#, v#, kept;
    selp.b32 v#, 0, v#, p;
    @negative neg.s32 w#, w#;
    mad.wide.s32 wide, v#, w#, wide;
"""
_ADD_FLOATS = f"""
    mov.u32 exponent, 0;
    {_each(_SURVEY_CORNER)}
    mov.b64 wide, 0;
    {_each(_ADD_CORNER)}
    shl.b64 wide, wide, {_SPARE_BITS};
    max.u32 t, scale, exponent;
    sub.u32 exponent, t, exponent;
    shr.s64 wide, wide, exponent;
    sub.u32 scale, t, scale;
    shr.s64 sum, sum, scale;
    add.s64 sum, sum, wide;
    mov.u32 scale, t;
"""
"""`sum` is in units that follow from the exponent field `scale`. `rough` only tells of infinities, NaNs and zeros."""

_ROUND_FLOAT = f"""
    sub.s32 scale, scale, {127 + 23 + _GUARD_BITS + WEIGHT_BITS + _SPARE_BITS};
    abs.s64 wide, sum;
    bfind.u64 exponent, wide;
    selp.u32 t, 23, {23 - _HALF_DROPS}, single;
    sub.s32 exponent, exponent, t;
    sub.s32 t, -24, scale;
    @!single max.s32 exponent, exponent, t;
    max.s32 exponent, exponent, 0;
    add.u64 wide, wide, wide;
    shr.u64 wide, wide, exponent;
    add.u32 t, wide, 1;
    shr.u32 t, t, 1;
    cvt.rn.f32.u32 value, t;
    add.s32 scale, scale, exponent;
    shr.u32 exponent, value, 23;
    add.s32 exponent, exponent, scale;
    mad.lo.s32 value, scale, 0x800000, value;
    setp.gt.s32 p, exponent, 0;
    setp.ne.and.u32 p, t, 0, p;
    selp.b32 value, value, 0, p;
    mov.b64 {{_, t}}, sum;
    setp.eq.s64 p, sum, 0;
    setp.eq.and.u32 p, rough, 0x80000000, p;
    selp.b32 t, rough, t, p;
    copysign.f32 value, t, value;
    testp.finite.f32 p, rough;
    @!single and.b32 rough, rough, {-1 << _HALF_DROPS};
    selp.b32 value, value, rough, p;
"""

_ROUND_INTEGER = f"""
    cvt.u32.u64 value, sum;
    shr.s32 t, value, 4;
    mad.lo.s32 t, t, 257, 1024;
    shr.s32 t, t, 11;
    add.s32 t, t, value;                    // for signed bytes
    @one_byte mul.lo.s32 value, value, 257;
    add.s32 value, value, {WHOLE // 2};
    shr.s32 value, value, {WEIGHT_BITS};
    and.pred p, one_byte, signed;
    selp.s32 value, t, value, p;
    cvt.rn.f32.s32 value, value;
    selp.f32 t, {f32(32767)}, {f32(65535)}, signed;
    div.rn.f32 value, value, t;
    max.f32 value, value, {f32(-1)};
"""
"""Integers are filtered to 16 bits."""


def _read_corners() -> str:
    return "".join(
        f"""
        mov.b32 v{corner}, 0x80000000;
        setp.ne.u32 p, w{corner}, 0;
        {texels.place("offset", x, y, "slice")}
        @p call (v{corner}), {read_channel()}, (texture, base, offset, channel, 0);
        """
        for corner, (x, y) in enumerate(_CORNERS)
    )


@routine(".f32 r, .f32 g, .f32 b, .f32 a", f".u64 texture, .u32 level, {POINT}")
def blend(shape: str) -> str:
    """For each channel, adds up to four planes: two slices of two levels. `level` has a weight's places."""
    return f"""
        {FOOTPRINT}
        {texels.FORMAT}
        {fields("linear")}
        .reg .b32 v<4>, w<4>, channel, plane, located, slice, offset, value, rough, scale, exponent, kept, t;
        .reg .b64 sum, wide;
        .reg .pred p, negative, gamma, single;
        {"".join(f"mov.b32 {result}, 0;" for result in "rgba")}
        and.pred single, real, four_bytes;
        mov.u32 located, -1;
        mov.u32 channel, 0;
    next_channel:
        {texels.GAMMA}
        selp.b32 kept, -1, {-1 << _HALF_DROPS}, single;
        selp.b32 kept, {-1 << _GAMMA_DROPS}, kept, gamma;
        mov.b64 sum, 0;
        mov.b32 scale, 0;
        mov.b32 rough, 0x80000000;
        mov.u32 plane, 0;
    next_plane:
        and.b32 w0, level, {WHOLE - 1};
        setp.lt.u32 p, plane, 2;
        @p sub.u32 w0, {WHOLE}, w0;
        setp.eq.u32 p, w0, 0;
        @p bra added;
        mul.lo.u32 t, plane, {WHOLE // 2};
        and.b32 t, t, {WHOLE};
        add.u32 t, t, level;
        shr.u32 t, t, {WEIGHT_BITS};
        setp.eq.u32 p, t, located;
        @p bra weigh;
        mov.u32 located, t;
        {texels.locate(shape, "located", "linear")}
    weigh:
        {_share("w1", "w0", "z_weight")}
        sub.u32 w0, w0, w1;
        and.b32 t, plane, 1;
        setp.eq.u32 p, t, 0;
        selp.u32 w0, w0, w1, p;
        selp.s32 slice, z_first, z_second, p;
        setp.eq.u32 p, w0, 0;
        @p bra skipped;
        {_WEIGHTS}
        {_read_corners()}
        or.pred p, real, gamma;
        @p bra floats;
        {_each("mad.wide.s32 sum, v#, w#, sum;")}
        bra skipped;
    floats:
        {_ADD_FLOATS}
    skipped:
        add.u32 plane, plane, 1;
        setp.lt.u32 p, plane, 4;
        @p bra next_plane;
    added:
        or.pred p, real, gamma;
        @p bra round_float;
        {_ROUND_INTEGER}
        bra rounded;
    round_float:
        {_ROUND_FLOAT}
    rounded:
        {"".join(f"setp.eq.u32 p, channel, {k}; selp.b32 {x}, value, {x}, p;" for k, x in enumerate("rgba"))}
        add.u32 channel, channel, 1;
        setp.lt.u32 p, channel, channels;
        @p bra next_channel;
    """
