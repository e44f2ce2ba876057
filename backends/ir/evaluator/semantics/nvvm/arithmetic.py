"""Float arithmetic with PTX's modifiers in its name, as in `llvm.nvvm.fma.rn.ftz.relu.f16x2`."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from wavecheck.backends.ir.evaluator.formats import DOUBLE
from wavecheck.backends.ir.evaluator.frame import Frame
from wavecheck.backends.ir.evaluator.intervals import Interval, over_corners
from wavecheck.backends.ir.evaluator.semantics import float_functions as functions
from wavecheck.backends.ir.evaluator.semantics import floats
from wavecheck.backends.ir.evaluator.semantics.conversions import Rounding, converted
from wavecheck.backends.ir.evaluator.semantics.latitude import floating

Function = Callable[..., Interval]

DIRECTIONS: dict[str, Rounding] = {"rn": np.rint, "rz": np.trunc, "rm": np.floor, "rp": np.ceil}
_TYPES = ("", "f", "d", "f16", "f16x2", "bf16", "bf16x2")
_ROUNDED: dict[str, Function] = {
    "add": floats.add,
    "mul": floats.multiply,
    "fma": floats.fused,
    "div": floats.divide,
    "rcp": lambda numbers: floats.divide(numbers.constant(1), numbers),
    "sqrt": lambda numbers: over_corners(numbers.format, np.sqrt, numbers),
}


def spellings(*choices: Collection[str]) -> list[tuple[str, tuple[str, ...]]]:
    """Each intrinsic's name that takes one word of each choice, with those words."""
    return [(".".join(["llvm.nvvm", *filter(None, words)]), words) for words in product(*choices)]


def _mapped(function: Rounding, numbers: Interval) -> Interval:
    return over_corners(numbers.format, function, numbers)


def flushed(numbers: Interval) -> Interval:
    return _mapped(lambda each: each * (np.abs(each) >= numbers.format.smallest_normal), numbers)


def limited(numbers: Interval, words: Collection[str]) -> Interval:
    """What `.satfinite`, `.relu` and `.sat` make of a result."""
    if "satfinite" in words:
        numbers = _mapped(lambda each: np.clip(each, -numbers.format.largest, numbers.format.largest), numbers)
    if "relu" in words or "sat" in words:
        numbers = _mapped(lambda each: np.clip(each, 0, 1 if "sat" in words else np.inf), numbers).or_either_zero()
    if "sat" in words:
        with_zero = numbers.where(~numbers.nan, numbers | numbers.constant(0).or_either_zero())
        numbers = replace(with_zero, nan=np.zeros((1, 1), bool), signalling=np.zeros((1, 1), bool))
    return numbers


def _modified(function: Function, words: Collection[str], frame: Frame, *operands: Interval) -> Interval:
    """A result that is rounded up to the smallest normal number may be flushed or not."""
    if "ftz" in words:
        return limited(flushed(function(frame, *map(flushed, operands))).or_flushed(), words)
    return limited(function(frame, *operands), words)


def _register(stem: str, function: Function, *modifiers: Collection[str]) -> None:
    """`function(frame, *operands)` under each of its names."""
    for name, words in spellings([stem], ("", "ftz"), *modifiers, _TYPES):
        floating(name)(partial(_modified, function, words))


def _rounded(function: Function, direction: str, frame: Frame, *operands: Interval) -> Interval:
    """The exact result is within one place of the nearest double."""
    if direction == "rn":
        return function(*operands)
    near = function(*(replace(each, format=DOUBLE) for each in operands)).within_ulps(1).or_either_zero()
    return converted(operands[0].format, near, DIRECTIONS[direction])


def _roughly(function: Function, frame: Frame, numbers: Interval) -> Interval:
    """Of a double the hardware reads only the upper half, which of some NaNs is an infinity."""
    if numbers.format is DOUBLE:
        return function(numbers).within_ulps(functions.ROUGHEST_DOUBLE_ULPS).or_anything(numbers.signalling)
    return function(numbers).within_ulps(4)


def _extremum(name: str, xors_signs: bool, frame: Frame, left: Interval, right: Interval) -> Interval:
    if not xors_signs:
        return functions.EXTREMA[name](left, right)
    size, unsure = functions.EXTREMA[name](abs(left), abs(right)), left.nan | right.nan | left.is_wide | right.is_wide
    return (size | -size).where(unsure, size.where(np.signbit(left.low) == np.signbit(right.low), -size))


for _name, _function in _ROUNDED.items():
    for _direction in DIRECTIONS:
        _register(f"{_name}.{_direction}", partial(_rounded, _function, _direction), ("", "sat", "relu"))
for _name, (_nan, _signs) in product(("min", "max"), product(("", "nan"), ("", "xorsign.abs"))):
    _function = partial(_extremum, _name + ("imum" if _nan else "num"), bool(_signs))
    _register(f"f{_name}", _function, [_nan], [_signs])
for _name, _whole in {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "round": np.rint}.items():
    _register(_name, lambda frame, numbers, whole=_whole: _mapped(whole, numbers))
_register("saturate", lambda frame, numbers: limited(numbers, ["sat"]))
_register("fabs", lambda frame, numbers: abs(numbers))
_register("neg", lambda frame, numbers: -numbers)
_register("sqrt", partial(_roughly, _ROUNDED["sqrt"]))
_register("sqrt.approx", partial(_roughly, _ROUNDED["sqrt"]))
_register("rcp.approx", partial(_roughly, _ROUNDED["rcp"]))
_register("rsqrt.approx", partial(_roughly, lambda numbers: _ROUNDED["rcp"](_ROUNDED["sqrt"](numbers))))
_register("div.approx", lambda frame, left, right: floats.approximate_quotient(left, right))
_register("div.full", lambda frame, left, right: floats.divide(left, right).within_ulps(3).or_either_zero())
_register("ex2.approx", partial(functions.exponential, 2.0))
_register("lg2.approx", partial(functions.logarithm, np.log2))
_register("sin.approx", partial(functions.periodic, np.sin, 2 * np.pi))
_register("cos.approx", partial(functions.periodic, np.cos, 2 * np.pi))
