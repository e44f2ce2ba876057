"""The three helpers of the correctly rounded division sequence.

These follow what hardware does. AMD's published pseudocode differs, and misdivides.
"""

import numpy as np

from wavecheck.backends.amdgpu.machine.alu.bits import biased_exponent
from wavecheck.backends.amdgpu.machine.alu.registry import (
    F16,
    F32,
    F64,
    FLOATS,
    Denormals,
    FloatMode,
    Lanes,
    family,
)
from wavecheck.backends.simt import floats

# By size in bytes: the exponent gap at which the quotient needs scaling, and the power of two that scales it.
GAP = {4: 96, 8: 768}
SCALE = {4: 64, 8: 128}


def are_moderate(*values: Lanes) -> bool:
    """Whether all are so far from the ends of the range that no quotient of them needs care."""
    reach = 2.0 ** (GAP.get(values[0].itemsize, 14) // 2 - 1)
    return all(floats.all_within(np.abs(value), 1 / reach, reach) for value in values)


def bias(value: Lanes) -> int:
    return int(np.finfo(value.dtype).maxexp) - 1


@family("v_div_scale_{}", (F32, F64), 3, sets_flag=True, costly=True)
def scale_operand(value: Lanes, denominator: Lanes, numerator: Lanes) -> tuple[Lanes, Lanes]:
    """Move `value`, which is one of the other two, away from the ends of the range. The flag asks for a rescale."""
    if are_moderate(denominator, numerator):
        return value, np.zeros((1, 1), np.bool_)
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
def fused_multiply_add_and_rescale(a: Lanes, b: Lanes, c: Lanes, *, flag: Lanes, mode: FloatMode) -> Lanes:
    if not flag.any():
        return floats.fma(a, b, c, mode.rounding(c.dtype))
    scale = SCALE[c.dtype.itemsize]
    exponent = (np.where(biased_exponent(c) > bias(c), scale, -scale) * flag).astype(np.int32)
    return floats.fma(a, b, c, mode.rounding(c.dtype), exponent)


@family("v_div_fixup_{}", FLOATS, 3, costly=True)
@family("v_div_fixup_legacy_{}", (F16,), 3, costly=True)
def fix_up_quotient(quotient: Lanes, denominator: Lanes, numerator: Lanes, *, mode: FloatMode) -> Lanes:
    if are_moderate(denominator, numerator) and floats.all_normal(quotient):
        return np.copysign(quotient, (floats.to_bits(denominator) ^ floats.to_bits(numerator)).view(quotient.dtype))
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
