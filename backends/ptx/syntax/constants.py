"""Literals and constant expressions, which follow C on 64-bit integers and doubles."""

import operator
import re
from collections.abc import Callable
from typing import Any

from wavecheck.backends.ptx.syntax.model import Number
from wavecheck.backends.ptx.syntax.tokens import Tokens

WARP_SIZE = 32
_INTEGERS = [
    (re.compile(r"([1-9]\d{0,19})U?"), 10),
    (re.compile(r"0[xX]([\da-fA-F]+)U?"), 16),
    (re.compile(r"(0[0-7]*)U?"), 8),
    (re.compile(r"0[bB]([01]+)U?"), 2),
]
_ENDS = frozenset(",;]}")
_FLOAT_BITS = re.compile(r"0[fF][\da-fA-F]{8}|0[dD][\da-fA-F]{16}")
_DECIMAL = re.compile(r"(\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+")


def _divide(left: Any, right: Any) -> Any:
    if isinstance(left, float) or isinstance(right, float):
        return left / right
    return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)


_UNARY: dict[str, Callable[[Any], Any]] = {"+": operator.pos, "-": operator.neg, "~": operator.inv, "!": operator.not_}
_LEVELS: list[dict[str, Callable[[Any, Any], Any]]] = [
    {"||": lambda left, right: bool(left or right)},
    {"&&": lambda left, right: bool(left and right)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda left, right: left << (right & 63), ">>": lambda left, right: left >> (right & 63)},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _divide, "%": lambda left, right: (left & 2**64 - 1) % (right & 2**64 - 1)},
]
_BINARY = {sign: (level, apply) for level, signs in enumerate(_LEVELS) for sign, apply in signs.items()}


def literal(tokens: Tokens) -> Number:
    at, text = tokens.at, tokens.next
    for pattern, base in _INTEGERS:
        if match := pattern.fullmatch(text):
            if (value := int(match[1], base)) >> 64:
                tokens.fail("this number does not fit in 64 bits")
            tokens.take()
            return Number(at, value)
    if _FLOAT_BITS.fullmatch(text):
        return Number(at, int(tokens.take()[2:], 16), float_bits=4 * (len(text) - 2))
    if _DECIMAL.fullmatch(text):
        return Number(at, float(tokens.take()))
    if not tokens.accept("WARP_SZ"):
        tokens.expected("a number")
    return Number(at, WARP_SIZE)


def expression(tokens: Tokens, lowest_level: int = 0) -> Number:
    if tokens.next[:1].isdigit() and tokens.after_next() in _ENDS:  # as nearly all are
        return literal(tokens)
    tokens.descend()
    left = _unary(tokens)
    while tokens.next in _BINARY and _BINARY[tokens.next][0] >= lowest_level:
        at = tokens.at
        level, apply = _BINARY[tokens.take()]
        left = _compute(tokens, at, apply, left, expression(tokens, level + 1))
    if lowest_level == 0 and tokens.accept("?"):
        chosen = expression(tokens)
        tokens.expect(":")
        other = expression(tokens)
        left = chosen if left.value else other
    tokens.ascend()
    return left


def integer(tokens: Tokens) -> int:
    return _as_integer(tokens, expression(tokens))


def count(tokens: Tokens) -> int:
    """A plain integer literal, for where `>` or `+` may follow and be no operator."""
    return _as_integer(tokens, literal(tokens))


def _as_integer(tokens: Tokens, number: Number) -> int:
    if number.float_bits or not isinstance(number.value, int):
        tokens.fail("expected an integer", number.at)
    return number.value


def _unary(tokens: Tokens) -> Number:
    at = tokens.at
    if tokens.next in _UNARY:
        sign = tokens.take()
        operand = expression(tokens, len(_LEVELS))
        if sign == "-" and operand.float_bits:
            return Number(at, int(operand.value) ^ 1 << operand.float_bits - 1, operand.float_bits)
        return Number(at, _compute(tokens, at, _UNARY[sign], operand).value)
    if tokens.accept("("):
        inner = expression(tokens)
        tokens.expect(")")
        return inner
    return literal(tokens)


def _compute(tokens: Tokens, at: int, apply: Callable[..., Any], *operands: Number) -> Number:
    if any(operand.float_bits for operand in operands):
        tokens.fail("a float written as its bits cannot be part of an expression", at)
    try:
        value = apply(*(operand.value for operand in operands))
    except ZeroDivisionError:
        tokens.fail("division by zero in a constant expression", at)
    except TypeError:
        tokens.fail("this operator needs integers", at)
    if not isinstance(value, float):
        value = int(value) if -(2**63) <= value < 2**64 else value % 2**64
    return Number(operands[0].at, value)
