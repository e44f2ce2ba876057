"""Sets and rows of NumPy arrays.

NumPy is slow to work along a short last axis, to take a remainder, and in `unique` and `isin`. On the arrays of
a batch of trials, these are several times quicker.
"""

from functools import reduce
from operator import add, or_

import numpy as np

from wavecheck.backends.simt.masks import Array

_SPREAD = np.uint64(0x9E3779B97F4A7C15)
_SMALLEST_TABLE = 1 << 13


def run_starts(values: Array) -> Array:
    """Where each run of equal values begins."""
    differs = np.empty(len(values), bool)
    differs[:1] = True
    np.not_equal(values[1:], values[:-1], out=differs[1:])
    return differs.nonzero()[0]


def run_numbers(starts: Array, length: int) -> Array:
    """For each of so many values, the number of its run."""
    lengths = -starts
    lengths[:-1] += starts[1:]
    lengths[-1:] += length
    return np.arange(len(starts)).repeat(lengths)


def distinct(values: Array) -> Array:
    """In ascending order."""
    ordered = np.sort(values, axis=None)
    return np.asarray(ordered[run_starts(ordered)])


def remainder(values: Array, divisor: int) -> Array:
    return np.asarray(values - values // divisor * divisor)


def any_in_rows(flags: Array) -> Array:
    """As `flags.any(axis=1)`."""
    columns = _wide_columns(flags)
    return np.asarray(reduce(or_, columns) != 0 if columns else flags.any(axis=1))


def count_in_rows(flags: Array) -> Array:
    """As `flags.sum(axis=1)`."""
    columns = _wide_columns(flags)
    return np.asarray(reduce(add, map(np.bitwise_count, columns)) if columns else flags.sum(axis=1), np.intp)


def _wide_columns(flags: Array) -> list[Array]:
    """Up to eight booleans of each row as one integer. There are none where the rows are long enough for NumPy."""
    count = flags.shape[1]
    width = min(count & -count, 8)
    return list(np.ascontiguousarray(flags).view(f"u{width}").T) if 0 < count <= 8 * width else []


def is_among(values: Array, ordered: Array) -> Array:
    """As `np.isin`, for 1-D arrays of integers, of which the second ascends. It is quickest if all are found."""

    def are_found(some: Array) -> Array:
        return np.asarray(ordered.take(ordered.searchsorted(some), mode="clip") == some)

    if not ordered.size:
        return np.zeros(len(values), bool)
    return np.ones(len(values), bool) if are_found(distinct(values)).all() else are_found(values)


class Numbering:
    """Gives each different 64-bit key a number, from 0 up. It is a hash table with open addressing."""

    def __init__(self) -> None:
        self.count = 0
        self._keys: Array = np.empty(1, np.uint64)  # by entry, which is one more than a number
        self._table: Array = np.empty(0, np.int32)  # entries, and 0 for a free place

    def of(self, keys: Array) -> tuple[Array, Array]:
        """The number of each key, and for each number that is new, in order, the index of a key that has it."""
        first = self.count + 1
        if first + len(keys) > len(self._keys):
            self._grow(first + len(keys))
        self._keys[first : first + len(keys)] = keys
        own = np.arange(first, first + len(keys))
        places = self._enter(own)
        entries = self._table.take(places)
        new = (entries == own).nonzero()[0]
        self.count += len(new)
        if 0 < len(new) < len(keys):  # close the gaps
            self._keys[first : self.count + 1] = keys[new]
            self._table[places[new]] = own[: len(new)]
            entries = self._table.take(places)
        return np.subtract(entries, 1, dtype=np.intp), new

    def _enter(self, entries: Array) -> Array:
        """The place of each entry's key. An entry takes a free one, unless another with its key has a place."""
        table, keys = self._table, self._keys[entries]
        hashes = keys * _SPREAD
        hashes ^= hashes >> 32
        hashes *= _SPREAD
        places: Array = (hashes >> 65 - len(table).bit_length()).view(np.intp)
        tried, seeking, step = places, np.arange(len(entries)), 0
        while True:
            found = table.take(tried)
            table[tried] = np.where(found, found, entries)
            others = (self._keys.take(table.take(tried)) != keys).nonzero()[0]
            if not others.size:
                return places
            seeking, entries, keys, step = seeking[others], entries[others], keys[others], step + 1
            tried = places[seeking] = (tried[others] + step) & (len(table) - 1)

    def _grow(self, room: int) -> None:
        room, keys = 2 << room.bit_length(), self._keys[: self.count + 1]
        self._keys, self._table = np.empty(room, np.uint64), np.zeros(max(2 * room, _SMALLEST_TABLE), np.int32)
        self._keys[: len(keys)] = keys
        if self.count:
            self._enter(np.arange(1, self.count + 1))
