"""Literals: reading constant expressions, and the bits that they stand for in a type."""

from __future__ import annotations

import math
import operator
import re
import struct
from collections.abc import Callable

from baikal.ptx.errors import LimitError, MalformedError
from baikal.ptx.lexer import MAX_NESTING, Tokens
from baikal.ptx.syntax import TYPE_BITS, Float, Integer

_INTEGER = re.compile(r"(?:0[xX]([0-9a-fA-F]{1,32})|0[bB]([01]{1,64})|0([0-7]{0,22})|([1-9][0-9]{0,19}))U?")
_BASES = (16, 2, 8, 10)
_HEX_FLOAT = re.compile(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}")
_DECIMAL_FLOAT = re.compile(r"(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?")
_FORMATS = {16: "<e", 32: "<f", 64: "<d"}


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_BINARY: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "|": (1, operator.or_),
    "^": (2, operator.xor),
    "&": (3, operator.and_),
    "<<": (4, lambda a, n: a << (n & 63) & (1 << 64) - 1),
    ">>": (4, lambda a, n: a >> (n & 63)),
    "+": (5, operator.add),
    "-": (5, operator.sub),
    "*": (6, lambda a, b: (a * b + (1 << 63)) % (1 << 64) - (1 << 63)),
    "/": (6, _quotient),
    "%": (6, operator.mod),
}


def expression(tokens: Tokens, precedence: int = 0, depth: int = 0) -> Integer | Float:
    left = _unary(tokens, depth)
    while (binary := _BINARY.get(tokens.peek())) and binary[0] > precedence:
        symbol = tokens.take()
        right = expression(tokens, binary[0], depth + 1)
        if not (isinstance(left, Integer) and isinstance(right, Integer)):
            raise tokens.error(f"'{symbol}' needs integers")
        if symbol in "/%" and right.value == 0:
            raise tokens.error("division by zero")
        left = Integer(binary[1](left.value, right.value))
    return left


def integer(tokens: Tokens) -> int:
    value = expression(tokens)
    if not isinstance(value, Integer):
        raise tokens.error("expected an integer, found a floating-point number")
    return value.value


def _unary(tokens: Tokens, depth: int) -> Integer | Float:
    if depth > MAX_NESTING:
        raise LimitError(f"an expression is nested more than {MAX_NESTING} deep", tokens.file, tokens.line)
    if tokens.accept("("):
        value = expression(tokens, 0, depth + 1)
        tokens.expect(")")
        return value
    if tokens.peek() not in ("-", "+", "~", "!"):
        return number(tokens)
    sign, value = tokens.take(), _unary(tokens, depth + 1)
    if isinstance(value, Integer):
        return Integer({"-": -value.value, "+": value.value, "~": ~value.value, "!": int(not value.value)}[sign])
    if sign in "~!":
        raise tokens.error(f"'{sign}' needs an integer")
    return Float(value.bits ^ (sign == "-") << value.width - 1, value.width)


def number(tokens: Tokens) -> Integer | Float:
    token = tokens.peek()
    value: Integer | Float
    if (match := _INTEGER.fullmatch(token)) and match.lastindex:
        value = Integer(int(match[match.lastindex] or "0", _BASES[match.lastindex - 1]))
    elif _HEX_FLOAT.fullmatch(token):
        value = Float(int(token[2:], 16), 4 * len(token[2:]))
    elif _DECIMAL_FLOAT.fullmatch(token):
        value = Float(_float_bits(float(token), 64), 64)
    elif token == "WARP_SZ":
        value = Integer(32)
    else:
        raise tokens.expected("a number")
    tokens.take()
    return value


def bits_of(literal: Integer | Float, kind: str) -> int:
    """The literal as a value of the type `kind`."""
    width = TYPE_BITS[kind]
    if isinstance(literal, Integer):
        if kind in ("f32", "f64"):
            return _float_bits(literal.value, width)
        return literal.value & (1 << width) - 1
    if literal.width == width:
        return literal.bits
    if kind not in ("f16", "f32", "f64", "b32", "b64"):
        raise MalformedError(f"a floating-point number cannot be a .{kind}")
    return _float_bits(
        struct.unpack(_FORMATS[literal.width], literal.bits.to_bytes(literal.width // 8, "little"))[0], width
    )


def _float_bits(value: float, width: int) -> int:
    try:
        return int.from_bytes(struct.pack(_FORMATS[width], value), "little")
    except OverflowError:
        return _float_bits(math.copysign(math.inf, value), width)
