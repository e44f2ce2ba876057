"""Sets of threads, and how values are laid out over them.

A value is a NumPy scalar or broadcasts to the shape of some `LaneLayout`. All of a batch is `[block, thread]`,
so what depends only on `%tid` is computed once for all blocks, and what depends on `%ctaid` once a block.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Generic, TypeVar

import numpy as np

from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.types import Value
from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array, to_integer
from wavecheck.backends.simt.memory import expand, flatten

T = TypeVar("T")


class _lazy(Generic[T]):
    """`cached_property` without the lock that it takes in Python 3.11, which costs more than most of these."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, owner: object, _: type) -> T:
        value = owner.__dict__[self._compute.__name__] = self._compute(owner)
        return value


class LaneLayout:
    """All the threads of a batch."""

    depth = 0

    def __init__(self, blocks: int, threads: int) -> None:
        self.shape, self.size = (blocks, threads), blocks * threads

    @property
    def root(self) -> "LaneLayout":
        return self

    def from_root(self, value: Value) -> Value:
        return value

    def to_root(self, value: Value) -> Value:
        return value

    def fault(self, kind: FaultKind, message: str, index: int = 0) -> Fault:
        """The fault of one of these threads."""
        return Fault(kind, message, *divmod(int(self.numbers.flat[index]), self.root.shape[1]))

    def _numbering(self, name: str) -> Array:
        blocks, threads = np.arange(self.shape[0])[:, None], np.arange(self.shape[1])[None]
        if name in ("blocks", "threads"):
            return blocks if name == "blocks" else threads
        return blocks * self.shape[1] + threads if name == "numbers" else blocks * WARP_SIZE + threads // WARP_SIZE

    @_lazy
    def blocks(self) -> Array:
        return self._numbering("blocks")

    @_lazy
    def threads(self) -> Array:
        """Within their blocks."""
        return self._numbering("threads")

    @_lazy
    def numbers(self) -> Array:
        """Of the threads, counted through the batch."""
        return self._numbering("numbers")

    @_lazy
    def warps(self) -> Array:
        """A different number for each."""
        return self._numbering("warps")

    @_lazy
    def warp_ends(self) -> int:
        """A bit for each lane, set for the last of each warp."""
        return _warp_ends_of_batch(*self.shape) if self.root is self else _warp_ends(self)


def _warp_ends(lanes: LaneLayout) -> int:
    warps = lanes.warps.ravel()
    return to_integer(warps[1:] != warps[:-1]) | 1 << lanes.size - 1


@lru_cache(maxsize=4)
def _warp_ends_of_batch(blocks: int, threads: int) -> int:
    return _warp_ends(LaneLayout(blocks, threads))


class Subset(LaneLayout):
    """The lanes of a parent where a mask holds: whole blocks, the same threads of each block, or a plain list."""

    def __init__(self, parent: LaneLayout, mask: Array) -> None:
        self._indices = mask.ravel().nonzero()[0]
        count, (blocks, threads) = len(self._indices), parent.shape
        self._axis = axis = 1 if len(mask) == 1 else 0 if mask.shape[1] == 1 else None
        super().__init__(count if axis == 0 else blocks if axis else 1, threads if axis == 0 else count)
        self.parent, self.depth = parent, parent.depth + 1
        # For thread sets that moved here: the registers that they left in the parent, and those fetched since.
        self.left_behind: list[Value] = []
        self.fetched: dict[int, Value] = {}

    @property
    def root(self) -> LaneLayout:
        return self.parent.root

    def _numbering(self, name: str) -> Array:
        part: Array = self.take(getattr(self.parent, name))
        return part

    @_lazy
    def _rows(self) -> Array:
        return self._indices // self.parent.shape[1]

    @_lazy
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


class ActiveMask:
    """The active ones among some lanes. With no mask, that is all of them."""

    def __init__(self, lanes: LaneLayout, mask: Array | None = None, count: int | None = None) -> None:
        if count is None:
            count = lanes.size if mask is None else int(np.count_nonzero(mask)) * (lanes.size // mask.size)
        self.lanes, self.count, self.mask = lanes, count, None if count == lanes.size else mask

    def where(self, condition: Array) -> "ActiveMask":
        return ActiveMask(self.lanes, condition if self.mask is None else condition & self.mask)

    def without(self, part: "ActiveMask") -> "ActiveMask":
        assert part.mask is not None
        return ActiveMask(
            self.lanes, ~part.mask if self.mask is None else self.mask ^ part.mask, self.count - part.count
        )

    @_lazy
    def _subset(self) -> Subset:
        assert self.mask is not None
        return Subset(self.lanes, self.mask)

    @property
    def exact(self) -> LaneLayout:
        """Lanes for just the active threads."""
        return self.lanes if self.mask is None else self._subset

    def narrow(self, value: Value) -> Value:
        """From `lanes` to `exact`."""
        return value if self.mask is None else self._subset.take(value)

    def widen(self, value: Value) -> Value:
        return value if self.mask is None else self._subset.put(value)

    def listed(self, value: Value) -> Array:
        """One entry for each active thread."""
        return flatten(np.asarray(self.narrow(value)), self.exact.shape)

    def forbid(self, condition: Value, kind: FaultKind, message: str, value: Value = np.False_) -> None:
        """Fault if a condition holds for an active thread. Its part of `value` is put into the message's `{}`."""
        wrong = self.narrow(condition)
        if wrong.any():
            index = int(flatten(np.asarray(wrong), self.exact.shape).argmax())
            raise self.exact.fault(kind, message.format(int(self.listed(value)[index])), index)

    def lifted(self) -> "ActiveMask":
        """The same threads, among the lanes of the parent."""
        assert isinstance(self.lanes, Subset)
        return ActiveMask(self.lanes.parent, self.lanes.scatter(self.mask), self.count)

    @_lazy
    def in_root(self) -> Value:
        """Whether each thread of the batch is active."""
        if self.lanes.depth:
            return self.lifted().in_root
        return np.True_ if self.mask is None else self.mask

    @_lazy
    def warps(self) -> int:
        """How many have an active thread."""
        ends = self.lanes.warp_ends
        if self.mask is None:
            return ends.bit_count()
        # Adding ones carries any active lane up into the last bit of its warp.
        active, others = to_integer(expand(self.mask, self.lanes.shape)), ends ^ (1 << self.lanes.size) - 1
        return (((active & others) + others | active) & ends).bit_count()
