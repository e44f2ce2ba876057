"""Conversions between number formats."""

import numpy as np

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


MINIFLOATS = {"fp8": minifloats.E4M3_FNUZ, "bf8": minifloats.E5M2_FNUZ}


def define_minifloat(name: str, form: Minifloat) -> None:
    operation(f"v_cvt_f32_{name}", U32, result=F32)(lambda word: form.decode(word))
    operation(f"v_cvt_pk_f32_{name}", U32, result=U64)(
        lambda word: bits.join([floats.to_bits(form.decode(byte)) for byte in (word, word >> 8)], 32, np.uint64)
    )

    @operation(f"v_cvt_pk_{name}_f32", F32, F32, result=U32)
    def into_half(low: Value, high: Value, *, old: Value, op_sel: int) -> Value:
        shift = 16 * (op_sel >> 3 & 1)
        return old & ~np.uint32(0xFFFF << shift) | bits.join([form.encode(low), form.encode(high)], 8) << shift

    @operation(f"v_cvt_sr_{name}_f32", F32, U32, result=U32)
    def into_byte(value: Value, noise: Value, *, old: Value, op_sel: int) -> Value:
        shift = 8 * (op_sel >> 2 & 3)
        spare = 1 << 23 - form.fraction_bits
        fraction = (noise & spare - 1).astype(np.float64) / spare
        return old & ~np.uint32(0xFF << shift) | form.encode(value, noise=fraction) << shift


for name, form in MINIFLOATS.items():
    define_minifloat(name, form)
