"""Bit fields, narrow products, byte arithmetic and integer dot products, as IntrinsicsAMDGPU.td describes them."""

import operator
from functools import partial

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.symbolic.integers import funnel
from wavecheck.backends.ir.symbolic.thread import Thread, elementwise, on_bits, on_whole
from wavecheck.backends.ir.symbolic.values import Element
from wavecheck.backends.smt.formulas import (
    Formula,
    bytes_of,
    concat,
    constant,
    fields_of,
    leading_zeros,
    lookup,
    select,
)


def _bit_field(signed: bool, thread: Thread, *operands: Element) -> Element:
    x, offset, width = map(thread.bits, operands)
    if x.width != 32:
        raise Unsupported("a bit field of 64 bits")
    offset, width = offset & 31, width & 31
    shift = Formula.shifted_with_sign if signed else operator.rshift
    field = select((offset + width).below(32), shift(x << -(offset + width) + 32, -width + 32), shift(x, offset))
    thread.doubt(~thread.bits(operands[1]).below(32) | ~thread.bits(operands[2]).below(32))
    return Element.of(select(width.nonzero, field, 0))


def _product_of_24(signed: bool, is_high: bool, thread: Thread, left: Element, right: Element) -> Element:
    a, b = (thread.bits(each)[:24].resized(64 if is_high else thread.width, signed=signed) for each in (left, right))
    return Element.of((a * b)[32:] if is_high else a * b)


def _saturated(x: Formula, width: int, signed: bool) -> Formula:
    lowest = constant(-signed << width - 1, width)
    fits = x[:width].resized(x.width, signed=signed).equals(x)
    return select(fits, x[:width], select(x[-1] & signed, lowest, ~lowest))


def _packed_pair(signed: bool, low: Formula, high: Formula) -> Formula:
    return concat(_saturated(low, 16, signed), _saturated(high, 16, signed))


def _dot(
    width: int, signs: tuple[bool, bool, bool], a: Formula, b: Formula, addend: Formula, clamp: Formula
) -> Formula:
    """The signs are those of the factors and of the sum."""
    rows = zip(fields_of(a, width), fields_of(b, width), strict=True)
    first, *others = (x.resized(64, signed=signs[0]) * y.resized(64, signed=signs[1]) for x, y in rows)
    total = sum(others, first) + addend.resized(64, signed=signs[2])
    return select(clamp, _saturated(total, 32, signs[2]), total[:32])


def _mixed_dot(width: int, a_sign: Formula, a: Formula, b_sign: Formula, *rest: Formula) -> Formula:
    return _dot(width, (bool(a_sign.value), bool(b_sign.value), True), a, *rest)


for _sign, _signed in (("s", True), ("u", False)):
    elementwise(f"amdgcn.{_sign}bfe")(partial(_bit_field, _signed))
    elementwise(f"amdgcn.mul.{'ui'[_signed]}24")(partial(_product_of_24, _signed, False))
    elementwise(f"amdgcn.mulhi.{'ui'[_signed]}24")(partial(_product_of_24, _signed, True))
    on_whole(f"amdgcn.cvt.pk.{'ui'[_signed]}16", partial(_packed_pair, _signed))
    for _count in (2, 4, 8):
        on_whole(f"amdgcn.{_sign}dot{_count}", partial(_dot, 32 // _count, (_signed,) * 3))
for _count in (4, 8):
    on_whole(f"amdgcn.sudot{_count}", partial(_mixed_dot, 32 // _count))
on_bits("amdgcn.alignbyte", lambda high, low, count: funnel(False, high, low, count << 3))


def _leading_sign_bits(x: Formula) -> Formula:
    plain = select(x[-1], ~x, x)
    return select(plain.nonzero, leading_zeros(plain), -1)


def _permuted(high: Formula, low: Formula, selectors: Formula) -> Formula:
    pool = bytes_of(concat(low, high))
    choices = [*pool, *(byte[-1].resized(8, signed=True) for byte in pool[1::2]), constant(0, 8)]
    return concat(*(select(each.below(len(choices)), lookup(each, choices, 8), -1) for each in bytes_of(selectors)))


def _averages(a: Formula, b: Formula, rounding: Formula) -> Formula:
    rows = zip(bytes_of(a), bytes_of(b), bytes_of(rounding), strict=True)
    return concat(*((x.resized(9) + y.resized(9) + up[0].resized(9))[1:] for x, y, up in rows))


def _distance(
    width: int, is_masked: bool, shift: int, values: Formula, references: Formula, addend: Formula
) -> Formula:
    """A masked sum leaves out the places where the reference is zero."""
    rows = zip(fields_of(values, width), fields_of(references, width), strict=True)
    gaps = (select(y.equals(0) & is_masked, x & 0, select(x.below(y), y - x, x - y)) for x, y in rows)
    return (sum((each.resized(32) for each in gaps), constant(0, 32)) << shift).resized(addend.width) + addend


def _sliding_distances(is_masked: bool, values: Formula, references: Formula, addends: Formula) -> Formula:
    """One for each place of a window of four bytes."""
    places = enumerate(fields_of(addends, addends.width // 4))
    return concat(*(_distance(8, is_masked, 0, values[8 * at :][:32], references, addend) for at, addend in places))


on_bits("amdgcn.sffbh", _leading_sign_bits)
on_bits("amdgcn.perm", _permuted)
on_bits("amdgcn.lerp", _averages)
on_bits("amdgcn.sad.u8", partial(_distance, 8, False, 0))
on_bits("amdgcn.sad.hi.u8", partial(_distance, 8, False, 16))
on_bits("amdgcn.sad.u16", partial(_distance, 16, False, 0))
on_bits("amdgcn.msad.u8", partial(_distance, 8, True, 0))
on_whole("amdgcn.qsad.pk.u16.u8", partial(_sliding_distances, False))
on_whole("amdgcn.mqsad.pk.u16.u8", partial(_sliding_distances, True))
on_whole("amdgcn.mqsad.u32.u8", partial(_sliding_distances, True))
