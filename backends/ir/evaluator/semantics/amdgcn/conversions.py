"""Conversions that pack their results."""

from dataclasses import replace
from functools import partial

import numpy as np

from wavecheck.backends.ir.evaluator.formats import DOUBLE, FLOAT, HALF
from wavecheck.backends.ir.evaluator.frame import Frame, mixing, operation
from wavecheck.backends.ir.evaluator.intervals import Interval, over_corners
from wavecheck.backends.ir.evaluator.semantics.conversions import converted, saturated
from wavecheck.backends.ir.evaluator.semantics.latitude import float_operand, float_result
from wavecheck.backends.ir.evaluator.values import Elements, choose, concatenate, either, reinterpret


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


def inserted(word: Elements, part: Elements, index: Elements) -> Elements:
    count = 32 // part.width
    here = np.arange(count, dtype=np.uint64)[:, None] == index.bits % count
    return reinterpret(choose(here, part, reinterpret(word, part.width)), 32).open_where(index.is_open)


@operation("llvm.amdgcn.cvt.pk.u8.f32")
def insert_byte(frame: Frame, value: Elements, index: Elements, word: Elements) -> Elements:
    """The manuals do not say how it rounds."""
    numbers = float_operand(frame, 0, value)
    byte = either(saturated(numbers, 8, False), saturated(numbers, 8, False, np.rint))
    return inserted(word, byte.poison_where(value.poison), index)


@mixing("llvm.amdgcn.cvt.off.f32.i4")
def sixteenths(frame: Frame, value: Elements) -> Elements:
    return Elements.of_floats(Interval.point(FLOAT, Elements.of(4, value.bits).signed() / 16))
