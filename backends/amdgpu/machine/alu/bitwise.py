"""Vector moves, logic, shifts and byte shuffles."""

from collections import defaultdict
from functools import reduce
from itertools import product

import numpy as np

from wavecheck.backends.amdgpu.machine.alu.registry import I16, I32, I64, U16, U32, U64, operation
from wavecheck.backends.simt import bits
from wavecheck.backends.simt.terms import Value, known


def position(zeros: Value, word: Value) -> Value:
    """How many zeros come before the first one, or -1 if the word has none."""
    return zeros | -(zeros >> bits.width_of(word).bit_length() - 1)


def first_one_from_low(value: Value) -> Value:
    if (word := known(value)) is not None:
        return bits.constant((word & -word).bit_length() - 1 & 0xFFFF_FFFF, np.uint32, value.ndim)
    return position(bits.trailing_zeros(value), value)


def first_one_from_high(value: Value) -> Value:
    return position(bits.leading_zeros(value), value)


def first_change_from_sign(value: Value) -> Value:
    return first_one_from_high(value ^ (value >> (bits.width_of(value) - 1)))


for word in (U16, U32, U64):
    operation(f"v_mov_b{word.bits}", word, result=word)(lambda a: a)
for word in (U16, U32):
    operation(f"v_not_b{word.bits}", word, result=word)(lambda a: ~a)
    operation(f"v_and_b{word.bits}", word, word, result=word)(lambda a, b: a & b)
    operation(f"v_or_b{word.bits}", word, word, result=word)(lambda a, b: a | b)
    operation(f"v_xor_b{word.bits}", word, word, result=word)(lambda a, b: a ^ b)
operation("v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32", U32, result=U32)(lambda a: a)
operation("v_xnor_b32", U32, U32, result=U32)(lambda a, b: ~(a ^ b))
operation("v_or3_b32", U32, U32, U32, result=U32)(lambda a, b, c: a | b | c)
operation("v_xor3_b32", U32, U32, U32, result=U32)(lambda a, b, c: a ^ b ^ c)
operation("v_and_or_b32", U32, U32, U32, result=U32)(lambda a, b, c: (a & b) | c)
operation("v_lshl_or_b32", U32, U32, U32, result=U32)(lambda a, count, c: (a << (count & 31)) | c)
operation("v_bfi_b32", U32, U32, U32, result=U32)(lambda mask, a, b: b ^ ((a ^ b) & mask))
operation("v_bfm_b32", U32, U32, result=U32)(lambda width, offset: bits.low_bits(width & 31) << (offset & 31))
operation("v_bfrev_b32", U32, result=U32)(bits.reverse)
operation("v_bcnt_u32_b32", U32, U32, result=U32)(lambda a, b: bits.population(a) + b)
operation("v_ffbl_b32", U32, result=U32)(first_one_from_low)
operation("v_ffbh_u32", U32, result=U32)(first_one_from_high)
operation("v_ffbh_i32", I32, result=U32)(first_change_from_sign)


@operation("v_cndmask_b16", U16, U16, result=U16)
@operation("v_cndmask_b32", U32, U32, result=U32)
def select(if_clear: Value, if_set: Value, *, flag: Value) -> Value:
    return if_clear ^ ((if_clear ^ if_set) * flag)  # several times as fast as np.where on a ragged mask


@operation("v_lshlrev_b16", U16, U16, result=U16)
@operation("v_pk_lshlrev_b16", U16, U16, result=U16, packed=True)
@operation("v_lshlrev_b32", U32, U32, result=U32)
@operation("v_lshlrev_b64", U32, U64, result=U64)
def shift_left(count: Value, value: Value) -> Value:
    return value << bits.shift_count(count, value)


@operation("v_lshrrev_b16", U16, U16, result=U16)
@operation("v_ashrrev_i16", U16, I16, result=I16)
@operation("v_pk_lshrrev_b16", U16, U16, result=U16, packed=True)
@operation("v_pk_ashrrev_i16", U16, I16, result=I16, packed=True)
@operation("v_lshrrev_b32", U32, U32, result=U32)
@operation("v_ashrrev_i32", U32, I32, result=I32)
@operation("v_lshrrev_b64", U32, U64, result=U64)
@operation("v_ashrrev_i64", U32, I64, result=I64)
def shift_right(count: Value, value: Value) -> Value:
    return value >> bits.shift_count(count, value)


for kind in (U32, U64):
    operation(f"v_lshl_b{kind.bits}", kind, U32, result=kind)(lambda value, count: shift_left(count, value))
for name, kind in (("v_lshr_b32", U32), ("v_lshr_b64", U64), ("v_ashr_i32", I32), ("v_ashr_i64", I64)):
    operation(name, kind, U32, result=kind)(lambda value, count: shift_right(count, value))


@operation("v_bitop3_b16", U16, U16, U16, result=U16)
@operation("v_bitop3_b32", U32, U32, U32, result=U32)
def by_truth_table(a: Value, b: Value, c: Value, *, bitop3: int) -> Value:
    """Bit `4a + 2b + c` of the table is the result."""
    rows = product((~a, a), (~b, b), (~c, c))
    terms = [x & y & z for row, (x, y, z) in enumerate(rows) if bitop3 >> row & 1]
    return reduce(np.bitwise_or, terms or [a & b & c & 0])


@operation("v_prng_b32", U32, result=U32)
def next_random(state: Value) -> Value:
    return state << 1 ^ (state >> 31) * 197


@operation("v_bfe_u32", U32, U32, U32, result=U32)
def unsigned_bitfield(value: Value, offset: Value, width: Value) -> Value:
    return (value >> (offset & 31)) & bits.low_bits(width & 31)


@operation("v_bfe_i32", I32, U32, U32, result=I32)
def signed_bitfield(value: Value, offset: Value, width: Value) -> Value:
    return bits.extract_field(value, offset & 31, width & 31)


@operation("v_alignbit_b32", U32, U32, U32, result=U32)
def funnel_right(high: Value, low: Value, count: Value) -> Value:
    count = count & 31
    return (low >> count) | (high << (32 - count))


@operation("v_alignbyte_b32", U32, U32, U32, result=U32)
def funnel_right_by_bytes(high: Value, low: Value, count: Value) -> Value:
    return funnel_right(high, low, count << 3)


def move_bytes(high: Value, low: Value, selectors: bytes) -> Value:
    """The usual permutation: the same in all lanes, and with no sign to spread."""
    word = np.array([[sum(0xFF << 8 * place for place, byte in enumerate(selectors) if byte > 12)]], np.uint32)
    masks: dict[tuple[int, int], int] = defaultdict(int)
    for place, byte in enumerate(selectors):
        if byte < 8:
            masks[byte // 4, 8 * (place - byte % 4)] |= 0xFF << 8 * place
    for (source, distance), mask in masks.items():
        value = (low, high)[source]
        word = word | (value << distance if distance > 0 else value >> -distance) & mask
    return word


@operation("v_perm_b32", U32, U32, U32, result=U32)
def permute_bytes(high: Value, low: Value, selectors: Value) -> Value:
    if known(selectors) is not None and not any(8 <= byte < 12 for byte in selectors.tobytes()):
        return move_bytes(high, low, selectors.tobytes())
    source = high.astype(np.int64) << 32 | low

    def pick(selector: Value) -> Value:
        sign = -((source >> ((selector & 3) * 16 + 15)) & 1)
        return np.where(
            selector < 8, source >> (selector & 7) * 8, np.where(selector < 12, sign, (selector > 12) * 255)
        )

    return bits.join([pick(selector) for selector in bits.fields(selectors, 8)], 8)


@operation("v_mbcnt_lo_u32_b32", U32, U32, result=U32)
def count_below_lane_low(mask: Value, base: Value, *, lane: Value) -> Value:
    return bits.population(mask & bits.low_bits(lane)) + base


@operation("v_mbcnt_hi_u32_b32", U32, U32, result=U32)
def count_below_lane_high(mask: Value, base: Value, *, lane: Value) -> Value:
    return bits.population(mask & bits.low_bits(np.maximum(lane, 32) - 32)) + base
