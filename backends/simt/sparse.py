"""A memory with no edges, for many trials at once.

Bytes that nobody wrote are a seeded function of the trial and the address. Any pointer is
therefore good, and two engines that start from the same `Contents` see the same bytes.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from wavecheck.backends.errors import Unsupported

Array = NDArray[Any]

LINE = 16  # bytes that come into being together
MAX_LINES = 1 << 21
_LINE_SHIFT = np.uint64(4)
_IN_LINE = np.arange(LINE, dtype=np.uint64)
_WORDS_IN_LINE = np.array([0, 0x6A09E667F3BCC909], np.uint64)


class OutOfRoom(Unsupported):
    """Fewer trials might fit."""


def scramble(words: Array) -> Array:
    """A bijection of 64-bit words in which every input bit moves every output bit."""
    words = (words ^ (words >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ (words >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    scrambled: Array = words ^ (words >> np.uint64(32))
    return scrambled


@dataclass
class Contents:
    """What a memory holds before anything writes to it.

    With `palettes` (uint64 `[row, choice]`), each aligned 8-byte word of trial `w` is drawn from
    row `w % rows`, which aims loads at edge values. Without, it is noise.
    """

    seed: int
    palettes: Array | None = None
    presets: list[tuple[int, Array]] = field(default_factory=list)

    def preset(self, address: int, data: bytes | Array) -> None:
        """Fix the bytes at an address: the same in all trials, or uint8 `[trial, byte]`."""
        rows = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else data
        if rows.size:
            self.presets.append((address, np.atleast_2d(rows)))

    def copy(self) -> "Contents":
        return Contents(self.seed, self.palettes, list(self.presets))

    def drawn(self, trial_ids: Array, keys: Array, size: int) -> Array:
        """uint8 `[key, size]`: bytes of the same kind as the memory's, which depend on a key and not on an address."""
        words = self._words(trial_ids, scramble(keys), np.arange(-(-size // 8), dtype=np.uint64))
        return words.view(np.uint8)[:, :size]

    def _words(self, trial_ids: Array, starts: Array, steps: Array) -> Array:
        salts = scramble(trial_ids.astype(np.uint64) + np.uint64((self.seed << 24) % 2**64 + 1))
        words = scramble((starts + salts)[:, None] + steps)
        if self.palettes is not None:
            rows, choices = self.palettes.shape
            words = self.palettes[(trial_ids % rows)[:, None], (words % np.uint64(choices)).astype(np.intp)]
        return words

    def lines(self, trial_ids: Array, addresses: Array) -> Array:
        """uint8 `[line, LINE]` for line-aligned addresses."""
        data: Array = self._words(trial_ids, addresses, _WORDS_IN_LINE).view(np.uint8)
        for start, fixed in self.presets:
            size = fixed.shape[1]
            near = np.flatnonzero(addresses - np.uint64((start - LINE + 1) % 2**64) < size + LINE - 1)
            if near.size:
                offsets = addresses[near, None] + _IN_LINE - np.uint64(start)
                values = fixed[(trial_ids[near] % len(fixed))[:, None], np.minimum(offsets, size - 1).astype(np.intp)]
                data[near] = np.where(offsets < size, values, data[near])
        return data


class SparseMemory:
    """One address space of all trials. `trial_ids` and `addresses` are 1-D arrays, one entry an access.

    `locate` turns accesses into indices of `data`. A user may keep more about each byte (poison, the
    last writer) in a `plane`, which the same indices address. Any `locate` may move `data` and the
    planes, so fetch them after it.
    """

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.data: Array = np.empty(0, np.uint8)
        self._planes: dict[str, tuple[Array, int]] = {}
        self._count = 0
        self._keys: Array = np.empty(0, np.uint64)  # sorted
        self._slots: Array = np.empty(0, np.intp)  # of each key
        self._trial_ids: Array = np.empty(0, np.intp)  # of each slot
        self._addresses: Array = np.empty(0, np.uint64)  # of each slot

    def plane(self, name: str, dtype: DTypeLike = np.bool_, fill: int = 0) -> Array:
        """An array beside `data`, made on first use. `read` sets the one called `read`, and `write` `written`."""
        if name not in self._planes:
            self._planes[name] = (np.full(len(self.data), fill, dtype), fill)
        return self._planes[name][0]

    def locate(self, trial_ids: Array, addresses: Array, size: int) -> Array:
        """Indices `[access, size]` of the bytes at the addresses, which need no alignment."""
        addresses = addresses.astype(np.uint64, copy=False)
        within = (addresses & np.uint64(LINE - 1)).astype(np.intp)
        starts = addresses & ~np.uint64(LINE - 1)
        span = (int(within.max(initial=0)) + size + LINE - 1) // LINE
        if span <= 1:
            first: Array = self._find(trial_ids, starts) * LINE + within
            return first[:, None] + np.arange(size)
        starts = starts[:, None] + np.arange(span, dtype=np.uint64) * np.uint64(LINE)
        slots = self._find(np.repeat(trial_ids, span), starts.ravel())
        offsets = (np.arange(len(within)) * (span * LINE) + within)[:, None] + np.arange(size)
        indices: Array = slots[offsets >> 4] * LINE + (offsets & (LINE - 1))
        return indices

    def read(self, trial_ids: Array, addresses: Array, size: int) -> Array:
        """uint8 `[access, size]`."""
        indices = self.locate(trial_ids, addresses, size)
        self.plane("read")[indices] = True
        data: Array = self.data[indices]
        return data

    def write(self, trial_ids: Array, addresses: Array, data: Array) -> Array:
        """Store uint8 `[access, size]`; of accesses that overlap, the last wins. Returns their indices."""
        indices = self.locate(trial_ids, addresses, data.shape[1])
        self.data[indices] = data
        self.plane("written")[indices] = True
        return indices

    def written(self) -> Array:
        """Indices of all bytes that were written."""
        return np.flatnonzero(self.plane("written"))

    def places(self, indices: Array) -> tuple[Array, Array]:
        """The trials and addresses of the bytes at some indices."""
        slots = indices >> 4
        return self._trial_ids[slots], self._addresses[slots] + (indices & (LINE - 1)).astype(np.uint64)

    def lines(self) -> tuple[Array, Array]:
        """The trial and address of each line so far; line `n` is `data[n * LINE:][:LINE]`."""
        return self._trial_ids[: self._count], self._addresses[: self._count]

    def _find(self, trial_ids: Array, starts: Array) -> Array:
        # Trials start at scattered points of one ring, so two lines share a key only by a 2^-64 chance.
        keys = (starts >> _LINE_SHIFT) + trial_ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        if self._count:
            ranks = self._keys.searchsorted(keys)
            missing = np.flatnonzero(self._keys.take(ranks, mode="clip") != keys)
        else:
            ranks = missing = np.arange(len(keys))
        if missing.size:
            new_keys, first = np.unique(keys[missing], return_index=True)
            self._add(new_keys, trial_ids[missing[first]], starts[missing[first]])
            ranks = self._keys.searchsorted(keys)
        slots: Array = self._slots[ranks]
        return slots

    def _add(self, keys: Array, trial_ids: Array, starts: Array) -> None:
        old, new = self._count, self._count + len(keys)
        if new > len(self._trial_ids):
            self._grow(new)
        self._trial_ids[old:new], self._addresses[old:new] = trial_ids, starts
        self.data[old * LINE : new * LINE] = self.contents.lines(trial_ids, starts).ravel()
        merged = np.concatenate([self._keys, keys])
        order = merged.argsort(kind="stable")  # two sorted runs, so this is a linear merge
        self._keys, self._slots = merged[order], np.concatenate([self._slots, np.arange(old, new)])[order]
        self._count = new

    def _grow(self, needed: int) -> None:
        if needed > MAX_LINES:
            raise OutOfRoom(f"the trials touch more than {MAX_LINES * LINE >> 20} MiB of memory")
        lines = min(max(2 * needed, 256), MAX_LINES)

        def grown(array: Array, length: int, fill: int = 0) -> Array:
            return np.concatenate([array, np.full(length - len(array), fill, array.dtype)])

        self._trial_ids, self._addresses = grown(self._trial_ids, lines), grown(self._addresses, lines)
        self.data = grown(self.data, lines * LINE)
        self._planes = {name: (grown(plane, lines * LINE, fill), fill) for name, (plane, fill) in self._planes.items()}
