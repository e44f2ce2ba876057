"""Arithmetic with PTX's modifiers in its name: a rounding direction, `approx` and `ftz`."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from wavecheck.backends.ir.evaluator.formats import format_of
from wavecheck.backends.ir.evaluator.frame import Frame, elementwise, opaque
from wavecheck.backends.ir.evaluator.intervals import Interval, over_corners
from wavecheck.backends.ir.evaluator.semantics import float_functions as functions
from wavecheck.backends.ir.evaluator.semantics import floats
from wavecheck.backends.ir.evaluator.semantics.conversions import Rounding, converted, saturated
from wavecheck.backends.ir.evaluator.semantics.integers import resized, unbounded
from wavecheck.backends.ir.evaluator.semantics.latitude import float_operand, floating
from wavecheck.backends.ir.evaluator.values import Elements, concatenate, regroup, reinterpret, wrap
from wavecheck.backends.simt.sparse import Array

Function = Callable[..., Interval]

_DIRECTIONS: dict[str, Rounding] = {"rn": np.rint, "rz": np.trunc, "rm": np.floor, "rp": np.ceil}
_ROUNDED: dict[str, Function] = {
    "add": floats.add,
    "mul": floats.multiply,
    "fma": floats.fused,
    "div": floats.divide,
    "rcp": lambda numbers: floats.divide(numbers.constant(1), numbers),
    "sqrt": lambda numbers: over_corners(numbers.format, np.sqrt, numbers),
}
_UNROUNDED: dict[str, Function] = {
    "fmin": functions.EXTREMA["minnum"],
    "fmax": functions.EXTREMA["maxnum"],
    **{
        name: lambda numbers, function=function: over_corners(numbers.format, function, numbers)
        for name, function in {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "round": np.rint}.items()
    },
}


def _register(stem: str, function: Function, types: tuple[str, ...] = (".f", ".d", "")) -> None:
    """`function(frame, *operands)` under each of its names."""

    def flushing(frame: Frame, *operands: Interval) -> Interval:
        return function(frame, *(each.or_flushed() for each in operands)).or_flushed()

    floating(*(f"llvm.nvvm.{stem}{type}" for type in types))(function)
    floating(*(f"llvm.nvvm.{stem}.ftz{type}" for type in types))(flushing)


def _within(ulps: int, function: Function, frame: Frame, *operands: Interval) -> Interval:
    result = function(*operands)
    return result.within_ulps(ulps).or_either_zero() if ulps else result


def _roughly(function: Function, frame: Frame, numbers: Interval) -> Interval:
    return function(numbers).within_ulps(16 * functions.ROUGH_DOUBLE_ULPS if numbers.format.width == 64 else 4)


for _name, _function in _ROUNDED.items():
    for _direction in _DIRECTIONS:  # a directed result is one of the neighbours of the nearest
        _register(f"{_name}.{_direction}", partial(_within, int(_direction != "rn"), _function))
for _name, _function in _UNROUNDED.items():
    _register(_name, partial(_within, 0, _function), (".f", ".d"))
_register("sqrt", partial(_roughly, _ROUNDED["sqrt"]), (".f",))
_register("sqrt.approx", partial(_roughly, _ROUNDED["sqrt"]))
_register("rcp.approx", partial(_roughly, _ROUNDED["rcp"]))
_register("rsqrt.approx", partial(_roughly, lambda numbers: _ROUNDED["rcp"](_ROUNDED["sqrt"](numbers))))
_register("div.approx", lambda frame, left, right: floats.approximate_quotient(left, right))
_register("div.full", partial(_within, 3, floats.divide))
_register("ex2.approx", partial(functions.exponential, 2.0))
_register("lg2.approx", partial(functions.logarithm, np.log2))
_register("sin.approx", partial(functions.periodic, np.sin, 2 * np.pi))
_register("cos.approx", partial(functions.periodic, np.cos, 2 * np.pi))
_register("fabs", lambda frame, numbers: abs(numbers), ("",))


def _to_integer(signed: bool, rounding: Rounding, frame: Frame, value: Elements) -> Elements:
    """What a NaN gives depends on the widths."""
    numbers = float_operand(frame, 0, value)
    return saturated(numbers, frame.width, signed, rounding).open_where(numbers.nan)


def _narrow(rounding: Rounding, frame: Frame, numbers: Interval) -> Interval:
    return converted(format_of(frame.instruction.type), numbers, rounding)


for _direction, _rounding in _DIRECTIONS.items():
    _register(f"d2f.{_direction}", partial(_narrow, _rounding), ("",))
    for _type in ("i", "ll", "ui", "ull"):
        _names = (f"llvm.nvvm.{source}2{_type}.{_direction}" for source in "fd")
        elementwise(*_names)(partial(_to_integer, _type[0] != "u", _rounding))


def _high_product(signed: bool, left: Elements, right: Elements) -> Array:
    return np.asarray(unbounded(operator.mul, left, right, signed) >> left.width)


def _narrow_product(signed: bool, left: Elements, right: Elements) -> Array:
    return unbounded(operator.mul, resized(left, 24), resized(right, 24), signed)


def _distance(signed: bool, left: Elements, right: Elements, addend: Elements) -> Array:
    return np.asarray(wrap(abs(unbounded(operator.sub, left, right, signed)), left.width) + addend.bits)


for _types, _signed in ((("s", "i", "ll"), True), (("us", "ui", "ull"), False)):
    opaque(*(f"llvm.nvvm.mulhi.{type}" for type in _types))(partial(_high_product, _signed))
    opaque(*(f"llvm.nvvm.sad.{type}" for type in _types))(partial(_distance, _signed))
    opaque(f"llvm.nvvm.mul24.{_types[1]}")(partial(_narrow_product, _signed))


@opaque("llvm.nvvm.prmt")
def permute_bytes(low: Elements, high: Elements, selectors: Elements) -> Array:
    choice = regroup(selectors.bits, 32, 4)[:4]
    byte = (high.bits << 32 | low.bits) >> 8 * (choice % 8) & 0xFF
    return regroup(np.where(choice < 8, byte, (byte >> 7) * 0xFF), 8, 32)


@elementwise("llvm.nvvm.lohi.i2d")
def join_words(frame: Frame, low: Elements, high: Elements) -> Elements:
    return reinterpret(concatenate([low, high]), 64)


elementwise("llvm.nvvm.d2i.lo")(lambda frame, value: reinterpret(value, 32).element(0))
elementwise("llvm.nvvm.d2i.hi")(lambda frame, value: reinterpret(value, 32).element(1))
