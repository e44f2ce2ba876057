"""Finds two accesses to a work-group's shared memory that no barrier orders."""

from collections.abc import Callable

import numpy as np

from wavecheck.backends.simt.faults import Fault, FaultKind
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import AccessKind, flatten

_NOBODY = -1


_CONFLICTS = {
    AccessKind.LOAD: (AccessKind.STORE, AccessKind.ATOMIC),
    AccessKind.STORE: (AccessKind.STORE, AccessKind.LOAD, AccessKind.ATOMIC),
    AccessKind.ATOMIC: (AccessKind.STORE, AccessKind.LOAD),
}


class RaceDetector:
    """Remembers, for each byte and kind of access, two actors since the last barrier.

    An actor is whatever runs in order: a wave, or a thread. `describe(actor, site)` names an earlier access.
    """

    def __init__(self, groups: int, size: int, describe: Callable[[int, int], str]) -> None:
        self._groups, self._size, self._describe = groups, size, describe
        self._actors = np.full((len(AccessKind), 2, groups * size), _NOBODY, np.int32)
        self._sites = np.zeros(self._actors.shape, np.int64)

    def barrier(self, groups: Array) -> None:
        self._actors.reshape(len(AccessKind), 2, self._groups, self._size)[:, :, groups] = _NOBODY

    def record(self, kind: AccessKind, groups: Array, actors: Array, addresses: Array, size: int, site: int) -> None:
        """Note accesses that are in bounds, made by the instruction at `site`. A race raises `Fault`."""
        shape = np.broadcast(groups, actors, addresses).shape
        starts = flatten(groups * self._size + addresses.astype(np.intp), shape)
        places, actors = (starts[:, None] + np.arange(size)).ravel(), flatten(actors, shape).repeat(size)
        for slot in range(2):
            free = self._actors[kind, slot, places] == _NOBODY
            if slot:
                free &= self._actors[kind, 0, places] != actors
            self._actors[kind, slot, places[free]], self._sites[kind, slot, places[free]] = actors[free], site
        for other in _CONFLICTS[kind]:
            for earlier, sites in zip(self._actors[other], self._sites[other], strict=True):
                racing = (earlier[places] != _NOBODY) & (earlier[places] != actors)
                if racing.any():
                    index = int(racing.argmax())
                    place = places[index]
                    rival = f"the {other.name.lower()} by {self._describe(int(earlier[place]), int(sites[place]))}"
                    message = f"no barrier orders this {kind.name.lower()} at {place % self._size:#x} and {rival}"
                    raise Fault(FaultKind.RACE, message, index // size)
