"""Integer instructions, at any width."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.frame import Frame, any_open, elementwise
from wavecheck.backends.ir.evaluator.values import Elements, ones, union, wrap
from wavecheck.backends.simt.sparse import Array

Arithmetic = Callable[[Array, Array], Array]

WRAPPING: dict[str, Arithmetic] = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}


def bounds(width: int, signed: bool) -> tuple[int, int]:
    return (-(1 << (width - 1)), ones(width - 1)) if signed else (0, ones(width))


def unbounded(arithmetic: Arithmetic, left: Elements, right: Elements, signed: bool) -> Array:
    """The result that integers of unlimited width would give."""
    room = 2 * left.width if arithmetic is operator.mul else left.width + 1
    return arithmetic(left.numbers(signed, room), right.numbers(signed, room))


def overflows(numbers: Array, width: int, signed: bool) -> Array:
    least, most = bounds(width, signed)
    return np.asarray((numbers < least) | (numbers > most))


def broken_promise(result: Elements, broken: Array, *operands: Elements) -> Elements:
    """Poison where a flag's promise is broken, or might be for some choice of the open bits."""
    return result.poison_where(union((broken, any_open(*operands))))


def wrapping(arithmetic: Arithmetic, left: Elements, right: Elements) -> Elements:
    open = union((left.open, right.open))
    carried = None if open is None else wrap(open | -open, left.width)  # carries move only upward
    return Elements(left.width, wrap(arithmetic(left.bits, right.bits), left.width), carried)


@elementwise(*WRAPPING)
def add_subtract_multiply(frame: Frame, left: Elements, right: Elements) -> Elements:
    arithmetic = WRAPPING[frame.instruction.opcode]
    result = wrapping(arithmetic, left, right)
    for flag in frame.instruction.flags:
        signed = flag == "nsw"
        overflow = overflows(unbounded(arithmetic, left, right, signed), left.width, signed)
        result = broken_promise(result, overflow, left, right)
    return result


@elementwise("udiv", "sdiv", "urem", "srem")
def divide(frame: Frame, left: Elements, right: Elements) -> Elements:
    opcode, width = frame.instruction.opcode, left.width
    signed = opcode[0] == "s"
    frame.stop_where((right.bits == 0) | right.is_open, "division by zero")
    if signed:
        may_be_least = (left.bits ^ 1 << (width - 1)) & ~left.open_bits == 0
        frame.stop_where(may_be_least & (right.bits == ones(width)), "signed division overflows")
    dividend, divisor = (wrap(abs(each.signed()), width) if signed else each.bits for each in (left, right))
    divisor = np.maximum(divisor, 1)
    magnitude = dividend % divisor if opcode.endswith("rem") else dividend // divisor
    if signed:
        negative = (left.bits if opcode == "srem" else left.bits ^ right.bits) >> (width - 1) != 0
        magnitude = np.where(negative, -magnitude, magnitude)
    result = Elements(width, wrap(magnitude, width)).open_where(any_open(left))
    return broken_promise(result, dividend % divisor != 0, left) if "exact" in frame.instruction.flags else result


def bitwise_and(left: Elements, right: Elements) -> Elements:
    open = union((left.open, right.open))
    if open is not None:
        open = open & (left.bits | left.open_bits) & (right.bits | right.open_bits)
    return Elements(left.width, left.bits & right.bits, open)


def bitwise_or(left: Elements, right: Elements) -> Elements:
    open = union((left.open, right.open))
    if open is not None:
        open = open & ~(left.bits & ~left.open_bits | right.bits & ~right.open_bits)
    return Elements(left.width, left.bits | right.bits, open)


def bitwise_xor(left: Elements, right: Elements) -> Elements:
    return Elements(left.width, left.bits ^ right.bits, union((left.open, right.open)))


BITWISE = {"and": bitwise_and, "or": bitwise_or, "xor": bitwise_xor}


@elementwise(*BITWISE)
def bitwise(frame: Frame, left: Elements, right: Elements) -> Elements:
    result = BITWISE[frame.instruction.opcode](left, right)
    if "disjoint" in frame.instruction.flags:
        return result.poison_where((left.bits | left.open_bits) & (right.bits | right.open_bits) != 0)
    return result


def shifted(opcode: str, width: int, bits: Array, amount: Array) -> Array:
    """For amounts below the width."""
    if opcode == "ashr":
        signed = Elements(width, bits).signed()
        return wrap(signed >> amount.astype(signed.dtype), width)
    return wrap(bits << amount, width) if opcode == "shl" else bits >> amount


def moved(value: Elements, width: int, move: Callable[[Array], Array]) -> Elements:
    """The result of an operation that only moves or copies bits, and so moves the open ones too."""
    return Elements(width, move(value.bits), None if value.open is None else move(value.open))


@elementwise("shl", "lshr", "ashr")
def shift(frame: Frame, value: Elements, amount: Elements) -> Elements:
    width, distance = value.width, np.minimum(amount.bits, value.width - 1)
    result = moved(value, width, partial(shifted, frame.instruction.opcode, width, amount=distance))
    for flag in frame.instruction.flags:  # each promises that shifting back restores the value
        back = shifted({"nuw": "lshr", "nsw": "ashr", "exact": "shl"}[flag], width, result.bits, distance)
        result = broken_promise(result, back != value.bits, value)
    return result.open_where(any_open(amount)).poison_where(amount.bits | amount.open_bits >= width)


def resized(value: Elements, width: int, signed: bool = False) -> Elements:
    return moved(value, width, lambda bits: wrap(Elements(value.width, bits).signed() if signed else bits, width))


@elementwise("trunc", "zext", "sext")
def resize(frame: Frame, value: Elements) -> Elements:
    result = resized(value, frame.width, signed=frame.instruction.opcode == "sext")
    for flag in frame.instruction.flags:
        if flag == "nneg":
            result = result.poison_where((value.bits | value.open_bits) >> (value.width - 1) != 0)
        else:
            result = broken_promise(result, resized(result, value.width, flag == "nsw").bits != value.bits, value)
    return result


_RELATIONS = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le}
_RELATIONS |= {"gt": operator.gt, "ge": operator.ge}


def compared(predicate: str, left: Elements, right: Elements) -> Elements:
    relation, flip = _RELATIONS[predicate[-2:]], 1 << (left.width - 1) if predicate[0] == "s" else 0
    first, second = left.bits ^ flip, right.bits ^ flip
    result = Elements.of(1, relation(first, second))
    if (open := union((left.open, right.open))) is None:
        return result
    if predicate in ("eq", "ne"):
        return result.open_where((open != 0) & ((first ^ second) & ~open == 0))
    one_extreme = relation(first & ~left.open_bits, second | right.open_bits)
    return result.open_where(one_extreme != relation(first | left.open_bits, second & ~right.open_bits))


@elementwise("icmp")
def compare(frame: Frame, left: Elements, right: Elements) -> Elements:
    result, scalar = compared(frame.instruction.operation, left, right), frame.operand_type(0).scalar
    if isinstance(scalar, types.PointerType):
        result = result.open_where(frame.run.address_map.unknown_order(scalar.space, left, right))
    if "samesign" in frame.instruction.flags:
        return broken_promise(result, (left.bits ^ right.bits) >> (left.width - 1) != 0, left, right)
    return result
