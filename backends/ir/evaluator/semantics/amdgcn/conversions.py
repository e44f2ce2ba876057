"""Conversions that pack their results, and those of 8-bit floats."""

from dataclasses import replace
from functools import partial

import numpy as np

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.ir.evaluator.formats import DOUBLE, FLOAT, HALF
from wavecheck.backends.ir.evaluator.frame import Frame, immediate, mixing, operation
from wavecheck.backends.ir.evaluator.intervals import Interval, over_corners
from wavecheck.backends.ir.evaluator.semantics.conversions import converted, saturated
from wavecheck.backends.ir.evaluator.semantics.latitude import float_operand, float_result
from wavecheck.backends.ir.evaluator.values import Elements, choose, concatenate, either, reinterpret
from wavecheck.backends.simt.sparse import Array

_FRACTION_BITS = {"fp8": 3, "bf8": 2}
_SMALL_NAN = 0x80


@operation("llvm.amdgcn.cvt.pkrtz")
def pack_halves(frame: Frame, low: Elements, high: Elements) -> Elements:
    pair = concatenate([low, high])
    return float_result(frame, converted(HALF, float_operand(frame, 0, pair), np.trunc), pair).poison_where(pair.poison)


def _pack_normalized(signed: bool, frame: Frame, low: Elements, high: Elements) -> Elements:
    """The product may be rounded to a float first, and a tie may go either way."""
    numbers = replace(float_operand(frame, 0, concatenate([low, high])), format=DOUBLE)
    exact = over_corners(DOUBLE, lambda each: np.clip(each, -signed, 1) * (0xFFFF >> signed), numbers)
    nearby = replace(exact, low=exact.low - 2**-8, high=exact.high + 2**-8)
    return saturated(nearby, 16, signed, np.rint)


mixing("llvm.amdgcn.cvt.pknorm.i16")(partial(_pack_normalized, True))
mixing("llvm.amdgcn.cvt.pknorm.u16")(partial(_pack_normalized, False))


def _inserted(word: Elements, part: Elements, index: Elements) -> Elements:
    count = 32 // part.width
    here = np.arange(count, dtype=np.uint64)[:, None] == index.bits % count
    return reinterpret(choose(here, part, reinterpret(word, part.width)), 32).open_where(index.is_open)


@operation("llvm.amdgcn.cvt.pk.u8.f32")
def insert_byte(frame: Frame, value: Elements, index: Elements, word: Elements) -> Elements:
    """The manuals do not say how it rounds."""
    numbers = float_operand(frame, 0, value)
    byte = either(saturated(numbers, 8, False), saturated(numbers, 8, False, np.rint))
    return _inserted(word, byte.poison_where(value.poison), index)


@mixing("llvm.amdgcn.cvt.off.f32.i4")
def sixteenths(frame: Frame, value: Elements) -> Elements:
    return Elements.of_floats(Interval.point(FLOAT, Elements.of(4, value.bits).signed() / 16))


def _small_magnitudes(frame: Frame, kind: str) -> Array:
    """Of each code without its sign. These formats have no infinity, and a NaN in the place of -0."""
    if "fp8-insts" not in frame.run.environment.traits:
        raise Unsupported("8-bit floats on this processor")
    places = _FRACTION_BITS[kind]
    exponent, fraction = np.divmod(np.arange(128), 1 << places)
    return np.asarray(
        np.ldexp(fraction + (exponent > 0) * (1 << places), np.maximum(exponent, 1) - (64 >> places) - places)
    )


def small_floats(frame: Frame, kind: str, codes: Array) -> Array:
    size = _small_magnitudes(frame, kind)[codes % 128]
    return np.where(codes == _SMALL_NAN, np.nan, np.where(codes >= 128, -size, size))


def _widen(kind: str, count: int, frame: Frame, word: Elements, index: Elements) -> Elements:
    codes = reinterpret(word, 8).bits[immediate(index) * count % 4 :][:count]
    return Elements.of_floats(Interval.point(FLOAT, small_floats(frame, kind, codes.astype(np.int64))))


def _narrow(kind: str, frame: Frame, low: Elements, high: Elements, word: Elements, index: Elements) -> Elements:
    """What an overflow gives depends on a mode bit."""
    pair, magnitudes = concatenate([low, high]), _small_magnitudes(frame, kind)
    numbers, midpoints = pair.floats(FLOAT), (magnitudes[:-1] + magnitudes[1:]) / 2
    below, above = (midpoints.searchsorted(numbers.magnitude, side) for side in ("left", "right"))
    codes = np.where(below % 2, above, below)
    result = Elements.of(8, codes + 128 * ((numbers.low < 0) & (codes > 0)))
    result = result.open_where(numbers.is_wide | ~(numbers.magnitude <= magnitudes[-1])).poison_where(pair.poison)
    return _inserted(word, reinterpret(result, 16), index)


for _kind in _FRACTION_BITS:
    mixing(f"llvm.amdgcn.cvt.f32.{_kind}")(partial(_widen, _kind, 1))
    mixing(f"llvm.amdgcn.cvt.pk.f32.{_kind}")(partial(_widen, _kind, 2))
    operation(f"llvm.amdgcn.cvt.pk.{_kind}.f32")(partial(_narrow, _kind))
