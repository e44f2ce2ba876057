"""The forms of `cvt`."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from wavecheck.backends.ir import types
from wavecheck.backends.ir.evaluator.formats import BFLOAT, DOUBLE, FLOAT, HALF, Format, format_of
from wavecheck.backends.ir.evaluator.frame import Frame, elementwise, in_any_element, mixing
from wavecheck.backends.ir.evaluator.intervals import Interval
from wavecheck.backends.ir.evaluator.semantics.conversions import converted, round_half_away, saturated
from wavecheck.backends.ir.evaluator.semantics.latitude import float_operand
from wavecheck.backends.ir.evaluator.semantics.nvvm.arithmetic import DIRECTIONS, flushed, limited, spellings
from wavecheck.backends.ir.evaluator.values import Elements, concatenate, reinterpret
from wavecheck.backends.simt.sparse import Array

_TF32 = Format(19, 11, np.float32)
_RELU, _SATFINITE = ("", "relu"), ("", "satfinite")


def _operand(words: Collection[str], frame: Frame, value: Elements) -> Interval:
    """`.ftz` is for floats alone."""
    numbers = float_operand(frame, 0, value)
    return flushed(numbers) if "ftz" in words and numbers.format is FLOAT else numbers


def _to_integer(words: tuple[str, ...], frame: Frame, value: Elements) -> Elements:
    """What a NaN gives depends on the widths."""
    numbers = _operand(words, frame, value)
    return saturated(numbers, frame.width, "u" not in words[0], DIRECTIONS[words[1]]).open_where(numbers.nan)


def _from_integer(words: tuple[str, ...], frame: Frame, value: Elements) -> Elements:
    """A double holds all but the largest integers, and is next to those."""
    nearest = Interval.point(DOUBLE, (value.bits if "u" in words[0] else value.signed()).astype(np.float64))
    numbers = nearest.where(nearest.magnitude < 2.0**53, nearest.within_ulps(1))
    result = converted(format_of(frame.instruction.type), numbers, DIRECTIONS[words[1]])
    return Elements.of_floats(result).open_where(value.is_open)


def _narrow(format: Format, words: tuple[str, ...], frame: Frame, *values: Elements) -> Elements:
    """Of two operands, the first becomes the upper element."""
    direction = DIRECTIONS.get(words[1], round_half_away)
    numbers = limited(converted(format, _operand(words, frame, concatenate(values[::-1])), direction), words)
    numbers = flushed(numbers).or_flushed() if "ftz" in words and format is FLOAT else numbers
    result = Elements.of_floats(replace(numbers, format=FLOAT) if format is _TF32 else numbers)
    return replace(result, interval=None) if isinstance(frame.instruction.type, types.IntType) else result


class _Minifloat(NamedTuple):
    """A format of the Open Compute Project's. Two codes share a result, in `stride` bits each."""

    exponent_bits: int
    fraction_bits: int
    specials: tuple[float, ...] = ()  # what the highest codes mean
    stride: int = 8

    @property
    def sizes(self) -> Array:
        """By code."""
        exponent, fraction = divmod(np.arange(1 << self.exponent_bits + self.fraction_bits), 1 << self.fraction_bits)
        scale = np.maximum(exponent, 1) - (1 << self.exponent_bits - 1) + 1 - self.fraction_bits
        numbers = np.ldexp(fraction + (exponent > 0) * (1 << self.fraction_bits), scale)
        return np.append(numbers[: len(numbers) - len(self.specials)], self.specials)


_MINIFLOATS = {
    "e4m3x2": _Minifloat(4, 3, (np.nan,)),
    "e5m2x2": _Minifloat(5, 2, (np.inf, np.nan, np.nan, np.nan)),
    "e2m3x2": _Minifloat(2, 3),
    "e3m2x2": _Minifloat(3, 2),
    "e2m1x2": _Minifloat(2, 1, stride=4),
}


def _pair(codes: Array, stride: int, unsure: Array) -> Elements:
    return Elements.of(16, codes[0] | codes[1] << stride).open_where(in_any_element(unsure))


def _to_minifloats(format: _Minifloat, words: tuple[str, ...], frame: Frame, *values: Elements) -> Elements:
    """The nearest finite number, or of two the one with the even code."""
    numbers, sizes = _operand(words, frame, concatenate(values[::-1])), format.sizes
    finite, rectifies = sizes[np.isfinite(sizes)], "relu" in words
    size, midpoints = np.maximum(numbers.low, 0) if rectifies else np.abs(numbers.low), (finite[1:] + finite[:-1]) / 2
    below, above = midpoints.searchsorted(size, "left"), midpoints.searchsorted(size, "right")
    codes = np.where(below % 2, above, below) + len(sizes) * (np.signbit(numbers.low) & (not rectifies))
    return _pair(np.where(numbers.nan, len(sizes) - 1, codes), format.stride, numbers.is_wide)


def _from_minifloats(format: _Minifloat, words: tuple[str, ...], frame: Frame, pair: Elements) -> Elements:
    table, codes = np.append(format.sizes, -format.sizes), np.concatenate([pair.bits, pair.bits >> format.stride])
    return Elements.of_floats(limited(Interval.point(HALF, table[codes % len(table)]), words))


def _to_scales(words: tuple[str, ...], frame: Frame, *values: Elements) -> Elements:
    """Code `n` is 2 ** (n - 127). The manual does not say what negative numbers give."""
    numbers, powers = _operand(words, frame, concatenate(values[::-1])), 2.0 ** np.arange(-127, 128)
    codes = powers.searchsorted(numbers.low) if "rp" in words else powers[1:].searchsorted(numbers.low, "right")
    codes = np.minimum(np.where(np.isinf(numbers.low), 255, codes), 255 - ("satfinite" in words))
    return _pair(np.where(numbers.nan, 255, codes), 8, numbers.is_wide | (numbers.low < 0))


@mixing("llvm.nvvm.ue8m0x2.to.bf16x2")
def from_scales(frame: Frame, pair: Elements) -> Elements:
    codes = reinterpret(pair, 8).bits
    return Elements.of_floats(Interval.point(BFLOAT, np.where(codes == 255, np.nan, 2.0 ** (codes - 127.0))))


_INTEGERS = ("i", "ll", "ui", "ull")
for _name, _words in spellings([f"{a}2{b}" for a in "fd" for b in _INTEGERS], DIRECTIONS, ("", "ftz")):
    elementwise(_name)(partial(_to_integer, _words))
for _name, _words in spellings([f"{a}2{b}" for a in _INTEGERS for b in "fd"], DIRECTIONS):
    elementwise(_name)(partial(_from_integer, _words))
for _stems, _format in {"d2f": FLOAT, "f2h f2f16 ff2f16x2": HALF, "f2bf16 ff2bf16x2": BFLOAT, "f2tf32": _TF32}.items():
    for _name, _words in spellings(_stems.split(), [*DIRECTIONS, "rna"], ("", "ftz", "relu"), _SATFINITE):
        elementwise(_name)(partial(_narrow, _format, _words))
for _type, _minifloat in _MINIFLOATS.items():
    for _name, _words in spellings(("ff", "f16x2"), [f"to.{_type}.rn"], _RELU, _SATFINITE):
        mixing(_name)(partial(_to_minifloats, _minifloat, _words))
    for _name, _words in spellings([f"{_type}.to.f16x2.rn"], _RELU):
        mixing(_name)(partial(_from_minifloats, _minifloat, _words))
for _name, _words in spellings(("ff", "bf16x2"), ["to.ue8m0x2"], ("rz", "rp"), _SATFINITE):
    mixing(_name)(partial(_to_scales, _words))
