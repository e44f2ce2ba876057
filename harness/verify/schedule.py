"""What each thread must do, in order, and how far the machine code has got with it."""

from collections.abc import Sequence

import numpy as np

from wavecheck.backends.simt.arrays import distinct
from wavecheck.backends.simt.sparse import Array


class Schedule:
    """The IR's records each list their threads. An *entry* is one row of one record, and they are numbered in turn."""

    def __init__(self, threads_by_record: Sequence[Array], thread_count: int) -> None:
        sizes = np.array([len(threads) for threads in threads_by_record], np.intp)
        threads = np.concatenate([np.zeros(0, np.intp), *threads_by_record])
        records = np.repeat(np.arange(len(sizes)), sizes)
        self.record: Array = np.append(records, -1)  # by entry, and -1 for entry -1
        self.row: Array = np.append(np.arange(len(threads)) - (sizes.cumsum() - sizes)[records], -1)
        self._entries = np.append(threads.argsort(kind="stable"), -1)
        counts = np.bincount(threads, minlength=thread_count)
        self._ends = counts.cumsum()
        self._starts = self._ends - counts
        self.done: Array = np.zeros(thread_count, np.intp)  # by thread: how many of its entries

    def due(self, threads: Array) -> Array:
        """The next entry of each thread, or -1."""
        places = self._starts[threads] + self.done[threads]
        return np.asarray(self._entries[np.where(places < self._ends[threads], places, -1)])

    def due_record(self, thread: int) -> int | None:
        place = self._starts[thread] + self.done[thread]
        return int(self.record[self._entries[place]]) if place < self._ends[thread] else None

    def by_record(self, threads: Array) -> list[tuple[int | None, Array, Array]]:
        """Each record that is due (None for no more), the places of its threads among these, and their rows in it."""
        entries = self.due(threads)
        records, rows = self.record[entries], self.row[entries]
        if len(records) and (records == records[0]).all():
            return [(int(records[0]) if records[0] >= 0 else None, np.arange(len(records)), rows)]
        return [
            (record if record >= 0 else None, np.flatnonzero(records == record), rows[records == record])
            for record in distinct(records).tolist()
        ]

    def advance(self, threads: Array) -> None:
        self.done[threads] += self.due(threads) >= 0
