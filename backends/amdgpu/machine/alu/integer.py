"""Vector integer arithmetic."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from wavecheck.backends.amdgpu.machine.alu.registry import I16, I32, I64, U16, U32, U64, family, operation
from wavecheck.backends.simt import bits
from wavecheck.backends.simt.terms import Value

WithCarry = tuple[Value, Value]
SHORTS, WORDS = (I16, U16), (I32, U32)
INTEGERS = SHORTS + WORDS


@family("v_add_{}", INTEGERS, 2, usual=np.add)
@family("v_pk_add_{}", SHORTS, 2, usual=np.add)
def add(a: Value, b: Value, *, clamp: bool) -> Value:
    return bits.saturate(a.astype(np.int64) + b, a.dtype) if clamp else a + b


@family("v_sub_{}", INTEGERS, 2, usual=np.subtract)
@family("v_pk_sub_{}", SHORTS, 2, usual=np.subtract)
def subtract(a: Value, b: Value, *, clamp: bool) -> Value:
    return bits.saturate(a.astype(np.int64) - b, a.dtype) if clamp else a - b


@family("v_subrev_{}", (U16, U32), 2)
def subtract_reversed(a: Value, b: Value, *, clamp: bool) -> Value:
    return subtract(b, a, clamp=clamp)


def fit(value: Value, dtype: DTypeLike, clamp: bool) -> Value:
    """An exact int64 result, saturated or wrapped."""
    return bits.saturate(value, dtype) if clamp else value.astype(dtype)


def sum_and_carry(a: Value, b: Value, carry: Value) -> WithCarry:
    partial = a + b
    total = partial + carry
    return total, lambda: (partial < a) | (total < partial)


def difference_and_borrow(a: Value, b: Value, borrow: Value) -> WithCarry:
    partial = a - b
    return partial - borrow, lambda: (a < b) | (partial < borrow)


def saturate_on_carry(value: Value, carry: Value, limit: int, clamp: bool) -> WithCarry:
    return (np.where(carry(), value.dtype.type(limit), value) if clamp else value), carry


@operation("v_add_co_u32", U32, U32, result=U32, sets_flag=True)
def add_carry_out(a: Value, b: Value, *, clamp: bool) -> WithCarry:
    total = a + b
    return saturate_on_carry(total, lambda: total < a, 0xFFFFFFFF, clamp)


@operation("v_sub_co_u32", U32, U32, result=U32, sets_flag=True)
def subtract_borrow_out(a: Value, b: Value, *, clamp: bool) -> WithCarry:
    return saturate_on_carry(a - b, lambda: a < b, 0, clamp)


@operation("v_subrev_co_u32", U32, U32, result=U32, sets_flag=True)
def subtract_reversed_borrow_out(a: Value, b: Value, *, clamp: bool) -> WithCarry:
    return subtract_borrow_out(b, a, clamp=clamp)


@operation("v_addc_co_u32", U32, U32, result=U32, sets_flag=True)
def add_with_carry(a: Value, b: Value, *, flag: Value, clamp: bool) -> WithCarry:
    return saturate_on_carry(*sum_and_carry(a, b, flag), 0xFFFFFFFF, clamp)


@operation("v_subb_co_u32", U32, U32, result=U32, sets_flag=True)
def subtract_with_borrow(a: Value, b: Value, *, flag: Value, clamp: bool) -> WithCarry:
    return saturate_on_carry(*difference_and_borrow(a, b, flag), 0, clamp)


@operation("v_subbrev_co_u32", U32, U32, result=U32, sets_flag=True)
def subtract_reversed_with_borrow(a: Value, b: Value, *, flag: Value, clamp: bool) -> WithCarry:
    return subtract_with_borrow(b, a, flag=flag, clamp=clamp)


operation("v_add3_u32", U32, U32, U32, result=U32)(lambda a, b, c: a + b + c)
operation("v_xad_u32", U32, U32, U32, result=U32)(lambda a, b, c: (a ^ b) + c)
operation("v_lshl_add_u32", U32, U32, U32, result=U32)(lambda a, count, c: (a << (count & 31)) + c)
operation("v_add_lshl_u32", U32, U32, U32, result=U32)(lambda a, b, count: (a + b) << (count & 31))
operation("v_lshl_add_u64", U64, U32, U64, result=U64)(lambda a, count, c: (a << (count & 7)) + c)

family("v_min_{}", INTEGERS, 2)(family("v_pk_min_{}", SHORTS, 2)(lambda a, b: np.minimum(a, b)))
family("v_max_{}", INTEGERS, 2)(family("v_pk_max_{}", SHORTS, 2)(lambda a, b: np.maximum(a, b)))
family("v_min3_{}", INTEGERS, 3)(lambda a, b, c: np.minimum(np.minimum(a, b), c))
family("v_max3_{}", INTEGERS, 3)(lambda a, b, c: np.maximum(np.maximum(a, b), c))
family("v_minmax_{}", WORDS, 3)(lambda a, b, c: np.maximum(np.minimum(a, b), c))
family("v_maxmin_{}", WORDS, 3)(lambda a, b, c: np.minimum(np.maximum(a, b), c))
family("v_med3_{}", INTEGERS, 3)(lambda a, b, c: np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)))

family("v_mul_lo_{}", (U16, U32, I32), 2)(family("v_pk_mul_lo_{}", (U16,), 2)(lambda a, b: a * b))
family("v_mul_hi_{}", WORDS, 2)(bits.high_product)


def low_24(value: Value) -> Value:
    return (value << 8) >> 8


@family("v_mad_{} v_mad_legacy_{} v_pk_mad_{}", SHORTS, 3)
@operation("v_mad_u32_u16", U16, U16, U32, result=U32)
@operation("v_mad_i32_i16", I16, I16, I32, result=I32)
def multiply_add(a: Value, b: Value, c: Value, *, clamp: bool) -> Value:
    if clamp:
        return bits.saturate(a.astype(np.int64) * b + c, c.dtype)
    return np.multiply(a, b, dtype=c.dtype) + c


@operation("v_mad_u32_u24", U32, U32, U32, result=U32)
@operation("v_mad_i32_i24", I32, I32, I32, result=I32)
def multiply_add_24(a: Value, b: Value, c: Value, *, clamp: bool) -> Value:
    return multiply_add(low_24(a), low_24(b), c, clamp=clamp)


@operation("v_mul_u32_u24", U32, U32, result=U32)
@operation("v_mul_i32_i24", I32, I32, result=I32)
def multiply_24(a: Value, b: Value, *, clamp: bool) -> Value:
    return multiply_add_24(a, b, a.dtype.type(0), clamp=True) if clamp else low_24(a) * low_24(b)


@operation("v_mul_hi_u32_u24", U32, U32, result=U32)
@operation("v_mul_hi_i32_i24", I32, I32, result=I32)
def multiply_high_24(a: Value, b: Value) -> Value:
    return bits.high_product(low_24(a), low_24(b))


@operation("v_mad_u64_u32", U32, U32, U64, result=U64, sets_flag=True)
def multiply_add_wide(a: Value, b: Value, c: Value, *, clamp: bool) -> WithCarry:
    total = np.multiply(a, b, dtype=np.uint64) + c
    return saturate_on_carry(total, lambda: total < c, (1 << 64) - 1, clamp)


@operation("v_mad_i64_i32", I32, I32, I64, result=I64, sets_flag=True)
def multiply_add_wide_signed(a: Value, b: Value, c: Value, *, clamp: bool) -> WithCarry:
    """The carry-out is bit 64 of the 65-bit sum, which is its true sign."""
    product = a.astype(np.int64) * b.astype(np.int64)
    total = product + c

    def is_negative() -> Value:
        return (total < 0) ^ (total < c) ^ (product < 0)

    if not clamp:
        return total, is_negative
    limit = np.where(is_negative(), -(1 << 63), (1 << 63) - 1)
    return np.where(is_negative() != (total < 0), limit, total), is_negative


def distance(a: Value, b: Value, width: int) -> Value:
    return sum(np.abs(x - y) for x, y in zip(bits.fields(a, width), bits.fields(b, width), strict=True))


def masked_distance(a: Value, reference: Value) -> Value:
    """Bytes that are zero in the reference do not count."""
    return sum(np.abs(x - y) * (y != 0) for x, y in zip(bits.fields(a, 8), bits.fields(reference, 8), strict=True))


def define_sum_of_differences(mnemonic: str, measure: Callable[[Value, Value], Value]) -> None:
    operation(mnemonic, U32, U32, U32, result=U32)(lambda a, b, c, *, clamp: fit(measure(a, b) + c, np.uint32, clamp))


def define_sliding_differences(mnemonic: str, measure: Callable[[Value, Value], Value]) -> None:
    @operation(mnemonic, U64, U32, U64, result=U64)
    def at_four_offsets(window: Value, reference: Value, totals: Value, *, clamp: bool) -> Value:
        sums = [
            measure((window >> 8 * index).astype(np.uint32), reference) + (totals >> 16 * index).astype(np.uint16)
            for index in range(4)
        ]
        return bits.join([fit(total, np.uint16, clamp) for total in sums], 16, np.uint64)


define_sum_of_differences("v_sad_u8", lambda a, b: distance(a, b, 8))
define_sum_of_differences("v_sad_hi_u8", lambda a, b: distance(a, b, 8) << 16)
define_sum_of_differences("v_sad_u16", lambda a, b: distance(a, b, 16))
define_sum_of_differences("v_sad_u32", lambda a, b: distance(a, b, 32))
define_sum_of_differences("v_msad_u8", masked_distance)
define_sliding_differences("v_qsad_pk_u16_u8", lambda a, b: distance(a, b, 8))
define_sliding_differences("v_mqsad_pk_u16_u8", masked_distance)


@operation("v_lerp_u8", U32, U32, U32, result=U32)
def average_bytes(a: Value, b: Value, round_up: Value) -> Value:
    columns = zip(bits.fields(a, 8), bits.fields(b, 8), bits.fields(round_up, 8), strict=True)
    return bits.join([(x + y + (carry & 1)) >> 1 for x, y, carry in columns], 8)
