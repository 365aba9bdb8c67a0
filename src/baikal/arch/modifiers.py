"""The layouts of an instruction's `modifiers` field. `opcodes` says which one applies and what its fields mean."""

from amaranth.lib import data, enum


class Rounding(enum.IntEnum, shape=2):
    RN = 0
    RZ = 1
    RM = 2
    RP = 3


class Function(enum.IntEnum, shape=3):
    RCP = 0
    RSQRT = 1
    SQRT = 2
    EX2 = 3
    LG2 = 4
    SIN = 5
    COS = 6
    TANH = 7


class Space(enum.IntEnum, shape=2):
    GLOBAL = 0
    SHARED = 1
    LOCAL = 2
    GENERIC = 3


class Size(enum.IntEnum, shape=3):
    """The binary logarithm of the bytes that a thread moves."""

    B8 = 0
    B16 = 1
    B32 = 2
    B64 = 3
    B128 = 4


class Atomic(enum.IntEnum, shape=4):
    ADD = 0
    MIN = 1
    MAX = 2
    INC = 3
    DEC = 4
    AND = 5
    OR = 6
    XOR = 7
    EXCH = 8
    CAS = 9
    FADD = 10


class Shuffle(enum.IntEnum, shape=2):
    IDX = 0
    UP = 1
    DOWN = 2
    BFLY = 3


class Plain(data.Struct):
    """No modifiers."""

    unused: 0


class Integer(data.Struct):
    signed: 1
    high: 1
    carry: 1


class Logic(data.Struct):
    invert: 1


class Shift(data.Struct):
    signed: 1
    left: 1
    wrap: 1


class Compare(data.Struct):
    signed: 1
    less: 1
    equal: 1
    greater: 1
    unordered: 1
    chain: 1
    ftz: 1
    abs_a: 1
    table: 4


class Dot(data.Struct):
    signed_a: 1
    signed_b: 1
    high: 1


class Product(data.Struct):
    signed_a: 1
    signed_b: 1
    odd: 1


class ByteProduct(data.Struct):
    signed_a: 1
    signed_b: 1


class HalfProduct(data.Struct):
    bf16: 1
    tf32: 1
    for_f16: 1


class Float(data.Struct):
    rounding: Rounding
    ftz: 1
    sat: 1
    neg_a: 1
    abs_a: 1
    neg_c: 1
    abs_c: 1
    nan: 1


class Half(data.Struct):
    """Begins like `Float`."""

    rounding: Rounding
    ftz: 1
    sat: 1
    neg_a: 1
    abs_a: 1
    neg_c: 1
    abs_c: 1
    nan: 1
    relu: 1
    bf16: 1
    high: 1


class HalfCompare(data.Struct):
    """Begins like `Compare`."""

    signed: 1
    less: 1
    equal: 1
    greater: 1
    unordered: 1
    chain: 1
    ftz: 1
    abs_a: 1
    table: 4
    bf16: 1
    high: 1


class Double(data.Struct):
    rounding: Rounding
    neg_a: 1
    abs_a: 1
    neg_c: 1
    abs_c: 1


class Convert(data.Struct):
    rounding: Rounding
    ftz: 1
    signed: 1
    bf16: 1
    high: 1


class Approximate(data.Struct):
    function: Function


MAX_SCALE = 4
"""The greatest `scale` of an address: the shift for a vector of 16 bytes."""


class Access(data.Struct):
    space: Space
    size: Size
    scale: 3
    signed: 1
    volatile: 1
    atomic: Atomic


class Matrices(data.Struct):
    """Begins as `Access` does."""

    space: Space
    size: Size
    scale: 3
    transposed: 1


class Fence(data.Struct):
    acquire: 1


class Exchange(data.Struct):
    mode: Shuffle


class Branch(data.Struct):
    yields: 1
    diverged: 1


class Barrier(data.Struct):
    arrive: 1
