"""Races in shared memory: between the warps of a block, and between the threads of a warp."""

from collections.abc import Callable, Sequence

import numpy as np

from wavecheck.backends.ptx.machine.access import MemoryObserver, MemoryOperation
from wavecheck.backends.ptx.machine.lanes import LaneLayout
from wavecheck.backends.ptx.machine.spaces import SHARED
from wavecheck.backends.ptx.syntax.constants import WARP_SIZE
from wavecheck.backends.ptx.types import Value
from wavecheck.backends.simt.faults import Fault
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind, flatten
from wavecheck.backends.simt.ordering import WEAK, Ordering
from wavecheck.backends.simt.races import RaceDetector

BYTES_A_BYTE = 72  # that a detector keeps for each byte that it watches


class Races(MemoryObserver):
    """`cite` names the instruction at a position. Where warps run in `lockstep`, their threads need no barrier."""

    def __init__(self, shape: tuple[int, int], size: int, lockstep: bool, cite: Callable[[int], str]) -> None:
        blocks, self._warps = shape[0], -(-shape[1] // WARP_SIZE)
        self._of_warps = RaceDetector(blocks, size, lambda warp, site: f"warp {warp} in {cite(site)}")
        self._of_threads, self._has_signals = None, False
        if not lockstep:
            self._of_threads = RaceDetector(
                blocks * self._warps, size, lambda thread, site: f"thread {thread} in {cite(site)}"
            )

    def passed_barrier(self, blocks: Array) -> None:
        self._of_warps.barrier(blocks)
        if self._of_threads:
            self._of_threads.barrier((blocks[:, None] * self._warps + np.arange(self._warps)).ravel())

    def passed_warp_barrier(self, lanes: Array) -> None:
        if self._of_threads:
            self._of_threads.barrier(np.flatnonzero(lanes.any(axis=2)))

    def fenced(self, ordering: Ordering, lanes: LaneLayout, site: int) -> None:
        """Flags and locks are not followed. Where a fence may be part of one, it counts as a barrier."""
        if self._has_signals:
            self.passed_barrier(np.unique(lanes.blocks))

    def accessed(self, access: MemoryOperation, lanes: LaneLayout, addresses: Array, values: Sequence[Value]) -> None:
        if access.space == SHARED:
            self._record(access, lanes, addresses, values)
        self._has_signals |= access.ordering != WEAK
        if access.ordering.acquires or access.ordering.releases:
            self.fenced(access.ordering, lanes, access.site)

    def _record(self, access: MemoryOperation, lanes: LaneLayout, addresses: Array, values: Sequence[Value]) -> None:
        kind = AccessKind.ATOMIC if access.ordering.scope else access.kind
        size, site = access.size * access.elements, access.site
        blocks, threads, addresses, *values = (
            flatten(np.asarray(each), lanes.shape) for each in (lanes.blocks, lanes.threads, addresses, *values)
        )
        chosen, warps = np.arange(lanes.size), threads // WARP_SIZE
        try:
            self._of_warps.record(kind, blocks, warps, addresses, size, site)
            if self._of_threads and access.ordering == WEAK:
                warps = blocks * self._warps + warps
                if kind == AccessKind.STORE:
                    chosen = _without_twins(warps, addresses, *values)
                self._of_threads.record(kind, warps[chosen], threads[chosen], addresses[chosen], size, site)
        except Fault as error:
            raise lanes.fault(error.kind, error.message, int(chosen[error.index or 0])) from None


def _without_twins(*columns: Array) -> Array:
    """The rows that are like no other. Threads of a warp that store one value to one address together do no harm."""
    order = np.lexsort(columns)
    same = np.logical_and.reduce([column[order][1:] == column[order][:-1] for column in columns])
    return np.sort(order[~(np.append(same, False) | np.append(False, same))])
