"""The primitives in which lanes meet. An array is `[wave, lane]`, or broadcasts to that."""

from functools import cache, lru_cache

import numpy as np

from wavecheck.backends.simt import masks
from wavecheck.backends.simt.memory import UNSIGNED, expand
from wavecheck.backends.simt.terms import Primitive, Term, Value, as_term, cast, recording

_BITWISE = {
    Primitive.AND: np.bitwise_and,
    Primitive.OR: np.bitwise_or,
    Primitive.XOR: np.bitwise_xor,
    Primitive.NOT: np.invert,
}


@cache
def lane_numbers(wave_size: int) -> Value:
    return np.arange(wave_size, dtype=np.uint32)[None, :]


def ballot(conditions: Value, wave_size: int) -> Value:
    if type(conditions) is Term:
        return Term(Primitive.BALLOT, UNSIGNED[wave_size // 8], conditions, varies=False)
    return masks.pack(expand(conditions, (len(conditions), wave_size)))


def lane_bit(mask: Value) -> Value:
    """The inverse of `ballot`. It sees through logic on masks, so that lanes which do not meet stay apart."""
    if type(mask) is not Term:
        return masks.unpack(mask)
    found: dict[Term, Value] = {}

    def bit_of(term: Term) -> Value:
        if term.primitive is Primitive.BALLOT:
            return term.operands[0]
        if term.primitive is Primitive.CONSTANT:
            return as_term(masks.unpack(np.array([[term.parameter]])))
        if term.primitive not in _BITWISE:
            return Term(Primitive.LANE_BIT, np.bool_, term, varies=True)
        if term not in found:
            found[term] = _BITWISE[term.primitive](*map(bit_of, term.operands))
        return found[term]

    return bit_of(mask)


def shuffle(values: Value, lanes: Value) -> Value:
    """`values[wave, lanes[wave, n]]`."""
    if recording(values, lanes):
        source, lanes = as_term(values), cast(lanes, np.uint32)
        return Term(Primitive.SHUFFLE, source.dtype, source, lanes, varies=lanes.varies) if source.varies else source
    if values.shape[1] == 1:
        return values
    if lanes.size == 1:
        return values[:, lanes.item(), None]
    if len(lanes) == 1:
        return values.take(lanes.ravel(), axis=1)
    if len(values) == 1:
        return values.take(lanes)
    return values.take(lanes + _row_starts(values.shape))


def read_lane(values: Value, lane: Value) -> Value:
    """As `shuffle`, for one lane of each wave. The result is often the same in all waves."""
    return shuffle(values, lane) if recording(values, lane) else masks.collapse(shuffle(values, lane))


def scatter(values: Value, lanes: Value, active: Value, wave_size: int) -> Value:
    """Each active lane sends its value to the one that it names. The highest sender wins, and with none it is 0."""
    if recording(values, lanes, active):
        received: Value = np.uint32(0)
        for sender in lane_numbers(wave_size).reshape(-1, 1, 1):
            sends = shuffle(active, sender) & (shuffle(lanes, sender) == lane_numbers(wave_size))
            received = np.where(sends, shuffle(values, sender), received)
        return received
    values, lanes, active = np.broadcast_arrays(values, lanes, active)
    result = np.zeros(values.shape, values.dtype)
    result.ravel()[(lanes + _row_starts(values.shape))[active]] = values[active]
    return result


@lru_cache(maxsize=8)
def _row_starts(shape: tuple[int, int]) -> Value:
    return np.arange(shape[0])[:, None] * shape[1]


def first_lane(mask: Value) -> Value:
    """The number of the lowest lane in a mask, or 0 if it has none."""
    return np.bitwise_count(~mask & mask - 1) & 8 * mask.itemsize - 1
