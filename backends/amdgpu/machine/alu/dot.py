"""Dot products of the fields of two registers."""

import numpy as np

from wavecheck.backends.amdgpu.machine.alu.convert import byte_float
from wavecheck.backends.amdgpu.machine.alu.integer import fit
from wavecheck.backends.amdgpu.machine.alu.registry import (
    BF16X2,
    F16,
    F16X2,
    F32,
    I16X2,
    I32,
    U16,
    U32,
    DataType,
    Denormals,
    FloatMode,
    operation,
)
from wavecheck.backends.simt import bits, floats
from wavecheck.backends.simt.terms import Value


def sum_of_products(left: list[Value], right: list[Value], addend: Value) -> Value:
    return sum(x * y for x, y in zip(left, right, strict=True)) + addend


def define_integer_dot(width: int, source: DataType) -> None:
    def dot(a: Value, b: Value, c: Value, *, clamp: bool) -> Value:
        signed = c.dtype.kind == "i"
        return fit(sum_of_products(bits.fields(a, width, signed), bits.fields(b, width, signed), c), c.dtype, clamp)

    def dot_of_either_sign(a: Value, b: Value, c: Value, *, clamp: bool, neg_lo: int) -> Value:
        left, right = bits.fields(a, width, bool(neg_lo & 1)), bits.fields(b, width, bool(neg_lo & 2))
        return fit(sum_of_products(left, right, c), np.int32, clamp)

    stem = f"v_dot{32 // width}"
    operation(f"{stem}_u32_u{width}", source, source, U32, result=U32)(dot)
    operation(f"{stem}_i32_i{width}", source, source, I32, result=I32)(dot)
    operation(f"{stem}_i32_iu{width}", source, source, I32, result=I32)(dot_of_either_sign)
    operation(f"{stem}c_i32_i{width}", source, source, result=I32)(lambda a, b, *, old: dot(a, b, old, clamp=False))


define_integer_dot(16, I16X2)
define_integer_dot(8, U32)
define_integer_dot(4, U32)


def halves(word: Value) -> list[Value]:
    return [half.astype(np.uint16).view(np.float16).astype(np.float64) for half in (word, word >> 16)]


def brain_halves(word: Value) -> list[Value]:
    return [floats.flush(floats.from_bfloat16(half)).astype(np.float64) for half in (word, word >> 16)]


# How hardware rounds the partial sums is not documented, so these count as approximate.
@operation("v_dot2_f32_f16", F16X2, F16X2, F32, result=F32, denormals=Denormals.ALWAYS, approximate=True)
@operation("v_dot2_f16_f16", F16X2, F16X2, F16, result=F16, approximate=True, splats_constants=True)
def half_dot(a: Value, b: Value, c: Value) -> Value:
    return sum_of_products(halves(a), halves(b), c).astype(c.dtype)


@operation(
    "v_dot2c_f32_f16", F16X2, F16X2, result=F32, denormals=Denormals.ALWAYS, approximate=True, splats_constants=True
)
def half_dot_accumulate(a: Value, b: Value, *, old: Value) -> Value:
    return half_dot(a, b, old)


@operation(
    "v_dot2_f32_bf16",
    BF16X2,
    BF16X2,
    F32,
    result=F32,
    denormals=Denormals.ALWAYS,
    approximate=True,
    splats_constants=True,
)
def brain_dot(a: Value, b: Value, c: Value) -> Value:
    return sum_of_products(brain_halves(a), brain_halves(b), c).astype(np.float32)


@operation(
    "v_dot2c_f32_bf16", BF16X2, BF16X2, result=F32, denormals=Denormals.ALWAYS, approximate=True, splats_constants=True
)
def brain_dot_accumulate(a: Value, b: Value, *, old: Value) -> Value:
    return brain_dot(a, b, old)


@operation("v_dot2_bf16_bf16", BF16X2, BF16X2, U16, result=U16, approximate=True, splats_constants=True)
def brain_dot_narrow(a: Value, b: Value, c: Value) -> Value:
    return floats.to_bfloat16(floats.flush(brain_dot(a, b, floats.flush(floats.from_bfloat16(c)))))


def define_byte_float_dot(left: str, right: str) -> None:
    @operation(f"v_dot4_f32_{left}_{right}", U32, U32, F32, result=F32, approximate=True, absolute_addend=True)
    def dot(a: Value, b: Value, c: Value, *, mode: FloatMode) -> Value:
        factors = (
            [byte_float(name, mode).decode(byte).astype(np.float64) for byte in bits.unpack_words([word], 8)]
            for name, word in ((left, a), (right, b))
        )
        return sum_of_products(next(factors), next(factors), c).astype(np.float32)


for left in ("fp8", "bf8"):
    for right in ("fp8", "bf8"):
        define_byte_float_dot(left, right)
