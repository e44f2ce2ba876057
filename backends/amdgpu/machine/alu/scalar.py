"""The scalar ALU. The flag is SCC.

A SOPK instruction's sources are its register, where it reads it, and then its 16-bit immediate.
"""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.amdgpu.machine.alu.bitwise import (
    first_change_from_sign,
    first_one_from_high,
    first_one_from_low,
)
from wavecheck.backends.amdgpu.machine.alu.integer import difference_and_borrow, sum_and_carry
from wavecheck.backends.amdgpu.machine.alu.registry import I16, I32, I64, U16, U32, U64, DataType, operation
from wavecheck.backends.simt import bits
from wavecheck.backends.simt.terms import Value

WithScc = tuple[Value, Value]

# Each is also the operation of the `s_*_saveexec` and `s_*_wrexec` of that name, on the source and EXEC.
LOGIC: dict[str, Callable[[Value, Value], Value]] = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "andn1": lambda a, b: ~a & b,
    "orn1": lambda a, b: ~a | b,
}


def sets_scc_if_nonzero(mnemonics: str, function: Callable[..., Value], *sources: DataType, result: DataType) -> None:
    operation(mnemonics, *sources, result=result, flags_nonzero=True)(function)


def bitfield(value: Value, control: Value) -> Value:
    return bits.extract_field(value, bits.shift_count(control, value), (control >> 16) & 0x7F)


def any_in_quad(mask: Value) -> Value:
    """The lowest bit of each group of four says whether the group has any bit set."""
    return (mask | mask >> 1 | mask >> 2 | mask >> 3) & ((1 << bits.width_of(mask)) // 15)


def quad_mask(mask: Value) -> Value:
    quads = any_in_quad(mask)
    return bits.join([quads >> low for low in range(0, bits.width_of(mask), 4)], 1, mask.dtype.type)


def bit_at(index: Value, word: Value) -> Value:
    return word.dtype.type(1) << bits.shift_count(index, word)


def define_word_operations(name: str, word: DataType, signed: DataType) -> None:
    for stem, function in LOGIC.items():
        sets_scc_if_nonzero(f"s_{stem}_{name}", function, word, word, result=word)
    sets_scc_if_nonzero(f"s_not_{name}", lambda a: ~a, word, result=word)
    sets_scc_if_nonzero(f"s_wqm_{name}", lambda mask: any_in_quad(mask) * 15, word, result=word)
    sets_scc_if_nonzero(f"s_quadmask_{name}", quad_mask, word, result=word)
    sets_scc_if_nonzero(f"s_bcnt1_i32_{name}", bits.population, word, result=U32)
    sets_scc_if_nonzero(f"s_bcnt0_i32_{name}", lambda a: bits.population(~a), word, result=U32)
    sets_scc_if_nonzero(f"s_lshl_{name}", lambda a, n: a << bits.shift_count(n, a), word, U32, result=word)
    for mnemonic, kind in ((f"s_lshr_{name}", word), (f"s_ashr_{signed.name}", signed)):
        sets_scc_if_nonzero(mnemonic, lambda a, n: a >> bits.shift_count(n, a), kind, U32, result=kind)
        sets_scc_if_nonzero(f"s_bfe_{kind.name}", bitfield, kind, U32, result=kind)

    operation(f"s_mov_{name}", word, result=word)(lambda a: a)
    operation(f"s_cmov_{name}", word, result=word)(lambda a, *, flag, old: np.where(flag, a, old))
    operation(f"s_cselect_{name}", word, word, result=word)(lambda a, b, *, flag: np.where(flag, a, b))
    operation(f"s_brev_{name}", word, result=word)(bits.reverse)
    operation(f"s_ff1_i32_{name}", word, result=U32)(first_one_from_low)
    operation(f"s_ff0_i32_{name}", word, result=U32)(lambda a: first_one_from_low(~a))
    operation(f"s_flbit_i32_{name}", word, result=U32)(first_one_from_high)
    operation(f"s_bitset0_{name}", U32, result=word)(lambda index, *, old: old & ~bit_at(index, old))
    operation(f"s_bitset1_{name}", U32, result=word)(lambda index, *, old: old | bit_at(index, old))
    operation(f"s_bitcmp0_{name}", word, U32, result=None)(lambda a, index: a & bit_at(index, a) == 0)
    operation(f"s_bitcmp1_{name}", word, U32, result=None)(lambda a, index: a & bit_at(index, a) != 0)

    @operation(f"s_bfm_{name}", U32, U32, result=word)
    def bit_mask(width: Value, offset: Value) -> Value:
        width, offset = ((part & (word.bits - 1)).astype(word.dtype) for part in (width, offset))
        return bits.low_bits(width) << offset


define_word_operations("b32", U32, I32)
define_word_operations("b64", U64, I64)
operation("s_flbit_i32", I32, result=U32)(first_change_from_sign)
operation("s_flbit_i32_i64", I64, result=U32)(first_change_from_sign)
operation("s_sext_i32_i8", U32, result=I32)(lambda a: a.astype(np.int8).astype(np.int32))
operation("s_sext_i32_i16", U32, result=I32)(lambda a: a.astype(np.int16).astype(np.int32))
operation("s_pack_ll_b32_b16", U32, U32, result=U32)(lambda a, b: (a & 0xFFFF) | b << 16)
operation("s_pack_lh_b32_b16", U32, U32, result=U32)(lambda a, b: (a & 0xFFFF) | (b & 0xFFFF0000))
operation("s_pack_hl_b32_b16", U32, U32, result=U32)(lambda a, b: a >> 16 | b << 16)
operation("s_pack_hh_b32_b16", U32, U32, result=U32)(lambda a, b: a >> 16 | (b & 0xFFFF0000))
operation("s_movk_i32", I16, result=I32)(lambda immediate: immediate.astype(np.int32))
operation("s_cmovk_i32", I16, result=I32)(lambda immediate, *, flag, old: np.where(flag, immediate, old))
operation("s_mul_i32", U32, U32, result=U32)(lambda a, b: a * b)
operation("s_mul_u64", U64, U64, result=U64)(lambda a, b: a * b)
operation("s_add_u64", U64, U64, result=U64)(lambda a, b: a + b)
operation("s_sub_u64", U64, U64, result=U64)(lambda a, b: a - b)
operation("s_mulk_i32", I32, I16, result=I32)(lambda a, immediate: a * immediate)
operation("s_mul_hi_u32", U32, U32, result=U32)(bits.high_product)
operation("s_mul_hi_i32", I32, I32, result=I32)(bits.high_product)
sets_scc_if_nonzero("s_abs_i32", lambda a: np.abs(a), I32, result=I32)
sets_scc_if_nonzero("s_absdiff_i32", lambda a, b: np.abs(a - b), I32, I32, result=I32)


@operation("s_bitreplicate_b64_b32", U32, result=U64)
def double_each_bit(value: Value) -> Value:
    return bits.join([((value >> index) & 1) * 3 for index in range(32)], 2, np.uint64)


@operation("s_add_u32", U32, U32, result=U32, sets_flag=True)
def add_unsigned(a: Value, b: Value) -> WithScc:
    total = a + b
    return total, lambda: total < a


@operation("s_sub_u32", U32, U32, result=U32, sets_flag=True)
def subtract_unsigned(a: Value, b: Value) -> WithScc:
    return a - b, lambda: a < b


@operation("s_addc_u32", U32, U32, result=U32, sets_flag=True)
def add_with_carry(a: Value, b: Value, *, flag: Value) -> WithScc:
    return sum_and_carry(a, b, flag)


@operation("s_subb_u32", U32, U32, result=U32, sets_flag=True)
def subtract_with_borrow(a: Value, b: Value, *, flag: Value) -> WithScc:
    return difference_and_borrow(a, b, flag)


@operation("s_add_i32", U32, U32, result=U32, sets_flag=True)
def add_signed_words(a: Value, b: Value) -> WithScc:
    """Every loop has one, and few read its overflow: it saves taking the words as signed."""
    total = a + b
    return total, lambda: ((a ^ total) & (b ^ total)) >> 31 != 0


@operation("s_addk_i32", I32, I16, result=I32, sets_flag=True)
def add_signed(a: Value, b: Value) -> WithScc:
    total = a + b
    return total, lambda: (total < a) != (b < 0)


@operation("s_sub_i32", I32, I32, result=I32, sets_flag=True)
def subtract_signed(a: Value, b: Value) -> WithScc:
    difference = a - b
    return difference, lambda: (difference > a) != (b < 0)


def define_shift_and_add(count: int) -> None:
    @operation(f"s_lshl{count}_add_u32", U32, U32, result=U32, sets_flag=True)
    def shift_and_add(a: Value, b: Value) -> WithScc:
        total = (a.astype(np.uint64) << count) + b
        return total.astype(np.uint32), total >> 32 != 0


for count in (1, 2, 3, 4):
    define_shift_and_add(count)

for kind in (I32, U32):
    operation(f"s_min_{kind.name}", kind, kind, result=kind, sets_flag=True)(
        lambda a, b: (np.minimum(a, b), lambda: a < b)
    )
    operation(f"s_max_{kind.name}", kind, kind, result=kind, sets_flag=True)(
        lambda a, b: (np.maximum(a, b), lambda: a >= b)
    )

COMPARISONS: dict[str, Callable[[Value, Value], Value]] = {
    "eq": lambda a, b: a == b,
    "lg": lambda a, b: a != b,
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
}
for relation, compare in COMPARISONS.items():
    for kind, immediate in ((I32, I16), (U32, U16)):
        operation(f"s_cmp_{relation}_{kind.name}", kind, kind, result=None)(compare)
        operation(f"s_cmpk_{relation}_{kind.name}", kind, immediate, result=None)(compare)
for relation in ("eq", "lg"):
    operation(f"s_cmp_{relation}_u64", U64, U64, result=None)(COMPARISONS[relation])
