"""Integers of any width, as tuples of words, lowest first. The bits above the width in the top word are garbage."""

from functools import reduce
from itertools import pairwise

from wavecheck.backends.amdgpu.codegen.lower.builder import MirBuilder
from wavecheck.backends.amdgpu.codegen.lower.simplify import possible_ones, sign_bits
from wavecheck.backends.amdgpu.codegen.mir import (
    ONES,
    Word,
    Words,
    constant_of,
    definition_of,
    split_constant,
    split_offset,
    words_of,
)


def word_count(bits: int) -> int:
    return (bits + 31) // 32


def constant(value: int, bits: int) -> Words:
    return split_constant(value, word_count(bits))


def extend(b: MirBuilder, value: Words, bits: int, is_signed: bool, words: int = 0) -> Words:
    """Replace the garbage with zeros or copies of the sign, and widen or cut to `words` words if that is given."""
    if 0 < words < len(value):
        return value[:words]
    top_bits = bits - 32 * (len(value) - 1)
    top = b.sign_extend(value[-1], top_bits) if is_signed else b.zero_extend(value[-1], top_bits)
    padding = (b.op("ashr", top, 31) if is_signed else 0,) * (words - len(value)) if words > len(value) else ()
    return (*value[:-1], top, *padding)


def resize(b: MirBuilder, value: Words, bits: int, new_bits: int, is_signed: bool = False) -> Words:
    words = word_count(new_bits)
    return value[:words] if new_bits <= bits else extend(b, value, bits, is_signed, words)


def bitwise(b: MirBuilder, op: str, left: Words, right: Words) -> Words:
    return tuple([b.op(op, *pair) for pair in zip(left, right, strict=True)])


def add(b: MirBuilder, left: Words, right: Words) -> Words:
    if len(left) == 1:
        return (b.op("add", left[0], right[0]),)
    if constant_of(left) is not None:
        left, right = right, left
    first, second = constant_of(left), constant_of(right)
    if first is not None and second is not None:
        return split_constant(first + second, len(left))
    if second == 0:
        return left
    if right[0] == 0 or possible_ones(left[0]) + possible_ones(right[0]) <= ONES:  # no carry
        return (b.op("add", left[0], right[0]), *add(b, left[1:], right[1:]))
    if len(left) > 2:
        return _ripple(b, left, right, 0)
    base, offset = split_offset(left)
    if second is not None and offset:
        return add(b, words_of(base), split_constant(second + offset, 2))
    return b.compute("add64", left, right, words=2)


def subtract(b: MirBuilder, left: Words, right: Words) -> Words:
    if (value := constant_of(right)) is not None:
        return add(b, left, split_constant(-value, len(left)))
    if len(left) == 1:
        return (b.op("sub", left[0], right[0]),)
    if len(left) == 2:
        return b.compute("sub64", left, right, words=2)
    return _ripple(b, left, bitwise(b, "xor", right, (ONES,) * len(right)), 1)


def _ripple(b: MirBuilder, left: Words, right: Words, carry: Word) -> Words:
    """Add word by word, each sum in 64 bits."""
    total = []
    for first, second in zip(left, right, strict=True):
        word, carry = add(b, add(b, (first, 0), (second, 0)), (carry, 0))
        total.append(word)
    return tuple(total)


def negate(b: MirBuilder, value: Words) -> Words:
    return subtract(b, (0,) * len(value), value)


def multiply_wide(b: MirBuilder, left: Word, right: Word) -> Words:
    """The 64-bit product of two unsigned words."""
    if isinstance(left, int) and isinstance(right, int):
        return split_constant(left * right, 2)
    if possible_ones(left) * possible_ones(right) <= ONES:
        return b.op("mul", left, right), 0
    return b.compute("umul_wide", left, right, words=2)


def _is_sign_extended(value: Words) -> bool:
    if isinstance(value[0], int):
        return value[1] == (ONES if value[0] >> 31 else 0)
    shift = definition_of(value[1], "ashr")
    return (
        shift.uses == [value[0], 31]
        if shift
        else value[1] == 0 and sign_bits(value[0]) > 1 > possible_ones(value[0]) >> 31
    )


def multiply(b: MirBuilder, left: Words, right: Words) -> Words:
    if constant_of(left) is not None:
        left, right = right, left
    factor = constant_of(right)
    if factor is not None and factor.bit_count() == 1:
        return shift_by_constant(b, "shl", left, factor.bit_length() - 1)
    if len(left) == 1:
        return (b.op("mul", left[0], right[0]),)
    if len(left) == 2:
        if _is_sign_extended(left) and _is_sign_extended(right) and (left[1], right[1]) != (0, 0):
            return b.compute("smul_wide", left[0], right[0], words=2)
        low, high = multiply_wide(b, left[0], right[0])
        return low, b.op("add", b.op("add", high, b.op("mul", left[0], right[1])), b.op("mul", left[1], right[0]))
    product: list[Word] = [0] * len(left)
    for row, multiplier in enumerate(right):  # long multiplication; no step overflows 64 bits
        carry: Word = 0
        for column in range(row, len(left)):
            partial = add(b, multiply_wide(b, left[column - row], multiplier), (product[column], 0))
            product[column], carry = add(b, partial, (carry, 0))
    return tuple(product)


def multiply_high(b: MirBuilder, left: Words, right: Words) -> Words:
    """The upper half of the unsigned product."""
    if len(left) == 1:
        return (b.op("umulh", left[0], right[0]),)
    padding = (0,) * len(left)
    return multiply(b, left + padding, right + padding)[len(left) :]


def funnel(b: MirBuilder, high: Word, low: Word, count: Word) -> Word:
    """The low word of `high:low >> count % 32`."""
    if count == 0:
        return low
    if high == 0:
        return b.op("lshr", low, count)
    if low == 0 and isinstance(count, int):
        return b.op("shl", high, 32 - count)
    return b.op("fshr", high, low, count)


def shift_by_constant(b: MirBuilder, op: str, value: Words, count: int) -> Words:
    """Shift whole words: a right shift needs a value with no garbage."""
    size = len(value)
    whole, rest = divmod(min(count, 32 * size), 32)
    if op == "shl":
        if size == 2 and not whole and possible_ones(value[0]) << rest > ONES and constant_of(value) is None:
            return b.compute("shl64", value, rest, words=2)
        padded = (0,) * (whole + 1) + value
        if not rest:
            return padded[1 : size + 1]
        spills = [word if possible_ones(word) << rest > ONES else 0 for word in padded]
        return tuple([funnel(b, padded[index + 1], spills[index], 32 - rest) for index in range(size)])
    fill = b.op("ashr", value[-1], 31) if op == "ashr" else 0
    kept = value[whole:]
    shifted = [funnel(b, high, low, rest) for low, high in pairwise(kept)]
    return (*shifted, *(b.op(op, top, rest) for top in kept[-1:]), *(fill,) * whole)


def shift(b: MirBuilder, op: str, value: Words, amount: Words, bits: int) -> Words:
    count = b.zero_extend(amount[0], bits) if bits < 5 or (isinstance(amount[0], int) and bits < 32) else amount[0]
    if op != "shl":
        value = extend(b, value, bits, op == "ashr")
    if isinstance(count, int):
        return shift_by_constant(b, op, value, count)
    if len(value) == 1:
        return (b.op(op, value[0], count),)
    # gfx90a misreads a count from the last VGPR of a wave's allocation (hasShift64HighRegBug in LLVM).
    misreads_count = b.target.processor.has("gfx90a-insts") and not b.target.processor.has("gfx940-insts")
    if len(value) == 2 and not misreads_count:
        return b.compute(f"{op}64", value, count, words=2)
    for step in range((bits - 1).bit_length()):
        taken = b.compare("ne", b.op("and", count, 1 << step), 0)
        value = b.select_words(taken, shift_by_constant(b, op, value, 1 << step), value)
    return value


def compare_words(b: MirBuilder, relation: str, left: Words, right: Words, is_signed: bool = False) -> Word:
    """Compare values that have no garbage."""
    if len(left) == 1:
        return b.compare(relation, left[0], right[0], is_signed)
    if left[-1] == right[-1]:
        return compare_words(b, relation, left[:-1], right[:-1])
    if len(left) == 2:
        return b.test(f"cmp_{relation}_{'i' if is_signed else 'u'}64", left, right)
    if relation in ("eq", "ne"):
        return b.compare(relation, reduce(lambda x, y: b.op("or", x, y), bitwise(b, "xor", left, right)), 0)
    low = compare_words(b, relation, left[:2], right[:2])
    high = compare_words(b, relation, left[2:], right[2:], is_signed)
    return b.select_mask(compare_words(b, "eq", left[2:], right[2:]), low, high)


def compare(b: MirBuilder, predicate: str, left: Words, right: Words, bits: int) -> Word:
    is_signed = predicate[0] == "s"
    left, right = extend(b, left, bits, is_signed), extend(b, right, bits, is_signed)
    return compare_words(b, predicate[-2:], left, right, is_signed)


def is_negative(b: MirBuilder, value: Words, bits: int) -> Word:
    return b.compare("lt", extend(b, value, bits, True)[-1], 0, is_signed=True)


def extremum(b: MirBuilder, op: str, left: Words, right: Words, bits: int) -> Words:
    """`op` is smin, smax, umin or umax."""
    is_signed = op[0] == "s"
    left, right = extend(b, left, bits, is_signed), extend(b, right, bits, is_signed)
    if len(left) == 1:
        return (b.op(op, left[0], right[0]),)
    return b.select_words(compare_words(b, "lt" if op.endswith("min") else "gt", left, right, is_signed), left, right)


def negate_if(b: MirBuilder, sign: Word, value: Words) -> Words:
    """Negate where `sign` is all ones; it is zero elsewhere."""
    signs = (sign,) * len(value)
    return subtract(b, bitwise(b, "xor", value, signs), signs)


def absolute(b: MirBuilder, value: Words, bits: int) -> Words:
    value = extend(b, value, bits, True)
    if len(value) == 1:
        return (b.op("smax", value[0], b.op("sub", 0, value[0])),)
    return negate_if(b, b.op("ashr", value[-1], 31), value)
