"""An mbarrier's 64 bits. PTX keeps them opaque, so the fields are our own.

From the bottom: the arrivals that this phase still lacks, those that each phase expects, the bytes that this phase
still lacks, and its parity.
"""

import numpy as np

from wavecheck.backends.ptx.types import Value

_COUNT, _BYTES = (1 << 20) - 1, (1 << 22) - 1


def initial(expected: Value) -> Value:
    return expected & _COUNT | (expected & _COUNT) << 20


def pending(state: Value) -> Value:
    return (state & _COUNT).astype(np.uint32)


def parity(state: Value) -> Value:
    return (state >> 63).astype(np.uint32)


def updated(state: Value, arrivals: Value, expected_bytes: Value, drops: Value) -> Value:
    """A phase that lacks nothing gives way to the next."""
    lacking, expected = state - arrivals & _COUNT, (state >> 20) - drops & _COUNT
    size = (state >> 40) + expected_bytes & _BYTES
    ends = (lacking == 0) & (size == 0)
    return np.where(ends, expected, lacking) | expected << 20 | size << 40 | (state >> 63 ^ ends) << 63
