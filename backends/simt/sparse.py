"""A memory with no edges, for many trials at once.

Bytes that nobody wrote are a seeded function of the trial and the address. Any pointer is
therefore good, and two engines that start from the same `Contents` see the same bytes.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from wavecheck.backends.errors import Unsupported
from wavecheck.backends.simt.arrays import Numbering, any_in_rows, remainder, run_numbers, run_starts

Array = NDArray[Any]

LINE = 16  # bytes that come into being together
MAX_LINES = 1 << 21
# Trials start at scattered points of one ring, so places in two of them share a key only by a 2^-64 chance.
TRIALS_APART = np.uint64(0x9E3779B97F4A7C15)
_LINE_SHIFT = np.uint64(4)
_WORDS_IN_LINE = np.array([0, 0x6A09E667F3BCC909], np.uint64)


class OutOfRoom(Unsupported):
    """Fewer trials might fit."""


def scramble(words: Array) -> Array:
    """A bijection of 64-bit words in which every input bit moves every output bit."""
    mixed: Array = words ^ (words >> 31)
    mixed *= np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> 29
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> 32
    return mixed


@dataclass
class Contents:
    """What a memory holds before anything writes to it.

    With `palettes` (uint64 `[row, choice]`), each aligned 8-byte word of trial `w` is drawn from
    row `w % rows`, which aims loads at edge values. Without, it is noise.
    """

    seed: int
    palettes: Array | None = None
    presets: list[tuple[int, Array]] = field(default_factory=list)
    _lined: dict[int, Array] = field(default_factory=dict, init=False, repr=False)  # by the index of a preset

    def preset(self, address: int, data: bytes | Array) -> None:
        """Fix the bytes at an address: the same in all trials, or uint8 `[trial, byte]`."""
        rows = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else data
        if rows.size:
            self.presets.append((address, np.atleast_2d(rows)))

    def copy(self) -> "Contents":
        return Contents(self.seed, self.palettes, list(self.presets))

    def drawn(self, trial_ids: Array, keys: Array, size: int) -> Array:
        """uint8 `[key, size]`: bytes of the same kind as the memory's, which depend on a key and not on an address."""
        trial_ids, keys = np.broadcast_arrays(trial_ids, keys)
        firsts = run_starts(keys + trial_ids.astype(np.uint64) * TRIALS_APART)  # the lanes of a wave often agree
        words = self._words(trial_ids[firsts], scramble(keys[firsts]), np.arange(-(-size // 8), dtype=np.uint64))
        if len(firsts) < len(keys):
            words = words.take(run_numbers(firsts, len(keys)), axis=0)
        return words.view(np.uint8)[:, :size]

    def _words(self, trial_ids: Array, starts: Array, steps: Array) -> Array:
        salts = scramble(trial_ids.astype(np.uint64) + np.uint64((self.seed << 24) % 2**64 + 1))
        words = scramble(steps[:, None] + (starts + salts))
        if self.palettes is not None:
            rows, choices = self.palettes.shape
            words = self.palettes.take(remainder(words, choices).view(np.intp) + remainder(trial_ids, rows) * choices)
        return np.ascontiguousarray(words.T)

    def lines(self, trial_ids: Array, addresses: Array) -> Array:
        """uint8 `[line, LINE]` for line-aligned addresses."""
        data: Array = self._words(trial_ids, addresses, _WORDS_IN_LINE).view(np.uint8)
        for index, (start, fixed) in enumerate(self.presets):
            rows, count = len(fixed), -(-(start % LINE + fixed.shape[1]) // LINE)
            offsets = addresses - np.uint64(start // LINE * LINE)
            if (near := (offsets < count * LINE).nonzero()[0]).size:
                lines, numbers = self._in_lines(index, count), (offsets[near] >> _LINE_SHIFT).view(np.intp)
                values = lines.take(numbers + remainder(trial_ids[near], rows) * count, axis=0)
                values |= data.take(near, axis=0) & ~lines.take(numbers + rows * count, axis=0)
                Cells(near[:, None] * LINE, LINE).put(data.ravel(), values)
        return data

    def _in_lines(self, index: int, count: int) -> Array:
        """Each row of a preset as `count` whole lines, and then a row that marks the bytes to replace."""
        if index not in self._lined:
            start, fixed = self.presets[index]
            padded = np.zeros((len(fixed) + 1, count * LINE), np.uint8)
            inside = padded[:, start % LINE :][:, : fixed.shape[1]]
            inside[:-1], inside[-1] = fixed, 0xFF
            self._lined[index] = padded.reshape(-1, LINE)
        return self._lined[index]


class Cells(NamedTuple):
    """Where the bytes of some accesses lie in a memory's `data` and planes: in pieces, each of which moves as one."""

    starts: Array  # [access, piece]
    piece: int  # bytes

    @property
    def size(self) -> int:
        return int(self.starts.shape[1]) * self.piece

    @property
    def indices(self) -> Array:
        """`[access, byte]`"""
        return (self.starts[:, :, None] + np.arange(self.piece)).reshape(len(self.starts), self.size)

    def get(self, plane: Array) -> Array:
        """`[access, byte]`"""
        pieces: Array = self._pieces(plane)[self.starts.ravel()]
        return pieces.view(plane.dtype).reshape(len(self.starts), self.size)

    def put(self, plane: Array, values: Array, *, first_wins: bool = False) -> None:
        """`values` are `[access, byte]`. Of accesses that overlap, the last wins by default."""
        pieces, order = self._pieces(plane), slice(None, None, -1 if first_wins else 1)
        given = np.ascontiguousarray(values, plane.dtype).ravel().view(pieces.dtype)
        pieces[np.ascontiguousarray(self.starts.ravel()[order])] = np.ascontiguousarray(given[order])

    def fill(self, plane: Array, value: int = 1) -> None:
        pieces = self._pieces(plane)
        pieces[self.starts.ravel()] = np.full(self.piece, value, plane.dtype).view(pieces.dtype)

    def fill_where(self, plane: Array, chosen: Array, value: int = 1) -> None:
        """`chosen` is `[access, byte]`."""
        if count := np.count_nonzero(chosen):
            starts = self.starts.ravel()[any_in_rows(chosen.reshape(-1, self.piece))]
            if count == len(starts) * self.piece:
                Cells(starts[:, None], self.piece).fill(plane, value)
            else:
                plane[self.indices[chosen]] = value

    def _pieces(self, plane: Array) -> Array:
        """The piece that begins at each index."""
        count = max(len(plane) - self.piece + 1, 0)
        return np.ndarray(count, f"V{self.piece * plane.itemsize}", plane, strides=plane.strides)


class SparseMemory:
    """One address space of all trials. `trial_ids` and `addresses` are 1-D arrays, one entry an access.

    `locate` finds the cells of accesses in `data`. A user may keep more about each byte (poison, the
    last writer) in a `plane`, which has the same cells. Any `locate` may move `data` and the
    planes, so fetch them after it.
    """

    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.data: Array = np.empty(0, np.uint8)
        self._planes: dict[str, Array] = {}
        self._slots = Numbering()  # of the lines
        self._latest: tuple[tuple[int, bytes, bytes], Cells] | None = None  # that were located
        self._trial_ids: Array = np.empty(0, np.intp)  # of each slot
        self._addresses: Array = np.empty(0, np.uint64)  # of each slot

    def plane(self, name: str, dtype: DTypeLike = np.bool_) -> Array:
        """An array beside `data`, of zeros at first. `read` sets the one called `read`, and `write` `written`."""
        if name not in self._planes:
            self._planes[name] = np.zeros(len(self.data), dtype)
        return self._planes[name]

    def has_plane(self, name: str) -> bool:
        return name in self._planes

    def locate(self, trial_ids: Array, addresses: Array, size: int) -> Cells:
        """The addresses need no alignment."""
        addresses = addresses.astype(np.uint64, copy=False)
        question = size, addresses.tobytes(), trial_ids.astype(np.intp, copy=False).tobytes()
        if self._latest is None or self._latest[0] != question:  # an atomic asks twice, and a loop again and again
            self._latest = question, self._cells(trial_ids, addresses, size)
        return self._latest[1]

    def _cells(self, trial_ids: Array, addresses: Array, size: int) -> Cells:
        within = (addresses & np.uint64(LINE - 1)).view(np.intp)
        starts = addresses & ~np.uint64(LINE - 1)
        span = (int(within.max(initial=0)) + size + LINE - 1) // LINE
        if not size:
            return Cells(np.empty((len(addresses), 0), np.intp), 1)
        if span <= 1:
            return Cells((self.slots_of(trial_ids, starts) * LINE + within)[:, None], size)
        starts = np.arange(0, span * LINE, LINE, dtype=np.uint64)[:, None] + starts
        slots = self.slots_of(np.tile(trial_ids, span), starts.ravel())
        bits = int(np.bitwise_or.reduce(within, initial=size | LINE))
        piece = bits & -bits  # the largest of which none lies in two lines
        offsets = np.arange(0, size, piece)[:, None] + within
        pieces = slots[(offsets >> 4) * len(within) + np.arange(len(within))] * LINE + (offsets & LINE - 1)
        return Cells(np.ascontiguousarray(pieces.T), piece)

    def read(self, trial_ids: Array, addresses: Array, size: int) -> Array:
        """uint8 `[access, size]`."""
        cells = self.locate(trial_ids, addresses, size)
        cells.fill(self.plane("read"))
        return cells.get(self.data)

    def write(self, trial_ids: Array, addresses: Array, data: Array) -> Cells:
        """Store uint8 `[access, size]`; of accesses that overlap, the last wins."""
        cells = self.locate(trial_ids, addresses, data.shape[1])
        cells.put(self.data, data)
        cells.fill(self.plane("written"))
        return cells

    def written(self) -> Array:
        """Indices of all bytes that were written."""
        return np.flatnonzero(self.plane("written"))

    def marked(self, plane: str) -> Array:
        """The slot of each line with a byte that the plane marks."""
        if not self.has_plane(plane):
            return np.empty(0, np.intp)
        return any_in_rows(self.plane(plane).reshape(-1, LINE)[: self._slots.count]).nonzero()[0]

    def places(self, indices: Array) -> tuple[Array, Array]:
        """The trials and addresses of the bytes at some indices."""
        slots = indices >> 4
        return self._trial_ids[slots], self._addresses[slots] + (indices & (LINE - 1)).astype(np.uint64)

    def lines(self, slots: Array | None = None) -> tuple[Array, Array]:
        """The trial and address of some lines, or of all so far. That in slot `n` is `data[n * LINE:][:LINE]`."""
        chosen = slice(self._slots.count) if slots is None else slots
        return self._trial_ids[chosen], self._addresses[chosen]

    def slots_of(self, trial_ids: Array, starts: Array) -> Array:
        """Of the lines at some aligned addresses."""
        if self._slots.count + len(starts) > MAX_LINES:
            raise OutOfRoom(f"the trials touch more than {MAX_LINES * LINE >> 20} MiB of memory")
        keys = (starts >> _LINE_SHIFT) + trial_ids.astype(np.uint64) * TRIALS_APART
        slots, new = self._slots.of(keys)
        if new.size:
            self._add(trial_ids[new], starts[new])
        return slots

    def _add(self, trial_ids: Array, starts: Array) -> None:
        old, new = self._slots.count - len(starts), self._slots.count
        if new > len(self._trial_ids):
            self._grow(new)
        self._trial_ids[old:new], self._addresses[old:new] = trial_ids, starts
        self.data[old * LINE : new * LINE] = self.contents.lines(trial_ids, starts).ravel()

    def _grow(self, needed: int) -> None:
        lines = min(max(2 * needed, 256), MAX_LINES)

        def grown(array: Array, length: int) -> Array:
            longer = np.zeros(length, array.dtype)
            longer[: len(array)] = array
            return longer

        self._trial_ids, self._addresses = grown(self._trial_ids, lines), grown(self._addresses, lines)
        self.data = grown(self.data, lines * LINE)
        self._planes = {name: grown(plane, lines * LINE) for name, plane in self._planes.items()}
