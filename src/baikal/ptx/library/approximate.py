"""The `.approx` forms. The special-function unit flushes subnormals, so without `.ftz` they are scaled around it."""

import math

from baikal.ptx.library.forms import Use, f32, form, when
from baikal.ptx.library.single import SMALLEST_NORMAL

_UP = 2.0**24


def _scale_into_range(x: str, shrink: bool = True) -> str:
    """Sets `scale` to a power of two by which `x` and, with `shrink`, its reciprocal become normal."""
    return f"""
        .reg .f32 size, scale;
        .reg .pred extreme;
        abs.f32 size, {x};
        setp.lt.f32 extreme, size, {SMALLEST_NORMAL};
        selp.f32 scale, {f32(_UP)}, {f32(1)}, extreme;
        {when(shrink, f"setp.gt.f32 extreme, size, {f32(2.0**126)}; selp.f32 scale, {f32(0.25)}, scale, extreme;")}
    """


@form("rcp.approx.ftz?.f32 d, a")
def reciprocal(use: Use) -> str:
    text = ".reg .f32 x; mov.f32 x, $1;"
    if "ftz" in use:
        return text + "native.sfu.rcp $0, x;"
    return text + _scale_into_range("x") + "mul.rn.f32 x, x, scale; native.sfu.rcp x, x; mul.rn.f32 $0, x, scale;"


@form("div.approx|full.ftz?.f32 d, a, b")
def divide(use: Use) -> str:
    multiply = f"mul.rn{use.keep('ftz')}.f32"
    text = ".reg .f32 a, b; mov.f32 a, $1; mov.f32 b, $2;"
    if "full" in use or "ftz" not in use:
        text += _scale_into_range("b", shrink="full" in use) + f"{multiply} a, a, scale; {multiply} b, b, scale;"
    return text + f"native.sfu.rcp b, b; {multiply} $0, a, b;"


_UNSCALE = {
    "sqrt": f"mul.rn.f32 x, x, {f32(_UP**-0.5)};",
    "rsqrt": f"mul.rn.f32 x, x, {f32(_UP**0.5)};",
    "lg2": f"sub.rn.f32 x, x, {f32(math.log2(_UP))};",
    "ex2": "mul.rn.f32 x, x, x;",
}


@form("sqrt|rsqrt|lg2|ex2.approx.ftz?.f32 d, a")
def elementary(use: Use) -> str:
    text = f"native.sfu.{use.opcode} x, x;"
    if "ftz" not in use:
        limit, scale = (f32(-126), 0.5) if use.opcode == "ex2" else (SMALLEST_NORMAL, _UP)
        text = f"setp.lt.f32 tiny, x, {limit}; @tiny mul.rn.f32 x, x, {f32(scale)}; {text} @tiny {_UNSCALE[use.opcode]}"
    return f".reg .f32 x; .reg .pred tiny; mov.f32 x, $1; {text} mov.f32 $0, x;"


@form("sin|cos.approx.ftz?.f32 d, a")
def circular(use: Use) -> str:
    return f".reg .f32 turns; mul.rz.f32 turns, $1, {f32(1 / math.tau)}; native.sfu.{use.opcode} $0, turns;"


@form("tanh.approx.f32 d, a")
def hyperbolic_tangent(use: Use) -> str:
    """`1 - 2 / (exp(2x) + 1)`, but for small arguments, where that cancels and the series is short."""
    return f"""
        .reg .f32 x, size, far, near;
        .reg .pred small;
        mov.f32 x, $1;
        mul.rn.f32 far, x, {f32(2 / math.log(2))};
        native.sfu.ex2 far, far;
        add.rn.f32 far, far, {f32(1)};
        native.sfu.rcp far, far;
        fma.rn.f32 far, far, {f32(-2)}, {f32(1)};
        mul.rn.f32 size, x, x;
        fma.rn.f32 near, size, {f32(-1 / 3)}, {f32(1)};
        mul.rn.f32 near, near, x;
        setp.lt.f32 small, size, {f32(2.0**-7)};
        selp.f32 $0, near, far, small;
    """


@form("rcp|rsqrt.approx.ftz.f64 d, a")
def upper_word(use: Use) -> str:
    """Works on the upper word, whose exponent is taken out and put back around the f32 function."""
    root = use.opcode == "rsqrt"
    return f"""
        .reg .b64 a;
        .reg .b32 hi, size, power, x;
        .reg .pred p;
        mov.f64 a, $1;
        mov.b64 {{_, hi}}, a;
        and.b32 size, hi, 0x7fffffff;
        sub.u32 power, size, 0x3ff00000;
        and.b32 power, power, {0xFFE00000 if root else 0xFFF00000};
        sub.u32 x, size, power;
        mad.lo.u32 x, x, 8, {(0x3F800000 - 8 * 0x3FF00000) % 2**32};
        native.sfu.{use.opcode} x, x;
        shr.u32 x, x, 3;
        {when(root, "shr.s32 power, power, 1;")}
        sub.u32 x, x, power;
        add.u32 x, x, {0x3FF00000 - 0x3F800000 // 8};
        setp.lt.s32 p, x, 0x100000;
        setp.eq.or.u32 p, size, 0x7ff00000, p;
        selp.b32 x, 0, x, p;
        setp.lt.u32 p, size, 0x100000;
        selp.b32 x, 0x7ff00000, x, p;
        copysign.f32 x, hi, x;
        setp.gt.u32 p, size, 0x7ff00000;
        {when(root, "setp.ge.or.u32 p, hi, 0x80100000, p;")}
        selp.b32 x, 0x7fffffff, x, p;
        mov.b64 $0, {{0, x}};
    """


@form("rsqrt.approx.f64 d, a")
def reciprocal_root_f64(use: Use) -> str:
    return ".reg .f64 root; sqrt.rn.f64 root, $1; rcp.rn.f64 $0, root;"
