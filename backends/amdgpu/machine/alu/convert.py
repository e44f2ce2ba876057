"""Conversions between number formats."""

import numpy as np
from numpy.typing import DTypeLike

from wavecheck.backends.amdgpu.machine.alu.registry import (
    F16,
    F32,
    F64,
    I16,
    I32,
    U16,
    U32,
    U64,
    DataType,
    FloatMode,
    operation,
)
from wavecheck.backends.simt import bits, floats, minifloats
from wavecheck.backends.simt.floats import Rounding
from wavecheck.backends.simt.minifloats import Minifloat
from wavecheck.backends.simt.terms import Value


def define_conversion(source: DataType, result: DataType) -> None:
    register = operation(f"v_cvt_{result.name}_{source.name}", source, result=result)
    if result.is_float:
        register(lambda value, *, mode: floats.convert(value, result.dtype, mode.rounding(result.dtype)))
    elif source.is_float:
        register(lambda value: floats.to_integer(value, result.dtype))
    else:
        register(lambda value: value.astype(result.dtype))


for one, other in ((F16, F32), (F32, F64), (F16, I16), (F16, U16), (F32, I32), (F32, U32), (F64, I32), (F64, U32)):
    define_conversion(one, other)
    define_conversion(other, one)
define_conversion(I16, I32)
define_conversion(U16, U32)

operation("v_cvt_f32_ubyte0", U32, result=F32)(lambda word: (word & 0xFF).astype(np.float32))
operation("v_cvt_f32_ubyte1", U32, result=F32)(lambda word: (word >> 8 & 0xFF).astype(np.float32))
operation("v_cvt_f32_ubyte2", U32, result=F32)(lambda word: (word >> 16 & 0xFF).astype(np.float32))
operation("v_cvt_f32_ubyte3", U32, result=F32)(lambda word: (word >> 24).astype(np.float32))
operation("v_cvt_off_f32_i4", I32, result=F32)(lambda word: (word << 28 >> 28).astype(np.float32) / 16)


@operation("v_cvt_flr_i32_f32", F32, result=I32)
def floor_to_integer(value: Value) -> Value:
    return floats.to_integer(value, np.int32, Rounding.DOWN)


@operation("v_cvt_rpi_i32_f32", F32, result=I32)
def round_half_up_to_integer(value: Value) -> Value:
    return floor_to_integer(value + np.float32(0.5))


@operation("v_cvt_pkrtz_f16_f32", F32, F32, result=U32)
def pack_halves_toward_zero(*values: Value) -> Value:
    return bits.join([floats.to_bits(floats.convert(value, np.float16, Rounding.TOWARD_ZERO)) for value in values], 16)


def define_short_packing(short: DataType, word: DataType) -> None:
    def normalize(value: Value) -> Value:
        scaled = np.clip(value.astype(np.float64), -1, 1) * np.iinfo(short.dtype).max
        return floats.to_integer(scaled, short.dtype, Rounding.NEAREST_EVEN)

    operation(f"v_cvt_norm_{short.name}_f16", F16, result=short)(normalize)
    for source in (F16, F32):
        suffix = f"{short.name}_{source.name}"
        operation(f"v_cvt_pknorm_{suffix}", source, source, result=U32)(
            lambda *values: bits.join([normalize(value) for value in values], 16)
        )
    operation(f"v_cvt_pk_{short.name}_{word.name}", word, word, result=U32)(
        lambda *values: bits.join([bits.saturate(value, short.dtype) for value in values], 16)
    )
    operation(f"v_cvt_pk_{short.name}_f32", F32, F32, result=U32)(
        lambda *values: bits.join([floats.to_integer(value, short.dtype) for value in values], 16)
    )


define_short_packing(I16, I32)
define_short_packing(U16, U32)


@operation("v_sat_pk_u8_i16", U32, result=U16)
def saturate_to_bytes(word: Value) -> Value:
    return bits.join([bits.saturate(half, np.uint8) for half in bits.fields(word, 16, signed=True)], 8, np.uint16)


@operation("v_cvt_pk_u8_f32", F32, U32, U32, result=U32)
def insert_as_byte(value: Value, position: Value, word: Value, *, mode: FloatMode) -> Value:
    shift = (position & 3) * 8
    byte = floats.to_integer(value, np.uint8, mode.single_rounding).astype(np.uint32)
    return word & ~(np.uint32(0xFF) << shift) | byte << shift


@operation("v_cvt_pkaccum_u8_f32", F32, U32, result=U32)
def insert_as_byte_in_place(value: Value, position: Value, *, old: Value, mode: FloatMode) -> Value:
    return insert_as_byte(value, position, old, mode=mode)


@operation("v_cvt_pk_f16_f32", F32, F32, result=U32)
def pack_nearest_halves(*values: Value, mode: FloatMode) -> Value:
    largest = float(np.finfo(np.float16).max)
    limited = (np.where(np.isinf(each), each, np.clip(each, -largest, largest)) for each in values)
    return bits.join(
        [floats.to_bits(floats.convert(each, np.float16)) for each in (limited if mode.saturates else values)], 16
    )


@operation("v_cvt_pk_bf16_f32", F32, F32, result=U32)
def pack_bfloats(*values: Value) -> Value:
    return bits.join(map(floats.to_bfloat16, values), 16)


operation("v_cvt_f32_bf16", U16, result=F32)(floats.from_bfloat16)


@operation("v_cvt_sr_f16_f32", F32, U32, result=U16)
def half_with_noise(value: Value, noise: Value) -> Value:
    return floats.to_bits(floats.convert(with_noise(value, noise, 13), np.float16, Rounding.TOWARD_ZERO))


@operation("v_cvt_sr_bf16_f32", F32, U32, result=U16)
def bfloat_with_noise(value: Value, noise: Value) -> Value:
    return (floats.to_bits(with_noise(value, noise, 16)) >> 16).astype(np.uint16)


def with_noise(value: Value, noise: Value, places: int) -> Value:
    """A float32 with the top bits of `noise` added to its last places."""
    noisy = (floats.to_bits(value) + (noise >> 32 - places)).view(np.float32)
    return np.where(np.isfinite(value), noisy, floats.quieted(value))


def define_shift_and_pack(name: str, byte: DTypeLike) -> None:
    operation(f"v_ashr_pk_{name}_i32", I32, I32, I32, result=U16)(
        lambda a, b, count: bits.join([bits.saturate(each >> (count & 31), byte) for each in (a, b)], 8, np.uint16)
    )


define_shift_and_pack("i8", np.int8)
define_shift_and_pack("u8", np.uint8)


def byte_float(name: str, mode: FloatMode) -> Minifloat:
    """What fp8 or bf8 means."""
    forms = (minifloats.E4M3_FNUZ, minifloats.E5M2_FNUZ) if mode.has_fnuz_bytes else (minifloats.E4M3, minifloats.E5M2)
    return forms[name == "bf8"]


def noise_below(form: Minifloat, random: Value) -> Value:
    """For stochastic rounding: the top bits, as many as a float32 has beyond the format, as a fraction."""
    spare = 23 - form.fraction_bits
    return (random >> 32 - spare).astype(np.float64) / 2**spare


def define_byte_float(name: str) -> None:
    """gfx12 chooses a byte with byte_sel, where gfx942 has SDWA for a source and op_sel for the destination."""

    @operation(f"v_cvt_f32_{name}", U32, result=F32)
    def from_byte(word: Value, *, mode: FloatMode, byte_sel: int) -> Value:
        return byte_float(name, mode).decode(word >> 8 * byte_sel)

    @operation(f"v_cvt_pk_f32_{name}", U16, result=U64)
    def from_half(half: Value, *, mode: FloatMode) -> Value:
        values = (byte_float(name, mode).decode(byte) for byte in (half, half >> 8))
        return bits.join(map(floats.to_bits, values), 32, np.uint64)

    @operation(f"v_cvt_pk_{name}_f32", F32, F32, result=U16, keeps_half=True)
    def into_half(*values: Value, mode: FloatMode) -> Value:
        return bits.join([byte_float(name, mode).encode(value, mode.saturates) for value in values], 8, np.uint16)

    @operation(f"v_cvt_sr_{name}_f32", F32, U32, result=U32)
    def into_byte(value: Value, random: Value, *, old: Value, mode: FloatMode, op_sel: int, byte_sel: int) -> Value:
        form = byte_float(name, mode)
        code = form.encode(value, mode.saturates, noise_below(form, random))
        return bits.insert(old, code, 8 * (byte_sel or op_sel >> 2 & 3), 8)


define_byte_float("fp8")
define_byte_float("bf8")
