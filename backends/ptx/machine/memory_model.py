"""Tells whether one thread's accesses form the release and acquire patterns of the PTX memory consistency model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wavecheck.backends.history import Act, Event, Policy, Promise
from wavecheck.backends.ptx.machine.access import MemoryObserver, MemoryOperation
from wavecheck.backends.ptx.machine.geometry import has_independent_threads
from wavecheck.backends.ptx.machine.lanes import LaneLayout
from wavecheck.backends.ptx.machine.spaces import GLOBAL, SHARED
from wavecheck.backends.ptx.syntax.model import Module
from wavecheck.backends.ptx.types import Value
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import flatten
from wavecheck.backends.simt.ordering import Ordering, Scope

_MEMORIES = {GLOBAL: "global", SHARED: "local"}
_SPELLINGS = {Scope.WORKGROUP: ".cta", Scope.CLUSTER: ".cluster", Scope.AGENT: ".gpu", Scope.SYSTEM: ".sys"}
_NEEDS = {"sequential": "fence.sc", "releases": ".release, or a fence,", "acquires": ".acquire, or a fence,"}


def has_memory_model(module: Module) -> bool:
    """It came with sm_70 and PTX 6.0, as did the qualifiers that it speaks of."""
    return has_independent_threads(module) and module.version >= (6, 0)


class _Entry(NamedTuple):
    ordering: Ordering
    site: int
    lanes: LaneLayout
    access: MemoryOperation | None = None  # None for a fence
    addresses: Array = np.zeros(0)


class Log(MemoryObserver):
    def __init__(self) -> None:
        self.entries: list[_Entry] = []

    def accessed(self, access: MemoryOperation, lanes: LaneLayout, addresses: Array, values: Sequence[Value]) -> None:
        if access.space in _MEMORIES:
            self.entries.append(_Entry(access.ordering, access.site, lanes, access, addresses))

    def fenced(self, ordering: Ordering, lanes: LaneLayout, site: int) -> None:
        self.entries.append(_Entry(ordering, site, lanes))


class ThreadHistory:
    """A `History`. `thread` is the machine's number for it."""

    policies: Sequence[Policy] = ()

    def __init__(self, log: Log, thread: int, cite: Callable[[int], str]) -> None:
        self._cite, self._entries = cite, list[_Entry]()
        self.events: list[Event] = []
        for entry in log.entries:
            for index in np.flatnonzero(entry.lanes.numbers.ravel() == thread):
                if access := entry.access:
                    act, address = Act[access.kind.name], int(flatten(entry.addresses, entry.lanes.shape)[index])
                    size = access.size * access.elements
                    self.events.append(Event(len(self._entries), act, _MEMORIES[access.space], address, size))
                self._entries.append(entry)

    def cite(self, event: Event) -> str:
        return self._cite(self._entries[event.time].site)

    def check_access(self, event: Event, promise: Promise) -> list[str]:
        ordering, scope = self._entries[event.time].ordering, promise.ordering.scope
        if ordering.volatile or ordering.scope >= scope or scope not in _SPELLINGS:  # volatile is relaxed at .sys
            return []
        return [self.cite(event), f"is not atomic at scope {_SPELLINGS[scope]}"]

    def check_release(self, earlier: Sequence[Event], signal: Event | None, promise: Promise) -> list[str]:
        start, stop = earlier[-1].time + 1 if earlier else 0, signal.time if signal else len(self._entries)
        if lines := self._lacks("sequential", start, stop, signal, promise) * promise.ordering.sequential:
            return lines
        return self._lacks("releases", start, stop, signal, promise)

    def check_acquire(self, sources: Sequence[Event], later: Sequence[Event], promise: Promise) -> list[str]:
        source = sources[-1] if sources else None
        start, stop = source.time + 1 if source else 0, later[0].time if later else len(self._entries)
        return self._lacks("acquires", start, stop, source, promise)

    def check_sequence(self, earlier: Sequence[Event], later: Event | None, promise: Promise) -> list[str]:
        if promise.ordering.volatile or later is None:
            return []
        return self._lacks("sequential", earlier[-1].time + 1 if earlier else 0, later.time, later, promise)

    def _lacks(self, quality: str, start: int, stop: int, atomic: Event | None, promise: Promise) -> list[str]:
        """The atomic must have a quality itself, or else a fence between two times must."""
        scope = promise.ordering.scope
        fences = [entry for entry in self._entries[start:stop] if entry.access is None]
        candidates = (entry.ordering for entry in (*fences, *([self._entries[atomic.time]] if atomic else ())))
        if scope not in _SPELLINGS or any(getattr(each, quality) and each.scope >= scope for each in candidates):
            return []
        return [self.cite(atomic) if atomic else "the code", f"lacks {_NEEDS[quality]} at scope {_SPELLINGS[scope]}"]
