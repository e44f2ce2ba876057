"""Correctly rounded IEEE 754 arithmetic on values of float16, float32 and float64: NumPy arrays, or terms.

Operands have one dtype and broadcast against each other. Callers run under `np.errstate(all="ignore")`.
A NaN result is quiet; its payload and sign are the host's, so targets that define them must set them.

Narrow types are computed in float64 and rounded to odd, which makes the second rounding harmless.
Float64 is computed on its mantissas with error-free transformations, then scaled back.
Ordinary values take shorter ways to the same bits.
"""

from collections.abc import Callable
from contextvars import copy_context
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from wavecheck.backends.simt.terms import Primitive, Term, Value, cast, possibly, recording


class Rounding(IntEnum):
    NEAREST_EVEN = 0
    UP = 1
    DOWN = 2
    TOWARD_ZERO = 3
    NEAREST_AWAY = 4  # not for float64 results: no target has it there


NEAREST = Rounding.NEAREST_EVEN
_UNSIGNED: dict[int, np.dtype[Any]] = {size: np.dtype(f"u{size}") for size in (2, 4, 8)}
_SINGLE, _DOUBLE, _INT64 = np.dtype(np.float32), np.dtype(np.float64), np.dtype(np.int64)
_SIGN_BIT = {size: np.array(1 << 8 * size - 1, dtype) for size, dtype in _UNSIGNED.items()}
_ONE = {size: np.array(1, dtype) for size, dtype in _UNSIGNED.items()}
_LOW_48_BITS = np.array((1 << 48) - 1, np.uint64)
_TAIL_SHIFT, _HALFWAY = np.array(35, np.int64), -(1 << 63)  # to leave the bits of a float64 that a float32 lacks
_FRACTION_BITS = {2: 10, 4: 23, 8: 52}
_SMALLEST_NORMAL = {size: float(np.finfo(f"f{size}").smallest_normal) for size in _UNSIGNED}
_QUIET_BIT = {2: 1 << 9, 4: 1 << 22, 8: 1 << 51}

with np.errstate(all="ignore", under="raise"):
    _RAISING_ON_UNDERFLOW = copy_context()  # much quicker to enter than `errstate` is


def to_bits(value: Value) -> Value:
    return value.view(_UNSIGNED[value.dtype.itemsize])


def is_subnormal(value: Value) -> Value:
    return (np.abs(value) < np.finfo(value.dtype).smallest_normal) & (value != 0)


def all_within(value: Value, low: float, high: float) -> bool:
    """Whether `low <= value < high` is seen to hold throughout. `argmin` is several times as quick as `min`."""
    if type(value) is Term:
        return False
    return not value.size or bool(low <= value.item(value.argmin()) and value.item(value.argmax()) < high)


def all_normal(value: Value) -> bool:
    return all_within(np.abs(value), _SMALLEST_NORMAL[value.itemsize], np.inf)


def has_nan(value: Value) -> bool:
    """False only if it is seen to have none."""
    if type(value) is Term:
        return True
    if value.itemsize == 2:  # NumPy compares halves one by one
        return bool(np.count_nonzero(to_bits(value) << 1 > 0xF800))
    largest = value.item(value.argmax()) if value.size else 0
    return bool(largest != largest)


def _size_order(value: Value) -> Value:
    """Unsigned integers that rise with the magnitude, except that zeros come last."""
    bits = value.view(_UNSIGNED[value.itemsize])
    return bits + bits - _ONE[value.itemsize]


def flush(value: Value) -> Value:
    """Subnormals become zeros of the same sign."""
    sizes, first_normal = _size_order(value), (2 << _FRACTION_BITS[value.itemsize]) - 1
    if type(sizes) is not Term and (not sizes.size or sizes.item(sizes.argmin()) >= first_normal):
        return value
    bits = to_bits(value)
    return (bits ^ (bits & ~_SIGN_BIT[value.itemsize]) * (sizes < first_normal)).view(value.dtype)


def is_signalling(value: Value) -> Value:
    return np.isnan(value) & (to_bits(value) & _QUIET_BIT[value.dtype.itemsize] == 0)


def quieted(value: Value) -> Value:
    if not has_nan(value):
        return value
    return np.where(np.isnan(value), (to_bits(value) | _QUIET_BIT[value.dtype.itemsize]).view(value.dtype), value)


def minimum_number(a: Value, b: Value) -> Value:
    """The smaller operand, with -0 below +0. A NaN loses to a number."""
    smaller = np.minimum(a, b)
    if has_nan(smaller):
        return np.where((a < b) | np.isnan(b) | ((a == b) & np.signbit(a)), a, b)
    return (to_bits(smaller) | (to_bits(a) | to_bits(b)) & _SIGN_BIT[a.itemsize]).view(a.dtype)


def maximum_number(a: Value, b: Value) -> Value:
    """The larger operand, with +0 above -0. A NaN loses to a number."""
    larger = np.maximum(a, b)
    if has_nan(larger):
        return np.where((a > b) | np.isnan(b) | ((a == b) & np.signbit(b)), a, b)
    return (to_bits(larger) & (to_bits(a) & to_bits(b) | ~_SIGN_BIT[a.itemsize])).view(a.dtype)


def add(a: Value, b: Value, rounding: Rounding = NEAREST) -> Value:
    if rounding == NEAREST:
        return a + b
    return fma(a, np.ones((), a.dtype), b, rounding)


def subtract(a: Value, b: Value, rounding: Rounding = NEAREST) -> Value:
    return a - b if rounding == NEAREST else add(a, -b, rounding)


def multiply(a: Value, b: Value, rounding: Rounding = NEAREST) -> Value:
    if rounding == NEAREST:
        return a * b
    # A zero of the product's own sign changes nothing, in any rounding mode.
    return fma(a, b, np.where(np.signbit(a) ^ np.signbit(b), -0.0, 0.0).astype(a.dtype), rounding)


def fma(a: Value, b: Value, c: Value, rounding: Rounding = NEAREST, scale: Value | None = None) -> Value:
    """`(a * b + c) * 2**scale`, rounded once."""
    if recording(a, b, c, scale):
        return Term(Primitive.FMA, a.dtype, a, b, c, *([] if scale is None else [scale]), parameter=rounding)
    if rounding == NEAREST and scale is None and a.itemsize > 2:
        return _nearest_fma_single(a, b, c) if a.itemsize == 4 else _nearest_fma_double(a, b, c)
    return general_fma(a, b, c, rounding, scale)


def general_fma(a: Value, b: Value, c: Value, rounding: Rounding = NEAREST, scale: Value | None = None) -> Value:
    if a.dtype == np.float64:
        return _fma_double(a, b, c, rounding, 0 if scale is None else scale)
    product = np.multiply(a, b, dtype=np.float64)
    total = _sum_to_odd(product, c.astype(np.float64))
    if rounding == Rounding.DOWN:
        total = np.where(total == 0, -(-product - c), total)
    return convert(total if scale is None else np.ldexp(total, scale), a.dtype, rounding)


def divide(a: Value, b: Value, rounding: Rounding = NEAREST) -> Value:
    if rounding == NEAREST:
        return a / b
    if recording(a, b):
        return Term(Primitive.FLOAT_DIVIDE, a.dtype, a, b, parameter=rounding)
    if a.dtype != np.float64:  # a quotient of narrow values is never that close to one without being it
        return convert(np.divide(a, b, dtype=np.float64), a.dtype, rounding)
    (top, top_exponent), (bottom, bottom_exponent) = np.frexp(a), np.frexp(b)
    quotient = top / bottom
    high, low = _two_product(quotient, bottom)
    return _scale_back(quotient, ((top - high) - low) * bottom, top_exponent - bottom_exponent, rounding)


def square_root(value: Value, rounding: Rounding = NEAREST) -> Value:
    if rounding == NEAREST:
        return np.sqrt(value)
    if recording(value):
        return Term(Primitive.SQUARE_ROOT, value.dtype, value, parameter=rounding)
    if value.dtype != np.float64:
        return convert(np.sqrt(value, dtype=np.float64), value.dtype, rounding)
    mantissa, exponent = np.frexp(value)
    mantissa = np.ldexp(mantissa, exponent & 1)
    root = np.sqrt(mantissa)
    high, low = _two_product(root, root)
    return _scale_back(root, (mantissa - high) - low, exponent >> 1, rounding)


def scale_by_power_of_two(value: Value, exponent: Value, rounding: Rounding = NEAREST) -> Value:
    if recording(value, exponent):
        return Term(Primitive.SCALE, value.dtype, value, cast(exponent, np.int32), parameter=rounding)
    limits = np.finfo(value.dtype)
    if rounding == NEAREST and all_within(exponent, limits.minexp, limits.maxexp):  # the power is a normal number
        power = (exponent.astype(_UNSIGNED[value.itemsize]) + (limits.maxexp - 1)) << limits.nmant
        return value * power.view(value.dtype)
    reach = 2200 if value.dtype == np.float64 else 400  # enough to leave the type's range from either end
    exponent = np.clip(exponent.astype(np.int32), -reach, reach)
    if value.dtype != np.float64:
        return convert(np.ldexp(value.astype(np.float64), exponent), value.dtype, rounding)
    mantissa, own_exponent = np.frexp(value)
    return _scale_back(mantissa, np.zeros_like(mantissa), own_exponent + exponent, rounding)


def convert(value: Value, dtype: DTypeLike, rounding: Rounding = NEAREST) -> Value:
    """A float or integer as the float type `dtype`."""
    if type(value) is Term:
        return Term(Primitive.CONVERT, dtype, value, parameter=rounding)
    if value.dtype.kind == "f":
        if value.dtype == np.float16 or np.dtype(dtype) == np.float16:  # NumPy leaves these NaNs signalling
            value = quieted(value)
    elif value.dtype.itemsize == 8:
        nearest, error = _two_sum((value >> 32).astype(np.float64) * 2.0**32, (value & 0xFFFFFFFF).astype(np.float64))
        if np.dtype(dtype) == np.float64:
            return _direct(nearest, error, rounding)
        value = _to_odd(nearest, error)
    else:
        value = value.astype(np.float64)
    result = value.astype(dtype)
    if rounding == NEAREST:
        return result
    exact = value.astype(np.float64)
    error = exact - result
    if rounding == Rounding.NEAREST_AWAY:
        outer = np.nextafter(result, np.copysign(np.inf, exact).astype(dtype))
        return np.where(outer - exact == error, outer, result)
    return _direct(result, error, rounding)


def round_to_integral(value: Value, rounding: Rounding) -> Value:
    if rounding == Rounding.NEAREST_AWAY:
        whole = np.trunc(value)
        return np.where(np.abs(value - whole) >= 0.5, whole + np.copysign(1, value), whole)
    return (np.rint, np.ceil, np.floor, np.trunc)[rounding](value)


def to_integer(value: Value, dtype: DTypeLike, rounding: Rounding = Rounding.TOWARD_ZERO, nan: int = 0) -> Value:
    """A float as the integer type `dtype`, saturating."""
    kind: np.dtype[Any] = np.dtype(dtype)
    if type(value) is Term:
        whole = value if rounding == Rounding.TOWARD_ZERO else round_to_integral(value, rounding)
        return np.where(np.isnan(value), kind.type(nan), whole.astype(kind)) if nan else whole.astype(kind)
    limits = np.iinfo(kind)
    if rounding == Rounding.TOWARD_ZERO and all_within(value, limits.min, limits.max):
        return value.astype(kind)
    whole = round_to_integral(value.astype(np.float64), rounding)
    result = np.clip(whole, limits.min, limits.max).astype(kind)
    if kind.itemsize == 8:  # the upper limit is not a float64
        result = np.where(whole >= float(limits.max), kind.type(limits.max), result)
    return np.where(np.isnan(whole), kind.type(nan), result)


def biased_exponent(value: Value) -> Value:
    return (to_bits(np.abs(value)) >> _FRACTION_BITS[value.itemsize]).astype(np.int32)


def split_exponent(value: Value) -> tuple[Value, Value]:
    """As C's `frexp`. Zeros, infinities and NaNs stay as they are, with an exponent of 0."""
    limits = np.finfo(value.dtype)
    infinity, half = to_bits(np.array([np.inf, 0.5], value.dtype))
    if all_normal(value):
        return (to_bits(value) & ~infinity | half).view(value.dtype), biased_exponent(value) + int(limits.minexp)
    tiny, ordinary = np.abs(value) < limits.smallest_normal, np.isfinite(value) & (value != 0)
    normal = np.where(tiny, value * 2.0**limits.nmant, value)
    exponent = biased_exponent(normal) + int(limits.minexp) - tiny * np.int32(limits.nmant)
    mantissa = (to_bits(normal) & ~infinity | half).view(value.dtype)
    return np.where(ordinary, mantissa, quieted(value)), exponent * ordinary


def from_bfloat16(bits: Value) -> Value:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def to_bfloat16(value: Value) -> Value:
    """The bits of the bfloat16 nearest to a float32."""
    bits = to_bits(quieted(value))
    return (np.where(np.isnan(value), bits, bits + 0x7FFF + ((bits >> 16) & 1)) >> 16).astype(np.uint16)


def _nearest_fma_single(a: Value, b: Value, c: Value) -> Value:
    """Rounding twice is harmless unless the float64 sum lies halfway between two float32s."""
    total = a.astype(_DOUBLE) * b.astype(_DOUBLE) + c.astype(_DOUBLE)
    tails = total.view(_INT64) << _TAIL_SHIFT
    if tails.size and tails.item(tails.argmin()) != _HALFWAY:
        try:  # among the subnormals halfway is harder to see, but the processor notices those for nothing
            return _RAISING_ON_UNDERFLOW.copy().run(total.astype, _SINGLE)
        except FloatingPointError:
            pass
    result = total.astype(_SINGLE)
    return mended(result, (tails == _HALFWAY) | (_size_order(result) < 1 << 24), general_fma, a, b, c)


def _nearest_fma_double(a: Value, b: Value, c: Value) -> Value:
    """The sum of the two errors is rounded, which is harmless unless that leaves it very few digits."""
    high, low = _two_product(a, b)
    total, error = _two_sum(c, high)
    shortfall = (0.0 - error) - low  # never -0, so that taking it away keeps the sign of a zero
    result = total - shortfall
    doubtful = ~np.isfinite(result)
    if np.count_nonzero(short := to_bits(shortfall) & _LOW_48_BITS == 0):
        doubtful |= short & (error != 0) & (low != 0)
    if np.count_nonzero(tiny := np.abs(high) < 2.0**-900):
        doubtful |= tiny & (a != 0) & (b != 0)
    return mended(result, doubtful, general_fma, a, b, c)


def mended(result: Value, doubtful: Value, exact: Callable[..., Value], *operands: Value) -> Value:
    """A result with its doubtful elements computed again."""
    if not possibly(doubtful):
        return result
    if recording(result, doubtful) or result.size < 2048:
        return exact(*operands)
    result[doubtful] = exact(*(np.broadcast_to(operand, result.shape)[doubtful] for operand in operands))
    return result


def _two_sum(a: Value, b: Value) -> tuple[Value, Value]:
    """The nearest sum, and what it misses."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _split(value: Value) -> tuple[Value, Value]:
    spread = value * (2.0**27 + 1)
    high = spread - (spread - value)
    return high, value - high


def _two_product(a: Value, b: Value) -> tuple[Value, Value]:
    """The nearest product, and what it misses."""
    product = a * b
    (a_high, a_low), (b_high, b_low) = _split(a), _split(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _to_odd(nearest: Value, error: Value) -> Value:
    inexact = np.abs(error) > 0  # false for the NaN that an infinite sum leaves
    overshot = inexact & (np.signbit(error) != np.signbit(nearest))
    return ((nearest.view(np.uint64) - overshot) | inexact).view(np.float64)


def _sum_to_odd(a: Value, b: Value) -> Value:
    return _to_odd(*_two_sum(a, b))


def _direct(nearest: Value, error: Value, rounding: Rounding) -> Value:
    """Step from the nearest value to the one that `rounding` wants. Only the sign of `error` matters."""
    if rounding == NEAREST:
        return nearest
    if rounding == Rounding.UP:
        step, toward = error > 0, np.inf
    elif rounding == Rounding.DOWN:
        step, toward = error < 0, -np.inf
    elif rounding == Rounding.TOWARD_ZERO:
        step, toward = np.where(np.signbit(nearest), error > 0, error < 0), 0.0
    else:
        raise ValueError("float64 results cannot round ties away from zero")
    return np.where(step, np.nextafter(nearest, nearest.dtype.type(toward)), nearest)


def _scale_back(nearest: Value, error: Value, exponent: Value, rounding: Rounding) -> Value:
    """Round `(nearest + error) * 2**exponent` to float64, where it may overflow or be subnormal."""
    result = np.ldexp(nearest, exponent)
    lost = nearest - np.ldexp(result, -exponent)
    false_tie = (np.abs(lost) == np.ldexp(0.5, -1074 - exponent)) & (np.sign(lost) * np.sign(error) > 0)
    result = np.where(false_tie, np.nextafter(result, np.copysign(np.inf, lost)), result)
    return _direct(result, np.where(false_tie, -lost, np.where(lost != 0, lost, error)), rounding)


def _fma_double(a: Value, b: Value, c: Value, rounding: Rounding, scale: Value | int) -> Value:
    """Boldo and Melquiond's emulation, on mantissas so that no step overflows or underflows."""
    (a_part, a_exponent), (b_part, b_exponent), (c_part, c_exponent) = np.frexp(a), np.frexp(b), np.frexp(c)
    high, low = _two_product(a_part, b_part)
    exponent = np.where(high == 0, c_exponent, a_exponent + b_exponent)
    # A term far below the other only has to stay there: its sign alone affects the rounding.
    exponent = np.where(c == 0, exponent, np.maximum(exponent, c_exponent - 110))
    addend = np.ldexp(c_part, np.clip(c_exponent - exponent, -160, 110))
    total, error = _two_sum(addend, high)
    nearest, error = _two_sum(total, _sum_to_odd(error, low))
    zero = -(-high - addend) if rounding == Rounding.DOWN else total
    nearest = np.where(nearest == 0, zero, np.where(np.isfinite(total), nearest, total))
    return _scale_back(nearest, error, exponent + scale, rounding)
