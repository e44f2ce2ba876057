"""Vector float arithmetic whose results are exactly defined."""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.amdgpu.machine.alu.registry import (
    F16,
    F32,
    F64,
    FLOATS,
    I16,
    I32,
    U32,
    Denormals,
    FloatMode,
    family,
    operation,
)
from wavecheck.backends.simt import floats
from wavecheck.backends.simt.terms import Value

NARROW = (F16, F32)


@family("v_add_{}", FLOATS, 2, usual=np.add)
@family("v_pk_add_{}", NARROW, 2, usual=np.add)
def add(a: Value, b: Value, *, mode: FloatMode) -> Value:
    return floats.add(a, b, mode.rounding(a.dtype))


@family("v_sub_{}", NARROW, 2, usual=np.subtract)
def subtract(a: Value, b: Value, *, mode: FloatMode) -> Value:
    return floats.subtract(a, b, mode.rounding(a.dtype))


@family("v_subrev_{}", NARROW, 2)
def subtract_reversed(a: Value, b: Value, *, mode: FloatMode) -> Value:
    return subtract(b, a, mode=mode)


@family("v_mul_{}", FLOATS, 2, usual=np.multiply)
@family("v_pk_mul_{}", NARROW, 2, usual=np.multiply)
def multiply(a: Value, b: Value, *, mode: FloatMode) -> Value:
    return floats.multiply(a, b, mode.rounding(a.dtype))


@family("v_fma_{}", FLOATS, 3, usual=floats.fma)
@family("v_fmaak_{} v_fmamk_{} v_pk_fma_{}", NARROW, 3, usual=floats.fma)
@family("v_fma_legacy_{}", (F16,), 3)
@operation("v_fma_mix_f32", F32, F32, F32, result=F32, mixed=True)
def fused_multiply_add(a: Value, b: Value, c: Value, *, mode: FloatMode) -> Value:
    return floats.fma(a, b, c, mode.rounding(a.dtype))


@family("v_fmac_{}", FLOATS, 2)
@family("v_pk_fmac_{}", (F16,), 2)
def fused_accumulate(a: Value, b: Value, *, old: Value, mode: FloatMode) -> Value:
    return fused_multiply_add(a, b, old, mode=mode)


@family("v_mad_{} v_madak_{} v_madmk_{}", NARROW, 3, denormals=Denormals.ALWAYS, keeps_half=True)
@family("v_mad_legacy_{}", (F16,), 3, denormals=Denormals.ALWAYS)
@operation("v_mad_mix_f32", F32, F32, F32, result=F32, mixed=True, denormals=Denormals.ALWAYS)
def multiply_add(a: Value, b: Value, c: Value, *, mode: FloatMode) -> Value:
    return add(floats.flush(multiply(a, b, mode=mode)), c, mode=mode)


@family("v_mac_{}", NARROW, 2, denormals=Denormals.ALWAYS, keeps_half=True)
def accumulate(a: Value, b: Value, *, old: Value, mode: FloatMode) -> Value:
    return multiply_add(a, b, floats.flush(old), mode=mode)


@operation("v_fma_mixlo_f16", F32, F32, F32, result=F16, mixed=True)
@operation("v_fma_mixhi_f16", F32, F32, F32, result=F16, mixed=True, high_half=True)
def fused_mix_to_half(a: Value, b: Value, c: Value, *, mode: FloatMode) -> Value:
    return floats.convert(fused_multiply_add(a, b, c, mode=mode), np.float16, mode.other_rounding)


@operation("v_mad_mixlo_f16", F32, F32, F32, result=F16, mixed=True, denormals=Denormals.ALWAYS)
@operation("v_mad_mixhi_f16", F32, F32, F32, result=F16, mixed=True, denormals=Denormals.ALWAYS, high_half=True)
def mix_to_half(a: Value, b: Value, c: Value, *, mode: FloatMode) -> Value:
    """A subnormal result is flushed whatever MODE says (LLVM's pull request 224911)."""
    return floats.convert(multiply_add(a, b, c, mode=mode), np.float16, mode.other_rounding)


def legacy_factors(a: Value, b: Value) -> tuple[Value, Value]:
    """DirectX 9's rule: zero times anything, even infinity or NaN, is +0."""
    zero = (a == 0) | (b == 0)
    return np.where(zero, np.float32(0), a), np.where(zero, np.float32(0), b)


@operation("v_mul_legacy_f32 v_mul_dx9_zero_f32", F32, F32, result=F32)
def legacy_multiply(a: Value, b: Value, *, mode: FloatMode) -> Value:
    return multiply(*legacy_factors(a, b), mode=mode)


@operation("v_mullit_f32", F32, F32, F32, result=F32)
def multiply_for_lighting(power: Value, logarithm: Value, facing: Value, *, mode: FloatMode) -> Value:
    lowest = np.finfo(np.float32).min
    return np.where((logarithm > lowest) & (facing > 0), legacy_multiply(power, logarithm, mode=mode), lowest)


@operation("v_mad_legacy_f32", F32, F32, F32, result=F32, denormals=Denormals.ALWAYS)
def legacy_multiply_add(a: Value, b: Value, c: Value, *, mode: FloatMode) -> Value:
    return multiply_add(*legacy_factors(a, b), c, mode=mode)


@operation("v_mac_legacy_f32", F32, F32, result=F32, denormals=Denormals.ALWAYS)
def legacy_accumulate(a: Value, b: Value, *, old: Value, mode: FloatMode) -> Value:
    return accumulate(*legacy_factors(a, b), old=old, mode=mode)


@operation("v_fma_legacy_f32", F32, F32, F32, result=F32)
def legacy_fused_multiply_add(a: Value, b: Value, c: Value, *, mode: FloatMode) -> Value:
    return fused_multiply_add(*legacy_factors(a, b), c, mode=mode)


@operation("v_fmac_legacy_f32", F32, F32, result=F32)
def legacy_fused_accumulate(a: Value, b: Value, *, old: Value, mode: FloatMode) -> Value:
    return legacy_fused_multiply_add(a, b, old, mode=mode)


def with_signalling_rule(result: Value, a: Value, b: Value, mode: FloatMode) -> Value:
    """In IEEE mode a signalling NaN wins a minimum or maximum. gfx12 has no such mode."""
    if not mode.ieee or not (floats.has_nan(a) or floats.has_nan(b)):
        return floats.quieted(result)
    return floats.quieted(np.where(floats.is_signalling(a), a, np.where(floats.is_signalling(b), b, result)))


@family("v_min_{} v_min_num_{}", FLOATS, 2, denormals=Denormals.MIN_MAX)
@family("v_pk_min_{}", (F16,), 2)
def minimum(a: Value, b: Value, *, mode: FloatMode) -> Value:
    return with_signalling_rule(floats.minimum_number(a, b), a, b, mode)


@family("v_max_{} v_max_num_{}", FLOATS, 2, denormals=Denormals.MIN_MAX)
@family("v_pk_max_{}", (F16,), 2)
def maximum(a: Value, b: Value, *, mode: FloatMode) -> Value:
    return with_signalling_rule(floats.maximum_number(a, b), a, b, mode)


@family("v_med3_{}", NARROW, 3, denormals=Denormals.MIN_MAX)
def median(a: Value, b: Value, c: Value, *, mode: FloatMode) -> Value:
    low, high = floats.minimum_number(a, b), floats.maximum_number(a, b)
    middle = floats.maximum_number(low, floats.minimum_number(high, c))
    if not any(map(floats.has_nan, (a, b, c))):
        return middle
    return np.where(np.isnan(a) | np.isnan(b) | np.isnan(c), minimum(minimum(a, b, mode=mode), c, mode=mode), middle)


def unless_nan(choose: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    """IEEE 754-2019's minimum and maximum, in which any NaN wins."""

    def apply(a: Value, b: Value, *, mode: FloatMode) -> Value:
        if not (floats.has_nan(a) or floats.has_nan(b)):
            return choose(a, b)
        return floats.quieted(np.where(np.isnan(a), a, np.where(np.isnan(b), b, choose(a, b))))

    return apply


def define_nested_choice(names: str, inner: Callable[..., Value], outer: Callable[..., Value]) -> None:
    family(names, NARROW, 3, denormals=Denormals.MIN_MAX)(
        lambda a, b, c, *, mode: outer(inner(a, b, mode=mode), c, mode=mode)
    )


lowest = family("v_minimum_{} v_pk_minimum_{}", FLOATS, 2)(unless_nan(floats.minimum_number))
highest = family("v_maximum_{} v_pk_maximum_{}", FLOATS, 2)(unless_nan(floats.maximum_number))
for low, lower, high, higher in (("min", minimum, "max", maximum), ("minimum", lowest, "maximum", highest)):
    define_nested_choice(f"v_{low}3_{{}} v_pk_{low}3_{{}}", lower, lower)
    define_nested_choice(f"v_{high}3_{{}} v_pk_{high}3_{{}}", higher, higher)
    define_nested_choice(f"v_{low}{high}_{{}}", lower, higher)
    define_nested_choice(f"v_{high}{low}_{{}}", higher, lower)
# As LLVM's FMIN_LEGACY and FMAX_LEGACY: a NaN makes the comparison fail.
family("v_min_legacy_{}", (F32,), 2, denormals=Denormals.MIN_MAX)(lambda a, b: np.where(a < b, a, b))
family("v_max_legacy_{}", (F32,), 2, denormals=Denormals.MIN_MAX)(lambda a, b: np.where(a >= b, a, b))

family("v_trunc_{}", FLOATS, 1)(lambda a: floats.quieted(np.trunc(a)))
family("v_floor_{}", FLOATS, 1)(lambda a: floats.quieted(np.floor(a)))
family("v_ceil_{}", FLOATS, 1)(lambda a: floats.quieted(np.ceil(a)))
family("v_rndne_{}", FLOATS, 1)(lambda a: floats.quieted(np.rint(a)))


family("v_frexp_mant_{}", FLOATS, 1, costly=True)(lambda a: floats.split_exponent(a)[0])


@family("v_fract_{}", FLOATS, 1)
def fraction(value: Value, *, mode: FloatMode) -> Value:
    below_one = 1 - np.finfo(value.dtype).epsneg
    return np.minimum(subtract(value, np.floor(value), mode=mode), below_one)


@operation("v_frexp_exp_i32_f32", F32, result=I32, costly=True)
@operation("v_frexp_exp_i32_f64", F64, result=I32, costly=True)
def exponent_of(value: Value) -> Value:
    return floats.split_exponent(value)[1]


operation("v_frexp_exp_i16_f16", F16, result=I16)(lambda value: exponent_of(value).astype(np.int16))


@operation("v_ldexp_f16", F16, I16, result=F16, costly=True)
@operation("v_ldexp_f32", F32, I32, result=F32, costly=True)
@operation("v_ldexp_f64", F64, I32, result=F64, costly=True)
def scale(value: Value, exponent: Value, *, mode: FloatMode) -> Value:
    return floats.scale_by_power_of_two(value, exponent, mode.rounding(value.dtype))


@operation("v_pack_b32_f16", F16, F16, result=U32)
def pack_halves(low: Value, high: Value) -> Value:
    return floats.to_bits(low) | floats.to_bits(high).astype(np.uint32) << 16


def by_major_axis(x: Value, y: Value, z: Value, if_x: Value, if_y: Value, if_z: Value) -> Value:
    """Choose by the face of a cube map that the vector points at. Ties go to z, then y."""
    x, y, z = np.abs(x), np.abs(y), np.abs(z)
    return np.where((z >= x) & (z >= y), if_z, np.where(y >= x, if_y, if_x)).astype(np.float32)


family("v_cubeid_{}", (F32,), 3)(lambda x, y, z: by_major_axis(x, y, z, x < 0, 2 + (y < 0), 4 + (z < 0)))
family("v_cubema_{}", (F32,), 3)(lambda x, y, z: by_major_axis(x, y, z, x, y, z) * 2)
family("v_cubesc_{}", (F32,), 3)(
    lambda x, y, z: by_major_axis(x, y, z, np.where(x < 0, z, -z), x, np.where(z < 0, -x, x))
)
family("v_cubetc_{}", (F32,), 3)(lambda x, y, z: by_major_axis(x, y, z, -y, np.where(y < 0, -z, z), -y))
