"""Integer division, which the hardware lacks.

A constant divisor becomes a multiplication. Up to 64 bits, a float reciprocal is refined by Newton's method in
integers, and the quotient corrected twice. Wider division goes bit by bit.
"""

import struct

from wavecheck.backends.amdgpu.codegen.lower import integers
from wavecheck.backends.amdgpu.codegen.lower.builder import MirBuilder
from wavecheck.backends.amdgpu.codegen.lower.integers import add, multiply, multiply_high, shift_by_constant, subtract
from wavecheck.backends.amdgpu.codegen.lower.simplify import possible_ones
from wavecheck.backends.amdgpu.codegen.mir import Word, Words, constant_of, split_constant


def _single(value: float) -> int:
    return int.from_bytes(struct.pack("<f", value), "little")


def divide(b: MirBuilder, op: str, dividend: Words, divisor: Words, bits: int) -> Words:
    """`op` is udiv, urem, sdiv or srem."""
    is_signed = op[0] == "s"
    dividend, divisor = (integers.extend(b, value, bits, is_signed) for value in (dividend, divisor))
    signs = [b.op("ashr", value[-1], 31) if is_signed else 0 for value in (dividend, divisor)]
    quotient, remainder = _unsigned(
        b, integers.negate_if(b, signs[0], dividend), integers.negate_if(b, signs[1], divisor)
    )
    if op.endswith("rem"):
        return integers.negate_if(b, signs[0], remainder)
    return integers.negate_if(b, b.op("xor", *signs), quotient)


def _unsigned(b: MirBuilder, dividend: Words, divisor: Words) -> tuple[Words, Words]:
    if len(dividend) > 1 and dividend[-1] == divisor[-1] == 0:
        quotient, remainder = _unsigned(b, dividend[:-1], divisor[:-1])
        return (*quotient, 0), (*remainder, 0)
    known = constant_of(divisor)
    if known and known.bit_count() == 1:
        low_bits = split_constant(known - 1, len(divisor))
        return shift_by_constant(b, "lshr", dividend, known.bit_length() - 1), integers.bitwise(
            b, "and", dividend, low_bits
        )
    if len(dividend) > 2:
        return _bit_by_bit(b, dividend, divisor)
    if known:
        quotient = _by_constant(b, dividend, known)
        return quotient, subtract(b, dividend, multiply(b, quotient, divisor))
    return _by_reciprocal(b, dividend, divisor)


def _by_constant(b: MirBuilder, dividend: Words, divisor: int) -> Words:
    """Granlund and Montgomery's method: multiply by the reciprocal, rounded up, in fixed point."""
    size, bits = len(dividend), 32 * len(dividend)
    largest = possible_ones(dividend[-1]) + 1 << bits - 32
    for shift in range(divisor.bit_length()):
        factor = -(-(1 << bits + shift) // divisor)
        if (factor * divisor - (1 << bits + shift)) * largest <= 1 << bits + shift:  # the error never reaches 1
            return shift_by_constant(b, "lshr", multiply_high(b, dividend, split_constant(factor, size)), shift)
    shift = divisor.bit_length()
    high = multiply_high(b, dividend, split_constant((1 << bits + shift) // divisor + 1, size))  # less its top bit
    halved = add(b, shift_by_constant(b, "lshr", subtract(b, dividend, high), 1), high)
    return shift_by_constant(b, "lshr", halved, shift - 1)


def _estimate_reciprocal(b: MirBuilder, divisor: Words) -> Words:
    """A little less than 2^bits / divisor."""
    low = b.op("v_cvt_f32_u32", divisor[0])
    if len(divisor) == 1:
        return (b.op("v_cvt_u32_f32", b.op("v_mul_f32", _single(2**32 - 512), b.op("v_rcp_iflag_f32", low))),)
    whole = b.op("v_fma_f32", b.op("v_cvt_f32_u32", divisor[1]), _single(2**32), low)
    scaled = b.op("v_mul_f32", _single(2**64 - 2**42), b.op("v_rcp_f32", whole))
    high = b.op("v_trunc_f32", b.op("v_mul_f32", _single(2**-32), scaled))
    return b.op("v_cvt_u32_f32", b.op("v_fma_f32", high, _single(-(2**32)), scaled)), b.op("v_cvt_u32_f32", high)


def _by_reciprocal(b: MirBuilder, dividend: Words, divisor: Words) -> tuple[Words, Words]:
    reciprocal, negated = _estimate_reciprocal(b, divisor), integers.negate(b, divisor)
    for _ in divisor:
        reciprocal = add(b, reciprocal, multiply_high(b, reciprocal, multiply(b, negated, reciprocal)))
    quotient = multiply_high(b, dividend, reciprocal)
    remainder = subtract(b, dividend, multiply(b, quotient, divisor))
    for _ in range(2):
        short = integers.compare_words(b, "ge", remainder, divisor)
        quotient = b.select_words(short, add(b, quotient, split_constant(1, len(divisor))), quotient)
        remainder = b.select_words(short, subtract(b, remainder, divisor), remainder)
    return quotient, remainder


def _bit_by_bit(b: MirBuilder, dividend: Words, divisor: Words) -> tuple[Words, Words]:
    """Shift the dividend into the remainder, and the quotient in behind it."""
    size = len(dividend)

    def step(state: Words) -> tuple[Words, Word]:
        shifted = shift_by_constant(b, "shl", (*state[1:], 0), 1)
        quotient, remainder = shifted[:size], shifted[size:]
        fits = integers.compare_words(b, "ge", remainder, (*divisor, 0))
        remainder = b.select_words(fits, subtract(b, remainder[:size], divisor), remainder[:size])
        left = b.op("sub", state[0], 1)
        return (left, b.op("or", quotient[0], b.mask_to_word(fits)), *quotient[1:], *remainder), b.compare(
            "ne", left, 0
        )

    result = b.repeat((32 * size, *dividend, *(0,) * size), step)
    return result[1 : size + 1], result[size + 1 :]
