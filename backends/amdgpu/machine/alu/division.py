"""The three helpers of the correctly rounded division sequence.

These follow what hardware does. AMD's published pseudocode differs, and misdivides.
"""

from functools import partial

import numpy as np

from wavecheck.backends.amdgpu.machine.alu.registry import (
    F16,
    F32,
    F64,
    FLOATS,
    Denormals,
    FloatMode,
    family,
)
from wavecheck.backends.simt import floats
from wavecheck.backends.simt.floats import biased_exponent
from wavecheck.backends.simt.terms import Value, possibly, recording

# By size in bytes: the exponent gap at which the quotient needs scaling, and the power of two that scales it.
GAP = {2: 26, 4: 96, 8: 768}
SCALE = {4: 64, 8: 128}


def is_extreme(value: Value) -> Value:
    """Whether it is zero, or so near an end of the range that a quotient may need care."""
    reach, limits = GAP[value.itemsize] // 2 - 1, np.finfo(value.dtype)
    doubled = floats.to_bits(value) << 1  # which drops the sign
    return doubled - (bias(value) - reach << limits.nmant + 1) >= 2 * reach << limits.nmant + 1


def bias(value: Value) -> int:
    return int(np.finfo(value.dtype).maxexp) - 1


@family("v_div_scale_{}", (F32, F64), 3, sets_flag=True, costly=True)
def scale_operand(value: Value, denominator: Value, numerator: Value) -> tuple[Value, Value]:
    """Move `value`, which is one of the other two, away from the ends of the range. The flag asks for a rescale."""
    extreme = is_extreme(denominator) | is_extreme(numerator)
    if not possibly(extreme):
        return value, extreme
    if recording(value, extreme):
        return scale_extreme_operand(value, denominator, numerator)
    extreme, *operands = np.broadcast_arrays(extreme, value, denominator, numerator)
    scaled, flag = operands[0].copy(), extreme.copy()
    scaled[extreme], flag[extreme] = scale_extreme_operand(*(each[extreme] for each in operands))
    return scaled, flag


def scale_extreme_operand(value: Value, denominator: Value, numerator: Value) -> tuple[Value, Value]:
    size = value.dtype.itemsize
    top, bottom = biased_exponent(numerator), biased_exponent(denominator)
    is_denominator = floats.to_bits(value) == floats.to_bits(denominator)
    tiny_quotient, huge_denominator = top - bottom <= -GAP[size], bottom >= 2 * bias(value) - 1
    cases, directions, flags = zip(
        (top - bottom >= GAP[size], 1 * is_denominator, True),
        (bottom == 0, 1, False),
        (huge_denominator & tiny_quotient, -1 * is_denominator, True),
        (huge_denominator, -1, False),
        (tiny_quotient, 1 * ~is_denominator, True),
        (top <= np.finfo(value.dtype).nmant + 1, 1, False),
        strict=True,
    )
    scaled = np.ldexp(value, (np.select(cases, directions, 0) * SCALE[size]).astype(np.int32))
    has_zero = (denominator == 0) | (numerator == 0)
    return np.where(has_zero, value.dtype.type(np.nan), scaled), np.select(cases, flags, False)


@family("v_div_fmas_{}", (F32, F64), 3, denormals=Denormals.RESULT_BY_MODE, costly=True)
def fused_multiply_add_and_rescale(a: Value, b: Value, c: Value, *, flag: Value, mode: FloatMode) -> Value:
    if not possibly(flag):
        return floats.fma(a, b, c, mode.rounding(c.dtype))
    scale = SCALE[c.dtype.itemsize]
    exponent = (np.where(biased_exponent(c) > bias(c), scale, -scale) * flag).astype(np.int32)
    return floats.fma(a, b, c, mode.rounding(c.dtype), exponent)


@family("v_div_fixup_{}", FLOATS, 3, costly=True)
@family("v_div_fixup_legacy_{}", (F16,), 3, costly=True)
def fix_up_quotient(quotient: Value, denominator: Value, numerator: Value, *, mode: FloatMode) -> Value:
    signs = (floats.to_bits(denominator) ^ floats.to_bits(numerator)).view(quotient.dtype)
    special = is_extreme(denominator) | is_extreme(numerator) | ~np.isfinite(quotient)
    exact = partial(fix_up_special_quotient, mode=mode)
    return floats.mended(np.copysign(quotient, signs), special, exact, quotient, denominator, numerator)


def fix_up_special_quotient(quotient: Value, denominator: Value, numerator: Value, *, mode: FloatMode) -> Value:
    number, limits, rounding = quotient.dtype.type, np.finfo(quotient.dtype), mode.rounding(quotient.dtype)
    sign = np.where(np.signbit(denominator) != np.signbit(numerator), number(-1), number(1))
    gap = biased_exponent(numerator) - biased_exponent(denominator)
    cases, results = zip(
        (np.isnan(numerator), floats.quieted(numerator)),
        (np.isnan(denominator), floats.quieted(denominator)),
        ((denominator == 0) & (numerator == 0) | np.isinf(denominator) & np.isinf(numerator), -number(np.nan)),
        ((denominator == 0) | np.isinf(numerator), sign * number(np.inf)),
        ((numerator == 0) | np.isinf(denominator), sign * number(0)),
        (gap < -bias(quotient) - limits.nmant, floats.multiply(sign * limits.tiny, limits.tiny, rounding)),
        (~np.isfinite(quotient), floats.multiply(sign * limits.max, limits.max, rounding)),
        strict=True,
    )
    return np.select(cases, results, np.copysign(quotient, sign))
