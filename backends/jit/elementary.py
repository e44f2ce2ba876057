"""Elementary functions, computed in float64 and rounded to a narrower type, as every target defines them.

The interpreter takes them from NumPy, whose last places are not ours. Both are far within `_ERROR` of the truth. So
where all values that close to ours round alike, the result is the interpreter's. That fails once in two million times.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import factorial, log, pi, sqrt

import numpy as np

from wavecheck.backends.jit.graph import NotCompiled
from wavecheck.backends.jit.rewrites import power_of_two
from wavecheck.backends.simt.floats import NEAREST
from wavecheck.backends.simt.terms import Primitive, Term, Value

_ERROR = 2.0**-46
_PI_PARTS = tuple(map(float.fromhex, ("0x1.921fb544p+1", "0x1.0b4611a6p-33", "0x1.3198a2e037073p-68")))
_LARGEST_ANGLE = 2.0**19  # its number of half turns, times either of the first two parts, is exact


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    return reduce(lambda total, coefficient: total * x + coefficient, reversed(coefficients))


def _exp2(x: Value) -> Value:
    x = np.clip(x, -300, 300)
    series = _polynomial(x - (whole := np.rint(x)), [log(2) ** n / factorial(n) for n in range(13)])
    return series * power_of_two((whole + 1.5 * 2.0**52).view(np.int64), np.float64)  # the sum ends in its digits


def _log2(x: Value) -> Value:
    exponent = x.view(np.int64) - np.float64(sqrt(0.5)).view(np.int64) >> 52
    mantissa = (x.view(np.int64) - (exponent << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    series = ratio * _polynomial(ratio * ratio, [2 / log(2) / n for n in range(1, 23, 2)])
    is_normal = (x >= np.finfo(np.float64).smallest_normal) & (x < np.inf)
    return np.select([is_normal, x == 0], [exponent.astype(np.int32) + series, np.float64(-np.inf)], np.nan)


def _sine(lead: float, x: Value) -> Value:
    """Of an angle that is some half turns ahead."""
    turns = np.rint(x * (1 / pi) + lead)
    rest = reduce(lambda angle, part: angle - (turns - lead) * part, _PI_PARTS, x)
    series = rest * _polynomial(rest * rest, [(-1) ** n / factorial(2 * n + 1) for n in range(12)])
    signed = np.where(np.rint(turns * 0.5) == turns * 0.5, series, series * -1)
    return np.where(abs(x) < _LARGEST_ANGLE, signed if lead else np.where(x == 0, x, signed), np.nan)


def _tanh(x: Value) -> Value:
    """From `exp(2x) - 1`, which near 0 needs a series of its own."""
    twice = 2 * abs(x)
    series = twice * _polynomial(twice, [1 / factorial(n) for n in range(1, 14)])
    excess = np.where(twice < 1 / 3, series, _exp2(twice * (1 / log(2))) - 1)
    return excess / (excess + 2) * np.copysign(np.float64(1), x)


# Each gives a NaN where it is not to be trusted.
_FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "exp2": _exp2,
    "log2": _log2,
    "sin": partial(_sine, 0.0),
    "cos": partial(_sine, 0.5),
    "tanh": _tanh,
}


def rounded(term: Term, compute: Callable[[Term], Term]) -> tuple[Term, Term]:
    """For a term whose operand is ELEMENTARY: its value, and where that is in doubt."""
    exact = term.operands[0]
    is_usual = term.primitive is Primitive.CONVERT and term.parameter == NEAREST and term.itemsize < exact.itemsize == 8
    if not is_usual or exact.parameter not in _FUNCTIONS:
        raise NotCompiled("the elementary function")
    value = _FUNCTIONS[exact.parameter](compute(exact.operands[0]))
    inner, outer = ((value * (1 + error)).astype(term.dtype) for error in (-_ERROR, _ERROR))
    return inner, inner != outer
