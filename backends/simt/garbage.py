"""Seeded noise for registers and memory that nothing has written, so that reliance on them shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np

from wavecheck.backends.simt.masks import Array

_SPREAD = 4093  # how many different starts there are in the pool; a prime
_LARGEST_POOL = 1 << 17


class Seed(int):
    """One that tells whether a run has drawn on it. If not, no other seed could change the result."""

    is_used = False


def note_use(seed: int) -> None:
    if isinstance(seed, Seed):
        seed.is_used = True


@contextmanager
def unnoticed(seed: int) -> Iterator[None]:
    """For one who draws on it ahead, and will tell if that comes to be used."""
    was_used = getattr(seed, "is_used", False)
    yield
    if isinstance(seed, Seed):
        seed.is_used = was_used


@lru_cache(maxsize=16)
def _pool(seed: int, size: int) -> Array:
    words = np.arange(1, size + _SPREAD + 1, dtype=np.uint32)
    words += np.uint32(seed * 0x632BE5AB % 2**32)
    for factor in (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35):
        words *= np.uint32(factor)
        words ^= words >> 15
    words.flags.writeable = False
    return words


def garbage(seed: int, name: int, count: int) -> Array:
    """`count` uint32 words, not to be written to. Each `name` (a register's number, say) gets different ones."""
    note_use(seed)
    size = min(1 << max(count - 1, 0).bit_length(), _LARGEST_POOL)
    start = name * 67 % _SPREAD
    words = _pool(seed, size)[start : start + min(count, size)]
    return words if count <= size else np.resize(words, count)


def garbage_bytes(seed: int, name: int, count: int) -> Array:
    """`count` bytes of the caller's own."""
    return np.require(garbage(seed, name, -(-count // 4)), requirements="W").view(np.uint8)[:count]
