"""What the threads of a warp compute together.

Values are unsigned, and broadcast to `[block, warp, lane]`. Each function takes first the mask of the
lanes that take part, and gives a list of results.
"""

from functools import cache, partial

import numpy as np

from wavecheck.backends.ptx.semantics.registry import Compute
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.types import Type, Value
from wavecheck.backends.simt import bits, cross_lane, masks
from wavecheck.backends.simt.memory import expand
from wavecheck.backends.simt.terms import possibly, recording

_LANE = np.arange(WARP_SIZE, dtype=np.uint32).reshape(1, 1, -1)
_ALL = np.uint32(0xFFFF_FFFF)


def _by_lane(value: Value) -> Value:
    return expand(np.asarray(value), np.broadcast(value, _LANE).shape)


def ballot(lanes: Value) -> Value:
    """A bit for each lane, by warp."""
    if recording(lanes):
        return cross_lane.ballot(lanes, WARP_SIZE)
    if not lanes.ndim:
        return _ALL * lanes
    return masks.pack(_by_lane(lanes).reshape(-1, WARP_SIZE)).reshape(*lanes.shape[:2], 1)


def _in_lane(value: Value, lane: Value) -> Value:
    if recording(value, lane):
        return cross_lane.shuffle(value, lane)
    if np.size(lane) <= WARP_SIZE and np.shape(lane)[:2] in ((), (1, 1)):
        return _by_lane(value).take(np.ravel(lane), axis=2) if value.ndim else value
    return np.take_along_axis(_by_lane(value), lane, axis=2)


def peers(values: Value) -> Value:
    """For each lane, a bit for each lane of its warp that has the same value."""
    first = _in_lane(values, 0)
    if first is values or not possibly(values != first):
        return _ALL
    return sum((_in_lane(values, lane) == values) * np.uint32(1 << lane) for lane in range(WARP_SIZE))


def _shuffle(mode: str, here: Value, value: Value, step: Value, limits: Value, undefined: Value) -> list[Value]:
    step, segment = step & 31, limits >> 8 & 31
    first = _LANE & segment
    bound = first | limits & 31 & ~segment
    source = {"up": _LANE - step, "down": _LANE + step, "bfly": _LANE ^ step, "idx": first | step & ~segment}[mode]
    inside = source.view(np.int32) >= bound.view(np.int32) if mode == "up" else source <= bound
    source = np.where(inside, source, _LANE)
    found = _in_lane(value, source)
    return [np.where(here >> source & 1, found, undefined) if possibly(here != _ALL) else found, inside]


def _match_all(here: Value, value: Value) -> list[Value]:
    agree = peers(value) & here == here
    return [here * agree, agree]


@cache
def reduction(combine: Compute, type: Type) -> Compute:
    def compute(here: Value, value: Value) -> list[Value]:
        value, first = value.view(type.dtype), bits.trailing_zeros(here) & WARP_SIZE - 1
        total = _in_lane(value, first)
        for lane in range(1, WARP_SIZE):
            total = np.where((here >> lane & 1 != 0) & (first != lane), combine(total, _in_lane(value, lane)), total)
        return [total]

    return compute


def elect(here: Value) -> list[Value]:
    leader = bits.trailing_zeros(here)
    return [leader, leader == _LANE]


def active_mask(here: Value) -> list[Value]:
    return [here]


def nothing(_: Value) -> list[Value]:
    return []


SHUFFLES: dict[str, Compute] = {mode: partial(_shuffle, mode) for mode in ("up", "down", "bfly", "idx")}
VOTES: dict[str, Compute] = {
    "all": lambda here, votes: [ballot(votes) & here == here],
    "any": lambda here, votes: [ballot(votes) & here != 0],
    "uni": lambda here, votes: [(ballot(votes) & here == here) | (ballot(votes) & here == 0)],
    "ballot": lambda here, votes: [ballot(votes) & here],
}
MATCHES: dict[str, Compute] = {"any": lambda here, value: [peers(value) & here], "all": _match_all}
