"""Runs work-groups on several cores, with just the result of running them one after another.

The main thread takes pieces of the batch in their order. Others take them from the end, and change no global memory:
their stores go to a journal, and so do their loads from the buffers that the kernel writes. The main thread commits
each journal when it gets there. If a load finds other values then, the order has mattered. That piece and all later
ones are undone, and the main thread runs them.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from threading import Event

import numpy as np

from wavecheck.backends.jit.graph import State
from wavecheck.backends.jit.host import Function
from wavecheck.backends.jit.spaces import HostSpace
from wavecheck.backends.jit.structures import ENTRY, Logs
from wavecheck.backends.jit.worker import NativeWorker, Turn
from wavecheck.backends.simt.access_log import Role
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind

# In steps, of all waves together.
FIRST_PIECE = 1 << 14  # it shows how long the rest will take, and which buffers are written
SMALLEST_PIECE, LARGEST_PIECE = 1 << 16, 1 << 20
_STEPS_FOR_A_ROW = 4  # of the journal. With fewer, committing would take longer than running


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Speculation:
    """For one kernel."""

    def __init__(self, commit: Function) -> None:
        self._commit = commit
        self._failures = self._turns_off = 0  # it tries ever more seldom while it fails

    def run(self, turn: Turn, spaces: Sequence[HostSpace], worker: NativeWorker) -> None:
        first, count, cores = 0, len(turn.waves), core_count()
        self._turns_off = max(self._turns_off - 1, 0)
        budget = FIRST_PIECE if cores > 1 and not (self._turns_off or _communicates(turn, spaces)) else LARGEST_PIECE
        while budget < LARGEST_PIECE and first < count:
            first, budget = worker.begin(first, count, budget), 2 * budget
            pace = max(turn.waves["steps"][:first].mean(), 1)
            if (left := pace * (count - first)) >= 3 * SMALLEST_PIECE:
                steps = int(np.clip(left / (4 * cores), SMALLEST_PIECE, LARGEST_PIECE))
                pieces = list(_pieces(turn.waves, first, int(steps / pace)))
                first = self._speculate(turn, spaces, worker, pieces, steps // _STEPS_FOR_A_ROW)
                self._failures = self._failures + 1 if first < count else 0
                self._turns_off = 1 << self._failures
                break
        worker.run(first, count)

    def _speculate(
        self, turn: Turn, spaces: Sequence[HostSpace], main: NativeWorker, pieces: list[range], rows: int
    ) -> int:
        """The result is the first wave that is left to run. Those that are watched are for the main thread."""
        undo, is_abandoned = _Undo(turn, spaces), Event()
        journaled, written = [_journaled(space) for space in spaces], _written(spaces)

        def run_ahead(piece: range) -> NativeWorker:
            own_spaces = [each._replace(windows=each.windows.copy()) for each in journaled]
            worker, first = NativeWorker(turn, own_spaces, journal=rows), piece.start
            while first < piece.stop and not is_abandoned.is_set():
                first = worker.begin(first, piece.stop)
            return worker

        pool = ThreadPoolExecutor(core_count() - 1)
        try:
            unwatched = [piece for piece in reversed(pieces) if not turn.waves["is_watched"][piece.start]]
            futures = {piece: pool.submit(run_ahead, piece) for piece in unwatched}
            for piece in pieces:
                if piece not in futures or futures[piece].cancel():
                    main.run(piece.start, piece.stop)
                elif _written(spaces) != written or not self._commits(turn, piece, futures.pop(piece).result(), main):
                    break
            else:
                return len(turn.waves)
        finally:
            is_abandoned.set()
            pool.shutdown(cancel_futures=True)
        undo.from_wave(piece.start)
        return piece.start

    def _commits(self, turn: Turn, piece: range, worker: NativeWorker, main: NativeWorker) -> bool:
        """If not, memory is as before. A wave may be stuck only because it ran ahead."""
        if (turn.waves["state"][piece.start : piece.stop] == State.STUCK).any():
            return False
        entries = worker.log(Logs.JOURNAL).entries  # their rows are still the worker's
        start = entries.ctypes.data
        done = (self._commit(worker.address, start, start + entries.nbytes) - start) // ENTRY.itemsize
        if done < len(entries):  # its stores now hold what they overwrote
            stores = entries[:done][turn.sites["writes"][entries["site"][:done]] != 0][::-1].copy()
            self._commit(worker.address, stores.ctypes.data, stores.ctypes.data + stores.nbytes)
            return False
        main.record["has_used_garbage"] |= worker.has_used_garbage
        return True


def _communicates(turn: Turn, spaces: Sequence[HostSpace]) -> bool:
    """Whether work-groups are meant to see each other's accesses."""
    sites = (site for site in turn.layout.sites if spaces[site.space].own is None)
    return any(site.kind is AccessKind.ATOMIC or site.role is Role.POLL for site in sites)


def _pieces(waves: Array, first: int, size: int) -> Iterator[range]:
    """Of whole work-groups, with about so many waves, of which all are watched or none."""
    groups, is_watched = waves["group"].astype(np.int64), waves["is_watched"]
    cuts = {*groups.searchsorted(groups[first :: max(size, 1)]), *np.flatnonzero(np.diff(is_watched)) + 1, len(waves)}
    return (range(*ends) for ends in pairwise(sorted(int(cut) for cut in cuts if cut >= first)))


def _written(spaces: Sequence[HostSpace]) -> list[bytes]:
    return [space.windows["is_written"].tobytes() for space in spaces if space.own is None]


def _journaled(space: HostSpace) -> HostSpace:
    """Only buffers that are known to be written can be, and two of them may be views of one array."""
    if space.own is not None:
        return space
    windows = space.windows.copy()
    starts, ends, is_written = windows["host"], windows["host"] + windows["readable"], windows["is_written"] != 0
    windows["is_journaled"] = ((starts[:, None] < ends[is_written]) & (ends[:, None] > starts[is_written])).any(axis=1)
    windows["writable"] *= is_written
    return space._replace(windows=windows)


class _Undo:
    """For what a piece changes in place: its waves, and the memories of its work-groups and work-items."""

    def __init__(self, turn: Turn, spaces: Sequence[HostSpace]) -> None:
        self._waves, self._before = turn.waves, turn.waves.copy()
        self._memories = [(space, space.own, space.own.copy()) for space in spaces if space.own is not None]

    def from_wave(self, first: int) -> None:
        self._waves[first:] = self._before[first:]
        for space, now, before in self._memories:
            shape = -1, space.lane_stride or len(now) or 1
            start = int(self._waves["group"][first]) * space.group_stride
            now.reshape(shape)[:, start:] = before.reshape(shape)[:, start:]
