"""Runs a record on NumPy arrays. It is the reference for each primitive, and the model for other engines."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from wavecheck.backends.simt import bits, cross_lane, floats
from wavecheck.backends.simt.floats import Rounding
from wavecheck.backends.simt.terms import Primitive, Term, Value, as_term, interpret

# Those that need nothing but their operands.
_PLAIN: dict[Primitive, Callable[..., Value]] = {
    Primitive.SELECT: np.where,
    Primitive.EQUAL: operator.eq,
    Primitive.LESS: operator.lt,
    Primitive.AND: operator.and_,
    Primitive.OR: operator.or_,
    Primitive.XOR: operator.xor,
    Primitive.NOT: operator.invert,
    Primitive.ADD: operator.add,
    Primitive.SUBTRACT: operator.sub,
    Primitive.MULTIPLY: operator.mul,
    Primitive.DIVIDE: operator.floordiv,
    Primitive.SHIFT_LEFT: operator.lshift,
    Primitive.SHIFT_RIGHT: operator.rshift,
    Primitive.FLOAT_ADD: operator.add,
    Primitive.FLOAT_SUBTRACT: operator.sub,
    Primitive.FLOAT_MULTIPLY: operator.mul,
    Primitive.LANE_BIT: cross_lane.lane_bit,
    Primitive.SHUFFLE: cross_lane.shuffle,
}
_WITH_TERM: dict[Primitive, Callable[..., Value]] = {
    Primitive.CONSTANT: lambda term: np.array([[term.parameter]]),
    Primitive.BITCAST: lambda term, a: a.view(term.dtype),
    Primitive.LOOKUP: lambda term, index: term.parameter.take(index),
    Primitive.RESIZE: lambda term, a: a.astype(term.dtype),
    Primitive.POPULATION: lambda term, a: bits.population(a).astype(term.dtype),
    Primitive.LEADING_ZEROS: lambda term, a: bits.leading_zeros(a).astype(term.dtype),
    Primitive.FLOAT_DIVIDE: lambda term, a, b: floats.divide(a, b, Rounding(term.parameter)),
    Primitive.SQUARE_ROOT: lambda term, a: floats.square_root(a, Rounding(term.parameter)),
    Primitive.FMA: lambda term, a, b, c, *scale: floats.fma(a, b, c, Rounding(term.parameter), *scale),
    Primitive.SCALE: lambda term, a, exponent: floats.scale_by_power_of_two(a, exponent, Rounding(term.parameter)),
    Primitive.CONVERT: lambda term, a: floats.convert(a, term.dtype, Rounding(term.parameter)),
    Primitive.ROUND: lambda term, a: floats.quieted(floats.round_to_integral(a, Rounding(term.parameter))),
    Primitive.TO_INTEGER: lambda term, a: floats.to_integer(a, term.dtype),
    Primitive.ELEMENTARY: lambda term, a: getattr(np, term.parameter)(a),
    Primitive.BALLOT: lambda term, a: cross_lane.ballot(a, 8 * term.itemsize),
}


class Replay:
    """Values are `[wave, lane]`, or broadcast to that. `inputs` has those of INPUT and LOADED terms, by parameter."""

    def __init__(self, inputs: Callable[[Any], Value], wave_size: int) -> None:
        self._inputs, self._wave_size = inputs, wave_size
        self._values: dict[Term, Value] = {}

    def __call__(self, value: Value) -> Value:
        with np.errstate(all="ignore"):
            return interpret(as_term(value), self._apply, self._values)

    def _apply(self, term: Term, *operands: Value) -> Value:
        if term.primitive in (Primitive.INPUT, Primitive.LOADED):
            return self._inputs(term.parameter)
        if term.primitive is Primitive.LANE:
            return cross_lane.lane_numbers(self._wave_size)
        if term.primitive in _PLAIN:
            return _PLAIN[term.primitive](*operands)
        return _WITH_TERM[term.primitive](term, *operands)
