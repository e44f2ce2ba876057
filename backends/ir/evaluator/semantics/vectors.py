"""Instructions that only move values: select, freeze, bitcast, and those on vectors and aggregates."""

from dataclasses import replace
from functools import partial
from operator import itemgetter

import numpy as np

from wavecheck.backends.ir.evaluator.formats import FORMATS, format_of
from wavecheck.backends.ir.evaluator.frame import Frame, immediate, operation
from wavecheck.backends.ir.evaluator.semantics.latitude import fast_math, forbidden, loosened
from wavecheck.backends.ir.evaluator.values import (
    Datum,
    Elements,
    choose,
    concatenate,
    each_member,
    either,
    flatten,
    reinterpret,
)
from wavecheck.backends.ir.model import Constant
from wavecheck.backends.ir.types import element_count
from wavecheck.backends.simt.sparse import Array

_TRIED_PAST_THE_END = 4  # elements


def selected(condition: Elements, if_true: Elements, if_false: Elements) -> Elements:
    result = choose(condition.bits != 0, if_true, if_false)
    if condition.is_open.any():
        result = choose(condition.is_open, either(if_true, if_false), result)
    return result.poison_where(condition.poison)


def _any_nan(frame: Frame, index: int, value: Datum) -> Datum:
    """`x < 0 ? NaN : sqrt(x)` is folded to the root, so a NaN constant stands for them all."""
    operand = frame.instruction.operands[index]
    if isinstance(value, Elements) and isinstance(operand, Constant) and operand.type.scalar in FORMATS:
        numbers = value.floats(FORMATS[operand.type.scalar])
        return choose(numbers.nan & ~value.is_open, Elements.of_floats(numbers), value) if numbers.nan.any() else value
    return value


@operation("select")
def select(frame: Frame, condition: Elements, if_true: Datum, if_false: Datum) -> Datum:
    choices = _any_nan(frame, 1, if_true), _any_nan(frame, 2, if_false)
    result = loosened(frame, each_member(partial(selected, condition), *choices))
    if isinstance(result, Elements) and frame.instruction.type.scalar in FORMATS and fast_math(frame):
        # LLVM takes `nnan` and `ninf` to speak for the operand that is not chosen too.
        operands = (each.floats(format_of(frame.instruction.type)) for each in flatten(choices))
        return result.poison_where(forbidden(frame, *operands))
    return result


@operation("freeze")
def freeze(frame: Frame, value: Datum) -> Datum:
    return each_member(lambda part: replace(part, poison=None), value)


@operation("bitcast")
def bitcast(frame: Frame, value: Elements) -> Elements:
    return reinterpret(value, frame.width)


def _out_of_range(vector: Elements, index: Elements) -> Array:
    return np.asarray(index.bits | index.open_bits >= len(vector.bits))


@operation("extractelement")
def extract_element(frame: Frame, vector: Elements, index: Elements) -> Elements:
    position = np.minimum(index.bits, len(vector.bits) - 1).astype(np.intp)
    result = vector.rearranged(lambda part: np.take_along_axis(part, position, axis=0))
    return result.poison_where(_out_of_range(vector, index) | index.is_open)


@operation("insertelement")
def insert_element(frame: Frame, vector: Elements, element: Elements, index: Elements) -> Elements:
    if not isinstance(frame.instruction.operands[2], Constant):
        # By the IR any such index gives only poison, but GPU back ends index registers with no bound.
        is_far = index.bits | index.open_bits >= len(vector.bits) + _TRIED_PAST_THE_END
        frame.stop_where(is_far, "insertelement with a variable index far out of range")
    here = np.arange(len(vector.bits), dtype=np.uint64)[:, None] == index.bits
    return choose(here, element, vector).poison_where(_out_of_range(vector, index) | index.is_open)


@operation("shufflevector")
def shuffle(frame: Frame, first: Elements, second: Elements) -> Elements:
    mask = np.array(frame.instruction.indices)
    return concatenate([first, second]).rearranged(lambda part: part[mask]).poison_where(mask[:, None] < 0)


@operation("llvm.vector.reverse")
def reverse(frame: Frame, vector: Elements) -> Elements:
    return vector.rearranged(lambda part: part[::-1])


@operation("llvm.stepvector")
def steps(frame: Frame) -> Elements:
    return Elements.of(frame.width, np.arange(element_count(frame.instruction.type))[:, None])


@operation("llvm.vector.extract")
def extract_run(frame: Frame, vector: Elements, start: Elements) -> Elements:
    return vector.rearranged(lambda part: part[immediate(start) :][: element_count(frame.instruction.type)])


@operation("llvm.vector.insert")
def insert_run(frame: Frame, vector: Elements, run: Elements, start: Elements) -> Elements:
    order, count = np.arange(len(vector.bits)), len(run.bits)
    order[immediate(start) :][:count] = len(order) + np.arange(count)
    return concatenate([vector, run]).rearranged(lambda part: part[order])


@operation(*(f"llvm.vector.interleave{factor}" for factor in range(2, 9)))
def interleave(frame: Frame, *vectors: Elements) -> Elements:
    order = np.arange(element_count(frame.instruction.type)).reshape(len(vectors), -1).T.ravel()
    return concatenate(vectors).rearranged(lambda part: part[order])


def _deinterleave(factor: int, frame: Frame, vector: Elements) -> Datum:
    return tuple(vector.rearranged(itemgetter(slice(start, None, factor))) for start in range(factor))


for _factor in range(2, 9):
    operation(f"llvm.vector.deinterleave{_factor}")(partial(_deinterleave, _factor))


@operation("extractvalue")
def extract_member(frame: Frame, aggregate: Datum) -> Datum:
    for index in frame.instruction.indices:
        assert isinstance(aggregate, tuple)
        aggregate = aggregate[index]
    return aggregate


@operation("insertvalue")
def insert_member(frame: Frame, aggregate: Datum, member: Datum) -> Datum:
    def inserted(whole: Datum, path: tuple[int, ...]) -> Datum:
        if not path:
            return member
        assert isinstance(whole, tuple)
        return (*whole[: path[0]], inserted(whole[path[0]], path[1:]), *whole[path[0] + 1 :])

    return inserted(aggregate, frame.instruction.indices)
