"""Primitives for which the host's vectors have no instruction, in terms of others."""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.simt.floats import NEAREST, Rounding, general_fma, to_bits
from wavecheck.backends.simt.terms import Primitive, Term, Value


def rewritten(term: Term) -> Term | None:
    rewrite = _REWRITES.get(term.primitive)
    return rewrite(term, *term.operands) if rewrite else None


def power_of_two(exponent: Value, dtype: type[np.floating]) -> Value:
    limits = np.finfo(dtype)
    return ((exponent + (limits.maxexp - 1)).astype(f"u{limits.bits // 8}") << limits.nmant).view(dtype)


def _to_integer(term: Term, source: Value) -> Value:
    if term.parameter is not None:
        return None
    limits, value = np.iinfo(term.dtype), source.astype(np.float32) if source.itemsize == 2 else source
    whole = Term(Primitive.TO_INTEGER, term.dtype, value, parameter="in range")
    cases = [value >= float(limits.max + 1), value <= float(limits.min), np.isnan(value)]
    return np.select(cases, [term.dtype.type(each) for each in (limits.max, limits.min, 0)], whole)


def _convert(term: Term, source: Value) -> Value:
    rounding, is_float = term.parameter, source.dtype.kind == "f"
    if rounding == Rounding.NEAREST_AWAY or (source.itemsize == 8 and not is_float):
        return None
    if rounding != NEAREST:
        exact = source if is_float and source.itemsize > term.itemsize else source.astype(np.float64)
        return _directed(exact, exact.astype(term.dtype), rounding)
    if term.itemsize > 2 or source.dtype == np.float32:
        return None
    if source.dtype != np.float64:  # an integer that a float32 cannot hold is far beyond all halves
        return source.astype(np.float32).astype(np.float16)
    cut = _directed(source, source.astype(np.float32), Rounding.TOWARD_ZERO)  # and then to odd, which is harmless
    return (to_bits(cut) | (cut != source)).view(np.float32).astype(np.float16)


def _directed(exact: Value, nearest: Value, rounding: Rounding) -> Value:
    """Step from the nearest value to the one that `rounding` wants."""
    bits, is_negative = to_bits(nearest), np.signbit(nearest)
    inward, outward = bits - (abs(nearest) > abs(exact)), bits + (abs(nearest) < abs(exact))
    if rounding == Rounding.TOWARD_ZERO:
        return inward.view(nearest.dtype)
    return np.where(is_negative == (rounding == Rounding.DOWN), outward, inward).view(nearest.dtype)


def _fma(term: Term, *operands: Value) -> Value:
    """Where a float64 cannot hold a sum of halves, that is nowhere near halfway between two."""
    if term.itemsize == 8 or len(operands) > 3:
        return None
    if term.parameter != NEAREST:
        return general_fma(operands[0], operands[1], operands[2], Rounding(term.parameter))
    if term.itemsize == 4:
        return None
    a, b, c = (each.astype(np.float64) for each in operands)
    return (a * b + c).astype(np.float16)


def _scale(term: Term, source: Value, exponent: Value) -> Value:
    if term.parameter != NEAREST:
        return None
    if term.itemsize < 8:  # the product is exact in the next wider type
        reach, wide = (50, np.float32) if term.itemsize == 2 else (400, np.float64)
        return (source.astype(wide) * power_of_two(np.clip(exponent, -reach, reach), wide)).astype(term.dtype)
    for _ in range(2):  # of three steps down, only the last can round
        step = np.select([exponent > 1023, exponent < -1022], [np.int32(1023), np.int32(-969)], np.int32(0))
        source, exponent = source * power_of_two(step, np.float64), exponent - step
    return source * power_of_two(np.clip(exponent, -1022, 1023), np.float64)


_REWRITES: dict[Primitive, Callable[..., Term | None]] = {
    Primitive.TO_INTEGER: _to_integer,
    Primitive.CONVERT: _convert,
    Primitive.FMA: _fma,
    Primitive.SCALE: _scale,
}
