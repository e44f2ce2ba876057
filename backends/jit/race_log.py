"""Hands the race detector what compiled code has logged."""

from collections.abc import Iterator, Sequence

import numpy as np

from wavecheck.backends.jit.layout import Layout, Site
from wavecheck.backends.jit.structures import BARRIER, ENTRY, NO_ROW, WAVE, WAVE_BARRIER
from wavecheck.backends.simt import masks
from wavecheck.backends.simt.access_log import LoggedAccess, Role
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import UNSIGNED
from wavecheck.backends.simt.races import WINDOW, RaceDetector


def room_for(waves: int, lanes: int) -> int:
    """Each watched wave has an equal share of the detector's window, so that all get about as far in it."""
    return max(WINDOW // (4 * lanes * waves), 1)


class Log:
    """One worker's."""

    def __init__(self, layout: Layout, watched: int) -> None:
        most = watched and watched * (room_for(watched, layout.lanes) + layout.log_rows)
        self.entries, self.rows = np.empty(most, ENTRY), np.empty((most, layout.lanes), np.uint32)


class LogReader:
    def __init__(self, layout: Layout, shared: Sequence[bool]) -> None:
        """`shared` says of each site whether it is in a work-group's own memory."""
        self._layout = layout
        kinds = [(site._replace(instruction=0, space=0), each) for site, each in zip(layout.sites, shared, strict=True)]
        self._kinds = list(dict.fromkeys(kinds))
        self._kind_of = np.array([*map(self._kinds.index, kinds), len(self._kinds)])  # and then, of a barrier
        self._instructions = np.array([site.instruction for site in layout.sites], np.int64)
        self._is_shared = np.array([*shared, False])
        self._is_load = np.array([site.role is Role.LOAD for site in layout.sites] + [True])
        self._has_signals = any((site.role or 0) > Role.STORE for site in layout.sites)

    def report(self, log: Log, count: int, waves: Array, detector: RaceDetector) -> None:
        """Where nothing but barriers orders them, waves are taken to have run in step, as the interpreter's do."""
        entries = log.entries[:count]
        places = (entries["wave"] - waves.ctypes.data) // WAVE.itemsize
        groups, numbers = (waves[name].astype(np.int64)[places] for name in ("group", "number"))
        times = np.arange(1, count + 1) if self._has_signals else entries["clock"].astype(np.int64)
        is_barrier, sites = entries["site"] == BARRIER, np.minimum(entries["site"], len(self._instructions))
        sites = sites.astype(np.intp)
        kinds = np.where(self._cannot_race(sites, groups, is_barrier), len(self._kinds), self._kind_of[sites])
        lanes, accesses = self._layout.lanes, []
        for (site, is_shared), chosen in self._sorted(kinds, entries):
            places = self._instructions[sites[chosen], None], site.size * site.elements, groups[chosen, None]
            items = numbers[chosen, None] * lanes + np.arange(1 if site.is_scalar else lanes)
            data = _data(log, entries[chosen], site, lanes)
            assert site.role is not None
            accesses.append((LoggedAccess(times[chosen, None], site.role, *places, items, *data), is_shared))
        meets = entries["site"] == WAVE_BARRIER
        barriers = (groups[is_barrier], times[is_barrier]), (groups[meets], numbers[meets], times[meets])
        detector.merge(accesses, *barriers, duration=int(times.max(initial=0)))

    def _cannot_race(self, sites: Array, groups: Array, is_barrier: Array) -> Array:
        """The loads from a work-group's memory between two barriers with no store to it."""
        begins = is_barrier | (np.diff(groups, prepend=-1) != 0)
        phases, is_shared, after_barrier = begins.cumsum() - 1, self._is_shared[sites], is_barrier[begins]
        is_quiet = after_barrier & np.append(after_barrier[1:] & (np.diff(groups[begins]) == 0), False)
        is_quiet[phases[is_shared & ~self._is_load[sites]]] = False
        return np.asarray(is_shared & is_quiet[phases])

    def _sorted(self, kinds: Array, entries: Array) -> Iterator[tuple[tuple[Site, bool], Array]]:
        """The entries of each kind. Those of one buffer stay together, since most buffers are only read."""
        has_row = entries["row"] != NO_ROW
        keys = kinds.astype(np.uint64) << 48 ^ np.where(has_row, entries["first"], entries["first"] | 0xFFF_FFFF)
        for kind in np.flatnonzero(np.bincount(kinds)[: len(self._kinds)]):
            chosen = np.flatnonzero(kinds == kind)
            for key in np.unique(own := keys[chosen]):
                yield self._kinds[kind], chosen[own == key]


def _data(log: Log, entries: Array, site: Site, lanes: int) -> tuple[Array, list[Array], Array | None]:
    """Their addresses, the values that they store, and their active lanes."""
    columns, mask, first = 1 if site.is_scalar else lanes, entries["mask"], entries["first"][:, None]
    is_full = site.is_scalar or (mask == (1 << lanes) - 1).all()
    active = None if is_full else masks.unpack(mask.astype(UNSIGNED[lanes // 8]))
    if entries["row"][0] == NO_ROW:
        return first, [], active
    rows = ((entries["row"] - log.rows.ctypes.data) // (4 * lanes)).astype(np.intp)
    offsets = log.rows[rows, :columns]
    addresses = first + (offsets if active is None else offsets * active)
    if site.role is not Role.STORE:
        return addresses, [], active
    stored = log.rows[rows[:, None] + np.arange(1, site.log_rows)].reshape(len(rows), -1).view(UNSIGNED[site.size])
    return addresses, [stored[:, n * lanes :][:, :columns] for n in range(site.elements)], active
