"""The steps of a correctly rounded division, and of an exact range reduction."""

from functools import cache

import numpy as np

from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.formats import DOUBLE, FLOAT, Format, format_of
from wavecheck.backends.ir.evaluator.frame import Frame, immediate, operation
from wavecheck.backends.ir.evaluator.intervals import Interval, at_points
from wavecheck.backends.ir.evaluator.semantics import floats
from wavecheck.backends.ir.evaluator.semantics.float_functions import scaled
from wavecheck.backends.ir.evaluator.semantics.latitude import float_result, floating, flushed
from wavecheck.backends.ir.evaluator.values import Datum, Elements, ones, union
from wavecheck.backends.simt.sparse import Array

_WIDE_GAP = {FLOAT: 96, DOUBLE: 768}  # between the operands' exponents
_SCALE = {FLOAT: 64, DOUBLE: 128}
_TWO_OVER_PI_BITS = 1201


def _exponent_field(format: Format, numbers: Array) -> Array:
    return (format.encode(np.abs(numbers)) >> (format.precision - 1)).astype(np.int64)


@operation("llvm.amdgcn.div.scale")
def scale_operand(frame: Frame, numerator: Elements, denominator: Elements, wants_numerator: Elements) -> Datum:
    """Scales both operands away from the ends of the range. The flag says that only one of them was."""
    format = format_of(types.member(frame.instruction.type, 0))
    top, bottom = (flushed(frame, each.floats(format)) for each in (numerator, denominator))
    high, low = _exponent_field(format, top.low), _exponent_field(format, bottom.low)
    overflows, underflows = high - low >= _WIDE_GAP[format], low - high >= _WIDE_GAP[format]
    is_huge = low >= 2 * format.max_exponent - 1
    cases = [overflows, low == 0, is_huge & underflows, is_huge, underflows, high <= format.precision]
    directions = [0, 1, 0, -1, 1, 1] if immediate(wants_numerator) else [1, 1, -1, -1, 0, 1]
    value = scaled(top if immediate(wants_numerator) else bottom, np.select(cases, directions) * _SCALE[format])
    # Sources disagree on infinity and NaN, and on the flag beside a zero.
    special = union(each.is_wide | each.nan | each.has_infinity | each.has_zero for each in (top, bottom))
    parts = float_result(frame, value), Elements.of(1, overflows | underflows)
    return tuple(part.open_where(special).poison_where(union((numerator.poison, denominator.poison))) for part in parts)


@floating("llvm.amdgcn.div.fmas")
def scaled_product_sum(frame: Frame, left: Interval, right: Interval, addend: Interval, scales: Elements) -> Interval:
    """It rounds once, after scaling. That differs from scaling the rounded sum only near the ends of the range."""
    format, total = left.format, floats.fused(left, right, addend)
    upward = _exponent_field(format, addend.low) > format.max_exponent
    result = scaled(total, np.where(upward, 1, -1) * _SCALE[format])
    unsure = addend.is_wide | total.has_infinity | (total.least_magnitude < format.smallest_normal)
    result = result.within_ulps(result.least_magnitude < format.smallest_normal).or_anything(unsure)
    return result.where(scales.bits != 0, total)


@floating("llvm.amdgcn.div.fixup")
def fix_quotient(frame: Frame, quotient: Interval, denominator: Interval, numerator: Interval) -> Interval:
    """The true quotient if an operand is zero, infinite or NaN, else the given one with the true sign."""
    format = quotient.format

    def fixed(estimate: Array, bottom: Array, top: Array) -> Array:
        ordinary = np.isfinite(top) & np.isfinite(bottom) & (top != 0) & (bottom != 0)
        vanishes = (
            _exponent_field(format, bottom) - _exponent_field(format, top) >= format.max_exponent + format.precision
        )
        size = np.where(vanishes, 0, np.where(np.isnan(estimate), np.inf, estimate))
        return np.where(ordinary, np.copysign(size, top / bottom), top / bottom)

    result = at_points(format, fixed, quotient, denominator, numerator)
    return result if format.width > 16 else result.or_anything(quotient.nan)  # sources disagree on half


@cache
def _two_over_pi() -> int:
    """The first bits after the point, by Machin's formula."""
    unit = 1 << (_TWO_OVER_PI_BITS + 64)

    def arccotangent(x: int) -> int:
        return sum((-1) ** n * (unit // ((2 * n + 1) * x ** (2 * n + 1))) for n in range(_TWO_OVER_PI_BITS // 4))

    return (2 * unit << _TWO_OVER_PI_BITS) // (16 * arccotangent(5) - 4 * arccotangent(239))


@floating("llvm.amdgcn.trig.preop")
def segment_of_two_over_pi(frame: Frame, angle: Interval, segment: Elements) -> Interval:
    """53 bits of 2/pi. They start further on for a larger angle, whose product with earlier bits is whole turns."""
    field = _exponent_field(DOUBLE, angle.low)
    skipped = segment.numbers(False) % 32 * 53 + np.maximum(field - 1077, 0)
    bits = (_two_over_pi() << skipped.astype(object) + 53) >> _TWO_OVER_PI_BITS & ones(53)
    result = scaled(Interval.point(DOUBLE, bits.astype(np.float64)), -53 - skipped + 128 * (field >= 1968))
    beyond_table = skipped + 53 > _TWO_OVER_PI_BITS - 64
    unsure = angle.is_wide | angle.nan | angle.has_infinity | beyond_table | (result.low < DOUBLE.smallest_normal)
    return result.or_anything(unsure)
