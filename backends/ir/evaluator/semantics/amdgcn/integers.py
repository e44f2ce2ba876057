"""Bit fields, narrow products, byte arithmetic and integer dot products."""

from functools import partial

import numpy as np

from wavecheck.backends.ir.evaluator.frame import Frame, any_open, elementwise, immediate, mixing, opaque
from wavecheck.backends.ir.evaluator.semantics.integer_functions import bit_length, saturate
from wavecheck.backends.ir.evaluator.semantics.integers import moved, resized, shifted
from wavecheck.backends.ir.evaluator.values import Elements, concatenate, regroup, wrap
from wavecheck.backends.simt.sparse import Array


def fields(value: Elements, width: int, signed: bool = False) -> Array:
    """The value cut into numbers of a width, the lowest first: int64 `[field, thread]`."""
    return Elements(width, regroup(value.bits, value.width, width)).numbers(signed)


def _bit_field(signed: bool, frame: Frame, value: Elements, offset: Elements, length: Elements) -> Elements:
    width, shift_right = value.width, "ashr" if signed else "lshr"
    spare = width - length.bits % width

    def extract(bits: Array) -> Array:
        at_top = wrap(shifted(shift_right, width, bits, offset.bits % width) << spare % width, width)
        return np.where(spare == width, 0, shifted(shift_right, width, at_top, spare % width))

    # The scalar instruction reads more bits of the length than the vector one does.
    return moved(value, width, extract).open_where(any_open(offset, length)).open_where(length.bits >= width)


def _narrow_product(signed: bool, dropped: int, left: Elements, right: Elements) -> Array:
    return np.asarray(resized(left, 24).numbers(signed) * resized(right, 24).numbers(signed) >> dropped)


def _packed_pair(signed: bool, frame: Frame, low: Elements, high: Elements) -> Elements:
    return concatenate([Elements.of(16, saturate(each.numbers(signed), 16, signed)) for each in (low, high)])


def _dot(left: Array, right: Array, addend: Elements, clamp: Elements, signed: bool) -> Elements:
    total = (left * right).sum(axis=0) + addend.numbers(signed)
    return Elements.of(32, saturate(total, 32, signed) if immediate(clamp) else total)


def _plain_dot(
    width: int, signed: bool, frame: Frame, left: Elements, right: Elements, addend: Elements, clamp: Elements
) -> Elements:
    return _dot(fields(left, width, signed), fields(right, width, signed), addend, clamp, signed)


def _mixed_dot(width: int, frame: Frame, *operands: Elements) -> Elements:
    left_signed, left, right_signed, right, addend, clamp = operands
    factors = fields(left, width, bool(immediate(left_signed))), fields(right, width, bool(immediate(right_signed)))
    return _dot(*factors, addend, clamp, signed=True)


for _sign, _kind, _signed in (("s", "i", True), ("u", "u", False)):
    elementwise(f"llvm.amdgcn.{_sign}bfe")(partial(_bit_field, _signed))
    opaque(f"llvm.amdgcn.mul.{_kind}24")(partial(_narrow_product, _signed, 0))
    opaque(f"llvm.amdgcn.mulhi.{_kind}24")(partial(_narrow_product, _signed, 32))
    mixing(f"llvm.amdgcn.cvt.pk.{_kind}16")(partial(_packed_pair, _signed))
    for _count in (2, 4, 8):
        mixing(f"llvm.amdgcn.{_sign}dot{_count}")(partial(_plain_dot, 32 // _count, _signed))
for _count in (4, 8):
    mixing(f"llvm.amdgcn.sudot{_count}")(partial(_mixed_dot, 32 // _count))


@opaque("llvm.amdgcn.sffbh")
def leading_sign_bits(value: Elements) -> Array:
    significant = bit_length(np.where(value.signed() < 0, ~value.signed(), value.signed()))
    return np.where(significant == 0, -1, value.width - significant)


@opaque("llvm.amdgcn.alignbyte")
def align_bytes(high: Elements, low: Elements, count: Elements) -> Array:
    return np.asarray((high.bits << 32 | low.bits) >> 8 * (count.bits % 4))


@opaque("llvm.amdgcn.perm")
def permute_bytes(high: Elements, low: Elements, selectors: Elements) -> Array:
    pool, choice = high.bits << 32 | low.bits, regroup(selectors.bits, 32, 8)
    byte, sign = pool >> 8 * (choice % 8), pool >> 16 * (choice % 4) + 15 & 1
    chosen = np.where(choice < 8, byte, np.where(choice < 12, sign, choice > 12) * np.uint64(0xFF))
    return regroup(wrap(chosen, 8), 8, 32)


@opaque("llvm.amdgcn.bitop3")
def by_truth_table(first: Elements, second: Elements, third: Elements, table: Elements) -> Array:
    rows = 4 * fields(first, 1) + 2 * fields(second, 1) + fields(third, 1)
    return regroup(wrap(immediate(table) >> rows, 1), 1, first.width)


@opaque("llvm.amdgcn.prng.b32")
def next_random(state: Elements) -> Array:
    return np.where(state.signed() < 0, 2 * state.bits ^ 197, 2 * state.bits)


def _shifted_bytes(signed: bool, low: Elements, high: Elements, count: Elements) -> Array:
    parts = (wrap(saturate(each.signed() >> count.signed() % 32, 8, signed), 8) for each in (low, high))
    return np.asarray(next(parts) | next(parts) << 8)


opaque("llvm.amdgcn.ashr.pk.i8.i32")(partial(_shifted_bytes, True))
opaque("llvm.amdgcn.ashr.pk.u8.i32")(partial(_shifted_bytes, False))


@opaque("llvm.amdgcn.lerp")
def average_bytes(left: Elements, right: Elements, rounding: Elements) -> Array:
    return regroup(wrap((fields(left, 8) + fields(right, 8) + fields(rounding, 8) % 2) // 2, 8), 8, 32)


def _distance(values: Array, references: Array, masked: bool) -> Array:
    """A masked sum leaves out the places where the reference is zero."""
    return np.asarray((np.abs(values - references) * ((references != 0) | (not masked))).sum(axis=0, keepdims=True))


def _sum_of_differences(
    width: int, masked: bool, scale: int, values: Elements, references: Elements, addend: Elements
) -> Array:
    return np.asarray(_distance(fields(values, width), fields(references, width), masked) * scale + addend.signed())


def _sliding_sums(
    width: int, masked: bool, frame: Frame, values: Elements, references: Elements, addends: Elements
) -> Elements:
    """Four sums, one for each place of a window of four bytes."""
    windows = (fields(values, 8)[start : start + 4] for start in range(4))
    sums = np.concatenate([_distance(window, fields(references, 8), masked) for window in windows])
    return Elements(frame.width, regroup(wrap(sums + fields(addends, width), width), width, frame.width))


opaque("llvm.amdgcn.sad.u8")(partial(_sum_of_differences, 8, False, 1))
opaque("llvm.amdgcn.sad.hi.u8")(partial(_sum_of_differences, 8, False, 1 << 16))
opaque("llvm.amdgcn.sad.u16")(partial(_sum_of_differences, 16, False, 1))
opaque("llvm.amdgcn.msad.u8")(partial(_sum_of_differences, 8, True, 1))
mixing("llvm.amdgcn.qsad.pk.u16.u8")(partial(_sliding_sums, 16, False))
mixing("llvm.amdgcn.mqsad.pk.u16.u8")(partial(_sliding_sums, 16, True))
mixing("llvm.amdgcn.mqsad.u32.u8")(partial(_sliding_sums, 32, True))


def _regroup_mask(group: int, copies: int, frame: Frame, mask: Elements) -> Elements:
    """Each group of bits gives `copies` bits, set if any of it is. Only the scalar unit can do this."""
    frame.require_uniform(mask)
    bits = np.repeat(fields(mask, group) != 0, copies, axis=0).astype(np.uint64)
    return Elements(frame.width, regroup(bits, 1, frame.width))


mixing("llvm.amdgcn.s.bitreplicate")(partial(_regroup_mask, 1, 2))
mixing("llvm.amdgcn.s.quadmask")(partial(_regroup_mask, 4, 1))
mixing("llvm.amdgcn.s.wqm")(partial(_regroup_mask, 4, 4))
