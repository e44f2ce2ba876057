"""The generic intrinsics on floats.

The IR gives no accuracy for the transcendental ones. They are held to what a GPU's one-instruction
approximations give, with room to spare, and are left open where those have no stated behaviour.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.formats import format_of
from wavecheck.backends.ir.evaluator.frame import Frame, operation
from wavecheck.backends.ir.evaluator.intervals import Interval, at_points, lesser, over_corners
from wavecheck.backends.ir.evaluator.semantics import floats
from wavecheck.backends.ir.evaluator.semantics.conversions import round_half_away
from wavecheck.backends.ir.evaluator.semantics.latitude import (
    allowed_ulps,
    as_computed,
    fast_math,
    float_operand,
    float_result,
    floating,
    forbidden,
)
from wavecheck.backends.ir.evaluator.values import Datum, Elements, union
from wavecheck.backends.simt.sparse import Array

_LIBRARY_ULPS = 4
ROUGH_DOUBLE_ULPS = 2.0**30  # the hardware's approximations of doubles are about as good as a float
ROUGHEST_DOUBLE_ULPS = 2.0**34  # PTX's rcp.approx.ftz.f64 computes only the high word

Numeric = Callable[..., Array]


def _monotonic(function: Numeric, frame: Frame, numbers: Interval) -> Interval:
    return over_corners(numbers.format, function, numbers)


floating("llvm.floor")(partial(_monotonic, np.floor))
floating("llvm.ceil")(partial(_monotonic, np.ceil))
floating("llvm.trunc")(partial(_monotonic, np.trunc))
floating("llvm.rint", "llvm.nearbyint", "llvm.roundeven")(partial(_monotonic, np.rint))
floating("llvm.round")(partial(_monotonic, round_half_away))


@floating("llvm.canonicalize")
def canonicalize(frame: Frame, numbers: Interval) -> Interval:
    """Out of IEEE mode, which is how AMDGPU's shaders run, nothing quiets a NaN."""
    is_shader = frame.function.convention.startswith("amdgpu_") and not frame.function.is_kernel
    if frame.attributes.get("amdgpu-ieee", "false" if is_shader else "true") == "false":
        return numbers
    return replace(numbers, signalling=np.zeros_like(numbers.signalling))


def minimum(left: Interval, right: Interval) -> Interval:
    """A NaN wins."""

    def least(first: Array, second: Array) -> Array:
        return np.where(np.isnan(first) | np.isnan(second), np.nan, lesser(first, second))

    return over_corners(left.format, least, left, right)


def minimum_number(left: Interval, right: Interval) -> Interval:
    """A NaN loses."""
    nan = left.nan & right.nan
    both = Interval(
        left.format,
        lesser(left.low, right.low),
        lesser(left.high, right.high),
        nan,
        nan & (left.signalling | right.signalling),
    )
    if left.low is left.high and right.low is right.high:
        return replace(both, high=both.low)
    high = np.fmax(both.high, np.fmax(np.where(left.nan, right.high, np.nan), np.where(right.nan, left.high, np.nan)))
    return replace(both, high=np.where(left.nan | right.nan, high, both.high))


def loose_minimum(left: Interval, right: Interval) -> Interval:
    """`minnum`: a signalling NaN may win or lose, and of two zeros either may be taken."""
    result, signalling = minimum_number(left, right), left.signalling | right.signalling
    result = replace(result, nan=result.nan | signalling, signalling=signalling)
    zeros = (
        left.has_zero
        & right.has_zero
        & (np.signbit(left.low) | np.signbit(right.low))
        & ~(np.signbit(left.high) & np.signbit(right.high))
    )
    return result.or_either_zero().where(zeros, result) if zeros.any() else result


Extremum = Callable[[Interval, Interval], Interval]


def _mirrored(least: Extremum, left: Interval, right: Interval) -> Interval:
    return -least(-left, -right)


EXTREMA: dict[str, Extremum] = {"minnum": loose_minimum, "minimum": minimum, "minimumnum": minimum_number}
EXTREMA |= {name.replace("min", "max"): partial(_mirrored, least) for name, least in EXTREMA.items()}


def _extremum(name: str, frame: Frame, left: Interval, right: Interval) -> Interval:
    return EXTREMA[name](left, right)


for _name in EXTREMA:
    floating(f"llvm.{_name}")(partial(_extremum, _name))


def _reduce(combine: Callable[[Frame, Interval, Interval], Interval], frame: Frame, *operands: Elements) -> Elements:
    """Over a vector, which a start value may precede."""
    elements = [each.element(index) for each in operands for index in range(len(each.bits))]
    sets = [as_computed(frame, each.floats(format_of(frame.instruction.type))) for each in elements]
    total = sets[0]
    for numbers in sets[1:]:
        total = as_computed(frame, combine(frame, total, numbers))
    spoilt = union([forbidden(frame, *sets), *(each.poison for each in elements)])
    return float_result(frame, total, *elements).poison_where(spoilt)


operation("llvm.vector.reduce.fadd")(partial(_reduce, floats.sum_of))
operation("llvm.vector.reduce.fmul")(partial(_reduce, floats.product_of))
for _reduction, _name in {"fmin": "minnum", "fmax": "maxnum", "fminimum": "minimum", "fmaximum": "maximum"}.items():
    operation(f"llvm.vector.reduce.{_reduction}")(partial(_reduce, partial(_extremum, _name)))


@floating("llvm.sqrt")
def square_root(frame: Frame, numbers: Interval) -> Interval:
    format = numbers.format
    if fast_math(frame) & {"afn", "reassoc"}:
        rough = over_corners(format, np.sqrt, numbers.or_flushed())
        return rough.within_ulps(ROUGHEST_DOUBLE_ULPS if format.width == 64 else 2)
    root, ulps = over_corners(format, np.sqrt, numbers), allowed_ulps(frame)
    return root.within_ulps(ulps) if ulps else root


def scaled(numbers: Interval, exponent: Array) -> Interval:
    return over_corners(
        numbers.format, lambda each: np.ldexp(each, np.clip(exponent, -4000, 4000).astype(np.int32)), numbers
    )


@floating("llvm.ldexp", "llvm.amdgcn.ldexp")
def scale(frame: Frame, numbers: Interval, exponent: Elements) -> Interval:
    return scaled(numbers, exponent.signed())


def significand_of(numbers: Interval) -> Interval:
    return at_points(numbers.format, lambda each: np.frexp(each)[0], numbers)


def exponent_of(numbers: Interval, width: int) -> Elements:
    """0 for infinity and NaN."""
    return Elements.of(width, np.where(np.isfinite(numbers.low), np.frexp(numbers.low)[1], 0)).open_where(
        numbers.is_wide
    )


@operation("llvm.frexp")
def split_exponent(frame: Frame, value: Elements) -> Datum:
    numbers = float_operand(frame, 0, value)
    exponent = exponent_of(numbers, frame.layout.bits(types.member(frame.instruction.type, 1).scalar))
    parts = float_result(frame, significand_of(numbers), value), exponent.open_where(numbers.nan | numbers.has_infinity)
    return tuple(part.poison_where(value.poison) for part in parts)


def exponential(base: float, frame: Frame, numbers: Interval) -> Interval:
    """It is 2 to a rounded product, whose error grows with the operand."""
    format = numbers.format
    result = over_corners(format, partial(np.power, base), numbers)
    growth = np.clip(np.nan_to_num(numbers.magnitude), 0, 2 * format.max_exponent) * 2 * np.log2(base) * (base != 2)
    return result.within_ulps(_LIBRARY_ULPS + allowed_ulps(frame) + growth).or_flushed()


def logarithm(function: Numeric, frame: Frame, numbers: Interval) -> Interval:
    """Near 1 the error is absolute, not relative."""
    result = over_corners(numbers.format, function, numbers.or_flushed())
    return result.within_ulps(_LIBRARY_ULPS + allowed_ulps(frame)).within(numbers.format.epsilon)


for _suffix, _base, _function in (("", np.e, np.log), ("2", 2.0, np.log2), ("10", 10.0, np.log10)):
    floating(f"llvm.exp{_suffix}")(partial(exponential, _base))
    floating(f"llvm.log{_suffix}")(partial(logarithm, _function))


def periodic(function: Numeric, turn: float, frame: Frame, numbers: Interval) -> Interval:
    """Sine or cosine, of an angle in which a whole turn is `turn`. The error of the angle in turns carries over."""
    format, radians = numbers.format, 2 * np.pi / turn
    error = (numbers.high - numbers.low + _LIBRARY_ULPS * format.epsilon * (numbers.magnitude + 1)) * radians
    result = over_corners(format, lambda angle: function(angle * radians), replace(numbers, high=numbers.low))
    return result.within(np.nan_to_num(error)).or_anything(numbers.magnitude > 256 * turn)


floating("llvm.sin")(partial(periodic, np.sin, 2 * np.pi))
floating("llvm.cos")(partial(periodic, np.cos, 2 * np.pi))


def _power(base: Interval, exponent: Interval) -> Interval:
    """As 2 ** (y * log2(x)), which serves only for positive x."""
    format = base.format
    result = at_points(format, np.power, base, exponent)
    growth = np.nan_to_num(exponent.magnitude * (np.abs(np.log2(base.magnitude)) + 1))
    unsafe = (
        ~(base.low >= format.smallest_normal) | base.has_infinity | exponent.nan | (growth * format.epsilon > 2**-6)
    )
    return result.within_ulps(_LIBRARY_ULPS * (1 + np.where(unsafe, 0, growth))).or_flushed().or_anything(unsafe)


@floating("llvm.pow")
def power(frame: Frame, base: Interval, exponent: Interval) -> Interval:
    return _power(base, exponent)


@floating("llvm.powi")
def integer_power(frame: Frame, base: Interval, exponent: Elements) -> Interval:
    """Repeated multiplication may overflow before a reciprocal is taken."""
    result = _power(base, Interval.point(base.format, exponent.signed().astype(np.float64)))
    return result.or_anything(result.has_zero | floats.is_extreme(base.format.max_exponent - 2, result))


@operation("llvm.sincos")
def sine_and_cosine(frame: Frame, value: Elements) -> Datum:
    results = (periodic(each, 2 * np.pi, frame, float_operand(frame, 0, value)) for each in (np.sin, np.cos))
    return tuple(float_result(frame, each, value).poison_where(value.poison) for each in results)


@operation("llvm.modf")
def split_fraction(frame: Frame, value: Elements) -> Datum:
    numbers = float_operand(frame, 0, value)
    parts = at_points(numbers.format, lambda each: np.modf(each)[0], numbers), _monotonic(np.trunc, frame, numbers)
    return tuple(
        float_result(frame, part, value).poison_where(union((value.poison, forbidden(frame, numbers))))
        for part in parts
    )
