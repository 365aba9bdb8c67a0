"""`tex`, `tld4` and `txq`, on texture objects. Every geometry is a `flat` with layers, a `cube` or a `volume`."""

from baikal.ptx.library import texels
from baikal.ptx.library.filtering import blend
from baikal.ptx.library.forms import Use, f32, form, routine, when
from baikal.ptx.library.texels import FOOTPRINT, POINT, WEIGHT_BITS, WHOLE, fields, level_fields, read_channel
from baikal.ptx.syntax import Address, Pair, Vector

GEOMETRIES = {"1d": "x", "2d": "xy", "3d": "xyz", "a1d": "zx", "a2d": "zxy"}
"""What an instruction's coordinates are. A layer is `z`."""
_CUBES = {"cube": "uvw", "acube": "zuvw"}
_COLOUR = ".b32 r, .b32 g, .b32 b, .b32 a"
_POINT = "x, y, z, x_shift, y_shift, z_shift"


def _read_texel() -> str:
    text = ""
    for channel, result in enumerate("rgba"):
        text += when(channel in (1, 2), f"setp.eq.u32 p, channels, {channel}; @p ret;")
        text += f"call ({result}), {read_channel()}, (texture, base, offset, {channel}, 1);"
    return text


_BLANK = ".reg .b32 offset, t; .reg .pred p;" + "".join(f"mov.b32 {result}, 0;" for result in "rgba")


@routine(_COLOUR, ".u64 texture, .u32 level, .s32 x, .s32 y, .s32 z")
def fetch() -> str:
    """Integer coordinates are not filtered, and give zeros outside the texture."""
    return f"""
        {_BLANK}
        .reg .b64 base;
        {fields("levels", "channels", "channel_bytes")}
        setp.ge.u32 p, level, levels;
        @p ret;
        {level_fields("level")}
        setp.ge.u32 p, x, width;
        setp.ge.or.u32 p, y, height, p;
        setp.ge.or.u32 p, z, depth, p;
        @p ret;
        mul.lo.u32 offset, channels, channel_bytes;
        mul.lo.u32 offset, offset, x;
        mad.lo.u32 offset, y, row_bytes, offset;
        mad.lo.u32 offset, z, slice_bytes, offset;
        {_read_texel()}
    """


def _in_weights(x: str) -> str:
    return f"mul.rn.f32 {x}, {x}, {f32(WHOLE)}; cvt.rzi.s32.f32 {x}, {x};"


@routine(_COLOUR, f".u64 texture, .f32 level, .u32 biased, {POINT}")
def sample(shape: str) -> str:
    return f"""
        {_BLANK}
        {FOOTPRINT}
        {fields("levels", "channels", "linear", "buffer")}
        setp.ne.u32 p, buffer, 0;
        @p ret;
        setp.eq.u32 p, levels, 1;
        @p mov.b32 level, 0;
        @p bra chosen;
        {fields("mipmap_linear", "level_bias", "min_level", "max_level")}
        {"".join(map(_in_weights, ("level", "level_bias", "min_level", "max_level")))}
        mul.lo.s32 level_bias, level_bias, biased;
        add.sat.s32 level, level, level_bias;
        min.s32 level, level, max_level;
        max.s32 level, level, min_level;
        mad.lo.s32 levels, levels, {WHOLE}, {-WHOLE};
        min.s32 level, level, levels;
        max.s32 level, level, 0;
        setp.eq.u32 p, mipmap_linear, 0;
        @p add.s32 level, level, {WHOLE // 2};
        @p and.b32 level, level, {-WHOLE};
        or.b32 linear, linear, mipmap_linear;
    chosen:
        setp.ne.u32 p, linear, 0;
        @p call (r, g, b, a), {blend(shape)}, (texture, level, {_POINT});
        @p ret;
        shr.u32 level, level, {WEIGHT_BITS};
        {texels.locate(shape, "level", "0")}
        {texels.place("offset", "x_first", "y_first", "z_first")}
        {_read_texel()}
    """


@routine(_COLOUR, f".u64 texture, .u32 channel, {POINT}")
def gather(shape: str) -> str:
    corners = ("first", "second"), ("second", "second"), ("second", "first"), ("first", "first")
    text = _BLANK + FOOTPRINT + texels.locate(shape, "0", "1")
    for result, (x, y) in zip("rgba", corners):
        text += texels.place("offset", f"x_{x}", f"y_{y}", "z_first")
        text += f"call ({result}), {read_channel()}, (texture, base, offset, channel, 1);"
    return text


@routine(".f32 x, .f32 y, .u32 layer", ".u64 texture, .u32 cube, .f32 u, .f32 v, .f32 w")
def project_on_cube() -> str:
    """The longest component picks the face; of equal ones, the last."""
    return f"""
        .reg .b32 longest, major, t;
        .reg .b64 base;
        .reg .pred along_v, along_w, backwards;
        abs.f32 longest, u;
        abs.f32 t, v;
        setp.ge.f32 along_v, t, longest;
        max.f32 longest, longest, t;
        abs.f32 t, w;
        setp.ge.f32 along_w, t, longest;
        max.f32 longest, longest, t;
        and.pred along_v, along_v, !along_w;
        selp.f32 major, v, u, along_v;
        selp.f32 major, w, major, along_w;
        setp.lt.f32 backwards, major, {f32(0)};
        selp.u32 layer, 2, 0, along_v;
        selp.u32 layer, 4, layer, along_w;
        @backwards add.u32 layer, layer, 1;

        neg.f32 x, w;
        selp.f32 x, u, x, along_w;
        @backwards neg.f32 x, x;
        @backwards neg.f32 w, w;
        selp.f32 x, u, x, along_v;
        neg.f32 y, v;
        selp.f32 y, w, y, along_v;
        max.f32 longest, longest, {f32(2.0**-126)};
        rcp.approx.f32 t, longest;
        {"".join(f"mul.rn.f32 {x}, {x}, t; fma.rn.f32 {x}, {x}, {f32(0.5)}, {f32(0.5)};" for x in "xy")}

        {level_fields("0")}
        div.u32 depth, depth, 6;
        sub.u32 depth, depth, 1;
        min.u32 cube, cube, depth;
        mad.lo.u32 layer, cube, 6, layer;
    """


def _length(result: str, vector: str) -> str:
    """NVIDIA's estimate: the longest component, 11/32 of the next and a quarter of the shortest."""
    exchanges = (0, 1), (1, 2), (0, 1)
    return f"""
        {"".join(f"abs.f32 s{k}, {vector}{k};" for k in range(3))}
        {"".join(f"max.f32 t, s{i}, s{j}; min.f32 s{j}, s{i}, s{j}; mov.f32 s{i}, t;" for i, j in exchanges)}
        fma.rn.f32 t, s1, {f32(11 / 32)}, s0;
        fma.rn.f32 t, s2, {f32(1 / 4)}, t;
        max.f32 {result}, {result}, t;
    """


@routine(".f32 level", ".u64 texture, " + ", ".join(f".f32 {vector}{k}" for vector in "uv" for k in range(3)))
def level_of_gradients() -> str:
    """From the longest of a pixel's sides and diagonals, in texels."""
    scaled = "".join(
        f"""
        cvt.rn.f32.u32 t, {size};
        mul.rn.f32 u{k}, u{k}, t;
        mul.rn.f32 v{k}, v{k}, t;
        add.rn.f32 sum{k}, u{k}, v{k};
        sub.rn.f32 difference{k}, u{k}, v{k};
        """
        for k, size in enumerate(("width", "height", "depth"))
    )
    return f"""
        .reg .f32 s<3>, sum<3>, difference<3>, t;
        .reg .b64 base;
        {level_fields("0")}
        {scaled}
        mov.f32 level, {f32(0)};
        {_length("level", "sum")}
        {_length("level", "difference")}
        mul.rn.f32 level, level, {f32(11 / 16)};
        {_length("level", "u")}
        {_length("level", "v")}
        native.sfu.lg2 level, level;
    """


def element(use: Use, operand: int, index: int) -> str:
    """An element of a vector operand, or of the coordinates in an address. One alone needs no braces."""
    found, name = use.statement.operands[operand], f"${operand}"
    if isinstance(found, Address) and found.rest:
        found, name = found.rest[0], f"{name}_1"
    return f"{name}_{index}" if isinstance(found, Vector) or index else name


def has_coordinates(use: Use, operand: int) -> bool:
    found = use.statement.operands[operand]
    return isinstance(found, Address) and len(found.rest) == 1


def _point(use: Use, shifts: int) -> str | None:
    """Sets the registers of `POINT`. `shifts` is the place of the optional offsets among the operands."""
    geometry, operands = use.choice("|".join(GEOMETRIES | _CUBES)), use.statement.operands
    shifted = len(operands) > shifts
    if not has_coordinates(use, 1) or len(operands) not in (shifts, shifts + 1):
        return None
    if shifted and (geometry in _CUBES or not isinstance(operands[shifts], Vector)):
        return None  # comparing with a depth
    text = f".reg .b32 {_POINT}, u, v, w, r, g, b, a, level; .reg .b64 texture; mov.u64 texture, $1_0;"
    text += "".join(f"mov.b32 {name}, 0;" for name in (*_POINT.split(", "), "level"))
    for index, name in enumerate((GEOMETRIES | _CUBES)[geometry]):
        text += f"mov.b32 {name}, {element(use, 1, index)};"
    text += when(geometry == "a1d" and use.type == "f32", f"mov.f32 y, {f32(0.5)};")  # a plain 1d keeps y at its edge
    if shifted:
        text += "".join(f"mov.b32 {x}_shift, ${shifts}_{k};" for k, x in enumerate("xyz"[: int(geometry[-2])]))
    return text + when(geometry in _CUBES, f"call (x, y, z), {project_on_cube()}, (texture, z, u, v, w);")


def _shape(use: Use) -> str:
    return "volume" if "3d" in use else "cube" if use.choice("cube|acube") else "flat"


def _deliver(use: Use) -> str:
    """Everything is resident, so the optional predicate is true."""
    pair = isinstance(use.statement.operands[0], Pair)
    to, text = "$0_0" if pair else "$0", when(pair, "mov.pred $0_1, 1;")
    if use.types[0] == "f16x2":
        return text + f"cvt.rn.f16x2.f32 {to}_0, g, r; cvt.rn.f16x2.f32 {to}_1, a, b;"
    move = "cvt.rn.f16.f32" if use.types[0] == "f16" else "mov.b32"
    return text + "".join(f"{move} {to}_{k}, {x};" for k, x in enumerate("rgba"))


def _texture_forms(mipmap: str, geometries: str, coordinates: str, operands: str) -> list[str]:
    results = "v4.u32|s32|f16|f32", "v2.f16x2"
    return [f"tex.{mipmap}.{geometries}.{result}.{coordinates} d, [a, c]{operands}, e?" for result in results]


_PLAIN, _ALL = "|".join(GEOMETRIES), "|".join(GEOMETRIES | _CUBES)


@form(*_texture_forms("base?", _PLAIN, "s32", ""), *_texture_forms("level", _PLAIN, "s32", ", lod"))
def fetch_texel(use: Use) -> str | None:
    point = _point(use, 2 + ("level" in use))
    shifts = "".join(f"add.s32 {x}, {x}, {x}_shift;" for x in "xyz")
    call = f"call (r, g, b, a), {fetch()}, (texture, {'$2' if 'level' in use else 0}, x, y, z);"
    return point and point + shifts + call + _deliver(use)


@form(*_texture_forms("base?", _ALL, "f32", ""), *_texture_forms("level", _ALL, "f32", ", lod"))
@form(*_texture_forms("grad", _PLAIN, "f32", ", dPdx, dPdy"))
def sample_texture(use: Use) -> str | None:
    point = _point(use, 2 + ("level" in use) + 2 * ("grad" in use))
    level = when("level" in use, "mov.f32 level, $2;")
    if "grad" in use:
        dimensions = int(use.choice(_PLAIN)[-2])
        gradients = (element(use, vector, k) if k < dimensions else f32(0) for vector in (2, 3) for k in range(3))
        level = f"call (level), {level_of_gradients()}, (texture, {', '.join(gradients)});"
    call = f"call (r, g, b, a), {sample(_shape(use))}, (texture, level, {int(bool(level))}, {_POINT});"
    return point and point + level + call + _deliver(use)


@form("tld4.r|g|b|a.2d|a2d|cube|acube.v4.u32|s32|f32.f32 d, [a, c], e?")
def gather_texels(use: Use) -> str | None:
    point, channel = _point(use, 2), "rgba".index(use.choice("r|g|b|a"))
    return (
        point and f"{point} call (r, g, b, a), {gather(_shape(use))}, (texture, {channel}, {_POINT}); {_deliver(use)}"
    )


@form("txq|suq.width|height|depth.b32 d, [a]", "txq.level.width|height|depth.b32 d, [a], lod")
def query_size(use: Use) -> str:
    """What has no third dimension has a depth of 0."""
    return f"""
        .reg .b32 level;
        .reg .b64 texture, base;
        .reg .pred flat;
        mov.u64 texture, $1_0;
        {fields("levels")}
        sub.u32 levels, levels, 1;
        min.u32 level, {"$2" if "level" in use else 0}, levels;
        {level_fields("level")}
        setp.eq.u32 flat, depth, 1;
        setp.eq.and.u32 flat, level, 0, flat;
        selp.u32 depth, 0, depth, flat;
        mov.b32 $0, {use.choice("width|height|depth")};
    """
