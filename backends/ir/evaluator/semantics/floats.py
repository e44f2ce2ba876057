"""Float arithmetic and comparison."""

import ctypes
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np

from wavecheck.backends.ir.evaluator.formats import DOUBLE, Format
from wavecheck.backends.ir.evaluator.frame import Frame, elementwise
from wavecheck.backends.ir.evaluator.intervals import Interval, at_points, over_corners
from wavecheck.backends.ir.evaluator.semantics.latitude import (
    allowed_ulps,
    fast_math,
    float_operand,
    floating,
    flushed,
    forbidden,
    loosened,
)
from wavecheck.backends.ir.evaluator.values import Datum, Elements, union
from wavecheck.backends.simt.sparse import Array

_REGROUPING_ULPS = 4  # of the operands, for each operation that may be reassociated
_RECIPROCAL_ULPS = 4  # of x * (1 / y), with an approximate reciprocal

_c_fma = ctypes.CFUNCTYPE(*[ctypes.c_double] * 4)(("fma", ctypes.CDLL(None)))


def add(left: Interval, right: Interval) -> Interval:
    return over_corners(left.format, np.add, left, right)


def multiply(left: Interval, right: Interval) -> Interval:
    product = over_corners(left.format, np.multiply, left, right)
    return _or_invalid_product(product, left, right)


def _or_invalid_product(result: Interval, left: Interval, right: Interval) -> Interval:
    """Zero times infinity need not be at a corner."""
    if left.low is left.high and right.low is right.high:
        return result
    return result.or_nan(left.has_zero & right.has_infinity | left.has_infinity & right.has_zero)


def unrounded_product(left: Interval, right: Interval) -> Interval:
    """Both neighbours of the exact product. Whatever follows, a fused operation lies between their results."""
    format = left.format
    if format is DOUBLE:
        return multiply(left, right).within_ulps(1)
    exact = multiply(replace(left, format=DOUBLE), right)  # float64 holds it
    return replace(exact, format=format, low=format.round(exact.low, np.floor), high=format.round(exact.high, np.ceil))


def _product_sum_to_odd(left: Array, right: Array, addend: Array) -> Array:
    """For operands narrower than double. An inexact sum gets an odd last bit, so a second rounding does no harm."""
    product = left * right
    total = product + addend
    share = total - product
    error = (product - (total - share)) + (addend - share)
    needs_nudge = np.isfinite(total) & (error != 0) & (total.view(np.uint64) & 1 == 0)
    return np.asarray(np.where(needs_nudge, np.nextafter(total, np.copysign(np.inf, error)), total))


def _product_sum_of_doubles(left: Array, right: Array, addend: Array) -> Array:
    return np.asarray(np.frompyfunc(_c_fma, 3, 1)(left, right, addend), np.float64)


def fused(left: Interval, right: Interval, addend: Interval) -> Interval:
    product_sum = _product_sum_of_doubles if left.format is DOUBLE else _product_sum_to_odd
    return _or_invalid_product(over_corners(left.format, product_sum, left, right, addend), left, right)


def divide(left: Interval, right: Interval) -> Interval:
    quotient = over_corners(left.format, np.divide, left, right)
    if left.low is left.high and right.low is right.high:
        return quotient
    return quotient.or_nan(left.has_zero & right.has_zero).or_anything(right.straddles_zero)


def sum_in_any_order(format: Format, low: Array, high: Array, scale: Array, count: int | Array) -> Interval:
    """A sum of `count` terms, grouped and rounded in any way, with denormals flushed or not.

    `low` and `high` are the sums of the terms' ends, and `scale` that of their magnitudes.
    """
    exact = Interval(format, low, high, np.isnan(low), np.zeros(low.shape, bool))
    error = (count + 1) * (format.epsilon * scale + format.smallest_normal)
    return exact.within(error).or_anything(~(scale < format.largest / 2))


def is_extreme(most_exponent: float, *sets: Interval) -> Array:
    """Where a set has a number other than zero whose exponent is beyond +-`most_exponent`, or may be NaN."""
    limit = 2.0**most_exponent
    beyond = (
        each.nan | (each.magnitude > limit) | (each.magnitude > 0) & (each.magnitude < 1 / limit) for each in sets
    )
    return np.asarray(reduce(or_, beyond))


def _regrouped_product(result: Interval, *factors: Interval) -> Interval:
    """Another order of the factors rounds differently, and near the ends of the range may overflow or underflow."""
    format = result.format
    extreme = is_extreme(format.max_exponent / (2.5 if format.max_exponent < 127 else 4), result, *factors)
    return result.within_ulps(_REGROUPING_ULPS).or_either_zero().or_anything(extreme)


def sum_of(frame: Frame, left: Interval, right: Interval) -> Interval:
    total, flags, format = add(left, right), fast_math(frame), left.format
    if "reassoc" in flags:
        scale = left.magnitude + right.magnitude
        return total.within(_REGROUPING_ULPS * format.epsilon * scale).or_anything(scale > format.largest / 8)
    if "contract" in flags:  # x + x may become the product in a fused operation, which cannot overflow
        return replace(total, low=np.minimum(total.low, format.largest), high=np.maximum(total.high, -format.largest))
    return total


def product_of(frame: Frame, left: Interval, right: Interval) -> Interval:
    flags = fast_math(frame)
    if "reassoc" in flags or "arcp" in flags:
        return _regrouped_product(multiply(left, right), left, right)
    return unrounded_product(left, right) if "contract" in flags else multiply(left, right)


floating("fadd")(sum_of)
floating("fsub")(lambda frame, left, right: sum_of(frame, left, -right))
floating("fmul")(product_of)


@floating("llvm.fmuladd")
def multiply_add(frame: Frame, left: Interval, right: Interval, addend: Interval) -> Interval:
    product = product_of(frame, left, right) if "reassoc" in fast_math(frame) else unrounded_product(left, right)
    return sum_of(frame, flushed(frame, product), addend)


@floating("llvm.fma")
def fused_multiply_add(frame: Frame, left: Interval, right: Interval, addend: Interval) -> Interval:
    if fast_math(frame) & {"reassoc", "contract"}:
        return multiply_add(frame, left, right, addend)
    return fused(left, right, addend)


def approximate_quotient(left: Interval, right: Interval) -> Interval:
    """By way of a reciprocal, which may overflow or be flushed."""
    format = left.format
    unsafe = is_extreme(format.max_exponent - 2, left, right) | (right.magnitude == 0) & (format is DOUBLE)
    quotient = divide(left, right).within_ulps(_RECIPROCAL_ULPS).or_flushed()
    # Refining a double's reciprocal multiplies it by the divisor, which loses the sign of zero and infinity.
    return (
        quotient.or_either_zero().or_anything(unsafe | quotient.has_infinity)
        if format is DOUBLE
        else quotient.or_anything(unsafe)
    )


@floating("fdiv")
def quotient_of(frame: Frame, left: Interval, right: Interval) -> Interval:
    flags = fast_math(frame)
    if "reassoc" in flags:
        return _regrouped_product(approximate_quotient(left, right), left, right)
    if "arcp" in flags or "afn" in flags:
        return approximate_quotient(left, right)
    ulps = allowed_ulps(frame) or 2 * ("contract" in flags)  # 1 / sqrt(x) may become one operation
    return divide(left, right).within_ulps(ulps) if ulps else divide(left, right)


@floating("frem")
def remainder(frame: Frame, left: Interval, right: Interval) -> Interval:
    exact, format = at_points(left.format, np.fmod, left, right), left.format
    if not fast_math(frame) & {"afn", "arcp", "reassoc"} and not allowed_ulps(frame):
        return exact
    # x - trunc(x / y) * y, with an approximate quotient
    quotient = approximate_quotient(left, right)
    is_unsure = (np.trunc(quotient.low) != np.trunc(quotient.high)) | is_extreme(format.max_exponent - 2, left, right)
    return exact.within(2 * format.epsilon * left.magnitude).or_anything(is_unsure)


def _on_sign(
    frame: Frame, value: Elements, bits: Array, open: Array | None, image: Callable[[Interval], Interval]
) -> Datum:
    return loosened(frame, Elements(value.width, bits, open, interval=value.interval and image(value.interval)))


@elementwise("fneg")
def negate(frame: Frame, value: Elements) -> Datum:
    return _on_sign(frame, value, value.bits ^ 1 << (value.width - 1), value.open, Interval.__neg__)


@elementwise("llvm.fabs")
def absolute(frame: Frame, value: Elements) -> Datum:
    magnitude = (1 << (value.width - 1)) - 1
    return _on_sign(frame, value, value.bits & magnitude, None if value.open is None else value.open & magnitude, abs)


@elementwise("llvm.copysign")
def copy_sign(frame: Frame, value: Elements, source: Elements) -> Datum:
    sign = 1 << (value.width - 1)
    if fast_math(frame):
        numbers = float_operand(frame, 1, source)
        source = source.open_where(union((forbidden(frame, numbers), numbers.straddles_zero)))
    result = Elements(value.width, value.bits & (sign - 1) | source.bits & sign)
    return loosened(frame, result.opened(value.open_bits & (sign - 1) | source.open_bits & sign))


# A predicate's number is the set of outcomes for which it holds: 1 equal, 2 greater, 4 less, 8 unordered.
PREDICATES = ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"]
PREDICATES += ["uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"]


def compared(frame: Frame, predicate: int, first: Elements, second: Elements) -> Elements:
    left, right = float_operand(frame, 0, first), float_operand(frame, 1, second)
    overlap = (left.low <= right.high) & (left.high >= right.low)
    outcomes = overlap * 1 | (left.high > right.low) * 2 | (left.low < right.high) * 4 | (left.nan | right.nan) * 8
    may_hold, may_fail = outcomes & predicate != 0, outcomes & ~predicate != 0
    return Elements.of(1, may_hold).open_where(may_hold & may_fail).poison_where(forbidden(frame, left, right))


@elementwise("fcmp", "llvm.experimental.constrained.fcmp", "llvm.experimental.constrained.fcmps")
def compare(frame: Frame, left: Elements, right: Elements) -> Elements:
    return compared(
        frame, PREDICATES.index(frame.instruction.operation or str(frame.metadata_arguments[0])), left, right
    )
