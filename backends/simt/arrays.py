"""Sets and rows of NumPy arrays.

NumPy is slow to work along a short last axis, to take a remainder, and in `unique` and `isin`. On the arrays of
a batch of trials, these take a tenth of its time or less.
"""

import numpy as np

from wavecheck.backends.simt.masks import Array

_SPREAD, _OFFSET = np.uint64(0x9E3779B97F4A7C15), np.uint64(0x6A09E667F3BCC909)
_SMALLEST_TABLE = 1 << 11


def run_starts(values: Array) -> Array:
    """Where each run of equal values begins."""
    differs = np.empty(len(values), bool)
    differs[:1] = True
    np.not_equal(values[1:], values[:-1], out=differs[1:])
    return differs.nonzero()[0]


def run_numbers(starts: Array, length: int) -> Array:
    """For each of so many values, the number of its run."""
    return np.arange(len(starts)).repeat(np.append(starts[1:], length) - starts)


def distinct(values: Array) -> Array:
    """In ascending order."""
    ordered = np.sort(values, axis=None)
    return np.asarray(ordered[run_starts(ordered)])


def remainder(values: Array, divisor: int) -> Array:
    return np.asarray(values - values // divisor * divisor)


def any_in_rows(flags: Array) -> Array:
    """As `flags.any(axis=1)`."""
    count = flags.shape[1]
    width = min(count & -count, 8)
    if not 0 < count <= 8 * width:
        return np.asarray(flags.any(axis=1))
    first, *others = np.ascontiguousarray(flags).view(f"u{width}").T
    for column in others:
        first = first | column
    return np.asarray(first != 0)


def is_among(values: Array, others: Array) -> Array:
    """As `np.isin`, for 1-D arrays of integers."""
    numbering = Numbering()
    known = len(numbering.of(others)[1])
    return np.asarray(numbering.of(values)[0] < known)


class Numbering:
    """Gives each different 64-bit key a number, from 0 up. It is a hash table with open addressing."""

    def __init__(self) -> None:
        self.count = 0
        self._hashes: Array = np.empty(0, np.uint64)  # 0 marks a free place. One key in 2^64 has that hash.
        self._numbers: Array = np.empty(0, np.intp)

    def of(self, keys: Array) -> tuple[Array, Array]:
        """The number of each key, and for each number that is new, in order, the index of a key that has it."""
        if 2 * (self.count + len(keys)) >= len(self._hashes):
            self._grow(4 * (self.count + len(keys)))
        places = self._places(keys.astype(np.uint64, copy=False) * _SPREAD + _OFFSET)
        numbers = self._numbers[places]
        new = (numbers < 0).nonzero()[0]
        if new.size:
            their_places = places[new]
            self._numbers[their_places] = new
            new = new[self._numbers[their_places] == new]  # one of each set of equal keys
            self._numbers[places[new]] = np.arange(self.count, self.count + len(new))
            self.count += len(new)
            numbers = self._numbers[places]
        return numbers, new

    def _places(self, hashes: Array) -> Array:
        """Those that have none are given one."""
        table = self._hashes
        mixed = (hashes ^ hashes >> np.uint64(32)) * _SPREAD
        places: Array = (mixed >> np.uint64(65 - len(table).bit_length())).view(np.intp)
        seeking, step = (table[places] != hashes).nonzero()[0], 0
        while seeking.size:
            tried = places[seeking] = (places[seeking] + step) & (len(table) - 1)
            wanted, found = hashes[seeking], table[tried]
            table[tried] = found + wanted * (found == 0)
            seeking, step = seeking[table[tried] != wanted], step + 1
        return places

    def _grow(self, room: int) -> None:
        taken = self._hashes.nonzero()[0]
        hashes, numbers = self._hashes[taken], self._numbers[taken]
        size = max(1 << room.bit_length(), _SMALLEST_TABLE)
        self._hashes, self._numbers = np.zeros(size, np.uint64), np.full(size, -1)
        if taken.size:
            self._numbers[self._places(hashes)] = numbers
