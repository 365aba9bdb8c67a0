"""Volta's `mma.m8n8k4` in f16: four separate products, each of quad `n` and quad `n + 4`.

A thread holds four elements of A and four of B, along k or across it. The upper quad has rows 4 to 7 of A and of the
accumulator, and columns 4 to 7 of B. In f16 a thread holds a row of the accumulator; in f32, element `n` is in row
`(lane & 1) + (n & 2)` of its quad's four and in column `(n & 5) + (lane & 2)`.
"""

from baikal.ptx.library.forms import Use, form
from baikal.ptx.library.matrix import MEET, QUAD, has_sizes, layouts, load_sums, store_sums

_SUMS = 8
_UPPER = 16


def _fetch(result: str, words: tuple[str, str], quad: str, place: str, element: str) -> str:
    """One of the four f16 that a thread has in two words, as an f32."""
    return f"""
        add.u32 source, {quad}, {place};
        shfl.idx.b32 low, {words[0]}, source, 31;
        shfl.idx.b32 high, {words[1]}, source, 31;
        shl.b32 distance, {element}, 4;
        mov.b64 both, {{low, high}};
        shr.b64 both, both, distance;
        native.h2f {result}, both;
    """


@form(
    "mma.sync.aligned.m8n8k4.row|col.row|col.f16.f16.f16.f16 d, a, b, c",
    "mma.sync.aligned.m8n8k4.row|col.row|col.f32.f16.f16.f16|f32 d, a, b, c",
)
def multiply_and_add(use: Use) -> str | None:
    (a_layout, b_layout), (d_kind, *_, c_kind) = layouts(use), use.types
    if not has_sizes(use, _SUMS // (1 + (d_kind == "f16")), 2, 2, _SUMS // (1 + (c_kind == "f16"))):
        return None
    text = f"""
        .reg .b32 own, pair<2>, source, low, high, distance, k, x, y, row<{_SUMS}>, column<{_SUMS}>;
        .reg .b64 both;
        .reg .pred more;
        {MEET}
        and.b32 own, %laneid, {-QUAD};
        and.b32 pair0, own, {_UPPER - 1};
        add.u32 pair1, pair0, {_UPPER};
    """
    text += load_sums(_SUMS, c_kind) if c_kind == d_kind else f".reg .b32 sum<{_SUMS}>;"
    products = ""
    for n in range(_SUMS):
        row, column, half = f"row{n}", f"column{n}", n // QUAD
        if d_kind == "f16":
            text += f"and.b32 {row}, %laneid, 3; mov.b32 {column}, {n % QUAD};"
        else:
            text += f"and.b32 {row}, %laneid, 1; add.u32 {row}, {row}, {n & 2};"
            text += f"and.b32 {column}, %laneid, 2; add.u32 {column}, {column}, {n & 1};"
        if c_kind != d_kind:
            text += _fetch(f"sum{n}", (f"$3_{2 * half}", f"$3_{2 * half + 1}"), "own", row, column)
        products += _fetch("x", ("$1_0", "$1_1"), "own", *((row, "k") if a_layout == "row" else ("k", row)))
        products += _fetch(
            "y", ("$2_0", "$2_1"), f"pair{half}", *((column, "k") if b_layout == "col" else ("k", column))
        )
        products += f"fma.rn.f32 sum{n}, x, y, sum{n};"
    return f"""
        {text}
        mov.u32 k, 0;
    next:
        {products}
        add.u32 k, k, 1;
        setp.lt.u32 more, k, {QUAD};
        @more bra next;
        {store_sums(_SUMS, d_kind)}
    """
