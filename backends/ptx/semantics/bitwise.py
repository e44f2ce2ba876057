"""Logic, shifts, bit fields and byte permutation."""

import operator

import numpy as np

from wavecheck.backends.ptx.semantics.registry import BITS, INTEGERS, WORDS, Operation, instruction, plain
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.types import B32, S32, U32, Value, join
from wavecheck.backends.simt import bits
from wavecheck.backends.simt.terms import known, lookup

_LOGICAL = ("pred", *BITS)
_WIDE_BITS = ("b32", "b64")
_NOT_FOUND = np.uint32(0xFFFFFFFF)


def _amount(amount: Value, value: Value) -> Value:
    """A shift amount that keeps the value's type. NumPy, like PTX, shifts everything out at the width."""
    if (count := known(amount)) is not None:
        return min(count, 64)
    return np.minimum(amount, 64).astype(value.dtype, copy=False)


def shift_left(value: Value, amount: Value) -> Value:
    return value << _amount(amount, value)


def shift_right(value: Value, amount: Value) -> Value:
    return value >> _amount(amount, value)


def _low_bits(count: Value, like: Value) -> Value:
    return ~shift_left(~like.dtype.type(0), count)


def _limit(amount: Value, clamps: bool) -> Value:
    return np.minimum(amount, 32) if clamps else amount & 31


def _clamps(suffixes: Suffixes) -> bool:
    return suffixes.one_of(("clamp", "wrap")) == "clamp"


@instruction("shf", ("b32",))
def _funnel_shift(suffixes: Suffixes) -> Operation:
    leftwards, clamps = suffixes.one_of(("l", "r")) == "l", _clamps(suffixes)

    def compute(low: Value, high: Value, amount: Value) -> Value:
        amount = _limit(amount, clamps)
        return (high << amount) | (low >> 32 - amount) if leftwards else (high << 32 - amount) | (low >> amount)

    return Operation(compute, suffixes.type(("b32",)), (B32, B32, U32))


def lookup_logic(a: Value, b: Value, c: Value, table: Value) -> Value:
    def either(selector: Value, zero: Value, one: Value) -> Value:
        return zero ^ (selector & (zero ^ one))

    rows = [np.uint32(0) - ((table >> row) & 1) for row in range(8)]
    for selector in (c, b, a):
        rows = [either(selector, *rows[index : index + 2]) for index in range(0, len(rows), 2)]
    return rows[0]


@instruction("bfind", WORDS)
def _find_top_bit(suffixes: Suffixes) -> Operation:
    type, as_shift = suffixes.type(WORDS), suffixes.flag("shiftamt")

    def compute(value: Value) -> Value:
        zeros = bits.leading_zeros(value ^ (value >> type.bits - 1) if type.kind == "s" else value)
        return np.where(zeros == type.bits, _NOT_FOUND, zeros) if as_shift else type.bits - 1 - zeros

    return Operation(compute, U32, (type,))


def find_nth_set(mask: Value, base: Value, offset: Value) -> Value:
    found: Value = _NOT_FOUND
    remaining, step = abs(offset), np.clip(offset, -1, 1).view(np.uint32)
    for distance in range(32):
        position = base + step * distance
        is_set = (shift_right(mask, position) & 1) != 0
        found = np.where(is_set & ((remaining == 1) | (offset == 0)), position, found)
        remaining = remaining - is_set
    return found


def extract_field(value: Value, start: Value, length: Value) -> Value:
    start, length = start & 0xFF, length & 0xFF
    mask, shifted = _low_bits(length, value), shift_right(value, start)
    if value.dtype.kind == "u":
        return shifted & mask
    sign = -(shift_right(shifted, length - 1) & (length != 0))
    return (shifted & mask) | (sign & ~mask)


def insert_field(field: Value, value: Value, start: Value, length: Value) -> Value:
    mask = shift_left(_low_bits(length & 0xFF, value), start & 0xFF)
    return (value & ~mask) | (shift_left(field, start & 0xFF) & mask)


@instruction("szext", ("u32", "s32"))
def _extend(suffixes: Suffixes) -> Operation:
    type, clamps = suffixes.type(("u32", "s32")), _clamps(suffixes)
    return Operation(lambda value, width: extract_field(value, np.uint32(0), _limit(width, clamps)), type, (type, U32))


@instruction("bmsk", ("b32",))
def _bit_mask(suffixes: Suffixes) -> Operation:
    clamps = _clamps(suffixes)

    def compute(start: Value, width: Value) -> Value:
        return _low_bits(_limit(width, clamps), start) << _limit(start, clamps)

    return Operation(compute, suffixes.type(("b32",)), (U32, U32))


def permute(a: Value, b: Value, selector: Value) -> Value:
    """Each nibble of the selector picks one of eight bytes; its top bit asks for that byte's sign."""
    pool, picked = join(a, b), []
    for index in range(4):
        nibble = selector >> (4 * index)
        byte = (pool >> ((nibble & 7) * 8)).astype(np.int8)
        picked.append(byte >> ((nibble >> 3 & 1) * 7).astype(np.int8))
    return join(*picked)


_PERMUTE_MODES = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


@instruction("prmt", ("b32",))
def _permute(suffixes: Suffixes) -> Operation:
    type = suffixes.type(("b32",))
    if mode := suffixes.optional(_PERMUTE_MODES):
        selectors = np.array(_PERMUTE_MODES[mode], np.uint32)
        return Operation(lambda a, b, c: permute(a, b, lookup(selectors, c & 3)), type, (type,) * 3)
    return Operation(permute, type, (type,) * 3)


plain("and", _LOGICAL, operator.and_, None, None)
plain("or", _LOGICAL, operator.or_, None, None)
plain("xor", _LOGICAL, operator.xor, None, None)
plain("not", _LOGICAL, operator.inv, None)
plain("cnot", BITS, lambda value: (value == 0).astype(value.dtype), None)
plain("lop3", ("b32",), lookup_logic, None, None, None, None)
plain("shl", BITS, shift_left, None, U32)
plain("shr", BITS + INTEGERS, shift_right, None, U32)
plain("popc", _WIDE_BITS, bits.population, None, result=U32)
plain("clz", _WIDE_BITS, bits.leading_zeros, None, result=U32)
plain("brev", _WIDE_BITS, bits.reverse, None)
plain("fns", ("b32",), find_nth_set, None, U32, S32)
plain("bfe", WORDS, extract_field, None, U32, U32)
plain("bfi", _WIDE_BITS, insert_field, None, None, U32, U32)
