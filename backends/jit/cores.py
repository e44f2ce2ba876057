"""Runs work-groups on several cores, with just the result of running them one after another.

The main thread takes pieces of the batch in their order. Others take them from the end, and change no global memory:
their stores go to a journal, and so do their loads from the buffers that the kernel writes. The main thread commits
each journal when it gets there. If a load finds other values then, the order has mattered. That piece and all later
ones are undone, and the main thread runs them.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from threading import Event
from time import perf_counter

import numpy as np

from wavecheck.backends.jit.graph import State
from wavecheck.backends.jit.host import Function
from wavecheck.backends.jit.spaces import HostSpace
from wavecheck.backends.jit.structures import ENTRY, Logs
from wavecheck.backends.jit.threads import core_count, on_other_cores
from wavecheck.backends.jit.worker import NativeWorker, Turn
from wavecheck.backends.simt.access_log import Role
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind

# In steps, of all waves together.
FIRST_PIECE = 1 << 14  # it shows how long the rest will take, and which buffers are written
SMALLEST_PIECE, LARGEST_PIECE = 1 << 16, 1 << 20
_STEPS_FOR_A_ROW = 4  # of the journal. With fewer, committing would take longer than running
_MOST_FAILURES = 6  # that count


class Speculation:
    """For one kernel."""

    def __init__(self, commit: Function) -> None:
        self._commit = commit
        self._failures = self._turns_off = 0

    def run(self, turn: Turn, spaces: Sequence[HostSpace], worker: NativeWorker) -> None:
        first, count, cores = 0, len(turn.waves), core_count()
        self._turns_off = max(self._turns_off - 1, 0)
        budget = FIRST_PIECE if cores > 1 and not (self._turns_off or _communicates(turn, spaces)) else LARGEST_PIECE
        while budget < LARGEST_PIECE and first < count:
            first, budget = worker.begin(first, count, budget), 8 * budget
            pace = max(int(turn.waves["steps"][:first].sum()) / first, 1)
            if (left := pace * (count - first)) >= 3 * SMALLEST_PIECE:
                steps = int(np.clip(left / (4 * cores), SMALLEST_PIECE, LARGEST_PIECE))
                pieces = list(_pieces(turn.waves, first, int(steps / pace)))
                first = self._speculate(turn, spaces, worker, pieces, steps // _STEPS_FOR_A_ROW)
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

        unwatched = [piece for piece in reversed(pieces) if not turn.waves["is_watched"][piece.start]]
        own_time, own_waves, start = 0.0, 0, perf_counter()
        with on_other_cores(run_ahead, unwatched, core_count() - 1) as futures:
            try:
                for piece in pieces:
                    if piece not in futures or futures[piece].cancel():
                        before = perf_counter()
                        main.run(piece.start, piece.stop)
                        own_time, own_waves = own_time + perf_counter() - before, own_waves + len(piece)
                    elif _written(spaces) != written or not self._commits(turn, piece, futures[piece].result(), main):
                        break
                    futures.pop(piece, None)
                else:
                    self._note(has_paid=(perf_counter() - start) * own_waves <= own_time * sum(map(len, pieces)))
                    return len(turn.waves)
            finally:
                is_abandoned.set()
        self._note(has_paid=False)
        undo.from_wave(piece.start)
        return piece.start

    def _note(self, has_paid: bool) -> None:
        """It tries ever more seldom while it is slower than one core would be. The result is the same either way."""
        self._failures = 0 if has_paid else min(self._failures + 1, _MOST_FAILURES)
        self._turns_off = 1 << self._failures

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
