"""Sets of threads, and how values are laid out over them.

A value is a NumPy scalar or broadcasts to the shape of some `Lanes`. All of a batch is `[block, thread]`,
so what depends only on `%tid` is computed once for all blocks, and what depends on `%ctaid` once a block.
"""

from functools import cached_property

import numpy as np

from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.types import Value
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import expand, flatten


def _as_integer(bits: Array) -> int:
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


class Lanes:
    """All the threads of a batch."""

    depth = 0

    def __init__(self, blocks: int, threads: int) -> None:
        self.shape, self.size = (blocks, threads), blocks * threads
        self.root = self

    def from_root(self, value: Value) -> Value:
        return value

    def to_root(self, value: Value) -> Value:
        return value

    @cached_property
    def blocks(self) -> Array:
        return np.asarray(self.from_root(np.arange(self.root.shape[0])[:, None]))

    @cached_property
    def threads(self) -> Array:
        """Within their blocks."""
        return np.asarray(self.from_root(np.arange(self.root.shape[1])[None]))

    @cached_property
    def numbers(self) -> Array:
        """Of the threads, counted through the batch."""
        return np.asarray(self.blocks * self.root.shape[1] + self.threads)

    @cached_property
    def warp_ends(self) -> int:
        """A bit for each lane, set for the last of each warp."""
        warps = flatten(self.blocks * WARP_SIZE + self.threads // WARP_SIZE, self.shape)
        return _as_integer(warps[1:] != warps[:-1]) | 1 << self.size - 1


class Subset(Lanes):
    """The lanes of a parent where a mask holds: whole blocks, the same threads of each block, or a plain list."""

    def __init__(self, parent: Lanes, mask: Array) -> None:
        self._indices = np.flatnonzero(mask)
        count, (blocks, threads) = len(self._indices), parent.shape
        self._axis = 1 if mask.shape[0] == 1 else 0 if mask.shape[1] == 1 else None
        super().__init__(*{0: (count, threads), 1: (blocks, count), None: (1, count)}[self._axis])
        self.parent, self.root, self.depth = parent, parent.root, parent.depth + 1
        # For strands that moved here: the registers that they left in the parent, and those fetched since.
        self.left_behind: list[Value] = []
        self.fetched: dict[int, Value] = {}

    @cached_property
    def _rows(self) -> Array:
        return self._indices // self.parent.shape[1]

    @cached_property
    def _columns(self) -> Array:
        return np.asarray(self._indices - self._rows * self.parent.shape[1])

    def take(self, value: Value) -> Value:
        """Our part of a value of the parent's."""
        if value.size == 1:
            return value
        if self._axis is not None:
            return value if value.shape[self._axis] == 1 else value.take(self._indices, self._axis, mode="wrap")
        indices = self._columns if value.shape[0] == 1 else self._rows if value.shape[1] == 1 else self._indices
        return value.take(indices, mode="wrap")[None]

    def put(self, value: Value) -> Value:
        """A value of the parent's, of which ours is a part. The other lanes mean nothing."""
        if value.size == 1 or (self._axis is not None and value.shape[self._axis] == 1):
            return value
        blocks, threads = self.parent.shape
        if self._axis == 0:
            whole = np.zeros((blocks, value.shape[1]), value.dtype)
            whole[self._indices] = value
        elif self._axis == 1 and len(value) > 1:
            whole = np.zeros((blocks, threads), value.dtype)
            whole[:, self._indices] = value
        else:
            whole = np.zeros((1 if self._axis else blocks, threads), value.dtype)
            whole.ravel()[self._indices] = value[0]
        return whole

    def scatter(self, mask: Array | None) -> Array:
        """Like `put`, for a mask: it is false in the other lanes. None stands for all of ours."""
        whole = np.zeros(self.parent.shape, bool)
        if self._axis is None:
            whole.ravel()[self._indices] = True if mask is None else mask[0]
            return whole
        if mask is None:
            whole = whole[:1] if self._axis else whole[:, :1]
        whole[(slice(None), self._indices) if self._axis else self._indices] = True if mask is None else mask
        return whole

    def from_root(self, value: Value) -> Value:
        return self.take(self.parent.from_root(value))

    def to_root(self, value: Value) -> Value:
        return self.parent.to_root(self.put(value))


class Crowd:
    """The active ones among some lanes. With no mask, that is all of them."""

    def __init__(self, lanes: Lanes, mask: Array | None = None) -> None:
        self.lanes = lanes
        self.count = lanes.size if mask is None else int(np.count_nonzero(mask)) * (lanes.size // mask.size)
        self.mask = None if self.count == lanes.size else mask

    def where(self, condition: Array) -> "Crowd":
        return Crowd(self.lanes, condition if self.mask is None else condition & self.mask)

    @cached_property
    def exact(self) -> Lanes:
        """Lanes for just the active threads."""
        return self.lanes if self.mask is None else Subset(self.lanes, self.mask)

    def narrow(self, value: Value) -> Value:
        """From `lanes` to `exact`."""
        exact = self.exact
        return exact.take(value) if self.mask is not None and isinstance(exact, Subset) else value

    def widen(self, value: Value) -> Value:
        exact = self.exact
        return exact.put(value) if self.mask is not None and isinstance(exact, Subset) else value

    def listed(self, value: Value) -> Array:
        """One entry for each active thread."""
        return flatten(np.asarray(self.narrow(value)), self.exact.shape)

    def lifted(self) -> "Crowd":
        """The same threads, among the lanes of the parent."""
        assert isinstance(self.lanes, Subset)
        return Crowd(self.lanes.parent, self.lanes.scatter(self.mask))

    @cached_property
    def in_root(self) -> Value:
        """Whether each thread of the batch is active."""
        if self.lanes.depth:
            return self.lifted().in_root
        return np.True_ if self.mask is None else self.mask

    @cached_property
    def warps(self) -> int:
        """How many have an active thread."""
        ends = self.lanes.warp_ends
        if self.mask is None:
            return ends.bit_count()
        # Adding ones carries any active lane up into the last bit of its warp.
        active, others = _as_integer(expand(self.mask, self.lanes.shape)), ends ^ (1 << self.lanes.size) - 1
        return (((active & others) + others | active) & ends).bit_count()
