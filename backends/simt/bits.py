"""Bit manipulation that targets have in common, in the vocabulary of `terms`."""

from collections.abc import Iterable, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from wavecheck.backends.simt.memory import UNSIGNED
from wavecheck.backends.simt.terms import Primitive, Term, Value


def width_of(value: Value) -> int:
    return int(value.itemsize) * 8


def unsigned(value: Value) -> Value:
    return value.view(UNSIGNED[value.itemsize])


@cache
def constant(value: int, dtype: Any, dimensions: int = 0) -> Value:
    """With few waves, NumPy takes longer to convert a Python integer than to do the operation."""
    return np.full((1,) * dimensions, value, dtype)


def shift_count(count: Value, value: Value) -> Value:
    """The low bits of `count` that reach across `value`, in `value`'s dtype."""
    if type(count) is not Term and count.size == 1:
        return constant(count.item() & 8 * value.itemsize - 1, value.dtype, count.ndim)
    return (count & constant(8 * value.itemsize - 1, count.dtype)).astype(value.dtype, copy=False)


def low_bits(count: Value) -> Value:
    """A mask of `count` ones, or of all if that is more than there are."""
    one = count.dtype.type(1)
    return (one << count) - one


def extract_field(value: Value, offset: Value, width: Value) -> Value:
    """`width` bits from `offset`, extended as `value`'s dtype is signed or not."""
    shifted = value >> offset.astype(value.dtype)
    spare = (width_of(value) - np.minimum(width, width_of(value))).astype(value.dtype)
    return (shifted << spare) >> spare


def population(value: Value) -> Value:
    return np.bitwise_count(unsigned(value)).astype(np.uint32)


def trailing_zeros(value: Value) -> Value:
    return population(~value & (value - constant(1, value.dtype)))


def leading_zeros(value: Value) -> Value:
    value = unsigned(value)
    if type(value) is Term:
        return Term(Primitive.LEADING_ZEROS, value.dtype, value).astype(np.uint32)
    if value.itemsize < 8:  # a float64 holds it exactly, and its exponent tells where the first one is
        exponent = ((value + 0.5).view(np.uint64) >> 52).astype(np.uint32)
        return 1022 + width_of(value) - exponent
    return population(~reduce(lambda smeared, step: smeared | smeared >> step, (1, 2, 4, 8, 16, 32), value))


def reverse(value: Value) -> Value:
    """Of an unsigned value."""
    ones, steps = (1 << width_of(value)) - 1, [4, 2, 1]
    if type(value) is Term:
        steps += [step for step in (8, 16, 32) if step < width_of(value)]
    else:
        value = np.asarray(value).byteswap()
    for step in steps:
        mask = ones // ((1 << step) + 1)
        value = ((value & mask) << step) | ((value >> step) & mask)
    return value


def fields(word: Value, width: int, signed: bool = False) -> list[Value]:
    """The `width`-bit fields of a 32-bit word, lowest first, as int64."""
    source = word.view(np.int32 if signed else np.uint32)
    return [((source << (32 - width - low)) >> (32 - width)).astype(np.int64) for low in range(0, 32, width)]


def join(parts: Iterable[Value], width: int, dtype: Any = np.uint32) -> Value:
    """The inverse of `fields`."""
    mask = (1 << width) - 1
    return reduce(np.bitwise_or, ((part.astype(dtype) & mask) << index * width for index, part in enumerate(parts)))


def insert(word: Value, field: Value, offset: int, width: int) -> Value:
    """A uint32 with `width` of its bits replaced by the low ones of `field`."""
    mask = np.uint32((1 << width) - 1 << offset)
    return word & ~mask | field.astype(np.uint32) << offset & mask


def unpack_words(words: Sequence[Value], width: int) -> list[Value]:
    """The `width`-bit fields of some uint32s, lowest first. A field may lie across two."""
    parts = []
    for start in range(0, 32 * len(words) - width + 1, width):
        index, offset = divmod(start, 32)
        part = words[index] >> offset
        parts.append((part | words[index + 1] << 32 - offset if offset + width > 32 else part) & (1 << width) - 1)
    return parts


def pack_words(parts: Sequence[Value], width: int) -> list[Value]:
    """The inverse of `unpack_words`, for parts that have no higher bits."""
    words: list[Value] = [np.uint32(0)] * -(-len(parts) * width // 32)
    for number, part in enumerate(parts):
        index, offset = divmod(number * width, 32)
        words[index] = words[index] | part.astype(np.uint32) << offset
        if offset + width > 32:
            words[index + 1] = part.astype(np.uint32) >> 32 - offset
    return words


def saturate(value: Value, dtype: Any) -> Value:
    """To an integer type of at most 32 bits."""
    limits = np.iinfo(dtype)
    return np.clip(value.astype(np.int64), limits.min, limits.max).astype(dtype)


def high_product(a: Value, b: Value) -> Value:
    """The upper half of the product."""
    if a.itemsize < 8:
        return (np.multiply(a, b, dtype=f"{a.dtype.kind}{2 * a.itemsize}") >> width_of(a)).astype(a.dtype)
    (a_low, a_high), (b_low, b_high) = ((unsigned(each) & 0xFFFF_FFFF, unsigned(each) >> 32) for each in (a, b))
    inner = a_high * b_low + (a_low * b_low >> 32)
    outer = a_low * b_high + (inner & 0xFFFF_FFFF)
    high = (a_high * b_high + (inner >> 32) + (outer >> 32)).view(a.dtype)
    return high - ((a >> 63) & b) - ((b >> 63) & a) if a.dtype.kind == "i" else high
