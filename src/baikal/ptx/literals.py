"""Literals: reading constant expressions, and the bits that they stand for in a type."""

from __future__ import annotations

import math
import operator
import re
import struct
from collections.abc import Callable
from typing import Any

from baikal.ptx.errors import LimitError, MalformedError
from baikal.ptx.lexer import MAX_NESTING, Tokens
from baikal.ptx.syntax import TYPE_BITS, Float, Integer

_INTEGER = re.compile(r"(?:0[xX]([0-9a-fA-F]{1,32})|0[bB]([01]{1,64})|0([0-7]{0,22})|([1-9][0-9]{0,19}))U?")
_BASES = (16, 2, 8, 10)
_HEX_FLOAT = re.compile(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}")
_DECIMAL_FLOAT = re.compile(r"(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][-+]?[0-9]+)?")
_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS, 1) for symbol in symbols.split()}
ABOVE_COMPARISONS = _PRECEDENCE[">"]
"""The precedence at which an expression ends before a `>`, as it must in `name<8>`."""
_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
_OF_FLOATS: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
_OF_INTEGERS: dict[str, Callable[[int, int], int]] = {
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    "%": operator.mod,
}
_SIGN = 1 << 63


def expression(tokens: Tokens, precedence: int = 0, depth: int = 0) -> Integer | Float:
    """A constant expression whose operators all bind more tightly than `precedence`: as in C, in 64 bits."""
    left = _unary(tokens, depth)
    while (level := _PRECEDENCE.get(tokens.peek(), 0)) > precedence:
        symbol = tokens.take()
        right = expression(tokens, level, depth + 1)
        try:
            left = _binary(tokens, symbol, left, right)
        except ZeroDivisionError:
            raise tokens.error("division by zero") from None
    if precedence or not tokens.accept("?"):
        return left
    if not isinstance(left, Integer):
        raise tokens.error("'?' needs an integer")
    first = expression(tokens, 0, depth + 1)
    tokens.expect(":")
    second = expression(tokens, 0, depth + 1)
    return first if left.value else second  # against the manual, ptxas leaves it its own signedness


def integer(tokens: Tokens, precedence: int = 0) -> int:
    value = expression(tokens, precedence)
    if not isinstance(value, Integer):
        raise tokens.error("expected an integer, found a floating-point number")
    return value.value


def _wrapped(value: int, unsigned: bool) -> Integer:
    return Integer(value % (2 * _SIGN) if unsigned else (value + _SIGN) % (2 * _SIGN) - _SIGN, unsigned)


def _binary(tokens: Tokens, symbol: str, left: Integer | Float, right: Integer | Float) -> Integer | Float:
    if isinstance(left, Float) and isinstance(right, Float) and symbol in _TESTS | _OF_FLOATS:
        x, y = _real(left), _real(right)
        if symbol in _TESTS:
            return Integer(int(_TESTS[symbol](x, y)))
        return Float(_float_bits(_OF_FLOATS[symbol](x, y), 64), 64)
    if not (isinstance(left, Integer) and isinstance(right, Integer)):
        raise tokens.error(f"'{symbol}' needs integers" + ", or two floating-point numbers" * (symbol in _OF_FLOATS))
    if symbol in ("&&", "||"):
        return Integer(int((all if symbol == "&&" else any)((left.value, right.value))))
    if symbol in ("<<", ">>"):
        shift = operator.lshift if symbol == "<<" else operator.rshift
        return _wrapped(shift(left.value, right.value & 63), left.unsigned)
    unsigned = left.unsigned or right.unsigned or symbol == "%"
    a, b = (_wrapped(each.value, unsigned).value for each in (left, right))
    return Integer(int(_TESTS[symbol](a, b))) if symbol in _TESTS else _wrapped(_OF_INTEGERS[symbol](a, b), unsigned)


def _unary(tokens: Tokens, depth: int) -> Integer | Float:
    if depth > MAX_NESTING:
        raise LimitError(f"an expression is nested more than {MAX_NESTING} deep", tokens.file, tokens.line)
    if tokens.peek() not in ("(", "-", "+", "~", "!"):
        return number(tokens)
    if (symbol := tokens.take()) == "(":
        if tokens.peek() not in (".s64", ".u64"):
            value = expression(tokens, 0, depth + 1)
            tokens.expect(")")
            return value
        symbol = tokens.take()
        tokens.expect(")")
    value = _unary(tokens, depth + 1)
    if isinstance(value, Float):
        if symbol not in ("-", "+"):
            raise tokens.error(f"'{symbol}' needs an integer")
        return Float(value.bits ^ (symbol == "-") << value.width - 1, value.width)
    match symbol:
        case "+":
            return value
        case "-":
            return _wrapped(-value.value, value.unsigned)
        case "~":
            return _wrapped(~value.value, True)
        case "!":
            return Integer(int(not value.value))
    return _wrapped(value.value, symbol == ".u64")


def number(tokens: Tokens) -> Integer | Float:
    token = tokens.peek()
    value: Integer | Float
    if (match := _INTEGER.fullmatch(token)) and match.lastindex:
        magnitude = int(match[match.lastindex] or "0", _BASES[match.lastindex - 1])
        value = Integer(magnitude, magnitude >= _SIGN or token[-1] == "U")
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
            return _float_bits(float(literal.value), width)
        return int(literal.value != 0) if kind == "pred" else literal.value & (1 << width) - 1
    if literal.width == width:
        return literal.bits
    if kind not in ("f16", "f32", "f64", "b32", "b64"):
        raise MalformedError(f"a floating-point number cannot be a .{kind}")
    return _float_bits(_real(literal), width)


def _real(literal: Float) -> float:
    return float(struct.unpack(_FORMATS[literal.width], literal.bits.to_bytes(literal.width // 8, "little"))[0])


def _float_bits(value: float, width: int) -> int:
    try:
        return int.from_bytes(struct.pack(_FORMATS[width], value), "little")
    except OverflowError:
        return _float_bits(math.copysign(math.inf, value), width)
