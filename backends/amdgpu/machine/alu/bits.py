"""Bit manipulation that the scalar and vector units have in common."""

from functools import cache
from typing import Any

import numpy as np

from wavecheck.backends.amdgpu.machine.alu.registry import Lanes

# By the size of a word, and by how many zeros it starts with: that count, or -1 if it has no one at all.
_POSITIONS = {size: np.array([*range(8 * size), 0xFFFFFFFF], np.uint32) for size in (4, 8)}
_UNIFORM_POSITIONS = list(_POSITIONS[8].reshape(-1, 1, 1))


def width_of(value: Lanes) -> int:
    return int(value.dtype.itemsize) * 8


def unsigned(value: Lanes) -> Lanes:
    return value.view(f"u{value.dtype.itemsize}")


def biased_exponent(value: Lanes) -> Lanes:
    return (unsigned(np.abs(value)) >> int(np.finfo(value.dtype).nmant)).astype(np.int32)


def shift_count(count: Lanes, value: Lanes) -> Lanes:
    """The bits of `count` that a shift of `value` looks at, in `value`'s dtype."""
    if count.size == 1:
        return constant(count.item() & 8 * value.itemsize - 1, value.dtype, count.ndim)
    return (count & constant(8 * value.itemsize - 1, count.dtype)).astype(value.dtype, copy=False)


@cache
def constant(value: int, dtype: Any, dimensions: int = 0) -> Lanes:
    """With few waves, NumPy takes longer to convert a Python integer than to do the operation."""
    return np.full((1,) * dimensions, value, dtype)


def low_bits(count: Lanes) -> Lanes:
    """A mask of `count` ones. NumPy shifts by the full width or more to zero, so the mask saturates."""
    one = count.dtype.type(1)
    return (one << count) - one


def extract_field(value: Lanes, offset: Lanes, width: Lanes) -> Lanes:
    """`width` bits from `offset`, extended as `value`'s dtype is signed or not."""
    shifted = value >> offset.astype(value.dtype)
    spare = (width_of(value) - np.minimum(width, width_of(value))).astype(value.dtype)
    return (shifted << spare) >> spare


def population(value: Lanes) -> Lanes:
    return np.bitwise_count(unsigned(value)).astype(np.uint32)


def first_one_from_low(value: Lanes) -> Lanes:
    if value.size == 1 and value.ndim == 2:
        word = value.item()
        return _UNIFORM_POSITIONS[(word & -word).bit_length() - 1]
    return _POSITIONS[value.itemsize].take(np.bitwise_count(~value & (value - constant(1, value.dtype))))


def first_one_from_high(value: Lanes) -> Lanes:
    if value.itemsize == 4:  # a float64 holds it exactly, and its exponent tells where the first one is
        return (1023 + 31 - (value.astype(np.float64).view(np.uint64) >> 52)).astype(np.uint32) | -(value == 0).astype(
            np.uint32
        )
    smeared = value
    for step in (1, 2, 4, 8, 16, 32):
        smeared = smeared | (smeared >> step)
    return np.where(value == 0, np.uint32(0xFFFFFFFF), population(~smeared))


def first_change_from_sign(value: Lanes) -> Lanes:
    return first_one_from_high(unsigned(value ^ (value >> (width_of(value) - 1))))


def reverse(value: Lanes) -> Lanes:
    ones = (1 << width_of(value)) - 1
    value = np.asarray(value).byteswap()
    for step, mask in ((4, ones // 17), (2, ones // 5), (1, ones // 3)):
        value = ((value & mask) << step) | ((value >> step) & mask)
    return value


def fields(word: Lanes, width: int, signed: bool = False) -> list[Lanes]:
    """The `width`-bit fields of a 32-bit word, lowest first, as int64."""
    source = word.view(np.int32 if signed else np.uint32)
    return [((source << (32 - width - low)) >> (32 - width)).astype(np.int64) for low in range(0, 32, width)]


def join(parts: list[Lanes], width: int, dtype: Any = np.uint32) -> Lanes:
    """The inverse of `fields`."""
    word = dtype(0)
    for index, part in enumerate(parts):
        word = word | (part.astype(dtype) & ((1 << width) - 1)) << (index * width)
    return word


def saturate(value: Lanes, dtype: Any) -> Lanes:
    limits = np.iinfo(dtype)
    return np.clip(value.astype(np.int64), limits.min, limits.max).astype(dtype)


def fit(value: Lanes, dtype: Any, clamp: bool) -> Lanes:
    """An exact int64 result, saturated or wrapped."""
    return saturate(value, dtype) if clamp else value.astype(dtype)


def high_product(a: Lanes, b: Lanes) -> Lanes:
    return (np.multiply(a, b, dtype=f"{a.dtype.kind}8") >> 32).astype(a.dtype)


def add_with_carry(a: Lanes, b: Lanes, carry: Lanes) -> tuple[Lanes, Lanes]:
    partial = a + b
    total = partial + carry
    return total, lambda: (partial < a) | (total < partial)


def subtract_with_borrow(a: Lanes, b: Lanes, borrow: Lanes) -> tuple[Lanes, Lanes]:
    partial = a - b
    return partial - borrow, lambda: (a < b) | (partial < borrow)
