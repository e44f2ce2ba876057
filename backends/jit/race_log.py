"""Hands the race detector what compiled code has logged."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from wavecheck.backends.jit.layout import AccessSite, CodeLayout
from wavecheck.backends.jit.spaces import HostSpace
from wavecheck.backends.jit.structures import BARRIER, ENTRY, LONGEST_WINDOW, NO_ROW, WAVE_BARRIER, Timing
from wavecheck.backends.simt import masks
from wavecheck.backends.simt.access_log import LoggedAccess, Role, Summary
from wavecheck.backends.simt.masks import Array
from wavecheck.backends.simt.memory import UNSIGNED
from wavecheck.backends.simt.races import WINDOW, RaceDetector

_SIGNED_ENTRY = np.dtype([(name, np.int64) for name in ENTRY.names or ()])


def timing_for(layout: CodeLayout, spaces: Sequence[HostSpace]) -> Timing:
    listened_to = [spaces[site.space] for site in layout.sites if site.role in (Role.EXCHANGE, Role.POLL)]
    if not listened_to:
        return Timing.BY_WAVE
    return Timing.BY_GROUP if all(space.is_shared for space in listened_to) else Timing.AS_IT_RUNS


def room_for(waves: int, lanes: int) -> int:
    """Each watched wave has an equal share of the detector's window, so that all get about as far in it."""
    return max(WINDOW // (4 * lanes * waves), 1)


class LogArrays(NamedTuple):
    entries: Array
    rows: Array
    first_row: int  # the address by which entries know it

    @classmethod
    def with_room(cls, capacity: int, lanes: int) -> "LogArrays":
        rows = np.empty((capacity, lanes), np.uint32)
        return cls(np.empty(capacity, _SIGNED_ENTRY), rows, rows.ctypes.data)

    def up_to(self, entry: int, row: int) -> "LogArrays":
        """By their addresses. The detector may keep many, and their unused room must not add up."""
        entries = self.entries[: (entry - self.entries.ctypes.data) // ENTRY.itemsize]
        rows = self.rows[: (row - self.first_row) // self.rows.strides[0]]
        if 8 * len(rows) < len(self.rows):
            entries, rows = entries.copy(), rows.copy()
        return LogArrays(entries, rows, self.first_row)


class LogReader:
    def __init__(self, layout: CodeLayout) -> None:
        self._sites, self._lanes = layout.sites, layout.lanes
        self._instructions = np.array([site.instruction for site in layout.sites], np.int64)

    def report(self, of_all: LogArrays, of_groups: LogArrays, detector: RaceDetector) -> None:
        """The logs of global and of shared memory."""
        entries = of_all.entries
        barriers, meetings = (entries[entries["site"] == each] for each in (BARRIER, WAVE_BARRIER))
        detector.merge(
            [(each, is_shared) for is_shared, log in ((False, of_all), (True, of_groups)) for each in self._read(log)],
            (barriers["group"], barriers["time"]),
            (meetings["group"], meetings["number"], meetings["time"]),
            duration=int(max(log.entries["time"].max(initial=0) for log in (of_all, of_groups))),
        )

    def _read(self, log: LogArrays) -> Iterator[Summary]:
        """One for each kind of access to each buffer. Few are ever spelled out."""
        sites = np.minimum(log.entries["site"], len(self._sites))
        order, counts = sites.astype(np.uint16).argsort(kind="stable"), np.bincount(sites)
        used = np.flatnonzero(counts)
        starts, firsts = (counts.cumsum() - counts)[used], log.entries["first"][order]
        kinds: dict[tuple[AccessSite, bool, int, int], list[Array]] = {}
        lows, highs = (each.reduceat(firsts, starts).tolist() for each in (np.minimum, np.maximum))
        for number, start, low, high in zip(used.tolist(), starts.tolist(), lows, highs, strict=True):
            if number < len(self._sites):
                site, has_rows = self._sites[number], log.entries["row"][order[start]] != NO_ROW
                key = site._replace(instruction=0), has_rows, low, high + (LONGEST_WINDOW if has_rows else 0)
                kinds.setdefault(key, []).append(order[start : start + counts[number]])
        for (site, _, low, high), parts in kinds.items():
            assert site.role is not None
            size = site.size * site.elements
            volume = sum(map(len, parts)) * size * (1 if site.is_scalar else self._lanes)
            yield Summary(site.role, low, high + size, volume, partial(self._spell_out, log, site, site.role, parts))

    def _spell_out(self, log: LogArrays, site: AccessSite, role: Role, parts: list[Array]) -> LoggedAccess:
        entries, lanes = log.entries[np.sort(np.concatenate(parts))], self._lanes
        columns, mask, addresses = 1 if site.is_scalar else lanes, entries["mask"], entries["first"][:, None]
        active = None if site.is_scalar else masks.unpack(mask.astype(UNSIGNED[lanes // 8]))
        active, values = None if active is None or active.all() else active, []
        if entries["row"][0] != NO_ROW:
            rows = (entries["row"] - log.first_row) // (4 * lanes)
            addresses = addresses + log.rows[rows, :columns]
            if role is Role.STORE:
                stored = log.rows[rows[:, None] + np.arange(1, site.log_rows)].reshape(len(rows), -1)
                values = [stored.view(UNSIGNED[site.size])[:, n * lanes :][:, :columns] for n in range(site.elements)]
        times, groups, numbers = (entries[name][:, None] for name in ("time", "group", "number"))
        sites, items = self._instructions[entries["site"], None], numbers * lanes + np.arange(columns)
        return LoggedAccess(times, role, sites, site.size * site.elements, groups, items, addresses, values, active)
