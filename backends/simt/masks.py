"""Lane masks, as booleans `[wave, lane]` and as one integer a wave."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")  # of each byte
_WORDS = np.negative(_BITS.astype(np.uint32))


def pack(lanes: Array) -> Array:
    """Booleans `[wave, 32 or 64]` as uint32 or uint64 `[wave, 1]`; lane 0 is bit 0."""
    packed = np.packbits(lanes, bitorder="little")
    return packed.view(np.uint64 if lanes.shape[1] == 64 else np.uint32).reshape(-1, 1)


def unpack(masks: Array) -> Array:
    """The inverse of `pack`."""
    lanes = np.unpackbits(masks.ravel().view(np.uint8), bitorder="little")
    return lanes.view(np.bool_).reshape(len(masks), -1)


def unpack_words(masks: Array) -> Array:
    """As `widen(unpack(masks))`, in one pass."""
    return _WORDS.take(masks.ravel().view(np.uint8), axis=0, mode="wrap").reshape(len(masks), -1)


def collapse(values: Array) -> Array:
    """One row in place of many that are equal. Whatever is computed from it then costs the same for any number."""
    data = values.tobytes()
    return values[:1] if len(values) > 1 and data.startswith(data[len(data) // len(values) :]) else values


def widen(lanes: Array, dtype: type[np.integer[Any]] = np.uint32) -> Array:
    """Booleans as all-ones and all-zeros words, for `blend`."""
    words: Array = np.negative(lanes.view(np.int8)).astype(dtype)
    return words


def blend(words: Array, new: Array, old: Array) -> Array:
    """`new` where `words` is all ones, else `old`. Unlike `np.where`, it has no branch to mispredict."""
    blended: Array = (new ^ old) & words
    blended ^= old
    return blended


def to_integer(flags: Array) -> int:
    """Any number of booleans as the bits of a Python integer."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def from_integer(bits: int, count: int) -> Array:
    packed = np.frombuffer(bits.to_bytes(-(-count // 8), "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little").view(np.bool_)
