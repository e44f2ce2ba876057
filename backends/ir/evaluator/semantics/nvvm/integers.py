"""Products, bit fields and byte permutations."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from wavecheck.backends.ir.evaluator.frame import Frame, elementwise, immediate, opaque, operation
from wavecheck.backends.ir.evaluator.intervals import smear
from wavecheck.backends.ir.evaluator.semantics.integers import resized, unbounded
from wavecheck.backends.ir.evaluator.semantics.system import first_operand
from wavecheck.backends.ir.evaluator.values import Elements, concatenate, regroup, reinterpret, wrap
from wavecheck.backends.simt.sparse import Array

# Which of eight bytes becomes byte `n` of the result, by the low two bits of the selector.
_PERMUTATIONS: dict[str, Callable[[Array, Array], Array]] = {
    "f4e": lambda n, selector: selector + n,
    "b4e": lambda n, selector: (selector - n) % 8,
    "rc8": lambda n, selector: selector + 0 * n,
    "ecl": np.maximum,
    "ecr": np.minimum,
    "rc16": lambda n, selector: selector % 2 * 2 + n % 2,
}


def _high_product(signed: bool, left: Elements, right: Elements) -> Array:
    return np.asarray(unbounded(operator.mul, left, right, signed) >> left.width)


def _narrow_product(signed: bool, left: Elements, right: Elements) -> Array:
    return unbounded(operator.mul, resized(left, 24), resized(right, 24), signed)


def _distance(signed: bool, left: Elements, right: Elements, addend: Elements) -> Array:
    return np.asarray(wrap(abs(unbounded(operator.sub, left, right, signed)), left.width) + addend.bits)


def _dot_product(signs: str, left: Elements, right: Elements, *rest: Elements) -> Array:
    """Of four bytes, or of two halves with the lower or the upper two bytes."""
    a, b = reinterpret(left, 8 * len(rest)).numbers(signs[0] == "s"), reinterpret(right, 8).numbers(signs[-1] == "s")
    first = 2 * immediate(rest[0]) if rest[1:] else 0
    return np.asarray((a * b[first : first + len(a)]).sum(axis=0, keepdims=True) + rest[-1].signed())


def _leading_one(signed: bool, value: Elements, as_shift: Elements) -> Array:
    numbers = np.where(value.signed() < 0, wrap(~value.bits, value.width), value.bits) if signed else value.bits
    length = np.bitwise_count(smear(numbers)).astype(np.int64)
    return np.where(length == 0, -1, value.width - length if immediate(as_shift) else length - 1)


@elementwise("llvm.nvvm.fns")
def nth_one(frame: Frame, mask: Elements, base: Elements, offset: Elements) -> Elements:
    """Counting from the base, upwards or downwards as the offset's sign says."""
    places, steps = np.arange(32)[:, None], offset.signed()
    start = base.bits.astype(np.int64)
    ahead = regroup(mask.bits, 32, 1).astype(bool) & ((places == start) | ((places - start) * np.sign(steps) > 0))
    rank = np.where(steps < 0, ahead[::-1].cumsum(axis=0)[::-1], ahead.cumsum(axis=0))
    found = np.where(ahead & (rank == np.maximum(abs(steps), 1)), places, -1).max(axis=0)
    return Elements.of(32, found).open_where((start > 31) | mask.is_open | base.is_open | offset.is_open)


def _limited(clamps: bool, amount: Elements) -> Array:
    return np.minimum(amount.bits, 32) if clamps else amount.bits % 32


def _extend(signed: bool, clamps: bool, value: Elements, width: Elements) -> Array:
    top = np.uint64(1) << _limited(clamps, width)
    return np.asarray(value.bits % top - (value.bits & top >> 1) * 2 * signed)


def _mask(clamps: bool, start: Elements, width: Elements) -> Array:
    return np.asarray((np.uint64(1) << _limited(clamps, width)) - 1 << _limited(clamps, start))


@opaque("llvm.nvvm.prmt")
def permute_bytes(low: Elements, high: Elements, selectors: Elements) -> Array:
    choice = regroup(selectors.bits, 32, 4)[:4]
    byte = (high.bits << 32 | low.bits) >> 8 * (choice % 8) & 0xFF
    return regroup(np.where(choice < 8, byte, (byte >> 7) * 0xFF), 8, 32)


def _permute_in_mode(mode: str, *operands: Elements) -> Array:
    choice = _PERMUTATIONS[mode](np.arange(4, dtype=np.uint64)[:, None], operands[-1].bits % 4)
    return regroup((operands[-2].bits << 32 | operands[0].bits) >> 8 * choice & 0xFF, 8, 32)


@elementwise("llvm.nvvm.lohi.i2d")
def join_words(frame: Frame, low: Elements, high: Elements) -> Elements:
    return reinterpret(concatenate([low, high]), 64)


for _types, _signed in ((("s", "i", "ll"), True), (("us", "ui", "ull"), False)):
    opaque(*(f"llvm.nvvm.mulhi.{type}" for type in _types))(partial(_high_product, _signed))
    opaque(*(f"llvm.nvvm.sad.{type}" for type in _types))(partial(_distance, _signed))
    opaque(f"llvm.nvvm.mul24.{_types[1]}")(partial(_narrow_product, _signed))
    opaque(f"llvm.nvvm.flo.{'us'[_signed]}")(partial(_leading_one, _signed))
for _signs in ("s.s", "s.u", "u.s", "u.u"):
    opaque(f"llvm.nvvm.idp4a.{_signs}", f"llvm.nvvm.idp2a.{_signs}")(partial(_dot_product, _signs))
for _mode in ("wrap", "clamp"):
    opaque(f"llvm.nvvm.sext.{_mode}")(partial(_extend, True, _mode == "clamp"))
    opaque(f"llvm.nvvm.zext.{_mode}")(partial(_extend, False, _mode == "clamp"))
    opaque(f"llvm.nvvm.bmsk.{_mode}")(partial(_mask, _mode == "clamp"))
for _mode in _PERMUTATIONS:
    opaque(f"llvm.nvvm.prmt.{_mode}")(partial(_permute_in_mode, _mode))
opaque("llvm.nvvm.fshl.clamp")(lambda high, low, n: (high.bits << 32 | low.bits) << _limited(True, n) >> 32)
opaque("llvm.nvvm.fshr.clamp")(lambda high, low, n: (high.bits << 32 | low.bits) >> _limited(True, n))
elementwise("llvm.nvvm.d2i.lo")(lambda frame, value: reinterpret(value, 32).element(0))
elementwise("llvm.nvvm.d2i.hi")(lambda frame, value: reinterpret(value, 32).element(1))
operation(*(f"llvm.nvvm.move.{type}" for type in ("i16", "i32", "i64", "float", "double", "ptr")))(first_operand)
