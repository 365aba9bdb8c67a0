"""`suld`, `sust` and `sured`, on surface objects. They bypass the L1, whatever their cache operator."""

from baikal.arch.services import Trap
from baikal.ptx.library import texels
from baikal.ptx.library.forms import Use, form, routine, when
from baikal.ptx.library.textures import GEOMETRIES, element, has_coordinates

_GEOMETRY = "|".join(GEOMETRIES)
_MODES = "trap|clamp|zero"
_DATA = "v2|v4?.b8|b16|b32|b64"


@routine(".u64 address", ".u64 texture, .s32 x, .s32 y, .s32 z, .u32 size")
def surface_address(mode: str) -> str:
    """Of `size` bytes from byte `x` of a row. Outside the surface in `zero` mode it is null."""
    clamp = """
        sub.u32 width, width, 1;
        sub.u32 t, size, 1;
        native.and.invert width, width, t;
        sub.u32 height, height, 1;
        sub.u32 depth, depth, 1;
    """
    for x, last in ("x", "width"), ("y", "height"), ("z", "depth"):
        clamp += f"min.s32 {x}, {x}, {last}; max.s32 {x}, {x}, 0;"
    check = f"""
        setp.ge.u32 p, x, width;
        setp.ge.or.u32 p, y, height, p;
        setp.ge.or.u32 p, z, depth, p;
        mov.u64 address, 0;
        @p {"ret" if mode == "zero" else f"native.trap {Trap.SURFACE_RANGE:d}"};
    """
    return f"""
        .reg .b32 t;
        .reg .b64 base;
        .reg .pred p;
        {texels.fields("channels", "channel_bytes")}
        {texels.level_fields("0")}
        sub.u32 t, size, 1;
        and.b32 t, t, x;
        setp.ne.u32 p, t, 0;
        @p native.trap {Trap.SURFACE_ALIGNMENT:d};
        mul.lo.u32 width, width, channels;
        mul.lo.u32 width, width, channel_bytes;
        neg.s32 t, size;
        and.b32 width, width, t;
        {clamp if mode == "clamp" else check}
        mad.lo.u32 x, y, row_bytes, x;
        mad.lo.u32 x, z, slice_bytes, x;
        cvt.u64.u32 address, x;
        add.u64 address, address, base;
    """


def _access(use: Use, operand: int, size: int | str, text: str, prepare: str = "") -> str | None:
    """Sets `address` and `inside` for `text`. A formatted access counts in units of its size."""
    if not has_coordinates(use, operand):
        return None
    geometry = use.choice(_GEOMETRY)
    return f"""
        .reg .b32 x, y, z;
        .reg .b64 texture, address;
        .reg .pred inside;
        mov.u64 texture, ${operand}_0;
        mov.b32 y, 0;
        mov.b32 z, 0;
        {"".join(f"mov.b32 {x}, {element(use, operand, k)};" for k, x in enumerate(GEOMETRIES[geometry]))}
        {when(geometry[0] == "a", "min.u32 z, z, 0x7fffffff;")}
        {prepare}
        {when("p" in use, f"mul.lo.s32 x, x, {size};")}
        call (address), {surface_address(use.choice(_MODES))}, (texture, x, y, z, {size});
        setp.ne.u64 inside, address, 0;
        {text}
    """


def _count(use: Use) -> int:
    return int(use.choice("v2|v4", "v1")[1])


@form(f"suld.b.{_GEOMETRY}.ca|cg|cs|cv?.{_DATA}.{_MODES} d, [a, b]")
def load(use: Use) -> str | None:
    zeros = "".join(f"mov.b{max(use.bits, 16)} {element(use, 0, k)}, 0;" for k in range(_count(use)))
    text = f"{zeros} @inside ld.volatile.global{use.keep('v2|v4')}.{use.type} $0, [address];"
    return _access(use, 1, _count(use) * use.bits // 8, text)


@form(f"sust.b.{_GEOMETRY}.wb|cg|cs|wt?.{_DATA}.{_MODES} [a, b], c")
def store(use: Use) -> str | None:
    text = f"@inside st.global{use.keep('v2|v4')}.{use.type} [address], $1;"
    return _access(use, 0, _count(use) * use.bits // 8, text)


@routine("", ".u64 texture, .u64 address, .u32 channel, .b32 value")
def write_channel() -> str:
    """Integers saturate, and an f16 is rounded towards zero."""
    return f"""
        {texels.FORMAT}
        .reg .b32 greatest;
        .reg .pred p;
        setp.ge.u32 p, channel, channels;
        @p ret;
        mad.wide.u32 address, channel, channel_bytes, address;
        @four_bytes st.global.b32 [address], value;
        @four_bytes ret;
        {texels.GREATEST}
        @real native.f2h.rz value, value;
        @!signed min.u32 value, value, greatest;
        @signed min.s32 value, value, greatest;
        not.b32 greatest, greatest;
        @signed max.s32 value, value, greatest;
        @one_byte st.global.b8 [address], value;
        @!one_byte st.global.b16 [address], value;
    """


@form(f"sust.p.1d|2d|3d.v2|v4?.b32.{_MODES} [a, b], c")
def store_formatted(use: Use) -> str | None:
    size = texels.fields("channels", "channel_bytes") + ".reg .b32 size; mul.lo.u32 size, channels, channel_bytes;"
    calls = (
        f"@inside call {write_channel()}, (texture, address, {k}, {element(use, 1, k)});" for k in range(_count(use))
    )
    return _access(use, 0, "size", "".join(calls), prepare=size)


@form(f"sured.b|p.and|or.1d|2d|3d.b32|b64.{_MODES} [a, b], c")
@form(f"sured.b|p.add|min|max.1d|2d|3d.b32|b64|u32|u64|s32|s64.{_MODES} [a, b], c")
def reduce(use: Use) -> str | None:
    """A formatted minimum or maximum is signed if the surface is."""
    operation = use.choice("add|min|max|and|or")
    red = f"red.global.{operation}.{{}} [address], $1;"
    if use.type[0] != "b" or operation in ("and", "or"):
        return _access(use, 0, use.bits // 8, "@inside " + red.format(use.type))
    text = f"""
        {texels.FORMAT}
        and.pred signed, signed, {"inside" if operation != "add" else 0};
        and.pred inside, inside, !signed;
        {when(operation != "add", "@signed " + red.format(f"s{use.bits}"))}
        @inside {red.format(f"u{use.bits}")}
    """
    return _access(use, 0, use.bits // 8, text)
