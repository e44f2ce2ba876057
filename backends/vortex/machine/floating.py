"""The F extension. Each operation gives its result, and on request the exceptions that it raises."""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from wavecheck.backends.simt import floats
from wavecheck.backends.simt.floats import Rounding
from wavecheck.backends.simt.terms import Value

# By their numbers in instructions and in `frm`.
ROUNDINGS = (Rounding.NEAREST_EVEN, Rounding.TOWARD_ZERO, Rounding.DOWN, Rounding.UP, Rounding.NEAREST_AWAY)
INEXACT, UNDERFLOW, OVERFLOW, DIVIDE_BY_ZERO, INVALID = 1, 2, 4, 8, 16

_CANONICAL_NAN, _SIGN = np.array(0x7FC00000, np.uint32), np.array(1 << 31, np.uint32)


class Operation(NamedTuple):
    """Both functions take the operands as float32 arrays, whichever registers they come from, and then the rounding."""

    compute: Callable[..., Value]  # gives uint32
    exceptions: Callable[..., Value] | None = None


def _canonical(value: Value) -> Value:
    nans = np.isnan(value)
    return np.where(nans, _CANONICAL_NAN, value.view(np.uint32)) if np.count_nonzero(nans) else value.view(np.uint32)


def _any(test: Callable[[Value], Value], operands: tuple[Value, ...]) -> Value:
    return reduce(np.logical_or, map(test, operands))


def _invalid_if(test: Callable[[Value], Value], *operands: Value, rounding: Rounding) -> Value:
    return _any(test, operands) * INVALID


def _arithmetic_exceptions(function: Callable[..., Value], *operands: Value, rounding: Rounding) -> Value:
    wide = [operand.astype(np.float64) for operand in operands]
    below, above = function(*wide, Rounding.DOWN), function(*wide, Rounding.UP)
    exact: Value = np.where(floats.to_bits(below) & 1 != 0, below, above)  # rounded to odd, so as good as exact
    finite = np.isfinite(exact)
    inexact = finite & (floats.convert(exact, np.float32, rounding) != exact)
    # Scaled first, the result is rounded as if the exponent had no bounds.
    huge = finite & (np.abs(floats.convert(exact * 2.0**-64, np.float32, rounding)) >= 2.0**64)
    tiny = np.abs(floats.convert(exact * 2.0**64, np.float32, rounding)) < 2.0**-62
    invalid = _any(floats.is_signalling, operands) | np.isnan(exact) & ~_any(np.isnan, operands)
    if len(operands) == 3:  # zero times infinity is invalid even where the addend is a quiet NaN
        invalid |= np.isnan(wide[0] * wide[1]) & ~_any(np.isnan, operands[:2])
    pole = np.isinf(exact) & ~_any(np.isinf, operands)
    raised = {INEXACT: inexact, UNDERFLOW: tiny & inexact, OVERFLOW: huge, DIVIDE_BY_ZERO: pole, INVALID: invalid}
    flags: Value = np.sum([lanes * flag for flag, lanes in raised.items()], axis=0)
    return flags


def _arithmetic(function: Callable[..., Value]) -> Operation:
    return Operation(
        lambda *operands, rounding: _canonical(function(*operands, rounding)), partial(_arithmetic_exceptions, function)
    )


def _to_integer(dtype: type[np.int32 | np.uint32]) -> Operation:
    limits = np.iinfo(dtype)

    def compute(value: Value, rounding: Rounding) -> Value:
        return floats.to_integer(value, dtype, rounding, nan=limits.max).view(np.uint32)

    def exceptions(value: Value, rounding: Rounding) -> Value:
        whole = floats.round_to_integral(value.astype(np.float64), rounding)
        return np.where((whole >= limits.min) & (whole <= limits.max), (whole != value) * INEXACT, INVALID)

    return Operation(compute, exceptions)


def _from_integer(dtype: type[np.int32 | np.uint32]) -> Operation:
    def convert(bits: Value, rounding: Rounding) -> Value:
        return floats.convert(bits.view(dtype), np.float32, rounding)

    return Operation(
        lambda bits, rounding: convert(bits, rounding).view(np.uint32),
        lambda bits, rounding: (convert(bits, rounding).astype(np.float64) != bits.view(dtype)) * INEXACT,
    )


def _comparison(compare: Callable[[Value, Value], Value], invalid: Callable[[Value], Value]) -> Operation:
    return Operation(lambda a, b, rounding: compare(a, b).astype(np.uint32), partial(_invalid_if, invalid))


def _choice(choose: Callable[[Value, Value], Value]) -> Operation:
    return Operation(lambda a, b, rounding: _canonical(choose(a, b)), partial(_invalid_if, floats.is_signalling))


def _on_bits(function: Callable[..., Value]) -> Operation:
    return Operation(lambda *operands, rounding: function(*(operand.view(np.uint32) for operand in operands)))


def _classify(value: Value, rounding: Rounding) -> Value:
    magnitude = np.select([value == 0, floats.is_subnormal(value), np.isfinite(value)], [0, 1, 2], 3)
    number = np.where(np.signbit(value), 3 - magnitude, 4 + magnitude)
    return np.left_shift(1, np.where(np.isnan(value), 9 - floats.is_signalling(value), number)).astype(np.uint32)


OPERATIONS = {
    "fadd.s": _arithmetic(floats.add),
    "fsub.s": _arithmetic(floats.subtract),
    "fmul.s": _arithmetic(floats.multiply),
    "fdiv.s": _arithmetic(floats.divide),
    "fsqrt.s": _arithmetic(floats.square_root),
    "fmadd.s": _arithmetic(floats.fma),
    "fmsub.s": _arithmetic(lambda a, b, c, rounding: floats.fma(a, b, -c, rounding)),
    "fnmsub.s": _arithmetic(lambda a, b, c, rounding: floats.fma(-a, b, c, rounding)),
    "fnmadd.s": _arithmetic(lambda a, b, c, rounding: floats.fma(-a, b, -c, rounding)),
    "fmin.s": _choice(floats.minimum_number),
    "fmax.s": _choice(floats.maximum_number),
    "feq.s": _comparison(np.equal, floats.is_signalling),
    "flt.s": _comparison(np.less, np.isnan),
    "fle.s": _comparison(np.less_equal, np.isnan),
    "fsgnj.s": _on_bits(lambda a, b: a ^ (a ^ b) & _SIGN),
    "fsgnjn.s": _on_bits(lambda a, b: a ^ ~(a ^ b) & _SIGN),
    "fsgnjx.s": _on_bits(lambda a, b: a ^ b & _SIGN),
    **dict.fromkeys(("fmv.x.w", "fmv.w.x"), _on_bits(lambda bits: bits)),
    "fclass.s": Operation(_classify),
    "fcvt.w.s": _to_integer(np.int32),
    "fcvt.wu.s": _to_integer(np.uint32),
    "fcvt.s.w": _from_integer(np.int32),
    "fcvt.s.wu": _from_integer(np.uint32),
}
