"""What the threads of a warp compute together.

Values are unsigned, and broadcast to `[block, warp, lane]`. Each function takes first the mask of the
lanes that take part, and gives a list of results.
"""

from functools import cache, partial

import numpy as np

from wavecheck.backends.ptx.semantics.bitwise import count_ones
from wavecheck.backends.ptx.semantics.registry import Compute
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.types import Type, Value
from wavecheck.backends.simt import masks
from wavecheck.backends.simt.memory import expand

_LANE = np.arange(WARP_SIZE, dtype=np.uint32).reshape(1, 1, -1)
_ALL = np.uint32(0xFFFF_FFFF)


def _by_lane(value: Value) -> Value:
    return expand(np.asarray(value), np.broadcast(value, _LANE).shape)


def ballot(lanes: Value) -> Value:
    """A bit for each lane, by warp."""
    if not lanes.ndim:
        return _ALL * lanes
    return masks.pack(_by_lane(lanes).reshape(-1, WARP_SIZE)).reshape(*lanes.shape[:2], 1)


def peers(values: Value) -> Value:
    """For each lane, a bit for each lane of its warp that has the same value."""
    if not values.ndim or (values == values[..., :1]).all():
        return _ALL
    return np.packbits(values[..., None] == values[:, :, None], axis=3, bitorder="little").view(np.uint32)[..., 0]


def _shuffle(mode: str, here: Value, value: Value, step: Value, limits: Value, undefined: Value) -> list[Value]:
    step, segment = step & 31, limits >> 8 & 31
    first = _LANE & segment
    bound = first | limits & 31 & ~segment
    source = {"up": _LANE - step, "down": _LANE + step, "bfly": _LANE ^ step, "idx": first | step & ~segment}[mode]
    inside = source.view(np.int32) >= bound.view(np.int32) if mode == "up" else source <= bound
    source, value = np.where(inside, source, _LANE), _by_lane(value)
    found = (
        value.take(source.ravel(), axis=2) if source.size == WARP_SIZE else np.take_along_axis(value, source, axis=2)
    )
    return [found if (here == _ALL).all() else np.where(here >> source & 1, found, undefined), inside]


def _match_all(here: Value, value: Value) -> list[Value]:
    agree = peers(value) & here == here
    return [here * agree, agree]


@cache
def reduction(name: str, type: Type) -> Compute:
    combine, limits = REDUCTIONS[name], np.iinfo(type.dtype)
    identity = {"min": limits.max, "max": limits.min, "and": limits.max}.get(name, 0)

    def compute(here: Value, value: Value) -> list[Value]:
        takes_part = np.atleast_3d(here)[..., None] >> _LANE & 1
        terms = np.where(takes_part, _by_lane(value).view(type.dtype)[:, :, None], identity)
        return [combine.reduce(terms, axis=3, dtype=type.dtype)]

    return compute


def elect(here: Value) -> list[Value]:
    leader = count_ones(~here & here - 1)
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
REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
