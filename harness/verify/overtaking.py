"""Stand-ins have no memory, so no value shows that one has passed another on its way to the same place. Times do."""

from collections.abc import Iterator, Sequence

import numpy as np

from wavecheck.backends.ir.evaluator import purity
from wavecheck.backends.ir.evaluator.stand_ins import ALL_BITS, Use, key_of
from wavecheck.backends.simt.sparse import Array


def marks_of(use: Use) -> Array:
    """By these, each thread's use is known again when the code makes it."""
    return np.asarray(use.keys + use.threads.astype(np.uint64))


def _writes(use: Use) -> bool:
    return bool(use.channel) or use.is_required


def _may_move(use: Use) -> bool:
    promises = {"invariant.load", "noalias", "alias.scope"} & set(use.instruction.metadata)
    return bool(promises) or purity.call_attributes(use.instruction).get("memory") == "none"


class Overtaking:
    """`uses` are the IR's, in its order."""

    def __init__(self, uses: Sequence[Use]) -> None:
        placed = [use for use in uses if use.place and not _may_move(use)]
        self._uses = placed if len(placed) > 1 and any(map(_writes, placed)) else []
        self._made: list[Array] = []

    def made(self, marks: Array) -> None:
        if self._uses:
            self._made.append(marks)

    def _times(self, marks: Array) -> tuple[Array, Array]:
        """When the code first and last made each use, counted from 1. Both are 0 for one that it left out."""
        made = np.concatenate(self._made)
        order = made.argsort(kind="stable")
        ascending = marks.argsort()  # in which order the search is several times quicker
        first, end = np.empty((2, len(marks)), np.intp)
        first[ascending] = made[order].searchsorted(marks[ascending], "left")
        end[ascending] = made[order].searchsorted(marks[ascending], "right")
        times = np.append(order + 1, 0)
        return times[first] * (first < end), times[end - 1] * (first < end)

    def found(self) -> Iterator[tuple[Use, int]]:
        """A use, and a thread in which it was last made before an earlier one was first made. One of the two writes."""
        if not (uses := self._uses) or not self._made:
            return
        owners = np.repeat(np.arange(len(uses)), [len(use.threads) for use in uses])
        threads = np.concatenate([use.threads for use in uses])
        places = np.concatenate([key_of("", [use.threads, *use.operands[use.place]], len(use.threads)) for use in uses])
        is_pinned = np.concatenate([(use.pinned[use.place] == ALL_BITS).all(axis=0) for use in uses])
        first, last = self._times(np.concatenate([marks_of(use) for use in uses]))
        rows = np.flatnonzero(is_pinned & (first > 0))
        rows = rows[places[rows].argsort(kind="stable")]
        # Each place gets a later epoch than the one before it, so that one running maximum serves them all.
        epochs = np.unique(places[rows], return_inverse=True)[1] * (int(last.max()) + 1)
        writes = np.array([_writes(use) for use in uses])[owners[rows]]
        any_use, any_write = (np.maximum.accumulate(epochs + first[rows] * chosen) for chosen in (True, writes))
        for row in rows[epochs + last[rows] < np.where(writes, any_use, any_write)][:1]:
            yield uses[owners[row]], int(threads[row])
