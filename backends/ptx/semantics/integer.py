"""Integer arithmetic, the carry instructions included."""

import operator

import numpy as np

from wavecheck.backends.ptx.semantics.registry import (
    INTEGERS,
    SIGNED,
    WORDS,
    Compute,
    Operation,
    instruction,
    on_halves,
    plain,
)
from wavecheck.backends.ptx.suffixes import Suffixes
from wavecheck.backends.ptx.types import S32, TYPES, U32, Type, Value, bits_of, split
from wavecheck.backends.simt import bits
from wavecheck.backends.simt.terms import possibly

_PAIRS = ("u16x2", "s16x2")
_WORD = ("u32", "s32")


def _elementwise(compute: Compute, type: Type) -> Operation:
    if type.name in _PAIRS:
        compute = on_halves(compute, TYPES[type.name.removesuffix("x2")])
    return Operation(compute, type, (type, type))


def add_with_carry(a: Value, b: Value, carry: Value = np.False_) -> tuple[Value, Value]:
    a = bits_of(a)
    total = a + bits_of(b) + carry
    return total, (total < a) | ((total == a) & carry)


def subtract_with_carry(a: Value, b: Value, carry: Value = np.True_) -> tuple[Value, Value]:
    """The flag is the adder's, so it is set when there is no borrow. nvcc's code reads it so, with `addc`."""
    return add_with_carry(a, ~b, carry)


def _carrying(suffixes: Suffixes, compute: Compute, sources: int) -> Operation:
    """`addc` and its kin read the carry flag; `.cc` writes it."""
    type, carry_in = suffixes.type(WORDS), suffixes.name.endswith("c")
    if suffixes.flag("cc"):
        return Operation(compute, type, (type,) * sources, carry_in=carry_in, carry_out=True)
    return Operation(lambda *operands: compute(*operands)[0], type, (type,) * sources, carry_in=carry_in)


@instruction("addc subc", WORDS)
def _add_or_subtract_carrying(suffixes: Suffixes) -> Operation:
    return _carrying(suffixes, add_with_carry if suffixes.name.startswith("add") else subtract_with_carry, 2)


@instruction("add", INTEGERS + _PAIRS)
@instruction("sub", INTEGERS)
def _add_or_subtract(suffixes: Suffixes) -> Operation:
    if "cc" in suffixes.rest:
        return _add_or_subtract_carrying(suffixes)
    type, combine = suffixes.type(INTEGERS + _PAIRS), getattr(operator, suffixes.name)
    if type is S32 and suffixes.flag("sat"):
        return _elementwise(lambda a, b: bits.saturate(combine(a.astype(np.int64), b), np.int32), type)
    return _elementwise(combine, type) if type.name in _PAIRS else Operation(combine, type, (type, type), on_bits=True)


def multiply_wide(a: Value, b: Value) -> Value:
    return np.multiply(a, b, dtype=f"{a.dtype.kind}{2 * a.itemsize}")


PRODUCTS: dict[str, Compute] = {"lo": operator.mul, "hi": bits.high_product, "wide": multiply_wide}


def _product_24(half: str) -> Compute:
    def multiply(a: Value, b: Value) -> Value:
        return (multiply_wide(a << 8 >> 8, b << 8 >> 8) >> (16 if half == "hi" else 0)).astype(a.dtype)

    return multiply


@instruction("mul24 mad24", _WORD)
@instruction("mul mad", INTEGERS)
def _multiply(suffixes: Suffixes) -> Operation:
    if suffixes.name == "mad" and "cc" in suffixes.rest:
        return _multiply_add_carrying(suffixes)
    type, narrow = suffixes.type(INTEGERS), suffixes.name.endswith("24")
    half = suffixes.one_of(("lo", "hi") if narrow or type.bits == 64 else PRODUCTS)
    multiply = _product_24(half) if narrow else PRODUCTS[half]
    result = type.resized(type.bits * 2) if half == "wide" else type
    on_bits = half == "lo" and not narrow
    if suffixes.name.startswith("mul"):
        return Operation(multiply, result, (type, type), on_bits=on_bits)
    if half == "hi" and type is S32 and suffixes.flag("sat"):
        return Operation(lambda a, b, c: bits.saturate(multiply(a, b).astype(np.int64) + c, np.int32), type, (S32,) * 3)
    return Operation(lambda a, b, c: multiply(a, b) + c, result, (type, type, result), on_bits=on_bits)


@instruction("madc", WORDS)
def _multiply_add_carrying(suffixes: Suffixes) -> Operation:
    multiply = PRODUCTS[suffixes.one_of(("lo", "hi"))]
    return _carrying(suffixes, lambda a, b, *rest: add_with_carry(multiply(a, b), *rest), 3)


def _all_ones_if_zero(divisor: Value, result: Value) -> Value:
    """PTX leaves division by zero to the machine."""
    return np.where(divisor == 0, ~result.dtype.type(0), result) if possibly(divisor == 0) else result


def divide(a: Value, b: Value) -> Value:
    if a.dtype.kind == "u":
        return _all_ones_if_zero(b, a // b)
    quotient = (bits_of(abs(a)) // bits_of(abs(b))).view(a.dtype)
    sign = (a ^ b) >> bits.width_of(a) - 1
    return _all_ones_if_zero(b, (quotient ^ sign) - sign)


def remainder(a: Value, b: Value) -> Value:
    return _all_ones_if_zero(b, a - divide(a, b) * b)


@instruction("min max", INTEGERS + _PAIRS)
def _extreme(suffixes: Suffixes) -> Operation:
    type, choose = suffixes.type(INTEGERS + _PAIRS), np.minimum if suffixes.name == "min" else np.maximum
    if type.name in ("s32", "s16x2") and suffixes.flag("relu"):
        return _elementwise(lambda a, b: np.maximum(choose(a, b), 0), type)
    return _elementwise(choose, type)


def elements(word: Value, count: int) -> list[Value]:
    """The bytes or halves of a word, extended as the word's own type says."""
    return [part.view(f"{word.dtype.kind}{4 // count}").astype(np.int64) for part in split(word, count)]


@instruction("dp4a dp2a", _WORD)
def _dot_product(suffixes: Suffixes) -> Operation:
    left, right = suffixes.type(_WORD), suffixes.type(_WORD)
    count = 4 if suffixes.name == "dp4a" else 2
    first = 2 if count == 2 and suffixes.one_of(("lo", "hi")) == "hi" else 0

    def compute(a: Value, b: Value, c: Value) -> Value:
        return sum(map(operator.mul, elements(a, count), elements(b, 4)[first:]), c).astype(np.uint32)

    return Operation(compute, U32, (left, right, U32))


plain("div", INTEGERS, divide, None, None)
plain("rem", INTEGERS, remainder, None, None)
plain("abs", SIGNED, abs, None)
plain("neg", SIGNED, operator.neg, None)
plain("sad", INTEGERS, lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c, None, None, None)
