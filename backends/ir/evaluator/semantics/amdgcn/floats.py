"""Approximations, legacy arithmetic, cube maps and float dot products.

The one-instruction approximations flush the denormals of a float whatever the mode, while a
compiler that folds one keeps them. Both are accepted.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from wavecheck.backends.ir.evaluator.formats import DOUBLE, format_of
from wavecheck.backends.ir.evaluator.frame import Frame, elementwise, immediate, mixing
from wavecheck.backends.ir.evaluator.intervals import Interval, at_points, over_corners
from wavecheck.backends.ir.evaluator.semantics import float_functions as functions
from wavecheck.backends.ir.evaluator.semantics import floats
from wavecheck.backends.ir.evaluator.semantics.latitude import float_operand, float_result, floating
from wavecheck.backends.ir.evaluator.values import Elements
from wavecheck.backends.simt.sparse import Array


def _approximately(numbers: Interval) -> Interval:
    return numbers.within_ulps(functions.ROUGH_DOUBLE_ULPS if numbers.format is DOUBLE else 2).or_flushed()


@floating("llvm.amdgcn.rcp")
def reciprocal(frame: Frame, numbers: Interval) -> Interval:
    return _approximately(floats.divide(numbers.constant(1), numbers.or_flushed()))


@floating("llvm.amdgcn.sqrt")
def square_root(frame: Frame, numbers: Interval) -> Interval:
    return _approximately(over_corners(numbers.format, np.sqrt, numbers.or_flushed()))


@floating("llvm.amdgcn.rsq")
def reciprocal_root(frame: Frame, numbers: Interval) -> Interval:
    result = over_corners(numbers.format, lambda each: 1 / np.sqrt(each), numbers.or_flushed())
    return _approximately(result).or_anything(numbers.straddles_zero)


@floating("llvm.amdgcn.rsq.clamp")
def finite_reciprocal_root(frame: Frame, numbers: Interval) -> Interval:
    """Later processors do it with a minimum and a maximum, which lose a NaN."""
    result, most = reciprocal_root(frame, numbers), numbers.format.largest
    return over_corners(numbers.format, lambda each: np.clip(each, -most, most), result).or_anything(result.nan)


def _without_infinity(function: Callable[..., Interval], is_clamped: bool, frame: Frame, numbers: Interval) -> Interval:
    """gfx6's forms give the largest number in its place, or a zero."""
    result = function(frame, numbers)
    most = result.format.largest
    finite = over_corners(result.format, lambda each: np.clip(each, -most, most), result)
    return (
        finite
        if is_clamped
        else result.constant(0)
        .or_either_zero()
        .where(np.isinf(result.least_magnitude), result.or_anything(result.has_infinity))
    )


floating("llvm.amdgcn.rcp.legacy")(partial(_without_infinity, reciprocal, False))
floating("llvm.amdgcn.rsq.legacy")(partial(_without_infinity, reciprocal_root, False))
floating("llvm.amdgcn.log.clamp")(partial(_without_infinity, partial(functions.logarithm, np.log2), True))
floating("llvm.amdgcn.log")(partial(functions.logarithm, np.log2))
floating("llvm.amdgcn.exp2")(partial(functions.exponential, 2.0))
floating("llvm.amdgcn.sin")(partial(functions.periodic, np.sin, 1))
floating("llvm.amdgcn.cos")(partial(functions.periodic, np.cos, 1))


@floating("llvm.amdgcn.fdiv.fast")
def fast_quotient(frame: Frame, left: Interval, right: Interval) -> Interval:
    return floats.approximate_quotient(left, right)


@floating("llvm.amdgcn.fract")
def fraction(frame: Frame, numbers: Interval) -> Interval:
    format = numbers.format
    return at_points(format, lambda each: np.minimum(each - np.floor(each), 1 - format.epsilon / 2), numbers)


@floating("llvm.amdgcn.frexp.mant")
def significand(frame: Frame, numbers: Interval) -> Interval:
    return functions.significand_of(numbers)


@elementwise("llvm.amdgcn.frexp.exp")
def exponent(frame: Frame, value: Elements) -> Elements:
    return functions.exponent_of(float_operand(frame, 0, value), frame.width)


@floating("llvm.amdgcn.fmed3")
def median(frame: Frame, first: Interval, second: Interval, third: Interval) -> Interval:
    """With a NaN operand the result depends on the mode and on the operands' order, which LLVM does not keep."""
    least, most = functions.EXTREMA["minnum"], functions.EXTREMA["maxnum"]
    middle = most(least(first, second), least(most(first, second), third))
    return middle.or_anything(first.nan | second.nan | third.nan)


def _with_legacy_zero(left: Interval, right: Interval, ordinary: Interval, with_zero: Interval) -> Interval:
    """A zero factor gives a zero product, even beside infinity or NaN."""
    may_be_zero = left.has_zero | right.has_zero
    is_zero = (left.magnitude == 0) & ~left.nan | (right.magnitude == 0) & ~right.nan
    return with_zero.where(is_zero, (ordinary | with_zero).where(may_be_zero, ordinary))


@floating("llvm.amdgcn.fmul.legacy")
def legacy_product(frame: Frame, left: Interval, right: Interval) -> Interval:
    """The sign of that zero is not kept when a negation is folded into a factor."""
    return _with_legacy_zero(left, right, floats.product_of(frame, left, right), left.constant(0).or_either_zero())


@floating("llvm.amdgcn.fma.legacy")
def legacy_product_sum(frame: Frame, left: Interval, right: Interval, addend: Interval) -> Interval:
    with_zero = floats.add(left.constant(0).or_either_zero(), addend)
    return _with_legacy_zero(left, right, floats.fused(left, right, addend), with_zero)


@floating("llvm.amdgcn.fmad.ftz")
def flushing_product_sum(frame: Frame, left: Interval, right: Interval, addend: Interval) -> Interval:
    product = floats.multiply(left.or_flushed(), right.or_flushed())
    return floats.add(product.or_flushed(), addend.or_flushed()).or_flushed()


def _cube_face(x: Array, y: Array, z: Array) -> dict[str, Array]:
    """The face that a direction points at, twice its major coordinate, and the other two as that face lays them out."""
    on_z = (np.abs(z) >= np.abs(x)) & (np.abs(z) >= np.abs(y))
    axis = np.where(on_z, 2, np.abs(y) >= np.abs(x))
    major = np.choose(axis, (x, y, z))
    sign = np.where(major < 0, -1.0, 1.0)
    across, down = np.choose(axis, (-sign * z, x, sign * x)), np.choose(axis, (-y, sign * z, -y))
    return {"id": 2.0 * axis + (major < 0), "ma": 2 * major, "sc": across, "tc": down}


def _cube(part: str, frame: Frame, *direction: Interval) -> Interval:
    result = at_points(direction[0].format, lambda *xyz: _cube_face(*xyz)[part], *direction)
    return result.or_either_zero().or_anything(direction[0].nan | direction[1].nan | direction[2].nan)


for _part in ("id", "ma", "sc", "tc"):
    floating(f"llvm.amdgcn.cube{_part}")(partial(_cube, _part))


@mixing(*(f"llvm.amdgcn.fdot2{types}" for types in ("", ".f16.f16", ".bf16.bf16", ".f32.bf16", "c.f32.bf16")))
def dot(frame: Frame, left: Elements, right: Elements, addend: Elements, clamp: Elements | None = None) -> Elements:
    """Neither the order of the sum nor its rounding is specified, and denormals may be flushed."""
    format = format_of(frame.instruction.type)

    def exactly(index: int, value: Elements) -> Interval:
        return replace(float_operand(frame, index, value).or_flushed(), format=DOUBLE)

    terms = [floats.multiply(exactly(0, left.element(at)), exactly(1, right.element(at))) for at in range(2)]
    terms.append(exactly(2, addend))
    exact, scale = reduce(floats.add, terms), reduce(np.add, (term.magnitude for term in terms))
    total = floats.sum_in_any_order(format, exact.low, exact.high, scale, len(terms)).or_anything(exact.nan)
    if clamp and immediate(clamp):
        total = over_corners(format, lambda each: np.clip(each, 0, 1), total).or_either_zero().or_anything(total.nan)
    return float_result(frame, total)
