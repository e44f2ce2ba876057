"""Tells the race detector of the accesses to shared and global memory, and of barriers."""

from collections.abc import Sequence

import numpy as np

from wavecheck.backends.ptx.machine.access import MemoryObserver, MemoryOperation
from wavecheck.backends.ptx.machine.lanes import LaneLayout
from wavecheck.backends.ptx.machine.spaces import LOCAL, SHARED
from wavecheck.backends.ptx.types import Value
from wavecheck.backends.simt.access_log import Role
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind
from wavecheck.backends.simt.ordering import WEAK
from wavecheck.backends.simt.races import RaceDetector


class ThreadRaces(MemoryObserver):
    def __init__(self, detector: RaceDetector) -> None:
        self._detector = detector

    def accessed(self, access: MemoryOperation, lanes: LaneLayout, addresses: Array, values: Sequence[Value]) -> None:
        if access.space != LOCAL:
            size, stored = access.size * access.elements, [np.atleast_2d(each) for each in values]
            is_shared = access.space == SHARED
            self._detector.record(
                role_of(access), is_shared, access.site, size, lanes.blocks, lanes.threads, addresses, stored
            )

    def lets_go(self) -> bool:
        return True  # compiled code keeps a log for the detector

    def passed_barrier(self, blocks: Array) -> None:
        self._detector.barrier(blocks)

    def passed_warp_barrier(self, lanes: Array) -> None:
        self._detector.wave_barrier(*np.nonzero(lanes.any(axis=2)))


def role_of(access: MemoryOperation) -> Role:
    if access.kind is AccessKind.LOAD:
        return Role.LOAD if access.ordering == WEAK else Role.POLL
    if access.kind is AccessKind.ATOMIC:
        return Role.EXCHANGE if access.returns else Role.ATOMIC
    return Role.ATOMIC if access.ordering.scope else Role.STORE
