"""Integer intrinsics: counting and reordering bits, funnel shifts, overflow and saturation."""

from functools import reduce

from wavecheck.backends.amdgpu.codegen.lower import division, integers
from wavecheck.backends.amdgpu.codegen.lower.builder import MirBuilder
from wavecheck.backends.amdgpu.codegen.lower.integers import constant, extend
from wavecheck.backends.amdgpu.codegen.mir import Word, Words, constant_of

REVERSE_BYTES = 0x00010203  # as a v_perm_b32 selector


def population(b: MirBuilder, value: Words, bits: int) -> Words:
    counts = [b.op("popcount", word) for word in extend(b, value, bits, False)]
    return (reduce(lambda x, y: b.op("add", x, y), counts), *(0,) * (len(value) - 1))


def _first_set_bit(b: MirBuilder, op: str, words: Words, limit: int) -> Word:
    """The position of the first one, searching the words in order. `op` gives all ones for a zero word."""
    position: Word = limit
    for index, word in enumerate(words):
        found = b.op(op, word)
        position = b.op("umin", position, b.op("add", b.op("umin", found, limit), 32 * index) if index else found)
    return position


def leading_zeros(b: MirBuilder, value: Words, bits: int) -> Words:
    count = _first_set_bit(b, "find_high_bit", extend(b, value, bits, False)[::-1], 32 * len(value))
    return (b.op("sub", count, -bits % 32), *(0,) * (len(value) - 1))


def trailing_zeros(b: MirBuilder, value: Words, bits: int) -> Words:
    return (_first_set_bit(b, "find_low_bit", value, bits), *(0,) * (len(value) - 1))


def reverse_bits(b: MirBuilder, value: Words, bits: int) -> Words:
    mirrored = tuple([b.op("reverse_bits", word) for word in reversed(value)])
    return integers.shift_by_constant(b, "lshr", mirrored, -bits % 32)


def reverse_bytes(b: MirBuilder, value: Words, bits: int) -> Words:
    mirrored = tuple([b.op("v_perm_b32", 0, word, REVERSE_BYTES) for word in reversed(value)])
    return integers.shift_by_constant(b, "lshr", mirrored, -bits % 32)


def funnel_shift(b: MirBuilder, to_left: bool, high: Words, low: Words, amount: Words, bits: int) -> Words:
    if (known := constant_of(amount)) is not None:
        count = constant(known % (1 << bits) % bits, bits)
    else:
        count = amount if bits == 32 else division.divide(b, "urem", amount, constant(bits, bits), bits)
    if count[0] == 0:
        return high if to_left else low
    if bits == 32 and not (to_left and known is None):
        return (integers.funnel(b, high[0], low[0], b.op("sub", 32, count[0]) if to_left else count[0]),)
    # The other half moves by `bits - count`, in two steps so that neither is by the whole width.
    rest, one = integers.subtract(b, constant(bits - 1, bits), count), constant(1, bits)
    if to_left:
        low = integers.shift(b, "lshr", integers.shift(b, "lshr", low, one, bits), rest, bits)
        return integers.bitwise(b, "or", integers.shift(b, "shl", high, count, bits), low)
    high = integers.shift(b, "shl", integers.shift(b, "shl", high, one, bits), rest, bits)
    return integers.bitwise(b, "or", high, integers.shift(b, "lshr", low, count, bits))


def with_overflow(b: MirBuilder, op: str, left: Words, right: Words, bits: int) -> tuple[Words, Word]:
    """`op` is sadd, uadd, ssub, usub, smul or umul. Returns the wrapped result, and whether it overflowed."""
    is_signed = op[0] == "s"
    if op.endswith("mul"):
        words = integers.word_count(2 * bits)
        exact = integers.multiply(b, *(extend(b, value, bits, is_signed, words) for value in (left, right)))
        result = exact[: len(left)]
        return result, integers.compare_words(b, "ne", exact, extend(b, result, bits, is_signed, words))
    adding = op.endswith("add")
    result = (integers.add if adding else integers.subtract)(b, left, right)
    if not is_signed:
        return result, integers.compare(b, "ult", *((result, left) if adding else (left, right)), bits)
    moved_down = integers.compare(b, "slt" if adding else "sgt", result, left, bits)
    return result, b.op("mask_xor", moved_down, integers.is_negative(b, right, bits))


def saturating(b: MirBuilder, op: str, left: Words, right: Words, bits: int) -> Words:
    """`op` is sadd, uadd, ssub, usub, sshl or ushl."""
    if op.endswith("shl"):
        result = integers.shift(b, "shl", left, right, bits)
        restored = integers.shift(b, "ashr" if op == "sshl" else "lshr", result, right, bits)
        overflowed = integers.compare(b, "ne", restored, left, bits)
    else:
        result, overflowed = with_overflow(b, op, left, right, bits)
    if op[0] == "u":
        return b.select_words(overflowed, constant(0 if op == "usub" else -1, bits), result)
    smallest = 1 << bits - 1
    limit = b.select_words(integers.is_negative(b, left, bits), constant(smallest, bits), constant(smallest - 1, bits))
    return b.select_words(overflowed, limit, result)


def three_way_compare(b: MirBuilder, sign: str, left: Words, right: Words, bits: int) -> Word:
    greater = b.mask_to_word(integers.compare(b, f"{sign}gt", left, right, bits))
    return b.op("sub", greater, b.mask_to_word(integers.compare(b, f"{sign}lt", left, right, bits)))
