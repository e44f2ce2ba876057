"""Conversions between floats, and between floats and integers."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator.formats import DOUBLE, HALF, Format, format_of
from wavecheck.backends.ir.evaluator.frame import Frame, elementwise
from wavecheck.backends.ir.evaluator.intervals import Interval, over_corners, smear
from wavecheck.backends.ir.evaluator.semantics.integers import bounds
from wavecheck.backends.ir.evaluator.semantics.latitude import (
    fast_math,
    float_operand,
    float_result,
    floating,
    flushed,
    forbidden,
)
from wavecheck.backends.ir.evaluator.values import Elements
from wavecheck.backends.simt.sparse import Array

Rounding = Callable[[Array], Array]


def round_half_away(numbers: Array) -> Array:
    whole = np.trunc(numbers)
    return np.asarray(np.copysign(np.abs(whole) + (np.abs(numbers - whole) >= 0.5), numbers))


_DIRECTIONS: dict[str, Rounding] = {"round.tonearest": np.rint, "round.towardzero": np.trunc}
_DIRECTIONS |= {"round.upward": np.ceil, "round.downward": np.floor, "round.tonearestaway": round_half_away}


def converted(format: Format, numbers: Interval, direction: Rounding = np.rint) -> Interval:
    return over_corners(format, partial(format.round, to_integer=direction), numbers)


@floating("fpext")
def extend(frame: Frame, numbers: Interval) -> Interval:
    return replace(numbers, format=format_of(frame.instruction.type))


@floating("fptrunc")
def truncate(frame: Frame, numbers: Interval) -> Interval:
    format, flags = format_of(frame.instruction.type), fast_math(frame)
    if "afn" in flags or "contract" in flags:  # it may go by way of float, or be undone by a later fpext
        return converted(format, numbers, np.floor) | converted(format, numbers, np.ceil)
    return converted(format, numbers)


@floating("llvm.fptrunc.round")
def truncate_in_direction(frame: Frame, numbers: Interval) -> Interval:
    if (direction := str(frame.metadata_arguments[0])) not in _DIRECTIONS:
        raise Unsupported(f"rounding mode {direction}")
    return converted(format_of(frame.instruction.type), numbers, _DIRECTIONS[direction])


@elementwise("llvm.convert.to.fp16")
def to_half_bits(frame: Frame, value: Elements) -> Elements:
    return replace(float_result(frame, converted(HALF, float_operand(frame, 0, value)), value), interval=None)


@elementwise("llvm.convert.from.fp16")
def from_half_bits(frame: Frame, value: Elements) -> Elements:
    return float_result(frame, extend(frame, flushed(frame, value.floats(HALF))), value)


def _nearest_or_odd(format: Format, magnitude: int) -> float:
    """A double that rounds to the format as the integer does."""
    excess = max(magnitude.bit_length() - (55 if format is DOUBLE else 53), 0)
    leading = magnitude >> excess | (magnitude & ((1 << excess) - 1) != 0)
    return math.inf if excess > 1024 else float(np.ldexp(float(leading), excess))


def _as_floats(format: Format, value: Elements, signed: bool) -> Array:
    integers = value.signed() if signed else value.bits
    if value.width <= 53 or (value.width <= 64 and format is DOUBLE):
        return format.round(integers.astype(np.float64))
    if value.width <= 64:
        magnitude = np.abs(integers).view(np.uint64)
        nearby = np.where(
            magnitude >> 53, magnitude >> 11 << 11 | (magnitude & 0x7FF != 0) * np.uint64(0x800), magnitude
        )
    else:
        nearby = np.asarray(np.frompyfunc(partial(_nearest_or_odd, format), 1, 1)(np.abs(integers)))
    return format.round(np.where(integers < 0, -1.0, 1.0) * nearby.astype(np.float64))


def _from_integer(signed: bool, frame: Frame, value: Elements) -> Elements:
    format, sign = format_of(frame.instruction.type), 1 << (value.width - 1)
    if value.open is None:
        numbers = Interval.point(format, _as_floats(format, value, signed))
    else:
        lowering = value.open & (sign * signed)  # the bits that make the number smaller by being set
        least, most = value.bits & ~value.open | lowering, (value.bits | value.open) & ~lowering
        low, high = (
            Interval.point(format, _as_floats(format, Elements(value.width, each), signed)) for each in (least, most)
        )
        numbers = low | high
    result = float_result(frame, numbers, value)
    return (
        result.poison_where((value.bits | value.open_bits) & sign != 0) if "nneg" in frame.instruction.flags else result
    )


elementwise("sitofp")(partial(_from_integer, True))
elementwise("uitofp")(partial(_from_integer, False))


def _clamped(whole: Array, width: int, signed: bool) -> Array:
    """Whole floats as the nearest integers of a width. NaN gives 0."""
    least, most = bounds(width, signed)
    if width <= 52:
        return np.asarray(np.clip(np.nan_to_num(whole), least, most).astype(np.int64))
    exact, ends = np.frompyfunc(int, 1, 1)(np.nan_to_num(whole)), np.array([least, most], object)
    return np.asarray(np.where(np.isinf(whole), ends[(whole > 0).astype(int)], np.clip(exact, least, most)))


def saturated(numbers: Interval, width: int, signed: bool, rounding: Rounding = np.trunc) -> Elements:
    low = Elements.of(width, _clamped(rounding(numbers.low), width, signed))
    if numbers.low is not numbers.high:
        differing = low.bits ^ Elements.of(width, _clamped(rounding(numbers.high), width, signed)).bits
        low = low.opened(smear(differing)) if width <= 64 else low.open_where(differing != 0)
    return low.open_where(numbers.nan & ~np.isnan(numbers.low))


def _to_integer(signed: bool, rounding: Rounding, frame: Frame, value: Elements) -> Elements:
    numbers, limit = float_operand(frame, 0, value), np.ldexp(1.0, frame.width - signed)
    fits = (rounding(numbers.low) >= (-limit if signed else 0)) & (rounding(numbers.high) < limit)
    return saturated(numbers, frame.width, signed, rounding).poison_where(numbers.nan | numbers.has_infinity | ~fits)


def _to_integer_saturating(signed: bool, frame: Frame, value: Elements) -> Elements:
    numbers = float_operand(frame, 0, value)
    return saturated(numbers, frame.width, signed).poison_where(forbidden(frame, numbers))


elementwise("fptosi")(partial(_to_integer, True, np.trunc))
elementwise("fptoui")(partial(_to_integer, False, np.trunc))
elementwise("llvm.lrint", "llvm.llrint")(partial(_to_integer, True, np.rint))
elementwise("llvm.lround", "llvm.llround")(partial(_to_integer, True, round_half_away))
elementwise("llvm.fptosi.sat")(partial(_to_integer_saturating, True))
elementwise("llvm.fptoui.sat")(partial(_to_integer_saturating, False))
